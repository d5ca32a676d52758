//! `deskbell simulate`: a phone in the terminal, through the real webhook and outbox, on a database that is thrown away.

use std::collections::{BTreeMap, BTreeSet};
use std::io::IsTerminal;
use std::path::Path;

use deskbell_sdk::{App, File, Result, internal};
use tokio::sync::mpsc;
use tracing::level_filters::LevelFilter;

use super::screen::{Screen, print};
use super::settings::Settings;
use super::signals::StopRequests;
use crate::clock::Clock;
use crate::config::{Config, Environment, Period};
use crate::runtime::channel::webhook_path;
use crate::server::{self, Duty, Server};
use crate::simulator::{PhoneMessage, SimulatedWhatsApp};
use crate::store::Page;
use crate::telemetry;

const HELP: &str = "Type a message, or:\n  /tap TITLE     tap a button\n  /file PATH     send an image or a document\n  \
                    /wait TIME     let time pass, such as 25h or 3d\n  \
                    /as NUMBER     take up another phone\nCtrl-D leaves.";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A channel of the configuration, whose settings then apply, or an agent [default: the only one]
    #[arg(value_name = "CHANNEL|AGENT")]
    target: Option<String>,
    /// Your number
    #[arg(long, value_name = "NUMBER", default_value = "+12025550101", value_parser = number)]
    from: String,
    #[command(flatten)]
    settings: Settings,
}

fn number(text: &str) -> Result<String, &'static str> {
    let is_number = text
        .strip_prefix('+')
        .is_some_and(|digits| (7..=15).contains(&digits.len()) && digits.parse::<u64>().is_ok());
    is_number.then(|| text.to_owned()).ok_or("expected + and 7 to 15 digits")
}

pub(super) async fn simulate(app: App, arguments: Arguments) -> Result<()> {
    let environment = arguments.settings.environment()?;
    let (mut config, folder, clock) =
        (arguments.settings.config(&environment)?, tempfile::tempdir()?, Clock::settable());
    let name = keep_one_channel(&mut config, arguments.target.as_deref(), &app)?;
    (config.listen, config.data_dir) = ("127.0.0.1:0".into(), folder.path().to_owned());
    (config.database, config.public_url) = (None, None);
    let whatsapp =
        SimulatedWhatsApp::stand_in(config.whatsapp.get_mut(&name).ok_or("no channel")?, clock.clone())
            .await?;
    telemetry::init(LevelFilter::ERROR, server::redactor(&config, &environment));
    let server = Server::start(app, &config, &environment, clock, Duty::Work).await?;
    whatsapp.set_webhook_url(format!("{}{}", server.local_url(), webhook_path(&format!("whatsapp.{name}"))));

    let agent = config.whatsapp[&name].settings().agent;
    Screen::note(&format!(
        "You are {} on WhatsApp, writing to {agent}. Nothing goes to Meta, and nothing is kept.\n{HELP}\n",
        arguments.from
    ));
    let mut phone = Phone {
        screen: Screen::new(&agent),
        whatsapp,
        server: &server,
        timezone: config.timezone.0.clone(),
        number: arguments.from,
        shown: BTreeMap::new(),
        last_notice: 0,
    };
    let mut stop_requests = StopRequests::listen()?;
    let result = tokio::select! {
        result = phone.talk() => result,
        () = stop_requests.next() => Ok(()),
    };
    drop(phone);
    server.stop(async {}).await;
    result
}

/// Leaves one WhatsApp table and no other channel, so that nothing can reach a real provider. Gives its name.
fn keep_one_channel(config: &mut Config, target: Option<&str>, app: &App) -> Result<String> {
    let is_meant = |name: &str, agent: &str| {
        target.is_none_or(|target| target == agent || target.strip_prefix("whatsapp.") == Some(name))
    };
    let mut tables = std::mem::take(&mut config.whatsapp);
    tables.retain(|name, table| is_meant(name, &table.settings().agent));
    if tables.is_empty() {
        let mut agents: Vec<_> =
            internal::definition(app.clone()).agents.into_iter().map(|agent| agent.id).collect();
        agents.extend(config.agents.keys().filter(|id| !agents.contains(id)).cloned().collect::<Vec<_>>());
        let agent = match (target, agents.as_slice()) {
            (Some(agent), _) if agents.iter().any(|known| known == agent) => agent,
            (None, [only]) => only,
            _ => {
                return Err(format!(
                    "name a [whatsapp] table, as in `whatsapp.main`, or one of the agents: {}",
                    agents.join(", ")
                )
                .into());
            }
        };
        tables = Config::parse(&SimulatedWhatsApp::table(agent), "the simulator", &Environment::default())?
            .whatsapp;
    }
    let (name, mut table) = tables.pop_first().ok_or("no channel")?;
    table.remove_fallback();
    config.twilio.clear();
    config.whatsapp.insert(name.clone(), table);
    Ok(name)
}

