//! Budgets per user, per agent and overall.

use std::time::{Duration, UNIX_EPOCH};

use deskbell_platform::testing::Desk;
use deskbell_sdk::*;
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::support::answers::metered;
use crate::support::*;

const OVER_BUDGET: &str =
    "Sorry, I have reached my limit for now and cannot answer. Our staff have been told.";
/// A call reserves a little over 10,000 tokens, which cost a little over 1.
const MODEL: &str =
    "[models.default]\nid = 'scripted/model'\nmax_tokens = 10000\nprice = { input = 100, output = 100 }\n";
/// 2027-01-06 at midnight.
const START: Duration = Duration::from_secs(1_799_193_600);

/// Has the agents `desk` and `faq`. Each answer of their model uses all that it may.
async fn desk(budgets: &str) -> Result<Rig> {
    let faq = chat_agent("faq", async |turn: Turn| turn.submit(turn.messages()).await);
    let rig = Rig::with_config(assistant([]).agent(faq), &format!("{MODEL}{budgets}")).await?;
    let usage = || json!({ "prompt_tokens": 10, "completion_tokens": 10_000 });
    rig.model().otherwise(move |_, _| async move { metered("Noted.", usage()) });
    rig.set_time(UNIX_EPOCH + START);
    Ok(rig)
}

/// Writes in a new thread. `false` if the user is told that the budget is spent.
async fn is_answered(rig: &Rig, agent: &str, user: &str) -> Result<bool> {
    let request =
        rig.post(&format!("/v1/agents/{agent}/chat")).json(&json!({ "user": user, "message": "Hi." }));
    let (status, answer) = send(request).await?;
    assert_eq!(answer["reply"]["content"], if status == 200 { "Noted." } else { OVER_BUDGET }, "{answer}");
    Ok(status == 200)
}

async fn answered_of_fifty(rig: &Rig) -> Result<usize> {
    let answers = try_join_all((0..50).map(|_| is_answered(rig, "desk", "ana"))).await?;
    Ok(answers.into_iter().filter(|is_answered| *is_answered).count())
}

async fn total(rig: &Rig) -> Result<Value> {
    Ok(rig.list("/v1/usage?by=model").await?.remove(0))
}

