//! A folder to run the binary in, and the means to watch what it does.

mod database;
mod model;
mod number;
mod process;
mod proxy;
mod server;
mod site;

use std::time::{Duration, Instant};

use jiff::civil::{Date, Weekday, time};
use jiff::{Timestamp, ToSpan};

pub(crate) use database::{Database, postgres_url};
pub(crate) use model::{Hold, Model};
pub(crate) use number::{Number, serve};
pub(crate) use process::Process;
pub(crate) use proxy::Proxy;
pub(crate) use server::Server;
pub(crate) use site::{KEY, Site};

/// Only a test that fails waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(10);

/// Waits until `check` gives a value.
pub(crate) async fn wait_for<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        tokio::time::sleep(POLL).await;
    }
}

/// As [`Model::start`] and [`Site::with`], for a test that is about PostgreSQL.
pub(crate) async fn model_and_site() -> (Model, Site) {
    assert!(postgres_url().is_some(), "set DESKBELL_TEST_DATABASE to the URL of a PostgreSQL database");
    let model = Model::start().await;
    let site = Site::with(&model);
    (model, site)
}

pub(crate) async fn wait_until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    wait_for(what, async || holds().await.then_some(())).await;
}

pub(crate) fn today(zone: &str) -> Date {
    Timestamp::now().in_tz(zone).expect("a time zone").date()
}

/// Far enough ahead that its reminders are yet to come in every time zone.
pub(crate) fn coming_monday() -> Date {
    today("UTC").saturating_add(3.days()).nth_weekday(1, Weekday::Monday).expect("a Monday")
}

/// A different open slot for each `number`, as `2027-01-04 at 10:00`.
pub(crate) fn slot(number: usize) -> String {
    let days = coming_monday().series(1.day()).filter(|day| day.weekday().to_monday_one_offset() <= 5);
    let starts = |day: Date| day.to_datetime(time(9, 0, 0, 0)).series(30.minutes()).take(16);
    days.flat_map(starts).nth(number).expect("a slot").strftime("%Y-%m-%d at %H:%M").to_string()
}

/// A message that both the menu and the [`Model`] take for a booking.
pub(crate) fn booking_request(name: &str, slot: &str) -> String {
    format!("book {name} {slot}")
}

#[track_caller]
pub(crate) fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}
