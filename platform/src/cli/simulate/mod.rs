//! `deskbell simulate`: a phone and a mail client in the terminal, through the real webhooks and outbox, on a database that
//! is thrown away.

mod person;

use std::collections::BTreeMap;

use deskbell_sdk::{App, Result, internal};
use tracing::level_filters::LevelFilter;

use super::screen::Screen;
use super::settings::Settings;
use super::signals::StopRequests;
use crate::clock::Clock;
use crate::config::{Config, Environment};
use crate::runtime::channel::webhook_path;
use crate::server::{self, Duty, Server};
use crate::simulator::{SimulatedEmail, SimulatedWhatsApp};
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
    let (mut config, folder, clock) =
        (arguments.settings.config(&environment)?, tempfile::tempdir()?, Clock::settable());
    let agent = agent_of(target, &config, &app)?;
    let has_only_mail = config.email.values().any(|table| table.settings().agent == agent)
        && config.whatsapp.values().all(|table| table.settings().agent != agent);
    let is_by_mail = has_only_mail || target.is_some_and(|target| target.starts_with("email."));
    keep_one_of_each(&mut config, target, &agent)?;
    (config.listen, config.data_dir) = ("127.0.0.1:0".into(), folder.path().to_owned());
    (config.database, config.public_url) = (None, None);
    let (number, mailbox) = config.whatsapp.iter_mut().zip(&mut config.email).next().ok_or("no channel")?;
    let paths =
        [format!("whatsapp.{}", number.0), format!("email.{}", mailbox.0)].map(|id| webhook_path(&id));
    let (whatsapp, email) = (
        SimulatedWhatsApp::stand_in(number.1, clock.clone()).await?,
        SimulatedEmail::stand_in(mailbox.1).await?,
    );
    telemetry::init(LevelFilter::ERROR, server::redactor(&config, &environment));
    let server = Server::start(app, &config, &environment, clock, Duty::Work).await?;
    whatsapp.set_webhook_url(server.local_url() + &paths[0]);
    email.set_webhook_url(server.local_url() + &paths[1]);

    let usual = if is_by_mail { "you@example.org" } else { "+12025550101" };
    let from = arguments.from.unwrap_or(usual.into());
    let how = if from.contains('@') { "by email" } else { "on WhatsApp" };
    Screen::note(&format!(
        "You are {from} {how}, writing to {agent}. Nothing goes to any provider, and nothing is kept.\n{HELP}\n"
    ));
    let mut person =
        Person::new(from, (whatsapp, email), Screen::new(&agent), &server.runtime, &config.timezone.0);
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
    let mut agents: Vec<_> =
        internal::definition(app.clone()).agents.into_iter().map(|agent| agent.id).collect();
    agents.extend(config.agents.keys().filter(|id| !agents.contains(id)).cloned().collect::<Vec<_>>());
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

/// Leaves one WhatsApp table and one mailbox, made up if the agent has none, and no other channel.
fn keep_one_of_each(config: &mut Config, target: Option<&str>, agent: &str) -> Result<()> {
    fn keep<T>(
        tables: &mut BTreeMap<String, T>,
        made_up: BTreeMap<String, T>,
        name: Option<&str>,
        is_agents: impl Fn(&T) -> bool,
    ) {
        let mut configured = std::mem::take(tables).into_iter();
        let meant = configured.find(|(other, table)| name.map_or(is_agents(table), |name| name == other));
        *tables = meant.map_or(made_up, |table| BTreeMap::from([table]));
    }
    let made_up = Config::parse(
        &(SimulatedWhatsApp::table(agent) + &SimulatedEmail::table(agent)),
        "the simulator",
        &Environment::default(),
    )?;
    let named = |kind: &str| target?.strip_prefix(kind);
    keep(&mut config.whatsapp, made_up.whatsapp, named("whatsapp."), |table| table.settings().agent == agent);
    keep(&mut config.email, made_up.email, named("email."), |table| table.settings().agent == agent);
    config.twilio.clear();
    config.staff.alert.clear();
    for table in config.whatsapp.values_mut() {
        table
            .fallback
            .take_if(|id| id.strip_prefix("email.").is_none_or(|name| !config.email.contains_key(name)));
    }
    config.email.values_mut().for_each(|table| table.fallback = None);
    Ok(())
}
