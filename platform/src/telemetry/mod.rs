//! Logs, and keeping secrets out of them.

mod escapes;
mod redactor;

use std::io::Write;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub(crate) use redactor::Redactor;

/// Sends logs and panics to standard error. An app that has set up its own `tracing` keeps it.
pub(crate) fn init(level: LevelFilter, redactor: Redactor) {
    let filter = Targets::new()
        .with_default(level)
        // These report each statement, frame or connection, users' words included.
        .with_targets(["sqlx", "h2", "hyper_util", "reqwest"].map(|noisy| (noisy, LevelFilter::ERROR)))
        // Its errors have the server's whole address, and come back to us anyway.
        .with_target("rmcp", LevelFilter::OFF);
    let lines =
        tracing_subscriber::fmt::layer().with_target(false).with_writer(move || Stderr(redactor.clone()));
    if tracing_subscriber::registry().with(lines).with(filter).try_init().is_ok() {
        std::panic::set_hook(Box::new(|panic| tracing::error!(panic = ?panic.to_string(), "code panicked")));
    }
}

/// Each write is one whole line, so no secret is split between two.
struct Stderr(Redactor);

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        std::io::stderr().write_all(self.0.redact(&String::from_utf8_lossy(line)).as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        std::io::stderr().flush()
    }
}
