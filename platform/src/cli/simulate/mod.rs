//! `deskbell simulate`: a phone and a mail client in the terminal, through the real webhooks and outbox, on a database that
//! is thrown away.

mod person;

use deskbell_sdk::{App, Result};
use tracing::level_filters::LevelFilter;

use super::screen::Screen;
use super::settings::Settings;
use super::signals::StopRequests;
use crate::clock::Clock;
use crate::config::Config;
use crate::server::{self, Throwaway};
use crate::telemetry;
use person::{HELP, Person, address};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A channel of the configuration, whose settings then apply, or an agent [default: the first]
    #[arg(value_name = "CHANNEL|AGENT")]
    target: Option<String>,
    /// Your number or your mail address [default: +12025550101, or you@example.org for an email channel]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    from: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

pub(super) async fn simulate(app: App, arguments: Arguments) -> Result<()> {
    let (environment, target) = (arguments.settings.environment()?, arguments.target.as_deref());
    let (config, folder, clock) =
        (arguments.settings.config(&environment)?, tempfile::tempdir()?, Clock::settable());
    let agent = agent_of(target, &config, &app)?;
    let has_only_mail = config.email.values().any(|table| table.settings().agent == agent)
        && config.whatsapp.values().all(|table| table.settings().agent != agent);
    let is_by_mail = has_only_mail || target.is_some_and(|target| target.starts_with("email."));
    telemetry::init(LevelFilter::ERROR, server::redactor(&config, &environment));
    let (server, stand_ins) =
        Throwaway { target, agent: &agent, folder: folder.path(), clock, sponsor: None }
            .start(app, config.clone(), &environment)
            .await?;

    let usual = if is_by_mail { "you@example.org" } else { "+12025550101" };
    let from = arguments.from.unwrap_or(usual.into());
    let how = if from.contains('@') { "by email" } else { "on WhatsApp" };
    Screen::note(&format!(
        "You are {from} {how}, writing to {agent}. Nothing goes to any provider, and nothing is kept.\n{HELP}\n"
    ));
    let mut person = Person::new(from, stand_ins, Screen::new(&agent), &server.runtime, &config.timezone.0);
    let mut stop_requests = StopRequests::listen()?;
    let result = tokio::select! {
        result = person.talk() => result,
        () = stop_requests.next() => Ok(()),
    };
    drop(person);
    server.stop(async {}).await;
    result
}

fn agent_of(target: Option<&str>, config: &Config, app: &App) -> Result<String> {
    let numbers =
        config.whatsapp.iter().map(|(name, table)| (format!("whatsapp.{name}"), table.settings().agent));
    let channels: Vec<_> = numbers
        .chain(config.email.iter().map(|(name, table)| (format!("email.{name}"), table.settings().agent)))
        .collect();
    let mut agents = super::registered_agents(app);
    agents.extend(config.agents.keys().filter(|id| !agents.contains(id)).cloned().collect::<Vec<_>>());
    agents.retain(|id| config.serves_agent(id));
    let of_channel =
        channels.iter().find(|(id, _)| target.is_none_or(|target| target == id)).map(|(_, agent)| agent);
    let by_name = agents.iter().find(|agent| target.is_none_or(|target| target == *agent));
    let unknown = || {
        format!(
            "name a [whatsapp] or [email] table, as in `whatsapp.main`, or one of the agents: {}",
            agents.join(", ")
        )
    };
    Ok(of_channel.or(by_name).ok_or_else(unknown)?.clone())
}
