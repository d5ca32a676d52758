//! All that runs during a test, wired together.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::Result;
use futures_util::future::try_join_all;
use tempfile::TempDir;
use tokio::sync::Mutex;

use crate::SetUp;
use crate::app::RESULTS;
use crate::nodes::{Addresses, Node};
use crate::providers::Providers;
use crate::seen::{MODEL_TRIES, STATUS_MILLIS, Seen, StepResult};
use crate::servers::{Postgres, Temporal};
use crate::services::Services;
use crate::wire::Wire;

pub(crate) const KEY: &str = "crash-test-key";
pub(crate) const LEASE: Duration = Duration::from_secs(2);

/// A fault holds the lock of what it has broken until it has mended it.
pub(crate) struct Site {
    pub(crate) nodes: Vec<Mutex<Node>>,
    /// From each node to each server.
    pub(crate) wires: Vec<Wire>,
    pub(crate) postgres: Option<Mutex<Postgres>>,
    pub(crate) temporal: Option<Mutex<Temporal>>,
    pub(crate) addresses: Arc<Addresses>,
    pub(crate) services: Arc<Services>,
    services_port: u16,
    pub(crate) providers: Providers,
    folder: std::sync::Mutex<TempDir>,
}

impl Site {
    pub(crate) async fn start(set_up: SetUp, random: fastrand::Rng) -> Result<Self> {
        if set_up == SetUp::Temporal && !cfg!(feature = "temporal") {
            return Err("build this with `--features temporal`".into());
        }
        let readable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        let folder = tempfile::Builder::new().prefix("deskbell-crash-").permissions(readable).tempdir()?;
        let (mut postgres, mut temporal, addresses) = (None, None, Addresses::new()?);
        if set_up != SetUp::Sqlite {
            postgres = Some(Postgres::start(folder.path().join("postgres")).await?);
        }
        if set_up == SetUp::Temporal {
            temporal = Some(Temporal::start(folder.path().join("temporal")).await?);
        }
        let ((services, port), providers) =
            (Services::start(random).await?, Providers::start(addresses.clone()).await?);

        let (mut nodes, mut wires) = (Vec::new(), Vec::new());
        let mut wire_to = async |port| -> Result<u16> { Ok(wires.push_mut(Wire::to(port).await?).port) };
        for number in 1..=if postgres.is_some() { 3 } else { 1 } {
            let url = format!("http://127.0.0.1:{}", wire_to(port).await?);
            let mut config = format!(
                "listen = '127.0.0.1:0'\napi_keys = ['{KEY}']\nenv.DIARY_URL = '{url}/diary'\n\
                 providers.stand-in.base_url = '{url}'\nmodels.default.id = 'stand-in/model'\n\
                 limits = {{ lease_time = '{LEASE:?}', database_time = '5s', status_time = '{STATUS_MILLIS}ms', \
                 model_tries = {MODEL_TRIES}, model_silence = '5s', drain_time = '500ms' }}\n"
            );
            if let Some(postgres) = &postgres {
                config += &format!("database = '{}'\n", Postgres::url_at(wire_to(postgres.port).await?));
            }
            if let Some(temporal) = &temporal {
                config +=
                    &format!("temporal.address = 'http://127.0.0.1:{}'\n", wire_to(temporal.port).await?);
            }
            let folder = folder.path().join(format!("node-{number}"));
            nodes.push(Node::new(folder, &(config + &providers.tables), addresses.clone())?);
        }
        try_join_all(nodes.iter_mut().map(Node::start)).await?;
        let (postgres, temporal) = (postgres.map(Mutex::new), temporal.map(Mutex::new));
        let (nodes, folder) = (nodes.into_iter().map(Mutex::new).collect(), folder.into());
        Ok(Self {
            nodes,
            wires,
            postgres,
            temporal,
            addresses,
            services,
            services_port: port,
            providers,
            folder,
        })
    }

    pub(crate) fn model_hang_ups(&self) -> Vec<u64> {
        let wires = self.wires.iter().filter(|wire| wire.target == self.services_port);
        wires.flat_map(|wire| crate::lock(&wire.hang_ups).clone()).collect()
    }

    pub(crate) fn step_results(&self) -> Result<Vec<StepResult>> {
        let path = crate::lock(&self.folder).path().join("node-1").join(RESULTS);
        let lines = if path.exists() { std::fs::read_to_string(path)? } else { String::new() };
        // A node that is killed may leave half of a line, which spoils the next one too.
        Ok(lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
    }

    /// Leaves the folder behind, and gives it.
    pub(crate) fn keep(&self, seen: &Seen) -> Result<PathBuf> {
        let mut folder = crate::lock(&self.folder);
        folder.disable_cleanup(true);
        std::fs::write(folder.path().join("seen.json"), serde_json::to_vec(seen)?)?;
        Ok(folder.path().to_owned())
    }
}
