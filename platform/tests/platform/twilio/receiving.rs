//! Twilio's webhook: its signature, its messages and its opt-out words.

use deskbell_platform::testing::ScriptedModel;
use reqwest::Method;
use sha2::{Digest, Sha256};

use super::stand_in::sign;
use super::*;

const PATH: &str = "/webhooks/twilio/sms";

#[test]
fn the_stand_in_signs_as_twilio_does() {
    let fields = [("From", ANA), ("Body", "café ok")];
    assert_eq!(sign("test-token", "https://bot.example.com/twilio", &fields), "GAZULIBT03SP1mGmY0BI0u/s8FA=");
}

#[tokio::test]
async fn the_signature_covers_the_public_address_and_every_field() -> Result<()> {
    for (public_url, with_port, other_port) in [
        ("https://desk.example", "https://desk.example:443", "https://desk.example:8443"),
        ("https://desk.example:8443", "https://desk.example:8443", "https://desk.example:443"),
    ] {
        let desk = Exchange::with(echo(), |config| config.replace(PUBLIC_URL, public_url)).await?;
        let fields = [
            ("From", ANA),
            ("MessageSid", "SM1"),
            ("Body", "café ok+"),
            ("New", "b"),
            ("New", "a"),
            ("New", "b"),
            ("Empty", ""),
        ];
        let (path, url) = (format!("{PATH}?a=%2B"), format!("{PUBLIC_URL}{PATH}?a=%2B"));
        let request = |method| desk.keyless(method, &path).form(&fields);
        let signed = |signature: String| request(Method::POST).header("x-twilio-signature", signature);

        for wrong in [
            request(Method::POST),
            signed(String::new()),
            signed(sign("another-token", &url, &fields)),
            signed(sign(TOKEN, &url, &fields[..6])),
            signed(sign(TOKEN, &format!("{PUBLIC_URL}{PATH}"), &fields)),
            signed(sign(TOKEN, &url.replace("sms", "chat"), &fields)),
            signed(sign(TOKEN, &format!("{other_port}{path}"), &fields)),
            signed(sign(TOKEN, &format!("{}{path}", desk.url()?), &fields)),
        ] {
            assert_eq!(refusal(wrong).await?, "401 invalid_signature");
        }
        let get = request(Method::GET).header("x-twilio-signature", sign(TOKEN, &url, &fields));
        assert_eq!(refusal(get).await?, "403 invalid_signature");
        assert_eq!(refusal(request(Method::POST).body("a".repeat(256_001))).await?, "413 too_large");
        assert_eq!((desk.list("/v1/threads").await?, desk.notices().await?), (vec![], vec![]));

        for url in [url, format!("{with_port}{path}")] {
            assert_eq!(signed(sign(TOKEN, &url, &fields)).send().await?.status(), 200, "{url}");
        }
        desk.settle().await?;
        assert_eq!(desk.sent(ANA), ["re: café ok+"]);
    }
    Ok(())
}

#[tokio::test]
async fn what_is_signed_and_cannot_be_read_is_kept_for_staff() -> Result<()> {
    let desk = Exchange::start(echo(), "").await?;
    let cases: [&[_]; 5] = [
        &[],
        &[("MessageSid", "SM1"), ("Body", "From nobody")],
        &[("From", ANA), ("Body", "With no id")],
        &[("MessageSid", "SM2"), ("From", ANA_ON_WHATSAPP), ("Body", "At the wrong channel")],
        &[("MessageSid", "SM3"), ("MessageStatus", "something_new")],
    ];
    for fields in cases {
        desk.twilio.post(&format!("{PUBLIC_URL}{PATH}"), fields).await?;
    }
    let path = format!("{PATH}?bodySHA256={}", hex::encode(Sha256::digest("{}")));
    for (body, status) in [("{ }", 401), ("{}", 200)] {
        let signature = sign(TOKEN, &format!("{PUBLIC_URL}{path}"), &[]);
        let request = desk.keyless(Method::POST, &path).header("x-twilio-signature", signature);
        assert_eq!(request.body(body).send().await?.status(), status);
    }

    assert_eq!((desk.notices().await?.len(), desk.list("/v1/threads").await?), (cases.len() + 1, vec![]));
    Ok(())
}

#[tokio::test]
async fn each_kind_of_message_becomes_words_that_a_model_can_read() -> Result<()> {
    let desk = Exchange::start(assistant([]), "").await?;
    desk.model().otherwise(async |_, _| ScriptedModel::text_response("Noted."));
    desk.write(ANA_ON_WHATSAPP, "Hello").await?;
    let (reply, media) = (desk.sends(ANA_ON_WHATSAPP).remove(0), format!("{}/media/voice", desk.twilio.url));
    let cases: [(&[_], _); 7] = [
        (&[("Body", "a\0b")], "a\0b"),
        (
            &[("Body", ""), ("MediaUrl0", &*media), ("MediaContentType0", "audio/ogg")],
            "[audio]\n[The file \"audio\" (audio/ogg) came with this message. You cannot open it.]",
        ),
        (&[("Latitude", "1.5"), ("Longitude", "-2"), ("Label", "Bakery")], "[location: 1.5, -2] Bakery"),
        (&[("ButtonText", "Show me"), ("ButtonPayload", "p")], "Show me"),
        (&[("Body", " ")], "[a message that cannot be read]"),
        (
            &[("Body", "This"), ("OriginalRepliedMessageSid", &*reply["sid"])],
            "input: This message answers your earlier one: \"Noted.\"\n\nThis",
        ),
        (
            &[("Body", "Hi"), ("ReferralHeadline", "Sale")],
            "input: The user came by clicking on an ad: [\"Sale\"]\n\nHi",
        ),
    ];
    for (fields, seen) in cases {
        desk.receive(ANA_ON_WHATSAPP, fields).await?;
        assert_eq!(desk.last_news_and_words(), seen);
    }
    assert_eq!((desk.sent(ANA_ON_WHATSAPP).len(), desk.notices().await?), (cases.len() + 1, vec![]));
    Ok(())
}

