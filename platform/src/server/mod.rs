//! Wiring: from an app, a configuration, an environment and a clock to a running server.

mod connections;
mod data_dir;
mod keys;
mod player;
mod playgrounds;
mod throwaway;

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use deskbell_sdk::App;
use deskbell_sdk::internal::{self, Ambient, AppDefinition, ResourceDefinition};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub(crate) use data_dir::DataDir;
pub(crate) use throwaway::Throwaway;

use crate::auth::{self, Keys};
use crate::clock::Clock;
use crate::config::{Config, Environment, Only, Rotation, Secret};
use crate::models::Models;
use crate::runtime::channel::Channels;
use crate::runtime::{Driver, Parts, Registry, Runtime};
use crate::store::{Access, OpenError, Store};
use crate::telemetry::Redactor;
use crate::{api, channels, tools};
use keys::{configured_keys, or_generated_key};

/// The admin key when the configuration lists none.
pub(crate) const KEY_VARIABLE: &str = "DESKBELL_API_KEY";

/// Connections that may wait to be accepted, so that a burst of clients is not made to try again.
const BACKLOG: u32 = 4096;
const RESOURCE_TIME: Duration = Duration::from_secs(60);
/// For the last answers to reach their callers, and for the database to close.
const CLOSING_TIME: Duration = Duration::from_secs(1);

/// Why the server did not start, in one plain message.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StartError {
    #[error(transparent)]
    Database(#[from] OpenError),
    #[error("{0}")]
    Other(String),
}

impl From<String> for StartError {
    fn from(message: String) -> Self {
        Self::Other(message)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Duty {
    /// Runs turns and runs.
    Work,
    /// Only answers a command's requests, and leaves the work that they make for the next server.
    Answer,
}

pub(crate) struct Server {
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) address: SocketAddr,
    /// An admin key that lasts as long as this server, for commands on the same machine.
    pub(crate) local_key: Secret,
    /// Whether the admin key is the one that was made in the data folder.
    pub(crate) has_generated_key: AtomicBool,
    admin_keys: watch::Sender<Vec<Secret>>,
    playgrounds: Option<Arc<playgrounds::Host>>,
    http: JoinHandle<()>,
    stop_listening: CancellationToken,
}

/// Knows every secret that the server was given.
pub(crate) fn redactor(config: &Config, environment: &Environment) -> Redactor {
    let configured = config.secret_values();
    let from_environment = Models::preset_keys(environment).chain(environment.filled(KEY_VARIABLE));
    Redactor::new(configured.iter().map(String::as_str).chain(from_environment))
        .sharing(&config.later_secrets)
}

/// A runtime that can only read, with no resources, to replay runs against `app`.
pub(crate) async fn inspector(
    app: App,
    config: &Config,
    environment: &Environment,
) -> Result<Arc<Runtime>, StartError> {
    let ((registry, models), clock) =
        (wire(internal::definition(app), config, environment).await?, Clock::default());
    let (store, channels) = (open_store(config, Access::Read, clock.clone()).await?, Channels::default());
    let (ambient, redactor) = (ambient(config, Vec::new()).await?, redactor(config, environment));
    Ok(Runtime::new(
        Parts {
            store,
            registry,
            channels,
            models,
            ambient,
            redactor,
            clock,
            base_url: String::new(),
            sponsor: None,
            driver: None,
        },
        config,
    ))
}

/// The channels that a server would have, checked as at its start.
pub(crate) async fn channels_of(
    app: App,
    config: &Config,
    environment: &Environment,
    base_url: &str,
) -> Result<Channels, String> {
    let (registry, _) = wire(internal::definition(app), config, environment).await?;
    Channels::new(channels::configured(config, base_url)?, &registry)
}

async fn wire(
    app: AppDefinition,
    config: &Config,
    environment: &Environment,
) -> Result<(Registry, Models), String> {
    let models = Models::new(config, environment, redactor(config, environment))?;
    let tools = tools::configured(config, redactor(config, environment)).await?;
    let registry = Registry::new(app, tools, config, &models)?;
    crate::runtime::check_widgets(config, &registry)?;
    Ok((registry, models))
}

async fn open_store(config: &Config, access: Access, clock: Clock) -> Result<Store, OpenError> {
    match &config.database {
        Some(url) => {
            Store::open_postgres(url.expose(), &config.database_schema, &config.limits, access, clock).await
        }
        None => Store::open_sqlite(&config.data_dir, access, clock).await,
    }
}

impl Server {
    /// What can be checked without leaving a trace is checked first.
    pub(crate) async fn start(
        app: App,
        config: &Config,
        environment: &Environment,
        clock: Clock,
        duty: Duty,
    ) -> Result<Self, StartError> {
        Self::start_for(None, app, config, environment, clock, duty).await
    }

