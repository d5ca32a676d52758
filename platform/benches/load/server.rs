//! A server under load: Deskbell, or a peer.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use deskbell_sdk::Result;
use serde_json::Value;
use tempfile::TempDir;

const KEY: &str = "benchmark-key";
/// Below the server's `header_time`, or a request could go out on a connection just as that closes it.
const IDLE_TIME: Duration = Duration::from_secs(20);
const LONGEST_START: Duration = Duration::from_secs(90);

pub(crate) struct Server {
    process: Child,
    command: Command,
    pub(crate) url: String,
    chat_url: reqwest::Url,
    http: reqwest::Client,
    folder: TempDir,
}

/// Where a server is to run.
pub(crate) struct Site {
    pub(crate) folder: TempDir,
    pub(crate) port: u16,
    pub(crate) model_url: String,
}

impl Site {
    pub(crate) async fn new(model_time: Duration) -> Result<Self> {
        Ok(Self {
            // Not the system's temporary folder, which is often in memory, where syncing is free.
            folder: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?,
            model_url: crate::model::start(model_time).await?,
            port: std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port(),
        })
    }

    pub(crate) fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env_clear().stdout(Stdio::null());
        command
    }
}

impl Server {
    pub(crate) async fn start() -> Result<Self> {
        Self::start_with(Duration::ZERO, "").await
    }

    /// `tables` are added to its configuration, and may start with keys.
    pub(crate) async fn start_with(model_time: Duration, tables: &str) -> Result<Self> {
        let site = Site::new(model_time).await?;
        let config = format!(
            "listen = '127.0.0.1:{}'\napi_keys = ['{KEY}']\nproviders.scripted.base_url = '{}'\n\
             agents.helper = {{ instructions = 'You are helpful.', model = 'scripted/model' }}\n{tables}",
            site.port, site.model_url
        );
        std::fs::write(site.folder.path().join("deskbell.toml"), config)?;
        let mut command = site.command(&std::env::current_exe()?);
        command.arg("serve");
        Self::run(site, command, "/v1/agents/helper/chat").await
    }

    /// Returns once it answers `/readyz`.
    pub(crate) async fn run(site: Site, mut command: Command, chat_path: &str) -> Result<Self> {
        let url = format!("http://127.0.0.1:{}", site.port);
        let http = reqwest::Client::builder().no_proxy().pool_idle_timeout(IDLE_TIME).build()?;
        let chat_url = format!("{url}{chat_path}").parse()?;
        let mut server =
            Self { process: command.spawn()?, command, url, chat_url, http, folder: site.folder };
        server.until_ready().await.map(|()| server)
    }

    /// Kills it, and gives the time from its new start until it is ready.
    pub(crate) async fn restart(&mut self) -> Result<Duration> {
        self.process.kill()?;
        self.process.wait()?;
        let start = Instant::now();
        self.process = self.command.spawn()?;
        self.until_ready().await.map(|()| start.elapsed())
    }

    async fn until_ready(&mut self) -> Result<()> {
        let start = Instant::now();
        loop {
            let answer = self.http.get(format!("{}/readyz", self.url)).timeout(LONGEST_START).send().await;
            if answer.is_ok_and(|answer| answer.status().is_success()) {
                return Ok(());
            }
            if self.process.try_wait()?.is_some() || start.elapsed() > LONGEST_START {
                return Err(format!("{} did not start", self.command.get_program().display()).into());
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.folder.path().join(".deskbell/deskbell.db")
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Value> {
        let request = self.http.get(format!("{}{path}", self.url)).bearer_auth(KEY);
        Ok(request.send().await?.error_for_status()?.json().await?)
    }

    pub(crate) async fn delete(&self, path: &str) -> Result<()> {
        let request = self.http.delete(format!("{}{path}", self.url)).bearer_auth(KEY);
        Ok(request.send().await?.error_for_status().map(drop)?)
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Result<Value> {
        Ok(self.request(path, &body).send().await?.error_for_status()?.json().await?)
    }

    pub(crate) fn request(&self, path: &str, body: &Value) -> reqwest::RequestBuilder {
        self.http.post(format!("{}{path}", self.url)).bearer_auth(KEY).json(body)
    }

    /// A message for its agent.
    pub(crate) fn message(&self, body: &Value) -> reqwest::RequestBuilder {
        self.http.post(self.chat_url.clone()).bearer_auth(KEY).json(body)
    }

    /// Resident memory in megabytes. Linux only.
    pub(crate) fn memory(&self) -> Result<f64> {
        self.megabytes("VmRSS:")
    }

    /// The most that it has had.
    pub(crate) fn peak_memory(&self) -> Result<f64> {
        self.megabytes("VmHWM:")
    }

    fn megabytes(&self, label: &str) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let kilobytes = status.lines().find_map(|line| line.strip_prefix(label)?.trim().strip_suffix(" kB"));
        Ok(kilobytes.ok_or("the server has ended")?.parse::<f64>()? * 1024.0 / 1e6)
    }

    /// The CPU time of its living threads. Linux only.
    pub(crate) fn cpu_time(&self) -> Result<Duration> {
        let mut total = Duration::ZERO;
        for thread in std::fs::read_dir(format!("/proc/{}/task", self.process.id()))? {
            // A thread may have ended since it was listed.
            let Ok(figures) = std::fs::read_to_string(thread?.path().join("schedstat")) else { continue };
            total += Duration::from_nanos(figures.split(' ').next().unwrap_or_default().parse()?);
        }
        Ok(total)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Of every process with this name, and of their children that have ended. Linux only.
pub(crate) fn cpu_millis_of(name: &str) -> Result<f64> {
    const MILLIS_PER_TICK: f64 = 10.0;
    let stats = std::fs::read_dir("/proc")?
        .flatten()
        .filter_map(|entry| std::fs::read_to_string(entry.path().join("stat")).ok());
    let ticks = stats.filter_map(|stat| {
        let (_, fields) = stat.split_once(&format!(" ({name}) "))?;
        fields.split(' ').skip(11).take(4).map(|ticks| ticks.parse::<f64>().ok()).sum::<Option<f64>>()
    });
    Ok(ticks.sum::<f64>() * MILLIS_PER_TICK)
}
