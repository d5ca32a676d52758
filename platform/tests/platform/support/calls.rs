//! Named messages and typed calls over HTTP.

use deskbell_sdk::*;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{Rig, ok, send, text};

pub(crate) const PHONE: &str = "12025550101";
/// `[whatsapp.main]` for the agent `desk`. More of its keys may follow.
pub(crate) const WHATSAPP: &str =
    "[whatsapp.main]\nagent = 'desk'\nphone_number_id = '1'\napp_secret = 'app-secret'
verify_token = 'verify-token'\naccess_token = 'access-token'\n";

/// Answers `re: ` and the message.
pub(crate) fn plain_agent(id: &str) -> Agent {
    chat_agent(id, async |turn: Turn| Ok(Reply::new(format!("re: {}", turn.input().text()))))
}

/// Submits the thread to the model.
pub(crate) fn model_agent(id: &str) -> Agent {
    chat_agent(id, async |turn: Turn| turn.submit(turn.messages()).await)
}

/// A handler that adds to the state's `count`, and gives the sum.
pub(crate) async fn add(turn: Turn, more: u64) -> Result<u64> {
    let count = turn.state().get::<u64>("count").await?.unwrap_or(0) + more;
    turn.state().set("count", &count).await.map(|()| count)
}

/// The ids of an answer that must be a 202: of the thread, and of the turn.
pub(crate) async fn accepted(request: RequestBuilder) -> Result<(String, String)> {
    let (status, body) = send(request.header("prefer", "respond-async")).await?;
    assert_eq!(status, 202, "{body}");
    Ok((text(&body["thread_id"]).to_owned(), text(&body["turn_id"]).to_owned()))
}

pub(crate) async fn output(request: RequestBuilder) -> Result<Value> {
    Ok(ok(request).await?["output"].take())
}

/// The detail of an answer that must have this status.
pub(crate) async fn detail(status: u16, request: RequestBuilder) -> Result<String> {
    let (found, problem) = send(request).await?;
    assert_eq!(found, status, "{problem}");
    Ok(text(&problem["detail"]).to_owned())
}

#[track_caller]
pub(crate) fn assert_has(whole: &str, part: &str) {
    assert!(whole.contains(part), "{part:?} is not in {whole:?}");
}

impl Rig {
    pub(crate) async fn open_thread(&self, agent: &str, thread: &str) -> Result<()> {
        let request = self.post(&format!("/v1/agents/{agent}/threads")).json(&json!({ "thread_id": thread }));
        let (status, body) = send(request).await?;
        assert_eq!(status, 201, "{body}");
        Ok(())
    }

    pub(crate) fn named(&self, thread: &str, name: &str, data: Value) -> RequestBuilder {
        self.post(&format!("/v1/threads/{thread}/messages")).json(&json!({ "name": name, "data": data }))
    }

    pub(crate) fn call(&self, agent: &str, input: Value) -> RequestBuilder {
        self.post(&format!("/v1/agents/{agent}/calls")).json(&json!({ "input": input }))
    }

    pub(crate) async fn state(&self, thread: &str) -> Result<Value> {
        ok(self.get(&format!("/v1/threads/{thread}/state"))).await
    }

    pub(crate) async fn cancel_turn(&self, id: &str) -> Result<()> {
        ok(self.post(&format!("/v1/turns/{id}/cancel")).json(&json!({}))).await.map(drop)
    }

    pub(crate) async fn terminate(&self, thread: &str) -> Result<()> {
        ok(self.post(&format!("/v1/threads/{thread}/terminate")).json(&json!({}))).await.map(drop)
    }

    /// The ids of the threads that `query` selects, oldest first.
    pub(crate) async fn thread_ids(&self, query: &str) -> Result<Vec<String>> {
        let threads = self.list(&format!("/v1/threads?{query}")).await?;
        Ok(threads.iter().map(|thread| text(&thread["id"]).to_owned()).collect())
    }

    /// The inbox's entries for a search, once its index is whole.
    pub(crate) async fn search(&self, words: &str) -> Result<Vec<Value>> {
        loop {
            let mut page = ok(self.get("/v1/inbox").query(&[("q", words)])).await?;
            if page["is_partial"] != true {
                return Ok(serde_json::from_value(page["data"].take())?);
            }
        }
    }

    pub(crate) async fn found(&self, words: &str) -> Result<Vec<String>> {
        Ok(self.search(words).await?.iter().map(|entry| text(&entry["id"]).to_owned()).collect())
    }

    /// The data of the thread's events of this name, once the desk has settled.
    pub(crate) async fn published(&self, thread: &str, name: &str) -> Result<Value> {
        self.settle().await?;
        Ok(super::column(&self.list(&format!("/v1/threads/{thread}/events?name={name}")).await?, "data"))
    }
}
