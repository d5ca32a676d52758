//! Streams that fail, and refusals that the operator must act on.

use super::wire::{event, unfinished};
use super::*;

/// Each way in which `api` reports an error after a 200.
fn errors_in_stream(api: Api, kind: &str) -> Vec<String> {
    let error = json!({ "type": kind, "code": kind, "message": "It went wrong." });
    let nested = event(json!({ "type": "error", "error": error }));
    match api {
        Api::Chat => vec![
            format!("data: {}\n\n", json!({ "choices": [], "error": error })),
            format!("data: {}\n\n", json!([{ "error": error }])),
        ],
        Api::Responses => {
            let flat = json!({ "type": "error", "code": kind, "message": "It went wrong." });
            let failed =
                json!({ "type": "response.failed", "response": { "status": "failed", "error": error } });
            vec![nested, format!("data: {flat}\n\n"), event(flat), event(failed)]
        }
        Api::Messages => vec![nested],
    }
}

#[tokio::test]
async fn a_stream_that_ends_early_or_in_an_error_is_no_answer_and_runs_no_call() -> Result<()> {
    let bench = Bench::start("limits.model_tries = 1").await?;
    for api in APIS {
        let parts = [Thought("hm"), Text("Partly"), Call("a", "f", "{}")];
        let (events, start) = (wire::events(api, &parts, false), unfinished(api, &parts));
        let whole = events.concat();
        let early = (0..events.len())
            .map(|count| events[..count].concat())
            .filter(|stream| stream.len() <= start.len());
        let erring = errors_in_stream(api, "server_error")
            .into_iter()
            .map(|error| format!("{start}{error}{}", &whole[start.len()..]));
        for stream in early.chain([whole[..start.len() + 30].to_owned()]).chain(erring) {
            bench.at(api).responds(streamed(stream));

            let cause = bench.cause(api.name()).await?;

            assert!(
                cause.ends_with("its answer broke off")
                    || cause.ends_with("it reported an error (It went wrong.)"),
                "{cause}"
            );
        }
    }
    assert_eq!(bench.probe.marks("f "), [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_stream_that_stalls_breaks_or_errs_is_taken_back_and_tried_again() -> Result<()> {
    let bench = Bench::start(LONG_LIMITS).await?;
    for api in APIS {
        let overloaded = errors_in_stream(api, "overloaded_error").remove(0);
        for end in [None, Some(Err(std::io::ErrorKind::ConnectionReset.into())), Some(Ok(overloaded))] {
            let ((chunks, answer), asked) = (piped(), bench.at(api).asked());
            bench.at(api).responds(answer).says("Whole.");
            chunks.send(Ok(unfinished(api, &[Text("Partly"), Call("a", "f", "{}")])))?;
            let mut events = Events::open(bench.message(api.name(), api.name())).await?;
            events.until("text").await?;

            end.map(|end| chunks.send(end)).transpose()?;
            bench.pass_time_until(|| bench.at(api).asked() == asked + 2).await?;

            events.until("text.reset").await?;
            assert_eq!(bench.transcript(api.name()).await?.pop().as_deref(), Some("assistant: Whole."));
        }
    }
    assert_eq!(bench.probe.marks("f "), [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_billing_error_is_never_tried_again() -> Result<()> {
    let bench = Bench::start("").await?;
    for api in APIS {
        let refusals = [
            error(429, json!({ "type": "insufficient_quota", "message": "No credit." })),
            error(
                429,
                json!({
                    "type": "rate_limit_error",
                    "details": { "error_code": "enforced_spend_limit_reached" },
                }),
            ),
            error(429, json!({ "code": "billing_not_active" })),
            error(
                400,
                json!({ "type": "invalid_request_error", "message": "Your credit balance is too low." }),
            ),
            error(402, json!({ "code": 402, "message": "Pay up." })),
            refused(
                StatusCode::TOO_MANY_REQUESTS,
                json!({ "errors": [{ "code": 3036, "message": "Used up." }] }),
            ),
        ];
        let in_stream =
            ["insufficient_quota", "billing_error"].into_iter().flat_map(|kind| errors_in_stream(api, kind));
        for (earlier, refusal) in refusals.into_iter().chain(in_stream.map(streamed)).enumerate() {
            bench.at(api).responds(([("retry-after", "0")], refusal).into_response());

            let cause = bench.cause(api.name()).await?;

            assert!(cause.ends_with("check the account's credit and limits"), "{cause}");
            assert_eq!(bench.at(api).asked(), earlier + 1);
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_wait_is_read_in_each_of_its_forms_and_not_begun_if_it_is_too_long() -> Result<()> {
    let bench = Bench::start("").await?;
    let gemini = |delay| {
        let error = json!({
            "code": 429, "message": "You exceeded your quota of input token count.",
            "details": [{ "retryDelay": delay }],
        });
        refused(StatusCode::TOO_MANY_REQUESTS, json!([{ "error": error }]))
    };
    for api in APIS {
        for short in [
            throttled("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"),
            throttled("retry-after-ms", "1"),
            gemini("0.001s"),
        ] {
            bench.at(api).responds(short).says("Hello.");
            assert_eq!(bench.ask_of(api).await?, "Hello.");
        }
        for long in [
            throttled("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"),
            throttled("retry-after-ms", "3600000"),
            gemini("3600s"),
            throttled("x-should-retry", "false"),
        ] {
            bench.at(api).responds(long);
            assert!(bench.cause(api.name()).await?.contains("it answered 429"));
        }
    }
    Ok(())
}

#[tokio::test]
async fn waits_count_together_against_the_time_limit() -> Result<()> {
    let (bench, api) = (Bench::start(LONG_LIMITS).await?, Api::Messages);
    let (began, over_half_a_day) = (bench.now(), || throttled("retry-after", "43201"));
    bench.at(api).responds(over_half_a_day()).responds(over_half_a_day());
    bench.enqueue("t", api.name()).await?;

    bench.pass_time_until(|| bench.at(api).asked() == 2).await?;

    assert!(bench.now() > began + 12 * HOUR);
    assert_eq!(bench.transcript("t").await?[1], TURN_FAILED);
    Ok(())
}

#[tokio::test]
async fn a_wrong_key_model_or_address_names_the_provider_and_the_fix_but_not_the_key() -> Result<()> {
    // It holds its port, and does not listen.
    let closed = tokio::net::TcpSocket::new_v4()?;
    closed.bind(([127, 0, 0, 1], 0).into())?;
    for (api, protocol) in APIS.into_iter().zip(["openai-chat", "openai-responses", "anthropic"]) {
        let (provider, nowhere) = (StandIn::start(api).await?, format!("http://{}", closed.local_addr()?));
        let table = |name, url, key: &str| {
            format!("providers.{name} = {{ api = '{protocol}', base_url = '{url}', api_key = '{key}' }}\n")
        };
        let tables = [
            table("wrong", &provider.url, "sk-swordfish-old"),
            table("right", &provider.url, &api.key()),
            table("down", &nowhere, &api.key()),
        ];
        let rig =
            Rig::with_config(switchboard(), &format!("limits.model_tries = 1\n{}", tables.concat())).await?;
        provider.responds(axum::response::Html("<p>Welcome</p>").into_response());

        for (model, fix) in [
            (
                "wrong/m",
                "(Incorrect key: [redacted]); check the provider's key, `api_key` in [providers.wrong]",
            ),
            ("right/unknown", "check the model's id and the `base_url` of the provider `right`"),
            ("right/m", "it sent a web page; check that the provider `right` is up, and its `base_url`"),
            ("down/m", "check that the provider `down` is up, and its `base_url`"),
        ] {
            let (_, error) = rig.failure("t", model).await?;
            let cause = text(&error["message"]);
            assert!(
                cause.starts_with(&format!("the model `{model}` failed: ")) && cause.ends_with(fix),
                "{cause}"
            );
        }
        for path in ["/v1/threads/t/events", "/v1/notices"] {
            assert!(!json!(rig.list(path).await?).to_string().contains("swordfish"));
        }
    }
    Ok(())
}
