use super::*;

const REMINDER: &str = "Reminder: Ana has a visit on Wednesday 2027-01-06 at 10:00. Are you coming? \
    Reply Yes to keep the visit, or No to give it up.";
const CANCELLED: &str = "Cancelled: Ana is no longer booked for Wednesday 2027-01-06 at 10:00.";

/// A clinic that has just reminded Ana of her visit at 10:00.
async fn reminded() -> Result<Desk> {
    let desk = clinic()?.start().await?;
    book(&desk, "ana", "10:00").await?;
    advance_to(&desk, "2027-01-05T10:01").await?;
    Ok(desk)
}

async fn move_to(desk: &Desk, date: &str, time: &str) -> Result<String> {
    let wish = json!({ "date": DAY, "time": "10:00", "new_date": date, "new_time": time });
    use_tool(desk, "ana", "move_visit", wish).await
}

#[tokio::test]
async fn booking_reminder_answer_and_cancellation_each_survive_a_restart() -> Result<()> {
    let mut desk = clinic()?.start().await?;
    assert_eq!(
        book(&desk, "ana", "10:00").await?,
        "Confirmed: Ana is booked for Wednesday 2027-01-06 at 10:00."
    );

    desk.restart().await?;
    advance_to(&desk, "2027-01-05T09:59").await?;
    assert_eq!(times_said(&desk, "ana", "Reminder").await?, 0);
    advance_to(&desk, "2027-01-05T10:01").await?;
    assert_eq!(last_said(&desk, "ana").await?, REMINDER);

    desk.restart().await?;
    assert_eq!(desk.chat_as(AGENT, "ana", "ana", "yes").await?, "Thank you. See you then.");

    desk.restart().await?;
    advance_to(&desk, "2027-01-06T09:58").await?;
    assert_eq!(
        use_tool(&desk, "ana", "cancel_visit", json!({ "date": DAY, "time": "10:00" })).await?,
        CANCELLED
    );

    desk.restart().await?;
    assert_eq!(run_statuses(&desk).await?, ["cancelled"]);
    assert_eq!(times_said(&desk, "ana", "Reminder").await?, 1);
    assert_contains(book(&desk, "rui", "10:00").await?, "Confirmed");
    Ok(())
}

#[tokio::test]
async fn no_cancels_the_visit() -> Result<()> {
    let desk = reminded().await?;
    assert_eq!(desk.chat_as(AGENT, "ana", "ana", "No").await?, CANCELLED);
    assert_contains(book(&desk, "rui", "10:00").await?, "Confirmed");
    Ok(())
}

#[tokio::test]
async fn silence_keeps_the_visit_until_it_starts() -> Result<()> {
    let desk = reminded().await?;
    advance_to(&desk, "2027-01-06T09:58").await?;
    use_tool(&desk, "ana", "list_visits", json!({})).await?;
    assert_contains(tool_result(&desk), "2027-01-06 at 10:00, for Ana");

    advance_to(&desk, "2027-01-06T10:01").await?;
    use_tool(&desk, "ana", "list_visits", json!({})).await?;
    assert_contains(tool_result(&desk), "no visit");
    assert_eq!(run_statuses(&desk).await?, ["done"]);
    Ok(())
}

#[tokio::test]
async fn moving_frees_the_old_slot_and_moves_the_reminder() -> Result<()> {
    let desk = clinic()?.start().await?;
    book(&desk, "ana", "10:00").await?;
    let said = move_to(&desk, "2027-01-08", "14:00").await?;
    assert_eq!(said, "Moved: Ana is now booked for Friday 2027-01-08 at 14:00.");
    assert_contains(book(&desk, "rui", "10:00").await?, "Confirmed");

    advance_to(&desk, "2027-01-07T13:59").await?;
    assert_eq!(times_said(&desk, "ana", "Reminder").await?, 0);
    advance_to(&desk, "2027-01-07T14:01").await?;
    assert_contains(
        last_said(&desk, "ana").await?,
        "Reminder: Ana has a visit on Friday 2027-01-08 at 14:00.",
    );
    Ok(())
}

#[tokio::test]
async fn moving_withdraws_an_open_reminder() -> Result<()> {
    let desk = reminded().await?;
    move_to(&desk, "2027-01-08", "14:00").await?;
    desk.model().says("No to what?");
    assert_eq!(desk.chat_as(AGENT, "ana", "ana", "No").await?, "No to what?");
    Ok(())
}

#[tokio::test]
async fn a_refused_move_keeps_the_visit_and_its_open_reminder() -> Result<()> {
    let desk = reminded().await?;
    book(&desk, "rui", "11:00").await?;
    assert_contains(move_to(&desk, DAY, "11:00").await?, "already taken. These times are free:\n- ");
    assert_eq!(desk.chat_as(AGENT, "ana", "ana", "No").await?, CANCELLED);
    Ok(())
}

#[tokio::test]
async fn a_reminder_that_downtime_has_made_pointless_is_left_out() -> Result<()> {
    let mut desk = clinic()?.start().await?;
    book(&desk, "ana", "10:00").await?;
    desk.crash().await?;
    desk.set_time(moment("2027-01-06T10:01")?);
    desk.restart().await?;
    assert_eq!(times_said(&desk, "ana", "Reminder").await?, 0);
    assert_eq!(run_statuses(&desk).await?, ["done"]);
    Ok(())
}
