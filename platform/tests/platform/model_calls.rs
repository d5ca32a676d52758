//! The many ways in which Chat Completions servers spell an answer.

use std::io;

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use deskbell_sdk::*;
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::support::answers::{DONE, delta, finish, streamed, words};
use crate::support::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Optional {
    x: Option<u8>,
}

/// Since `x` may be left out, it would run even with arguments that were replaced by `{}`.
fn f() -> Tool {
    define_tool("f", "Notes x.", async |call: ToolCall, Optional { x }| {
        call.resource::<Probe>()?.mark(format!("{x:?}"));
        Ok(format!("{x:?}"))
    })
}

/// A fragment of a call. Whatever is null is left out.
fn fragment(index: Option<u8>, id: Option<&str>, name: Option<&str>, arguments: impl Into<Value>) -> Value {
    let present = |fields: &[(&str, Value)]| {
        Value::from_iter(fields.iter().filter(|(_, value)| !value.is_null()).cloned())
    };
    let function = present(&[("name", name.into()), ("arguments", arguments.into())]);
    present(&[("index", index.into()), ("id", id.into()), ("function", function)])
}

fn calling(fragments: &[Value], reason: &str) -> Response {
    let chunks: String =
        fragments.iter().map(|fragment| delta(json!({ "tool_calls": [fragment] }))).collect();
    streamed(chunks + &finish(reason))
}

