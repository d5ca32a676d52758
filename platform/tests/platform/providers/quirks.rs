//! Ways of ending and of counting that only some providers have.

use super::*;
use crate::support::answers::{finish, words};

#[tokio::test]
async fn an_answer_that_its_provider_stopped_is_not_a_reply() -> Result<()> {
    let bench = Bench::start("limits.model_tries = 1").await?;
    let stream = |api, is_cut_off| wire::events(api, &[Text("Partly")], is_cut_off).concat();
    let reasons = [
        "MALFORMED_FUNCTION_CALL",
        "function_call_filter: MALFORMED_FUNCTION_CALL",
        "insufficient_system_resource",
        "content_filter: RECITATION",
    ];
    let message = json!({ "type": "message", "content": [{ "type": "output_text", "text": "Partly" }] });
    let others = [
        (
            Api::Responses,
            streamed(stream(Api::Responses, true).replace("max_output_tokens", "content_filter")),
        ),
        (Api::Responses, refused(StatusCode::OK, json!({ "status": "cancelled", "output": [message] }))),
        (Api::Messages, streamed(stream(Api::Messages, false).replace("end_turn", "refusal"))),
    ];
    for (api, answer) in reasons
        .map(|reason| (Api::Chat, streamed(words("Partly") + &finish(reason))))
        .into_iter()
        .chain(others)
    {
        bench.at(api).responds(answer);
        bench.cause(api.name()).await?;
    }
    Ok(())
}

#[tokio::test]
async fn thinking_that_uses_up_the_tokens_says_what_to_raise() -> Result<()> {
    let bench = Bench::start("").await?;
    for api in APIS {
        bench.at(api).responds(streamed(wire::events(api, &[Thought("hm")], true).concat()));

        assert!(bench.cause(api.name()).await?.ends_with("raise `max_tokens`"));
    }
    Ok(())
}

#[tokio::test]
async fn tokens_are_not_lost_when_thoughts_are_counted_apart_or_each_chunk_counts_itself() -> Result<()> {
    let bench = Bench::start("").await?;
    let chunk = |usage| {
        format!("data: {}\n\n", json!({ "choices": [{ "delta": { "content": "a" } }], "usage": usage }))
    };
    let count = |input: u8, output: u8, total: u8| {
        chunk(json!({ "prompt_tokens": input, "completion_tokens": output, "total_tokens": total }))
    };
    for (chunks, output) in [
        (count(10, 2, 42), 32),
        ([count(10, 1, 11), count(0, 1, 1), count(0, 1, 1)].concat(), 3),
        ([count(10, 4, 14), count(10, 9, 19)].concat(), 9),
    ] {
        bench.at(Api::Chat).responds(streamed(chunks + &finish("stop")));

        assert_eq!(
            ok(bench.message("t", "chat")).await?["usage"],
            json!({ "input_tokens": 10, "output_tokens": output })
        );
    }
    Ok(())
}
