use super::*;

#[tokio::test]
async fn a_session_outlasts_a_restart_and_ends_by_signing_out_or_with_time() -> Result<()> {
    let mut rig = desk_with("").await?;
    let first = rig.member("Ana", "staff").await?;
    let second = Member::from_answer(rig.sign_in(" ANA@clinic.example", PASSWORD, None)).await?;
    rig.crash_and_restart().await?;
    let own = ok(second.get(&rig, "/v1/session")).await?;
    assert_eq!([&own["name"], &own["email"], &own["role"]], ["Ana", ANA, "staff"]);
    assert!(!own.to_string().contains("argon2"));

    ok(second.request(&rig, Method::DELETE, "/v1/session")).await?;
    assert_eq!(refusal(second.get(&rig, "/v1/threads")).await?, "401 unauthorized");
    rig.skip(DAY * 13);
    assert!(first.is_signed_in(&rig).await?);
    rig.skip(DAY);
    assert!(!first.is_signed_in(&rig).await?);
    Ok(())
}

#[tokio::test]
async fn a_refusal_does_not_tell_who_has_an_account() -> Result<()> {
    let rig = desk_with("").await?;
    rig.member("Ana", "staff").await?;
    rig.invite("Invited", "staff").await?;
    let wrong = send(rig.sign_in(ANA, "", None)).await?;
    assert_eq!((wrong.0, text(&wrong.1["code"])), (401, "wrong_credentials"));
    for email in ["nobody@clinic.example", "invited@clinic.example", "", "\0"] {
        assert_eq!(send(rig.sign_in(email, PASSWORD, None)).await?, wrong);
    }
    assert_eq!(refusal(rig.sign_in(ANA, &"x".repeat(9000), None)).await?, "413 too_large");
    Ok(())
}

#[tokio::test]
async fn the_cookie_is_hidden_from_scripts_and_is_secure_behind_https() -> Result<()> {
    for (config, start, end) in [
        ("", "deskbell_session=", "; HttpOnly; SameSite=Strict"),
        (
            "public_url = 'https://desk.clinic.example'",
            "__Host-deskbell_session=",
            "; HttpOnly; SameSite=Strict; Secure",
        ),
    ] {
        let rig = desk_with(config).await?;
        assert!(rig.member("Ana", "staff").await?.is_signed_in(&rig).await?);
        let response = rig.sign_in(ANA, PASSWORD, None).send().await?;
        let cookie = response.headers()["set-cookie"].to_str()?;
        assert!(cookie.starts_with(start) && cookie.ends_with(end), "{cookie}");
    }
    Ok(())
}

