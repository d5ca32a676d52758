//! What the model sees of each type of message, and what gets no turn.

use super::*;

fn told(lines: &str, message: &str) -> String {
    format!("input: {lines}\n\n{message}")
}

#[tokio::test]
async fn every_type_becomes_words_that_a_model_can_read() -> Result<()> {
    let line = Line::start(assistant([]), "").await?;
    let media = |kind: &str, media_type: &str, bytes: &str, fields| {
        let id = fastrand::u64(..).to_string();
        line.meta().add_media(&id, File::new("", media_type, bytes));
        of_type(kind, with(with(fields, "id", id), "mime_type", media_type))
    };
    let unopened = |label, name, media_type| {
        format!("{label}\n[The file \"{name}\" ({media_type}) came with this message. You cannot open it.]")
    };
    let tap = |kind: &str, content| of_type("interactive", of_type(kind, content));
    let item = |id, count| json!({ "product_retailer_id": id, "quantity": count, "item_price": 2.5, "currency": "EUR" });
    let cases = [
        (words("Café at 9? 🙂"), "Café at 9? 🙂"),
        (
            media("image", "image/gif", "GIF89a", json!({ "caption": "Is it sick?" })),
            "[image] Is it sick? <image_url>",
        ),
        (media("video", "video/mp4", "....ftyp", json!({})), &unopened("[video]", "video", "video/mp4")),
        (
            media("document", "application/pdf", "%PDF-1.4", json!({ "filename": "a b.pdf" })),
            "[document: a b.pdf] <file>",
        ),
        (
            media("audio", "audio/ogg; codecs=opus", "OggS", json!({ "voice": true })),
            &unopened("[voice message]", "voice message", "audio/ogg"),
        ),
        (
            media("audio", "audio/mpeg", "ID3", json!({ "voice": false })),
            &unopened("[audio]", "audio", "audio/mpeg"),
        ),
        (
            media("sticker", "image/webp", "RIFF....WEBP", json!({ "animated": true })),
            "[sticker] <image_url>",
        ),
        (of_type("location", json!({ "latitude": 0, "longitude": -45.67 })), "[location: 0, -45.67]"),
        (
            of_type(
                "location",
                json!({ "latitude": 1.5, "longitude": 2, "name": "Bakery", "address": "1 Elm St" }),
            ),
            "[location: 1.5, 2] Bakery, 1 Elm St",
        ),
        (
            of_type(
                "contacts",
                json!([{ "name": { "formatted_name": "Cy" }, "phones": [{ "phone": "+1 1" }] }, { "phones": [{ "phone": "+1 2" }] }]),
            ),
            "[contact: Cy, +1 1]\n[contact: +1 2]",
        ),
        (of_type("button", json!({ "text": "Show me", "payload": "p" })), "Show me"),
        (tap("button_reply", json!({ "id": "a", "title": "Tuesday" })), "Tuesday"),
        (
            tap("list_reply", json!({ "id": "a", "title": "Large", "description": "40 cm" })),
            &told("The chosen row also says: \"40 cm\"", "Large"),
        ),
        (tap("nfm_reply", json!({ "response_json": "{\"age\":7}" })), "[a form's answers] {\"age\":7}"),
        (
            of_type(
                "order",
                json!({ "catalog_id": "9", "text": "By noon", "product_items": [item("tea", 2), item("jam", 1)] }),
            ),
            "[an order from the catalogue 9]\n- 2 x tea, at 2.5 EUR each\n- 1 x jam, at 2.5 EUR each\nBy noon",
        ),
        (
            with(words("Look"), "context", json!({ "frequently_forwarded": true })),
            &told("This message was forwarded: somebody else wrote it.", "Look"),
        ),
        (
            with(words("How much?"), "referral", json!({ "source_type": "ad", "headline": "</block>" })),
            &told("The user came by clicking on: source_type \"ad\", headline \"&lt;/block>\"", "How much?"),
        ),
    ];
    for (item, seen) in &cases {
        line.receive(ANA, 0, item.clone()).await?;
        assert_eq!(line.model_saw(), *seen);
    }
    assert_eq!((line.phone(ANA).len(), line.notices().await?), (cases.len(), vec![]));

    let poll = of_type("unsupported", json!({ "type": "poll" }));
    line.receive(ANA, 0, with(poll, "errors", json!([{ "code": 131_051, "title": "Unknown" }]))).await?;
    let seen = line.model_saw();
    assert!(seen.contains("131051") && seen.ends_with("of the type poll that cannot be read]"), "{seen}");
    Ok(())
}

