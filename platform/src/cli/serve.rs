//! `deskbell serve`

use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::atomic::Ordering;

use deskbell_sdk::{App, Result};

use super::settings::Settings;
use super::signals::{ReloadRequests, StopRequests};
use super::{HOW_TO_ADD_A_MODEL, open_files};
use crate::clock::Clock;
use crate::config::{Config, Only, Rotation};
use crate::server::{self, DataDir, Duty, Server};
use crate::{auth, telemetry};

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    settings: Settings,
    /// The address to listen on [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// On PostgreSQL, do only this, and leave the rest to other nodes
    #[arg(long, value_name = "WHAT")]
    only: Option<Only>,
}

pub(super) async fn serve(app: App, arguments: Arguments) -> Result<()> {
    let environment = arguments.settings.environment()?;
    let mut config = arguments.settings.config(&environment)?;
    config.listen = arguments.listen.unwrap_or(config.listen);
    config.only = arguments.only.or(config.only);
    telemetry::init_as(&config.telemetry, config.log.into(), server::redactor(&config, &environment));
    let note = open_files::fit(&mut config.limits);

    let first = super::registered_agents(&app).into_iter().find(|id| config.serves_agent(id));
    let server = Server::start(app, &config, &environment, Clock::default(), Duty::Work).await?;
    let (mut stop_requests, mut reload_requests) = (StopRequests::listen()?, ReloadRequests::listen()?);
    let data_dir = DataDir::at(&config.data_dir);
    data_dir.announce(&server.local_url(), &server.local_key)?;
    let setup_link =
        if config.only == Some(Only::Work) { None } else { auth::setup_link(&server.runtime).await? };
    // Only now, since a start that fails prints nothing but its cause.
    if let Some(note) = note {
        tracing::info!("{note}");
    }
    let welcome = welcome(&server, &config, &data_dir, first.as_ref(), setup_link)?;
    // The server is no worse for nobody reading this.
    let _ = std::io::stdout().write_all(welcome.as_bytes());

    loop {
        tokio::select! {
            () = stop_requests.next() => break,
            () = reload_requests.next() => {
                if let Err(cause) = rotate(&server, &config, &arguments.settings).await {
                    tracing::error!("the secrets stay as they were: {cause}");
                }
            }
        }
    }
    tracing::info!(
        "stopping: work in hand has {:?} to finish; ask again to stop at once",
        config.limits.drain_time
    );
    server.stop(stop_requests.next()).await;
    Ok(())
}

async fn rotate(server: &Server, config: &Config, settings: &Settings) -> Result<()> {
    let environment = settings.environment()?;
    let Rotation { replaced, left } =
        server.rotate(config, &settings.config(&environment)?, &environment).await?;
    if !left.is_empty() {
        tracing::warn!("adding or removing these takes a restart: {}", left.join(", "));
    }
    let replaced = if replaced.is_empty() { "none".into() } else { replaced.join(", ") };
    tracing::info!("the secrets were read again, and these replaced: {replaced}");
    Ok(())
}

fn welcome(
    server: &Server,
    config: &Config,
    data_dir: &DataDir,
    first: Option<&String>,
    setup_link: Option<String>,
) -> Result<String> {
    let url = server.local_url();
    let mut text = format!("Deskbell is listening on {url}\n");
    if server.address.ip().is_unspecified() {
        writeln!(text, "It listens on every interface, at {}", server.address)?;
    }
    if let Some(public_url) = &config.public_url {
        writeln!(text, "Its public address is {public_url}")?;
    }
    let agents = &server.runtime.registry.agents;
    for (id, agent) in agents {
        writeln!(text, "  agent {id}: {}", agent.model.as_ref().map_or("no model", |model| &model.id))?;
        // With no model at all, one hint says it for every need.
        for lack in agent.lacks.iter().filter(|_| agent.model.is_some()) {
            writeln!(text, "    it does without {lack}")?;
        }
    }
    for channel in server.runtime.channels.all() {
        let (id, agent, webhook) =
            (&channel.id, &channel.settings.agent, channel.webhook_url(&server.runtime.base_url));
        writeln!(
            text,
            "  channel {id}, for {agent}{}",
            webhook.map(|url| format!(": {url}")).unwrap_or_default()
        )?;
    }
    if agents.values().any(|agent| agent.model.is_none()) {
        writeln!(text, "\n{HOW_TO_ADD_A_MODEL}")?;
    }
    if let Some(table) = &config.temporal {
        writeln!(text, "Temporal at {} drives the runs", table.address)?;
    }
    match config.only {
        Some(Only::Serve) => writeln!(text, "This node only serves: other nodes do the work")?,
        Some(Only::Work) => {
            return Ok(text + "This node only works: it answers for health and metrics alone\n");
        }
        None => {}
    }
    match setup_link {
        Some(link) => {
            writeln!(text, "\nTo make the console's first admin, open this link. It works once:\n  {link}")?
        }
        None => writeln!(text, "\nThe console is at {}/console", server.runtime.base_url)?,
    }
    if let Some(agent) = first.or(agents.keys().next()) {
        // The line reads the key from a file, since this text often ends up in a log.
        let is_generated = server.has_generated_key.load(Ordering::Relaxed);
        let key_file = data_dir.file(if is_generated { DataDir::API_KEY } else { DataDir::LOCAL_KEY });
        let key_file = key_file.display().to_string().replace('\'', r"'\''");
        let options = if server.address.is_ipv6() { "-g " } else { "" };
        writeln!(
            text,
            "\nTry it:\n  curl {options}'{url}/v1/agents/{agent}/chat' -H \"Authorization: Bearer $(cat '{key_file}')\" \
             -H 'Content-Type: application/json' -d '{{\"message\": \"Hello\"}}'"
        )?;
    }
    Ok(text)
}
