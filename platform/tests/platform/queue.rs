//! One turn at a time in a thread, in order of arrival, and threads side by side.

use deskbell_sdk::*;
use futures_util::future::try_join_all;
use serde_json::json;

use crate::support::*;

/// Checks that each message is followed by its own reply, and gives the messages.
async fn answered(rig: &Rig, thread: &str) -> Result<Vec<String>> {
    let mut messages = Vec::new();
    for pair in rig.transcript(thread).await?.chunks(2) {
        let message = pair[0].trim_start_matches("user: ");
        assert_eq!(pair, [format!("user: {message}"), format!("assistant: re: {message}")]);
        messages.push(message.to_owned());
    }
    Ok(messages)
}

fn numbered(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{number:03}")).collect()
}

#[tokio::test]
async fn fifty_messages_at_once_are_each_stored_with_their_own_reply() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    let messages = numbered(50);

    let replies = try_join_all(messages.iter().map(|message| rig.ask("t", message))).await?;

    assert_eq!(replies, Vec::from_iter(messages.iter().map(|message| format!("re: {message}"))));
    let mut stored = answered(&rig, "t").await?;
    stored.sort();
    assert_eq!(stored, messages);
    Ok(())
}

#[tokio::test]
async fn queued_messages_join_the_log_in_order_of_arrival_as_their_turns_start() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    rig.enqueue("t", "hold").await?;
    for message in numbered(50) {
        rig.enqueue("t", &message).await?;
    }

    assert_eq!(column(&rig.list("/v1/threads/t/messages").await?, "content"), json!(["hold"]));
    assert_eq!(ok(rig.get("/v1/threads/t")).await?["queued"], 50);
    rig.probe.release("hold");
    assert_eq!(answered(&rig, "t").await?[1..], numbered(50));
    Ok(())
}

#[tokio::test]
async fn a_full_queue_answers_429_and_stores_nothing() -> Result<()> {
    let rig = Rig::with_config(echo(), "limits.queued_messages = 2").await?;
    for message in ["hold", "a", "b"] {
        rig.enqueue("t", message).await?;
    }

    assert_eq!(refusal(rig.message("t", "c")).await?, "429 queue_full");
    assert_eq!(rig.message("t", "c").send().await?.headers()["retry-after"], "1");
    assert_eq!(rig.ask("other", "d").await?, "re: d");

    rig.probe.release("hold");
    assert_eq!(answered(&rig, "t").await?, ["hold", "a", "b"]);
    Ok(())
}

#[tokio::test]
async fn threads_run_in_parallel() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    let threads = numbered(20);

    try_join_all(threads.iter().map(|thread| rig.enqueue(thread, "hold"))).await?;

    rig.probe.reached("hold", 20).await;
    Ok(())
}

#[tokio::test]
async fn one_slot_runs_one_turn_at_a_time_and_still_answers_everything() -> Result<()> {
    let app = App::new().agent(chat_agent("desk", async |turn: Turn| {
        let probe = turn.resource::<Probe>()?;
        probe.mark("in");
        turn.state().get::<u8>("a read, during which others could run").await?;
        probe.mark("out");
        Ok(Reply::new(format!("re: {}", turn.input().text())))
    }));
    let rig = Rig::with_config(app, "limits.concurrent_turns = 1").await?;
    let (threads, messages) = (numbered(6), numbered(5));

    let pairs = threads.iter().flat_map(|thread| messages.iter().map(move |message| (thread, message)));
    try_join_all(pairs.map(|(thread, message)| rig.ask(thread, message))).await?;

    assert_eq!(rig.probe.marks(""), ["in", "out"].repeat(30));
    for thread in &threads {
        assert_eq!(answered(&rig, thread).await?.len(), 5);
    }
    Ok(())
}

#[tokio::test]
async fn a_message_that_arrives_just_as_a_turn_ends_is_answered() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    for round in numbered(40) {
        let held = format!("hold {round}");
        rig.enqueue("t", &held).await?;
        rig.probe.reached(&held, 1).await;

        // The turn ends a little later each round, so that its commit falls before and after the message's.
        let end_turn = async {
            for _ in 0..round.parse::<usize>()? * 4 {
                tokio::task::yield_now().await;
            }
            rig.probe.release(&held);
            Ok(())
        };
        let (reply, ()) = tokio::try_join!(rig.ask("t", &round), end_turn)?;

        assert_eq!(reply, format!("re: {round}"));
    }
    assert_eq!(answered(&rig, "t").await?.len(), 80);
    Ok(())
}

#[tokio::test]
async fn first_messages_at_once_make_one_user_and_one_thread() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    let threads = ["a", "b", "c"].repeat(8);

    let from_ana = |thread| rig.chat_request(json!({ "user": "ana", "thread_id": thread, "message": "hi" }));
    try_join_all(threads.into_iter().map(|thread| ok(from_ana(thread)))).await?;

    let stored = rig.list("/v1/threads").await?;
    assert_eq!(column(&stored, "user_id"), json!(vec![&stored[0]["user_id"]; 3]));
    for thread in ["a", "b", "c"] {
        assert_eq!(answered(&rig, thread).await?, ["hi"; 8]);
    }
    Ok(())
}
