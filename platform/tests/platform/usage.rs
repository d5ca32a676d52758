//! What model calls use, and its totals.

use std::time::{Duration, UNIX_EPOCH};

use deskbell_platform::testing::ScriptedModel;
use deskbell_sdk::*;
use serde_json::{Value, json};

use crate::support::answers::{metered, piped, streamed, words};
use crate::support::*;

/// An answer of the scripted model costs 0.2.
const PRICED: &str = "timezone = 'Asia/Tokyo'\n[models.default]\nid = 'scripted/model'
    price = { input = 10000, output = 20000, cached_input = 1000 }";
/// 2027-01-06 at 08:00 in Tokyo, when it is still the day before in UTC.
const MORNING: Duration = Duration::from_secs(1_799_190_000);

/// Asks the model and, to `Totals.`, answers with the input tokens of each kind of total.
fn counting(id: &str) -> Agent {
    chat_agent(id, async |turn: Turn| {
        let reply = turn.submit(turn.messages()).await?;
        if turn.input().text() != "Totals." {
            return Ok(reply);
        }
        let mut totals = Vec::new();
        for of in [UsageOf::Turn, UsageOf::Thread, UsageOf::User, UsageOf::Agent, UsageOf::App] {
            totals.push(turn.usage(of).await?.input_tokens);
        }
        totals.push(turn.usage(UsageOf::App).today().await?.input_tokens);
        totals.push(turn.usage(UsageOf::App).on("2027-01-06").await?.input_tokens);
        Ok(Reply::new(format!("{totals:?} {:?}", turn.usage(UsageOf::App).await?.cost)))
    })
}

/// Six calls on one day, and the clock on the next.
async fn busy_desk() -> Result<Rig> {
    let rig = Rig::with_config(App::new().agent(counting("desk")).agent(counting("faq")), PRICED).await?;
    rig.model().otherwise(async |_, _| ScriptedModel::text_response("Noted."));
    rig.set_time(UNIX_EPOCH + MORNING);
    for (agent, thread, user) in [
        ("desk", "a", "ana"),
        ("desk", "b", "ana"),
        ("desk", "c", "ben"),
        ("desk", "c", "ben"),
        ("desk", "c", "ben"),
        ("faq", "d", "ana"),
    ] {
        rig.chat_as(agent, thread, user, "Hello.").await?;
    }
    rig.advance(DAY).await.map(|()| rig)
}

/// Each total's id and number of calls.
async fn calls(rig: &Rig, query: &str) -> Result<Value> {
    let totals = rig.list(&format!("/v1/usage?{query}")).await?;
    Ok(Value::Object(
        totals.iter().map(|total| (text(&total["id"]).into(), total["calls"].clone())).collect(),
    ))
}

#[tokio::test]
async fn an_agent_reads_totals_by_turn_thread_user_agent_and_day() -> Result<()> {
    assert_eq!(busy_desk().await?.ask("a", "Totals.").await?, "[10, 20, 40, 60, 70, 10, 60] Some(1.4)");
    Ok(())
}

#[tokio::test]
async fn the_route_groups_filters_and_pages() -> Result<()> {
    let rig = busy_desk().await?;
    let turn = ok(rig.message("a", "Hello.")).await?["turn_id"].take();
    let (turn, ana) = (text(&turn), ok(rig.get("/v1/threads/a")).await?["user_id"].take());
    let ana = text(&ana);

    assert_eq!(
        rig.list("/v1/usage").await?[0],
        json!({ "id": "2027-01-06", "calls": 6, "input_tokens": 60, "output_tokens": 30, "cost": 1.2 })
    );
    for (query, expected) in [
        ("by=agent", json!({ "desk": 6, "faq": 1 })),
        ("by=thread&agent=desk", json!({ "a": 2, "b": 1, "c": 3 })),
        (&format!("by=user&user_id={ana}"), json!({ ana: 4 })),
        (&format!("by=turn&turn_id={turn}"), json!({ turn: 1 })),
        ("by=model&thread_id=c", json!({ "scripted/model": 3 })),
        ("from=2027-01-07", json!({ "2027-01-07": 1 })),
        ("to=2027-01-06&thread_id=a", json!({ "2027-01-06": 1 })),
        ("by=thread&after=b", json!({ "c": 3, "d": 1 })),
        ("thread_id=unknown", json!({})),
    ] {
        assert_eq!(calls(&rig, query).await?, expected, "{query}");
    }
    assert_eq!(ok(rig.get("/v1/usage?by=thread&limit=2")).await?["next"], "b");
    for query in ["by=week", "from=yesterday", "user=ana", "agent=%00", "after=%00"] {
        assert_eq!(refusal(rig.get(&format!("/v1/usage?{query}"))).await?, "400 invalid_request", "{query}");
    }
    Ok(())
}

