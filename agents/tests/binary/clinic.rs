//! The example clinic, as its patients meet it.

use futures_util::future::join_all;
use jiff::ToSpan;
use serde_json::json;

use crate::support::{Model, Server, Site, assert_contains, booking_request, coming_monday, slot, today};

/// Asks for a visit, and gives what its run then says.
async fn outcome(server: &Server, thread: &str, slot: &str) -> String {
    server.chat(thread, &booking_request("Ana", slot)).await;
    let messages = server.settled_messages(thread).await;
    assert_eq!(messages.len(), 3, "{messages:#?}");
    messages[2]["content"].as_str().expect("words").to_owned()
}

/// The slots that a refusal lists, without their weekdays.
fn offers(refusal: &str) -> Vec<&str> {
    refusal.lines().filter_map(|line| Some(line.strip_prefix("- ")?.split_once(' ')?.1)).collect()
}

#[tokio::test]
async fn a_model_books_a_visit_whose_run_then_parks() {
    let model = Model::start().await;
    let site = Site::with(&model);
    let (server, monday) = (site.serve().await, coming_monday());
    let said = outcome(&server, "ana", &format!("{monday} at 16:30")).await;
    assert_eq!(said, format!("Confirmed: Ana is booked for Monday {monday} at 16:30."));

    let runs = server.list("/v1/runs").await;
    let [run] = &runs[..] else { panic!("not one run: {runs:?}") };
    assert_eq!([&run["workflow"], &run["status"]], ["booking", "parked"]);
    assert_eq!(run["input"], json!({ "name": "Ana", "date": monday, "time": "16:30" }));
}

#[tokio::test]
async fn the_model_is_told_todays_date_in_the_configured_zone() {
    // 25 hours apart, so that their dates always differ.
    for zone in ["Pacific/Kiritimati", "Pacific/Pago_Pago"] {
        let model = Model::start().await;
        let site = Site::new(&format!("{}timezone = '{zone}'", model.settings()));
        let before = today(zone);
        site.serve().await.chat("ana", "hello").await;
        let instructions = model.script.requests()[0]["messages"][0]["content"].to_string();
        // Midnight may have passed.
        let dates = [before, today(zone)].map(|date| date.strftime("Today is %A %Y-%m-%d").to_string());
        assert!(dates.iter().any(|date| instructions.contains(date)), "{zone}: {instructions}");
    }
}

#[tokio::test]
async fn of_many_who_race_for_a_slot_one_gets_it_and_the_rest_are_offered_free_ones() {
    let model = Model::start().await;
    let site = Site::with(&model);
    let (server, wanted, neighbour) = (site.serve().await, slot(4), slot(5));
    assert_contains(&outcome(&server, "early", &neighbour).await, "Confirmed");

    let racers = (0..20).map(async |number| outcome(&server, &format!("racer-{number}"), &wanted).await);
    let (confirmed, refused): (Vec<_>, Vec<_>) =
        join_all(racers).await.into_iter().partition(|said| said.contains("Confirmed"));
    assert_eq!((confirmed.len(), refused.len()), (1, 19));
    for refusal in &refused {
        assert_contains(refusal, "already taken");
        let offers = offers(refusal);
        assert!(
            !offers.is_empty() && !offers.contains(&&*wanted) && !offers.contains(&&*neighbour),
            "{refusal}"
        );
    }
    assert_contains(&outcome(&server, "second-try", offers(&refused[0])[0]).await, "Confirmed");
}

#[tokio::test]
async fn closed_and_past_slots_are_refused_with_the_reason_and_free_ones() {
    let model = Model::start().await;
    let site = Site::with(&model);
    let (server, monday) = (site.serve().await, coming_monday());
    for (thread, date, time, reason) in [
        ("saturday", monday.saturating_add(5.days()), "10:00", "closed on that day"),
        ("early", monday, "08:30", "from 09:00"),
        ("closing", monday, "17:00", "to 16:30"),
        ("quarter", monday, "10:15", "half hour"),
        ("past", monday.saturating_sub(3.weeks()), "10:00", "in the past"),
    ] {
        let refusal = outcome(&server, thread, &format!("{date} at {time}")).await;
        assert_contains(&refusal, reason);
        assert!(!offers(&refusal).is_empty(), "{refusal}");
    }
    assert_eq!(site.database().await.count("records WHERE scope = 'app'").await, 0);
}
