use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use deskbell_sdk::{App, Message, Result, internal};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::process::Process;
use super::{ScriptedModel, SimulatedEmail, SimulatedWhatsApp};
use crate::client::Client;
use crate::clock::{Clock, Timestamp};
use crate::config::{ApiKey, Config, Environment, ProviderConfig, SchemaName, Secret, TemporalConfig};
use crate::runtime::channel::webhook_path;
use crate::server;
use crate::store::{self, new_id};

const API_KEY: &str = "test-api-key";
const SETTLE_TIME: Duration = Duration::from_secs(60);

/// How a [`Desk`] is set up, from [`Desk::builder`].
#[must_use]
pub struct DeskBuilder {
    app: App,
    config: String,
    /// The tables of simulated channels.
    channels: String,
    has_model: bool,
    time: Option<SystemTime>,
}

impl DeskBuilder {
    /// The text of a `deskbell.toml`. Its address, storage and `[temporal]` are replaced by the desk's own, whose key is
    /// added. The scripted model is the provider `scripted`, and `${MODEL_URL}` is its address. A `[whatsapp]` table
    /// with no `base_url` gets a [simulator](Desk::whatsapp), and [so does](Desk::email) an `[email]` table whose `smtp_url` is
    /// not at 127.0.0.1.
    pub fn config(self, toml: impl Into<String>) -> Self {
        Self { config: toml.into(), ..self }
    }

    /// Adds `[whatsapp.main]` for `agent`, with the template `new_message`. `more_keys` go into that table.
    pub fn whatsapp(self, agent: &str, more_keys: &str) -> Self {
        Self {
            channels: format!("{}\n{}{more_keys}", self.channels, SimulatedWhatsApp::table(agent)),
            ..self
        }
    }

    /// Adds `[email.desk]` for `agent`, at `desk@deskbell.example`. `more_keys` go into that table.
    pub fn email(self, agent: &str, more_keys: &str) -> Self {
        Self { channels: format!("{}\n{}{more_keys}", self.channels, SimulatedEmail::table(agent)), ..self }
    }

    /// Leaves the alias `default` unset, as on a first start with no key.
    pub fn without_model(self) -> Self {
        Self { has_model: false, ..self }
    }

    /// Starts the clock at `time`. It runs on from there.
    pub fn time(self, time: impl Into<SystemTime>) -> Self {
        Self { time: Some(time.into()), ..self }
    }

    /// Fails with the message that `deskbell serve` would print.
    pub async fn start(self) -> Result<Desk> {
        let (model, folder, clock) = (ScriptedModel::start().await?, TempDir::new()?, Clock::settable());
        if let Some(time) = self.time {
            clock.set(time.into());
        }
        let environment = Environment::from_iter([("MODEL_URL".to_owned(), model.url().to_owned())]);
        let mut config = Config::parse(&(self.config + &self.channels), "deskbell.toml", &environment)?;
        config.listen = "127.0.0.1:0".into();
        config.data_dir = folder.path().to_owned();
        config.api_keys.get_or_insert_default().push(ApiKey::try_from(API_KEY.to_owned())?);
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        (config.database, config.only) = (variable("DESKBELL_TEST_DATABASE").map(Secret::new), None);
        config.temporal = variable("DESKBELL_TEST_TEMPORAL").as_deref().map(temporal_at).transpose()?;
        config.database_schema = SchemaName::try_from(new_id("test"))?;
        let scripted = ProviderConfig {
            base_url: Some(model.url().to_owned().try_into()?),
            ..ProviderConfig::default()
        };
        config.providers.entry("scripted".into()).or_insert(scripted);
        if self.has_model && !config.models.contains_key("default") {
            config.set_default_model("scripted/model".into());
        }
        if let Some((name, _)) = config.twilio.iter().find(|(_, table)| table.base_url.is_none()) {
            return Err(format!(
                "[twilio.{name}] needs the `base_url` of a stand-in, or the test would send real messages"
            )
            .into());
        }
        let mut whatsapp = BTreeMap::new();
        for (name, table) in config.whatsapp.iter_mut().filter(|(_, table)| table.base_url.is_none()) {
            whatsapp.insert(name.clone(), SimulatedWhatsApp::stand_in(table, clock.clone()).await?);
        }
        let mut email = BTreeMap::new();
        for (name, table) in
            config.email.iter_mut().filter(|(_, table)| !table.smtp_url.expose().contains("127.0.0.1"))
        {
            email.insert(name.clone(), SimulatedEmail::stand_in(table).await?);
        }
        let mut desk = Desk {
            process: None,
            app: self.app,
            config,
            environment,
            clock,
            model,
            whatsapp,
            email,
            _folder: folder,
        };
        desk.restart().await?;
        Ok(desk)
    }
}

