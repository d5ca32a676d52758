//! The loop between a model and its tools.

use std::time::Duration;

use deskbell_platform::testing::ScriptedModel;
use deskbell_sdk::*;
use serde_json::{Value, json};

use crate::support::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Number {
    /// Any whole number.
    n: i32,
}

fn double() -> Tool {
    define_tool("double", "Doubles.", async |_: ToolCall, Number { n }| Ok(json!({ "twice": n * 2 })))
}

#[tokio::test]
async fn the_model_is_told_each_tools_schema() -> Result<()> {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Nothing {}
    let bare = define_tool("bare", "Takes an empty struct.", async |_: ToolCall, Nothing {}| Ok(1));
    let rig = Rig::start(assistant([double(), quick_tool("unit"), bare])).await?;
    rig.model().says("Hello.");

    rig.ask("t", "Hi.").await?;

    let function = |name, description, parameters: Value| json!({ "type": "function", "function": { "name": name, "description": description, "parameters": parameters } });
    let n = json!({ "type": "integer", "format": "int32", "description": "Any whole number." });
    let expected = json!([
        function(
            "double",
            "Doubles.",
            json!({ "type": "object", "properties": { "n": n }, "required": ["n"] })
        ),
        function("unit", "Ends at once.", json!({ "type": "object", "properties": {} })),
        function("bare", "Takes an empty struct.", json!({ "type": "object", "properties": {} })),
    ]);
    assert_eq!(rig.last_request()["tools"], expected);
    Ok(())
}

#[tokio::test]
async fn parallel_calls_overlap_and_their_results_keep_the_calls_order() -> Result<()> {
    let rig = Rig::start(assistant([held_tool("a"), held_tool("b")])).await?;
    rig.model_calls(&["a", "b"]).says("Both done.");
    rig.enqueue("t", "Go.").await?;

    rig.probe.reached("a", 1).await;
    rig.probe.reached("b", 1).await;
    rig.probe.release("b");
    rig.follow("t").await?.until("tool.done").await?;
    rig.probe.release("a");

    assert_eq!(rig.transcript("t").await?, ["user: Go.", "assistant: Both done."]);
    assert_eq!(rig.last_results(), ["a done", "b done"]);
    Ok(())
}

#[tokio::test]
async fn whatever_goes_wrong_in_a_call_goes_back_to_the_model() -> Result<()> {
    let tools = [
        double(),
        define_tool("fail", "Fails.", async |_: ToolCall, (): ()| Err::<(), _>("the diary is shut".into())),
        define_tool("panic", "Panics.", async |_: ToolCall, (): ()| -> Result<()> { panic!("out of tea") }),
        held_tool("slow").timeout(Duration::from_millis(1)),
        held_tool("slower"),
        define_tool("long", "Rambles.", async |_: ToolCall, (): ()| Ok("a".repeat(101))),
    ];
    let rig = Rig::with_config(assistant(tools), "limits = { value_bytes = 100, tool_time = '2ms' }").await?;
    let calls = [
        (
            "double",
            json!({ "n": "two" }),
            "Error: an argument does not fit: `n`: invalid type: string \"two\", expected i32",
        ),
        ("double", json!({}), "Error: an argument does not fit: missing field `n`"),
        (
            "double",
            json!([2]),
            "Error: This call was not run: its arguments are invalid or cut off. Give one JSON object.",
        ),
        (
            "no such!",
            json!({}),
            "Error: Unknown tool \"no such!\". The tools are: [double, fail, panic, slow, slower, long].",
        ),
        ("fail", json!({}), "Error: the diary is shut"),
        ("panic", json!({}), "Error: the tool panicked: out of tea"),
        ("slow", json!({}), "Error: the tool timed out after 1ms"),
        ("slower", json!({}), "Error: the tool timed out after 2ms"),
        ("long", json!({}), "Error: the tool's result is 101 bytes, and the limit is 100"),
        ("double", json!({ "n": 2 }), r#"{"twice":4}"#),
    ];
    let answer = ScriptedModel::calls_response(&calls.clone().map(|(tool, arguments, _)| (tool, arguments)));
    rig.model().responds(answer).says("Mostly failed.");

    assert_eq!(rig.ask("t", "Go.").await?, "Mostly failed.");

    assert_eq!(rig.last_results(), calls.map(|(_, _, result)| result));
    assert_eq!((rig.probe.count("left slow"), rig.probe.count("left slower")), (1, 1));
    Ok(())
}

#[tokio::test]
async fn after_the_last_round_the_model_is_told_to_answer() -> Result<()> {
    let rig = Rig::with_config(assistant([quick_tool("look")]), "limits.tool_rounds = 2").await?;
    rig.model().calls("look", json!({})).calls("look", json!({})).says("Enough.");

    assert_eq!(rig.ask("t", "Go.").await?, "Enough.");

    assert_eq!(column(&rig.model().requests(), "tool_choice"), json!([null, null, "none"]));
    Ok(())
}

#[tokio::test]
async fn a_model_that_calls_past_the_last_round_fails_the_turn() -> Result<()> {
    let rig = Rig::with_config(assistant([quick_tool("look")]), "limits.tool_rounds = 2").await?;
    rig.model().otherwise(async |_, _| ScriptedModel::calls_response(&[("look", json!({}))]));

    let turn = rig.enqueue("t", "Go.").await?;
    rig.settle().await?;

    let turn = rig.turn(&turn).await?;
    let message = "the model was still calling tools after 2 rounds";
    assert_eq!(turn["error"], json!({ "kind": "limit", "message": message }));
    assert_eq!(turn["usage"], json!({ "input_tokens": 30, "output_tokens": 15 }));
    assert_eq!(rig.probe.count("look"), 2);
    Ok(())
}

#[tokio::test]
async fn calls_past_the_limit_of_a_round_are_not_run() -> Result<()> {
    let rig = Rig::with_config(assistant([quick_tool("look")]), "limits.calls_per_round = 2").await?;
    rig.model_calls(&["look"; 3]).says("Done.");

    rig.ask("t", "Go.").await?;

    let refused = "Error: This call was not run: at most 2 calls run at once.";
    assert_eq!(rig.last_results(), ["look done", "look done", refused]);
    assert_eq!(rig.probe.count("look"), 2);
    Ok(())
}

#[tokio::test]
async fn one_submit_can_have_its_own_model_and_tools() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        let first = turn.submit([Message::user("Aside.")]).model("scripted/small").tools([quick_tool("own")]);
        let aside = first.await?;
        turn.submit(turn.messages()).instructions(aside.content()).await
    });
    let rig = Rig::start(App::new().agent(agent.tools([quick_tool("declared")]))).await?;
    rig.model_calls(&["own", "declared"]).says("Be kind.").says("Hello.");

    assert_eq!(rig.ask("t", "Hi.").await?, "Hello.");

    let requests = rig.model().requests();
    assert_eq!(column(&requests, "model"), json!(["small", "small", "model"]));
    let tools: Vec<_> =
        requests.iter().map(|request| text(&request["tools"][0]["function"]["name"])).collect();
    assert_eq!(tools, ["own", "own", "declared"]);
    assert_eq!(rig.probe.marks(""), ["own"]);
    assert_eq!(rig.last_prompt(), ["system: Be kind.", "user: Hi."]);
    Ok(())
}

