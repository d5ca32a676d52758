//! Sealing, restoring, forking, exporting and importing a thread.

mod documents;
mod effects;
mod sealing;

use deskbell_platform::testing::ScriptedModel;
use deskbell_sdk::*;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::support::*;

/// Keeps each message as a key of the state. Its model says `Noted.`, and sums up as `In short.`.
async fn desk(config: &str) -> Result<Rig> {
    let execute = async |turn: Turn| {
        turn.state().set(turn.input().text(), &true).await?;
        turn.submit(turn.messages()).await
    };
    let app = App::new().agent(chat_agent("desk", execute).tools([quick_tool("look"), held_tool("slow")]));
    let rig = Rig::with_config(app, &format!("{config}\n[models.summary]\nid = 'scripted/brief'")).await?;
    rig.model().otherwise(async |_, request| {
        ScriptedModel::text_response(if request["model"] == "brief" { "In short." } else { "Noted." })
    });
    Ok(rig)
}

/// Gives the id of what was made.
async fn created(request: RequestBuilder) -> Result<String> {
    let (status, body) = send(request).await?;
    assert_eq!(status, 201, "{body}");
    Ok(text(&body["id"]).to_owned())
}

impl Rig {
    async fn seal(&self, thread: &str) -> Result<String> {
        created(self.post(&format!("/v1/threads/{thread}/snapshots")).json(&json!({}))).await
    }

    fn restore(&self, snapshot: &str) -> RequestBuilder {
        self.post(&format!("/v1/snapshots/{snapshot}/restore")).json(&json!({}))
    }

    fn fork(&self, snapshot: &str, body: Value) -> RequestBuilder {
        self.post(&format!("/v1/snapshots/{snapshot}/fork")).json(&body)
    }

    async fn export(&self, thread: &str) -> Result<Value> {
        ok(self.get(&format!("/v1/threads/{thread}/export"))).await
    }

    fn import(&self, thread: &str, document: &Value) -> RequestBuilder {
        self.post(&format!("/v1/imports?thread_id={thread}")).json(document)
    }

    async fn whole_state(&self, thread: &str) -> Result<Value> {
        ok(self.get(&format!("/v1/threads/{thread}/state"))).await
    }

    /// The user's words in the prompt for one more message, which is left out.
    async fn remembered(&self, thread: &str) -> Result<Vec<String>> {
        self.ask(thread, "And?").await?;
        let mut words: Vec<_> = told(&self.last_request()).into_iter().map(|told| told.words).collect();
        assert_eq!(words.pop().as_deref(), Some("And?"));
        Ok(words)
    }
}
