//! What the agent is given of a mail.

use super::*;

const OUTLOOK: &str = "________________\nFrom: Desk <desk@clinic.example>\nSent: Monday, March 2, 2026 9:14 AM\n\
    To: Ana\nSubject: A visit\n\nCAUTION: from outside.\n\n";

#[tokio::test]
async fn what_we_did_not_send_is_kept_of_unmarked_history() -> Result<()> {
    let rig = desk("").await?;
    let sent =
        "Hello **Ana**, see [the map](https://example.org/map).\n\n1. Monday or Thursday?\n2. Any allergies?";
    let quoted = "Hello Ana, see the map<https://safe.example/?u=1>.\n\n  1.  Monday or\nThursday?{day}\n  2.  Any allergies?{more}";
    for (day, more, news) in [
        ("", "", ""),
        ("\nThursday", "", "\n\n> Thursday?\nThursday"),
        ("", " Penicillin", "\n\n> Thursday?\n2.  Any allergies? Penicillin"),
        ("", "\n\nCall me first", "\n\n> 2.  Any allergies?\nCall me first"),
    ] {
        rig.speak(None, json!({ "text": sent, "to": ANA })).await?;
        let history = quoted.replace("{day}", day).replace("{more}", more);
        let body = format!("Here you are.\n\n{OUTLOOK}{history}\n\n{OUTLOOK}Older");
        rig.exchange(ANA, &citing(&rig.last_to(ANA)), &body).await?;
        let log = rig.log(&rig.newest_thread().await?).await?;
        assert_eq!(log[log.len() - 2]["content"], format!("Here you are.{news}"));
    }
    Ok(())
}

#[tokio::test]
async fn a_question_with_choices_is_known_again_in_unmarked_history() -> Result<()> {
    let rig = desk("").await?;
    let run = rig.speak(None, json!({ "text": "Coming?", "choices": ["Yes", "No"], "to": ANA })).await?;
    let question = rig.last_to(ANA);
    rig.deliver(mail(ANA, &citing(&question), &format!("2\n\n{OUTLOOK}{}", question.text))).await?;
    assert_eq!(rig.output(&run).await?, "No");
    assert_eq!(rig.log(&rig.newest_thread().await?).await?[1]["content"], "2");
    Ok(())
}

#[tokio::test]
async fn the_model_is_told_a_subject_that_opens_a_thread_or_has_changed() -> Result<()> {
    let (rig, mut parent) = (desk("").await?, String::new());
    for (subject, is_told) in [
        ("Ref: invoice 4471", true),
        ("Re: invoice 4471", false),
        ("[External] AW: Invoice 4471", false),
        ("Re: invoice 4471 - CANCEL Monday please", true),
    ] {
        rig.model().says("I see.");
        parent = citing(&rig.exchange(ANA, &format!("{parent}Subject: {subject}\n"), "model").await?);
        assert_eq!(rig.last_request().to_string().contains(subject), is_told, "{subject}");
    }
    Ok(())
}

#[tokio::test]
async fn a_small_image_is_kept_or_labelled_unless_it_is_an_ornament() -> Result<()> {
    let rig = desk("").await?;
    for (name, label) in [
        ("Screenshot.png", "\n[attachment: Screenshot.png]"),
        ("image001.png", "\n[small images left out, perhaps logos: 1]"),
        ("logo.png", ""),
    ] {
        let body =
            format!("--b\n\nLook\n--b\nContent-Type: image/png; name={name}\nContent-ID: <a>\n\nPNG\n--b--");
        rig.deliver(mail(ANA, "Content-Type: multipart/related; boundary=b\n", &body)).await?;
        assert_eq!(rig.log(&rig.newest_thread().await?).await?[0]["content"], format!("Look{label}"));
    }
    Ok(())
}
