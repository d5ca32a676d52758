//! The rows that have no peer.

use std::cell::Cell;
use std::time::{Duration, Instant};

use deskbell_sdk::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection};

use super::systems::{AT_ONCE, WARM_UP};
use crate::server::Server;
use crate::{chat, inbox, model};

const STREAMS: usize = 5000;
/// Long enough for the last stream to have its first words before the first has its last.
const SLOW_MODEL: Duration = Duration::from_secs(15);
/// Of ten messages each.
const STORED_THREADS: usize = 100_000;
const SPELLS: usize = 4;
const SPELL: Duration = Duration::from_secs(3);

/// The server's peak in megabytes.
pub(super) async fn streams() -> Result<f64> {
    let (server, begun) = (Server::start_with(SLOW_MODEL, "").await?, Cell::new(0));
    let follow = async |_| -> Result<()> {
        let request = server.message(&json!({ "message": "Hello." })).header("accept", "text/event-stream");
        let (mut answer, mut events, mut has_begun) = (request.send().await?, String::new(), false);
        while let Some(chunk) = answer.chunk().await? {
            events.push_str(std::str::from_utf8(&chunk)?);
            if !has_begun && events.contains("event: text") {
                has_begun = true;
                begun.update(|count| count + 1);
            }
        }
        let is_whole = events.matches("event: text\n").count() == model::CHUNKS.len() + 1
            && events.contains(&model::reply(1))
            && events.contains("event: turn.done");
        match begun.get() {
            _ if !is_whole => Err(format!("a wrong stream: {events}").into()),
            STREAMS => Ok(()),
            count => Err(format!("only {count} turns were streaming at once").into()),
        }
    };
    stream::iter(0..STREAMS).map(Ok).try_for_each_concurrent(None, follow).await?;
    server.peak_memory()
}

/// Turns a second with a million stored messages, over those with none. The two take turns, so that the machine's moods hit both.
pub(super) async fn full_database() -> Result<f64> {
    let (full, mut rates) = (Server::start().await?, [0.0; 2]);
    inbox::fill(&full, STORED_THREADS).await?;
    for _ in 0..SPELLS {
        let empty = Server::start().await?;
        for (server, rate) in [&full, &empty].into_iter().zip(&mut rates) {
            chat::load_for(server, 4, WARM_UP / 6).await?;
            let start = Instant::now();
            *rate +=
                chat::load_for(server, AT_ONCE, SPELL).await?.len() as f64 / start.elapsed().as_secs_f64();
        }
    }
    Ok(rates[0] / rates[1])
}

/// The bytes that a turn adds to tables and indexes around a thread's turn 1,000, over those around its turn 10.
pub(super) async fn growth() -> Result<f64> {
    let (server, mut turns, mut stored) = (Server::start().await?, 0, Vec::new());
    // The later span is long enough to have its share of summaries.
    for end in [5, 15, 900, 1100] {
        for _ in std::mem::replace(&mut turns, end)..end {
            let body =
                json!({ "thread_id": "long", "message": "This is one more message, of a usual length." });
            chat::expect(server.message(&body), model::CHUNKS[0]).await?;
        }
        let mut link = SqliteConnectOptions::new().filename(server.database()).connect().await?;
        let bytes: i64 = sqlx::query_scalar("SELECT sum(payload) FROM dbstat").fetch_one(&mut link).await?;
        link.close().await?;
        stored.push(bytes as f64);
    }
    let (early, late) = ((stored[1] - stored[0]) / 10.0, (stored[3] - stored[2]) / 200.0);
    eprintln!("a turn stores {early:.0} bytes around turn 10, and {late:.0} around turn 1,000");
    Ok(late / early)
}