/// Its tools each add one to the thread's count, and it replies with the count.
fn counter() -> App {
    async fn add_one(call: &ToolCall) -> Result<u32> {
        let count = call.state().get::<u32>("count").await?.unwrap_or(0) + 1;
        tokio::task::yield_now().await;
        call.state().set("count", &count).await.map(|()| count)
    }
    let agent = chat_agent("desk", async |turn: Turn| {
        turn.submit(turn.messages()).await?;
        Ok(Reply::new(format!("{:?}", turn.state().get::<u32>("count").await?)))
    });
    App::new().agent(agent.tools([
        define_tool("add", "Adds.", async |call: ToolCall, (): ()| add_one(&call).await),
        define_tool("add_and_fail", "Adds, and fails.", async |call: ToolCall, (): ()| {
            add_one(&call).await.and(Err::<(), _>("no".into()))
        }),
    ]))
}

#[tokio::test]
async fn parallel_calls_that_change_the_state_lose_no_update() -> Result<()> {
    let rig = Rig::start(counter()).await?;
    rig.model_calls(&["add"; 10]).says("Done.").says("Done.");

    assert_eq!(rig.ask("t", "Count.").await?, "Some(10)");
    assert_eq!(rig.ask("t", "And now?").await?, "Some(10)");
    Ok(())
}

#[tokio::test]
async fn state_keeps_the_changes_of_the_calls_that_succeeded_even_if_the_turn_fails() -> Result<()> {
    let rig = Rig::start(counter()).await?;
    rig.model_calls(&["add", "add_and_fail", "add"]).fails().says("Done.");

    rig.failure("t", "Count.").await?;

    assert_eq!(rig.ask("t", "And now?").await?, "Some(2)");
    Ok(())
}

#[tokio::test]
async fn a_reused_call_id_overwrites_no_history() -> Result<()> {
    let rig = Rig::start(assistant([double()])).await?;
    // The scripted model gives the first call of every answer the same id.
    rig.model().calls("double", json!({ "n": 1 })).calls("double", json!({ "n": 2 })).says("Four.");
    rig.model().calls("double", json!({ "n": 3 })).says("Six.");

    rig.ask("t", "One, then two.").await?;
    rig.ask("t", "Three.").await?;

    assert_eq!(rig.last_results(), [r#"{"twice":2}"#, r#"{"twice":4}"#, r#"{"twice":6}"#]);
    let requests = rig.model().requests();
    let messages = |request: &Value| request["messages"].as_array().cloned().unwrap_or_default();
    assert!(requests.windows(2).all(|pair| messages(&pair[1]).starts_with(&messages(&pair[0]))));
    Ok(())
}

#[tokio::test]
async fn a_slow_tool_is_not_taken_for_dead_and_run_twice() -> Result<()> {
    let slow = held_tool("slow").timeout(Duration::from_hours(2));
    let rig = Rig::with_config(assistant([slow]), "limits = { turn_time = '2h', lease_time = '2s' }").await?;
    rig.model_calls(&["slow"]).says("At last.");
    rig.enqueue("t", "Go.").await?;
    rig.probe.reached("slow", 1).await;

    rig.set_time(rig.now() + Duration::from_hours(1));
    // Leases and the search for abandoned claims go by real time. This outlasts a lease and two searches.
    tokio::time::sleep(Duration::from_millis(6500)).await;
    rig.probe.release("slow");

    assert_eq!(rig.transcript("t").await?, ["user: Go.", "assistant: At last."]);
    assert_eq!(rig.probe.count("slow"), 1);
    Ok(())
}
