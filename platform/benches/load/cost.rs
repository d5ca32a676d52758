//! What a chat turn, a WhatsApp message and a run each cost a node and its servers, which must be on this machine and otherwise
//! idle. With `DESKBELL_TEST_TEMPORAL` and that feature, Temporal drives the runs.

use std::time::{Duration, Instant, SystemTime};

use deskbell_platform::testing::SimulatedWhatsApp;
use deskbell_sdk::Result;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::postgres::Database;
use crate::server::{Server, cpu_millis_of};
use crate::{chat, runs};

const AT_ONCE: usize = 64;
const CHAT_TIME: Duration = Duration::from_secs(20);
const PEOPLE: usize = 500;
const MESSAGES_EACH: usize = 10;
const RUNS: usize = 2000;
const POLL: Duration = Duration::from_millis(200);
const STORED: &str = "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
                      WHERE relkind = 'r' AND relnamespace = 'deskbell'::regnamespace";
const LOGGED: &str = "SELECT (pg_current_wal_lsn() - '0/0')::bigint";

pub(crate) async fn measure() -> Result<()> {
    let (database, (meta, number)) =
        (Database::new().await?, SimulatedWhatsApp::start("helper", "sends_per_second = 100000").await?);
    let temporal =
        std::env::var("DESKBELL_TEST_TEMPORAL").map(|address| format!("temporal.address = '{address}'\n"));
    let server =
        Server::start_with(Duration::ZERO, &[database.keys(), temporal.unwrap_or_default(), number].concat())
            .await?;
    meta.set_webhook_url(format!("{}/webhooks/whatsapp/main", server.url));
    chat::load_for(&server, 4, Duration::from_secs(3)).await?;

    let chat = async { Ok(chat::load_for(&server, AT_ONCE, CHAT_TIME).await?.len()) };
    print_cost("chat turn", &server, &database, chat).await?;

    let converse = async |person| {
        let (phone, mut changes) = (format!("1202{:07}", 2_000_000 + person), meta.changes());
        for number in 1..=MESSAGES_EACH {
            meta.write(&phone, &format!("This is message {number}.")).await?;
            changes.wait_for(|()| meta.received(&phone).len() >= number).await?;
        }
        Result::<()>::Ok(())
    };
    let all = stream::iter(0..PEOPLE).map(converse).buffer_unordered(AT_ONCE).try_collect::<()>();
    let whatsapp = async { all.await.map(|()| PEOPLE * MESSAGES_EACH) };
    print_cost("WhatsApp message, with its reply and one status", &server, &database, whatsapp).await?;

    let runs = async {
        for batch in 1..=RUNS / 200 {
            runs::park(&server, 200, SystemTime::now() + Duration::from_secs(4)).await?;
            while runs::tally(&server).await?.0 < batch * 200 {
                tokio::time::sleep(POLL).await;
            }
        }
        runs::wait_until_none_runs(&server).await.map(|()| RUNS)
    };
    print_cost("run that parks once and has one step", &server, &database, runs).await?;
    drop(server);
    database.remove().await
}

/// `work` gives how many it did.
async fn print_cost(
    what: &str,
    server: &Server,
    database: &Database,
    work: impl Future<Output = Result<usize>>,
) -> Result<()> {
    let meters = async || -> Result<[f64; 5]> {
        let [stored, logged] =
            [database.number(STORED).await?, database.number(LOGGED).await?].map(|bytes| bytes as f64 / 1e3);
        Ok([
            server.cpu_time()?.as_secs_f64() * 1e3,
            cpu_millis_of("postgres")?,
            cpu_millis_of("temporal")?,
            stored,
            logged,
        ])
    };
    let (before, start) = (meters().await?, Instant::now());
    let count = work.await? as f64;
    let (rate, after) = (count / start.elapsed().as_secs_f64(), meters().await?);
    let [node, postgres, temporal, stored, logged] =
        std::array::from_fn(|meter| (after[meter] - before[meter]) / count);
    println!(
        "a {what}, at {rate:.0} a second: {node:.2} ms of the node's CPU, {postgres:.2} of PostgreSQL's and {temporal:.2} of \
         Temporal's; {stored:.1} KB stored, and {logged:.1} KB of WAL"
    );
    Ok(())
}
