//! Named messages over HTTP.

use super::*;

async fn start(config: &str) -> Result<Rig> {
    let rate = async |_: Turn, rating: Rating| Ok(rating.stars);
    let rig = Rig::with_config(App::new().agent(counter("desk").on("rate", rate)), config).await?;
    rig.open_thread("desk", "t").await.map(|()| rig)
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Rating {
    #[schemars(range(max = 5))]
    stars: u8,
}

#[tokio::test]
async fn one_is_answered_whole_later_or_streamed_with_no_model() -> Result<()> {
    let rig = start("").await?;
    assert_eq!(output(rig.named("t", "add", json!(1))).await?, 1);

    let (_, turn) = accepted(rig.named("t", "add", json!(2))).await?;
    rig.settle().await?;
    let turn = rig.turn(&turn).await?;
    assert_eq!((&turn["status"], &turn["output"], &turn["reply"]), (&json!("done"), &json!(3), &Value::Null));

    let spread = "{\"name\": \"rate\", \"data\": {\r\n\n\"stars\": 4\n}}";
    let request = rig.post("/v1/threads/t/messages").header("content-type", "application/json").body(spread);
    let events = Events::open(request).await?.rest().await?;
    assert_eq!(
        column(&events, "name"),
        json!(["turn.accepted", "turn.started", "input", "turn.output", "turn.done"])
    );
    assert_eq!(events[3]["data"], 4);
    assert!(rig.model().requests().is_empty());
    Ok(())
}

#[tokio::test]
async fn an_idempotency_key_counts_once() -> Result<()> {
    let rig = start("").await?;
    let keyed = |more| rig.named("t", "add", json!(more)).header("idempotency-key", "k");

    assert_eq!(ok(keyed(5)).await?, ok(keyed(5)).await?);
    assert_eq!(refusal(keyed(6)).await?, "422 idempotency_key_reused");
    assert_eq!(rig.state("t").await?, json!({ "count": 5 }));
    Ok(())
}

#[tokio::test]
async fn an_unknown_name_or_data_that_does_not_fit_stores_nothing() -> Result<()> {
    let rig = start("").await?;
    for (thread, name, data, expected) in [
        ("t", "subtract", json!(1), "400 unknown_message"),
        ("t", "thread.created", Value::Null, "400 unknown_message"),
        ("t", "add", json!("one"), "400 invalid_request"),
        ("t", "add", Value::Null, "400 invalid_request"),
        ("t", "rate", json!({ "stars": 6 }), "400 invalid_request"),
        ("none", "add", json!(1), "404 thread_not_found"),
    ] {
        assert_eq!(refusal(rig.named(thread, name, data)).await?, expected, "{name}");
    }
    assert_has(&detail(400, rig.named("t", "ad", json!(1))).await?, "it takes: [add, hold, rate]");
    assert!(rig.list("/v1/threads/t/events").await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn they_take_turns_with_chat_unseen_by_user_and_model() -> Result<()> {
    let rig = start("").await?;
    rig.model().says("First.").says("Second.");
    let mut turns = vec![accepted(rig.named("t", "hold", Value::Null)).await?.1];
    turns.push(rig.enqueue("t", "One.").await?);
    turns.push(accepted(rig.named("t", "add", json!(1))).await?.1);
    turns.push(rig.enqueue("t", "Two.").await?);
    rig.probe.release("hold");

    assert_eq!(
        rig.transcript("t").await?,
        ["user: One.", "assistant: First.", "user: Two.", "assistant: Second."]
    );
    assert_eq!(column(&rig.list("/v1/threads/t/events?name=turn.done").await?, "turn_id"), json!(turns));
    let words: Vec<_> = told(&rig.last_request()).into_iter().map(|told| told.words).collect();
    assert_eq!(words, ["One.", "Two."]);
    Ok(())
}

#[tokio::test]
async fn one_that_fails_or_is_cancelled_says_nothing_to_the_user() -> Result<()> {
    let agent = counter("desk").on("fail", async |_: Turn, (): ()| Err::<(), _>("it broke".into()));
    let rig = Rig::start(App::new().agent(agent)).await?;
    rig.open_thread("desk", "t").await?;

    assert_has(&detail(500, rig.named("t", "fail", Value::Null)).await?, "it broke");
    rig.cancel_turn(&accepted(rig.named("t", "hold", Value::Null)).await?.1).await?;

    assert_eq!(rig.transcript("t").await?, [""; 0]);
    assert_eq!(rig.list("/v1/notices").await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_backlog_of_them_keeps_no_users_message_out() -> Result<()> {
    let rig = start("limits = { queued_messages = 1, queued_named_messages = 3 }").await?;
    for _ in 0..4 {
        accepted(rig.named("t", "hold", Value::Null)).await?;
    }

    assert_eq!(refusal(rig.named("t", "hold", Value::Null)).await?, "429 queue_full");
    rig.enqueue("t", "One.").await?;
    assert_eq!(refusal(rig.message("t", "Two.")).await?, "429 queue_full");
    Ok(())
}

#[tokio::test]
async fn a_thousand_at_once_leave_exactly_a_thousand() -> Result<()> {
    let rig = start("").await?;
    let one = || output(rig.named("t", "add", json!(1)).timeout(10 * PATIENCE));

    let answers = futures_util::future::try_join_all((0..1000).map(|_| one())).await?;

    let mut counts: Vec<_> = answers.iter().filter_map(Value::as_u64).collect();
    counts.sort_unstable();
    assert_eq!(counts, Vec::from_iter(1..=1000));
    assert_eq!(rig.state("t").await?, json!({ "count": 1000 }));
    Ok(())
}
