//! Races, and the order in which waits end.

use deskbell_sdk::*;
use futures_util::stream::FuturesOrdered;
use futures_util::{TryFutureExt, TryStreamExt};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_replay_keeps_the_winner_even_if_an_earlier_branch_could_now_finish() -> Result<()> {
    let (mut rig, id) = Rig::with_run(workflow("main", async |run: Run, (): ()| {
        let winner = run.race("race").or(run.signal::<u8>("a", DAY)).or(run.signal("b", DAY)).await?;
        run.sleep("nap", HOUR).await?;
        Ok((winner, run.signal::<u8>("a", DAY).named("later").await?))
    }))
    .await?;
    rig.signal(&id, "b", json!(2)).await?;
    rig.settle().await?;
    rig.signal(&id, "a", json!(1)).await?;

    rig.go_down_for(HOUR).await?;

    assert_eq!(rig.run(&id).await?["output"], json!([2, 1]));
    Ok(())
}

#[tokio::test]
async fn the_losers_question_closes_their_child_is_cancelled_and_their_step_is_dropped() -> Result<()> {
    let child = workflow("child", async |run: Run, (): ()| run.sleep("long", DAY).await);
    let app = echo().workflow(child.clone()).workflow(workflow("main", async |run: Run, (): ()| {
        run.race("race")
            .or(async { run.ask("ask", "Which day?", DAY).await.map(drop) })
            .or(run.call("child", child, ()))
            .or(held_step(&run, "work"))
            .or(async { run.signal::<()>("go", DAY).await.map(drop) })
            .await?;
        run.sleep("stay", DAY * 2).await
    }));
    let (rig, id) = Rig::with_run_in(app).await?;
    rig.probe.reached("work", 1).await;

    rig.signal(&id, "go", json!(null)).await?;

    assert_eq!(rig.statuses("child").await?, ["cancelled"]);
    assert_eq!(rig.probe.count("left work"), 1);
    assert_eq!(rig.ask("t", "Monday").await?, "re: Monday");
    rig.advance(DAY * 2).await?;
    assert_eq!(rig.run(&id).await?["status"], "done");
    assert_eq!(rig.probe.count("work"), 1);
    Ok(())
}

#[tokio::test]
async fn a_signal_that_a_loser_had_only_just_taken_is_put_back() -> Result<()> {
    let (rig, id) = Rig::with_run(workflow("main", async |run: Run, (): ()| {
        let slow = async {
            run.signal::<u8>("a", DAY).await?;
            held_step(&run, "work").await.map(|()| None)
        };
        let winner = run.race("race").or(slow).or(run.signal::<u8>("b", DAY)).await?;
        Ok((winner, run.signal::<u8>("a", DAY).named("again").await?))
    }))
    .await?;
    rig.signal(&id, "a", json!(1)).await?;
    rig.probe.reached("work", 1).await;

    rig.signal(&id, "b", json!(2)).await?;

    assert_eq!(rig.run(&id).await?["output"], json!([2, 1]));
    Ok(())
}

#[tokio::test]
async fn after_downtime_the_wait_that_ended_first_wins() -> Result<()> {
    let racing = workflow("main", async |run: Run, (): ()| {
        let timer =
            async |hours: u32| run.sleep(format!("{hours}h"), HOUR * hours).await.map(|()| Some(hours));
        run.race("race").or(timer(5)).or(run.signal("go", DAY)).or(timer(2)).await
    });
    for (signalled_after, winner) in [(1, 0), (3, 2)] {
        let (mut rig, id) = Rig::with_run(racing.clone()).await?;
        rig.settle().await?;
        // A server without the workflow stores the signal, and does not advance the run.
        rig.deploy(echo()).await?;
        rig.advance(HOUR * signalled_after).await?;
        rig.signal(&id, "go", json!(0)).await?;
        rig.advance(HOUR * 9).await?;

        rig.deploy(echo().workflow(racing.clone())).await?;

        assert_eq!(rig.run(&id).await?["output"], winner);
    }
    Ok(())
}

#[tokio::test]
async fn of_signals_that_came_before_the_race_the_earliest_wins() -> Result<()> {
    const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
    let (rig, id) = Rig::with_run(workflow("main", async |run: Run, (): ()| {
        run.sleep("nap", HOUR).await?;
        let branches = NAMES.map(|name| run.signal::<String>(name, DAY));
        branches.into_iter().fold(run.race("race"), Race::or).await
    }))
    .await?;
    for name in NAMES.iter().rev() {
        rig.signal(&id, name, json!(name)).await?;
    }

    rig.advance(HOUR * 2).await?;

    assert_eq!(rig.run(&id).await?["output"], "f");
    Ok(())
}

#[tokio::test]
async fn an_error_wins_a_race_and_a_race_needs_a_branch() -> Result<()> {
    let (rig, id) = Rig::with_run(workflow("main", async |run: Run, (): ()| {
        let failed = run.race("race").or(run.sleep("long", DAY)).or(fragile_step(&run, "work")).await;
        let empty = run.race::<()>("empty").await;
        Ok([failed, empty].map(|result| result.err().map(|error| error.to_string())))
    }))
    .await?;

    let errors = ["the step `work` failed: it is broken", "the race `empty` has no branch"];
    assert_eq!(rig.run(&id).await?["output"], json!(errors));
    Ok(())
}

#[tokio::test]
async fn a_wait_that_ends_while_it_is_not_being_polled_holds_up_no_other() -> Result<()> {
    let (mut rig, id) = Rig::with_run(workflow("main", async |run: Run, (): ()| {
        let alarm = |hours: u32| run.sleep(format!("{hours}h"), HOUR * hours).map_ok(move |()| hours);
        let mut alarms = FuturesOrdered::from_iter([1, 2].map(alarm));
        while let Some(hours) = alarms.try_next().await? {
            run.ask(format!("ask {hours}"), format!("Awake at {hours}?"), HOUR).await?;
        }
        Ok(())
    }))
    .await?;
    rig.settle().await?;

    rig.go_down_for(HOUR * 3).await?;
    rig.advance(HOUR * 3).await?;

    assert_eq!(rig.said().await?, ["assistant: Awake at 1?", "assistant: Awake at 2?"]);
    assert_eq!(rig.run(&id).await?["status"], "done");
    Ok(())
}
