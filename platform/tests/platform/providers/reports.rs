//! Faults that other projects have had with a model's answers, each on every API that could have it.

use axum::body::Body;
use futures_util::StreamExt;

use super::*;

#[tokio::test]
async fn parallel_calls_stay_apart_even_if_their_ids_do_not() -> Result<()> {
    let bench = Bench::start("").await?;
    for api in APIS {
        for [first, second] in [["a", "b"], ["a", "a"], ["", ""]] {
            bench
                .at(api)
                .answers(&[Call(first, "f", r#"{"x":1}"#), Call(second, "f", r#"{"x":2}"#)])
                .says("Done.");

            bench.ask_of(api).await?;

            let expected =
                [r#"call: f({"x":1})"#, r#"call: f({"x":2})"#, "result: Some(1)", "result: Some(2)"];
            assert_eq!(bench.at(api).told().last_chunk(), Some(&expected.map(String::from)), "{api:?}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn cancelling_leaves_no_call_without_a_result() -> Result<()> {
    let bench = Bench::start("").await?;
    for (earlier, api) in APIS.into_iter().enumerate() {
        bench
            .at(api)
            .answers(&[Call("a", "f", "{}")])
            .answers(&[Thought("hm"), Call("b", "slow", "{}")])
            .says("Hello.");
        let turn = bench.enqueue(api.name(), api.name()).await?;
        bench.probe.reached("slow", earlier + 1).await;

        send(bench.post(&format!("/v1/turns/{turn}/cancel")).json(&json!({}))).await?;

        assert_eq!(bench.ask_of(api).await?, "Hello.");
        let told = bench.at(api).told();
        assert_eq!(told[1..5], ["call: f({})", "result: None", "thought: hm", "call: slow({})"], "{api:?}");
        assert!(told[5].starts_with("result: Error: "), "{told:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_call_that_was_cut_off_never_runs_and_spoils_no_later_request() -> Result<()> {
    let bench = Bench::start("").await?;
    for api in APIS {
        for (arguments, is_admitted) in
            [(r#"{"x":"ec"#, true), ("", true), (r#"{"x":"ec"#, false), ("[1]", false)]
        {
            let events = wire::events(api, &[Call("a", "f", arguments)], is_admitted);
            bench.at(api).responds(streamed(events.concat())).says("Sorry.");

            bench.ask_of(api).await?;

            let told = bench.at(api).told();
            let [.., call, result] = &told[..] else { panic!("{told:?}") };
            assert!(
                call == "call: f({})" && result.starts_with("result: Error: ") && result.contains("cut off"),
                "{told:?}"
            );
        }
    }
    assert_eq!(bench.probe.marks("f "), [""; 0]);
    Ok(())
}

#[tokio::test]
async fn a_call_without_fragments_runs_with_what_its_other_events_hold() -> Result<()> {
    let bench = Bench::start("").await?;
    let stream = |api, arguments| wire::events(api, &[Call("a", "f", arguments)], false).concat();
    let in_the_start = stream(Api::Messages, "").replace(r#""input":{}"#, r#""input":{"x":1}"#);
    let only_in_fragments =
        stream(Api::Responses, r#"{"x":2}"#).replace(r#""arguments":"{\"x\":2}""#, r#""arguments":"""#);
    let streams = APIS.map(|api| (api, stream(api, "")));
    for (api, stream) in
        streams.into_iter().chain([(Api::Messages, in_the_start), (Api::Responses, only_in_fragments)])
    {
        bench.at(api).responds(streamed(stream)).says("Done.");
        bench.ask_of(api).await?;
    }
    assert_eq!(bench.probe.marks("f "), ["None", "None", "None", "Some(1)", "Some(2)"]);
    Ok(())
}

#[tokio::test]
async fn a_stream_that_comes_a_byte_at_a_time_loses_nothing() -> Result<()> {
    let bench = Bench::start("").await?;
    for api in APIS {
        bench.at(api).owns(&wire::sealed(api, "é中"));
        for parts in [&[Thought("é中"), Call("a", "f", r#"{"x":1,"y":"🙂"}"#)][..], &[Text("中é[1]🙂")]]
        {
            let body =
                format!(": waiting\n\n{}", wire::events(api, parts, false).concat()).replace('\n', "\r\n");
            let bytes =
                futures_util::stream::iter(body.into_bytes()).map(|byte| std::io::Result::Ok(vec![byte]));
            bench.at(api).responds(streamed(Body::from_stream(bytes)));
        }

        assert_eq!(bench.ask_of(api).await?, "中é[1]🙂");
        assert_eq!(
            bench.at(api).told()[1..],
            ["thought: é中", r#"call: f({"x":1,"y":"🙂"})"#, "result: Some(1)"]
        );
    }
    Ok(())
}

#[tokio::test]
async fn digits_that_come_as_numbers_are_kept() -> Result<()> {
    let bench = Bench::start("").await?;
    for api in APIS {
        let stream = wire::events(api, &[Text("12")], false).concat().replace(r#":"1""#, ":1");
        bench.at(api).responds(streamed(stream));

        assert_eq!(bench.ask_of(api).await?, "12", "{api:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_thought_that_lacks_its_seal_is_not_sent_back() -> Result<()> {
    let bench = Bench::start("").await?;
    for (api, no_seal) in [(Api::Responses, "null"), (Api::Messages, r#""""#)] {
        let stream = wire::events(api, &[Thought("hm"), Call("a", "f", "{}")], false).concat();
        bench.at(api).responds(streamed(stream.replace(r#""hm/+sealed==""#, no_seal))).says("Done.");

        bench.ask_of(api).await?;

        assert_eq!(bench.at(api).told()[1..], ["call: f({})", "result: None"]);
    }
    assert_eq!(bench.at(Api::Responses).last_request()["include"], json!(["reasoning.encrypted_content"]));
    Ok(())
}

#[tokio::test]
async fn tokens_that_are_reported_twice_count_once() -> Result<()> {
    let bench = Bench::start("").await?;
    for api in APIS {
        let mut events = wire::events(api, &[Text("Hello.")], false);
        if api == Api::Chat {
            events.insert(events.len() - 2, events[events.len() - 2].clone());
        }
        bench.at(api).responds(streamed(events.concat()));

        let usage = ok(bench.message(api.name(), api.name())).await?["usage"].take();

        assert_eq!(
            usage,
            json!({ "input_tokens": 130, "output_tokens": 20, "cached_tokens": 100 }),
            "{api:?}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_model_that_takes_tools_only_through_responses_is_asked_there_from_then_on() -> Result<()> {
    let asked = Probe::default();
    let (chat, responses) = (asked.clone(), asked.clone());
    let refuse = async move || {
        chat.mark("chat");
        error(
            400,
            json!({
                "type": "invalid_request_error", "param": "reasoning_effort", "code": null,
                "message": "use /v1/responses",
            }),
        )
    };
    let answer = async move || {
        responses.mark("responses");
        streamed(wire::events(Api::Responses, &[Text("Hello.")], false).concat())
    };
    let routes = axum::Router::new()
        .route("/chat/completions", axum::routing::post(refuse))
        .route("/responses", axum::routing::post(answer));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let config = format!("providers.both.base_url = 'http://{}'", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes).into_future());
    let rig = Rig::with_config(switchboard(), &config).await?;

    for _ in 0..2 {
        assert_eq!(rig.ask("t", "both/gpt-5.6-luna").await?, "Hello.");
    }

    assert_eq!(asked.marks(""), ["chat", "responses", "responses"]);
    Ok(())
}
