//! What a model is told besides instructions and messages. Threads are called `t`, and start on a Monday at 08:00.

mod adding;
mod children;
mod custom;
mod holding;
mod lookups;
mod once;
mod telling;
mod waking;

use std::time::{Duration, SystemTime};

use deskbell_platform::testing::ScriptedModel;
use deskbell_sdk::*;
use serde_json::{Value, json};

use crate::support::*;

const WHERE: &str = "<block name=\"where\">
Agent: desk
Channel: web chat, which shows Markdown, buttons and files
Date: Monday 2027-01-04, time zone UTC
Present: the user
</block>\n";

fn monday(minutes_past_eight: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_799_049_600 + 60 * minutes_past_eight)
}

/// Past its script, the model says `Ok.`.
async fn desk_with(app: App, config: &str) -> Result<Rig> {
    let rig = Rig::with_config(app, config).await?;
    rig.model().otherwise(async |_, _| ScriptedModel::text_response("Ok."));
    rig.set_time(monday(0));
    Ok(rig)
}

/// With the thread `t` of the user `ana`, which has had one turn.
async fn opened(app: App) -> Result<Rig> {
    let rig = desk_with(app, "").await?;
    rig.chat_as("desk", "t", "ana", "Hello.").await?;
    Ok(rig)
}

impl Rig {
    /// Posts to a route that must accept it.
    async fn add(&self, path: &str, body: Value) -> Result<Value> {
        let (status, body) = send(self.post(&format!("/v1/{path}")).json(&body)).await?;
        assert!(status == 202 || status == 200, "{status}: {body}");
        Ok(body)
    }

    async fn refused(&self, path: &str, body: Value) -> Result<String> {
        refusal(self.post(&format!("/v1/{path}")).json(&body)).await
    }

    fn put(&self, path: &str, body: Value) -> reqwest::RequestBuilder {
        self.keyless(reqwest::Method::PUT, &format!("/v1/{path}")).bearer_auth(self.api_key()).json(&body)
    }

    /// Takes a turn in `thread`, and gives the lines of this block, or `-` if it was not told.
    async fn next_block(&self, thread: &str, name: &str) -> Result<String> {
        self.settle().await?;
        self.ask(thread, "And now?").await?;
        Ok(self.last_told().block(name).unwrap_or("-").to_owned())
    }

    async fn owner(&self, thread: &str) -> Result<String> {
        Ok(text(&ok(self.get(&format!("/v1/threads/{thread}"))).await?["user_id"]).to_owned())
    }
}
