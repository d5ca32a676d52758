use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use deskbell_sdk::Result;
use serde_json::Value;
use tempfile::TempDir;

const KEY: &str = "benchmark-key";
/// Below the server's `header_time`, or a request could go out on a connection just as that closes it.
const IDLE_TIME: Duration = Duration::from_secs(20);

pub(crate) struct Server {
    process: Child,
    pub(crate) url: String,
    http: reqwest::Client,
    folder: TempDir,
}

impl Server {
    pub(crate) async fn start() -> Result<Self> {
        Self::start_with(Duration::ZERO, "").await
    }

    /// `tables` are added to its configuration, and may start with keys.
    pub(crate) async fn start_with(model_time: Duration, tables: &str) -> Result<Self> {
        // Not the system's temporary folder, which is often in memory, where syncing is free.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let config = format!(
            "listen = '127.0.0.1:0'\napi_keys = ['{KEY}']\nproviders.scripted.base_url = '{}'\n\
             agents.helper = {{ instructions = 'You are a helpful assistant.', model = 'scripted/model' }}\n{tables}",
            crate::model::start(model_time).await?
        );
        std::fs::write(folder.path().join("deskbell.toml"), config)?;
        let http = reqwest::Client::builder().no_proxy().pool_idle_timeout(IDLE_TIME).build()?;
        let mut command = Command::new(std::env::current_exe()?);
        let process = command.arg("serve").current_dir(&folder).env_clear().stdout(Stdio::piped()).spawn()?;
        let mut server = Self { process, url: String::new(), http, folder };
        let mut first_line = String::new();
        BufReader::new(server.process.stdout.take().ok_or("no output")?).read_line(&mut first_line)?;
        server.url = first_line.split_whitespace().last().ok_or("the server did not start")?.to_owned();
        Ok(server)
    }

    pub(crate) fn database(&self) -> std::path::PathBuf {
        self.folder.path().join(".deskbell/deskbell.db")
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Value> {
        self.send(self.http.get(format!("{}{path}", self.url))).await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Result<Value> {
        self.send(self.http.post(format!("{}{path}", self.url)).json(&body)).await
    }

    /// A message for the helper.
    pub(crate) fn message(&self, body: &Value) -> reqwest::RequestBuilder {
        self.http.post(format!("{}/v1/agents/helper/chat", self.url)).bearer_auth(KEY).json(body)
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<Value> {
        Ok(request.bearer_auth(KEY).send().await?.error_for_status()?.json().await?)
    }

    /// Resident memory in megabytes. Linux only.
    pub(crate) fn memory(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let kilobytes =
            status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"));
        Ok(kilobytes.ok_or("no VmRSS")?.parse::<f64>()? * 1024.0 / 1e6)
    }

    /// The CPU time of its living threads. Linux only.
    pub(crate) fn cpu_time(&self) -> Result<Duration> {
        let mut total = Duration::ZERO;
        for thread in std::fs::read_dir(format!("/proc/{}/task", self.process.id()))? {
            let figures = std::fs::read_to_string(thread?.path().join("schedstat"))?;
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
