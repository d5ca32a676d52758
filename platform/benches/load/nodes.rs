//! What more nodes bring, with a slow model and a fixed number of slots each, and how long a dead one's work lies.
//!
//! All messages go to the first node, so the others have only what they claim.

use std::cell::Cell;
use std::time::{Duration, Instant};

use deskbell_sdk::Result;
use serde_json::json;

use crate::postgres::Database;
use crate::server::Server;
use crate::{chat, report};

const MODEL_TIME: Duration = Duration::from_secs(1);
/// Few enough that the slots are the limit, and not the cores that all nodes and PostgreSQL share here.
const SLOTS: usize = 25;
const CONVERSATIONS_PER_SLOT: usize = 6;
const WARM_UP: Duration = Duration::from_secs(5);
const MEASURED: Duration = Duration::from_secs(30);
const TARGET_RATIO: f64 = 2.7;
const TARGET_RESUMPTION: Duration = Duration::from_secs(15);

pub(crate) async fn measure(slots: Option<usize>) -> Result<()> {
    let slots = slots.unwrap_or(SLOTS);
    let (one, three) = (turns_a_second(1, slots).await?, turns_a_second(3, slots).await?);
    println!(
        "{slots} slots a node: one does {one:.1} turns a second and three {three:.1}, {:.2} times that",
        three / one
    );
    report(&format!("three do at least {TARGET_RATIO} times the turns of one"), three / one >= TARGET_RATIO);
    let time = resumption().await?;
    println!("a killed node's turn was answered by another after {time:.1?}");
    report(&format!("within {TARGET_RESUMPTION:?}"), time <= TARGET_RESUMPTION);
    Ok(())
}

async fn turns_a_second(count: usize, slots: usize) -> Result<f64> {
    let (database, mut nodes) = (Database::new().await?, Vec::new());
    for _ in 0..count {
        nodes.push(
            Server::start_with(MODEL_TIME, &format!("{}limits.concurrent_turns = {slots}", database.keys()))
                .await?,
        );
    }
    let (start, finished) = (Instant::now(), Cell::new(0));
    let goes_on = || {
        let is_over = start.elapsed() >= WARM_UP + MEASURED;
        finished.update(|count| count + u32::from(start.elapsed() >= WARM_UP && !is_over));
        !is_over
    };
    chat::load(&nodes[0], slots * CONVERSATIONS_PER_SLOT, &goes_on).await?;
    drop(nodes);
    database.remove().await.map(|()| f64::from(finished.get()) / MEASURED.as_secs_f64())
}

/// With every default. The node is killed just after it has begun its lease, which is the worst moment.
async fn resumption() -> Result<Duration> {
    let database = Database::new().await?;
    let survivor = Server::start_with(Duration::ZERO, &database.keys()).await?;
    let doomed = Server::start_with(Duration::from_hours(1), &database.keys()).await?;
    let message = json!({ "thread_id": "t", "message": "Hello." });
    doomed.message(&message).header("prefer", "respond-async").send().await?.error_for_status()?;
    drop(doomed);
    let killed_at = Instant::now();
    survivor.post("/v1/agents/helper/chat", message).await?;
    let time = killed_at.elapsed();
    drop(survivor);
    database.remove().await.map(|()| time)
}
