//! Steps: their tries, their names and their records.

use std::time::{Duration, UNIX_EPOCH};

use deskbell_sdk::*;
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::support::*;

/// Marks `try ` and the time in seconds, and fails all tries before the one numbered `first_good`.
fn flaky(step: &Step, first_good: usize) -> Result<usize> {
    let probe = step.resource::<Probe>()?;
    probe.mark(format!("try {}", step.now().duration_since(UNIX_EPOCH)?.as_secs()));
    match probe.marks("try ").len() {
        tries if tries < first_good => Err(format!("try {tries} failed").into()),
        tries => Ok(tries),
    }
}

fn minutes_between_tries(rig: &Rig) -> Result<Vec<u64>> {
    let times = rig.probe.marks("try ").iter().map(|time| time.parse()).collect::<Result<Vec<u64>, _>>()?;
    Ok(times.windows(2).map(|pair| (pair[1] - pair[0]) / 60).collect())
}

/// Runs `workflow` for a day.
async fn outcome<O: 'static>(workflow: Workflow<(), O>) -> Result<(Rig, Value)> {
    let rig = Rig::start(starter(workflow)).await?;
    rig.ask("t", "Go.").await?;
    rig.advance(Duration::from_hours(24)).await?;
    let run = rig.run_of("t").await?;
    Ok((rig, run))
}

#[tokio::test]
async fn a_step_is_retried_with_waits_that_double_up_to_an_hour() -> Result<()> {
    let (rig, run) = outcome(workflow("flaky", async |run: Run, (): ()| {
        run.step("work", async |step| flaky(&step, 6)).backoff(Duration::from_mins(10)).await
    }))
    .await?;

    assert_eq!((text(&run["status"]), &run["output"]), ("done", &json!(6)));
    assert_eq!(minutes_between_tries(&rig)?, [10, 20, 40, 60, 60]);
    Ok(())
}

#[tokio::test]
async fn tries_are_counted_across_a_crash_and_the_last_error_fails_the_run() -> Result<()> {
    let flaky = workflow("flaky", async |run: Run, (): ()| {
        run.step("work", async |step| flaky(&step, 9)).retries(2).backoff(Duration::from_mins(10)).await
    });
    let mut rig = Rig::start(starter(flaky)).await?;
    rig.ask("t", "Go.").await?;
    rig.advance(Duration::from_mins(15)).await?;
    assert_eq!(rig.run_of("t").await?["status"], "parked");

    rig.crash_and_restart().await?;
    rig.advance(Duration::from_hours(24)).await?;

    assert_eq!(rig.run_of("t").await?["error"]["message"], "the step `work` failed: try 3 failed");
    assert_eq!(minutes_between_tries(&rig)?, [10, 20]);
    Ok(())
}