#[tokio::test]
async fn a_file_is_fetched_through_twilios_redirect_and_the_credentials_go_no_further() -> Result<()> {
    let desk = Exchange::start(echo(), "").await?;
    let Twilio { url, store_url, .. } = &desk.twilio;
    let urls = [format!("{url}/media/a"), format!("{store_url}/b"), format!("{url}/media/circle")];
    let fields = [
        ("Body", "Look"),
        ("MediaContentType0", "image/png"),
        ("MediaUrl0", &urls[0]),
        ("MediaUrl1", &urls[1]),
        ("MediaUrl2", &urls[2]),
    ];
    desk.receive(ANA, &fields).await?;

    assert_eq!(desk.sent(ANA), ["re: [image] [document] [document] Look"]);
    assert_eq!(desk.notices().await?.len(), 2);
    assert_eq!(desk.twilio.account().downloads, [false]);
    let thread = desk.list("/v1/threads").await?.remove(0);
    let messages = desk.list(&format!("/v1/threads/{}/messages", text(&thread["id"]))).await?;
    let file = desk.get(&format!("/v1/files/{}", text(&messages[0]["files"][0]["id"]))).send().await?;
    assert_eq!(file.headers()["content-type"], "image/png");
    assert_eq!(file.text().await?, "bytes");
    Ok(())
}

#[tokio::test]
async fn a_person_is_one_user_on_both_channels_until_their_number_is_recycled() -> Result<()> {
    let later = workflow("later", async |run: Run, (): ()| run.say("say", "Your result is in.").await);
    let desk = Exchange::start(echo().workflow(later), "").await?;
    let on_whatsapp = async |from, id| desk.receive(from, &[("Body", "Hi"), ("ExternalUserId", id)]).await;
    desk.write(ANA, "Hi").await?;
    on_whatsapp("whatsapp:US.1", "whatsapp:US.1").await?;
    on_whatsapp(ANA_ON_WHATSAPP, "whatsapp:US.1").await?;
    assert_eq!((desk.sent("whatsapp:US.1").len(), desk.sent(ANA_ON_WHATSAPP).len()), (1, 1));

    on_whatsapp(ANA_ON_WHATSAPP, "whatsapp:US.2").await?;
    desk.write(ANA, "Hi").await?;

    let threads = desk.list("/v1/threads").await?;
    let (users, first) = (column(&threads, "user_id"), text(&threads[0]["id"]));
    assert!(users[0] == users[1] && users[1] != users[2] && users[2] == users[3], "{users}");
    assert_eq!(desk.user_of(first).await?["addresses"], json!([{ "kind": "whatsapp", "address": "US.1" }]));
    desk.launch("later", json!({ "thread_id": first })).await?;
    assert_eq!(desk.delivery(first).await?, "failed");
    assert_eq!(desk.sent(ANA), ["re: Hi"; 2]);
    Ok(())
}

#[tokio::test]
async fn what_twilio_takes_as_an_opt_out_is_honoured_and_not_confirmed_again() -> Result<()> {
    let desk = Exchange::start(echo(), "").await?;
    let words = ["STOP", "stopall", "Unsubscribe", " Cancel ", "END", "quit", "REVOKE", "optout"];
    let mut stops: Vec<_> = words.iter().map(|word| vec![("Body", *word)]).collect();
    stops.push(vec![("Body", "Parar"), ("OptOutType", "STOP")]);
    for (stop, start) in stops.iter().zip(["START", "yes", "Unstop"].iter().cycle()) {
        desk.receive(ANA, stop).await?;
        desk.write(ANA, "Hello?").await?;
        desk.write(ANA, start).await?;
        desk.advance(HOUR).await?;
    }
    assert_eq!(desk.sent(ANA), [""; 0]);
    let notices = desk.notices().await?;
    assert_eq!(notices.iter().filter(|notice| notice.starts_with("info")).count(), 2 * stops.len());

    // Twilio takes none of these, so the last of each is ours to confirm.
    for (from, bodies) in [(ANA, ["Yes", "Stop!"]), (ANA_ON_WHATSAPP, ["Cancel", "STOP"])] {
        for body in bodies {
            desk.write(from, body).await?;
        }
        let stopped = "You will get no more messages from us. Send START to get them again.";
        assert_eq!(desk.sent(from), [&format!("re: {}", bodies[0]), stopped]);
    }
    Ok(())
}

#[tokio::test]
async fn a_bad_table_is_refused_with_its_cause() {
    for (right, wrong, cause) in [
        ("'AC1'", "'SK1'", "`account_sid` must be the account's id"),
        ("'+12025550100'", "'202 555 0100'", "[twilio.sms]: `from` must be a number"),
        ("[twilio.sms]", "[twilio.sms]\ntemplate = 'HX1'", "only WhatsApp has them"),
        ("[twilio.chat]", "[twilio.chat]\ntemplate = 'hello'", "[twilio.chat]: `hello` cannot be a template"),
    ] {
        let started = Exchange::with(echo(), |config| config.replace(right, wrong)).await;
        let refusal = started.err().map(|error| error.to_string());
        assert!(refusal.as_ref().is_some_and(|refusal| refusal.contains(cause)), "{cause}: {refusal:?}");
    }
}