/// With a queue of its own, and little patience, so that a crash costs a test little time.
fn temporal_at(address: &str) -> Result<TemporalConfig> {
    let table = serde_json::from_value(json!({ "address": address, "task_queue": new_id("test") }))?;
    Ok(TemporalConfig { patience: Some(Duration::from_secs(1)), ..table })
}

/// A real server for one test. See the [module's example](super).
pub struct Desk {
    process: Option<Process>,
    app: App,
    config: Config,
    environment: Environment,
    clock: Clock,
    model: ScriptedModel,
    whatsapp: BTreeMap<String, SimulatedWhatsApp>,
    email: BTreeMap<String, SimulatedEmail>,
    _folder: TempDir,
}

impl Desk {
    /// Starts `app` with the scripted model as its default.
    pub async fn start(app: App) -> Result<Self> {
        Self::builder(app).start().await
    }

    /// As [`start`](Self::start), with options.
    pub fn builder(app: App) -> DeskBuilder {
        DeskBuilder { app, config: String::new(), channels: String::new(), has_model: true, time: None }
    }

    /// The model, to tell it what to answer and to see what it was asked.
    pub fn model(&self) -> &ScriptedModel {
        &self.model
    }

    /// The simulator behind `[whatsapp.<name>]`.
    pub fn whatsapp(&self, name: &str) -> Result<&SimulatedWhatsApp> {
        Ok(self.whatsapp.get(name).ok_or(format!("there is no simulated [whatsapp.{name}]"))?)
    }

    /// The simulator behind `[email.<name>]`.
    pub fn email(&self, name: &str) -> Result<&SimulatedEmail> {
        Ok(self.email.get(name).ok_or(format!("there is no simulated [email.{name}]"))?)
    }

    /// The server's address, for requests of your own. It changes with each restart.
    pub fn url(&self) -> Result<String> {
        Ok(self.process()?.server.local_url())
    }

    /// An admin key.
    pub fn api_key(&self) -> &str {
        API_KEY
    }

    /// Sends a message and gives the reply. A failed turn is an error with its cause.
    pub async fn chat(&self, agent: &str, thread_id: &str, message: &str) -> Result<String> {
        self.reply(agent, json!({ "thread_id": thread_id, "message": message })).await
    }

    /// As [`chat`](Self::chat), from a `user` who is the same person in each of their threads.
    pub async fn chat_as(&self, agent: &str, thread_id: &str, user: &str, message: &str) -> Result<String> {
        self.reply(agent, json!({ "thread_id": thread_id, "user": user, "message": message })).await
    }

    async fn reply(&self, agent: &str, request: Value) -> Result<String> {
        let answer = self.post(&format!("/v1/agents/{agent}/chat"), request).await?;
        Ok(answer["reply"]["content"].as_str().ok_or("the server stopped before it replied")?.to_owned())
    }

    /// Calls a route, such as `/v1/notices`, with an admin key. A refusal is an error.
    pub async fn get(&self, path: &str) -> Result<Value> {
        let client = self.client()?;
        self.unless_crashed(async { Ok(client.send(client.get(path)).await?.json().await?) }).await
    }

    /// As [`get`](Self::get), with a body.
    pub async fn post(&self, path: &str, body: Value) -> Result<Value> {
        let client = self.client()?;
        self.unless_crashed(async { Ok(client.send(client.post(path, &body)).await?.json().await?) }).await
    }

    /// As [`get`](Self::get), with the method `DELETE`.
    pub async fn delete(&self, path: &str) -> Result<Value> {
        let client = self.client()?;
        self.unless_crashed(async { Ok(client.send(client.delete(path)).await?.json().await?) }).await
    }

    /// What `deskbell check` would say of each unfinished run that does not fit `app`.
    pub async fn check(&self, app: App) -> Result<Vec<String>> {
        let (runtime, mut misfits) =
            (server::inspector(app, &self.config, &self.environment).await?, Vec::new());
        let checked = runtime.check_runs(|_, why| misfits.push(why)).await;
        runtime.store.close().await;
        Ok(checked.map(|_| misfits)?)
    }

    /// All that the user has seen, once the desk has [settled](Self::settle).
    pub async fn messages(&self, thread_id: &str) -> Result<Vec<Message>> {
        self.settle().await?;
        let messages = self.client()?.messages(thread_id, 0).await?;
        Ok(messages
            .into_iter()
            .map(|message| internal::message(message.role, message.content.into(), None))
            .collect())
    }

