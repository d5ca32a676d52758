//! The chat load. Each conversation sends a message, waits for the reply, and moves to a new thread every
//! ten turns. A turn counts only if the whole thread reached the model.

use std::time::{Duration, Instant};

use deskbell_sdk::Result;
use serde_json::json;

use crate::model;
use crate::server::Server;

const TURNS_PER_THREAD: usize = 10;
const LONGEST_ANSWER: Duration = Duration::from_secs(90);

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
        let body = json!({ "thread_id": thread_id, "message": format!("Hello, this is message number {}.", times.len()) });
        expect(server.message(&body), &model::reply(2 * earlier_turns + 1)).await?;
        times.push(start.elapsed());
    }
    Ok(times)
}

/// Fails unless the answer is a 200 that has these words.
pub(crate) async fn expect(request: reqwest::RequestBuilder, words: &str) -> Result<()> {
    let answer = request.timeout(LONGEST_ANSWER).send().await?;
    let (status, body) = (answer.status(), answer.bytes().await?);
    let body = String::from_utf8_lossy(&body);
    if status == 200 && body.contains(words) {
        Ok(())
    } else {
        Err(format!("a wrong answer: {status} {body}").into())
    }
}
