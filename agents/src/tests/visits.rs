use super::*;

fn at_ten() -> Value {
    json!({ "name": "Ana", "date": DAY, "time": "10:00" })
}

/// Starts a booking over HTTP, and gives the path of its run.
async fn start_booking(desk: &Desk, request: Value) -> Result<String> {
    let run = desk.post("/v1/workflows/booking/runs", request).await?;
    desk.settle().await?;
    Ok(format!("/v1/runs/{}", run["id"].as_str().ok_or("no id")?))
}

#[tokio::test]
async fn a_new_thread_is_told_the_users_next_visit_and_another_user_is_not() -> Result<()> {
    let desk = clinic()?.start().await?;
    book(&desk, "ana", "15:00").await?;
    book(&desk, "ana", "09:30").await?;

    desk.model().says("Hello.").says("Hello.");
    desk.chat_as(AGENT, "ana-again", "ana", "When is my visit?").await?;
    assert_contains(&told_to_model(&desk)[0], "next visit is on Wednesday 2027-01-06 at 09:30");
    desk.chat_as(AGENT, "rui", "rui", "When is my visit?").await?;
    assert_contains(&told_to_model(&desk)[0], "no visit booked");
    Ok(())
}

#[tokio::test]
async fn nobody_can_cancel_anothers_visit() -> Result<()> {
    let desk = clinic()?.start().await?;
    book(&desk, "ana", "10:00").await?;
    use_tool(&desk, "rui", "cancel_visit", json!({ "date": DAY, "time": "10:00" })).await?;
    assert_contains(tool_result(&desk), "no visit at that date and time");
    assert_eq!(run_statuses(&desk).await?, ["parked"]);
    Ok(())
}

#[tokio::test]
async fn a_model_that_repeats_its_call_starts_one_run() -> Result<()> {
    let desk = clinic()?.start().await?;
    desk.model().calls("book_appointment", at_ten());
    assert_contains(book(&desk, "ana", "10:00:00").await?, "Confirmed");
    assert_eq!(run_statuses(&desk).await?, ["parked"]);
    Ok(())
}

#[tokio::test]
async fn the_menu_moves_lists_and_cancels_with_no_model() -> Result<()> {
    let desk = clinic()?.without_model().start().await?;
    for (message, answer) in [
        ("book Ana wednesday 10:00", "Confirmed"),
        ("D", "A. Wednesday 2027-01-06 at 10:00, for Ana"),
        ("A", "Which date?"),
        ("friday 14:00", "Moved"),
        ("C", "Your visits:\n- Friday 2027-01-08 at 14:00, for Ana"),
        ("E", "Which visit shall I cancel?"),
        ("A", "Cancelled: Ana is no longer booked for Friday"),
        ("C", "no visit booked"),
    ] {
        desk.chat(AGENT, "ana", message).await?;
        assert_contains(last_said(&desk, "ana").await?, answer);
    }
    Ok(())
}

#[tokio::test]
async fn a_booking_without_a_key_is_moved_and_cancelled_by_its_patient() -> Result<()> {
    let desk = clinic()?.start().await?;
    use_tool(&desk, "ana", "list_visits", json!({})).await?;
    start_booking(&desk, json!({ "input": at_ten(), "thread_id": "ana" })).await?;

    let wish = json!({ "date": DAY, "time": "10:00", "new_date": DAY, "new_time": "11:00" });
    assert_contains(use_tool(&desk, "ana", "move_visit", wish).await?, "Moved");
    use_tool(&desk, "ana", "cancel_visit", json!({ "date": DAY, "time": "11:00" })).await?;
    assert_contains(last_said(&desk, "ana").await?, "Cancelled");
    use_tool(&desk, "ana", "list_visits", json!({})).await?;
    assert_contains(tool_result(&desk), "no visit");
    Ok(())
}

#[tokio::test]
async fn a_booking_without_a_thread_holds_its_slot_and_ends_well() -> Result<()> {
    let desk = clinic()?.start().await?;
    let run = start_booking(&desk, json!({ "input": at_ten() })).await?;
    assert_contains(book(&desk, "rui", "10:00").await?, "already taken");
    advance_to(&desk, "2027-01-06T10:01").await?;
    assert_eq!(desk.get(&run).await?["status"], "done");
    let output = json!({ "outcome": "booked", "slot": "2027-01-06T10:00:00" });
    assert_eq!(desk.get(&run).await?["output"], output);
    Ok(())
}

#[tokio::test]
async fn the_output_tells_a_refused_booking_from_a_declined_one() -> Result<()> {
    let desk = clinic()?.start().await?;
    book(&desk, "ana", "10:00").await?;
    start_booking(&desk, json!({ "input": at_ten() })).await?;
    advance_to(&desk, "2027-01-05T12:00").await?;
    desk.chat(AGENT, "ana", "No").await?;

    let runs = list(&desk, "/v1/runs").await?;
    assert_eq!(runs[0]["output"], json!({ "outcome": "declined" }));
    assert_eq!(runs[1]["output"], json!({ "outcome": "refused", "reason": "That time is already taken." }));
    Ok(())
}

#[tokio::test]
async fn a_booking_without_a_thread_frees_the_slot_that_it_has_moved_to() -> Result<()> {
    let desk = clinic()?.start().await?;
    let run = start_booking(&desk, json!({ "input": at_ten() })).await?;
    desk.post(&format!("{run}/signals/move"), json!({ "date": DAY, "time": "11:00" })).await?;
    desk.settle().await?;
    assert_contains(book(&desk, "rui", "11:00").await?, "already taken");

    desk.post(&format!("{run}/cancel"), json!({})).await?;
    desk.settle().await?;
    assert_contains(book(&desk, "rui", "11:00").await?, "Confirmed");
    Ok(())
}

#[tokio::test]
async fn when_the_app_moves_a_visit_each_of_the_patients_threads_is_told_unasked() -> Result<()> {
    let desk = clinic()?.start().await?;
    book(&desk, "ana", "10:00").await?;
    let run = list(&desk, "/v1/runs").await?[0]["id"].as_str().ok_or("no run")?.to_owned();
    desk.post(&format!("/v1/runs/{run}/signals/move"), json!({ "date": DAY, "time": "11:00" })).await?;
    assert_contains(last_said(&desk, "ana").await?, "Moved");
    for thread in ["ana", "ana-again"] {
        desk.model().says("We have moved your visit.");
        desk.chat_as(AGENT, thread, "ana", "Is there parking?").await?;
        let told = told_to_model(&desk);
        assert_contains(&told[0], "next visit is on Wednesday 2027-01-06 at 11:00");
        assert_contains(&told[told.len() - 1], "The app sent the signal move to the workflow booking");
    }
    desk.model().says("Yes.");
    desk.chat_as(AGENT, "rui", "rui", "Is there parking?").await?;
    assert!(!told_to_model(&desk)[1].contains("booking"));
    Ok(())
}
