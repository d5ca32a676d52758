//! The chat route, and what a thread keeps of it.

use deskbell_sdk::*;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_message_is_answered_whole_and_stored() -> Result<()> {
    let rig = Rig::start(assistant([])).await?;
    rig.model().says("We open at nine.");

    let answer = ok(rig.chat_request(json!({ "message": "When do you open?" }))).await?;

    let (thread, turn) = (text(&answer["thread_id"]), text(&answer["turn_id"]));
    let reply = json!({ "role": "assistant", "content": "We open at nine." });
    let usage = json!({ "input_tokens": 10, "output_tokens": 5 });
    assert_eq!(answer, json!({ "thread_id": thread, "turn_id": turn, "reply": reply, "usage": usage }));
    assert_eq!(rig.transcript(thread).await?, ["user: When do you open?", "assistant: We open at nine."]);
    let turn = rig.turn(turn).await?;
    assert_eq!((&turn["status"], &turn["reply"], &turn["usage"]), (&json!("done"), &reply, &usage));
    Ok(())
}

#[tokio::test]
async fn respond_async_answers_202_while_the_turn_still_runs() -> Result<()> {
    let rig = Rig::start(echo()).await?;

    let response = rig.message("t", "hold").header("prefer", "wait=5, respond-async").send().await?;

    assert_eq!(response.status(), 202);
    let location = response.headers()["location"].to_str()?.to_owned();
    let turn = ok(rig.get(&location)).await?;
    assert_eq!(
        response.json::<serde_json::Value>().await?,
        json!({ "thread_id": "t", "turn_id": turn["id"] })
    );
    assert_eq!((&turn["status"], &turn["reply"]), (&json!("running"), &json!(null)));

    rig.probe.release("hold");
    rig.settle().await?;
    let turn = ok(rig.get(&location)).await?;
    assert_eq!((&turn["status"], &turn["reply"]["content"]), (&json!("done"), &json!("re: hold")));
    Ok(())
}

#[tokio::test]
async fn a_second_turn_carries_the_first_with_its_tool_rounds() -> Result<()> {
    let mut rig = Rig::start(assistant([quick_tool("look")])).await?;
    rig.model_calls(&["look"]).says("Found it.").says("You are welcome.");

    let first = ok(rig.message("t", "Find it.")).await?;
    rig.restart().await?;
    rig.ask("t", "Thanks.").await?;

    assert_eq!(first["usage"], json!({ "input_tokens": 20, "output_tokens": 10 }));
    assert_eq!(
        rig.last_prompt(),
        ["user: Find it.", "calls: look({})", "tool: look done", "assistant: Found it.", "user: Thanks."]
    );
    assert_eq!(
        rig.transcript("t").await?,
        ["user: Find it.", "assistant: Found it.", "user: Thanks.", "assistant: You are welcome."]
    );
    Ok(())
}

#[tokio::test]
async fn a_new_thread_sees_no_other_even_of_the_same_user() -> Result<()> {
    let rig = Rig::start(assistant([])).await?;
    rig.model().says("Noted.").says("Hello.");

    ok(rig.chat_request(json!({ "user": "ana", "message": "My secret." }))).await?;
    ok(rig.chat_request(json!({ "user": "ana", "message": "Hello." }))).await?;

    assert_eq!(rig.last_prompt(), ["user: Hello."]);
    Ok(())
}

#[tokio::test]
async fn nul_and_emoji_survive_every_place_that_text_is_stored() -> Result<()> {
    const ODD: &str = "a\0b 👩🏽‍⚕️ 中 \"\\\r\n";
    fn repeat() -> Workflow<String> {
        workflow("repeat", async |run: Run, text: String| {
            let keep =
                run.step("keep", async move |step| step.records().set("odd", &text).await.map(|()| text));
            run.say("say", keep.await?).await
        })
    }
    let execute = async |turn: Turn| match turn.state().get::<String>("odd").await? {
        None => {
            turn.resource::<Probe>()?.hold("first").await;
            turn.state().set("odd", turn.input().text()).await?;
            turn.submit(turn.messages()).await
        }
        Some(kept) => {
            turn.start("run", repeat(), kept).await?;
            Err(turn.input().text().into())
        }
    };
    let tool = define_tool("odd", "Gives odd text.", async |_: ToolCall, (): ()| Ok(ODD));
    let rig =
        Rig::start(App::new().workflow(repeat()).agent(chat_agent("desk", execute).tools([tool]))).await?;
    rig.model_calls(&["odd"]).says(ODD);

    rig.enqueue("t", ODD).await?;
    let queued = rig.enqueue("t", ODD).await?;
    rig.probe.release("first");

    let (user, assistant) = (format!("user: {ODD}"), format!("assistant: {ODD}"));
    assert_eq!(rig.transcript("t").await?, [&user, &assistant, &user, TURN_FAILED, &assistant]);
    assert_eq!(rig.last_results(), [ODD]);
    assert_eq!(rig.turn(&queued).await?["error"]["message"], ODD);
    Ok(())
}

#[tokio::test]
async fn a_disconnect_does_not_lose_the_answer() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    let whole = tokio::spawn(send(rig.message("whole", "hold")));
    let stream = Events::open(rig.message("streamed", "hold")).await?;
    rig.probe.reached("hold", 2).await;

    whole.abort();
    assert!(whole.await.is_err());
    drop(stream);
    // A whole turn elsewhere, during which the server sees both connections close.
    rig.ask("other", "hello").await?;
    rig.probe.release("hold");

    for thread in ["whole", "streamed"] {
        assert_eq!(rig.transcript(thread).await?, ["user: hold", "assistant: re: hold"]);
    }
    assert_eq!(rig.probe.marks(""), ["hold", "hold"]);
    Ok(())
}

#[tokio::test]
async fn storage_does_not_grow_with_the_square_of_a_threads_length() -> Result<()> {
    const TURNS: usize = 20;
    let rig = Rig::start(assistant([quick_tool("look")])).await?;
    for _ in 0..TURNS {
        rig.model_calls(&["look"]).says("Found it.");
        rig.ask("t", "Find it.").await?;
    }

    let events = rig.list("/v1/threads/t/events").await?;
    let bytes = |turn: &[serde_json::Value]| column(turn, "data").to_string().len();
    let turns: Vec<_> = events.chunk_by(|a, b| a["turn_id"] == b["turn_id"]).map(bytes).collect();
    // Only the first tells where it is.
    assert_eq!(turns[1..], [turns[1]; TURNS - 1]);
    // What only the model sees is not listed, but all of it is in the prompt.
    assert_eq!(rig.last_prompt().len(), TURNS * 4 - 1);
    Ok(())
}
