//! A sender who floods.

use super::*;

#[tokio::test]
async fn a_flood_is_stored_for_staff_and_kept_from_the_model_while_others_are_answered() -> Result<()> {
    let line = Line::start(assistant([]), "messages_per_minute = 2").await?;
    for body in ["1", "2", "3", "4"] {
        line.write(ANA, body).await?;
    }
    line.write(BEN, "Hello").await?;

    assert_eq!((line.phone(ANA).len(), line.phone(BEN).len()), (2, 1));
    let braked = line.log("messages").await?.split_off(4);
    assert_eq!(column(&braked, "content"), json!(["3", "4"]));
    assert_eq!(column(&braked, "unanswered"), json!(["flood", "flood"]));
    let notices = line.notices().await?;
    assert!(notices.len() == 1 && notices[0].contains("faster than the limit"), "{notices:?}");

    line.advance(Duration::from_mins(1)).await?;
    line.write(ANA, "5").await?;
    assert_eq!(
        line.last_prompt(),
        ["user: 1", "assistant: Noted.", "user: 2", "assistant: Noted.", "user: 5"]
    );
    Ok(())
}

#[tokio::test]
async fn a_full_queue_brakes_too_but_never_a_stop() -> Result<()> {
    let line = Line::start(echo(), "[limits]\nqueued_messages = 1").await?;
    for body in ["hold", "Queued", "Braked", "STOP"] {
        line.meta().write(ANA, body).await?;
    }

    assert_eq!(column(&line.log("messages").await?, "unanswered"), json!([null, "flood", null]));
    assert_eq!(line.user(0).await?["channels"][0]["opted_out"], json!(["all"]));
    line.probe.release("hold");
    line.settle().await?;
    assert_eq!(line.phone(ANA), [super::consent::STOPPED]);
    Ok(())
}

#[tokio::test]
async fn endless_changes_of_mind_all_hold_but_few_are_confirmed_or_reported() -> Result<()> {
    let line = Line::start(echo(), "").await?;
    for word in ["STOP", "START"].into_iter().cycle().take(21) {
        line.write(ANA, word).await?;
    }

    assert_eq!(line.user(0).await?["channels"][0]["opted_out"], json!(["all"]));
    let notices = line.notices().await?;
    assert_eq!((line.phone(ANA).len(), notices.len()), (6, 7));
    assert!(notices[6].contains("keeps opting out and in"), "{notices:?}");
    line.advance(HOUR).await?;
    line.write(ANA, "START").await?;
    assert_eq!((line.phone(ANA).len(), line.notices().await?.len()), (7, 8));
    Ok(())
}
