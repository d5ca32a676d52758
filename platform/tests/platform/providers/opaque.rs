//! What a provider wants back goes to it alone, and a thread can change provider between any two turns.

use super::*;
use crate::support::answers::{delta, finish, words};

#[tokio::test]
async fn thoughts_go_back_unchanged_after_a_crash_and_to_no_other_model() -> Result<()> {
    for api in APIS {
        let mut bench = Bench::start("").await?;
        bench.at(api).answers(&[Thought("first"), Text("Wait."), Call("a", "slow", "{}")]);
        bench.at(api).answers(&[Thought("second"), Text("One.")]).says("Two.").says("Three.");
        bench.enqueue(api.name(), api.name()).await?;
        bench.probe.reached("slow", 1).await;

        bench.crash_and_restart().await?;
        bench.probe.release("slow");
        bench.settle().await?;
        bench.restart().await?;
        bench.ask_of(api).await?;

        let mut expected = vec![
            "thought: first",
            "assistant: Wait.",
            "call: slow({})",
            "result: slow done",
            "thought: second",
            "assistant: One.",
        ];
        assert_eq!(bench.at(api).told()[1..7], expected, "{api:?}");
        bench.ask(api.name(), &format!("{}/other", api.name())).await?;
        expected.retain(|line| !line.starts_with("thought"));
        assert_eq!(bench.at(api).told()[1..5], expected, "{api:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_thread_changes_provider_between_any_two_turns_with_its_calls() -> Result<()> {
    let bench = Bench::start("").await?;
    for (pair, (first, second)) in
        APIS.into_iter().flat_map(|first| APIS.map(|second| (first, second))).enumerate()
    {
        let mut history: Vec<(Option<Api>, String)> = Vec::new();
        for (turn, api) in [first, second, first].into_iter().enumerate() {
            // Each provider's own ids, which another may refuse: with odd characters, long, or used before.
            let id = format!("{}{pair}{turn}", ["functions.f:", &"c".repeat(60), "toolu_"][api as usize]);
            let thought = format!("hm {pair} {turn}");
            bench
                .at(api)
                .answers(&[
                    Thought(&thought),
                    Call(&id, "f", r#"{"x":1}"#),
                    Call("same", "no such.tool", "{}"),
                ])
                .says("Done.");

            bench.ask(&pair.to_string(), api.name()).await?;

            let told = bench.at(api).told();
            history.extend([
                (None, format!("user: {}", api.name())),
                (Some(api), format!("thought: {thought}")),
            ]);
            let refusal = told.last().filter(|line| line.starts_with("result: Error: ")).expect("an error");
            history.extend(
                [r#"call: f({"x":1})"#, "call: unknown({})", "result: Some(1)", refusal]
                    .map(|line| (None, line.to_owned())),
            );
            let expected: Vec<_> = history
                .iter()
                .filter(|(owner, _)| owner.is_none_or(|owner| owner == api))
                .map(|(_, line)| line.clone())
                .collect();
            assert_eq!(told, expected, "{first:?} and {second:?}, turn {turn}");
            history.push((None, "assistant: Done.".into()));
        }
    }
    Ok(())
}

#[tokio::test]
async fn redacted_thinking_and_a_messages_phase_go_back_in_their_places() -> Result<()> {
    let bench = Bench::start("").await?;
    let redacted = json!({ "type": "redacted_thinking", "data": "c2VjcmV0" });
    let (thought, call) = (
        wire::sealed(Api::Messages, "hm"),
        json!({ "type": "tool_use", "id": "a", "name": "f", "input": { "z": 0, "x": 1 } }),
    );
    let content = json!([redacted, { "type": "text", "text": "Wait." }, thought, call]);
    let whole =
        refused(StatusCode::OK, json!({ "type": "message", "content": content, "stop_reason": "tool_use" }));
    bench.at(Api::Messages).owns(&redacted).owns(&thought).responds(whole).says("Done.");
    bench.ask_of(Api::Messages).await?;
    assert_eq!(
        bench.at(Api::Messages).last_request()["messages"][1]["content"].to_string(),
        content.to_string()
    );

    let stream = wire::events(Api::Responses, &[Text("One.")], false).concat();
    let stream = stream.replace(r#""role":"assistant""#, r#""role":"assistant","phase":"final_answer""#);
    bench.at(Api::Responses).responds(streamed(stream)).says("Two.");
    bench.ask_of(Api::Responses).await?;
    bench.ask_of(Api::Responses).await?;
    assert_eq!(bench.at(Api::Responses).last_request()["input"][1]["phase"], "final_answer");
    Ok(())
}

#[tokio::test]
async fn a_routers_reasoning_details_are_joined_and_go_back_however_late_they_come() -> Result<()> {
    let bench = Bench::start("").await?;
    let detail = |detail: Value| delta(json!({ "reasoning_details": [detail] }));
    let piece = |words| detail(json!({ "type": "reasoning.text", "text": words }));
    let encrypted = json!({ "type": "reasoning.encrypted", "data": "c2VjcmV0" });
    let signature = detail(json!({ "type": "reasoning.text", "signature": "c2ln" }));
    let end = finish("stop").replace("data: [DONE]", &format!("{}data: [DONE]", detail(encrypted.clone())));
    bench
        .at(Api::Chat)
        .responds(streamed([piece("h"), piece("m"), signature, words("One."), end].concat()))
        .says("Two.");

    bench.ask_of(Api::Chat).await?;
    bench.ask_of(Api::Chat).await?;

    let details = json!([{ "type": "reasoning.text", "text": "hm", "signature": "c2ln" }, encrypted]);
    assert_eq!(
        bench.at(Api::Chat).last_request()["messages"][2],
        json!({ "role": "assistant", "content": "One.", "reasoning_details": details })
    );
    Ok(())
}

#[tokio::test]
async fn gemini_is_told_which_calls_are_another_models() -> Result<()> {
    let bench = Bench::start("providers.gemini.base_url = '${MODEL_URL}'").await?;
    bench.at(Api::Messages).answers(&[Call("a", "f", "{}"), Call("b", "f", "{}")]).says("One.");
    bench.model().says("Two.");

    bench.ask("t", "messages").await?;
    bench.ask("t", "gemini/flash").await?;

    let skip = json!({ "google": { "thought_signature": "skip_thought_signature_validator" } });
    assert_eq!(
        column(items(&bench.last_request()["messages"][2]["tool_calls"]), "extra_content"),
        json!([skip, null])
    );
    Ok(())
}

#[tokio::test]
async fn a_provider_that_wants_reasoning_with_every_call_takes_over_a_thread() -> Result<()> {
    let bench = Bench::start("").await?;
    let missing =
        json!({ "message": "The `reasoning_content` in the thinking mode must be passed back to the API." });
    bench.at(Api::Messages).answers(&[Call("a", "f", "{}")]).says("One.");
    bench.at(Api::Chat).responds(error(400, missing)).says("Two.").says("Three.");

    for model in ["messages", "chat", "chat"] {
        bench.ask("t", model).await?;
    }

    let sent: Value = bench
        .at(Api::Chat)
        .requests()
        .iter()
        .map(|request| request["messages"][2]["reasoning_content"].clone())
        .collect();
    assert_eq!(sent, json!([null, " ", " "]));
    Ok(())
}

#[tokio::test]
async fn a_thought_that_its_provider_no_longer_takes_does_not_end_the_thread() -> Result<()> {
    let bench = Bench::start("").await?;
    for (api, message) in APIS.into_iter().zip([
        "Corrupted thought signature.",
        "The encrypted content could not be verified.",
        "Invalid `signature` in `thinking` block",
    ]) {
        bench
            .at(api)
            .answers(&[Thought("hm"), Text("One.")])
            .responds(error(400, json!({ "message": message })))
            .says("Two.");
        bench.ask_of(api).await?;

        assert_eq!(bench.ask_of(api).await?, "Two.");
        assert_eq!(bench.at(api).told()[1], "assistant: One.");
    }
    Ok(())
}
