//! A crash at any write loses nothing and keeps the order. A shutdown sends what is left.

use super::*;

/// A webhook to a frozen server is never answered.
async fn write(rig: &Rig, words: &str) -> Result<()> {
    let message = json!({ "id": "wamid.1", "type": "text", "text": { "body": words } });
    let frozen = async {
        loop {
            rig.settle().await?;
        }
    };
    tokio::select! {
        written = rig.meta().post_message(ANA, message) => written,
        frozen = frozen => frozen,
    }
}

/// `play` is played again after the crash, as Meta and a careful caller would.
async fn sweep(play: impl AsyncFn(&Rig) -> Result<()>, expected: &[&str]) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(18);
    let config = format!("limits.status_time = '1m'\n{}", table("main", 1, ANNOUNCED));
    for point in 0.. {
        let (mut rig, has_statuses) = (desk_with(&config).await?, random.bool());
        if !has_statuses {
            rig.spoil(ANA, &[Mishap::NoStatus; 10]);
        }
        rig.crash_at(point)?;
        let has_crashed = play(&rig).await.is_err();
        rig.go_down_for(Duration::from_secs(random.u64(..600))).await?;
        let before = rig.seen(ANA).await?.len();
        for message in rig.meta().received(ANA).iter().filter(|_| has_statuses) {
            rig.report(status_of(message, "delivered")).await?;
        }
        rig.advance(2 * MINUTE).await?;
        play(&rig).await?;

        let mut seen = rig.seen(ANA).await?;
        // Only what was on its way at the crash may come again, and only with no status to vouch for it.
        if !has_statuses && before > 0 && seen.get(before) == seen.get(before - 1) {
            seen.remove(before);
        }
        assert_eq!(seen, expected, "at point {point}, with statuses: {has_statuses}");
        assert_eq!(rig.notices().await?, [""; 0], "at point {point}");
        if !has_crashed {
            assert!(point > 15, "only {point} points");
            break;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_crash_anywhere_from_the_webhook_to_the_last_part() -> Result<()> {
    let play = async |rig: &Rig| {
        write(rig, "long").await?;
        rig.settle().await
    };
    sweep(play, &["a…", "b…", "c…"]).await
}

#[tokio::test]
async fn a_crash_anywhere_from_the_hold_to_the_release() -> Result<()> {
    let play = async |rig: &Rig| {
        let start = json!({ "key": "k", "input": { "text": "Held.", "to": ANA } });
        deskbell_platform::testing::Desk::post(rig, "/v1/workflows/speak/runs", start).await?;
        rig.settle().await?;
        write(rig, "hi").await?;
        rig.settle().await
    };
    sweep(play, &["<news>", "Held.", "re: hi"]).await
}

#[tokio::test]
async fn a_shutdown_sends_the_reply_of_the_last_turn() -> Result<()> {
    let mut rig = desk_with(&format!("limits.drain_time = '1m'\n{}", table("main", 1, ""))).await?;
    rig.spoil(BEN, &[Mishap::Refused(190); 5]);
    rig.greet(BEN).await?;
    rig.advance(2 * MINUTE).await?;
    rig.meta().write(ANA, "hold").await?;
    rig.probe.reached("hold", 1).await;
    let (probe, ready) = (rig.probe.clone(), rig.keyless(reqwest::Method::GET, "/readyz"));

    let while_draining = async {
        while send(ready.try_clone().ok_or("the request has a stream")?).await?.0 == 200 {}
        probe.release("hold");
        Ok(())
    };
    // An app with no agent cannot start, so whatever has arrived was sent by the server that stopped.
    let (stopped, released): (_, Result<()>) = tokio::join!(rig.deploy(App::new()), while_draining);
    assert!(stopped.is_err() && released.is_ok());
    assert_eq!(rig.meta().received(ANA).iter().map(shown).collect::<Vec<_>>(), ["a…", "b…", "c…"]);

    rig.deploy(app()).await?;
    rig.advance(HOUR).await?;
    assert_eq!((rig.seen(ANA).await?.len(), rig.seen(BEN).await?.len()), (3, 1));
    Ok(())
}