#[tokio::test]
async fn another_site_can_neither_use_a_session_nor_start_one() -> Result<()> {
    let rig = desk_with("").await?;
    let ana = rig.member("Ana", "staff").await?;
    let (path, body) = ("/v1/agents/desk/chat", json!({ "message": "Hi" }));
    let as_a_form = rig.keyless(Method::POST, path).header("cookie", &ana.cookie).json(&body);
    assert_eq!(refusal(as_a_form).await?, "403 cross_site");
    for (name, value) in [
        ("origin", "https://other.example"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ] {
        for request in [
            ana.post(&rig, path, body.clone()),
            ana.get(&rig, "/v1/threads"),
            rig.sign_in(ANA, PASSWORD, None),
        ] {
            assert_eq!(refusal(request.header(name, value)).await?, "403 cross_site");
        }
    }
    assert_eq!(rig.list("/v1/threads").await?.len(), 0);
    ok(ana.post(&rig, path, body.clone()).header("origin", rig.url()?)).await?;
    ok(ana.post(&rig, path, body).header("sec-fetch-site", "same-origin")).await.map(drop)
}

#[tokio::test]
async fn guesses_at_one_account_are_limited_from_anywhere_also_when_they_come_at_once() -> Result<()> {
    let rig = desk_with("").await?;
    let ana = rig.member("Ana", "staff").await?;
    for _ in 0..11 {
        ok(rig.sign_in(ANA, PASSWORD, None)).await?;
    }
    let guess = |number| {
        refusal(rig.sign_in(ANA, "wrong", None).header("x-forwarded-for", format!("192.0.2.{number}")))
    };
    let answers = futures_util::future::try_join_all((0..14).map(guess)).await?;
    assert_eq!(answers.iter().filter(|answer| *answer == "401 wrong_credentials").count(), 10);
    assert_eq!(refusal(rig.sign_in(ANA, PASSWORD, None)).await?, "429 rate_limited");
    assert_eq!(rig.sign_in(ANA, PASSWORD, None).send().await?.headers()["retry-after"], "900");

    ok(rig.redeem(&rig.reset_link(&ana, json!({})).await?, NEW_PASSWORD, None)).await?;
    rig.skip(HOUR / 4);
    ok(rig.sign_in(ANA, NEW_PASSWORD, None)).await.map(drop)
}

#[tokio::test]
async fn guesses_from_one_address_are_limited_and_only_a_trusted_proxy_names_it() -> Result<()> {
    for (config, from_elsewhere) in
        [("", "401 wrong_credentials"), ("trusted_proxies = ['10.0.0.0/8']", "429 rate_limited")]
    {
        let rig = desk_with(config).await?;
        let guess = |number: u8, from: String| {
            refusal(
                rig.sign_in(&format!("{number}@clinic.example"), "wrong", None)
                    .header("x-forwarded-for", from),
            )
        };
        for number in 0..=30 {
            let answer = guess(number, format!("192.0.2.{number}, 2001:db8::{number}")).await?;
            assert_eq!(answer, if number < 30 { "401 wrong_credentials" } else { "429 rate_limited" });
        }
        assert_eq!(guess(31, "192.0.2.200".into()).await?, from_elsewhere);
    }
    Ok(())
}

#[tokio::test]
async fn a_new_password_needs_the_old_one_and_ends_other_sessions_and_links() -> Result<()> {
    let rig = desk_with("").await?;
    let (here, elsewhere) =
        (rig.member("Ana", "staff").await?, Member::from_answer(rig.sign_in(ANA, PASSWORD, None)).await?);
    let link = rig.reset_link(&here, json!({})).await?;
    let change = |current, password| {
        here.post(&rig, "/v1/session/password", json!({ "current": current, "password": password }))
    };
    assert_eq!(refusal(change("wrong", NEW_PASSWORD)).await?, "403 wrong_password");
    assert_eq!(refusal(change(PASSWORD, "short")).await?, "400 invalid_request");
    assert!(elsewhere.is_signed_in(&rig).await?);

    ok(change(PASSWORD, NEW_PASSWORD)).await?;
    assert_eq!((here.is_signed_in(&rig).await?, elsewhere.is_signed_in(&rig).await?), (true, false));
    assert_eq!(refusal(rig.redeem(&link, PASSWORD, None)).await?, "410 link_used");
    assert_eq!(refusal(rig.sign_in(ANA, PASSWORD, None)).await?, "401 wrong_credentials");
    ok(rig.sign_in(ANA, NEW_PASSWORD, None)).await.map(drop)
}

#[tokio::test]
async fn a_stream_ends_with_its_session_or_its_key() -> Result<()> {
    let rig = desk_with("").await?;
    rig.ask("t", "Hi").await?;
    let (ana, (id, key)) = (rig.member("Ana", "staff").await?, rig.scoped_key("read").await?);
    let path = "/v1/threads/t/events";
    let mut streams = [
        Events::open(ana.get(&rig, path)).await?,
        Events::open(rig.keyless(Method::GET, path).bearer_auth(key)).await?,
    ];
    rig.skip(HOUR);
    rig.ask("t", "Still there?").await?;
    for stream in &mut streams {
        stream.until("turn.done").await?;
        stream.until("turn.done").await?;
    }
    ok(rig.deletion(&format!("/v1/staff/{}", ana.id))).await?;
    ok(rig.deletion(&format!("/v1/keys/{id}"))).await?;
    rig.skip(Duration::from_secs(3));
    for stream in streams {
        assert_eq!(stream.rest().await?.len(), 0);
    }
    Ok(())
}