#[tokio::test]
async fn parallel_calls_are_not_merged_however_they_are_numbered() -> Result<()> {
    let (one, two, f_) = (r#"{"x":1}"#, r#"{"x":2}"#, Some("f"));
    let (a, b, first, second) = (Some("a"), Some("b"), Some(0), Some(1));
    let spellings = [
        vec![fragment(first, a, f_, one), fragment(first, b, f_, two)],
        vec![fragment(None, a, f_, one), fragment(None, b, f_, two)],
        vec![fragment(None, None, f_, one), fragment(None, None, f_, two)],
        vec![fragment(first, a, f_, one), fragment(first, a, f_, two)],
        vec![fragment(first, a, f_, json!({ "x": 1 })), fragment(second, b, f_, json!({ "x": 2 }))],
        vec![
            fragment(first, a, f_, ""),
            fragment(second, b, f_, r#"{"x""#),
            fragment(first, None, None, one),
            fragment(second, b, f_, ":2}"),
        ],
    ];
    let rig = Rig::start(assistant([f()])).await?;
    for (thread, fragments) in spellings.iter().enumerate() {
        rig.model().responds(calling(fragments, "tool_calls")).says("Done.");

        rig.ask(&thread.to_string(), "Go.").await?;

        let expected = [r#"calls: f({"x":1}) f({"x":2})"#, "tool: Some(1)", "tool: Some(2)"];
        assert_eq!(rig.last_prompt()[1..], expected, "{fragments:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_call_that_was_cut_off_is_not_run_and_spoils_no_later_request() -> Result<()> {
    let cut_off = "Error: Your answer was cut off, so this call was not run. Make it again, more briefly.";
    let invalid = "Error: This call was not run: its arguments are invalid or cut off. Give one JSON object.";
    let rig = Rig::start(assistant([f()])).await?;
    for (thread, arguments, reason, told) in [
        ("a", r#"{"command":"ec"#, "length", cut_off),
        ("b", "", "length", cut_off),
        ("c", r#"{"command":"ec"#, "tool_calls", invalid),
    ] {
        let answer = calling(&[fragment(Some(0), Some("a"), Some("f"), arguments)], reason);
        rig.model().responds(answer).says("Sorry.").says("Hello.");

        rig.ask(thread, "Go.").await?;
        rig.ask(thread, "Again.").await?;

        assert_eq!(rig.last_prompt()[1..3], ["calls: f({})", &format!("tool: {told}")]);
    }
    assert_eq!(rig.probe.marks(""), [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_call_without_arguments_runs_with_an_empty_object() -> Result<()> {
    let rig = Rig::start(assistant([f(), quick_tool("unit")])).await?;
    for (thread, arguments) in [json!(""), json!(null), json!("null"), json!("{}")].into_iter().enumerate() {
        let call = |index, name| fragment(Some(index), None, Some(name), arguments.clone());
        rig.model().responds(calling(&[call(0, "f"), call(1, "unit")], "stop")).says("Done.");

        rig.ask(&thread.to_string(), "Go.").await?;

        assert_eq!(rig.last_prompt()[1..], ["calls: f({}) unit({})", "tool: None", "tool: unit done"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_signature_and_reasoning_go_back_to_their_own_model_even_after_a_crash() -> Result<()> {
    let agent =
        chat_agent("desk", async |turn: Turn| turn.submit(turn.messages()).model(turn.input().text()).await);
    let mut rig = Rig::start(App::new().agent(agent.tools([held_tool("slow")]))).await?;
    let signature = json!({ "google": { "thought_signature": "c2ln" } });
    let function = json!({ "name": "slow", "arguments": "{}" });
    let call = json!({ "id": "a", "type": "function", "function": function, "extra_content": signature });
    let thoughts = delta(json!({ "reasoning_content": "h" })) + &delta(json!({ "reasoning_content": "m" }));
    let answer = streamed(thoughts + &delta(json!({ "tool_calls": [call] })) + &finish("tool_calls"));
    rig.model().responds(answer).says("One.").says("Two.").says("Three.");
    rig.enqueue("t", "scripted/thinker").await?;
    rig.probe.reached("slow", 1).await;

    rig.crash_and_restart().await?;
    rig.probe.release("slow");
    rig.ask("t", "scripted/thinker").await?;
    rig.ask("t", "scripted/other").await?;

    let whole =
        json!({ "role": "assistant", "content": "", "reasoning_content": "hm", "tool_calls": [call] });
    let plain_call = json!({ "id": "a", "type": "function", "function": function });
    let plain = json!({ "role": "assistant", "content": "", "tool_calls": [plain_call] });
    let sent: Vec<_> =
        rig.model().requests()[1..].iter().map(|request| request["messages"][1].clone()).collect();
    assert_eq!(sent, [whole.clone(), whole, plain]);
    assert_eq!(rig.transcript("t").await?[1], "assistant: One.");
    Ok(())
}

#[tokio::test]
async fn content_that_is_a_number_or_a_list_of_parts_keeps_its_spelling() -> Result<()> {
    let rig = Rig::start(assistant([])).await?;
    let contents = [r#""[""#, "1", r#"", ""#, "2.50", "null", r#"[{"type":"text","text":"]"}]"#];
    let chunks = contents
        .map(|content| format!("data: {{\"choices\":[{{\"delta\":{{\"content\":{content}}}}}]}}\n\n"));
    rig.model().responds(streamed(chunks.concat() + DONE));

    assert_eq!(rig.ask("t", "Count.").await?, "[1, 2.50]");
    Ok(())
}

#[tokio::test]
async fn a_stream_that_is_split_at_every_byte_loses_no_character() -> Result<()> {
    let rig = Rig::start(assistant([])).await?;
    let body =
        format!(": waiting\n\n{}{}{}", words("中é"), words("🙂"), finish("stop")).replace('\n', "\r\n");
    // Each byte is a chunk of its own in the HTTP body, and so a read of its own for the parser.
    let bytes = futures_util::stream::iter(body.into_bytes()).map(|byte| io::Result::Ok(vec![byte]));
    rig.model().responds(streamed(Body::from_stream(bytes)));

    assert_eq!(rig.ask("t", "Go.").await?, "中é🙂");
    Ok(())
}

#[tokio::test]
async fn a_whole_json_answer_is_taken_like_a_stream() -> Result<()> {
    let rig = Rig::start(assistant([f()])).await?;
    let whole = |message: Value| {
        let usage = json!({ "prompt_tokens": 3, "completion_tokens": 4 });
        Json(json!({ "choices": [{ "message": message }], "usage": usage })).into_response()
    };
    let calls =
        [fragment(None, Some("a"), Some("f"), r#"{"x":1}"#), fragment(None, Some("b"), Some("f"), "{}")];
    rig.model().responds(whole(json!({ "content": null, "tool_calls": calls })));
    rig.model().responds(whole(json!({ "content": "Done." })));

    let answer = ok(rig.message("t", "Go.")).await?;

    assert_eq!(answer["reply"]["content"], "Done.");
    assert_eq!(answer["usage"], json!({ "input_tokens": 6, "output_tokens": 8 }));
    assert_eq!(rig.last_results(), ["Some(1)", "None"]);
    Ok(())
}
