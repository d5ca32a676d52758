//! Which thread a mail joins.

use super::*;

const AFRESH: &str = "0 earlier, nothing";
const CONTINUED: &str = "2 earlier, nothing";

#[tokio::test]
async fn a_token_or_an_id_of_ours_continues_a_thread_only_for_its_own_sender() -> Result<()> {
    let rig = desk(TRUSTING).await?;
    for trust in ["", VOUCHED] {
        for (template, is_telling) in [
            ("To: Desk <{token}>\n", true),
            ("To: {TOKEN}\n", true),
            ("To: ben@example.org\nCc: {token}\n", true),
            ("In-Reply-To: {id}\n", true),
            ("In-Reply-To: <other@example.org>\nReferences: <a@b> {id}\n <other@example.org>\n", true),
            ("Subject: Re: A visit\n", false),
            ("To: desk+0123456789abcdef0123@clinic.example\n", false),
        ] {
            let first = rig.exchange(ANA, trust, "Hi").await?;
            let token = header(&first, "Reply-To");
            let headers = (template.replace("{token}", &token).replace("{TOKEN}", &token.to_uppercase()))
                .replace("{id}", &header(&first, "Message-ID"));
            let headers = format!("{trust}{headers}");
            assert_eq!(rig.exchange(BEN, &headers, "recall").await?.text, AFRESH, "{headers}");
            let answer = rig.exchange("Ana@Example.org", &headers, "recall").await?;
            assert_eq!(answer.text, if is_telling { CONTINUED } else { AFRESH }, "{headers}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn the_token_outranks_the_headers_which_serve_without_it() -> Result<()> {
    let rig = desk("").await?;
    let (one, other) = (rig.exchange(ANA, "", "One").await?, rig.exchange(ANA, "", "Other").await?);
    rig.exchange(ANA, &format!("To: {}\n{}", header(&one, "Reply-To"), citing(&other)), "More").await?;
    assert_eq!(rig.exchange(ANA, &citing(&other), "recall").await?.text, CONTINUED);

    let rig = desk("reply_tokens = false").await?;
    rig.server().write(ANA, "A visit", "Hi").await?;
    rig.settle().await?;
    rig.server().reply(ANA, "recall").await?;
    assert_eq!(rig.texts(ANA).await?, ["re: Hi", CONTINUED]);
    assert_eq!(header(&rig.last_to(ANA), "Reply-To"), "");
    Ok(())
}

#[tokio::test]
async fn only_a_verified_sender_continues_a_thread_by_citing_their_own_mail() -> Result<()> {
    for (trust, answer) in [("", AFRESH), (VOUCHED, CONTINUED)] {
        let rig = desk(TRUSTING).await?;
        rig.exchange(ANA, &format!("{trust}Message-ID: <1@example.org>\n"), "Hi").await?;
        let headers = format!("{trust}In-Reply-To: <1@example.org>\n");
        assert_eq!(rig.exchange(ANA, &headers, "recall").await?.text, answer);
    }
    Ok(())
}

#[tokio::test]
async fn unverified_mail_joins_no_thread_of_a_verified_user() -> Result<()> {
    // How the first mail and its follower come, what the follower sees, and what a new verified mail sees.
    for (first, second, in_reply, afresh) in [
        (VOUCHED, VOUCHED, "2 earlier, asthma", "0 earlier, asthma"),
        (VOUCHED, "", AFRESH, "0 earlier, asthma"),
        ("", VOUCHED, "2 earlier, asthma", AFRESH),
        ("", "", "2 earlier, asthma", AFRESH),
    ] {
        let rig = desk(TRUSTING).await?;
        let headers = format!("{second}{}", citing(&rig.exchange(ANA, first, "remember").await?));
        assert_eq!(rig.exchange(ANA, &headers, "recall").await?.text, in_reply, "{first} {second}");
        assert_eq!(rig.exchange(ANA, VOUCHED, "recall").await?.text, afresh, "{first} {second}");
        assert_eq!(rig.exchange(ANA, "", "recall").await?.text, AFRESH);
    }
    Ok(())
}

#[tokio::test]
async fn a_thread_that_we_began_takes_unverified_answers_until_its_user_is_verified() -> Result<()> {
    let rig = desk(TRUSTING).await?;
    rig.speak(None, json!({ "text": "News.", "to": ANA })).await?;
    let ours = citing(&rig.last_to(ANA));
    let vouched = format!("{VOUCHED}{ours}");
    for (from, headers, earlier) in [
        (ANA, "", 0),
        (BEN, &ours, 0),
        (BEN, &vouched, 0),
        (ANA, &ours, 1),
        (ANA, &vouched, 3),
        (ANA, &ours, 0),
    ] {
        let answer = rig.exchange(from, headers, "recall").await?;
        assert_eq!(answer.text, format!("{earlier} earlier, nothing"), "{from} {headers}");
    }
    Ok(())
}

#[tokio::test]
async fn a_forged_sender_changes_no_memory_consent_question_or_receipt() -> Result<()> {
    let rig = desk(TRUSTING).await?;
    let id = "Message-ID: <guessed@example.org>\n";
    rig.exchange(ANA, id, "Hi").await?;
    rig.exchange(ANA, &format!("{VOUCHED}{id}"), "Hi").await?;
    let thread = rig.newest_thread().await?;
    let run = rig.speak(Some(&thread), json!({ "text": "Cancel it?", "choices": ["Yes", "No"] })).await?;
    let question = citing(&rig.last_to(ANA));
    for words in ["Yes", "remember", "STOP"] {
        rig.exchange(ANA, &question, words).await?;
    }
    assert_eq!(rig.output(&run).await?, "parked");
    assert!(rig.notices().await?.iter().any(|notice| notice.contains("holds only for this thread")));
    let vouched = format!("{VOUCHED}{question}");
    assert_eq!(rig.exchange(ANA, &vouched, "recall").await?.text, "3 earlier, nothing");

    rig.exchange(ANA, &vouched, "STOP").await?;
    rig.deliver(mail(ANA, &question, "START")).await?;
    let user = ok(rig.get(&format!("/v1/users/{}", text(&thread["user_id"])))).await?;
    assert_eq!(user["channels"][0]["opted_out"], json!(["all"]));
    Ok(())
}

#[tokio::test]
async fn a_verified_stop_holds_for_the_address_even_in_a_thread_that_began_unverified() -> Result<()> {
    let rig = desk(TRUSTING).await?;
    let headers = format!("{VOUCHED}{}", citing(&rig.exchange(ANA, "", "Hi").await?));
    rig.exchange(ANA, &headers, "Hello,\n\nUnsubscribe\n\nThanks,\nAna").await?;
    let run = rig.speak(None, json!({ "text": "News.", "to": ANA })).await?;
    assert_eq!(rig.output(&run).await?, json!({ "failed": "the user has opted out" }));

    rig.exchange(ANA, &headers, "START").await?;
    rig.speak(None, json!({ "text": "News.", "to": ANA })).await?;
    assert_eq!(rig.last_to(ANA).text, "News.");
    Ok(())
}

#[tokio::test]
async fn only_a_relay_is_answered_at_its_reply_to_and_it_vouches_for_nobody() -> Result<()> {
    let rig = desk(&format!("{TRUSTING}\nrelays = ['noreply@example.org']")).await?;
    rig.exchange(ANA, VOUCHED, "remember").await?;
    let headers = format!("{VOUCHED}Reply-To: {ANA}\n");
    rig.exchange(BEN, &headers, "Hi").await?;
    for (headers, body) in [
        (format!("{headers}Auto-Submitted: auto-generated\n"), "recall"),
        (format!("{headers}X-Spam-Flag: YES\n"), "Pills"),
        ("Reply-To: mailer-daemon@example.org\n".into(), "For a robot"),
        (String::new(), "For nobody"),
    ] {
        rig.deliver(mail("noreply@example.org", &headers, body)).await?;
    }
    assert_eq!(rig.texts(ANA).await?, ["Noted.", AFRESH]);
    assert_eq!(rig.notices().await?.len(), 3);
    Ok(())
}
