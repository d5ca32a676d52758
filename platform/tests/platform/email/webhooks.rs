//! Who may bring a mail, and for which mailbox.

use super::providers::{Courier, PROVIDERS, Provider};
use super::*;

#[tokio::test]
async fn each_provider_needs_its_secret_and_a_redelivery_adds_no_turn() -> Result<()> {
    for provider in PROVIDERS {
        let (courier, mut impostor) = (Courier::new(provider)?, Courier::new(provider)?);
        let (mut rig, raw) = (desk(&courier.keys()?).await?, mail(ANA, "", "1 + 1 = 2 & 100% Grüße"));
        impostor.secret = "wrong";
        assert_eq!(impostor.bring(&rig, &raw).await?, 401, "{provider:?}");
        assert_eq!((rig.list("/v1/threads").await?.len(), rig.notices().await?.len()), (0, 0));

        let at_once = tokio::try_join!(courier.bring(&rig, &raw), courier.bring(&rig, &raw))?;
        assert_eq!(at_once, (200, 200), "{provider:?}");
        rig.crash_and_restart().await?;
        assert_eq!(courier.bring(&rig, format!("Received: by another way\r\n{raw}")).await?, 200);
        assert_eq!(rig.texts(ANA).await?, ["re: 1 + 1 = 2 & 100% Grüße"], "{provider:?}");
        assert_eq!(rig.list("/v1/threads").await?.len(), 1);
    }
    Ok(())
}

#[tokio::test]
async fn a_request_with_no_credential_or_at_no_providers_path_is_refused() -> Result<()> {
    let rig = desk("").await?;
    let post =
        |path: &str| rig.keyless(Method::POST, &format!("/webhooks/email/{path}")).body(mail(ANA, "", "Hi"));
    for request in [
        post("desk"),
        post("desk/postmark"),
        post("desk/sendgrid"),
        post("desk").bearer_auth(rig.api_key()),
        post("desk").basic_auth(SECRET, Some("")),
        post("desk/mailgun/mime").basic_auth("a", Some(SECRET)),
        post("desk/other").basic_auth("a", Some(SECRET)),
    ] {
        assert_eq!(refusal(request).await?, "401 invalid_signature");
    }
    assert_eq!(refusal(post("other").basic_auth("a", Some(SECRET))).await?, "404 channel_not_found");
    assert_eq!((rig.list("/v1/threads").await?.len(), rig.notices().await?.len()), (0, 0));
    Ok(())
}

#[tokio::test]
async fn mailguns_signature_lapses_and_is_good_for_one_mail_at_any_mailbox() -> Result<()> {
    let mut courier = Courier::new(Provider::Mailgun)?;
    let keys = courier.keys()?;
    let mut rig =
        desk_with(&(table("desk", DESK, &keys) + &table("lab", "lab@clinic.example", &keys))).await?;
    for (hours, status) in [(-10, 401), (10, 401), (-8, 200)] {
        courier.signed_at = START.saturating_add_signed(hours * 3600);
        assert_eq!(courier.bring(&rig, mail(BEN, "", "Hi")).await?, status, "{hours}");
    }
    let raw = mail(ANA, "", "Hi");
    courier.token = Some("once");
    assert_eq!((courier.bring(&rig, &raw).await?, courier.bring(&rig, &raw).await?), (200, 200));
    rig.restart().await?;
    for mailbox in ["desk", "lab"] {
        courier.mailbox = mailbox;
        assert_eq!(courier.bring(&rig, mail(ANA, "", "Forged")).await?, 401, "{mailbox}");
    }
    assert_eq!(rig.texts(ANA).await?, ["re: Hi"]);
    Ok(())
}

