//! `deskbell doctor`

use deskbell_sdk::{App, Result};
use futures_util::future::join_all;

use super::screen::print;
use super::settings::Settings;
use crate::runtime::channel::{Channel, Finding};
use crate::server;

const EXAMINATION_TIME: std::time::Duration = std::time::Duration::from_secs(60);

/// It needs no server and no database, changes nothing, and sends nothing to any person.
pub(super) async fn doctor(app: App, settings: Settings) -> Result<()> {
    let environment = settings.environment()?;
    let config = settings.config(&environment)?;
    let base_url =
        config.public_url.as_ref().map_or_else(|| format!("http://{}", config.listen), ToString::to_string);
    let (channels, redactor) = (
        server::channels_of(app.clone(), &config, &environment, &base_url).await?,
        server::redactor(&config, &environment),
    );
    let driver = server::driver(&config)?;
    print("ok    the configuration fits the agents\n");
    let mut problems = 0;
    if let Some(driver) = &driver {
        match driver.examine().await {
            Ok(()) => print(&format!("ok    {} answers, and has the namespace\n", driver.name())),
            Err(cause) => {
                problems += 1;
                print(&format!("FAIL  {} cannot be used: {}\n", driver.name(), redactor.redact(&cause)));
            }
        }
    }
    if channels.all().next().is_none() {
        print(
            "\nNo channel is configured, so there is nothing more to check. `deskbell simulate` needs none.\n",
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
        print(&format!("\n[{}], answered by {}\n", channel.id, channel.settings.agent));
        channel.webhook_url(&base_url).into_iter().for_each(|url| print(&format!("Webhook URL: {url}\n")));
        for finding in findings {
            problems += usize::from(matches!(finding, Finding::Bad(_)));
            let (mark, line) = match finding {
                Finding::Good(line) => ("ok", line),
                Finding::Doubtful(line) => ("warn", line),
                Finding::Bad(line) => ("FAIL", line),
            };
            print(&format!("{mark:<6}{}\n", redactor.redact(&line)));
        }
    }
    if problems > 0 {
        return Err(format!("{problems} of the checks failed").into());
    }
    Ok(())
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
