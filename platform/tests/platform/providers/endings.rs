//! Streams that look whole or alive, and are not.

use super::wire::{event, unfinished};
use super::*;
use crate::support::answers::{DONE, delta, finish, words};

fn data(data: Value) -> String {
    format!("data: {data}\n\n")
}

#[tokio::test]
async fn an_error_of_any_shape_spoils_an_answer_that_then_ends_well() -> Result<()> {
    let bench = Bench::start("limits.model_tries = 1").await?;
    for api in APIS {
        let mut errors = vec![
            data(json!({ "error": "Oops." })),
            data(json!({ "type": "error", "message": "Oops." })),
            data(json!({ "object": "error", "message": "Oops." })),
            data(json!({ "success": false, "errors": [{ "message": "Oops." }] })),
            data(json!([{ "error": "Oops." }])),
            "event: error\ndata: Oops.\n\n".into(),
            "event: response.error\ndata: {\"message\":\"Oops.\"}\n\n".into(),
        ];
        if api == Api::Chat {
            errors.push(data(json!({ "choices": [{ "delta": {}, "error": { "message": "Oops." } }] })));
            errors.push(delta(json!({ "error": "Oops." })));
        }
        let (start, whole) =
            (unfinished(api, &[Text("Par")]), wire::events(api, &[Text("Par")], false).concat());
        for error in errors {
            bench.at(api).responds(streamed(format!("{start}{error}{}", &whole[start.len()..])));

            assert!(bench.cause(api.name()).await?.ends_with("(Oops.)"), "{api:?} {error}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn an_answer_that_ends_for_a_bad_reason_or_for_none_is_no_answer() -> Result<()> {
    let bench = Bench::start("limits.model_tries = 1").await?;
    let stream = |api, is_cut_off| wire::events(api, &[Text("Par")], is_cut_off).concat();
    let undecided = data(json!({ "choices": [{ "delta": { "content": "Par" }, "finish_reason": null }] }));
    let erring = json!({ "type": "response.completed", "response": { "error": { "message": "Oops." } } });
    let others = [
        (Api::Chat, undecided + DONE),
        (Api::Chat, words("Par") + &data(json!({ "detail": "Oops." })) + DONE),
        (Api::Responses, stream(Api::Responses, true).replace("max_output_tokens", "server_error")),
        (Api::Responses, unfinished(Api::Responses, &[Text("Par")]) + &event(erring)),
        (Api::Messages, stream(Api::Messages, false).replace("end_turn", "abort")),
        (
            Api::Messages,
            unfinished(Api::Messages, &[Text("Par")]) + &event(json!({ "type": "message_stop" })),
        ),
    ];
    let reasons = ["abort", "cancelled", "network_error", "timeout", "SAFETY", "OTHER"];
    for (api, stream) in
        reasons.map(|reason| (Api::Chat, words("Par") + &finish(reason))).into_iter().chain(others)
    {
        bench.at(api).responds(streamed(stream));
        bench.cause(api.name()).await?;
    }
    Ok(())
}

#[tokio::test]
async fn pings_do_not_hide_a_stall() -> Result<()> {
    let limits = "limits = { turn_time = '24h', model_time = '24h', model_silence = '1h', model_tries = 1 }";
    let bench = Bench::start(limits).await?;
    for api in APIS {
        let own = match api {
            Api::Chat => delta(json!({ "content": "" })),
            Api::Responses => event(json!({ "type": "response.in_progress" })),
            Api::Messages => event(json!({ "type": "content_block_delta", "delta": { "text": "" } })),
        };
        let ping = json!({ "type": "ping" });
        let pings = format!(": waiting\n\n{}{}{own}", event(ping.clone()), data(ping));
        let ((chunks, answer), began) = (piped(), bench.now());
        bench.at(api).responds(answer);
        chunks.send(Ok(unfinished(api, &[Text("Par")])))?;
        let mut events = Events::open(bench.message(api.name(), api.name())).await?;
        events.until("text").await?;

        bench.pass_time_until(|| chunks.send(Ok(pings.clone())).is_err()).await?;

        assert!(json!(events.rest().await?).to_string().contains("it sent nothing"));
        assert!(bench.now() < began + 7 * HOUR, "{api:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_reply_that_ran_out_of_tokens_shows_it() -> Result<()> {
    let bench = Bench::start("").await?;
    for api in APIS {
        bench.at(api).responds(streamed(wire::events(api, &[Text("Take two")], true).concat()));

        assert_eq!(bench.ask_of(api).await?, "Take two …");
    }
    Ok(())
}
