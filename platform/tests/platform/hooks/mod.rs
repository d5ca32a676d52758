//! Hooks observe, change and refuse.

mod inputs;
mod models;
mod tools;

use deskbell_platform::testing::ScriptedModel;
use deskbell_sdk::hooks::*;
use deskbell_sdk::*;
use serde_json::{Value, json};

use crate::support::*;

/// Refuses `forbidden`, fails at `broken`, and hides `secret`.
fn screen(text: &mut String) -> Result<()> {
    if text.contains("forbidden") {
        return Err(Error::refusal("Not that."));
    }
    if text.contains("broken") {
        return Err("the guard is down".into());
    }
    *text = text.replace("secret", "***");
    Ok(())
}

/// A hook that screens one field.
macro_rules! screening {
    ($point:ty, $field:ident) => {
        async |_: Turn, mut point: $point| screen(&mut point.$field).map(|()| point)
    };
}
use screening;

/// Past its script, the model says `Noted.`.
async fn start(agent: Agent, config: &str) -> Result<Rig> {
    let rig = Rig::with_config(App::new().agent(agent), config).await?;
    rig.model().otherwise(async |_, _| ScriptedModel::text_response("Noted."));
    Ok(rig)
}

#[track_caller]
fn assert_never_told(rig: &Rig, word: &str) {
    let requests = json!(rig.model().requests()).to_string();
    assert!(!requests.contains(word), "{word:?} is in {requests}");
}

#[tokio::test]
async fn the_apps_hooks_run_around_an_agents_own_and_for_every_agent() -> Result<()> {
    let (mut app, mut agent) = (App::new(), model_agent("desk").tools([quick_tool("look")]).on("add", add));
    macro_rules! observe {
        ($($point:ident),*) => {$(
            let by = |who: &'static str| async move |turn: Turn, point: $point| {
                turn.resource::<Probe>()?.mark(format!("hook {who} {}", stringify!($point)));
                Ok(point)
            };
            (app, agent) = (app.hook(by("app")), agent.hook(by("own")));
        )*};
    }
    observe!(BeforeTurn, AfterTurn, BeforeModel, AfterModel, BeforeTool, AfterTool);
    let rig = Rig::with_config(app.agent(agent), "agents.faq.instructions = 'Answer.'").await?;
    rig.model_calls(&["look"]).says("Seen.").says("Answered.");

    assert_eq!(rig.ask("t", "Go.").await?, "Seen.");
    ok(rig.named("t", "add", json!(1))).await?;
    rig.chat("faq", "u", "Why?").await?;

    let model = "app BeforeModel, own BeforeModel, own AfterModel, app AfterModel";
    assert_eq!(
        rig.probe.marks("hook ").join(", "),
        format!(
            "app BeforeTurn, own BeforeTurn, {model}, app BeforeTool, own BeforeTool, own AfterTool, app AfterTool, {model}, \
             own AfterTurn, app AfterTurn, app BeforeTurn, app BeforeModel, app AfterModel, app AfterTurn"
        )
    );
    Ok(())
}

#[tokio::test]
async fn a_hook_that_submits_passes_no_hooks_streams_nothing_and_is_paid_for() -> Result<()> {
    let judge = async |turn: Turn, point: BeforeModel| {
        let verdict = turn.submit([Message::user("Is it fine?")]).await?;
        if verdict.content() == "Yes." { Ok(point) } else { Err(Error::refusal("Judged unfit.")) }
    };
    let rig = start(model_agent("desk").tools([quick_tool("look")]).hook(judge), "").await?;
    rig.model().says("Yes.").says("Hello.").says("No.");

    let events = Events::open(rig.message("t", "One.")).await?.rest().await?;
    let refused = ok(rig.message("t", "Two.")).await?;

    assert_eq!(streamed_text(&events), "Hello.");
    assert_eq!(events[events.len() - 1]["data"]["usage"]["input_tokens"], 20);
    assert_eq!(
        (text(&refused["reply"]["content"]), &refused["usage"]["input_tokens"]),
        ("Judged unfit.", &json!(10))
    );
    assert_eq!(rig.last_request()["tools"], Value::Null);
    Ok(())
}

fn streamed_text(events: &[Value]) -> String {
    events.iter().filter(|event| event["name"] == "text").map(|event| text(&event["data"]["text"])).collect()
}

#[tokio::test]
async fn a_hook_reads_the_state_and_cannot_change_it() -> Result<()> {
    let hook = async |turn: Turn, point: BeforeTurn| {
        let count = turn.state().get::<u64>("count").await?;
        turn.resource::<Probe>()?.mark(format!("{count:?}"));
        turn.state().set("count", &0).await.map(|()| point)
    };
    let rig = start(plain_agent("desk").on("add", add).hook(hook), "").await?;
    rig.open_thread("desk", "t").await?;
    ok(rig.named("t", "add", json!(3))).await?;

    assert_has(text(&rig.failure("t", "Go.").await?.1["message"]), "cannot change it");
    assert_eq!(rig.probe.count("Some(3)"), 1);
    Ok(())
}
