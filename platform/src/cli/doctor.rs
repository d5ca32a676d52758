//! `deskbell doctor`

use deskbell_sdk::{App, Result};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::screen::print;
use super::settings::Settings;
use crate::runtime::channel::{Channel, Finding};
use crate::server;
use crate::telemetry::Redactor;

const EXAMINATION_TIME: std::time::Duration = std::time::Duration::from_secs(60);

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Print JSON
    #[arg(long = "json")]
    is_json: bool,
    #[command(flatten)]
    settings: Settings,
}

/// It needs no server and no database, changes nothing, and sends nothing to any person.
pub(super) async fn doctor(app: App, Arguments { is_json, settings }: Arguments) -> Result<()> {
    let environment = settings.environment()?;
    let config = settings.config(&environment)?;
    let base_url =
        config.public_url.as_ref().map_or_else(|| format!("http://{}", config.listen), ToString::to_string);
    let (channels, redactor) = (
        server::channels_of(app.clone(), &config, &environment, &base_url).await?,
        server::redactor(&config, &environment),
    );
    let driver = server::driver(&config)?;
    let mut report = Report { is_json, redactor, findings: Vec::new() };
    report.add(None, Finding::Good("the configuration fits the agents".into()));
    if let Some(driver) = &driver {
        let finding = match driver.examine().await {
            Ok(()) => Finding::Good(format!("{} answers, and has the namespace", driver.name())),
            Err(cause) => Finding::Bad(format!("{} cannot be used: {cause}", driver.name())),
        };
        report.add(None, finding);
    }
    if channels.all().next().is_none() {
        report.show(
            "\nNo channel is configured, so there is nothing more to check. `deskbell simulate` needs none.",
        );
    }
    // A server may have stored a renewed refresh token, and the configured one have lapsed.
    let mut runtime = None;
    if config.email.values().any(|table| table.oauth.is_some()) {
        runtime = server::inspector(app, &config, &environment).await.ok();
    }
    if let Some(runtime) = &runtime {
        join_all(channels.all().map(|channel| runtime.lend_memory(channel))).await;
    }
    for (channel, findings) in
        channels.all().zip(join_all(channels.all().map(|channel| examine(channel, &base_url))).await)
    {
        report.show(&format!("\n[{}], answered by {}", channel.id, channel.settings.agent));
        channel
            .webhook_url(&base_url)
            .into_iter()
            .for_each(|url| report.show(&format!("Webhook URL: {url}")));
        findings.into_iter().for_each(|finding| report.add(Some(&channel.id), finding));
    }
    report.finish()
}

struct Report {
    is_json: bool,
    redactor: Redactor,
    findings: Vec<Value>,
}

impl Report {
    fn show(&self, line: &str) {
        if !self.is_json {
            print(&format!("{line}\n"));
        }
    }

    fn add(&mut self, channel: Option<&str>, finding: Finding) {
        let (mark, line) = match finding {
            Finding::Good(line) => ("ok", line),
            Finding::Doubtful(line) => ("warn", line),
            Finding::Bad(line) => ("FAIL", line),
        };
        let message = self.redactor.redact(&line);
        self.show(&format!("{mark:<6}{message}"));
        self.findings.push(json!({ "channel": channel, "status": mark.to_lowercase(), "message": message }));
    }

    fn finish(self) -> Result<()> {
        let failures = self.findings.iter().filter(|finding| finding["status"] == "fail").count();
        if self.is_json {
            print(&format!("{:#}\n", Value::from(self.findings)));
        }
        if failures > 0 { Err(format!("{failures} of the checks failed").into()) } else { Ok(()) }
    }
}

async fn examine(channel: &Channel, base_url: &str) -> Vec<Finding> {
    let too_slow = |_| vec![Finding::Bad("the provider did not answer within a minute".into())];
    let mut findings =
        tokio::time::timeout(EXAMINATION_TIME, channel.adapter.diagnose()).await.unwrap_or_else(too_slow);
    if channel.adapter.has_webhook() && !base_url.starts_with("https://") {
        findings.push(Finding::Doubtful(
            "set `public_url` to the https:// address at which the provider reaches this server".into(),
        ));
    }
    let traits = channel.adapter.traits();
    if traits.window.is_some() && traits.template.is_none() && channel.settings.fallback.is_none() {
        findings.push(Finding::Doubtful(
            "with no `template` and no `fallback`, what is said outside the 24-hour window fails".into(),
        ));
    }
    findings
}