struct Phone<'a> {
    screen: Screen,
    whatsapp: SimulatedWhatsApp,
    server: &'a Server,
    timezone: String,
    number: String,
    /// How many of each number's messages.
    shown: BTreeMap<String, usize>,
    last_notice: i64,
}

impl Phone<'_> {
    async fn talk(&mut self) -> Result<()> {
        let (typed, mut lines) = mpsc::channel(1);
        // A thread of its own, since a read of the terminal cannot be cancelled.
        std::thread::spawn(move || {
            std::io::stdin().lines().try_for_each(|line| typed.blocking_send(line).map_err(drop))
        });
        let mut changes = self.whatsapp.changes();
        loop {
            self.show_news().await?;
            self.screen.prompt();
            let line = tokio::select! {
                line = lines.recv() => line,
                _ = changes.changed() => continue,
            };
            let Some(line) = line.transpose()? else { return Ok(()) };
            self.screen.typed(&line);
            match self.obey(line.trim()).await {
                Err(error) if std::io::stdin().is_terminal() => Screen::note(&error.to_string()),
                obeyed => obeyed?,
            }
        }
    }

    async fn obey(&mut self, line: &str) -> Result<()> {
        let runtime = &self.server.runtime;
        match line.split_once(' ').map_or((line, ""), |(command, rest)| (command, rest.trim())) {
            ("", _) => {}
            ("/tap" | "/file" | "/wait" | "/as", "") => {
                return Err(format!("{line} needs more. {HELP}").into());
            }
            ("/as", other) => self.number = number(other)?,
            ("/tap", title) => self.whatsapp.tap(&self.number, title).await?,
            ("/file", path) => self.whatsapp.attach(&self.number, read_file(Path::new(path))?, "").await?,
            ("/wait", time) => {
                runtime.let_time_pass(Period::try_from(time.to_owned())?.0).await?;
                self.show_news().await?;
                let now = jiff::Timestamp::from_millisecond(runtime.clock.now().0)?;
                let now = now.in_tz(&self.timezone)?.strftime("%A %Y-%m-%d %H:%M");
                Screen::note(&format!("(It is now {now}.)"));
            }
            (command, _) if line.starts_with('/') => {
                return Err(format!("there is no command {command}. {HELP}").into());
            }
            _ => self.whatsapp.write(&self.number, line).await?,
        }
        Ok(runtime.settle().await?)
    }

    /// What goes to other numbers is shown too, or a workflow's `to` would seem to do nothing.
    fn show_messages(&mut self) {
        let requests = self.whatsapp.requests();
        let recipients: BTreeSet<_> = requests.iter().filter_map(|(body, _)| body["to"].as_str()).collect();
        for to in recipients {
            let shown = self.shown.entry(to.to_owned()).or_default();
            for PhoneMessage { text, buttons, template, file, .. } in
                self.whatsapp.received(to).split_off(*shown)
            {
                let whose = if to == self.number { String::new() } else { format!("(to {to}) ") };
                let template = template
                    .map(|name| format!("(the template {name}, since the 24-hour window is closed) "));
                let file = file.map(|file| {
                    format!("({} {}, {} bytes) ", file.media_type(), file.name(), file.bytes().len())
                });
                let line = format!("{whose}{}{text}", template.or(file).unwrap_or_default());
                self.screen.message(deskbell_sdk::Role::Assistant, line.trim_end());
                buttons.iter().for_each(|title| print(&format!("  [{title}]\n")));
                *shown += 1;
            }
        }
    }

    async fn show_news(&mut self) -> Result<()> {
        self.show_messages();
        for notice in self
            .server
            .runtime
            .store
            .read()
            .await?
            .notices(Page { after: self.last_notice, limit: 100 })
            .await?
        {
            let data: serde_json::Value = notice.data()?;
            self.screen.end_line();
            Screen::note(&format!(
                "(For staff: {})",
                data["message"].as_str().or(data["error"]["message"].as_str()).unwrap_or(&notice.name)
            ));
            self.last_notice = notice.id;
        }
        Ok(())
    }
}

fn read_file(path: &Path) -> Result<File> {
    let content = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let media_type = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("jpg" | "jpeg") => "image/jpeg",
        Some("png") => "image/png",
        Some("pdf") => "application/pdf",
        _ => "application/octet-stream",
    };
    Ok(File::new(path.file_name().unwrap_or_default().to_string_lossy(), media_type, content))
}
