//! Staff beside the agent: takeovers, calls for a person, alerts, work, and going live gently.

mod alerts;
mod chat;
mod going_live;
mod person;
mod phone;
mod work;

use std::time::{Duration, SystemTime};

use deskbell_platform::testing::ScriptedModel;
use deskbell_sdk::*;
use serde_json::{Value, json};

use crate::support::*;

const MINUTE: Duration = Duration::from_mins(1);
/// Alerts go to `lee@clinic.example`. More keys of `[staff]` may follow.
const ALERTED: &str =
    "[email.desk]\nagent = 'desk'\naddress = 'desk@clinic.example'\nsmtp_url = 'smtp://simulated'
    [staff]\nalert = ['lee@clinic.example']\n";

/// Past its script, the model says `Ok.`. It is Monday 2027-01-04, 08:00.
async fn staffed(app: App, config: &str) -> Result<Rig> {
    let rig = Rig::with_config(app, config).await?;
    rig.model().otherwise(async |_, _| ScriptedModel::text_response("Ok."));
    rig.set_time(SystemTime::UNIX_EPOCH + Duration::from_secs(1_799_049_600));
    Ok(rig)
}

impl Rig {
    /// Posts to a route of a thread's, as Lee. It must succeed.
    async fn as_lee(&self, thread: &str, action: &str, mut body: Value) -> Result<Value> {
        body["author"] = "Lee".into();
        let (status, body) = send(self.post(&format!("/v1/threads/{thread}/{action}")).json(&body)).await?;
        assert!(status < 300, "{action}: {body}");
        self.settle().await.map(|()| body)
    }

    async fn thread_field(&self, thread: &str, field: &str) -> Result<Value> {
        self.settle().await?;
        Ok(ok(self.get(&format!("/v1/threads/{thread}"))).await?[field].take())
    }

    async fn work(&self) -> Result<Vec<Value>> {
        self.settle().await?;
        self.list("/v1/work").await
    }

    /// The first line of each.
    async fn alerts(&self) -> Result<Vec<String>> {
        self.settle().await?;
        let mails = self.email("desk")?.received("lee@clinic.example");
        Ok(mails.iter().map(|mail| mail.text.lines().next().unwrap_or_default().to_owned()).collect())
    }

    /// Writes from the phone, and gives its thread.
    async fn texts(&self, words: &str) -> Result<String> {
        self.whatsapp("main")?.write(PHONE, words).await?;
        self.settle().await?;
        Ok(self.thread_ids("").await?.remove(0))
    }

    async fn on_phone(&self) -> Result<Vec<String>> {
        self.settle().await?;
        Ok(self.whatsapp("main")?.received(PHONE).into_iter().map(|message| message.text).collect())
    }
}
