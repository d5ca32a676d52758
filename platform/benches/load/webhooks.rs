//! How soon WhatsApp's webhooks are acknowledged while the model is slow. They go out on a fixed schedule,
//! whatever the server does, and each is timed from when it was due. Every reply must reach its phone.

use std::time::Duration;

use deskbell_platform::testing::SimulatedWhatsApp;
use deskbell_sdk::Result;
use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep_until, timeout};

use crate::chat::{percentile, summary};
use crate::model::CHUNKS;
use crate::report;
use crate::server::Server;

const PER_SECOND: u32 = 80;
const SECONDS: u32 = 20;
const SENDERS: u32 = 400;
const EACH: usize = (PER_SECOND * SECONDS / SENDERS) as usize;
const MODEL_TIME: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(120);
const TARGET: Duration = Duration::from_millis(50);

pub(crate) async fn measure() -> Result<()> {
    let (meta, table) = SimulatedWhatsApp::start("helper", "").await?;
    let server = Server::start_with(MODEL_TIME, &table).await?;
    meta.set_webhook_url(format!("{}/webhooks/whatsapp/main", server.url));
    // The first request sets up the client, which is not the server's time.
    meta.write("+12025559999", "Hello").await?;

    let start = Instant::now();
    let acknowledged = (0..PER_SECOND * SECONDS).map(async |number| -> Result<Duration> {
        let due = start + Duration::from_secs(1) * number / PER_SECOND;
        sleep_until(due).await;
        meta.write(&sender(number), &format!("This is message {number}.")).await?;
        Ok(due.elapsed())
    });
    let mut times = try_join_all(acknowledged).await?;
    times.sort();
    println!("{} webhooks, {PER_SECOND} a second, acknowledged: {}", times.len(), summary(&times));
    report(&format!("a 99th percentile under {TARGET:?}"), percentile(&times, 99) < TARGET);

    timeout(PATIENCE, check_replies(&meta)).await.map_err(|_| "a reply is missing")??;
    println!("every reply had arrived {:.1?} after the first webhook", start.elapsed());
    Ok(())
}

fn sender(number: u32) -> String {
    format!("+1202555{:04}", number % SENDERS)
}

async fn check_replies(meta: &SimulatedWhatsApp) -> Result<()> {
    // The instructions, the earlier turns, and this message.
    let expected: Vec<_> = (1..=EACH).map(|turn| format!("{} (saw {})", CHUNKS.concat(), 2 * turn)).collect();
    let mut changes = meta.changes();
    for sender in (0..SENDERS).map(sender) {
        while meta.received(&sender).len() < EACH {
            changes.changed().await?;
        }
        let replies: Vec<_> = meta.received(&sender).into_iter().map(|reply| reply.text).collect();
        if replies != expected {
            return Err(format!("wrong replies to {sender}: {replies:?}").into());
        }
    }
    Ok(())
}
