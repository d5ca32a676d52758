//! Writing first, and writing in place of WhatsApp.

use super::*;

const PHONE: &str = "+12025550101";
const WRITE: &str = "/v1/channels/email.desk/messages";

#[tokio::test]
async fn a_workflow_or_the_api_writes_first_and_the_answer_joins_that_thread() -> Result<()> {
    let rig = desk("name = 'Maple Clinic'").await?;
    rig.speak(None, json!({ "text": "Ready.", "to": ANA, "subject": "Your résumé" })).await?;
    for subject in [json!("A bill"), Value::Null] {
        let request = rig.post(WRITE).json(&json!({ "to": ANA, "message": "News.", "subject": subject }));
        assert_eq!(send(request).await?.0, 202);
    }
    rig.settle().await?;

    let mails = rig.server().received(ANA);
    let subjects: Vec<_> = mails.iter().map(|mail| &*mail.subject).collect();
    assert_eq!(subjects, ["Your résumé", "A bill", "A message from Maple Clinic"]);
    for mail in &mails {
        assert_eq!([header(mail, "Auto-Submitted"), header(mail, "In-Reply-To")], ["auto-generated", ""]);
        assert_eq!(rig.exchange(ANA, &citing(mail), "recall").await?.text, "1 earlier, nothing");
    }
    Ok(())
}

#[tokio::test]
async fn a_bad_address_or_subject_is_refused() -> Result<()> {
    let rig = desk("").await?;
    for (to, subject) in [
        ("ana", "Hi"),
        (PHONE, "Hi"),
        ("Ana <ana@example.org>", "Hi"),
        ("ana@example.org, eve@evil.example", "Hi"),
        ("ana@example.org\r\nBcc: eve@evil.example", "Hi"),
        (ANA, "Hi\r\nBcc: eve@evil.example"),
    ] {
        let request = rig.post(WRITE).json(&json!({ "to": to, "message": "News.", "subject": subject }));
        assert_eq!(refusal(request).await?, "400 invalid_request", "{to} {subject}");
    }
    assert_eq!(rig.list("/v1/threads").await?.len(), 0);
    Ok(())
}

/// Gives a thread on WhatsApp whose window has closed.
async fn closed_window() -> Result<(Rig, Value)> {
    let whatsapp = "[whatsapp.main]\nagent = 'desk'\nphone_number_id = '1'\napp_secret = 'secret-of-meta'
        verify_token = 'verify-meta'\naccess_token = 'token-of-meta'\nfallback = 'email.desk'";
    let rig = desk(&format!("{TRUSTING}\n{whatsapp}")).await?;
    rig.whatsapp("main")?.write(PHONE, "remember").await?;
    let thread = rig.newest_thread().await?;
    rig.advance(DAY + HOUR).await.map(|()| (rig, thread))
}

#[tokio::test]
async fn a_question_for_a_closed_window_goes_to_the_address_that_the_workflow_gives() -> Result<()> {
    let (rig, thread) = closed_window().await?;
    let input = json!({ "text": "Coming?", "choices": ["Yes", "No"], "or_to": ANA, "subject": "Tomorrow" });
    let run = rig.speak(Some(&thread), input).await?;
    let question = rig.last_to(ANA);
    assert_eq!(question.subject, "Tomorrow");

    // An author's word is not enough to make the two one user.
    assert_eq!(rig.exchange(ANA, &citing(&question), "recall").await?.text, "1 earlier, nothing");
    rig.exchange(ANA, &citing(&question), "2").await?;
    assert_eq!(rig.output(&run).await?, "No");
    Ok(())
}

#[tokio::test]
async fn a_linked_address_is_the_fallback_and_shares_the_users_memory() -> Result<()> {
    let (rig, thread) = closed_window().await?;
    let run = rig.speak(Some(&thread), json!({ "text": "Lost." })).await?;
    assert!(text(&rig.output(&run).await?["failed"]).contains("window is closed"));

    rig.exchange(ANA, VOUCHED, "Hi").await?;
    let (path, body) = (
        format!("/v1/users/{}/addresses", text(&thread["user_id"])),
        json!({ "address": "Ana@example.org" }),
    );
    for (request, answer) in [
        (rig.keyless(Method::POST, &path).json(&body), "401 unauthorized"),
        (rig.post("/v1/users/nobody/addresses").json(&body), "404 user_not_found"),
        (rig.post(&path).json(&json!({ "address": "ana" })), "400 invalid_request"),
    ] {
        assert_eq!(refusal(request).await?, answer);
    }
    let user = ok(rig.post(&path).json(&body)).await?;
    assert_eq!(user["addresses"][0], json!({ "kind": "email", "address": ANA }));
    assert_eq!(ok(rig.post(&path).json(&body)).await?, user);

    rig.speak(Some(&thread), json!({ "text": "Results.", "or_to": BEN })).await?;
    assert_eq!((&*rig.last_to(ANA).text, rig.texts(BEN).await?.len()), ("Results.", 0));
    assert_eq!(rig.exchange(ANA, VOUCHED, "recall").await?.text, "0 earlier, asthma");
    assert_eq!(rig.exchange(ANA, "", "recall").await?.text, "0 earlier, nothing");
    Ok(())
}

#[tokio::test]
async fn later_mails_of_a_thread_that_we_began_keep_its_subject() -> Result<()> {
    let rig = desk("").await?;
    rig.speak(None, json!({ "text": "Ready.", "to": ANA, "subject": "Your glasses" })).await?;
    let thread = rig.newest_thread().await?;
    for input in [
        json!({ "text": "Still." }),
        json!({ "text": "Pay.", "subject": "A bill" }),
        json!({ "text": "Do." }),
    ] {
        rig.speak(Some(&thread), input).await?;
    }

    let subjects: Vec<_> = rig.server().received(ANA).into_iter().map(|mail| mail.subject).collect();
    assert_eq!(subjects, ["Your glasses", "Your glasses", "A bill", "A bill"]);
    Ok(())
}
