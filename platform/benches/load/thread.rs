//! A turn on a long thread against one on a short thread, with a model that takes no time.
//!
//! A long thread's prompt grows and is summed up in a cycle, so the means are taken over several cycles, summaries
//! included. The two kinds take turns, so that the machine's moods hit both alike.

use std::time::{Duration, Instant};

use deskbell_sdk::Result;
use serde_json::json;

use crate::chat::summary;
use crate::report;
use crate::server::Server;

const LONG: usize = 10_000;
const SHORT: usize = 100;
const SHORT_THREADS: usize = 30;
/// On each short thread, which has [`SHORT`] messages half way through them.
const TURNS: usize = 10;
const TARGET_RATIO: f64 = 2.0;

pub(crate) async fn measure(messages: Option<usize>) -> Result<()> {
    let (server, messages) = (Server::start().await?, messages.unwrap_or(LONG));
    fill(&server, "long", messages).await?;
    let short_threads: Vec<_> = (0..SHORT_THREADS).map(|number| format!("short-{number}")).collect();
    futures_util::future::try_join_all(short_threads.iter().map(|id| fill(&server, id, SHORT - TURNS)))
        .await?;

    let (mut short, mut long) = (Vec::new(), Vec::new());
    for id in short_threads.iter().flat_map(|id| [id; TURNS]) {
        short.push(turn(&server, id).await?);
        long.push(turn(&server, "long").await?);
    }
    let [short, long] = [(SHORT, short), (messages, long)].map(|(messages, mut times)| {
        times.sort();
        let mean = times.iter().sum::<Duration>().div_f64(times.len() as f64);
        println!("a turn on a thread of {messages} messages: mean {mean:.1?}, {}", summary(&times));
        mean
    });
    let ratio = long.div_duration_f64(short);
    println!("the long thread's takes {ratio:.2} times as long");
    report(&format!("at most {TARGET_RATIO} times"), ratio <= TARGET_RATIO);
    Ok(())
}

async fn fill(server: &Server, thread_id: &str, messages: usize) -> Result<()> {
    for _ in 0..messages / 2 {
        turn(server, thread_id).await?;
    }
    Ok(())
}

async fn turn(server: &Server, thread_id: &str) -> Result<Duration> {
    let start = Instant::now();
    let body = json!({ "thread_id": thread_id, "message": "This is one more message, of a usual length." });
    server.post("/v1/agents/helper/chat", body).await.map(|_| start.elapsed())
}