#[tokio::test]
async fn fifty_turns_at_once_do_not_exceed_a_nearly_spent_budget_and_those_that_fit_are_answered()
-> Result<()> {
    for (budget, notice) in [
        ("[budgets.user]\ntokens = 85000", "warning: No model is asked, since the daily budget of the user"),
        (
            "[budgets.agents.desk]\ncost = 8.5",
            "urgent: No model is asked, since the daily budget of the agent desk",
        ),
        (
            "[budgets.overall]\ntokens = 85000\ncost = 100",
            "urgent: No model is asked, since the daily budget overall",
        ),
    ] {
        let rig = desk(budget).await?;
        for _ in 0..5 {
            assert!(is_answered(&rig, "desk", "ana").await?);
        }

        assert_eq!((answered_of_fifty(&rig).await?, rig.model().requests().len()), (3, 8), "{budget}");
        assert_eq!(total(&rig).await?["output_tokens"], 80_000);
        let notices = rig.notices().await?;
        assert!(notices.len() == 1 && notices[0].starts_with(notice), "{notices:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_call_waits_for_reservations_that_turn_out_unused() -> Result<()> {
    let rig = desk("[budgets.overall]\ntokens = 29000").await?;
    rig.hold_model("Noted.");
    let release = async {
        rig.probe.reached("model", 2).await;
        while rig.list("/v1/threads").await?.len() < 50 {}
        assert_eq!(rig.probe.count("model"), 2);
        rig.probe.release("model");
        Ok(())
    };

    assert_eq!(tokio::try_join!(answered_of_fifty(&rig), release)?.0, 50);
    assert_eq!(total(&rig).await?["input_tokens"], 500);
    Ok(())
}

#[tokio::test]
async fn a_failure_a_cancel_and_a_crash_each_release_their_reservation() -> Result<()> {
    let mut rig = desk("[budgets.overall]\ntokens = 19000").await?;
    rig.model().fails();
    rig.failure("failed", "Hi.").await?;
    rig.hold_model("Noted.");
    let cancelled = rig.enqueue("cancelled", "Hi.").await?;
    rig.probe.reached("model", 1).await;
    rig.enqueue("crashed", "Hi.").await?;
    ok(rig.post(&format!("/v1/turns/{cancelled}/cancel"))).await?;
    rig.probe.reached("model", 2).await;

    rig.crash().await?;
    rig.probe.release("model");
    rig.restart().await?;

    assert_eq!(rig.transcript("crashed").await?, ["user: Hi.", "assistant: Noted."]);
    let crashed = rig.list("/v1/usage?thread_id=crashed").await?.remove(0);
    assert_eq!((&crashed["calls"], &crashed["is_estimate"]), (&json!(2), &json!(true)));
    Ok(())
}

#[tokio::test]
async fn a_spent_budget_stops_only_its_own_user_or_agent() -> Result<()> {
    let rig = desk("[budgets.user]\ntokens = 15000\n[budgets.agents.desk]\ntokens = 25000").await?;
    for (agent, user, fits) in [
        ("desk", "ana", true),
        ("faq", "ana", false),
        ("desk", "ben", true),
        ("desk", "eva", false),
        ("faq", "eva", true),
    ] {
        assert_eq!(is_answered(&rig, agent, user).await?, fits, "{agent} {user}");
    }
    Ok(())
}

#[tokio::test]
async fn a_budget_outlasts_a_restart_and_starts_afresh_with_its_period() -> Result<()> {
    for (per, days) in [("day", 1), ("month", 26)] {
        let mut rig = desk(&format!("[budgets.overall]\ntokens = 15000\nper = '{per}'")).await?;
        assert!(is_answered(&rig, "desk", "ana").await?);

        rig.go_down_for(DAY * days - HOUR).await?;
        assert!(!is_answered(&rig, "desk", "ana").await?, "{per}");
        rig.advance(HOUR).await?;
        assert!(is_answered(&rig, "desk", "ana").await?, "{per}");
    }
    Ok(())
}

#[tokio::test]
async fn a_step_spends_from_its_users_budget_and_every_answer_gets_a_limit() -> Result<()> {
    let asking = workflow("main", async |run: Run, (): ()| {
        run.step("ask", async |step| step.submit([Message::user("Hi.")]).await.map(drop)).await
    });
    let rig = Rig::with_config(starter(asking), "[budgets.user]\ntokens = 5000").await?;
    rig.model().responds(metered("Yes.", json!({ "prompt_tokens": 10, "completion_tokens": 4000 })));

    rig.chat_as("desk", "first", "ana", "Go.").await?;
    assert_eq!(rig.run_of("first").await?["status"], "done");
    assert_eq!(rig.last_request()["max_tokens"], 4096);
    rig.chat_as("desk", "second", "ana", "Go.").await?;
    assert_eq!(rig.run_of("second").await?["error"]["kind"], "budget");
    Ok(())
}

#[tokio::test]
async fn a_budget_that_cannot_be_kept_stops_the_start() {
    let unpriced = |alias| format!("{MODEL}[models.{alias}]\nid = 'scripted/free'\n[budgets.user]\ncost = 1");
    for (config, words) in [
        ("[budgets.user]\nper = 'day'", "[budgets.user] needs `tokens` or `cost`"),
        ("[budgets.agents.dask]\ntokens = 1", "there is no such agent; the agents are: desk"),
        ("[budgets.overall]\ncost = -1", "expected a number from 0"),
        ("[budgets.overall]\ncost = 1", "`scripted/model` needs an alias with a `price`"),
        (&unpriced("summary"), "`scripted/free` needs an alias with a `price`"),
        (&unpriced("transcription"), "`scripted/free` needs an alias with a `price`"),
        (&unpriced("vision"), "`scripted/free` needs an alias with a `price`"),
    ] {
        let agent = chat_agent("desk", async |_| Ok(Reply::new("Hi."))).wants("vision", []);
        let started = Desk::builder(App::new().agent(agent)).config(config).start().await;
        let error = started.err().expect("the start is refused").to_string();
        assert!(error.contains(words), "{error}");
    }
}
