use super::*;

#[tokio::test]
async fn a_snapshot_keeps_the_messages_and_the_state_as_they_were() -> Result<()> {
    let rig = desk("").await?;
    rig.ask("t", "One").await?;
    let id = created(rig.post("/v1/threads/t/snapshots").json(&json!({ "label": "before two" }))).await?;
    rig.ask("t", "Two").await?;
    let later = rig.seal("t").await?;

    let snapshot = ok(rig.get(&format!("/v1/snapshots/{id}"))).await?;
    assert_eq!((&snapshot["label"], &snapshot["state"]), (&json!("before two"), &json!({ "One": true })));
    let messages = rig.list(&format!("/v1/snapshots/{id}/messages")).await?;
    assert_eq!(messages, rig.list("/v1/threads/t/messages").await?[..2]);
    assert_eq!(column(&rig.list("/v1/threads/t/snapshots").await?, "id"), json!([id, later]));
    Ok(())
}

#[tokio::test]
async fn while_a_turn_runs_a_thread_is_sealed_as_it_was_before_and_cannot_be_restored() -> Result<()> {
    let rig = desk("").await?;
    rig.ask("t", "One").await?;
    rig.model_calls(&["look"]);
    rig.model_calls(&["slow"]);
    rig.enqueue("t", "Two").await?;
    rig.probe.reached("slow", 1).await;

    let id = rig.seal("t").await?;
    assert_eq!(refusal(rig.restore(&id)).await?, "409 thread_busy");
    let fork = created(rig.fork(&id, json!({}))).await?;
    rig.probe.release("slow");

    assert_eq!(rig.transcript("t").await?.len(), 4);
    assert_eq!(rig.whole_state(&fork).await?, json!({ "One": true }));
    assert_eq!(rig.remembered(&fork).await?, ["One"]);
    Ok(())
}

#[tokio::test]
async fn a_thread_is_restored_backward_and_then_forward_again() -> Result<()> {
    let mut rig = desk("").await?;
    rig.model_calls(&["look"]);
    rig.ask("t", "One").await?;
    let first = rig.seal("t").await?;
    rig.ask("t", "Two").await?;
    let second = rig.seal("t").await?;

    ok(rig.restore(&first)).await?;
    rig.crash_and_restart().await?;
    assert_eq!(rig.transcript("t").await?, ["user: One", "assistant: Noted."]);
    assert_eq!(rig.whole_state("t").await?, json!({ "One": true }));
    assert_eq!(rig.remembered("t").await?, ["One"]);
    let branch = rig.seal("t").await?;

    ok(rig.restore(&second)).await?;
    assert_eq!(rig.whole_state("t").await?, json!({ "One": true, "Two": true }));
    assert_eq!(rig.remembered("t").await?, ["One", "Two"]);
    assert_eq!(rig.last_results(), ["look done"]);
    assert_eq!(rig.probe.count("look"), 1);
    let of_branch = rig.list(&format!("/v1/snapshots/{branch}/messages")).await?;
    assert_eq!(column(&of_branch, "content"), json!(["One", "Noted.", "And?", "Noted."]));
    assert_eq!(rig.list("/v1/threads/t/events?name=thread.restored").await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_fork_is_the_same_users_and_goes_its_own_way() -> Result<()> {
    let rig = desk("").await?;
    rig.chat_as("desk", "t", "ana", "One").await?;
    let id = rig.seal("t").await?;
    rig.ask("t", "Two").await?;

    assert_eq!(created(rig.fork(&id, json!({ "thread_id": "copy" }))).await?, "copy");
    rig.chat_as("desk", "copy", "ana", "Three").await?;

    assert_eq!(rig.whole_state("copy").await?, json!({ "One": true, "Three": true }));
    assert_eq!(rig.remembered("copy").await?, ["One", "Three"]);
    assert_eq!(rig.remembered("t").await?, ["One", "Two"]);
    Ok(())
}

#[tokio::test]
async fn each_kind_of_copy_has_the_summary_and_just_the_messages_after_it() -> Result<()> {
    let rig = desk("limits.history_messages = 16").await?;
    rig.ask("t", "Message 0").await?;
    let early = rig.seal("t").await?;
    for number in 1..18 {
        rig.ask("t", &format!("Message {number}")).await?;
    }
    let (late, document) = (rig.seal("t").await?, rig.export("t").await?);
    let expected = rig.remembered("t").await?;
    assert!(expected[0].contains("In short.") && expected.len() < 9, "{expected:?}");

    ok(rig.restore(&early)).await?;
    assert_eq!(rig.remembered("t").await?, ["Message 0"]);
    ok(rig.restore(&late)).await?;
    created(rig.fork(&late, json!({ "thread_id": "fork" }))).await?;
    created(rig.import("import", &document)).await?;

    for thread in ["t", "fork", "import"] {
        assert_eq!(rig.transcript(thread).await?.len(), 36);
        assert_eq!(rig.remembered(thread).await?, expected, "{thread}");
    }
    Ok(())
}

#[tokio::test]
async fn what_cannot_be_done_is_refused() -> Result<()> {
    let rig = desk("").await?;
    rig.ask("t", "One").await?;
    let id = rig.seal("t").await?;
    ok(rig.post("/v1/threads/t/terminate").json(&json!({}))).await?;

    for (request, problem) in [
        (rig.post("/v1/threads/none/snapshots").json(&json!({})), "404 thread_not_found"),
        (rig.get("/v1/threads/none/export"), "404 thread_not_found"),
        (rig.post("/v1/threads/t/snapshots").json(&json!({ "label": "a\0b" })), "400 invalid_request"),
        (rig.get("/v1/snapshots/none"), "404 snapshot_not_found"),
        (rig.restore("none"), "404 snapshot_not_found"),
        (rig.restore(&id), "409 thread_terminated"),
        (rig.fork(&id, json!({ "thread_id": "t" })), "409 thread_exists"),
        (rig.fork(&id, json!({ "thread_id": "a b" })), "400 invalid_request"),
    ] {
        assert_eq!(refusal(request).await?, problem);
    }
    let fork = created(rig.fork(&id, json!({}))).await?;
    assert_eq!(rig.remembered(&fork).await?, ["One"]);
    Ok(())
}