    /// Waits until every turn has ended, every run has ended or parked, and no send is due. Work for an agent or a workflow that
    /// the app no longer has is not waited for.
    pub async fn settle(&self) -> Result<()> {
        let runtime = self.process()?.server.runtime.clone();
        self.wait_for(async move { runtime.settle().await }).await
    }

    async fn wait_for(&self, work: impl Future<Output = store::Result<()>> + Send + 'static) -> Result<()> {
        let work = tokio::time::timeout(SETTLE_TIME, self.unless_crashed(self.process()?.query(work)));
        work.await.map_err(|_| "turns, runs or sends were still at work after a minute")?
    }

    /// The time on the desk's clock.
    pub fn now(&self) -> SystemTime {
        self.clock.now().into()
    }

    /// Lets `duration` pass: the clock stops at each time at which a run or a send is due, and the desk settles there.
    pub async fn advance(&self, duration: Duration) -> Result<()> {
        let runtime = self.process()?.server.runtime.clone();
        self.wait_for(async move { runtime.let_time_pass(duration).await }).await
    }

    /// Sets the clock at once, without waiting for anything. Work in hand that this takes past its time limit
    /// times out.
    pub fn set_time(&self, time: impl Into<SystemTime>) {
        self.clock.set(Timestamp::from(time.into()));
    }

    /// Stops the server at once, as `kill -9` would. [`restart`](Self::restart) brings it back.
    pub async fn crash(&mut self) -> Result<()> {
        if let Some(process) = self.process.take() {
            process.kill().await;
        }
        if let Some(url) = &self.config.database {
            store::end_leases(url.expose(), &self.config.database_schema).await?;
        }
        Ok(())
    }

    /// Has the server freeze at an exact point: 0 is just before its next write, 1 just after that write's
    /// commit, and so on. From then on, what waits for it fails; call [`crash`](Self::crash) and
    /// [`restart`](Self::restart). Counting `point` up until nothing fails tries a crash everywhere.
    pub fn crash_at(&self, point: usize) -> Result<()> {
        self.process().map(|process| process.server.runtime.store.fuse.arm(point))
    }

    async fn unless_crashed<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let crashed = &self.process()?.server.runtime.store.fuse.blown;
        crashed.run_until_cancelled(work).await.ok_or("the desk has crashed")?
    }

    /// Starts the server again on the same data, after shutting it down in good order if it is running.
    pub async fn restart(&mut self) -> Result<()> {
        if let Some(process) = self.process.take() {
            process.stop().await?;
        }
        let (config, environment) = (self.config.clone(), self.environment.clone());
        self.process = Some(Process::start(self.app.clone(), config, environment, self.clock.clone()).await?);
        for (name, simulator) in &self.email {
            simulator.set_webhook_url(format!("{}{}", self.url()?, webhook_path(&format!("email.{name}"))));
        }
        for (name, simulator) in &self.whatsapp {
            simulator.set_webhook_url(format!(
                "{}{}",
                self.url()?,
                webhook_path(&format!("whatsapp.{name}"))
            ));
        }
        Ok(())
    }

    /// As [`restart`](Self::restart), with new code.
    pub async fn deploy(&mut self, app: App) -> Result<()> {
        self.app = app;
        self.restart().await
    }

    /// The data folder and, on PostgreSQL, the URL and the schema. For the platform's own tests.
    #[doc(hidden)]
    pub fn storage(&self) -> (&std::path::Path, Option<(&str, &str)>) {
        let Config { data_dir, database, database_schema, .. } = &self.config;
        (data_dir, database.as_ref().map(|url| (url.expose(), database_schema.as_str())))
    }

    #[cfg(test)]
    pub(crate) fn runtime(&self) -> Result<&std::sync::Arc<crate::runtime::Runtime>> {
        Ok(&self.process()?.server.runtime)
    }

    fn process(&self) -> Result<&Process> {
        Ok(self.process.as_ref().ok_or("the desk is not running: call `restart`")?)
    }

    fn client(&self) -> Result<Client> {
        Client::new(self.url()?, Secret::new(API_KEY))
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        let (process, config) = (self.process.take(), self.config.clone());
        // On another thread, since this one may be a runtime's, which must not block on a future.
        let clean_up = std::thread::spawn(move || -> Result<()> {
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
                if let Some(process) = process {
                    // A test that failed may have left code blocking one of the server's threads.
                    tokio::time::timeout(SETTLE_TIME, process.kill()).await?;
                }
                if let Some(url) = &config.database {
                    store::drop_schema(url.expose(), &config.database_schema).await?;
                }
                Ok(())
            })
        });
        let _ = clean_up.join();
    }
}
