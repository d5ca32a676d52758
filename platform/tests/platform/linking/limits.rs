//! Codes expire, and guesses and requests are limited.

use super::*;

#[tokio::test]
async fn a_code_expires_after_ten_minutes() -> Result<()> {
    let rig = desk().await?;
    let code = code_by_phone(&rig).await?;
    rig.advance(10 * MINUTE).await?;
    assert_has(&verdict(&rig, &code).await?, "has expired");
    assert_eq!(addresses(&rig).await?, json!([]));
    assert_secret(&rig, &code).await?;

    rig.advance(2 * DAY).await?;
    assert_eq!(by_phone(&rig, "recall").await?, "Nothing.");
    rig.ask("web", "Order 424242").await?;
    assert_has(&rig.last_told().words, "Order 424242");
    let code = code_by_phone(&rig).await?;
    rig.advance(9 * MINUTE).await?;
    assert_has(&verdict(&rig, &code).await?, "now linked");
    Ok(())
}

#[tokio::test]
async fn five_wrong_guesses_end_a_code_in_one_message_or_in_many() -> Result<()> {
    let rig = desk().await?;
    let code = code_by_phone(&rig).await?;
    let guesses: Vec<_> = (1..=5).map(|step| other_than(&code, step)).chain([code.clone()]).collect();
    assert_has(&verdict(&rig, &guesses.join(", ")).await?, "needs a new one");
    assert_has(&rig.last_told().words, &["[code]"; 6].join(", "));
    assert_has(&verdict(&rig, &code).await?, "Nothing was linked");

    for (wrong, linked) in [(5, json!([])), (4, json!([ANA]))] {
        let code = code_by_phone(&rig).await?;
        for step in 1..=wrong {
            assert_has(&verdict(&rig, &other_than(&code, step)).await?, "a wrong code");
        }
        rig.ask("web", &code).await?;
        assert_eq!(addresses(&rig).await?, linked);
    }
    Ok(())
}

#[tokio::test]
async fn codes_are_limited_for_each_user_for_each_address_and_in_all() -> Result<()> {
    let rig = desk_with(&format!("[limits]\ncodes_per_hour = 6\n{MAIL}")).await?;
    for thread in ["two", "three"] {
        rig.ask(thread, "recall").await?;
    }
    let statuses = async |thread, addresses: &[&str]| -> Result<Vec<u16>> {
        let mut statuses = Vec::new();
        for address in addresses {
            statuses.push(send(request_code(&rig, thread, address)).await?.0);
        }
        Ok(statuses)
    };
    assert_eq!(statuses("web", &[MAILBOX, MAILBOX, MAILBOX, "ben@example.org"]).await?, [202, 202, 202, 429]);
    assert_eq!(statuses("two", &[MAILBOX, MAILBOX, "ana+more@example.org"]).await?, [202, 202, 429]);
    assert_eq!(statuses("three", &["ben@example.org"; 3]).await?, [202, 429, 429]);
    assert_has(&rig.ask("web", "link eve@example.org").await?, "too many codes");
    let notices = rig.list("/v1/notices").await?;
    assert_eq!(notices.len(), 1, "{notices:?}");
    assert_has(text(&notices[0]["message"]), "codes_per_hour");

    rig.settle().await?;
    rig.advance(HOUR).await?;
    assert_eq!(statuses("web", &[MAILBOX, "ben@example.org"]).await?, [429, 202]);
    assert_eq!(rig.email("desk")?.received(MAILBOX).len(), 5);
    Ok(())
}

#[tokio::test]
async fn a_request_that_does_not_fit_is_refused() -> Result<()> {
    let rig = desk().await?;
    for address in ["", "555 0101", "US.123", MAILBOX] {
        assert_eq!(refusal(request_code(&rig, "web", address)).await?, "400 invalid_request", "{address}");
    }
    assert_eq!(refusal(request_code(&rig, "none", ANA)).await?, "404 thread_not_found");
    rig.terminate("web").await?;
    assert_eq!(refusal(request_code(&rig, "web", ANA)).await?, "409 thread_terminated");
    let error = Rig::with_config(app(), "[phrases]\nlink_code = 'Hello.'").await.err().ok_or("it started")?;
    assert_has(&error.to_string(), "needs {code}");
    Ok(())
}

#[tokio::test]
async fn what_two_users_have_spent_adds_up_when_they_are_linked() -> Result<()> {
    let rig = desk_with(&format!("[budgets.user]\ntokens = 100000\n{WHATSAPP}")).await?;
    for _ in 0..2 {
        let usage = json!({ "prompt_tokens": 10, "completion_tokens": 55_000 });
        rig.model().responds(answers::metered("Noted.", usage));
    }
    rig.ask("web", "Hello.").await?;
    by_phone(&rig, "Hello.").await?;
    let path = format!("/v1/users/{}/addresses", user_of(&rig, "web").await?);
    ok(rig.post(&path).json(&json!({ "address": ANA }))).await?;
    assert_has(&by_phone(&rig, "Hello.").await?, "reached my limit");
    Ok(())
}
