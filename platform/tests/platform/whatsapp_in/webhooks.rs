//! What is refused, what is kept for staff, and what is dropped as a duplicate.

use super::*;

#[tokio::test]
async fn the_handshake_gives_the_bare_challenge_only_for_the_right_token() -> Result<()> {
    let line = Line::start(echo(), "").await?;
    let get = |query: &str| line.keyless(Method::GET, &format!("/webhooks/whatsapp/main?{query}"));

    let answer =
        get("hub.mode=subscribe&hub.verify_token=verify-token&hub.challenge=%3Cb%3E1").send().await?;
    assert_eq!((answer.status().as_u16(), answer.headers()["content-type"].to_str()?), (200, "text/plain"));
    assert_eq!(answer.text().await?, "<b>1");
    for query in [
        "hub.mode=subscribe&hub.verify_token=app-secret&hub.challenge=1",
        "hub.mode=subscribe&hub.verify_token=&hub.challenge=1",
        "hub.mode=unsubscribe&hub.verify_token=verify-token&hub.challenge=1",
        "hub.mode=subscribe&hub.verify_token=verify-token",
        "",
    ] {
        assert_eq!(refusal(get(query)).await?, "403 invalid_signature", "{query}");
    }
    assert_eq!(
        refusal(line.keyless(Method::GET, "/webhooks/whatsapp/other")).await?,
        "404 channel_not_found"
    );
    Ok(())
}

#[tokio::test]
async fn a_forged_or_oversized_webhook_stores_nothing() -> Result<()> {
    let line = Line::start(echo(), "").await?;
    let plain = envelope(&[json!({ "messages": [line.item(ANA, 0, words("Café"))] })]);
    let body = plain.replace('é', "\\u00e9");
    let right = signature("app-secret", body.as_bytes());

    assert_eq!(refusal(line.unsigned(body.clone())).await?, "401 invalid_signature");
    for wrong in [
        &signature("verify-token", body.as_bytes()),
        &signature("app-secret", plain.as_bytes()),
        &right[..right.len() - 2],
        &right["sha256=".len()..],
        "sha256=",
        "sha256=no hex",
    ] {
        let request = line.unsigned(body.clone()).header("x-hub-signature-256", wrong);
        assert_eq!(refusal(request).await?, "401 invalid_signature", "{wrong}");
    }
    assert_eq!(refusal(line.signed(body.clone() + &" ".repeat(4_000_000))).await?, "413 too_large");
    assert_eq!((line.notices().await?, line.threads("id").await?), (vec![], vec![]));

    assert_eq!(line.meta().post(body.as_bytes()).await?, 200);
    line.settle().await?;
    assert_eq!(line.phone(ANA), ["re: Café"]);
    Ok(())
}

/// The content of the file that a notice names.
async fn kept(line: &Line, notice: &str) -> Result<Vec<u8>> {
    let (_, path) = notice.split_once("It is kept at ").ok_or(notice)?;
    Ok(line.get(path.trim_end_matches('.')).send().await?.error_for_status()?.bytes().await?.into())
}

