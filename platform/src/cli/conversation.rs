//! The loop of `deskbell chat`: send each line, stream its answer, and show what else the thread says.

use std::collections::HashSet;
use std::io::BufRead;
use std::time::Duration;

use deskbell_sdk::Result;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::screen::Screen;
use crate::client::Client;

const RECONNECT_WAIT: Duration = Duration::from_secs(1);
/// How long a script's next line, or leaving, waits for runs that are about to speak.
const RUNS_WAIT: Duration = Duration::from_secs(5);
/// How long a person's prompt waits for them, so that a quick run does not speak into it.
const PROMPT_WAIT: Duration = Duration::from_millis(250);
const RUNS_POLL: Duration = Duration::from_millis(25);

pub(super) struct Conversation {
    client: Client,
    screen: Screen,
    agent: String,
    thread_id: String,
    user: Option<String>,
    /// The last message that has been dealt with.
    cursor: i64,
    /// Turns whose messages were typed and streamed here.
    shown_turns: HashSet<String>,
    /// The thread's live events, while connected.
    events: Option<BoxStream<'static, Value>>,
}

impl Conversation {
    pub(super) fn new(client: Client, agent: &str, thread_id: String, user: Option<String>) -> Self {
        let (screen, agent) = (Screen::new(agent), agent.to_owned());
        Self { client, screen, agent, thread_id, user, cursor: 0, shown_turns: HashSet::new(), events: None }
    }

    pub(super) async fn hold(mut self, mut thread_exists: bool, ctrl_c: &watch::Sender<()>) -> Result<()> {
        let mut lines = read_lines();
        loop {
            if thread_exists {
                self.show_news().await;
            }
            self.screen.prompt();
            let line = tokio::select! {
                line = lines.recv() => line,
                () = self.news(), if thread_exists => continue,
            };
            let Some(line) = line else { break };
            self.screen.typed(&line);
            if line.trim().is_empty() {
                continue;
            }
            match self.send(&line, ctrl_c).await {
                Ok(()) => thread_exists = true,
                Err(error) if self.screen.is_interactive => Screen::note(&format!("error: {error}")),
                Err(error) => return Err(error),
            }
            self.wait_for_runs(if self.screen.is_interactive { PROMPT_WAIT } else { RUNS_WAIT }).await;
        }
        if thread_exists {
            self.wait_for_runs(RUNS_WAIT).await;
            self.show_news().await;
        }
        Ok(())
    }

    async fn send(&mut self, line: &str, ctrl_c: &watch::Sender<()>) -> Result<()> {
        let body = json!({ "message": line, "thread_id": self.thread_id, "user": self.user });
        let mut events =
            self.client.stream(self.client.post(&format!("/v1/agents/{}/chat", self.agent), &body)).await?;
        let (mut turn_id, mut first_ctrl_c) = (String::new(), None::<watch::Receiver<()>>);
        loop {
            let event = tokio::select! {
                event = events.next() => event,
                Some(()) = async { first_ctrl_c.as_mut()?.changed().await.ok() } => {
                    first_ctrl_c = None;
                    // If it is too late for that, the answer is about to come.
                    let _ = self.client.send(self.client.post(&format!("/v1/turns/{turn_id}/cancel"), &json!({}))).await;
                    continue;
                }
            };
            let Some(event) = event else {
                self.screen.end_line();
                if !self.screen.is_interactive {
                    return Err("the connection was lost; resume the thread to see the answer".into());
                }
                Screen::note("The connection was lost. The answer is shown once the server is back.");
                return Ok(());
            };
            let text = |pointer| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            match text("/name") {
                "turn.accepted" => {
                    (turn_id, first_ctrl_c) = (text("/turn_id").to_owned(), Some(ctrl_c.subscribe()))
                }
                "text" => self.screen.stream(text("/data/text")),
                "text.reset" => self.screen.end_line(),
                "tool.started" => {
                    self.screen.end_line();
                    Screen::note(&format!("  ({} {})", text("/data/tool"), text("/data/arguments")));
                }
                "message" if text("/data/role") == "assistant" => {
                    self.screen.finish_stream(text("/data/content"));
                    self.screen.choices(event.pointer("/data/question"));
                }
                "turn.failed" => break Screen::note(&format!("  ({})", text("/data/error/message"))),
                "turn.done" | "turn.refused" | "turn.cancelled" => break,
                _ => {}
            }
        }
        self.shown_turns.insert(turn_id);
        Ok(())
    }

    /// Returns when the thread may have a new message. Dropping it loses nothing.
    async fn news(&mut self) {
        loop {
            let Some(events) = &mut self.events else {
                let path = format!("/v1/threads/{}/events?after={}", self.thread_id, self.cursor);
                match self.client.stream(self.client.get(&path)).await {
                    Ok(events) => self.events = Some(events.boxed()),
                    Err(_) => tokio::time::sleep(RECONNECT_WAIT).await,
                }
                continue;
            };
            match events.next().await {
                Some(event) if event["name"] == "message" && event["id"].as_i64() > Some(self.cursor) => {
                    return;
                }
                Some(_) => {}
                None => {
                    self.events = None;
                    tokio::time::sleep(RECONNECT_WAIT).await;
                }
            }
        }
    }

    /// A server that is away is asked again later, from the same cursor.
    async fn show_news(&mut self) {
        for message in self.client.messages(&self.thread_id, self.cursor).await.unwrap_or_default() {
            self.cursor = message.id;
            if !message.turn_id.is_some_and(|turn_id| self.shown_turns.contains(&turn_id)) {
                self.screen.message(message.role, &message.content);
                self.screen.choices(message.question.as_ref());
            }
        }
    }

    async fn wait_for_runs(&self, limit: Duration) {
        let path = format!("/v1/runs?thread_id={}&status=running", self.thread_id);
        let wait = async {
            while self.client.list::<Value>(&path, "").await.is_ok_and(|runs| !runs.is_empty()) {
                tokio::time::sleep(RUNS_POLL).await;
            }
        };
        let _ = tokio::time::timeout(limit, wait).await;
    }
}

/// On a thread of its own, since a read of the terminal cannot be cancelled.
fn read_lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        for line in std::io::stdin().lock().split(b'\n').map_while(std::io::Result::ok) {
            let line = String::from_utf8_lossy(&line).trim_matches(['\r', '\u{FEFF}']).to_owned();
            if sender.blocking_send(line).is_err() {
                break;
            }
        }
    });
    lines
}
