//! The nodes' processes, and where they listen.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use deskbell_sdk::Result;
use reqwest::{Method, RequestBuilder};

use crate::lock;
use crate::seen::now;

/// A client that has heard nothing for this long tries again, on any node.
const SILENCE: Duration = Duration::from_secs(3);
const MONITOR_PERIOD: Duration = Duration::from_millis(100);
const STARTING_TIME: Duration = Duration::from_secs(60);

/// Of the nodes that have started and have not been killed, frozen or not.
pub(crate) struct Addresses {
    urls: Mutex<Vec<String>>,
    http: reqwest::Client,
    pub(crate) troubles: Mutex<Vec<(u64, u64)>>,
}

impl Addresses {
    pub(crate) fn new() -> Result<Arc<Self>> {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).read_timeout(SILENCE).build()?;
        Ok(Arc::new(Self { urls: Mutex::default(), http, troubles: Mutex::default() }))
    }

    /// Asks a node whether it is ready, until it is gone.
    async fn monitor(self: Arc<Self>, url: String) {
        loop {
            let since = now();
            tokio::time::sleep(MONITOR_PERIOD).await;
            let answer = self.http.get(format!("{url}/readyz")).timeout(5 * MONITOR_PERIOD).send().await;
            if !answer.as_ref().is_ok_and(|answer| answer.status().is_success()) {
                lock(&self.troubles).push((since, now()));
            }
            if answer.is_err_and(|error| error.is_connect() && !error.is_timeout()) {
                return;
            }
        }
    }

    /// To any of them.
    pub(crate) fn request(&self, method: Method, path: &str) -> Option<RequestBuilder> {
        fastrand::choice(lock(&self.urls).iter()).map(|url| self.http.request(method, format!("{url}{path}")))
    }
}

/// Is killed when it is dropped.
pub(crate) struct Process(pub(crate) Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) struct Node {
    /// Has its configuration and its log.
    folder: PathBuf,
    addresses: Arc<Addresses>,
    running: Option<(Process, String)>,
}

impl Node {
    pub(crate) fn new(folder: PathBuf, config: &str, addresses: Arc<Addresses>) -> Result<Self> {
        std::fs::create_dir(&folder)?;
        std::fs::write(folder.join("deskbell.toml"), config)?;
        Ok(Self { folder, addresses, running: None })
    }

    /// Keeps trying, as a supervisor would, since the database may be away.
    pub(crate) async fn start(&mut self) -> Result<()> {
        let (began, log) = (Instant::now(), self.folder.join("log"));
        while began.elapsed() < STARTING_TIME {
            let mut command = Command::new(std::env::current_exe()?);
            command.arg("serve").current_dir(&self.folder).env_clear().stdout(Stdio::piped());
            let mut process =
                Process(command.stderr(File::options().create(true).append(true).open(&log)?).spawn()?);
            let output = BufReader::new(process.0.stdout.take().ok_or("no output")?);
            let first_line = tokio::task::spawn_blocking(|| output.lines().next()).await?.transpose()?;
            if let Some(url) = first_line.as_deref().and_then(|line| line.split(' ').next_back()) {
                lock(&self.addresses.urls).push(url.to_owned());
                tokio::spawn(self.addresses.clone().monitor(url.to_owned()));
                self.running = Some((process, url.to_owned()));
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Err(format!(
            "a node does not start: {}",
            std::fs::read_to_string(log)?.lines().last().unwrap_or_default()
        )
        .into())
    }

    /// Fails if it has ended by itself.
    pub(crate) fn signal(&mut self, name: &str) -> Result<()> {
        let (Process(child), _) = self.running.as_mut().ok_or("the node is not running")?;
        if let Some(status) = child.try_wait()? {
            return Err(format!("a node has ended by itself, with {status}").into());
        }
        let sent = Command::new("/bin/sh").args(["-c", &format!("kill -{name} {}", child.id())]).status()?;
        if sent.success() { Ok(()) } else { Err(format!("SIG{name} was not sent").into()) }
    }

    /// With `KILL` or `TERM`.
    pub(crate) async fn end(&mut self, signal: &str) -> Result<()> {
        self.signal(signal)?;
        let (mut process, url) = self.running.take().ok_or("the node is not running")?;
        while process.0.try_wait()?.is_none() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        // Its port may go to anybody now.
        lock(&self.addresses.urls).retain(|other| *other != url);
        Ok(())
    }
}
