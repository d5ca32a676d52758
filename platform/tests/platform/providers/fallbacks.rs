//! An alias's fallbacks, and the rest that a failing provider gets.

use super::*;

const CHAIN: &str = "models.chain = { id = 'messages', fallbacks = ['responses', 'chat'] }";

fn overloaded() -> Response {
    ([("retry-after-ms", "1")], error(529, json!({ "type": "overloaded_error", "message": "Overloaded" })))
        .into_response()
}

fn no_credit() -> Response {
    error(429, json!({ "code": "insufficient_quota", "message": "No credit." }))
}

fn asked(bench: &Bench) -> [usize; 3] {
    [Api::Messages, Api::Responses, Api::Chat].map(|api| bench.at(api).asked())
}

#[tokio::test]
async fn a_fallback_takes_over_in_the_middle_of_a_turn_and_the_provider_rests_for_a_minute() -> Result<()> {
    let bench = Bench::start(CHAIN).await?;
    bench
        .at(Api::Messages)
        .answers(&[Thought("hm"), Call("a", "f", "{}")])
        .responds(no_credit())
        .says("Three.");
    bench.at(Api::Responses).says("One.").says("Two.");

    assert_eq!(bench.ask("t", "chain").await?, "One.");
    assert_eq!(bench.at(Api::Responses).told()[1..], ["call: f({})", "result: None"]);
    assert_eq!(bench.ask("t", "chain").await?, "Two.");
    bench.set_time(bench.now() + Duration::from_secs(61));
    assert_eq!(bench.ask("t", "chain").await?, "Three.");
    assert_eq!((asked(&bench), bench.probe.count("f None")), ([3, 2, 0], 1));
    Ok(())
}

#[tokio::test]
async fn with_a_fallback_left_a_provider_gets_two_tries_and_no_long_wait() -> Result<()> {
    let bench = Bench::start(CHAIN).await?;
    bench.at(Api::Messages).responds(overloaded()).responds(overloaded());
    bench.at(Api::Responses).responds(throttled("retry-after", "200"));
    bench.at(Api::Chat).responds(overloaded()).responds(overloaded()).says("One.").says("Two.");

    assert_eq!((bench.ask("t", "chain").await?, asked(&bench)), ("One.".into(), [2, 1, 3]));

    // The second rests for as long as it asked to.
    bench.set_time(bench.now() + Duration::from_secs(61));
    bench.at(Api::Messages).responds(no_credit());
    assert_eq!((bench.ask("t", "chain").await?, asked(&bench)), ("Two.".into(), [3, 1, 4]));
    Ok(())
}

#[tokio::test]
async fn a_model_rests_although_its_fallback_has_the_same_provider() -> Result<()> {
    let bench = Bench::start("models.pair = { id = 'chat/large', fallbacks = ['chat/small'] }").await?;
    bench.at(Api::Chat).responds(throttled("retry-after", "200")).says("One.").says("Two.");

    bench.ask("t", "pair").await?;
    bench.ask("t", "pair").await?;

    assert_eq!(column(&bench.at(Api::Chat).requests(), "model"), json!(["large", "small", "small"]));
    Ok(())
}

#[tokio::test]
async fn when_all_fail_each_cause_is_told_and_all_are_asked_again_next_time() -> Result<()> {
    let bench = Bench::start(CHAIN).await?;
    for api in APIS {
        bench.at(api).responds(no_credit());
    }

    let cause = bench.cause("chain").await?;

    assert!(APIS.iter().all(|api| cause.contains(&format!("`{}/m` failed", api.name()))), "{cause}");
    bench.at(Api::Messages).says("Hello.");
    assert_eq!(bench.ask("t", "chain").await?, "Hello.");
    Ok(())
}

#[tokio::test]
async fn a_provider_that_never_finishes_leaves_time_for_a_fallback() -> Result<()> {
    let limits = "limits = { turn_time = '24h', model_time = '12h', model_silence = '24h' }";
    let bench = Bench::start(&format!("{CHAIN}\n{limits}")).await?;
    let (chunks, answer) = piped();
    chunks.send(Ok(wire::unfinished(Api::Messages, &[Text("Partly")])))?;
    bench.at(Api::Messages).responds(answer);
    bench.at(Api::Responses).says("One.").says("Two.");
    Events::open(bench.message("t", "chain")).await?.until("text").await?;

    bench.set_time(bench.now() + 10 * HOUR);

    assert_eq!(bench.transcript("t").await?[1], "assistant: One.");
    assert_eq!(bench.ask("t", "chain").await?, "Two.");
    Ok(())
}
