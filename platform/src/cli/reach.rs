//! How a command reaches a server. It always talks over HTTP, to a server of its own if there is no other.

use deskbell_sdk::{App, Result};
use tracing::level_filters::LevelFilter;

use super::screen::Screen;
use super::settings::Settings;
use crate::client::Client;
use crate::clock::Clock;
use crate::config::{Config, Environment, HttpUrl, Secret};
use crate::server::{self, DataDir, Duty, KEY_VARIABLE, Server};
use crate::store::{self, OpenError};
use crate::telemetry;

#[derive(clap::Args)]
pub(super) struct Reach {
    /// A running server to talk to, with its key in DESKBELL_API_KEY
    #[arg(long, global = true, conflicts_with = "model", value_parser = |url: &str| HttpUrl::try_from(url.to_owned()))]
    url: Option<HttpUrl>,
    #[command(flatten)]
    settings: Settings,
}

impl Reach {
    /// Gives the server too if it is this command's own, which must then stop it.
    pub(super) async fn client(&self, app: App, duty: Duty) -> Result<(Client, Option<Server>)> {
        let environment = self.settings.environment()?;
        match &self.url {
            Some(url) => Ok((connect(url, &self.settings, &environment)?, None)),
            None => start_or_join(app, &self.settings, &environment, duty).await,
        }
    }

    /// Where this machine reaches `deskbell serve`, as it is configured.
    pub(super) fn usual_url(&self) -> Result<String> {
        let listen = self.settings.config(&self.settings.environment()?)?.listen;
        Ok(listen.parse().map_or_else(|_| format!("http://{listen}"), server::local_url))
    }
}

fn connect(url: &HttpUrl, settings: &Settings, environment: &Environment) -> Result<Client> {
    let url = url.to_string();
    // The key in the data folder goes only to the server that put it there.
    let local_key = || {
        let (announced, key) = DataDir::at(&settings.config(environment).ok()?.data_dir).announced().ok()?;
        (announced == url.replace("//localhost:", "//127.0.0.1:")).then_some(key)
    };
    let key = environment.filled(KEY_VARIABLE).map(Secret::new).or_else(local_key);
    Client::new(url.clone(), key.ok_or(format!("set {KEY_VARIABLE} to a key of the server at {url}"))?)
}

async fn start_or_join(
    app: App,
    settings: &Settings,
    environment: &Environment,
    duty: Duty,
) -> Result<(Client, Option<Server>)> {
    let mut config = settings.config(environment)?;
    (config.listen, config.only) = ("127.0.0.1:0".into(), None);
    // The command shows what went wrong by itself.
    telemetry::init(LevelFilter::ERROR, server::redactor(&config, environment));
    super::open_files::fit(&mut config.limits);
    let data_dir = DataDir::at(&config.data_dir);
    match Server::start(app, &config, environment, Clock::default(), duty).await {
        Ok(server) => {
            if !server.runtime.store.is_shared() {
                data_dir.announce(&server.local_url(), &server.local_key)?;
            }
            Ok((Client::new(server.local_url(), server.local_key.clone())?, Some(server)))
        }
        // Whatever the cause: that server may have been given a model, or a key, that this command was not.
        Err(_) if is_served(&config) => {
            let (url, key) = data_dir.announced()?;
            if duty == Duty::Work && settings.model.is_some() {
                return Err(
                    format!("the server at {url} has its own model; leave out --model, or stop it").into()
                );
            }
            Screen::note(&format!("Using the server that is already running at {url}."));
            Ok((Client::new(url, key)?, None))
        }
        Err(error) => Err(error.into()),
    }
}

fn is_served(config: &Config) -> bool {
    config.database.is_none()
        && config.data_dir.join(store::SQLITE_LOCK).exists()
        && matches!(store::keep_servers_out(&config.data_dir), Err(OpenError::Locked(_)))
}
