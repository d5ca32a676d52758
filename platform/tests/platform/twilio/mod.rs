//! SMS and WhatsApp by Twilio, and SMS as a fallback.

mod fallback;
mod media;
mod receiving;
mod sending;
mod stand_in;

use std::ops::Deref;

use deskbell_sdk::*;
use serde_json::{Value, json};

use crate::support::*;
use stand_in::{Fate, Form, PUBLIC_URL, TOKEN, Twilio};

const ANA: &str = "+12025550101";
const ANA_ON_WHATSAPP: &str = "whatsapp:+12025550101";

fn table(name: &str, from: &str, base_url: &str) -> String {
    format!(
        "[twilio.{name}]\nagent = 'desk'\naccount_sid = 'AC1'\nauth_token = '{TOKEN}'\nfrom = '{from}'
base_url = '{base_url}'\nsends_per_second = 1000\n"
    )
}

/// Asks Ana by the channel that is its input, and gives her answer.
fn asking() -> Workflow<String, Option<String>> {
    workflow("asking", async |run: Run, channel: String| {
        run.ask("ask", "Will you come?", DAY).choices(["Confirm", "Cancel"]).to(ANA).via(channel).await
    })
}

/// A desk with the channels `twilio.sms` and `twilio.chat`, which is on WhatsApp.
struct Exchange {
    rig: Rig,
    twilio: Twilio,
}

impl Exchange {
    /// `more` follows the keys of `[twilio.chat]`.
    async fn start(app: App, more: &str) -> Result<Self> {
        Self::with(app, |config| config + more).await
    }

    async fn with(app: App, change: impl FnOnce(String) -> String) -> Result<Self> {
        let twilio = Twilio::start().await?;
        let (sms, chat) =
            (table("sms", "+12025550100", &twilio.url), table("chat", "whatsapp:+12025550100", &twilio.url));
        let config = change(format!("public_url = '{PUBLIC_URL}'\n{sms}{chat}"));
        let rig = Rig::with_config(app.workflow(asking()), &config).await?;
        twilio.account().desk_url = rig.url()?;
        Ok(Self { rig, twilio })
    }

    /// Delivers a message with these fields, and settles.
    async fn receive(&self, from: &str, fields: &[(&str, &str)]) -> Result<()> {
        let (name, sid) =
            (if from.starts_with("whatsapp:") { "chat" } else { "sms" }, format!("SM{}", fastrand::u64(..)));
        self.twilio.account().windows.insert(from.to_owned());
        let fields = [&[("MessageSid", &*sid), ("SmsStatus", "received"), ("From", from)], fields].concat();
        self.twilio.post(&format!("{PUBLIC_URL}/webhooks/twilio/{name}"), &fields).await?;
        self.settle().await
    }

    async fn write(&self, from: &str, body: &str) -> Result<()> {
        self.receive(from, &[("Body", body)]).await
    }

    /// Gives the thread's id, once the desk has settled.
    async fn write_first(&self, channel: &str, to: &str, mut body: Value) -> Result<String> {
        (body["to"], body["message"]) = (json!(to), body.get("message").cloned().unwrap_or(json!("News")));
        let (status, answer) =
            send(self.post(&format!("/v1/channels/{channel}/messages")).json(&body)).await?;
        assert_eq!(status, 202, "{answer}");
        self.settle().await.map(|()| text(&answer["thread_id"]).to_owned())
    }

    fn sends(&self, to: &str) -> Vec<Form> {
        self.twilio.account().taken.iter().filter(|send| send["To"] == to).cloned().collect()
    }

    /// The text or the template of each send that Twilio took.
    fn sent(&self, to: &str) -> Vec<String> {
        self.sends(to)
            .iter()
            .filter_map(|send| send.get("Body").or(send.get("ContentSid")).cloned())
            .collect()
    }

    /// The status of the thread's last message, once the desk has settled.
    async fn delivery(&self, thread: &str) -> Result<String> {
        self.settle().await?;
        let last = self.list(&format!("/v1/threads/{thread}/messages")).await?.pop().ok_or("no message")?;
        Ok(text(&last["delivery"]["status"]).to_owned())
    }

    async fn user_of(&self, thread: &str) -> Result<Value> {
        let thread = ok(self.get(&format!("/v1/threads/{thread}"))).await?;
        ok(self.get(&format!("/v1/users/{}", text(&thread["user_id"])))).await
    }
}

impl Deref for Exchange {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}