#[tokio::test]
async fn a_signed_webhook_that_cannot_be_read_is_kept_for_staff_once() -> Result<()> {
    let line = Line::start(echo(), "").await?;
    let deep = "[".repeat(10_000);
    let bodies: [&[u8]; 7] = [b"", b"{\"entry\":[", b"\xff\x00\\", b"null", b"[1]", b"{}", deep.as_bytes()];
    for (index, body) in bodies.into_iter().enumerate() {
        for _ in 0..2 {
            assert_eq!(line.signed(body).send().await?.status(), 200);
        }
        let notices = line.notices().await?;
        assert_eq!((notices.len(), kept(&line, &notices[index]).await?), (index + 1, body.to_vec()));
    }
    assert_eq!(line.threads("id").await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn an_error_that_meta_reports_again_days_later_is_shown_again() -> Result<()> {
    let line = Line::start(echo(), "").await?;
    for wait in [Duration::ZERO, Duration::ZERO, 2 * DAY] {
        line.advance(wait).await?;
        line.deliver(json!({ "errors": [{ "code": 130_429, "title": "Rate limit hit" }] })).await?;
    }
    let notices = line.notices().await?;
    assert!(notices.len() == 2 && notices.iter().all(|notice| notice.contains("130429")), "{notices:?}");
    Ok(())
}

#[tokio::test]
async fn a_broken_item_never_costs_its_neighbours() -> Result<()> {
    let line = Line::start(echo(), "").await?;
    // The simulator cannot read what is not JSON, so each window is opened beforehand.
    line.write(BEN, "Hello").await?;
    let of_ben = |item| line.item(BEN, 0, item);
    // With no reply, it is kept for staff.
    let cases = [
        (of_ben(json!({ "type": "text" })), Some("[a message of the type text that cannot be read]")),
        (of_ben(words(" ")), Some("[a message of the type text that cannot be read]")),
        (
            of_ben(of_type("hologram", json!({}))),
            Some("[a message of the type hologram that cannot be read]"),
        ),
        (of_ben(of_type("image", json!([1]))), Some("[a message of the type image that cannot be read]")),
        (of_ben(json!({ "type": 7, "context": "x", "errors": 1 })), Some("[a message that cannot be read]")),
        (of_ben(words("Half: HALF")), Some("Half: \u{FFFD}")),
        (of_ben(words("a\0b")), Some("a\0b")),
        (with(of_ben(words("When?")), "timestamp", json!({})), Some("When?")),
        (with(of_ben(words("Soon")), "timestamp", i64::MAX), Some("Soon")),
        (line.item("", 0, words("From nobody")), None),
        (line.item("not\0a-number", 0, words("Hi")), None),
        (with(of_ben(words("Hi")), "id", "wamid.\0"), None),
        (with(of_ben(words("Hi")), "id", Value::Null), None),
        (of_ben(json!({ "type": "reaction" })), None),
        (of_ben(of_type("system", json!({ "type": "something_new" }))), None),
        (json!("text"), None),
        (json!(null), None),
    ];
    let (mut answered, mut for_staff) = (1, 0);
    for (index, (broken, reply)) in cases.into_iter().enumerate() {
        let neighbour = format!("12025550{}", 200 + index);
        let messages = [
            line.item(&neighbour, 0, words("Before")),
            broken.clone(),
            line.item(&neighbour, 0, words("After")),
        ];
        let contacts = json!([7, { "wa_id": BEN, "profile": { "name": "Be\0n HALF" } }]);
        let body = line.meta().envelope(json!({ "contacts": contacts, "messages": messages }));
        line.write(&neighbour, "Hello").await?;
        assert_eq!(line.meta().post(body.replace("HALF", "\\ud83d").as_bytes()).await?, 200);
        line.settle().await?;

        assert_eq!(line.phone(&neighbour)[1..], ["re: Before", "re: After"], "{broken}");
        (answered, for_staff) =
            (answered + usize::from(reply.is_some()), for_staff + usize::from(reply.is_none()));
        assert_eq!((line.phone(BEN).len(), line.notices().await?.len()), (answered, for_staff), "{broken}");
        if let Some(reply) = reply {
            let messages = line.log("messages").await?;
            assert_eq!(messages[messages.len() - 2]["content"], reply);
        }
    }
    assert_eq!(line.user(0).await?["channels"][0]["name"], "Ben \u{FFFD}");
    Ok(())
}

#[tokio::test]
async fn wrong_shapes_at_any_level_leave_the_rest_of_the_batch() -> Result<()> {
    let line = Line::start(echo(), "").await?;
    line.write(ANA, "Hello").await?;
    let lone = json!({ "value": { "messages": line.item(ANA, 0, words("Not in a list")), "statuses": 1 } });
    let entries = json!([null, { "changes": "x" }, { "changes": [{ "field": "account_update" }, lone] }]);

    assert_eq!(line.signed(json!({ "entry": entries }).to_string()).send().await?.status(), 200);

    assert_eq!(line.notices().await?.len(), 4);
    assert_eq!(line.phone(ANA), ["re: Hello", "re: Not in a list"]);
    Ok(())
}

#[tokio::test]
async fn a_duplicate_is_dropped_in_its_batch_at_once_after_a_crash_and_after_a_month() -> Result<()> {
    let mut line = Line::start(echo(), "").await?;
    let item = line.item(ANA, 0, words("Once"));
    let lists = json!({ "messages": [item, item] });

    futures_util::future::try_join_all((0..4).map(|_| line.deliver(lists.clone()))).await?;
    line.settle().await?;
    for downtime in [Duration::ZERO, 31 * DAY] {
        line.go_down_for(downtime).await?;
        line.deliver(lists.clone()).await?;
        line.settle().await?;
    }

    assert_eq!(column(&line.log("messages").await?, "content"), json!(["Once", "re: Once"]));
    assert_eq!(line.phone(ANA), ["re: Once"]);
    Ok(())
}

#[tokio::test]
async fn a_batch_is_taken_in_the_order_in_which_it_was_written() -> Result<()> {
    let line = Line::start(echo(), "").await?;
    let messages = [(1, "Three"), (9, "One"), (5, "Two")].map(|(age, body)| line.item(ANA, age, words(body)));
    line.deliver(json!({ "messages": messages })).await?;
    line.settle().await?;

    assert_eq!(line.phone(ANA), ["re: One", "re: Two", "re: Three"]);
    Ok(())
}

#[tokio::test]
async fn one_webhook_serves_each_number_of_its_app_and_no_other() -> Result<()> {
    let app = echo().agent(chat_agent("shop", async |_: Turn| Ok(Reply::new("The shop."))));
    let (shop, foreign) = (table("shop", 2).replace("'desk'", "'shop'"), table("foreign", 3));
    let line = Line::start(app, &(shop + &foreign.replace("app-secret", "another-secret"))).await?;
    let change = |id: Value| json!({ "metadata": { "phone_number_id": id }, "messages": [line.item(ANA, 0, words("Hello"))] });

    let changes = [json!("1"), json!("2"), json!("3"), json!("4"), json!(5)].map(change);
    assert_eq!(line.signed(envelope(&changes)).send().await?.status(), 200);
    line.settle().await?;

    assert_eq!(line.threads("channel").await?, ["whatsapp.main", "whatsapp.shop"]);
    assert_eq!(line.threads("agent").await?, ["desk", "shop"]);
    assert_eq!(line.user(0).await?, line.user(1).await?);
    let notices = line.notices().await?;
    let strays: Vec<_> = notices.iter().filter(|notice| notice.contains("which no channel has")).collect();
    assert_eq!(strays.len(), 3, "{notices:?}");
    assert!(String::from_utf8(kept(&line, strays[0]).await?)?.contains("Hello"));
    Ok(())
}

#[tokio::test]
async fn a_large_batch_shares_its_commits_and_keeps_its_order() -> Result<()> {
    let line = Line::start(echo(), "").await?;
    let senders: Vec<_> = (0..6).map(|index| format!("1202555020{index}")).collect();
    let messages: Vec<_> =
        (0..60).map(|index| line.item(&senders[index % 6], 0, words(&(index / 6).to_string()))).collect();
    line.deliver(json!({ "messages": messages })).await?;
    line.settle().await?;
    for sender in &senders {
        assert_eq!(line.phone(sender), (0..10).map(|index| format!("re: {index}")).collect::<Vec<_>>());
    }

    // All that one commit stores has one time.
    line.deliver(json!({ "messages": (0..120).collect::<Vec<_>>() })).await?;
    let mut times: Vec<_> =
        line.list("/v1/notices").await?.into_iter().map(|mut notice| notice["timestamp"].take()).collect();
    assert_eq!(times.len(), 120);
    times.dedup();
    assert!(times.len() <= 3, "{times:?}");
    Ok(())
}
