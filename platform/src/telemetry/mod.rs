//! Logs, metrics and traces, and keeping secrets out of them.

mod context;
mod escapes;
mod export;
mod exposition;
mod json_logs;
mod metrics;
mod redactor;
mod span;

use std::io::Write;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::config::{LogFormat, TelemetryConfig};
use json_logs::JsonLogs;
pub(crate) use metrics::{Backlog, Metrics, Tally};
pub(crate) use redactor::Redactor;
pub(crate) use span::{Id, Scope, Span, SpanKind, Telemetry};

/// Sends logs and panics to standard error. An app that has set up its own `tracing` keeps it.
pub(crate) fn init(level: LevelFilter, redactor: Redactor) {
    init_as(&TelemetryConfig::default(), level, redactor);
}

/// The same, in the format that the configuration asks for.
pub(crate) fn init_as(config: &TelemetryConfig, level: LevelFilter, redactor: Redactor) {
    let filter = Targets::new()
        .with_default(level)
        // These report each statement, frame or connection, users' words included.
        .with_targets(["sqlx", "h2", "hyper_util", "reqwest"].map(|noisy| (noisy, LevelFilter::ERROR)))
        // Its errors have the server's whole address, and come back to us anyway.
        .with_target("rmcp", LevelFilter::OFF)
        // While Temporal is away these say so for each poll, and we say it once.
        .with_targets(["temporalio", "tonic", "tower"].map(|noisy| (noisy, LevelFilter::OFF)));
    let lines = match config.log_format {
        LogFormat::Json => JsonLogs { redactor, has_content: config.content }.boxed(),
        LogFormat::Text => tracing_subscriber::fmt::layer()
            .with_target(false)
            // Any other crate of the program may turn on the feature that makes colours the default.
            .with_ansi(false)
            .with_writer(move || Stderr(redactor.clone()))
            .boxed(),
    };
    if tracing_subscriber::registry().with(lines).with(filter).try_init().is_ok() {
        std::panic::set_hook(Box::new(|panic| {
            let place = panic.location().map(ToString::to_string);
            tracing::error!(place, detail = panic.payload_as_str(), "code panicked");
        }));
    }
}

/// Each write is one whole line, so no secret is split between two.
struct Stderr(Redactor);

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        // The log may be on the disk that is full. An error would be reported on standard error too, and that panics.
        let _ = std::io::stderr().write_all(self.0.redact(&String::from_utf8_lossy(line)).as_bytes());
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        std::io::stderr().flush()
    }
}
