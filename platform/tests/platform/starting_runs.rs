//! Starting a run from a turn, and where its words go.

use deskbell_sdk::*;
use serde_json::json;

use crate::support::*;

fn announce() -> Workflow<String> {
    workflow("announce", async |run: Run, what: String| {
        run.say("first", format!("{what} is booked.")).await?;
        run.say("second", "See you then.").await
    })
}

const SAID: [&str; 2] = ["assistant: Monday is booked.", "assistant: See you then."];

/// Its tool starts a run, and is then held. Released, the tool fails if `fails`.
fn booker(fails: bool) -> App {
    let book = define_tool("book", "Books.", async move |call: ToolCall, (): ()| {
        let run = call.start(announce(), "Monday".into()).await?;
        call.resource::<Probe>()?.mark(format!("run {}", run.id()));
        call.resource::<Probe>()?.hold("book").await;
        if fails { Err("the printer jammed".into()) } else { Ok("Started.") }
    });
    assistant([book]).workflow(announce())
}

/// Waits until the run has ended while its tool is still held, and gives the turn's id.
async fn book(rig: &Rig) -> Result<String> {
    let turn = rig.enqueue("t", "Book Monday.").await?;
    rig.follow("t").await?.until("run.done").await?;
    rig.probe.reached("book", 1).await;
    assert_eq!(column(&rig.list("/v1/threads/t/messages").await?, "role"), json!(["user"]));
    Ok(turn)
}

#[tokio::test]
async fn a_run_starts_at_once_and_its_words_follow_the_reply_ahead_of_the_next_message() -> Result<()> {
    let rig = Rig::start(booker(false)).await?;
    rig.model_calls(&["book"]).says("On it.").says("You are welcome.");
    let turn = book(&rig).await?;
    rig.enqueue("t", "Thanks.").await?;

    rig.probe.release("book");

    assert_eq!(
        rig.transcript("t").await?[1..],
        ["assistant: On it.", SAID[0], SAID[1], "user: Thanks.", "assistant: You are welcome."]
    );
    assert_eq!(rig.last_prompt()[3..], ["assistant: On it.", SAID[0], SAID[1], "user: Thanks."]);
    let (run, thread) = (rig.run_of("t").await?, ok(rig.get("/v1/threads/t")).await?);
    assert_eq!(
        (text(&run["turn_id"]), &run["user_id"], text(&run["input"])),
        (&*turn, &thread["user_id"], "Monday")
    );
    let messages = rig.list("/v1/threads/t/messages").await?;
    assert_eq!(column(&messages, "run_id"), json!([null, null, run["id"], run["id"], null, null]));
    Ok(())
}

/// Checks what the model is told with the thread's next message.
async fn assert_next_turn_is_told(rig: &Rig) -> Result<()> {
    rig.model().says("It is booked.");
    rig.ask("t", "Well?").await?;
    let told = format!(
        "notifications: Your last turn did not finish, but it had started the workflow `announce` ({}) \
         with \"Monday\". Do not start it again.\n\nWell?",
        text(&rig.run_of("t").await?["id"])
    );
    assert_eq!(rig.last_news_and_words(), told);
    assert_eq!(rig.transcript("t").await?[4], "user: Well?");
    Ok(())
}

#[tokio::test]
async fn a_run_survives_a_failed_turn_and_the_next_turn_is_told() -> Result<()> {
    let rig = Rig::start(booker(false)).await?;
    rig.model_calls(&["book"]).fails();
    book(&rig).await?;

    rig.probe.release("book");

    assert_eq!(rig.transcript("t").await?[1..], [TURN_FAILED, SAID[0], SAID[1]]);
    assert_next_turn_is_told(&rig).await
}

#[tokio::test]
async fn a_run_survives_a_cancelled_turn_and_the_next_turn_is_told() -> Result<()> {
    let rig = Rig::start(booker(false)).await?;
    rig.model_calls(&["book"]);
    let turn = book(&rig).await?;

    ok(rig.post(&format!("/v1/turns/{turn}/cancel"))).await?;

    assert_eq!(rig.transcript("t").await?[1..], ["assistant: Stopped.", SAID[0], SAID[1]]);
    assert_next_turn_is_told(&rig).await
}

#[tokio::test]
async fn a_tool_that_runs_again_after_a_crash_starts_its_run_once() -> Result<()> {
    let mut rig = Rig::start(booker(false)).await?;
    rig.model_calls(&["book"]).says("On it.");
    book(&rig).await?;

    rig.crash_and_restart().await?;
    rig.probe.release("book");

    assert_eq!(rig.transcript("t").await?[1..], ["assistant: On it.", SAID[0], SAID[1]]);
    assert_eq!(rig.probe.marks("run "), [text(&rig.run_of("t").await?["id"]); 2]);
    Ok(())
}

#[tokio::test]
async fn a_tool_that_fails_after_starting_a_run_tells_the_model_so() -> Result<()> {
    let rig = Rig::start(booker(true)).await?;
    rig.model_calls(&["book"]).says("Hm.");
    rig.probe.release("book");

    rig.ask("t", "Book Monday.").await?;

    let told = "Error: the printer jammed\nIt had already started the workflow `announce`, and this error does not undo that.";
    assert_eq!(rig.last_results(), [told]);
    Ok(())
}

#[tokio::test]
async fn each_start_of_each_call_is_a_run_of_its_own() -> Result<()> {
    let both = define_tool("both", "Books twice.", async |call: ToolCall, (): ()| {
        tokio::try_join!(call.start(announce(), "A".into()), call.start(announce(), "B".into())).map(drop)
    });
    let rig = Rig::start(assistant([both]).workflow(announce())).await?;
    rig.model_calls(&["both", "both"]).calls("both", json!({})).says("Done.");

    rig.ask("t", "Go.").await?;

    assert_eq!(rig.list("/v1/runs").await?.len(), 6);
    Ok(())
}

#[tokio::test]
async fn one_name_starts_one_run_in_a_turn_however_often_it_is_resumed() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        for name in ["a", "b", "a"] {
            turn.start(name, announce(), format!("{} {name}", turn.input().text())).await?;
        }
        turn.resource::<Probe>()?.hold("turn").await;
        Ok(Reply::new("Started."))
    });
    let mut rig = Rig::start(App::new().agent(agent).workflow(announce())).await?;
    rig.enqueue("t", "first").await?;
    rig.probe.reached("turn", 1).await;

    rig.crash_and_restart().await?;
    rig.probe.release("turn");
    rig.ask("t", "second").await?;

    assert_eq!(
        column(&rig.list("/v1/runs").await?, "input"),
        json!(["first a", "first b", "second a", "second b"])
    );
    assert_eq!(json!(rig.list("/v1/notices").await?), json!([]));
    Ok(())
}

#[tokio::test]
async fn a_run_that_could_not_begin_is_not_stored() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        let namesake = workflow(turn.input().text(), async |_: Run, _: u32| Ok(()));
        Ok(Reply::new(turn.start("run", namesake, 7).await?.id()))
    });
    let rig = Rig::start(App::new().agent(agent).workflow(announce())).await?;

    for (workflow, message) in [
        ("stranger", "the workflow `stranger` is not registered: see App::workflow, and `served_workflows`"),
        ("announce", "the input does not fit: invalid type: integer `7`, expected a string"),
    ] {
        assert_eq!(rig.failure("t", workflow).await?.1, json!({ "kind": "invalid", "message": message }));
    }
    assert_eq!(json!(rig.list("/v1/runs").await?), json!([]));
    Ok(())
}
