//! Tokens: anonymous ones, and those for which the site vouches.

use std::time::UNIX_EPOCH;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};

use super::*;

const SECRET: &str = "a secret of thirty-two characters";

fn jwt(alg: &str, secret: &str, claims: &Value) -> Result<String> {
    let signed = [&json!({ "alg": alg, "typ": "JWT" }), claims]
        .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes())?.chain_update(&signed);
    Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(mac.finalize().into_bytes())))
}

fn in_an_hour(rig: &Rig) -> Result<u64> {
    Ok((rig.now() + HOUR).duration_since(UNIX_EPOCH)?.as_secs())
}

#[tokio::test]
async fn a_token_is_renewed_until_it_lapses() -> Result<()> {
    let rig = rig_with(echo(), "token_time = '2d'").await?;
    let first = Visitor::new(&rig).await?;
    first.say("old", "hi").await?;
    let thread = first.say("new", "hi").await?;
    rig.advance(DAY).await?;
    let renewal = ok(token_request(&rig, json!({ "token": first.token }))).await?;
    assert_eq!(renewal["thread_id"], thread);
    let renewed = Visitor { rig: &rig, token: text(&renewal["token"]).to_owned() };

    rig.advance(DAY).await?;
    let path = format!("/v1/threads/{thread}/messages");
    assert_eq!(refusal(first.get(&path)).await?, "401 unauthorized");
    ok(renewed.get(&path)).await?;
    let afresh = Visitor::with(&rig, json!({ "token": first.token })).await?;
    assert_eq!(refusal(afresh.get(&path)).await?, "404 thread_not_found");
    Ok(())
}

#[tokio::test]
async fn a_token_with_anothers_claims_is_refused() -> Result<()> {
    let rig = rig_with(echo(), "").await?;
    let (ana, eve) = (Visitor::new(&rig).await?, Visitor::new(&rig).await?);
    let ((claims, _), (_, signature)) =
        ana.token.split_once('.').zip(eve.token.split_once('.')).ok_or("no dot")?;
    for token in [format!("{claims}.{signature}"), format!("{claims}."), claims.to_owned(), "dbv_.".into()] {
        assert_eq!(refusal(Visitor { rig: &rig, token }.message("t", "hi")).await?, "401 unauthorized");
    }
    Ok(())
}

#[tokio::test]
async fn a_signed_in_visitor_is_the_apps_user_for_as_long_as_the_site_says() -> Result<()> {
    let rig = rig_with(echo(), &format!("secret = '{SECRET}'")).await?;
    ok(rig.chat_request(json!({ "message": "hi", "thread_id": "in-app", "user": "patient-7" }))).await?;
    let claims = json!({ "sub": "patient-7", "exp": in_an_hour(&rig)?, "name": "Ana", "language": "pt" });
    let request = json!({ "signed": jwt("HS256", SECRET, &claims)? });
    let ana = Visitor::with(&rig, request.clone()).await?;
    let thread = text(&send(ana.post("/v1/agents/desk/threads", json!({}))).await?.1["id"]).to_owned();

    let users = column(&rig.list("/v1/threads").await?, "user_id");
    assert_eq!(users[0], users[1]);
    let user = ok(rig.get(&format!("/v1/users/{}", text(&users[0])))).await?;
    assert_eq!([&user["name"], &user["language"]], ["Ana", "pt"]);
    assert_eq!(refusal(ana.get("/v1/threads/in-app/messages")).await?, "404 thread_not_found");
    assert_eq!(ok(token_request(&rig, request)).await?["thread_id"], thread, "on another device");
    let renewal = ok(token_request(&rig, json!({ "token": ana.token }))).await?;
    assert_eq!(renewal["thread_id"], Value::Null, "only the site renews it");

    ana.say(&thread, "hi").await?;
    let mut live = Events::open(ana.get(&format!("/v1/threads/{thread}/events"))).await?;
    live.until("turn.done").await?;
    rig.advance(HOUR).await?;
    assert_eq!(refusal(ana.message("t", "hi")).await?, "401 unauthorized");
    rig.ask(&thread, "after the token").await?;
    assert!(live.rest().await?.iter().all(|event| event["name"] != "message"));
    Ok(())
}

#[tokio::test]
async fn a_sites_token_that_is_forged_or_stale_is_refused() -> Result<()> {
    let rig = rig_with(echo(), &format!("secret = '{SECRET}'\nanonymous = false")).await?;
    let exp = in_an_hour(&rig)?;
    let good = json!({ "sub": "patient-7", "exp": exp });
    for (signed, cause) in [
        (jwt("HS256", "another secret", &good)?, "not signed with"),
        (jwt("none", SECRET, &good)?, "not HS256"),
        (jwt("HS256", SECRET, &json!({ "sub": "patient-7" }))?, "`exp`"),
        (jwt("HS256", SECRET, &json!({ "sub": "patient-7", "exp": exp - 3601 }))?, "expired"),
        (jwt("HS256", SECRET, &json!({ "sub": "patient-7", "exp": exp, "nbf": exp - 1 }))?, "not valid yet"),
        ("words".into(), "not a JWT"),
    ] {
        assert_has(&detail(401, token_request(&rig, json!({ "signed": signed }))).await?, cause);
    }
    assert_has(&detail(401, token_request(&rig, json!({}))).await?, "signed in");
    let nameless = jwt("HS256", SECRET, &json!({ "sub": "", "exp": exp }))?;
    assert_eq!(refusal(token_request(&rig, json!({ "signed": nameless }))).await?, "400 invalid_request");
    ok(token_request(&rig, json!({ "signed": jwt("HS256", SECRET, &good)? }))).await.map(drop)
}
