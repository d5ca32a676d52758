//! Arguments that only seem to fit.

use super::*;
use crate::support::answers::{delta, finish, streamed};

/// Its tool answers `Booked.`. Each call's arguments are given as the model wrote them.
async fn results_of(calls: &[&str]) -> Result<Vec<String>> {
    let diary = Outside::start(Router::new().fallback(async || "Booked.")).await?;
    let tool = format!(
        "[tools.book]\ndescription = 'Book.'\nurl = '{}'\nparameters.type = 'object'
        [tools.book.parameters.properties]
        seats = {{ maximum = 4, format = 'int32' }}
        day.format = 'date'
        mail.format = 'email'
        length.format = 'duration'
        room.format = 'our-own'",
        diary.url
    );
    let rig = Rig::with_config(App::new(), &(desk_with("tools = ['book']") + &tool)).await?;
    for arguments in calls {
        let call = json!({ "index": 0, "id": "c", "function": { "name": "book", "arguments": arguments } });
        rig.model()
            .responds(streamed(delta(json!({ "tool_calls": [call] })) + &finish("tool_calls")))
            .says("Done.");
        rig.ask("t", "Please.").await?;
    }
    assert_eq!(rig.last_results().len(), calls.len());
    Ok(rig.last_results())
}

#[tokio::test]
async fn arguments_that_can_be_read_in_two_ways_never_reach_the_tool() -> Result<()> {
    let calls = [
        r#"{"seats": 400, "seats": 4}"#,
        r#"{"seats": 400, "s\u0065ats": 4}"#,
        r#"{"guests": [{"age": 1, "age": 2}]}"#,
        r#"{"seats": {"$serde_json::private::RawValue": "4"}}"#,
    ];
    for result in results_of(&calls).await? {
        assert_contains(&result, "does not fit");
    }
    assert_eq!(
        results_of(&[r#"{"seats": 4, "guests": [{"seats": 1.5}, {"seats": null}]}"#]).await?,
        ["Booked."]
    );
    Ok(())
}

#[tokio::test]
async fn known_formats_are_checked_and_others_are_hints() -> Result<()> {
    let calls =
        [r#"{"day": "2027-02-30"}"#, r#"{"day": "tomorrow"}"#, r#"{"mail": "ana"}"#, r#"{"length": "1h"}"#];
    for result in results_of(&calls).await? {
        assert_contains(&result, "does not fit");
    }
    let fitting =
        r#"{"day": "2027-02-28", "mail": "ana@b.example", "length": "PT1.5S", "room": "x", "seats": 1}"#;
    assert_eq!(results_of(&[fitting]).await?, ["Booked."]);
    Ok(())
}
