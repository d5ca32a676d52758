use super::*;

async fn trail(rig: &Rig, query: &str) -> Result<Vec<String>> {
    let line = |entry: &Value| {
        format!("{}: {}, {}", text(&entry["author"]), text(&entry["action"]), entry["status"])
    };
    Ok(ok(rig.get(&format!("/v1/audit?{query}"))).await?["data"]
        .as_array()
        .into_iter()
        .flatten()
        .map(line)
        .collect())
}

#[tokio::test]
async fn it_has_what_members_do_and_what_keys_do_as_staff_and_outlives_them() -> Result<()> {
    let rig = desk_with("").await?;
    let (ana, (_, key)) = (rig.member("Ana", "staff").await?, rig.scoped_key("staff").await?);
    rig.ask("t", "Hi").await?;
    ok(ana.get(&rig, "/v1/threads")).await?;
    send(ana.post(&rig, "/v1/runs/none/retry", json!({}))).await?;
    send(rig.keyless(Method::POST, "/v1/threads/t/notes").bearer_auth(key).json(&json!({ "text": "Seen." })))
        .await?;
    ok(rig.deletion(&format!("/v1/staff/{}", ana.id))).await?;
    let all = [
        "an admin key: Invite a member of staff, 201",
        "Ana: Set a password by a one-time link, 200",
        "an admin key: Make an API key, 201",
        "Ana: Retry a failed run, 404",
        "the key staff: Add a private note, 202",
        "an admin key: Remove an account, 200",
    ];
    assert_eq!(trail(&rig, "").await?, all);
    assert_eq!(trail(&rig, "latest=true&limit=2&before=6").await?, all[3..5]);
    let entries = rig.list("/v1/audit").await?;
    let retry = &entries[3];
    assert_eq!(
        [&retry["author_id"], &retry["method"], &retry["path"]],
        [ana.id.as_str(), "POST", "/v1/runs/none/retry"]
    );
    assert_eq!(entries[5]["detail"], "Ana <ana@clinic.example>, staff");
    Ok(())
}

#[tokio::test]
async fn an_action_is_recorded_before_it_begins() -> Result<()> {
    let mut rig = desk_with("").await?;
    let ana = rig.member("Ana", "staff").await?;
    let request = tokio::spawn(ana.post(&rig, "/v1/agents/desk/chat", json!({ "message": "hold" })).send());
    rig.probe.reached("hold", 1).await;
    request.abort();
    rig.crash_and_restart().await?;
    assert_eq!(trail(&rig, "latest=true&limit=1").await?, ["Ana: Send a message to an agent, null"]);
    Ok(())
}

#[tokio::test]
async fn a_member_is_the_author_whatever_the_request_says() -> Result<()> {
    let refund = quick_tool("refund").approval(Approver::Staff, DAY);
    let rig = Rig::start(assistant([refund])).await?;
    rig.model_calls(&["refund"]).says("Asked.").says("Done.");
    rig.ask("t", "My money, please.").await?;
    let ana = rig.member("Ana", "staff").await?;
    let approval = format!("/v1/approvals/{}", text(&rig.list("/v1/approvals").await?[0]["id"]));
    ok(ana.post(&rig, &approval, json!({ "approve": true }))).await?;
    send(ana.post(&rig, "/v1/threads/t/notes", json!({ "text": "Seen.", "author": "Bo" }))).await?;
    for name in ["approval.decided", "note"] {
        assert_eq!(rig.list(&format!("/v1/threads/t/events?name={name}")).await?[0]["data"]["author"], "Ana");
    }

    ok(ana.request(&rig, Method::PUT, "/v1/records/hours").json(&json!({ "value": 9, "author": "Bo" })))
        .await?;
    ok(ana.post(&rig, "/v1/records/hours/comments", json!({ "text": "Early.", "author": "Bo" }))).await?;
    ok(ana.request(&rig, Method::DELETE, "/v1/records/hours?author=Bo")).await?;
    assert_eq!(
        column(&rig.list("/v1/records/hours/revisions").await?, "author"),
        json!(["Ana", "Ana", "Ana"])
    );
    Ok(())
}
