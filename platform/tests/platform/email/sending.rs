//! What our mails hold, and what the mail server's answers lead to.

use super::*;

#[tokio::test]
async fn markdown_goes_as_text_and_as_html_in_which_nothing_runs_or_loads() -> Result<()> {
    let rig = desk("").await?;
    let markdown = "**Grüße** <b>x</b>\n\n<script>alert(1)</script>\n\n[map](https://example.org/m) \
                    [bad](javascript:alert(1)) ![dot](https://example.org/d.png)";
    rig.speak(None, json!({ "text": markdown, "to": ANA })).await?;

    let mail = rig.last_to(ANA);
    for words in ["Grüße <b>x</b>", "<script>alert(1)</script>", "https://example.org/m"] {
        assert!(mail.text.contains(words), "{words}: {}", mail.text);
    }
    let parsed = MessageParser::default().parse(&mail.raw).ok_or("no mail")?;
    let html = parsed.body_html(0).ok_or("no HTML")?;
    for words in [
        "<strong>Grüße</strong> &lt;b&gt;x",
        "&lt;script&gt;",
        "<a href=\"https://example.org/m\">map</a> bad",
    ] {
        assert!(html.contains(words), "{words}: {html}");
    }
    assert!(!["<script", "<img", "javascript"].iter().any(|words| html.contains(words)), "{html}");
    Ok(())
}

#[tokio::test]
async fn an_attachment_arrives_unchanged() -> Result<()> {
    let rig = desk("").await?;
    for (name, media_type, content) in [
        ("Résumé of a visit.pdf", "application/pdf", "\0é\n"),
        ("lines.csv", "text/csv", "a\nb\r\n.\r\nc\r"),
        ("a\"; b.txt", "text/plain", "plain"),
    ] {
        rig.speak(None, json!({ "text": name, "to": ANA, "file": [name, media_type, content] })).await?;
        let ReceivedMail { text, files, .. } = rig.last_to(ANA);
        assert_eq!((&*text, files.len()), (name, 1));
        assert_eq!(
            (files[0].name(), files[0].media_type(), files[0].bytes()),
            (name, media_type, content.as_bytes())
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_reply_carries_the_threads_headers_and_says_that_it_is_automatic() -> Result<()> {
    let rig = desk("name = 'Maple, Clinic'").await?;
    for (headers, subject, references) in [
        ("", "Re: A visit", "<3@x>"),
        ("Subject: AW: Re: =?utf-8?q?Gr=C3=BC=C3=9Fe?=\nIn-Reply-To: <2@x>\n", "Re: Grüße", "<2@x> <3@x>"),
        ("References: <1@x>\n <2@x>\nIn-Reply-To: <2@x>\n", "Re: A visit", "<1@x> <2@x> <3@x>"),
    ] {
        let mail = rig.exchange(ANA, &format!("{headers}Message-ID: <3@x>\n"), subject).await?;
        assert_eq!(mail.subject, subject);
        let headers = ["In-Reply-To", "References", "Auto-Submitted", "To"].map(|name| header(&mail, name));
        assert_eq!(headers, ["<3@x>", references, "auto-replied", ANA]);
    }
    rig.speak(Some(&rig.newest_thread().await?), json!({ "text": "A reminder." })).await?;
    let headers = ["Subject", "In-Reply-To", "Auto-Submitted"].map(|name| header(&rig.last_to(ANA), name));
    assert_eq!(headers, ["Re: A visit", "<3@x>", "auto-generated"]);
    Ok(())
}

#[tokio::test]
async fn no_text_of_a_users_or_a_models_sets_a_header_or_a_recipient() -> Result<()> {
    let rig = desk("").await?;
    let injection = "=?utf-8?q?a=0D=0ABcc:_eve@evil.example=0D=0A=0D=0A=00?=";
    let many: String =
        (0..300).map(|index| ["\n <", &index.to_string(), &"x".repeat(200), "@x>"].concat()).collect();
    let words = format!(
        "Bcc: eve@evil.example\r\n.\r\nRCPT TO:<eve@evil.example>\r.\r\0&#13;.&#13;a\n\n{}",
        "y".repeat(3000)
    );
    for headers in [
        format!("Subject: {injection}"),
        format!("Subject: {}", "é".repeat(2000)),
        format!("Subject: {}", "s".repeat(2000)),
        format!("From: {injection} <{ANA}>"),
        format!("Message-ID: <{injection}@x>\nIn-Reply-To: <a\rBcc: eve@evil.example>"),
        format!("Message-ID: <{}@x>\nReferences:{many}", "i".repeat(2000)),
        "Reply-To: eve@evil.example\nCc: eve@evil.example\nSender: eve@evil.example".into(),
    ] {
        rig.model().says(&words);
        let mail = rig.exchange(ANA, &format!("{headers}\n"), "model").await?;
        let parsed = MessageParser::default().parse(&mail.raw).ok_or("no mail")?;
        assert!(parsed.bcc().is_none() && parsed.cc().is_none(), "{}", mail.raw);
        assert_eq!(header(&mail, "To"), ANA);
        assert!(mail.text.ends_with(&"y".repeat(3000)), "{}", mail.raw);
    }
    assert_eq!(rig.texts("eve@evil.example").await?, NOTHING);
    Ok(())
}

#[tokio::test]
async fn a_send_is_tried_again_under_one_id_unless_it_is_refused_for_good() -> Result<()> {
    // 0 is a mail that arrives with no word of it.
    for (codes, arrivals, status, notice) in [
        (&[421, 451][..], 1, "sent", None),
        (&[451, 0], 2, "sent", None),
        (&[0, 0], 2, "failed", Some("sent twice")),
        (&[550], 0, "failed", Some("550")),
        (&[530], 1, "sent", Some("urgent: email.desk cannot send")),
    ] {
        let mut rig = desk("").await?;
        for code in codes {
            rig.server().spoil_next(ANA, *code);
        }
        rig.deliver(mail(ANA, "", "Hi")).await?;
        rig.restart().await?;
        rig.advance(HOUR).await?;

        let mut ids: Vec<_> =
            rig.server().received(ANA).iter().map(|mail| header(mail, "Message-ID")).collect();
        assert_eq!(ids.len(), arrivals, "{codes:?}");
        ids.dedup();
        assert_eq!(ids.len(), arrivals.min(1));
        assert_eq!(rig.log(&rig.newest_thread().await?).await?[1]["delivery"]["status"], status);
        let notices = rig.notices().await?.concat();
        assert!(notice.map_or(notices.is_empty(), |words| notices.contains(words)), "{codes:?}: {notices}");
    }
    Ok(())
}

#[tokio::test]
async fn a_stop_and_a_start_are_confirmed_in_replies_to_them() -> Result<()> {
    let rig = desk(TRUSTING).await?;
    for word in ["STOP", "START"] {
        let id = format!("<{word}@example.org>");
        let answer =
            rig.exchange(ANA, &format!("{VOUCHED}Subject: Mail {word}\nMessage-ID: {id}\n"), word).await?;
        assert_eq!(answer.subject, format!("Re: Mail {word}"));
        assert_eq!(
            ["In-Reply-To", "References", "Auto-Submitted"].map(|name| header(&answer, name)),
            [&id, &id, "auto-replied"]
        );
    }
    Ok(())
}