    /// With a `sponsor`, it is a playground of that server's.
    async fn start_for(
        sponsor: Option<Arc<Runtime>>,
        app: App,
        config: &Config,
        environment: &Environment,
        clock: Clock,
        duty: Duty,
    ) -> Result<Self, StartError> {
        let app_to_play = (duty == Duty::Work && sponsor.is_none()).then(|| app.clone());
        let mut app = internal::definition(app);
        let resources = std::mem::take(&mut app.resources);

        if duty == Duty::Work && !config.mcp.is_empty() {
            // Their lists of tools are kept there, from the first start on.
            DataDir::create(&config.data_dir)?;
        }
        let (registry, models) = wire(app, config, environment).await?;
        let configured_keys = configured_keys(config, environment)?;
        let driver = driver(config)?;
        if config.only.is_some() && config.database.is_none() {
            let cause = "a node that only serves or only works needs others beside it, and so a PostgreSQL `database`";
            return Err(cause.to_owned().into());
        }
        let cannot_listen = |error| {
            format!("cannot listen on {}: {error}; choose another address with --listen", config.listen)
        };
        let listener = bind(&config.listen).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let base_url = config.public_url.as_ref().map_or_else(|| local_url(address), ToString::to_string);
        let channels = Channels::new(channels::configured(config, &base_url)?, &registry)?;

        if duty == Duty::Answer {
            // A command given in the wrong folder must not make an empty database and report on that.
            open_store(config, Access::Read, clock.clone()).await?.close().await;
        }
        let data_dir = DataDir::create(&config.data_dir)?;
        let store = open_store(config, Access::Write, clock.clone()).await?;
        let has_generated_key = configured_keys.is_empty();
        let admin_keys = watch::Sender::new(or_generated_key(configured_keys, &data_dir, &store).await?);
        let new_key = || auth::generate_key().map_err(|error| format!("cannot make a key: {error}"));
        let local_key = new_key()?;
        let keys = Keys::new(admin_keys.subscribe(), &local_key);

        let redactor = redactor(config, environment);
        let runs_code = duty == Duty::Work && config.only != Some(Only::Serve);
        let resources = if runs_code { resources } else { Vec::new() };
        let ambient = ambient(config, resources).await.map_err(|message| redactor.redact(&message))?;
        let runtime = Runtime::new(
            Parts { store, registry, channels, models, ambient, redactor, clock, base_url, sponsor, driver },
            config,
        );
        runtime.check_alerts()?;
        if duty == Duty::Work {
            runtime
                .start([new_key()?, new_key()?])
                .await
                .map_err(|error| format!("cannot write to the database: {error}"))?;
        }

        let playgrounds =
            app_to_play.map(|app| playgrounds::Host::new(app, config, environment, runtime.clone()));
        let stop_listening = CancellationToken::new();
        let router = api::router(runtime.clone(), keys);
        let (limits, proxies) = (config.limits.clone(), config.trusted_proxies.clone());
        let http =
            tokio::spawn(connections::serve(listener, router, limits, proxies, stop_listening.clone()));
        Ok(Self {
            runtime,
            address,
            local_key,
            has_generated_key: has_generated_key.into(),
            admin_keys,
            playgrounds,
            http,
            stop_listening,
        })
    }

    /// Where this machine reaches the server.
    pub(crate) fn local_url(&self) -> String {
        local_url(self.address)
    }

