//! A PostgreSQL and a Temporal of the test's own, which it may kill.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use deskbell_sdk::Result;

use crate::nodes::Process;

const STARTING_TIME: Duration = Duration::from_secs(90);

/// Below those that the system hands out, so that it stays free while its server is down.
fn free_port() -> Result<u16> {
    let is_free = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
    Ok(std::iter::repeat_with(|| fastrand::u16(10_000..25_000))
        .take(100)
        .find(is_free)
        .ok_or("no port is free")?)
}

pub(crate) struct Postgres {
    pub(crate) port: u16,
    folder: PathBuf,
    /// PostgreSQL refuses to run as root.
    is_root: bool,
}

impl Postgres {
    pub(crate) async fn start(folder: PathBuf) -> Result<Self> {
        std::fs::create_dir(&folder)?;
        let postgres = Self { port: free_port()?, is_root: folder.metadata()?.uid() == 0, folder };
        if postgres.is_root {
            succeed(Command::new("chown").arg("postgres").arg(&postgres.folder))?;
        }
        postgres
            .run("initdb", &["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"])
            .await?;
        postgres.control(&["start"]).await.map(|()| postgres)
    }

    pub(crate) fn url_at(port: u16) -> String {
        format!("postgres://postgres@127.0.0.1:{port}/postgres")
    }

    /// With no checkpoint, as in a crash.
    pub(crate) async fn restart(&self) -> Result<()> {
        self.control(&["restart", "-m", "immediate"]).await
    }

    async fn control(&self, action: &[&str]) -> Result<()> {
        let options = format!("-h 127.0.0.1 -p {} -k ''", self.port);
        self.run("pg_ctl", &[action, &["-D", "data", "-l", "log", "-w", "-o", &options]].concat()).await
    }

    async fn run(&self, tool: &str, arguments: &[&str]) -> Result<()> {
        let mut command = self.command(tool, arguments);
        tokio::task::spawn_blocking(move || succeed(&mut command)).await?
    }

    fn command(&self, tool: &str, arguments: &[&str]) -> Command {
        let debians = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let found =
            debians.map(|version| version.path().join("bin").join(tool)).filter(|path| path.exists()).max();
        let tool = found.unwrap_or_else(|| tool.into());
        let mut command = Command::new(if self.is_root { Path::new("runuser") } else { &tool });
        if self.is_root {
            command.args(["-u", "postgres", "--"]).arg(&tool);
        }
        command.args(arguments).current_dir(&self.folder);
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.command("pg_ctl", &["stop", "-D", "data", "-m", "immediate"]).output();
    }
}

fn succeed(command: &mut Command) -> Result<()> {
    let output =
        command.output().map_err(|error| format!("cannot run {:?}: {error}", command.get_program()))?;
    let failure = || format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr)).into();
    if output.status.success() { Ok(()) } else { Err(failure()) }
}

pub(crate) struct Temporal {
    pub(crate) port: u16,
    folder: PathBuf,
    process: Option<Process>,
}

impl Temporal {
    pub(crate) async fn start(folder: PathBuf) -> Result<Self> {
        std::fs::create_dir(&folder)?;
        let mut temporal = Self { port: free_port()?, folder, process: None };
        temporal.restart().await.map(|()| temporal)
    }

    /// After `kill -9`, on the data that it had stored.
    pub(crate) async fn restart(&mut self) -> Result<()> {
        let (port, began) = (self.port.to_string(), std::time::Instant::now());
        self.process = None;
        while began.elapsed() < STARTING_TIME {
            // It picks more ports for itself, and ends if one has been taken meanwhile.
            if self.process.as_mut().is_none_or(|process| matches!(process.0.try_wait(), Ok(Some(_)))) {
                let log = File::options().create(true).append(true).open(self.folder.join("log"))?;
                let mut command = Command::new("temporal");
                command.args(["server", "start-dev", "--ip", "127.0.0.1", "--port", &port, "--headless"]);
                command.args(["--db-filename", "temporal.db", "--sqlite-pragma", "journal_mode=WAL"]);
                command.args(["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]);
                command.env("TEMPORAL_VERSION_CHECK_DISABLED", "true").current_dir(&self.folder);
                let started = command.stdout(log.try_clone()?).stderr(log).spawn();
                self.process =
                    Some(Process(started.map_err(|error| format!("cannot run `temporal`: {error}"))?));
            }
            if tokio::net::TcpStream::connect(("127.0.0.1", self.port)).await.is_ok() {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Err("Temporal does not start".into())
    }
}
