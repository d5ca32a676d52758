//! A run's questions, and which messages answer them.

use deskbell_sdk::*;
use serde_json::json;

use crate::support::*;

/// Asks its input with the choices `Yes` and `No`, and says what it heard.
fn asking() -> Workflow<String> {
    workflow("asking", async |run: Run, question: String| {
        let answer = run.ask("ask", &question, HOUR).choices(["Yes", "No"]).await?;
        run.say("heard", format!("{question} {}", answer.as_deref().unwrap_or("Silence"))).await
    })
}

async fn open_thread() -> Result<Rig> {
    let rig = Rig::start(echo().workflow(asking())).await?;
    rig.ask("t", "Hello.").await?;
    Ok(rig)
}

async fn put(rig: &Rig, question: &str) -> Result<String> {
    let id = rig.launch("asking", json!({ "thread_id": "t", "input": question })).await?;
    // Not `settle`, since a turn may be held.
    let parked = async {
        while ok(rig.get(&format!("/v1/runs/{id}"))).await?["status"] == "running" {}
        Ok(id)
    };
    tokio::time::timeout(PATIENCE, parked).await?
}

#[tokio::test]
async fn a_choice_is_taken_by_its_words_or_number_and_the_reply_is_what_the_run_says_next() -> Result<()> {
    let rig = open_thread().await?;
    for (typed, choice) in [("Yes", "Yes"), (" nO. ", "No"), ("1", "Yes"), ("2)", "No")] {
        put(&rig, "Tea?").await?;
        assert_eq!(rig.ask("t", typed).await?, format!("Tea? {choice}"));
    }

    assert_eq!(rig.said().await?.len(), 12);
    assert_eq!(rig.list("/v1/threads/t/messages").await?[2]["question"]["choices"], json!(["Yes", "No"]));
    Ok(())
}

#[tokio::test]
async fn what_is_no_answer_goes_to_the_agent_and_the_question_stays_open() -> Result<()> {
    let mut rig = open_thread().await?;
    put(&rig, "Tea?").await?;

    for typed in ["Yes, but when?", "0", "3"] {
        assert_eq!(rig.ask("t", typed).await?, format!("re: {typed}"));
    }
    assert_eq!(rig.ask("elsewhere", "Yes").await?, "re: Yes");

    rig.crash_and_restart().await?;
    assert_eq!(rig.ask("t", "No").await?, "Tea? No");
    assert_eq!(rig.ask("t", "No").await?, "re: No");
    Ok(())
}

#[tokio::test]
async fn with_no_choices_any_message_answers_and_numbers_as_choices_are_not_positions() -> Result<()> {
    let (rig, id) = Rig::with_run(workflow("main", async |run: Run, (): ()| {
        let name = run.ask("name", "Your name?", DAY).await?;
        Ok([name, run.ask("guests", "How many?", DAY).choices(["2", "4"]).await?])
    }))
    .await?;
    rig.settle().await?;

    assert_eq!(rig.ask("t", "Ana \"\0\" Silva").await?, "How many?");
    assert_eq!(rig.ask("t", "1").await?, "re: 1");
    assert_eq!(rig.ask("t", "2").await?, "Thank you.");

    assert_eq!(rig.run(&id).await?["output"], json!(["Ana \"\0\" Silva", "2"]));
    Ok(())
}

#[tokio::test]
async fn of_two_open_questions_only_a_button_answers_and_only_its_own() -> Result<()> {
    let rig = open_thread().await?;
    put(&rig, "Tea?").await?;
    put(&rig, "Cake?").await?;
    let cake = rig.question_ids().await?.remove(1);

    assert_eq!(rig.ask("t", "Yes").await?, "re: Yes");
    assert_eq!(rig.press("elsewhere", &cake, "Yes").await?, "re: Yes");
    assert_eq!(rig.press("t", &cake, "No").await?, "Cake? No");
    assert_eq!(rig.press("t", &cake, "No").await?, "re: No");
    assert_eq!(rig.ask("t", "Yes").await?, "Tea? Yes");
    Ok(())
}

#[tokio::test]
async fn a_message_that_arrived_before_the_question_was_sent_does_not_answer_it() -> Result<()> {
    let rig = open_thread().await?;
    rig.enqueue("t", "hold").await?;
    put(&rig, "Tea?").await?;

    rig.enqueue("t", "Yes").await?;
    rig.probe.release("hold");

    assert_eq!(rig.said().await?[2..], ["assistant: Tea?", "user: Yes", "assistant: re: Yes"]);
    assert_eq!(rig.ask("t", "No").await?, "Tea? No");
    Ok(())
}

#[tokio::test]
async fn a_question_that_closes_before_it_could_be_sent_is_never_put() -> Result<()> {
    let rig = open_thread().await?;
    rig.enqueue("t", "hold").await?;
    let withdrawn = put(&rig, "Tea?").await?;
    put(&rig, "Cake?").await?;

    ok(rig.run_request(&withdrawn, "cancel")).await?;
    rig.probe.release("hold");

    assert_eq!(rig.said().await?, ["user: hold", "assistant: re: hold", "assistant: Cake?"]);
    Ok(())
}

#[tokio::test]
async fn an_answer_counts_while_it_waits_behind_another_turn() -> Result<()> {
    let rig = open_thread().await?;
    let id = put(&rig, "Tea?").await?;
    let mut events = rig.follow("t").await?;
    rig.enqueue("t", "hold").await?;

    rig.enqueue("t", "Yes").await?;

    assert_eq!(events.until("run.done").await?.pop().ok_or("no event")?["run_id"], id);
    rig.probe.release("hold");
    assert!(rig.said().await?.contains(&"assistant: Tea? Yes".into()));
    Ok(())
}

#[tokio::test]
async fn a_question_times_out_and_a_late_answer_goes_to_the_agent() -> Result<()> {
    let rig = open_thread().await?;
    put(&rig, "Tea?").await?;
    rig.advance(HOUR / 2).await?;
    assert_eq!(rig.said().await?, ["assistant: Tea?"]);

    rig.advance(HOUR / 2).await?;

    assert_eq!(rig.said().await?[1..], ["assistant: Tea? Silence"]);
    assert_eq!(rig.press("t", &rig.question_ids().await?[0], "Yes").await?, "re: Yes");
    Ok(())
}

#[tokio::test]
async fn a_question_that_could_not_be_answered_is_not_put() -> Result<()> {
    let (rig, id) = Rig::with_run(workflow("main", async |run: Run, (): ()| {
        let results = [
            run.ask("empty", " ", DAY).await,
            run.ask("twins", "Which?", DAY).choices(["Yes", "yes"]).await,
            run.ask("blank", "Which?", DAY).choices([" "]).await,
            run.ask("many", "Which?", DAY).choices((0..21).map(|number| number.to_string())).await,
        ];
        Ok(results.map(|result| result.err().map(|error| error.kind())))
    }))
    .await?;

    assert_eq!(rig.run(&id).await?["output"], json!(vec!["invalid"; 4]));
    assert_eq!(rig.said().await?, [""; 0]);
    Ok(())
}
