//! The inbox, its search, the figures by day and an erasure, on a large database. The rows are written straight into it.

use std::cell::Cell;
use std::time::{Duration, Instant};

use deskbell_sdk::Result;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection};

use crate::server::Server;
use crate::{chat, report};

const THREADS: usize = 100_000;
const TRIES: usize = 9;
const TARGET: Duration = Duration::from_millis(200);
const WORD: &str = "printf('w%06x', (random() & ((2 << (abs(random()) % 15)) - 1)) * 2654435761 % 16777213)";

/// Each with whether it should find anything.
const REQUESTS: [(&str, &str, bool); 9] = [
    ("the inbox", "/v1/inbox", true),
    ("those that wait", "/v1/inbox?filter=waiting", true),
    ("one channel", "/v1/inbox?channel=whatsapp.main", true),
    ("a word in every thread", "/v1/inbox?q=appointment", true),
    ("a rare word", "/v1/inbox?q=xylophone", true),
    ("a word that is nowhere", "/v1/inbox?q=zeppelin", false),
    ("a name", "/v1/inbox?q=chloe", true),
    ("part of a phone number", "/v1/inbox?q=015838", true),
    ("thirty days' figures", "/v1/stats", true),
];

pub(crate) async fn measure(threads: Option<usize>) -> Result<()> {
    let (server, threads) = (Server::start().await?, threads.unwrap_or(THREADS));
    fill(&server, threads).await?;

    let start = Instant::now();
    while server.get("/v1/inbox?q=zeppelin").await?["is_partial"] == true {}
    println!("{threads} threads of ten messages were indexed, once, in {:.1?}", start.elapsed());
    let start = Instant::now();
    server.get("/v1/stats").await?;
    println!("thirty days were added up, once, in {:.1?}", start.elapsed());

    let mut slowest = Duration::ZERO;
    for (title, path, finds) in REQUESTS {
        let mut times = Vec::new();
        for _ in 0..TRIES {
            let start = Instant::now();
            let page = server.get(path).await?;
            times.push(start.elapsed());
            if page["data"][0].is_object() != finds {
                return Err(format!("{path} gave {page}").into());
            }
        }
        times.sort();
        println!("{title}: median {:.1?}, slowest {:.1?}", times[TRIES / 2], times[TRIES - 1]);
        slowest = slowest.max(times[TRIES / 2]);
    }
    report(&format!("each median is under {TARGET:?}"), slowest < TARGET);
    erase_one(&server).await
}

/// Writes wait while the file is scrubbed, which shows in the slowest turn of a conversation.
async fn erase_one(server: &Server) -> Result<()> {
    let (megabytes, is_answered) = (server.database().metadata()?.len() / 1_000_000, Cell::new(false));
    let erase = async {
        server.delete(&format!("/v1/users/user_{:032x}", 1)).await?;
        is_answered.set(true);
        Ok(())
    };
    let goes_on = || !is_answered.get();
    let ((), times) = futures_util::future::try_join(erase, chat::load(server, 1, &goes_on)).await?;
    println!("turns during an erasure from {megabytes} MB: {}", chat::summary(&times));
    Ok(())
}

/// Each of the threads has ten messages.
pub(crate) async fn fill(server: &Server, threads: usize) -> Result<()> {
    let mut link = SqliteConnectOptions::new().filename(server.database()).connect().await?;
    let rows = include_str!("inbox.sql").replace("{THREADS}", &threads.to_string()).replace("{WORD}", WORD);
    let sql = format!("BEGIN; {rows} COMMIT; PRAGMA wal_checkpoint(TRUNCATE);");
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut link).await?;
    Ok(link.close().await?)
}
