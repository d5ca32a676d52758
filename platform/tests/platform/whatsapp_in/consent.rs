//! STOP, START, and Meta's own preference on marketing.

use super::*;

pub(super) const STOPPED: &str = "You will get no more messages from us. Send START to get them again.";
const STARTED: &str = "You will get our messages again.";

impl Line {
    async fn opted_out(&self, thread: usize) -> Result<Value> {
        Ok(self.user(thread).await?["channels"][0]["opted_out"].take())
    }

    async fn write_first(&self, message: &str, marketing: bool) -> Result<()> {
        let body = json!({ "to": format!("+{ANA}"), "message": message, "marketing": marketing });
        self.post("/v1/channels/whatsapp.main/messages").json(&body).send().await?.error_for_status()?;
        self.settle().await
    }
}

#[tokio::test]
async fn stop_is_confirmed_once_shown_to_staff_and_holds_until_start() -> Result<()> {
    let mut line = Line::start(echo(), "").await?;
    for body in ["Start", "Please stop that", " Stop! ", "unsubscribe", "Hello?"] {
        line.write(ANA, body).await?;
    }
    line.crash_and_restart().await?;
    line.write_first("A reminder", false).await?;
    assert_eq!(line.opted_out(0).await?, json!(["all"]));
    line.write(BEN, "Hello").await?;

    for body in ["start", "Back"] {
        line.write(ANA, body).await?;
    }

    assert_eq!(line.phone(ANA), ["re: Start", "re: Please stop that", STOPPED, STARTED, "re: Back"]);
    assert_eq!((line.opted_out(0).await?, line.phone(BEN).len()), (json!([]), 1));
    assert_eq!(
        line.notices().await?,
        [
            "info: The user has opted out of all messages on whatsapp.main.",
            "warning: A user who has opted out has written. It is stored, and cannot be answered until they opt back in.",
            "warning: A message on whatsapp.main was not delivered: the user has opted out.",
            "info: The user has opted back in to all messages on whatsapp.main.",
        ]
    );
    Ok(())
}

#[tokio::test]
async fn the_words_can_be_configured() -> Result<()> {
    let line = Line::start(echo(), "stop_words = ['Não quero', '🛑']\nstart_words = ['VOLTAR']").await?;
    for body in ["STOP", "🙂", "NÃO QUERO.", "START", "voltar", "🛑"] {
        line.write(ANA, body).await?;
    }
    let stopped = STOPPED.replace("START", "VOLTAR");
    assert_eq!(line.phone(ANA), ["re: STOP", "re: 🙂", &stopped, STARTED, &stopped]);
    Ok(())
}

#[tokio::test]
async fn the_word_that_was_written_last_counts_in_whatever_order_they_arrive() -> Result<()> {
    let line = Line::start(echo(), "").await?;
    let cases = [
        (vec![("START", 10), ("STOP", 20)], json!([])),
        (vec![("STOP", 10), ("START", 20)], json!(["all"])),
        (vec![("STOP", 30), ("STOP", 10), ("START", 20)], json!(["all"])),
        (vec![("STOP", 30), ("START", 10), ("STOP", 20)], json!([])),
    ];
    for (index, (arrivals, opted_out)) in cases.into_iter().enumerate() {
        for (word, age) in &arrivals {
            line.receive(&format!("1202555020{index}"), *age, words(word)).await?;
        }
        assert_eq!(line.opted_out(index).await?, opted_out, "{arrivals:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_choice_that_is_called_stop_is_only_a_choice_when_it_is_tapped() -> Result<()> {
    let asking = workflow("asking", async |run: Run, (): ()| {
        run.ask("ask", "The tablets?", HOUR).choices(["Go on", "Stop"]).to(format!("+{ANA}")).await
    });
    let line = Line::start(echo().workflow(asking), "").await?;
    line.write(ANA, "Hello").await?;
    let run = line.launch("asking", json!({})).await?;
    line.settle().await?;

    line.meta().tap(ANA, "Stop").await?;

    assert_eq!((text(&line.run(&run).await?["output"]), line.opted_out(0).await?), ("Stop", json!([])));
    Ok(())
}

#[tokio::test]
async fn a_marketing_opt_out_blocks_only_marketing() -> Result<()> {
    let line = Line::start(echo(), "").await?;
    let prefer = async |value: &str, age: u64| {
        let preference = json!({ "wa_id": ANA, "category": "marketing_messages", "value": value, "timestamp": line.seconds() - age });
        line.deliver(json!({ "user_preferences": [preference] })).await
    };
    prefer("stop", 20).await?;
    prefer("resume", 30).await?;
    assert_eq!(line.opted_out(0).await?, json!(["marketing"]));
    assert_eq!(line.notices().await?, ["info: The user has opted out of marketing on whatsapp.main."]);

    line.write(ANA, "Hello").await?;
    line.write_first("A sale", true).await?;
    line.write_first("A reminder", false).await?;
    prefer("resume", 10).await?;
    line.write_first("Another sale", true).await?;

    assert_eq!(line.phone(ANA), ["re: Hello", "A reminder", "Another sale"]);
    Ok(())
}
