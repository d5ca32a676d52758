//! Signals, sent with a key or to a signed address.

use deskbell_sdk::*;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

/// After an hour, takes three numbers, and waits an hour for each.
fn collector() -> Workflow<(), Vec<Option<u32>>> {
    workflow("main", async |run: Run, (): ()| {
        run.sleep("first", HOUR).await?;
        let mut numbers = Vec::new();
        for index in 0..3 {
            numbers.push(run.signal("number", HOUR).named(format!("number {index}")).await?);
        }
        Ok(numbers)
    })
}

async fn collected(rig: &Rig, id: &str) -> Result<Value> {
    rig.advance(DAY).await?;
    Ok(rig.run(id).await?["output"].take())
}

#[tokio::test]
async fn early_signals_are_kept_across_a_crash_and_taken_in_order() -> Result<()> {
    let (mut rig, id) = Rig::with_run(collector()).await?;
    for (name, number) in [("number", 3), ("other", 9), ("number", 1), ("number", 2), ("number", 4)] {
        rig.signal(&id, name, json!(number)).await?;
    }
    rig.crash_and_restart().await?;

    assert_eq!(collected(&rig, &id).await?, json!([3, 1, 2]));
    Ok(())
}

#[tokio::test]
async fn a_signal_that_comes_after_its_time_out_is_left_for_the_next_wait() -> Result<()> {
    let (mut rig, id) = Rig::with_run(collector()).await?;
    rig.advance(HOUR * 3 / 2).await?;
    // A server without the workflow stores the signal, and does not advance the run.
    rig.deploy(echo()).await?;
    rig.advance(HOUR).await?;
    rig.signal(&id, "number", json!(1)).await?;
    rig.deploy(echo().workflow(collector())).await?;

    assert_eq!(collected(&rig, &id).await?, json!([null, 1, null]));
    Ok(())
}

#[tokio::test]
async fn signals_sent_at_once_to_a_busy_run_are_each_taken_once() -> Result<()> {
    let (rig, id) = Rig::with_run(workflow("main", async |run: Run, (): ()| {
        let mut numbers = std::collections::BTreeSet::new();
        for index in 0..30 {
            numbers.extend(run.signal::<u32>("number", DAY).named(format!("number {index}")).await?);
        }
        Ok(numbers)
    }))
    .await?;

    futures_util::future::try_join_all((0..30).map(|number| rig.signal(&id, "number", json!(number))))
        .await?;

    assert_eq!(rig.run(&id).await?["output"], Value::from_iter(0..30));
    Ok(())
}

#[tokio::test]
async fn a_signal_that_does_not_fit_is_passed_over_and_staff_are_told_once() -> Result<()> {
    let (rig, id) = Rig::with_run(collector()).await?;
    rig.signal(&id, "number", json!("one\0")).await?;
    rig.signal(&id, "number", json!(2)).await?;

    assert_eq!(collected(&rig, &id).await?, json!([2, null, null]));
    let notices = rig.notices().await?;
    assert_eq!(notices.len(), 1);
    assert!(notices[0].starts_with("warning: A signal `number` was passed over: its value does not fit"));
    Ok(())
}

#[tokio::test]
async fn one_idempotency_key_delivers_one_signal_even_after_the_run_has_ended() -> Result<()> {
    let (rig, id) = Rig::with_run(collector()).await?;
    let keyed =
        |number: u32| rig.run_request(&id, "signals/number").header("idempotency-key", "k").json(&number);

    let (first, second) = tokio::try_join!(send(keyed(1)), send(keyed(1)))?;

    assert_eq!([first.0, second.0], [202, 202]);
    assert_eq!(refusal(keyed(2)).await?, "422 idempotency_key_reused");
    assert_eq!(collected(&rig, &id).await?, json!([1, null, null]));
    assert_eq!(send(keyed(1)).await?.0, 202);
    Ok(())
}

