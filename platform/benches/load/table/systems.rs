//! Starting each system, and putting it under the loads that it can take.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use deskbell_sdk::{Result, Run, Workflow, workflow};
use serde_json::json;

use crate::chat;
use crate::postgres::Database;
use crate::server::{Server, Site, cpu_millis_of};

pub(super) const AT_ONCE: usize = 64;
pub(super) const WARM_UP: Duration = Duration::from_secs(3);
const MEASURED: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum System {
    Sqlite,
    Postgres,
    Cloudflare,
    LangGraph,
    LangGraphPostgres,
    Mastra,
    Dbos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Measure {
    Turns,
    TurnCpuMillis,
    SlowMillis,
    LoneMillis,
    Workflows,
    WorkflowCpuMillis,
    IdleMegabytes,
    PeakMegabytes,
    ReadyMillis,
}

impl Measure {
    pub(super) const ALL: [Self; 9] = [
        Self::Turns,
        Self::TurnCpuMillis,
        Self::SlowMillis,
        Self::LoneMillis,
        Self::Workflows,
        Self::WorkflowCpuMillis,
        Self::IdleMegabytes,
        Self::PeakMegabytes,
        Self::ReadyMillis,
    ];

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Turns => "Turns a second",
            Self::TurnCpuMillis => "CPU ms a turn",
            Self::SlowMillis => "99th percentile, ms",
            Self::LoneMillis => "Median alone, ms",
            Self::Workflows => "Workflows a second",
            Self::WorkflowCpuMillis => "CPU ms a workflow",
            Self::IdleMegabytes => "Idle MB",
            Self::PeakMegabytes => "Peak MB",
            Self::ReadyMillis => "Ready, ms",
        }
    }

    /// Of the others, less is better.
    pub(super) fn is_rate(self) -> bool {
        matches!(self, Self::Turns | Self::Workflows)
    }
}

pub(crate) fn five_steps() -> Workflow<(), String> {
    workflow("five-steps", async |run: Run, (): ()| {
        let mut count = 0;
        for number in 1..=5 {
            count = run.step(format!("step-{number}"), async move |_| Ok(count + 1)).await?;
        }
        Ok(format!("{count} steps done"))
    })
}

/// Where `benches/peers/setup.sh` puts them.
fn peers_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("peers")
}

impl System {
    /// Deskbell's two come first.
    pub(super) const ALL: [Self; 7] = [
        Self::Sqlite,
        Self::Postgres,
        Self::Cloudflare,
        Self::LangGraph,
        Self::LangGraphPostgres,
        Self::Mastra,
        Self::Dbos,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Sqlite => "Deskbell on SQLite",
            Self::Postgres => "Deskbell on PostgreSQL",
            Self::Cloudflare => "Cloudflare Agents",
            Self::LangGraph => "LangGraph on SQLite",
            Self::LangGraphPostgres => "LangGraph on PostgreSQL",
            Self::Mastra => "Mastra on SQLite",
            Self::Dbos => "DBOS on PostgreSQL",
        }
    }

    pub(super) fn is_deskbell(self) -> bool {
        matches!(self, Self::Sqlite | Self::Postgres)
    }

    fn needs_postgres(self) -> bool {
        matches!(self, Self::Postgres | Self::LangGraphPostgres | Self::Dbos)
    }

    pub(super) fn can_run(self) -> bool {
        (self.is_deskbell() || peers_folder().join("versions.txt").exists())
            && (!self.needs_postgres() || std::env::var_os("DESKBELL_TEST_DATABASE").is_some())
    }

    async fn start(self, database: Option<&Database>) -> Result<Server> {
        let name = match self {
            Self::Sqlite | Self::Postgres => {
                return Server::start_with(Duration::ZERO, &database.map(Database::keys).unwrap_or_default())
                    .await;
            }
            Self::Cloudflare => "cloudflare",
            Self::LangGraph | Self::LangGraphPostgres => "langgraph",
            Self::Mastra => "mastra",
            Self::Dbos => "dbos",
        };
        let site = Site::new(Duration::ZERO).await?;
        let mut command = site.command(&peers_folder().join("serve.sh"));
        command.arg(name).env("PORT", site.port.to_string()).env("MODEL_URL", &site.model_url);
        command
            .envs(database.map(|database| ("PG_URL", database.url.replacen("postgres:", "postgresql:", 1))));
        Server::run(site, command, "/chat").await
    }

    pub(super) async fn measure(self) -> Result<Vec<(Measure, f64)>> {
        let database = if self.needs_postgres() { Some(Database::new().await?) } else { None };
        let mut server = self.start(database.as_ref()).await?;
        tokio::time::sleep(Duration::from_secs(1)).await;
        let mut figures = vec![(Measure::IdleMegabytes, server.memory()?)];
        if self != Self::Dbos {
            chat::load_for(&server, 4, WARM_UP).await?;
            // First, since a peer goes on working for a while after a load. It also gives a peer's compiler more time.
            let alone = chat::load_for(&server, 1, MEASURED).await?;
            let load = chat::load_for(&server, AT_ONCE, MEASURED);
            let (times, [rate, cpu]) = self.meter(&server, load, Vec::len).await?;
            let [median, slow] = [chat::percentile(&alone, 50), chat::percentile(&times, 99)].map(millis);
            figures.extend([(Measure::Turns, rate), (Measure::TurnCpuMillis, cpu)]);
            figures.extend([(Measure::LoneMillis, median), (Measure::SlowMillis, slow)]);
        }
        if self == Self::Dbos || self.is_deskbell() {
            run_workflows(&server, 4, WARM_UP).await?;
            let load = run_workflows(&server, AT_ONCE, MEASURED);
            let (_, [rate, cpu]) = self.meter(&server, load, usize::clone).await?;
            figures.extend([(Measure::Workflows, rate), (Measure::WorkflowCpuMillis, cpu)]);
        }
        figures.push((Measure::PeakMegabytes, server.peak_memory()?));
        figures.push((Measure::ReadyMillis, millis(server.restart().await?)));
        drop(server);
        if let Some(database) = database {
            database.remove().await?;
        }
        Ok(figures)
    }

    /// Also gives how many were done a second, and the milliseconds of CPU that each took the server and its database.
    async fn meter<T>(
        self,
        server: &Server,
        load: impl Future<Output = Result<T>>,
        count: fn(&T) -> usize,
    ) -> Result<(T, [f64; 2])> {
        let cpu = || -> Result<f64> {
            Ok(millis(server.cpu_time()?)
                + if self.needs_postgres() { cpu_millis_of("postgres")? } else { 0.0 })
        };
        let (before, start) = (cpu()?, Instant::now());
        let done = load.await?;
        let (count, seconds) = (count(&done) as f64, start.elapsed().as_secs_f64());
        Ok((done, [count / seconds, (cpu()? - before) / count]))
    }
}

/// Each caller starts a run, and waits for its output. Gives how many were done.
async fn run_workflows(server: &Server, callers: usize, time: Duration) -> Result<usize> {
    let (end, body) = (Instant::now() + time, json!({}));
    let call = async |_| -> Result<usize> {
        let mut count = 0;
        while Instant::now() < end {
            let request = server.request("/v1/workflows/five-steps/runs", &body).header("prefer", "wait=60");
            chat::expect(request, "5 steps done").await?;
            count += 1;
        }
        Ok(count)
    };
    Ok(futures_util::future::try_join_all((0..callers).map(call)).await?.iter().sum())
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
