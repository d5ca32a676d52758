//! A server whose channels lead to the simulators, and whose database is thrown away.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use deskbell_sdk::{App, Result};

use super::{Duty, Server};
use crate::auth;
use crate::clock::Clock;
use crate::config::{ApiKey, Config, EmailConfig, Environment, WhatsAppConfig};
use crate::runtime::Runtime;
use crate::runtime::channel::webhook_path;
use crate::simulator::{SimulatedEmail, SimulatedWhatsApp};

pub(crate) type StandIns = (SimulatedWhatsApp, SimulatedEmail);

pub(crate) struct Throwaway<'a> {
    /// The id of a channel whose settings apply. With none, those of the agent's own do.
    pub(crate) target: Option<&'a str>,
    pub(crate) agent: &'a str,
    pub(crate) folder: &'a Path,
    pub(crate) clock: Clock,
    /// The real server, if this is a playground of its.
    pub(crate) sponsor: Option<Arc<Runtime>>,
}

impl Throwaway<'_> {
    pub(crate) async fn start(
        self,
        app: App,
        mut config: Config,
        environment: &Environment,
    ) -> Result<(Server, StandIns)> {
        keep_one_of_each(&mut config, self.target, self.agent)?;
        if self.sponsor.is_some() {
            config.whatsapp.values_mut().for_each(WhatsAppConfig::answer_everybody);
            config.email.values_mut().for_each(EmailConfig::answer_everybody);
        }
        (config.listen, config.data_dir) = ("127.0.0.1:0".into(), self.folder.to_owned());
        (config.database, config.public_url, config.only, config.temporal) = (None, None, None, None);
        config.api_keys = Some(vec![ApiKey::try_from(auth::generate_key()?.expose().to_owned())?]);
        let (number, mailbox) =
            config.whatsapp.iter_mut().zip(&mut config.email).next().ok_or("no channel")?;
        let paths =
            [format!("whatsapp.{}", number.0), format!("email.{}", mailbox.0)].map(|id| webhook_path(&id));
        let whatsapp = SimulatedWhatsApp::stand_in(number.1, self.clock.clone()).await?;
        let email = SimulatedEmail::stand_in(mailbox.1).await?;
        let server =
            Server::start_for(self.sponsor, app, &config, environment, self.clock, Duty::Work).await?;
        whatsapp.set_webhook_url(server.local_url() + &paths[0]);
        email.set_webhook_url(server.local_url() + &paths[1]);
        Ok((server, (whatsapp, email)))
    }
}

/// Leaves one WhatsApp table and one mailbox, made up if the agent has none, and no other channel or webhook.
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
    config.webhooks.clear();
    config.staff.alert.clear();
    for table in config.whatsapp.values_mut() {
        table
            .fallback
            .take_if(|id| id.strip_prefix("email.").is_none_or(|name| !config.email.contains_key(name)));
    }
    config.email.values_mut().for_each(|table| table.fallback = None);
    Ok(())
}