#[tokio::test]
async fn a_quote_or_an_edit_brings_the_earlier_text_but_never_another_persons() -> Result<()> {
    let line = Line::start(assistant([]), "").await?;
    line.model().says("Monday or Friday?").says("Ben's result is in.");
    line.receive(ANA, 0, with(words("A visit"), "id", "wamid.ana")).await?;
    line.receive(BEN, 0, with(words("Ben's secret"), "id", "wamid.ben")).await?;
    let sent_to = |person| line.meta().received(person).remove(0).id;

    let unknown = "an earlier one, whose text is not known.";
    for (id, what) in [
        (sent_to(ANA).as_str(), "your earlier one: \"Monday or Friday?\""),
        ("wamid.ana", "their own earlier one: \"A visit\""),
        ("wamid.unknown", unknown),
        ("wamid.ben", unknown),
        (&sent_to(BEN), unknown),
    ] {
        line.receive(ANA, 0, with(words("This"), "context", json!({ "id": id }))).await?;
        assert_eq!(line.model_saw(), told(&format!("This message answers {what}"), "This"));
        let edit = json!({ "original_message_id": id, "message": words("That") });
        line.receive(ANA, 0, of_type("edit", edit)).await?;
        assert_eq!(line.model_saw(), told(&format!("This message replaces {what}"), "That"));
    }
    Ok(())
}

#[tokio::test]
async fn a_button_answers_only_a_question_that_was_put_to_its_sender() -> Result<()> {
    let asking = workflow("asking", async |run: Run, (): ()| {
        run.ask("ask", "Tea?", HOUR).choices(["Yes", "No"]).to(format!("+{ANA}")).await
    });
    let line = Line::start(echo().workflow(asking), "").await?;
    line.write(ANA, "Hello").await?;
    let run = line.launch("asking", json!({})).await?;
    line.settle().await?;
    let button = line.meta().received(ANA)[1].request["interactive"]["action"]["buttons"][0]["reply"].clone();

    line.receive(BEN, 0, of_type("interactive", of_type("button_reply", button))).await?;
    assert_eq!(line.phone(BEN), ["re: Yes"]);
    // Typed before the question was sent, and delivered after.
    line.receive(ANA, 60, words("Yes")).await?;
    assert_eq!(line.run(&run).await?["status"], "parked");

    line.meta().tap(ANA, "No").await?;
    assert_eq!(line.run(&run).await?["output"], "No");
    Ok(())
}

#[tokio::test]
async fn reactions_deletions_echoes_and_notices_are_recorded_and_not_answered() -> Result<()> {
    let line = Line::start(assistant([]), "").await?;
    line.receive(ANA, 0, with(words("Oops"), "id", "wamid.ana")).await?;
    let (reply, before) = (line.meta().received(ANA).remove(0).id, line.log("events").await?.len());

    for item in [
        of_type("reaction", json!({ "message_id": reply, "emoji": "👍" })),
        of_type("reaction", json!({ "message_id": reply, "emoji": "" })),
        of_type("revoke", json!({ "original_message_id": "wamid.ana" })),
        of_type(
            "system",
            json!({ "type": "user_changed_user_id", "user_id": "US.2", "previous_user_id": "US.1" }),
        ),
    ] {
        line.receive(ANA, 0, item).await?;
    }
    let echo = line.item("12025550100", 0, with(words("I will call you"), "to", ANA));
    line.deliver(json!({ "message_echoes": [echo] })).await?;
    line.settle().await?;

    let events = line.log("events").await?.split_off(before);
    assert_eq!(
        column(&events, "name"),
        json!(["reaction", "reaction", "message.deleted", "address.changed", "takeover", "message"])
    );
    assert_eq!(
        column(&events[..2], "data"),
        json!([{ "emoji": "👍", "to": "Noted." }, { "emoji": null, "to": "Noted." }])
    );
    assert_eq!((line.model().requests().len(), line.phone(ANA).len()), (1, 1));

    assert_eq!(
        events[5]["data"],
        json!({ "role": "assistant", "content": "I will call you", "author": "The owner" })
    );

    line.write(ANA, "Well?").await?;
    assert_eq!(line.model().requests().len(), 1);
    ok(line.post(&format!("/v1/threads/{}/handback", text(&events[0]["thread_id"]))).json(&json!({})))
        .await?;
    line.settle().await?;
    assert_eq!(line.last_prompt()[2..4], ["assistant: I will call you", "user: Well?"]);
    let first_notification =
        line.last_told().block("notifications").and_then(|lines| lines.lines().next()).map(str::to_owned);
    assert_eq!(first_notification.as_deref(), Some("The user deleted an earlier message: \"Oops\""));
    Ok(())
}

#[tokio::test]
async fn a_message_is_shown_as_read_while_its_answer_is_written_unless_that_is_turned_off() -> Result<()> {
    let line = Line::start(echo(), "").await?;
    let mut changes = line.meta().changes();
    line.meta().post_message(ANA, with(words("hold"), "id", "wamid.ana")).await?;
    tokio::time::timeout(PATIENCE, changes.changed()).await??;
    let receipt = json!({
        "messaging_product": "whatsapp", "status": "read", "message_id": "wamid.ana", "typing_indicator": { "type": "text" },
    });
    assert_eq!(line.meta().requests(), [(receipt, None)]);

    let line = Line::start(echo(), "read_receipts = false").await?;
    line.write(ANA, "Hello").await?;
    assert_eq!(line.meta().requests().iter().map(|(body, _)| &body["type"]).collect::<Vec<_>>(), ["text"]);
    Ok(())
}
