//! Mail that gets no answer, and people's mail that looks like it.

use super::*;

#[tokio::test]
async fn a_robot_gets_no_turn_and_staff_see_its_mail() -> Result<()> {
    let rig = desk(&format!("aliases = ['info@clinic.example']\n{}", table("lab", "lab@clinic.example", "")))
        .await?;
    let cases = [
        "Auto-Submitted: auto-replied",
        "auto-submitted: (no) Auto-Generated; type=x",
        "Auto-Submitted: no\nAuto-Submitted: auto-notified",
        "Return-Path: < >",
        "Content-Type: multipart/report; report-type=delivery-status; boundary=b",
        "Content-Type: Multipart/Report;report-type=disposition-notification; boundary=b",
        "Precedence: Bulk",
        "Precedence: junk",
        "Precedence: list",
        "Precedence: auto_reply",
        "List-Id: <news.example.org>",
        "List-Unsubscribe: <mailto:leave@example.org>",
        "List-Archive: <https://example.org>",
        "X-Autoreply: yes",
        "X-Autorespond: Away",
        "X-Autoresponder: ana",
        "X-Apple-Action: VACATION",
        "X-MS-Exchange-Inbox-Rules-Loop: ana@example.org\nX-Auto-Response-Suppress: All",
        "Subject: =?utf-8?q?R=C3=A9ponse_automatique_=3A_A_visit?=",
        "Subject: [EXTERNAL] Automatic reply: A visit",
        "Subject: EXTERNAL: Automatic reply: A visit",
        "Subject: Out of Office Re: A visit",
        "Subject: Auto: Re: A visit",
        "Subject: Undeliverable: A visit\nIn-Reply-To: <1@clinic.example>",
        "Subject: Read: Re: A visit",
        "Content-Type: text/calendar; method=REPLY",
        "Subject: ***SPAM*** Pills",
        "Subject: [External] [SPAM] Pills",
        "X-Forefront-Antispam-Report: CIP:192.0.2.1;SCL:1;SFV:SPM;",
        "X-Forefront-Antispam-Report: CIP:192.0.2.1;\n SCL:5;",
        "From: bounce@example.org",
        "From: bounces+123@example.org",
        "From: nicht-antworten@example.org",
        "From: niet-beantwoorden@example.org",
        "From: nonrispondere@example.org",
        "X-Spam-Flag: YES",
        "X-Spam-Status: Yes, score=9",
        "From: MAILER-DAEMON@example.org (Mail Delivery System)",
        "From: \"Mail (system)\" <postmaster@example.org>",
        "From: No-Reply@example.org",
        "From: shop.do_not_reply+1@example.org",
        "From: shopnoreply@example.org",
        "From: owner-news@example.org",
        "From: news-request@example.org",
        "From: news-bounces+desk=clinic.example@example.org",
        "From: Desk+tag@clinic.example",
        "From: info@clinic.example",
        "From: lab@clinic.example",
        "From: ana@example.org, ben@example.org",
        "To: ben@example.org\nCc: desk@clinic.example",
    ];
    for (index, headers) in cases.iter().enumerate() {
        rig.deliver(mail(ANA, &format!("{headers}\n"), "STOP")).await?;
        let log = rig.log(&rig.newest_thread().await?).await?;
        assert_eq!(column(&log, "unanswered"), json!(["automatic"]), "{headers}");
        assert_eq!(rig.notices().await?.len(), index + 1, "{headers}");
    }
    Ok(())
}

#[tokio::test]
async fn a_person_who_looks_like_a_robot_is_answered() -> Result<()> {
    let rig = desk("").await?;
    for headers in [
        "Auto-Submitted: No (a person); x=y",
        "X-Auto-Response-Suppress: All",
        "X-MS-Exchange-Inbox-Rules-Loop: ana@example.org",
        "Precedence: normal",
        "Return-Path: <ana@example.org>",
        "X-Spam-Flag: NO\nX-Spam-Status: No, score=0 tests=BAYES_00",
        "Subject: Out of office next week, so can I move my visit?",
        "Subject: Out of office: can I move my visit?\nIn-Reply-To: <1@clinic.example>",
        "Subject: Undeliverable: my glasses",
        "Subject: Read: my results",
        "Subject: Auto: accident claim",
        "Subject: Re: ***SPAM*** A visit",
        "X-Forefront-Antispam-Report: SCL:-1;SFV:NSPM;",
        "Subject: Re: Automatic reply: A visit",
        "Subject: Fwd: Undeliverable: A visit",
        "To: undisclosed-recipients:;",
        "To: desk@clinic.example\nCc: desk@clinic.example, ben@example.org",
    ] {
        assert_eq!(rig.exchange(ANA, &format!("{headers}\n"), "I am away").await?.text, "re: I am away");
    }
    for from in [
        "bruno.reply@example.org",
        "bounce-house@example.org",
        "owner@example.org",
        "request@example.org",
        "desk@example.org",
    ] {
        assert_eq!(rig.exchange(from, "", "Hi").await?.text, "re: Hi");
    }
    Ok(())
}

#[tokio::test]
async fn at_a_group_address_only_the_lists_headers_are_excused() -> Result<()> {
    let (rig, list) = (desk("group = true").await?, "List-Id: <desk.clinic.example>\nPrecedence: list\n");
    rig.deliver(mail(ANA, list, "Hi")).await?;
    rig.deliver(mail(ANA, &format!("{list}Auto-Submitted: auto-replied\n"), "Away")).await?;
    assert_eq!(rig.texts(ANA).await?, ["re: Hi"]);
    Ok(())
}

#[tokio::test]
async fn an_absence_notice_answers_no_question_and_is_kept_from_the_model() -> Result<()> {
    let rig = desk("").await?;
    let run = rig.speak(None, json!({ "text": "Coming?", "choices": ["Yes", "No"], "to": ANA })).await?;
    let question = citing(&rig.last_to(ANA));
    rig.deliver(mail(ANA, &format!("{question}Auto-Submitted: auto-replied\n"), "No")).await?;
    assert_eq!(rig.output(&run).await?, "parked");
    assert_eq!(rig.exchange(ANA, &question, "recall").await?.text, "1 earlier, nothing");
    Ok(())
}

#[tokio::test]
async fn staff_release_a_mail_once_and_it_is_answered_in_its_thread() -> Result<()> {
    let mut rig = desk("").await?;
    rig.deliver(mail(ANA, "X-Spam-Flag: YES\nMessage-ID: <1@example.org>\n", "Hi")).await?;
    let (notice, thread) = (rig.list("/v1/notices").await?.remove(0), rig.newest_thread().await?);
    let path =
        |number: &Value| format!("/v1/threads/{}/messages/{number}/release", text(&notice["thread_id"]));
    let release = path(&notice["data"]["message_id"]);
    assert_eq!(refusal(rig.keyless(Method::POST, &release)).await?, "401 unauthorized");

    let (first, second) = tokio::try_join!(send(rig.post(&release)), send(rig.post(&release)))?;
    rig.settle().await?;
    rig.restart().await?;
    assert_eq!((first.0, &second, &send(rig.post(&release)).await?), (202, &first, &first));
    assert_eq!(rig.texts(ANA).await?, ["re: Hi"]);
    assert_eq!(header(&rig.last_to(ANA), "In-Reply-To"), "<1@example.org>");
    let log = rig.log(&thread).await?;
    for number in [&log[1]["id"], &log[2]["id"], &json!(999), &json!(-1)] {
        assert_eq!(refusal(rig.post(&path(number))).await?, "404 message_not_found");
    }
    Ok(())
}
