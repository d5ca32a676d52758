//! The crash test: real processes under messages and faults, and a check of the promises by what was seen from outside.
//!
//! `cargo run --release --features temporal --example crash -- --help`. Each node is this same program, started again with `serve`.

mod app;
mod check;
mod faults;
mod nodes;
mod people;
mod providers;
mod reading;
mod sabotage;
mod seen;
mod servers;
mod services;
mod site;
mod wire;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use clap::{Parser, ValueEnum};
use deskbell_sdk::Result;
use tokio::signal::unix::{SignalKind, signal};

use faults::Fault;
use sabotage::Sabotage;
use site::Site;

const VIOLATIONS_SHOWN: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum SetUp {
    /// One node
    Sqlite,
    /// Three nodes
    Postgres,
    /// Three nodes on PostgreSQL, with Temporal
    Temporal,
}

/// Exits with 1 if a promise was broken, and with 2 if the test itself failed. It starts a PostgreSQL and a Temporal of its
/// own, so `initdb` must be on the PATH or where Debian puts it, and `temporal` on the PATH.
#[derive(Parser)]
struct Arguments {
    set_up: SetUp,
    #[arg(long, default_value_t = 20_000)]
    messages: usize,
    #[arg(long, default_value_t = 200)]
    faults: usize,
    /// Decides the messages and the faults. Their timing is the machine's
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Inject only these kinds of fault
    #[arg(long, value_delimiter = ',')]
    only: Vec<Fault>,
    /// Break a safeguard in PostgreSQL, to see the check fail
    #[arg(long = "break")]
    sabotage: Option<Sabotage>,
    /// Keep the logs and the data even if no promise is broken
    #[arg(long)]
    keep: bool,
}

fn main() -> ExitCode {
    if std::env::args().nth(1).is_some_and(|command| command == "serve") {
        return deskbell_platform::run(app::app());
    }
    match tokio::runtime::Runtime::new()
        .map_err(Into::into)
        .and_then(|runtime| runtime.block_on(run_until_stopped()))
    {
        Ok(0) => ExitCode::SUCCESS,
        Ok(_) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

/// A signal drops the test, which ends the processes that it has started.
async fn run_until_stopped() -> Result<usize> {
    let mut terminated = signal(SignalKind::terminate())?;
    tokio::select! {
        violations = run(Arguments::parse()) => violations,
        _ = tokio::signal::ctrl_c() => Err("interrupted".into()),
        _ = terminated.recv() => Err("terminated".into()),
    }
}

/// Gives the number of violations.
async fn run(arguments: Arguments) -> Result<usize> {
    let (started, mut random) = (Instant::now(), fastrand::Rng::with_seed(arguments.seed));
    let plan = faults::plan(&arguments, &mut random)?;
    let site = Site::start(arguments.set_up, random.fork()).await?;
    if let Some(sabotage) = arguments.sabotage {
        sabotage.apply(&site).await?;
    }
    let crowd = people::Crowd::new(&site, arguments.messages, random.fork());
    tokio::try_join!(crowd.write(), faults::inject(&site, &crowd, &plan, random))?;
    let writing_time = started.elapsed();
    let seen = crowd.wait_and_look().await?;
    let violations = check::check(&seen);

    let mut kinds = BTreeMap::<_, usize>::new();
    plan.iter().for_each(|fault| *kinds.entry(fault).or_default() += 1);
    println!(
        "{:?}, seed {}: {writing_time:.0?} of writing, {:.0?} in all",
        arguments.set_up,
        arguments.seed,
        started.elapsed()
    );
    println!("{} faults: {kinds:?}", plan.len());
    println!("{}", check::summary(&seen));
    for (promise, cases) in &violations {
        println!("VIOLATED {} times: {promise}", cases.len());
        cases.iter().take(VIOLATIONS_SHOWN).for_each(|case| println!("  {case}"));
    }
    if violations.is_empty() {
        println!("No promise was broken.");
    }
    if arguments.keep || (!violations.is_empty() && arguments.sabotage.is_none()) {
        println!("The logs, the data and all that was seen are in {}", site.keep(&seen)?.display());
    }
    Ok(violations.len())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
