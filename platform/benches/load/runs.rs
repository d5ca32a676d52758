//! What parked runs cost, and what happens to chat when many timers are due at one moment.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use deskbell_sdk::{App, Reply, Result, Run, Turn, chat_agent, workflow};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use crate::server::Server;
use crate::{chat, report};

const PARKED_RUNS: usize = 100_000;
const TIMERS: usize = 10_000;
const CONVERSATIONS: usize = 4;
const IDLE: Duration = Duration::from_secs(15);
/// Enough to start and park them all.
const TIME_TO_SET_TIMERS: Duration = Duration::from_secs(25);
const POLL: Duration = Duration::from_millis(200);
const TARGET_MEGABYTES: f64 = 20.0;
/// Of a core. Less is lost in the noise.
const TARGET_IDLE_PERCENT: f64 = 0.1;
/// Chat that is slower than this counts as starved.
const TARGET_CHAT_TIME: Duration = Duration::from_secs(1);

/// The key of each step that has run, as often as it has.
#[derive(Default)]
struct Fired(Mutex<Vec<String>>);

pub(crate) fn app() -> App {
    let timer = workflow("timer", async |run: Run, time: SystemTime| {
        run.sleep_until("wait", time).await?;
        run.step("fire", async |step| {
            step.resource::<Fired>()?
                .0
                .lock()
                .map_err(|_| "poisoned")?
                .push(step.idempotency_key().to_owned());
            Ok(())
        })
        .await
    });
    let tally = chat_agent("tally", async |turn: Turn| {
        let fired = turn.resource::<Fired>()?.0.lock().map_err(|_| "poisoned")?;
        Ok(Reply::new(format!("{} {}", fired.len(), fired.iter().collect::<HashSet<_>>().len())))
    });
    App::new()
        .workflow(timer)
        .workflow(crate::table::five_steps())
        .agent(tally)
        .resource(async |_| Ok(Fired::default()))
}

pub(crate) async fn measure() -> Result<()> {
    let server = Server::start().await?;
    let without = idle_cost(&server, "no runs").await?;
    park(&server, PARKED_RUNS, SystemTime::now() + Duration::from_hours(24)).await?;
    let with = idle_cost(&server, &format!("{PARKED_RUNS} parked runs")).await?;
    report(&format!("they add under {TARGET_MEGABYTES} MB"), with.0 - without.0 < TARGET_MEGABYTES);
    report(
        &format!("they add under {TARGET_IDLE_PERCENT}% of a core"),
        with.1 - without.1 < TARGET_IDLE_PERCENT,
    );
    let times = chat::load_for(&server, CONVERSATIONS, Duration::from_secs(3)).await?;
    println!("chat beside them: {}", chat::summary(&times));

    let due = SystemTime::now() + TIME_TO_SET_TIMERS;
    park(&server, TIMERS, due).await?;
    tokio::time::sleep(due.duration_since(SystemTime::now()).map_err(|_| "the timers were set too late")?)
        .await;
    let (start, is_firing) = (Instant::now(), Cell::new(true));
    let fire = async {
        while tally(&server).await?.1 < TIMERS {
            tokio::time::sleep(POLL).await;
        }
        wait_until_none_runs(&server).await?;
        is_firing.set(false);
        Ok(start.elapsed())
    };
    let goes_on = || is_firing.get();
    let (elapsed, times) = tokio::try_join!(fire, chat::load(&server, CONVERSATIONS, &goes_on))?;
    let (fired, _) = tally(&server).await?;
    if fired != TIMERS {
        return Err(format!("{TIMERS} timers fired {fired} times").into());
    }
    println!("{TIMERS} timers due at once: each fired once, in {elapsed:.1?}");
    println!("chat meanwhile: {} turns; {}", times.len(), chat::summary(&times));
    let is_served = !times.is_empty() && chat::percentile(&times, 99) < TARGET_CHAT_TIME;
    report(&format!("chat's 99th percentile stays under {TARGET_CHAT_TIME:?}"), is_served);
    Ok(())
}

pub(crate) async fn park(server: &Server, count: usize, until: SystemTime) -> Result<()> {
    let start = |_| server.post("/v1/workflows/timer/runs", json!({ "input": until }));
    stream::iter(0..count).map(start).buffer_unordered(64).try_for_each(async |_| Ok(())).await?;
    wait_until_none_runs(server).await
}

pub(crate) async fn wait_until_none_runs(server: &Server) -> Result<()> {
    while server.get("/v1/runs?status=running&limit=1").await?["data"] != json!([]) {
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

/// Prints and gives the megabytes, and the percentage of a core.
async fn idle_cost(server: &Server, title: &str) -> Result<(f64, f64)> {
    let before = server.cpu_time()?;
    tokio::time::sleep(IDLE).await;
    let share = server.cpu_time()?.saturating_sub(before).as_secs_f64() / IDLE.as_secs_f64();
    let (megabytes, percent) = (server.memory()?, share * 100.0);
    println!("{title}: {megabytes:.1} MB, {percent:.3}% of a core while idle");
    Ok((megabytes, percent))
}

/// How often timers have fired, and how many different ones.
pub(crate) async fn tally(server: &Server) -> Result<(usize, usize)> {
    let answer = server.post("/v1/agents/tally/chat", json!({ "message": "How many?" })).await?;
    let counts = answer["reply"]["content"].as_str().and_then(|counts| counts.split_once(' '));
    let (fired, distinct) = counts.ok_or("no tally")?;
    Ok((fired.parse()?, distinct.parse()?))
}
