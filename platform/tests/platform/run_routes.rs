//! Starting runs over HTTP, and what the routes for runs refuse.

use deskbell_sdk::*;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::*;

#[derive(Deserialize, schemars::JsonSchema)]
struct Parcel {
    weights: Vec<u32>,
}

fn app() -> App {
    let weigh = workflow("weigh", async |run: Run, parcel: Parcel| {
        let total: u32 = parcel.weights.iter().sum();
        run.say("total", format!("{total} kg.")).await?;
        if total == 0 { Err("it is empty".into()) } else { Ok(total) }
    });
    echo().workflow(weigh).workflow(workflow("sleep", async |run: Run, (): ()| run.sleep("long", DAY).await))
}

#[tokio::test]
async fn a_run_speaks_in_the_thread_that_it_is_given_and_otherwise_nowhere() -> Result<()> {
    let rig = Rig::start(app()).await?;
    rig.ask("t", "Hello.").await?;

    let body = json!({ "input": { "weights": [1, 2] }, "thread_id": "t" });
    let response = rig.start_request("weigh", body).send().await?;
    let loose = rig.launch("weigh", json!({ "input": { "weights": [9] } })).await?;

    assert_eq!(rig.said().await?, ["assistant: 3 kg."]);
    assert_eq!(ok(rig.get(response.headers()["location"].to_str()?)).await?["output"], 3);
    assert_eq!(rig.run(&loose).await?["output"], 9);
    Ok(())
}

#[tokio::test]
async fn one_key_is_one_run_of_a_workflow_and_of_one_user() -> Result<()> {
    let rig = Rig::start(app()).await?;
    tokio::try_join!(rig.ask("t", "Hello."), rig.ask("other", "Hello."))?;

    for body in [json!({ "key": "loose" }), json!({ "key": "k", "thread_id": "t" })] {
        let ids =
            futures_util::future::try_join_all((0..8).map(|_| rig.launch("sleep", body.clone()))).await?;
        assert_eq!(ids, vec![ids[0].clone(); 8]);
    }
    let from_other = rig.start_request("sleep", json!({ "key": "k", "thread_id": "other" }));
    assert_eq!(refusal(from_other).await?, "409 run_key_taken");
    rig.launch("weigh", json!({ "key": "k", "input": { "weights": [1] } })).await?;

    assert_eq!(column(&rig.list("/v1/runs?key=k").await?, "workflow"), json!(["sleep", "weigh"]));
    assert_eq!(rig.list("/v1/runs").await?.len(), 3);
    Ok(())
}

#[tokio::test]
async fn a_key_gives_its_first_run_whatever_the_input() -> Result<()> {
    let rig = Rig::start(app()).await?;
    let weigh = |weight: u32| rig.launch("weigh", json!({ "key": "k", "input": { "weights": [weight] } }));

    let id = weigh(1).await?;

    assert_eq!(weigh(2).await?, id);
    assert_eq!(rig.run(&id).await?["output"], 1);
    Ok(())
}