#[tokio::test]
async fn the_envelope_chooses_among_the_mailboxes_that_share_the_credential() -> Result<()> {
    for provider in PROVIDERS {
        let mut courier = Courier::new(provider)?;
        let keys = courier.keys()?;
        let config = table("desk", DESK, &keys)
            + &table("lab", "desk+lab@clinic.example", &format!("{keys}aliases = ['tests@clinic.example']"))
            + &table("apart", "apart@clinic.example", "").replace(SECRET, "another");
        let rig = desk_with(&config).await?;
        for (to, channel) in [
            (DESK, "email.desk"),
            ("desk+tag@clinic.example", "email.desk"),
            ("Desk+Lab@clinic.example", "email.lab"),
            ("desk+lab+tag@clinic.example", "email.lab"),
            ("other@clinic.example,tests@clinic.example", "email.lab"),
            ("apart@clinic.example", "email.desk"),
        ] {
            courier.envelope.1 = to.into();
            assert_eq!(courier.bring(&rig, mail(ANA, "", "Hi")).await?, 200);
            assert_eq!(rig.newest_thread().await?["channel"], channel, "{provider:?} {to}");
        }
        assert_eq!(header(&rig.email("lab")?.received(ANA)[0], "From"), "desk+lab@clinic.example");
    }
    Ok(())
}

#[tokio::test]
async fn the_envelope_can_carry_a_token_or_a_null_sender() -> Result<()> {
    for provider in PROVIDERS {
        let mut courier = Courier::new(provider)?;
        let rig = desk(&courier.keys()?).await?;
        courier.envelope.1 = header(&rig.exchange(ANA, "", "Hi").await?, "Reply-To");
        courier.bring(&rig, mail(ANA, "", "recall")).await?;
        assert_eq!(rig.last_to(ANA).text, "2 earlier, nothing", "{provider:?}");

        if !matches!(provider, Provider::Raw | Provider::Postmark) {
            courier.envelope.0 = "";
            courier.bring(&rig, mail(BEN, "", "I am away")).await?;
            assert_eq!(
                rig.notices().await?,
                ["info: A message is not answered, since it has a null return path."]
            );
        }
    }
    Ok(())
}

#[tokio::test]
async fn attachments_and_the_raw_mail_are_kept_byte_for_byte() -> Result<()> {
    let body = "--b\nContent-Type: text/plain; charset=iso-8859-1\n\nCaf#\n--b\nContent-Type: application/pdf
Content-Disposition: attachment; filename=\"../scan.pdf\"\nContent-Transfer-Encoding: base64\n\nAP8K\n--b--";
    let raw = mail(ANA, "Content-Type: multipart/mixed; boundary=b\n", body);
    let raw: Vec<_> = raw.bytes().map(|byte| if byte == b'#' { 0xE9 } else { byte }).collect();
    // Postmark's JSON cannot hold a byte that is not UTF-8.
    for provider in PROVIDERS.into_iter().filter(|provider| *provider != Provider::Postmark) {
        let courier = Courier::new(provider)?;
        let rig = desk(&courier.keys()?).await?;
        courier.bring(&rig, &raw).await?;

        let message = rig.log(&rig.newest_thread().await?).await?.remove(0);
        assert_eq!(message["content"], "Café\n[attachment: ../scan.pdf]", "{provider:?}");
        assert_eq!(rig.download(text(&message["files"][0]["id"])).await?, b"\0\xff\n");
        assert_eq!(rig.download(text(&message["original"])).await?, raw);
    }
    Ok(())
}

#[tokio::test]
async fn mails_that_only_look_alike_are_each_answered() -> Result<()> {
    let rig = desk("").await?;
    let id = "Message-ID: <same@example.org>\n";
    for (from, body) in [(ANA, "One"), (ANA, "Two"), (BEN, "One")] {
        assert_eq!(rig.exchange(from, id, body).await?.text, format!("re: {body}"));
    }
    for earlier in rig.server().received(ANA) {
        assert_eq!(
            rig.exchange(ANA, &format!("Message-ID:\n{}", citing(&earlier)), "Yes").await?.text,
            "re: Yes"
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_mail_is_known_again_by_its_own_bytes_and_not_by_what_is_read_of_them() -> Result<()> {
    let rig = desk("").await?;
    let signed = |name| mail(ANA, "Message-ID: <same@example.org>\n", &format!("Hi\n-- \n{name}"));
    for raw in [signed("Ana"), signed("Ana").replace('\r', ""), signed("Ana") + "\r\n"] {
        rig.deliver(raw).await?;
    }
    assert_eq!(rig.texts(ANA).await?, ["re: Hi"]);
    rig.deliver(signed("Ana Silva")).await?;
    assert_eq!(rig.texts(ANA).await?, ["re: Hi"; 2]);
    Ok(())
}
