use super::*;

/// Carriers and channels take each of these, sent alone, as a wish to hear no more.
const OPT_OUT_WORDS: [&str; 8] =
    ["stop", "stopall", "unsubscribe", "cancel", "end", "quit", "revoke", "optout"];

#[tokio::test]
async fn a_message_about_a_visit_that_exists_never_books_one() -> Result<()> {
    let desk = clinic()?.without_model().start().await?;
    let messages = [
        "Please cancel the appointment for Ana on 2027-01-06 at 10:00",
        "Please cancel Ana 2027-01-06 10:00",
        "Appointment for Ana on 2027-01-06 at 10:00: cancel please",
        "The appointment for Ana on 2027-01-06 at 10:00 is cancelled",
        "Delete appointment Ana 2027-01-06 10:00",
        "Please call off the appointment for Ana on 2027-01-06 at 10:00",
        "Please move Ana 2027-01-06 10:00",
        "Don't book Ana on 2027-01-06 at 10:00",
        "Don’t book Ana on 2027-01-06 at 10:00",
        "Is there an appointment for Ana on 2027-01-06 at 10:00?",
    ];
    let states: [&[&str]; 4] = [&[], &["a"], &["a", "Ana"], &["a", "Ana", DAY]];
    for (number, message) in messages.into_iter().enumerate() {
        for earlier in states {
            let thread = format!("t-{number}-{}", earlier.len());
            for text in earlier.iter().chain([&message]) {
                desk.chat(AGENT, &thread, text).await?;
            }
            assert_eq!(desk.get("/v1/runs").await?["data"], json!([]), "{message:?} after {earlier:?}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn the_menu_never_asks_for_an_opt_out_word() -> Result<()> {
    let desk = clinic()?.without_model().start().await?;
    for text in ["hello", "b", "c", "a", "?", "Ana", "soon", DAY, "10:00", "c", "d", "a", "menu"] {
        desk.chat(AGENT, "ana", text).await?;
        desk.settle().await?;
    }
    advance_to(&desk, "2027-01-05T12:00").await?;
    assert_contains(last_said(&desk, "ana").await?, "Reminder");
    for text in ["e", "a"] {
        desk.chat(AGENT, "ana", text).await?;
    }
    assert_contains(last_said(&desk, "ana").await?, "Cancelled");

    for message in desk.messages("ana").await? {
        let (said, lower) = (message.content(), message.content().to_lowercase());
        for word in OPT_OUT_WORDS {
            let leads = ["\"", "'", "say ", "reply ", "reply with ", "type ", "text ", "send ", "or "];
            let is_asked_for = leads.iter().any(|lead| lower.contains(&format!("{lead}{word}")));
            let is_a_choice = lower.lines().any(|line| line.ends_with(&format!(". {word}")));
            assert!(!is_asked_for && !is_a_choice && !said.contains(&word.to_uppercase()), "{said}");
        }
    }
    Ok(())
}