    /// Takes the secrets of `new`. `config` is what it was started with. After an error, none has been replaced.
    pub(crate) async fn rotate(
        &self,
        config: &Config,
        new: &Config,
        environment: &Environment,
    ) -> Result<Rotation, String> {
        // First, so that none is ever in use and not hidden.
        Redactor::default().sharing(&config.later_secrets).teach(&redactor(new, environment));
        let (configured, data_dir) = (configured_keys(new, environment)?, DataDir::at(&config.data_dir));
        // As when the file is missing or empty for a moment. An old generated key must not come back.
        let is_generated = configured.is_empty();
        if is_generated && !self.has_generated_key.load(Ordering::Relaxed) {
            return Err("no admin key is configured any more; to have one made, restart".into());
        }
        let admin_keys = or_generated_key(configured, &data_dir, &self.runtime.store).await?;
        self.has_generated_key.store(is_generated, Ordering::Relaxed);
        let mut rotation = config.take_secrets_of(new);
        if self.admin_keys.send_replace(admin_keys.clone()) != admin_keys {
            rotation.replaced.push("api_keys".into());
        }
        Ok(rotation)
    }

    /// Drains, unless `hurry` ends that early, hands unfinished work back, and closes.
    pub(crate) async fn stop(self, hurry: impl Future<Output = ()>) {
        // First, since what they have spent is stored in this server's database.
        if let Some(playgrounds) = &self.playgrounds {
            playgrounds.close_all().await;
        }
        self.runtime.drain(hurry).await;
        self.stop_listening.cancel();
        let _ = tokio::time::timeout(CLOSING_TIME, self.http).await;
        let _ = tokio::time::timeout(CLOSING_TIME, self.runtime.store.close()).await;
        self.runtime.telemetry.flush().await;
    }
}

pub(crate) fn local_url(address: SocketAddr) -> String {
    let ip = match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    format!("http://{}", SocketAddr::new(ip, address.port()))
}

async fn bind(listen: &str) -> std::io::Result<TcpListener> {
    let not_an_address = || std::io::Error::other("expected a host and a port, such as 127.0.0.1:8080");
    let addresses = tokio::net::lookup_host(listen).await.map_err(|_| not_an_address())?;
    // `localhost` names two addresses, and every client reaches the IPv4 one.
    let address = addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(not_an_address)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // Lets a restart have its port at once. On Windows it would let two servers share one.
    socket.set_reuseaddr(cfg!(not(windows)))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// The driver that the configuration asks for. It connects only once it is started.
pub(crate) fn driver(config: &Config) -> Result<Option<Arc<dyn Driver>>, String> {
    let Some(_table) = &config.temporal else { return Ok(None) };
    #[cfg(feature = "temporal")]
    let driver = crate::temporal::Temporal::new(_table, &config.limits).map(|driver| Arc::new(driver) as _);
    #[cfg(not(feature = "temporal"))]
    let driver: Result<_, &str> = Err(
        "this program was built without Temporal; build it with `--features temporal`, or remove the table",
    );
    driver.map(Some).map_err(|cause| format!("{}: [temporal]: {cause}", config.source))
}

async fn ambient(config: &Config, definitions: Vec<ResourceDefinition>) -> Result<Ambient, String> {
    let mut values = config.env.clone();
    for (name, secret) in &config.secrets {
        if values.insert(name.clone(), secret.expose().to_owned()).is_some() {
            return Err(format!("`{name}` is in both [env] and [secrets]; keep one"));
        }
    }
    let env = internal::env(values, &config.timezone.0);
    let mut resources = HashMap::new();
    for ResourceDefinition { type_id, type_name, build } in definitions {
        let built = tokio::time::timeout(RESOURCE_TIME, build(env.clone())).await;
        let built = built.unwrap_or_else(|_| Err("it took over a minute".into()));
        resources.insert(
            type_id,
            built.map_err(|error| format!("the resource `{type_name}` cannot be built: {error}"))?,
        );
    }
    Ok(Ambient { env, resources })
}
