//! Runs that cron lines start. In 2031, Lisbon's clocks change at 01:00 UTC on 30 March and 26 October.

use std::time::SystemTime;

use deskbell_platform::testing::Desk;
use deskbell_sdk::*;

use crate::support::*;

fn report(lines: &[&str]) -> App {
    let report = workflow("report", async |_: Run, line: String| Ok(line));
    App::new().workflow(lines.iter().fold(report, |report, line| report.cron(*line, line.to_string())))
}

fn utc(time: &str) -> Result<SystemTime> {
    Ok(SystemTime::try_from(format!("2031-{time}Z").parse::<jiff::Timestamp>()?)?)
}

async fn desk_in_lisbon(lines: &[&str], time: &str) -> Result<Desk> {
    let desk =
        Desk::builder(report(lines)).config("timezone = 'Europe/Lisbon'").time(utc(time)?).start().await?;
    desk.settle().await.map(|()| desk)
}

/// When each run of `line` was made, as in `03-30T01:00`, in UTC.
async fn starts(desk: &Desk, line: &str) -> Result<Vec<String>> {
    desk.settle().await?;
    let page = desk.get("/v1/runs").await?;
    let runs = page["data"].as_array().into_iter().flatten().filter(|run| run["output"] == line);
    Ok(runs.map(|run| text(&run["created_at"])[5..16].to_owned()).collect())
}

async fn restart_at(desk: &mut Desk, time: &str) -> Result<()> {
    desk.crash().await?;
    desk.set_time(utc(time)?);
    desk.restart().await?;
    desk.settle().await
}

#[tokio::test]
async fn a_line_goes_by_the_configured_time_zone_or_by_its_own() -> Result<()> {
    let lines = ["0 8 * * MON-FRI", "CRON_TZ=Asia/Tokyo 0 8 * * SUN"];
    let desk = desk_in_lisbon(&lines, "03-27T12:00").await?;

    desk.advance(DAY * 4).await?;

    assert_eq!(starts(&desk, lines[0]).await?, ["03-28T08:00", "03-31T07:00"]);
    assert_eq!(starts(&desk, lines[1]).await?, ["03-29T23:00"]);
    Ok(())
}

#[tokio::test]
async fn a_time_that_the_clocks_skip_comes_just_after_the_change() -> Result<()> {
    let desk = desk_in_lisbon(&["30 1 * * *"], "03-29T00:00").await?;

    desk.advance(DAY * 3).await?;

    assert_eq!(starts(&desk, "30 1 * * *").await?, ["03-29T01:30", "03-30T01:00", "03-31T00:30"]);
    Ok(())
}

#[tokio::test]
async fn a_time_that_the_clocks_repeat_comes_once_and_an_hourly_line_skips_no_hour() -> Result<()> {
    let lines = ["30 1 * * *", "10 * 26 10 *"];
    let desk = desk_in_lisbon(&lines, "10-25T23:30").await?;

    desk.advance(HOUR * 3).await?;
    assert_eq!(starts(&desk, lines[1]).await?, ["10-26T00:10", "10-26T01:10", "10-26T02:10"]);
    desk.advance(DAY).await?;

    assert_eq!(starts(&desk, lines[0]).await?, ["10-26T00:30", "10-27T01:30"]);
    Ok(())
}

#[tokio::test]
async fn one_run_makes_up_for_downtime_and_no_restart_or_clock_going_back_adds_another() -> Result<()> {
    let mut desk = desk_in_lisbon(&["0 8 * * *"], "01-10T09:00").await?;

    for time in ["01-15T12:00", "01-15T12:30", "01-15T07:00"] {
        restart_at(&mut desk, time).await?;
    }
    desk.advance(DAY + HOUR * 2).await?;

    assert_eq!(starts(&desk, "0 8 * * *").await?, ["01-15T12:00", "01-16T08:00"]);
    Ok(())
}

#[tokio::test]
async fn a_bad_line_stops_the_start_and_is_quoted() {
    for (line, cause) in [
        ("", "expected minute, hour"),
        ("every day", "expected minute, hour"),
        ("61 * * * *", "expected minute, hour"),
        ("*/0 * * * *", "expected minute, hour"),
        ("0 0 8 * * *", "expected minute, hour"),
        ("CRON_TZ=Mars/Olympus 0 8 * * *", "`Mars/Olympus` is not a time zone"),
        ("0 8 30 2 *", "that day never comes"),
    ] {
        let error = Desk::start(report(&[line])).await.err().expect("the start is refused").to_string();
        assert!(error.contains(&format!("`report` has the cron line {line:?}: {cause}")), "{error}");
    }
}
