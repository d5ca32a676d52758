use super::*;

#[tokio::test]
async fn an_invitation_works_once_also_when_it_is_used_twice_at_once() -> Result<()> {
    let rig = desk_with("").await?;
    let link = rig.invite("Ana", "staff").await?;
    assert!(link.starts_with(&format!("{}/console#/reset/", rig.url()?)), "{link}");
    assert_eq!(column(&rig.list("/v1/staff").await?, "has_password"), json!([false]));
    assert_eq!(refusal(rig.redeem(&link, "short", None)).await?, "400 invalid_request");
    let (one, other) =
        tokio::try_join!(send(rig.redeem(&link, PASSWORD, None)), send(rig.redeem(&link, PASSWORD, None)))?;
    assert_eq!((one.0.min(other.0), one.0.max(other.0)), (200, 410));
    assert_eq!(column(&rig.list("/v1/staff").await?, "has_password"), json!([true]));

    let late = rig.invite("Bo", "staff").await?;
    rig.skip(DAY * 3);
    assert_eq!(refusal(rig.redeem(&late, PASSWORD, None)).await?, "410 link_used");
    Ok(())
}

#[tokio::test]
async fn names_and_emails_are_checked() -> Result<()> {
    let rig = desk_with("").await?;
    rig.invite("Ana", "staff").await?;
    assert_eq!(refusal(rig.invitation("ANA", "admin")).await?, "409 email_taken");
    let long = "x".repeat(201);
    for (name, email) in [
        (" ", "a@b.example"),
        ("A\nB", "a@b.example"),
        (&long, "a@b.example"),
        ("A", "a"),
        ("A", "A <a@b.example>"),
    ] {
        let request = rig.post("/v1/staff").json(&json!({ "name": name, "email": email, "role": "staff" }));
        assert_eq!(refusal(request).await?, "400 invalid_request", "{name} {email}");
    }
    assert_eq!(refusal(rig.invitation("Bo", "owner")).await?, "400 invalid_request");
    assert_eq!(refusal(rig.post("/v1/staff/x/reset").json(&json!({}))).await?, "404 account_not_found");
    Ok(())
}

#[tokio::test]
async fn a_new_role_ends_the_sessions_and_a_new_name_does_not() -> Result<()> {
    let rig = desk_with("").await?;
    let ana = rig.member("Ana", "staff").await?;
    let edit = |body| ok(rig.post(&format!("/v1/staff/{}", ana.id)).json(&body));
    edit(json!({ "name": "Ana Silva", "role": "staff" })).await?;
    assert_eq!(ok(ana.get(&rig, "/v1/session")).await?["name"], "Ana Silva");
    edit(json!({ "role": "admin" })).await?;
    assert!(!ana.is_signed_in(&rig).await?);
    assert_eq!(ok(rig.sign_in(ANA, PASSWORD, None)).await?["role"], "admin");
    Ok(())
}

#[tokio::test]
async fn the_last_admin_stays_also_when_two_go_at_once() -> Result<()> {
    let rig = desk_with("").await?;
    let ana = rig.member("Ana", "admin").await?;
    let link = rig.invite("Bo", "admin").await?;
    let demote = |id: &str| rig.post(&format!("/v1/staff/{id}")).json(&json!({ "role": "staff" }));
    let remove = |id: &str| rig.deletion(&format!("/v1/staff/{id}"));
    assert_eq!(refusal(demote(&ana.id)).await?, "409 last_admin");
    assert_eq!(refusal(remove(&ana.id)).await?, "409 last_admin");

    let bo = Member::from_answer(rig.redeem(&link, PASSWORD, None)).await?;
    let (one, other) = tokio::try_join!(send(demote(&ana.id)), send(remove(&bo.id)))?;
    assert_eq!((one.0.min(other.0), one.0.max(other.0)), (200, 409));
    assert_eq!(rig.list("/v1/staff").await?.iter().filter(|account| account["role"] == "admin").count(), 1);
    Ok(())
}