#[tokio::test]
async fn a_signal_that_cannot_be_delivered_is_refused() -> Result<()> {
    let (rig, id) = Rig::with_run(collector()).await?;
    let to = |id: &str, name: &str| rig.run_request(id, &format!("signals/{name}"));

    assert_eq!(refusal(to("nobody", "number")).await?, "404 run_not_found");
    assert_eq!(refusal(to(&id, "approval%2Fdecision")).await?, "400 invalid_request");
    assert_eq!(refusal(to(&id, "number").body("{")).await?, "400 invalid_json");
    assert_eq!(refusal(to(&id, "number").json(&"x".repeat(1_000_000))).await?, "413 too_large");
    assert_eq!(collected(&rig, &id).await?, json!([null, null, null]));
    assert_eq!(refusal(to(&id, "number").json(&1)).await?, "409 run_ended");
    assert_eq!(rig.notices().await?, [""; 0]);
    Ok(())
}

/// Marks `url ` and the path of its signed address.
fn invoice() -> Workflow<(), [Option<u32>; 2]> {
    workflow("main", async |run: Run, (): ()| {
        run.step("invoice", async |step| {
            let (probe, url) = (step.resource::<Probe>()?, reqwest::Url::parse(&step.signal_url("paid")?)?);
            probe.mark(format!("url {}", url.path()));
            probe.hold("invoice").await;
            Ok(())
        })
        .await?;
        Ok([run.signal("paid", HOUR).await?, run.signal("paid", HOUR).named("twice").await?])
    })
}

#[tokio::test]
async fn a_signed_address_outlives_a_crash_needs_no_key_and_works_once() -> Result<()> {
    let (mut rig, id) = Rig::with_run(invoice()).await?;
    rig.probe.reached("invoice", 1).await;
    rig.crash().await?;
    rig.probe.release("invoice");
    rig.restart().await?;
    rig.settle().await?;
    let paths = rig.probe.marks("url ");
    assert_eq!(paths[0], paths[1]);
    let post = || rig.keyless(Method::POST, &paths[0]);

    assert_eq!(refusal(post().body("{")).await?, "400 invalid_json");
    assert_eq!(send(post().json(&5)).await?.0, 202);
    assert_eq!(refusal(post().json(&5)).await?, "410 signal_url_used");

    assert_eq!(collected(&rig, &id).await?, json!([5, null]));
    Ok(())
}

#[tokio::test]
async fn a_signed_address_with_any_part_changed_is_refused() -> Result<()> {
    let (rig, id) = Rig::with_run(invoice()).await?;
    rig.probe.release("invoice");
    rig.settle().await?;
    let (path, other) = (rig.probe.marks("url ").remove(0), rig.launch("main", json!({})).await?);
    let (unsigned, signature) = path.rsplit_once('.').ok_or("the address has no signature")?;

    for changed in [
        path.replace(&id, &other),
        path.replace("/paid/", "/refunded/"),
        format!("{unsigned}0.{signature}"),
        format!("{unsigned}.{}", "0".repeat(signature.len())),
        format!("{unsigned}.{}", &signature[..2]),
        format!("{unsigned}."),
        unsigned.to_owned(),
    ] {
        let request = rig.keyless(Method::POST, &changed).json(&5);
        assert_eq!(refusal(request).await?, "403 invalid_signature", "{changed}");
    }
    assert_eq!(collected(&rig, &id).await?, json!([null, null]));
    Ok(())
}

#[tokio::test]
async fn runs_that_get_signals_while_their_steps_read_do_not_starve_each_other_of_connections() -> Result<()>
{
    let reading = workflow("main", async |run: Run, (): ()| {
        let read = run.step("read", async |step| {
            step.resource::<Probe>()?.hold("read").await;
            loop {
                step.records().get::<u32>("any").await?;
            }
        });
        run.race("race").or(read).or(run.signal::<u32>("stop", DAY)).await
    });
    let rig = Rig::start(echo().workflow(reading)).await?;
    let ids = futures_util::future::try_join_all((0..40).map(|_| rig.launch("main", json!({})))).await?;
    rig.probe.reached("read", ids.len()).await;
    rig.probe.release("read");

    futures_util::future::try_join_all(ids.iter().map(|id| rig.signal(id, "stop", json!(1)))).await?;

    let settled = tokio::time::timeout(PATIENCE / 2, rig.statuses("main")).await;
    assert_eq!(settled??, ["done"; 40]);
    Ok(())
}
