//! What nobody asked for waits for the morning.

use super::*;

async fn in_lisbon(keys: &str) -> Result<Rig> {
    let table = table("main", 1, &format!("{ANNOUNCED}\nquiet_hours = '21:00-08:00'\n{keys}"));
    desk_with(&format!("timezone = 'Europe/Lisbon'\n{table}")).await
}

async fn advance_to(rig: &Rig, time: SystemTime) -> Result<()> {
    rig.advance(time.duration_since(rig.now())?).await
}

#[tokio::test]
async fn messages_and_templates_wait_for_the_local_morning() -> Result<()> {
    // Winter, the night on which the clocks go forward, summer, and the night on which they go back.
    for (night, morning) in [
        ("2040-01-11T21:00Z", "2040-01-12T08:00Z"),
        ("2040-03-24T23:00Z", "2040-03-25T07:00Z"),
        ("2040-07-01T20:00Z", "2040-07-02T07:00Z"),
        ("2040-10-28T00:30Z", "2040-10-28T08:00Z"),
    ] {
        let rig = in_lisbon("").await?;
        rig.set_time(at(night)? - 2 * HOUR);
        rig.greet(ANA).await?;
        advance_to(&rig, at(night)?).await?;
        for (person, words) in [(ANA, "One."), (ANA, "Two."), (BEN, "Three.")] {
            rig.write_to(person, words).await?;
        }

        advance_to(&rig, at(morning)? - MINUTE).await?;
        assert_eq!((rig.seen(ANA).await?.len(), rig.seen(BEN).await?.len()), (1, 0), "{night}");
        rig.advance(MINUTE).await?;
        assert_eq!(rig.seen(ANA).await?[1..], ["One.", "Two."], "{night}");
        assert_eq!(rig.seen(BEN).await?, ["<news>"], "{night}");
    }
    Ok(())
}

#[tokio::test]
async fn somebody_who_writes_at_night_gets_what_was_held_and_a_reply() -> Result<()> {
    let rig = in_lisbon("").await?;
    rig.set_time(at("2040-01-10T23:00Z")?);
    rig.write_to(ANA, "Held.").await?;
    let thread = rig.greet(ANA).await?;
    rig.write_to(ANA, "Booked.").await?;
    rig.advance(2 * HOUR).await?;
    rig.speak(Some(&thread), json!({ "text": "Too late by then.", "deadline": "2040-01-11T07:00Z" })).await?;
    rig.advance(DAY).await?;

    assert_eq!(rig.seen(ANA).await?, ["Held.", "re: hi", "Booked."]);
    assert_eq!(rig.deliveries(&thread).await?[3], "failed expired");
    Ok(())
}

#[tokio::test]
async fn a_template_is_not_tried_again_at_night() -> Result<()> {
    let rig = in_lisbon("").await?;
    rig.set_time(at("2040-01-10T20:57Z")?);
    rig.spoil(ANA, &[Mishap::Refused(2); 5]);
    rig.write_to(ANA, "One.").await?;
    rig.spoil(BEN, &[Mishap::Refused(2); 5]);
    rig.write_to(BEN, "Two.").await?;
    rig.advance(HOUR).await?;
    rig.greet(BEN).await?;

    assert_eq!(rig.seen(ANA).await?, [""; 0]);
    rig.advance(11 * HOUR).await?;
    assert_eq!(rig.seen(ANA).await?, ["<news>"]);
    assert_eq!(rig.seen(BEN).await?, ["Two.", "re: hi"]);
    Ok(())
}

/// The low rate keeps the held message waiting, as a crowd of them would.
#[tokio::test]
async fn what_is_said_in_the_morning_does_not_overtake_what_waited_for_it() -> Result<()> {
    let rig = in_lisbon("sends_per_second = 1").await?;
    rig.greet(ANA).await?;
    rig.set_time(at("2040-01-10T23:00Z")?);
    rig.write_to(ANA, "One.").await?;
    rig.set_time(at("2040-01-11T08:00Z")?);
    rig.write_to(ANA, "Two.").await?;

    assert_eq!(rig.seen(ANA).await?[1..], ["One.", "Two."]);
    Ok(())
}
