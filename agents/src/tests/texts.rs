use deskbell_platform::testing::{Mishap, PhoneMessage};

use super::*;

const PHONE: &str = "+351912345678";
const CONFIRMED: &str = "Confirmed: Ana is booked for Wednesday 2027-01-06 at 10:00.";
const CANCELLED: &str = "Cancelled: Ana is no longer booked for Wednesday 2027-01-06 at 10:00.";
const TEMPLATE: &str = "(new_message)";

fn visit(phone: &str) -> Value {
    json!({ "name": "Ana", "date": DAY, "time": "10:00", "phone": phone })
}

async fn on_whatsapp() -> Result<Desk> {
    clinic()?.whatsapp(AGENT, "").start().await
}

/// All that the phone shows: a template by its name, and a question by its first word and its buttons.
async fn on_phone(desk: &Desk) -> Result<Vec<String>> {
    desk.settle().await?;
    let shown = |PhoneMessage { text, buttons, template, .. }| match template {
        Some(name) => format!("({name})"),
        None if buttons.is_empty() => text,
        None => format!("{} {}", text.split(' ').next().unwrap_or_default(), buttons.join("/")),
    };
    Ok(desk.whatsapp("main")?.received(PHONE).into_iter().map(shown).collect())
}

async fn tap(desk: &Desk, title: &str) -> Result<()> {
    desk.whatsapp("main")?.tap(PHONE, title).await?;
    desk.settle().await
}

/// Books on WhatsApp with the thread's own number, and lets the reminder come due after the window has closed.
async fn reminded_on_whatsapp() -> Result<Desk> {
    let desk = on_whatsapp().await?;
    desk.model().calls("book_appointment", visit("+351 912 345 678")).says("One moment.");
    desk.whatsapp("main")?.write(PHONE, "Wednesday at ten, please.").await?;
    assert_eq!(on_phone(&desk).await?, ["One moment.", CONFIRMED]);
    advance_to(&desk, "2027-01-05T10:01").await?;
    assert_eq!(on_phone(&desk).await?[2..], [TEMPLATE]);
    Ok(desk)
}

#[tokio::test]
async fn a_reminder_past_the_window_is_announced_released_by_a_tap_and_answered_by_button() -> Result<()> {
    let mut desk = reminded_on_whatsapp().await?;
    desk.restart().await?;
    desk.model().says("There it is.");
    tap(&desk, "Show message").await?;
    assert_eq!(on_phone(&desk).await?[3..], ["Reminder: Yes/No", "There it is."]);
    tap(&desk, "Yes").await?;
    assert_eq!(on_phone(&desk).await?[5..], ["Thank you. See you then."]);
    assert_eq!(list(&desk, "/v1/notices").await?, [] as [Value; 0]);
    Ok(())
}

#[tokio::test]
async fn a_reminder_that_is_still_held_when_the_visit_starts_never_arrives() -> Result<()> {
    let desk = reminded_on_whatsapp().await?;
    advance_to(&desk, "2027-01-06T10:01").await?;
    desk.model().says("Hello.");
    tap(&desk, "Show message").await?;
    assert_eq!(on_phone(&desk).await?[3..], ["Hello."]);
    assert_eq!(run_statuses(&desk).await?, ["done"]);
    Ok(())
}

#[tokio::test]
async fn a_booking_on_the_web_is_confirmed_reminded_and_kept_by_phone() -> Result<()> {
    let desk = on_whatsapp().await?;
    assert_eq!(use_tool(&desk, "web", "book_appointment", visit(PHONE)).await?, CONFIRMED);
    assert_eq!(on_phone(&desk).await?, [TEMPLATE]);

    advance_to(&desk, "2027-01-05T09:00").await?;
    desk.model().says("There it is.");
    tap(&desk, "Show message").await?;
    assert!(!told_to_model(&desk).concat().contains("One moment."), "the phone's thread saw the web's");
    advance_to(&desk, "2027-01-05T10:01").await?;
    tap(&desk, "Yes").await?;
    let expected = [TEMPLATE, CONFIRMED, "There it is.", "Reminder: Yes/No", "Thank you. See you then."];
    assert_eq!(on_phone(&desk).await?, expected);
    assert_eq!(last_said(&desk, "web").await?, CONFIRMED);
    Ok(())
}

