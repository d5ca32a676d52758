//! `deskbell chat`

use std::io::IsTerminal;

use deskbell_sdk::{App, Result};
use serde_json::Value;
use tokio::sync::watch;

use super::HOW_TO_ADD_A_MODEL;
use super::conversation::Conversation;
use super::reach::Reach;
use super::screen::Screen;
use super::signals::StopRequests;
use crate::client::Client;
use crate::runtime::check_thread_id;
use crate::server::Duty;
use crate::store::new_id;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The agent to talk to [default: the thread's, or the first that was registered]
    agent: Option<String>,
    /// A thread to resume, or the id to give a new one
    #[arg(long, value_name = "ID", value_parser = |id: &str| check_thread_id(id).map(|()| id.to_owned()))]
    thread: Option<String>,
    /// Who you are, as the chat route's `user`
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    #[command(flatten)]
    reach: Reach,
}

pub(super) async fn chat(app: App, arguments: Arguments) -> Result<()> {
    let registered = super::registered_agents(&app);
    let (client, own_server) = arguments.reach.client(app, Duty::Work).await?;
    let mut stop_requests = StopRequests::listen()?;
    let ctrl_c = watch::Sender::new(());
    let result = tokio::select! {
        result = talk(client, arguments, &registered, &ctrl_c) => result,
        result = told_to_leave(&mut stop_requests, &ctrl_c) => result,
    };
    if let Some(server) = own_server {
        server.stop(stop_requests.next()).await;
    }
    result
}

/// A person's Ctrl-C goes to the answer that is listening for one. Any other request ends the conversation,
/// whatever it is waiting for.
async fn told_to_leave(stop_requests: &mut StopRequests, ctrl_c: &watch::Sender<()>) -> Result<()> {
    if !std::io::stdin().is_terminal() {
        stop_requests.next().await;
        return Err("interrupted".into());
    }
    while stop_requests.next_is_ctrl_c().await && ctrl_c.send(()).is_ok() {}
    Ok(())
}

async fn talk(
    client: Client,
    arguments: Arguments,
    registered: &[String],
    ctrl_c: &watch::Sender<()>,
) -> Result<()> {
    // Short enough to type again. Its end is the random part of an id.
    let thread_id = arguments.thread.unwrap_or_else(|| format!("chat-{}", &new_id("")[25..]));
    let thread: Option<Value> = client.find(client.get(&format!("/v1/threads/{thread_id}"))).await?;
    let agents: Vec<Value> = client.list("/v1/agents", "").await?;
    let ids: Vec<_> = agents.iter().filter_map(|agent| agent["id"].as_str()).collect();
    let threads_agent = thread.as_ref().and_then(|thread| thread["agent"].as_str());
    let first = registered.iter().map(String::as_str).find(|id| ids.contains(id));
    let agent = match (arguments.agent.as_deref().or(threads_agent).or(first), ids.as_slice()) {
        (Some(agent), _) if threads_agent.is_some_and(|other| other != agent) => {
            return Err(format!("the thread `{thread_id}` belongs to another agent than `{agent}`").into());
        }
        (Some(agent), _) if ids.contains(&agent) => agent,
        (Some(agent), _) => {
            return Err(format!("there is no agent `{agent}`; the agents are: {}", ids.join(", ")).into());
        }
        (None, [only]) => only,
        (None, []) => return Err("there are no agents".into()),
        (None, [first, ..]) => {
            return Err(
                format!("name an agent, as in `chat {first}`; the agents are: {}", ids.join(", ")).into()
            );
        }
    };
    if agents.iter().any(|listed| listed["id"] == agent && listed["model"].is_null()) {
        Screen::note(&format!("{HOW_TO_ADD_A_MODEL}\n"));
    }
    Screen::note(&format!(
        "You are talking to {agent}. Ctrl-C stops an answer, and Ctrl-D leaves.\nTo come back: chat --thread {thread_id}\n"
    ));
    Conversation::new(client, agent, thread_id, arguments.user).hold(thread.is_some(), ctrl_c).await
}
