//! What is written to a number never reaches its last owner.

use super::*;

const OLD: &str = "12025550101 US.OLD";
const NEW: &str = "12025550101 US.NEW";
const OLD_ELSEWHERE: &str = "12025550102 US.OLD";
const QUESTION: &str = "Nina, are you coming?";
const ANNOUNCED: &str = "template = 'news'\n";

fn app() -> App {
    let asking = workflow("asking", async |run: Run, via: String| {
        run.ask("ask", QUESTION, DAY).choices(["Yes", "No"]).to(format!("+{ANA}")).via(via).await
    });
    App::new().workflow(asking).agent(chat_agent("desk", async |turn: Turn| {
        if turn.input().text() == "hold" {
            turn.resource::<Probe>()?.hold("hold").await;
        }
        turn.submit(turn.messages()).await
    }))
}

/// The old owner last wrote 90 days ago.
async fn long_silent(keys: &str) -> Result<Line> {
    let line = Line::start(app(), keys).await?;
    line.write(OLD, "Hello").await?;
    line.advance(90 * DAY).await.map(|()| line)
}

impl Line {
    async fn ask_the_number(&self, body: Value) -> Result<String> {
        let run = self.launch("asking", with(body, "input", "whatsapp.main")).await?;
        self.settle().await.map(|()| run)
    }

    async fn assert_old_owner_learns_nothing(&self) -> Result<()> {
        self.write(OLD_ELSEWHERE, "Me again").await?;
        let seen =
            json!([self.phone(BEN), self.phone("US.OLD"), self.last_request(), self.log("messages").await?]);
        assert!(!seen.to_string().contains("Nina"), "{seen}");
        assert_eq!(self.last_prompt()[0], "user: Hello");
        Ok(())
    }
}

#[tokio::test]
async fn a_message_that_has_left_its_thread_is_no_longer_found_there() -> Result<()> {
    let line = long_silent(ANNOUNCED).await?;
    line.ask_the_number(json!({})).await?;
    assert_eq!(line.found("Nina").await?, line.threads("id").await?);

    line.write(NEW, "Show message").await?;

    assert_eq!(line.found("Nina").await?, line.threads("id").await?[1..]);
    assert_eq!(line.found("555 0101").await?, line.threads("id").await?[1..]);
    Ok(())
}

#[tokio::test]
async fn a_held_question_goes_to_the_new_owner_whoever_writes_first() -> Result<()> {
    for is_old_first in [false, true] {
        let line = long_silent(ANNOUNCED).await?;
        let run = line.ask_the_number(json!({})).await?;
        if is_old_first {
            line.assert_old_owner_learns_nothing().await?;
        }

        line.write(NEW, "Show message").await?;
        assert!(line.phone(ANA).ends_with(&[QUESTION.into(), "Noted.".into()]), "{:?}", line.phone(ANA));
        assert!(line.model_saw().contains("were held"), "{}", line.model_saw());
        line.assert_old_owner_learns_nothing().await?;
        line.write(NEW, "Yes").await?;

        assert_eq!(line.run(&run).await?["output"], "Yes");
        assert_eq!((line.threads("id").await?.len(), line.notices().await?), (2, vec![]));
    }
    Ok(())
}

#[tokio::test]
async fn a_message_that_has_failed_is_withheld_with_its_notification() -> Result<()> {
    let line = long_silent("").await?;
    let body = json!({ "to": format!("+{ANA}"), "message": QUESTION });
    line.post("/v1/channels/whatsapp.main/messages").json(&body).send().await?.error_for_status()?;
    line.settle().await?;

    line.assert_old_owner_learns_nothing().await?;
    assert_eq!(line.notices().await?.len(), 1);
    assert!(line.log("events").await?.iter().any(|event| event["name"] == "message.withheld"));
    Ok(())
}

#[tokio::test]
async fn a_message_that_comes_back_after_the_change_fails() -> Result<()> {
    let line = Line::start(app(), ANNOUNCED).await?;
    line.write(OLD, "Hello").await?;
    line.meta().spoil_next(ANA, deskbell_platform::testing::Mishap::NoStatus);
    line.ask_the_number(json!({})).await?;
    let id = line.meta().received(ANA).pop().ok_or("nothing was sent")?.id;
    line.write(OLD_ELSEWHERE, "Moved").await?;

    line.deliver(json!({ "statuses": [{ "id": id, "status": "failed", "errors": [{ "code": 130_429 }] }] }))
        .await?;
    line.advance(Duration::from_mins(1)).await?;

    line.assert_old_owner_learns_nothing().await?;
    assert!(line.notices().await?.concat().contains("somebody else's now"));
    Ok(())
}

#[tokio::test]
async fn what_waits_for_the_old_owners_turn_to_end_is_passed_on_too() -> Result<()> {
    let line = long_silent(ANNOUNCED).await?;
    line.deliver(json!({ "messages": [line.item(OLD, 2 * DAY.as_secs(), words("hold"))] })).await?;
    line.probe.reached("hold", 1).await;
    let body = json!({ "to": format!("+{ANA}"), "message": QUESTION });
    line.post("/v1/channels/whatsapp.main/messages").json(&body).send().await?.error_for_status()?;

    line.deliver(json!({ "messages": [line.item(NEW, 0, words("Hello"))] })).await?;
    line.probe.release("hold");
    line.settle().await?;

    assert!(line.phone(ANA).contains(&QUESTION.into()));
    line.assert_old_owner_learns_nothing().await
}

#[tokio::test]
async fn the_number_takes_its_messages_along_on_every_channel() -> Result<()> {
    let line = long_silent(&format!("{ANNOUNCED}{}", table("second", 2))).await?;
    let second = line.whatsapp("second")?;
    let write_to_second = async |sender, age| {
        let lists = json!({ "messages": [line.item(sender, age, words("Hello"))] });
        second.post(second.envelope(lists).as_bytes()).await?;
        line.settle().await
    };
    write_to_second(OLD, 60).await?;
    line.ask_the_number(json!({})).await?;

    write_to_second(NEW, 0).await?;

    line.assert_old_owner_learns_nothing().await?;
    line.write(NEW, "Show message").await?;
    assert!(line.phone(ANA).contains(&QUESTION.into()));
    Ok(())
}

#[tokio::test]
async fn what_is_known_to_be_the_old_owners_follows_them() -> Result<()> {
    for has_notice in [true, false] {
        let line = long_silent(ANNOUNCED).await?;
        if has_notice {
            line.ask_the_number(json!({})).await?;
            line.receive(OLD, 0, of_type("system", json!({ "type": "user_changed_number", "wa_id": BEN })))
                .await?;
        } else {
            line.ask_the_number(json!({ "thread_id": line.threads("id").await?[0] })).await?;
        }

        line.write(NEW, "Show message").await?;
        line.write(OLD_ELSEWHERE, "Me again").await?;

        assert_eq!(line.phone(BEN), [QUESTION, "Noted."], "{has_notice}");
        assert!(!line.phone(ANA).contains(&QUESTION.into()));
    }
    Ok(())
}
