//! Talking to an agent through the simulator, on a throwaway server.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use deskbell_sdk::*;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::answers::metered;
use crate::support::*;

pub(crate) struct Playground<'a>(&'a Rig, String);

impl<'a> Playground<'a> {
    pub(crate) async fn open(rig: &'a Rig, channel: &str) -> Result<Self> {
        let (status, body) =
            send(rig.post("/v1/playgrounds").json(&json!({ "agent": "desk", "channel": channel }))).await?;
        assert_eq!(status, 201, "{body}");
        Ok(Self(rig, format!("/v1/playgrounds/{}", text(&body["id"]))))
    }

    fn message(&self, body: Value) -> RequestBuilder {
        self.0.post(&format!("{}/messages", self.1)).json(&body)
    }

    async fn is_open(&self) -> Result<bool> {
        Ok(send(self.0.get(&format!("{}/messages", self.1))).await?.0 == 200)
    }

    /// Gives all messages, once there are `count`. Like the console, it can only ask again.
    pub(crate) async fn exchange(&self, body: Value, count: usize) -> Result<Vec<Value>> {
        let ((status, sent), start) = (send(self.message(body)).await?, Instant::now());
        assert_eq!(status, 202, "{sent}");
        loop {
            let messages = self.0.list(&format!("{}/messages", self.1)).await?;
            if messages.len() >= count {
                return Ok(messages);
            }
            assert!(start.elapsed() < PATIENCE, "{messages:?}");
        }
    }
}

#[tokio::test]
async fn buttons_work_as_on_a_phone_and_nothing_reaches_the_real_channel_or_database() -> Result<()> {
    let asking = workflow("asking", async |run: Run, (): ()| {
        let answer: String = run.ask("ask", "Coming?", DAY).choices(["Yes", "No"]).await?.unwrap_or_default();
        run.say("say", format!("You said {answer}.")).await
    });
    let rig = Rig::with_config(
        starter(asking),
        &format!("{WHATSAPP}mode = 'draft'\nonly_addresses = ['+12025550199']"),
    )
    .await?;
    let playground = Playground::open(&rig, "whatsapp").await?;

    assert_eq!(playground.exchange(json!({ "text": "Hi." }), 3).await?[2]["buttons"], json!(["Yes", "No"]));
    assert_has(&detail(400, playground.message(json!({ "button": "Maybe" }))).await?, "button");
    let messages = playground.exchange(json!({ "button": "Yes" }), 5).await?;

    assert_eq!(column(&messages[..4], "text"), json!(["Hi.", "Started.", "Coming?", "Yes"]));
    assert_eq!(
        column(&messages[..5], "role"),
        json!(["user", "assistant", "assistant", "user", "assistant"])
    );
    assert_eq!((rig.thread_ids("").await?.len(), rig.whatsapp("main")?.requests().len()), (0, 0));
    Ok(())
}

#[tokio::test]
async fn a_mail_with_no_subject_answers_the_last_one() -> Result<()> {
    let rig = Rig::start(App::new().agent(chat_agent("desk", async |turn: Turn| {
        Ok(Reply::new(format!("Number {}.", add(turn, 1).await?)))
    })))
    .await?;
    let playground = Playground::open(&rig, "email").await?;

    playground.exchange(json!({ "text": "Are you open?", "subject": "Hours" }), 2).await?;
    let messages = playground.exchange(json!({ "text": "And on Sunday?" }), 4).await?;

    assert_eq!(column(&messages, "subject"), json!(["Hours", "Re: Hours", null, "Re: Hours"]));
    assert_has(text(&messages[3]["text"]), "Number 2.");
    for body in [
        json!({}),
        json!({ "text": " " }),
        json!({ "button": "Yes" }),
        json!({ "text": "a".repeat(4097) }),
        json!({ "text": "Hi.", "subject": "One\r\nBcc: two" }),
    ] {
        assert_eq!(refusal(playground.message(body)).await?, "400 invalid_request");
    }
    Ok(())
}

#[tokio::test]
async fn model_calls_count_in_the_real_usage_and_budgets() -> Result<()> {
    const MODEL: &str = "[models.default]\nid = 'scripted/model'\nmax_tokens = 10000\n";
    for budget in ["", "[budgets.overall]\ntokens = 15000\nper = 'month'"] {
        let mut rig = Rig::with_config(assistant([]), &format!("{MODEL}{budget}")).await?;
        rig.model().otherwise(async |_, _| {
            metered("Noted.", json!({ "prompt_tokens": 10, "completion_tokens": 9000 }))
        });
        let playground = Playground::open(&rig, "whatsapp").await?;
        assert_eq!(playground.exchange(json!({ "text": "Hi." }), 2).await?[1]["text"], "Noted.");
        rig.restart().await?;

        assert_eq!(column(&rig.list("/v1/usage?by=agent").await?, "output_tokens"), json!([9000]));
        let another = Playground::open(&rig, "whatsapp").await?.exchange(json!({ "text": "Hi." }), 2).await?;
        assert_eq!(another[1]["text"] == "Noted.", budget.is_empty(), "{another:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_playground_closes_when_asked_when_idle_and_to_make_room() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    let mut all = Vec::new();
    for _ in 0..5 {
        all.push(Playground::open(&rig, "whatsapp").await?);
    }
    assert_eq!([all[0].is_open().await?, all[1].is_open().await?], [false, true]);

    let closed = rig.keyless(Method::DELETE, &all[1].1).bearer_auth(rig.api_key()).send().await?;
    assert_eq!(closed.status(), 204);
    assert_eq!(refusal(all[1].message(json!({ "text": "Hi." }))).await?, "404 playground_not_found");

    for wait in [HOUR / 4 - HOUR / 60, HOUR / 60] {
        rig.set_time(rig.now() + wait);
        assert!(all[2].is_open().await?);
    }
    assert!(!all[3].is_open().await?);
    let unknown = rig.post("/v1/playgrounds").json(&json!({ "agent": "nobody", "channel": "email" }));
    assert_eq!(refusal(unknown).await?, "404 agent_not_found");
    Ok(())
}

#[tokio::test]
async fn an_agent_that_no_channel_may_serve_is_refused() -> Result<()> {
    let count = typed_agent("count", async |_: Turn, text: String| Ok(text.len()));
    let rig = Rig::start(echo().agent(count).agent(plain_agent("office").staff_only())).await?;
    for agent in ["count", "office"] {
        let request = rig.post("/v1/playgrounds").json(&json!({ "agent": agent, "channel": "email" }));
        assert_eq!(refusal(request).await?, "400 invalid_request");
    }
    Ok(())
}

#[tokio::test]
async fn a_playground_runs_no_schedule() -> Result<()> {
    let report = workflow("report", async |run: Run, (): ()| {
        run.step("count", async |step| Ok(step.resource::<AtomicUsize>()?.fetch_add(1, Ordering::SeqCst)))
            .await
    });
    let desk = chat_agent("desk", async |turn: Turn| {
        Ok(Reply::new(turn.resource::<AtomicUsize>()?.load(Ordering::SeqCst).to_string()))
    });
    let app = App::new().workflow(report.cron("* * * * *", ())).agent(desk);
    let rig = Rig::start(app.resource(async |_| Ok(AtomicUsize::new(0)))).await?;
    let playground = Playground::open(&rig, "whatsapp").await?;
    playground.exchange(json!({ "text": "How many?" }), 2).await?;

    rig.advance(HOUR / 6).await?;

    assert_ne!(rig.ask("t", "How many?").await?, "0");
    assert_eq!(playground.exchange(json!({ "text": "And now?" }), 4).await?[3]["text"], "0");
    Ok(())
}