/// Books on the web, for a phone whose window stays open until after the reminder.
async fn booked_for_an_open_phone() -> Result<Desk> {
    let desk = on_whatsapp().await?;
    advance_to(&desk, "2027-01-05T09:00").await?;
    desk.model().says("Hello.");
    desk.whatsapp("main")?.write(PHONE, "Hello").await?;
    desk.settle().await?;
    use_tool(&desk, "web", "book_appointment", visit(PHONE)).await?;
    Ok(desk)
}

#[tokio::test]
async fn no_on_the_phone_cancels_the_visit_and_says_so_in_both_places() -> Result<()> {
    let desk = booked_for_an_open_phone().await?;
    advance_to(&desk, "2027-01-05T10:01").await?;
    tap(&desk, "No").await?;
    assert_eq!(on_phone(&desk).await?[1..], [CONFIRMED, "Reminder: Yes/No", CANCELLED]);
    assert_eq!(last_said(&desk, "web").await?, CANCELLED);
    Ok(())
}

#[tokio::test]
async fn a_move_and_a_cancellation_on_the_web_are_texted() -> Result<()> {
    let desk = booked_for_an_open_phone().await?;
    let wish = json!({ "date": DAY, "time": "10:00", "new_date": DAY, "new_time": "14:00" });
    let moved = use_tool(&desk, "web", "move_visit", wish).await?;
    let cancelled = use_tool(&desk, "web", "cancel_visit", json!({ "date": DAY, "time": "14:00" })).await?;
    assert!(moved.starts_with("Moved") && cancelled.starts_with("Cancelled"), "{moved} {cancelled}");
    assert_eq!(on_phone(&desk).await?[1..], [CONFIRMED, &moved, &cancelled]);
    Ok(())
}

#[tokio::test]
async fn with_no_channel_for_the_number_all_stays_in_the_thread() -> Result<()> {
    let mut desk = clinic()?.start().await?;
    assert_eq!(use_tool(&desk, "web", "book_appointment", visit(PHONE)).await?, CONFIRMED);
    advance_to(&desk, "2027-01-05T10:01").await?;
    assert_contains(last_said(&desk, "web").await?, "Reminder");
    desk.restart().await?;
    assert_eq!(desk.chat_as(AGENT, "web", "web", "No").await?, CANCELLED);
    assert_eq!(run_statuses(&desk).await?, ["done"]);
    Ok(())
}

#[tokio::test]
async fn a_reminder_that_cannot_be_delivered_to_the_phone_is_asked_in_the_thread() -> Result<()> {
    let mut desk = booked_for_an_open_phone().await?;
    desk.whatsapp("main")?.spoil_next(PHONE, Mishap::Failed(131_026));
    advance_to(&desk, "2027-01-05T10:01").await?;
    assert_contains(last_said(&desk, "web").await?, "Reminder");
    desk.restart().await?;
    assert_eq!(desk.chat_as(AGENT, "web", "web", "No").await?, CANCELLED);
    Ok(())
}

#[tokio::test]
async fn silence_on_the_phone_brings_no_reminder_to_the_thread() -> Result<()> {
    let desk = booked_for_an_open_phone().await?;
    for time in ["2027-01-05T10:01", "2027-01-06T10:01"] {
        advance_to(&desk, time).await?;
    }
    assert_eq!(last_said(&desk, "web").await?, CONFIRMED);
    assert_eq!(run_statuses(&desk).await?, ["done"]);
    Ok(())
}

#[tokio::test]
async fn a_local_number_goes_back_to_the_model_and_a_blank_one_is_none() -> Result<()> {
    let desk = on_whatsapp().await?;
    use_tool(&desk, "web", "book_appointment", visit("912 345 678")).await?;
    assert_contains(tool_result(&desk), "country's code");
    assert_eq!(use_tool(&desk, "web", "book_appointment", visit(" ")).await?, CONFIRMED);
    assert_eq!(list(&desk, "/v1/threads").await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn the_menu_texts_a_number_unless_it_is_the_threads_own() -> Result<()> {
    let desk = clinic()?.without_model().whatsapp(AGENT, "").start().await?;
    desk.whatsapp("main")?.write(PHONE, &format!("book Ana {DAY} 10:00 {PHONE}")).await?;
    assert_eq!(on_phone(&desk).await?[1..], [CONFIRMED]);
    desk.chat(AGENT, "web", &format!("book Rui {DAY} 11:00 {PHONE}")).await?;
    assert_eq!(on_phone(&desk).await?[2..], ["Confirmed: Rui is booked for Wednesday 2027-01-06 at 11:00."]);
    Ok(())
}
