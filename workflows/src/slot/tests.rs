use super::*;

const FRIDAY_NOON: &str = "2027-01-01T12:00";

fn lisbon(now: &str) -> ZonedDateTime {
    now.parse::<DateTime>().unwrap().in_tz("Europe/Lisbon").unwrap()
}

fn slot(start: &str, now: &str) -> Result<Slot, Refusal> {
    let start: DateTime = start.parse().unwrap();
    Slot::new(start.date(), start.time(), &lisbon(now))
}

fn reminder(start: &str, now: &str) -> Option<String> {
    slot(start, now).unwrap().reminder_time(&lisbon(now)).unwrap().map(|time| time.to_string())
}

#[test]
fn a_day_has_sixteen_slots_from_nine_to_half_past_four() {
    let slots = Slot::all_on("2027-01-04".parse().unwrap(), &lisbon(FRIDAY_NOON));
    assert_eq!(slots.len(), 16);
    assert_eq!(slots[0].to_string(), "Monday 2027-01-04 at 09:00");
    assert_eq!(slots[15].to_string(), "Monday 2027-01-04 at 16:30");
}

#[test]
fn no_slot_starts_outside_the_hours_or_between_half_hours() {
    for time in ["00:00", "08:30", "10:15", "10:00:01", "16:31", "17:00"] {
        assert_eq!(slot(&format!("2027-01-04T{time}"), FRIDAY_NOON), Err(Refusal::ClosedTime), "{time}");
    }
}

#[test]
fn weekends_are_closed() {
    assert_eq!(slot("2027-01-02T10:00", FRIDAY_NOON), Err(Refusal::ClosedDay));
    assert_eq!(slot("2027-01-03T10:00", FRIDAY_NOON), Err(Refusal::ClosedDay));
}

#[test]
fn a_slot_is_past_from_the_moment_it_starts() {
    assert!(slot("2027-01-01T12:00", "2027-01-01T11:59:59").is_ok());
    assert_eq!(slot("2027-01-01T12:00", FRIDAY_NOON), Err(Refusal::Past));
}

#[test]
fn a_day_is_past_once_its_last_slot_starts() {
    let date = "2027-01-01".parse().unwrap();
    assert_eq!(Slot::all_on(date, &lisbon("2027-01-01T16:29")).len(), 1);
    assert_eq!(Slot::check_date(date, &lisbon("2027-01-01T16:30")), Err(Refusal::Past));
}

#[test]
fn the_clinics_clock_decides_what_is_past() {
    let instant: Timestamp = "2027-01-04T08:00Z".parse().unwrap();
    let at_ten =
        |zone| Slot::new("2027-01-04".parse().unwrap(), time(10, 0, 0, 0), &instant.in_tz(zone).unwrap());
    assert!(at_ten("Europe/Lisbon").is_ok());
    assert_eq!(at_ten("Asia/Tokyo"), Err(Refusal::Past));
}

#[test]
fn bookings_reach_one_year_ahead() {
    assert!(slot("2028-01-04T16:30", "2027-01-04T08:00").is_ok());
    assert_eq!(slot("2028-01-05T09:00", "2027-01-04T08:00"), Err(Refusal::TooFarAhead));
    assert_eq!(slot("9999-12-31T09:00", FRIDAY_NOON), Err(Refusal::TooFarAhead));
    assert_eq!(slot("0000-01-01T09:00", FRIDAY_NOON), Err(Refusal::Past));
}

#[test]
fn the_reminder_uses_the_offset_of_its_own_day() {
    // Booked in winter for summer, and in summer for winter.
    assert_eq!(reminder("2027-03-29T10:00", FRIDAY_NOON).unwrap(), "2027-03-28T09:00:00Z");
    assert_eq!(reminder("2027-11-01T10:00", "2027-07-01T12:00").unwrap(), "2027-10-31T10:00:00Z");
}

#[test]
fn the_reminder_keeps_its_wall_clock_time_when_the_clocks_change_overnight() {
    // Cairo's clocks go forward as Friday 2024-04-26 begins, so this reminder is 23 hours ahead.
    let now = "2024-04-01T12:00[Africa/Cairo]".parse().unwrap();
    let slot = Slot::new("2024-04-26".parse().unwrap(), time(10, 0, 0, 0), &now).unwrap();
    assert_eq!(slot.reminder_time(&now).unwrap(), Some("2024-04-25T10:00+02:00".parse().unwrap()));
}

#[test]
fn there_is_no_reminder_once_its_moment_has_passed() {
    assert!(reminder("2027-01-05T10:00", "2027-01-04T09:59").is_some());
    assert_eq!(reminder("2027-01-05T10:00", "2027-01-04T10:00"), None);
}
