use super::*;

#[tokio::test]
async fn a_key_is_shown_once_and_stops_working_when_it_is_revoked() -> Result<()> {
    let mut rig = desk_with("").await?;
    let (id, key) = rig.scoped_key("chat").await?;
    rig.crash_and_restart().await?;
    let chat = || {
        rig.keyless(Method::POST, "/v1/agents/desk/chat").bearer_auth(&key).json(&json!({ "message": "Hi" }))
    };
    assert_eq!(ok(chat()).await?["reply"]["content"], "re: Hi");
    let keys = rig.list("/v1/keys").await?;
    assert_eq!(column(&keys, "scopes"), json!([["chat"]]));
    assert!(!json!([keys, rig.list("/v1/audit").await?]).to_string().contains(&key[4..]));

    ok(rig.deletion(&format!("/v1/keys/{id}"))).await?;
    assert_eq!(refusal(chat()).await?, "401 unauthorized");
    assert_eq!(refusal(rig.deletion(&format!("/v1/keys/{id}"))).await?, "404 key_not_found");
    for scopes in [json!([]), json!(["all"])] {
        let request = rig.post("/v1/keys").json(&json!({ "name": "Site", "scopes": scopes }));
        assert_eq!(refusal(request).await?, "400 invalid_request");
    }
    Ok(())
}

#[tokio::test]
async fn a_key_for_chat_does_not_reach_an_agent_that_is_for_staff_only() -> Result<()> {
    let rig = Rig::start(App::new().agent(chat_agent("desk", async |_| Ok(Reply::new("All."))).staff_only()))
        .await?;
    let ((_, key), ana) = (rig.scoped_key("chat").await?, rig.member("Ana", "staff").await?);
    ok(ana.post(&rig, "/v1/agents/desk/chat", json!({ "thread_id": "t", "message": "Hi" }))).await?;
    for (path, body) in [
        ("/v1/agents/desk/chat", json!({ "message": "Hi" })),
        ("/v1/agents/desk/calls", json!({ "input": "Hi" })),
        ("/v1/threads/t/messages", json!({ "name": "any" })),
    ] {
        assert_eq!(
            refusal(rig.keyless(Method::POST, path).bearer_auth(&key).json(&body)).await?,
            "403 forbidden"
        );
    }
    Ok(())
}