#[tokio::test]
async fn cached_tokens_have_their_own_price() -> Result<()> {
    let rig = Rig::with_config(assistant([]), PRICED).await?;
    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 1, "prompt_tokens_details": { "cached_tokens": 80 } });
    rig.model().responds(metered("Yes.", usage));

    assert_eq!(
        ok(rig.message("t", "Hello.")).await?["usage"],
        json!({ "input_tokens": 100, "output_tokens": 1, "cached_tokens": 80, "cost": 0.3 })
    );
    Ok(())
}

#[tokio::test]
async fn a_call_that_broke_off_or_did_not_say_is_an_estimate_and_a_refused_one_is_free() -> Result<()> {
    let rig = Rig::with_config(assistant([]), PRICED).await?;
    rig.model().responds(streamed(words(&"word".repeat(100)))).says("Yes.");
    let retried = ok(rig.message("retried", "Hello.")).await?["usage"].take();
    rig.model().responds(metered("Yes.", Value::Null));
    let unsaid = ok(rig.message("unsaid", "Hello.")).await?["usage"].take();
    rig.model().fails();
    rig.failure("refused", "Hello.").await?;

    assert_eq!((&retried["output_tokens"], &retried["is_estimate"]), (&json!(105), &json!(true)));
    assert!(unsaid["is_estimate"] == true && unsaid["cost"].as_f64() > Some(0.0), "{unsaid}");
    assert_eq!(calls(&rig, "by=thread").await?, json!({ "refused": 1, "retried": 2, "unsaid": 1 }));
    assert_eq!(rig.list("/v1/usage?thread_id=refused").await?[0]["cost"], 0.0);
    Ok(())
}

#[tokio::test]
async fn aborted_model_calls_are_not_missing_from_the_cost() -> Result<()> {
    for budget in ["", "[budgets.overall]\ntokens = 100000"] {
        let mut rig = Rig::with_config(assistant([]), &format!("{PRICED}\n{budget}")).await?;
        let (answer, response) = piped();
        rig.model().responds(response);
        let mut events = Events::open(rig.message("t", "Hello.")).await?;
        answer.send(Ok(words(&"word".repeat(100))))?;
        let turn = format!("/v1/turns/{}", text(&events.until("text").await?[0]["turn_id"]));

        ok(rig.post(&format!("{turn}/cancel"))).await?;
        answer.closed().await;
        // The worker stores its call after the cancel's commit, and a shutdown waits for that.
        rig.restart().await?;

        for usage in [rig.list("/v1/usage").await?.remove(0), ok(rig.get(&turn)).await?["usage"].take()] {
            assert_eq!((&usage["output_tokens"], &usage["is_estimate"]), (&json!(100), &json!(true)));
            assert!(usage["cost"].as_f64() > Some(2.0), "{usage}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn what_a_step_uses_counts_for_its_run_thread_and_agent() -> Result<()> {
    let asking = workflow("main", async |run: Run, (): ()| {
        run.step("ask", async |step| {
            step.submit([Message::user("Hello.")]).await?;
            Ok([step.usage(UsageOf::Turn).await?.input_tokens, step.usage(UsageOf::App).await?.input_tokens])
        })
        .await
    });
    let rig = Rig::start(starter(asking)).await?;
    rig.model().says("Yes.").says("Yes.");
    let threadless = rig.launch("main", json!({})).await?;
    rig.settle().await?;
    rig.ask("t", "Go.").await?;

    assert_eq!(rig.run_of("t").await?["output"], json!([10, 20]));
    assert_eq!(calls(&rig, "by=agent").await?, json!({ "-": 1, "desk": 1 }));
    assert_eq!(calls(&rig, &format!("by=thread&run_id={threadless}")).await?, json!({ "-": 1 }));
    assert_eq!(calls(&rig, "by=thread&thread_id=t").await?, json!({ "t": 1 }));
    Ok(())
}