#[tokio::test]
async fn a_permanent_error_is_not_retried_and_a_workflow_can_catch_it() -> Result<()> {
    let (rig, run) = outcome(workflow("careful", async |run: Run, (): ()| {
        let tried = run.step("work", async |step| flaky(&step, 2).permanent()).await;
        run.sleep("so that it is replayed", Duration::from_hours(1)).await?;
        Ok(tried.map_err(|error| error.to_string()))
    }))
    .await?;

    assert_eq!(run["output"], json!({ "Err": "the step `work` failed: try 1 failed" }));
    assert_eq!(rig.probe.marks("try ").len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_step_that_panics_or_times_out_has_failed_a_try() -> Result<()> {
    let (rig, run) = outcome(workflow("fragile", async |run: Run, (): ()| {
        let panics = run.step("panics", async |step| -> Result<()> {
            step.resource::<Probe>()?.mark("panics");
            panic!("out of tea")
        });
        let hangs = run.step("hangs", async |step| {
            step.resource::<Probe>()?.hold("hangs").await;
            Ok(())
        });
        let hour = Duration::from_hours(1);
        let panicked = panics.retries(1).backoff(hour).await;
        let hung = hangs.retries(1).backoff(hour).timeout(Duration::from_millis(1)).await;
        Ok([panicked, hung].map(|result| result.err().map(|error| format!("{error:?}"))))
    }))
    .await?;

    let expected = [
        "Panic: the step `panics` failed: the step panicked: out of tea",
        "Timeout: the step `hangs` failed: the step timed out after 1ms",
    ];
    assert_eq!(run["output"], json!(expected));
    assert_eq!((rig.probe.count("panics"), rig.probe.count("hangs")), (2, 2));
    Ok(())
}

#[tokio::test]
async fn steps_sleeps_and_says_share_one_namespace() -> Result<()> {
    let (rig, run) = outcome(workflow("repeats", async |run: Run, (): ()| {
        run.step("x", async |_| Ok(())).await?;
        let again = [
            run.step("x", async |_| Ok(())).await,
            run.sleep("x", Duration::ZERO).await,
            run.say("x", "Hello.").await,
        ];
        Ok(again.map(|result| result.err().map(|error| error.to_string())))
    }))
    .await?;

    assert_eq!(run["output"], json!(vec!["the name `x` is used twice in this run; in a loop, number it"; 3]));
    assert_eq!(rig.transcript("t").await?, ["user: Go.", "assistant: Started."]);
    Ok(())
}

#[tokio::test]
async fn an_operation_inside_a_step_is_refused() -> Result<()> {
    let (_, run) = outcome(workflow("nested", async |run: Run, (): ()| {
        run.step("outer", async |_| run.say("inner", "Hello.").await).await
    }))
    .await?;

    let message =
        "the step `outer` failed: `inner` is inside a step, where a replay would skip it; move it out";
    assert_eq!(run["error"], json!({ "kind": "invalid", "message": message }));
    Ok(())
}

#[tokio::test]
async fn a_result_that_a_replay_could_not_read_fails_its_step() -> Result<()> {
    let (_, run) =
        outcome(workflow("odd", async |run: Run, (): ()| run.step("divide", async |_| Ok(f64::NAN)).await))
            .await?;

    let message = "the step `divide` failed: the result does not fit: invalid type: null, expected f64";
    assert_eq!(run["error"]["message"], message);
    Ok(())
}

#[tokio::test]
async fn a_try_that_fails_changes_no_record() -> Result<()> {
    let (_, run) = outcome(workflow("writes", async |run: Run, (): ()| {
        let write = run.step("write", async |step| {
            let number = step.resource::<Probe>()?.marks("try ").len() + 1;
            step.records().set(&format!("try/{number}"), &true).await?;
            flaky(&step, 2)
        });
        write.backoff(Duration::from_hours(1)).await?;
        run.step("read", async |step| step.records().list::<bool>("try/").await).await
    }))
    .await?;

    assert_eq!(run["output"], json!([["try/2", true]]));
    Ok(())
}

/// Takes the next ticket. Its first try is held between reading and writing.
fn ticket(by_listing: bool) -> Workflow<(), usize> {
    workflow("ticket", async move |run: Run, (): ()| {
        run.step("take", async move |step| {
            let records = step.records();
            let number = match by_listing {
                true => records.list::<usize>("ticket/").await?.len() + 1,
                false => records.get::<usize>("last").await?.unwrap_or(0) + 1,
            };
            step.resource::<Probe>()?.hold("read").await;
            records
                .set(&if by_listing { format!("ticket/{number}") } else { "last".into() }, &number)
                .await?;
            Ok(number)
        })
        .retries(0)
        .await
    })
}

#[tokio::test]
async fn many_runs_that_read_and_then_write_lose_no_update() -> Result<()> {
    const RUNS: usize = 20;
    for by_listing in [false, true] {
        let rig = Rig::start(starter(ticket(by_listing))).await?;
        let threads: Vec<_> = (0..RUNS).map(|number| number.to_string()).collect();
        try_join_all(threads.iter().map(|thread| rig.ask(thread, "Go."))).await?;
        rig.probe.reached("read", RUNS).await;

        rig.probe.release("read");
        rig.settle().await?;

        let mut tickets: Vec<usize> = serde_json::from_value(column(&rig.list("/v1/runs").await?, "output"))?;
        tickets.sort();
        assert_eq!(tickets, Vec::from_iter(1..=RUNS));
    }
    Ok(())
}