#[tokio::test]
async fn an_idempotency_key_starts_one_run_and_refuses_another_request() -> Result<()> {
    let mut rig = Rig::start(app()).await?;
    let start = |rig: &Rig, key: &str, body: &'static str| {
        rig.post("/v1/workflows/weigh/runs").header("idempotency-key", key).body(body)
    };
    let body = r#"{"input":{"weights":[1],"to":"Ana"}}"#;

    let mut answers =
        futures_util::future::try_join_all((0..8).map(|_| send(start(&rig, "k", body)))).await?;
    rig.crash_and_restart().await?;
    answers.push(send(start(&rig, "k", r#"{"input": {"to": "Ana", "weights": [ 1 ]}}"#)).await?);

    for other in [r#"{"input":{"weights":[2]}}"#, r#"{"input":{"weights":[1],"to":"Ana"},"key":"x"}"#] {
        assert_eq!(refusal(start(&rig, "k", other)).await?, "422 idempotency_key_reused");
    }
    let runs = rig.list("/v1/runs").await?;
    assert_eq!(runs.len(), 1);
    for (status, run) in answers {
        assert_eq!((status, &run["id"]), (202, &runs[0]["id"]));
    }
    assert_eq!(send(start(&rig, "another", body)).await?.0, 202);
    assert_eq!(rig.list("/v1/runs").await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn prefer_wait_answers_200_with_a_run_that_ends_in_time_and_else_202() -> Result<()> {
    let rig = Rig::start(app()).await?;
    let weigh = |weight: u32| {
        let body = json!({ "input": { "weights": [weight] } });
        ok(rig.start_request("weigh", body).header("prefer", "wait=20"))
    };

    assert_eq!(weigh(4).await?["output"], 4);
    assert_eq!(weigh(0).await?["error"]["message"], "it is empty");

    let slow = send(rig.start_request("sleep", json!({})).header("prefer", "wait=60"));
    let time_passes = async {
        loop {
            rig.advance(HOUR / 60).await?;
        }
    };
    let (status, run) = tokio::select! { answer = slow => answer?, stopped = time_passes => return stopped };
    assert_eq!((status, &run["output"]), (202, &Value::Null));
    Ok(())
}

#[tokio::test]
async fn a_start_that_does_not_fit_says_why_and_makes_no_run() -> Result<()> {
    let rig = Rig::start(app()).await?;
    let fits = json!({ "weights": [1] });

    for (body, status, named) in [
        (json!({ "input": { "weights": [1, "two"] } }), 400, "`weights[1]`"),
        (json!({ "input": {} }), 400, "`weights`"),
        (json!({}), 400, "`input` is missing"),
        (json!({ "input": null }), 400, "input does not fit"),
        (json!({ "input": { "weights": vec![1; 600_000] } }), 413, "input"),
        (json!({ "input": fits, "thread": "t" }), 400, "`thread`"),
        (json!({ "input": fits, "key": "" }), 400, "key"),
        (json!({ "input": fits, "key": "a\0" }), 400, "key"),
        (json!({ "input": fits, "thread_id": "a b" }), 400, "`thread_id`"),
        (json!({ "input": fits, "thread_id": "unknown" }), 404, "thread"),
    ] {
        let (answered, problem) = send(rig.start_request("weigh", body)).await?;
        assert!(answered == status && text(&problem["detail"]).contains(named), "{problem}");
    }
    let impatient = rig.start_request("sleep", json!({})).header("prefer", "wait=soon");
    assert_eq!(refusal(impatient).await?, "400 invalid_request");
    for unknown in ["nothing", "deskbell:approval"] {
        assert_eq!(refusal(rig.start_request(unknown, json!({}))).await?, "404 workflow_not_found");
    }
    assert_eq!(rig.list("/v1/runs").await?, [Value::Null; 0]);
    Ok(())
}

#[tokio::test]
async fn it_is_too_late_to_cancel_a_finished_run_and_only_a_failed_one_is_retried() -> Result<()> {
    let rig = Rig::start(app()).await?;
    let done = rig.launch("weigh", json!({ "input": { "weights": [1] } })).await?;
    let parked = rig.launch("sleep", json!({})).await?;
    rig.settle().await?;

    for (id, action, refused) in [
        (done.as_str(), "cancel", "409 run_ended"),
        (&done, "retry", "409 run_not_failed"),
        (&parked, "retry", "409 run_not_failed"),
        ("nobody", "cancel", "404 run_not_found"),
        ("nobody", "retry", "404 run_not_found"),
    ] {
        assert_eq!(refusal(rig.run_request(id, action)).await?, refused);
    }
    assert_eq!(refusal(rig.get("/v1/runs/nobody/operations")).await?, "404 run_not_found");
    Ok(())
}

#[tokio::test]
async fn an_oversized_result_or_a_panic_fails_only_its_own_operation() -> Result<()> {
    let big = || "x".repeat(1_000_000);
    let (rig, id) = Rig::with_run(workflow("main", async move |run: Run, (): ()| {
        let oversized = run.step("big", async move |_| Ok(big()));
        let panicking = run.step::<(), _, _>("panic", async |_| panic!("on purpose")).retries(0);
        let _ = tokio::join!(oversized, panicking, quick_step(&run, "sibling"));
        Ok(big())
    }))
    .await?;

    let message = "the run's output is 1000002 bytes, and the limit is 1000000";
    assert_eq!(rig.run(&id).await?["error"], json!({ "kind": "limit", "message": message }));
    let operations = rig.list(&format!("/v1/runs/{id}/operations")).await?;
    assert_eq!(column(&operations, "status"), json!(["failed", "failed", "done"]));
    let message = "the step `big` failed: the step's result is 1000002 bytes, and the limit is 1000000";
    assert_eq!(operations[0]["error"]["message"], message);
    assert_eq!(operations[1]["error"]["kind"], "panic");
    Ok(())
}

#[tokio::test]
async fn every_route_for_runs_and_approvals_needs_a_key() -> Result<()> {
    let rig = Rig::start(app()).await?;
    let id = rig.launch("sleep", json!({})).await?;

    for (method, path) in [
        (Method::POST, "/v1/workflows/sleep/runs".into()),
        (Method::GET, format!("/v1/runs/{id}/operations")),
        (Method::POST, format!("/v1/runs/{id}/cancel")),
        (Method::POST, format!("/v1/runs/{id}/retry")),
        (Method::POST, format!("/v1/runs/{id}/signals/go")),
        (Method::GET, "/v1/approvals".into()),
        (Method::POST, "/v1/approvals/a".into()),
    ] {
        let request = || rig.keyless(method.clone(), &path).json(&json!({}));
        for request in [request(), request().bearer_auth("wrong")] {
            assert_eq!(refusal(request).await?, "401 unauthorized", "{path}");
        }
    }
    assert_eq!(rig.statuses("sleep").await?, ["parked"]);
    Ok(())
}
