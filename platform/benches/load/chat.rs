//! Turns a second. Each conversation sends a message, waits for the reply, and moves to a new thread every
//! ten turns. A turn counts only if the whole thread reached the model.

use std::time::{Duration, Instant};

use deskbell_sdk::Result;
use serde_json::json;

use crate::model::CHUNKS;
use crate::report;
use crate::server::Server;

const TURNS_PER_THREAD: usize = 10;
const WARM_UP: Duration = Duration::from_secs(3);
const MEASURED: Duration = Duration::from_secs(10);
/// Ten times what the best peer does with this load on two cores.
const TARGET_RATE: f64 = 1850.0;

pub(crate) async fn measure() -> Result<()> {
    let server = Server::start().await?;
    load_for(&server, 4, WARM_UP).await?;
    for conversations in [1, 64] {
        let start = Instant::now();
        let times = load_for(&server, conversations, MEASURED).await?;
        let rate = times.len() as f64 / start.elapsed().as_secs_f64();
        println!("{conversations} conversations: {rate:.0} turns a second; {}", summary(&times));
        if conversations > 1 {
            report(&format!("at least {TARGET_RATE} turns a second"), rate >= TARGET_RATE);
        }
    }
    Ok(())
}

pub(crate) async fn load_for(
    server: &Server,
    conversations: usize,
    duration: Duration,
) -> Result<Vec<Duration>> {
    let end = Instant::now() + duration;
    load(server, conversations, &|| Instant::now() < end).await
}

/// Gives the time of every turn, shortest first.
pub(crate) async fn load(
    server: &Server,
    conversations: usize,
    goes_on: &dyn Fn() -> bool,
) -> Result<Vec<Duration>> {
    let mut times = futures_util::future::try_join_all((0..conversations).map(|_| converse(server, goes_on)))
        .await?
        .concat();
    times.sort();
    Ok(times)
}

/// `times` are sorted.
pub(crate) fn percentile(times: &[Duration], percent: usize) -> Duration {
    times.get(times.len().saturating_sub(1) * percent / 100).copied().unwrap_or_default()
}

pub(crate) fn summary(times: &[Duration]) -> String {
    let at = |percent| percentile(times, percent);
    format!("median {:.1?}, 99th percentile {:.1?}, slowest {:.1?}", at(50), at(99), at(100))
}

async fn converse(server: &Server, goes_on: &dyn Fn() -> bool) -> Result<Vec<Duration>> {
    let (mut times, mut thread_id) = (Vec::new(), String::new());
    while goes_on() {
        let earlier_turns = times.len() % TURNS_PER_THREAD;
        if earlier_turns == 0 {
            thread_id = format!("{:032x}", fastrand::u128(..));
        }
        let start = Instant::now();
        let body = json!({ "thread_id": thread_id, "message": format!("This is message {}.", times.len()) });
        let answer = server.post("/v1/agents/helper/chat", body).await?;
        times.push(start.elapsed());
        // The instructions, the earlier turns, and this message.
        let expected = format!("{} (saw {})", CHUNKS.concat(), 2 * earlier_turns + 2);
        if answer["reply"]["content"] != expected {
            return Err(format!("a wrong answer: {answer}").into());
        }
    }
    Ok(times)
}
