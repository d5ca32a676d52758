//! A server on a runtime of its own, which can be stopped between any two awaits, as a crash would.

use std::time::Duration;

use deskbell_sdk::{App, Result};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::clock::Clock;
use crate::config::{Config, Environment};
use crate::server::{Duty, Server, StartError};
use crate::store::OpenError;

/// How long a crashed server's writer may take to let go of the SQLite file.
const UNLOCK_TRIES: u32 = 2000;
const UNLOCK_PAUSE: Duration = Duration::from_millis(5);

pub(super) struct Process {
    pub(super) server: Server,
    runtime: OwnRuntime,
}

struct OwnRuntime {
    handle: Handle,
    /// Dropping this ends the runtime.
    kill: oneshot::Sender<()>,
    ended: oneshot::Receiver<()>,
}

impl Process {
    pub(super) async fn start(
        app: App,
        config: Config,
        environment: Environment,
        clock: Clock,
    ) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let handle = runtime.handle().clone();
        let ((kill, killed), (end, ended)) = (oneshot::channel(), oneshot::channel());
        std::thread::spawn(move || {
            let _ = killed.blocking_recv();
            drop(runtime);
            let _ = end.send(());
        });
        let starting = handle.spawn(async move {
            for _ in 1..UNLOCK_TRIES {
                match Server::start(app.clone(), &config, &environment, clock.clone(), Duty::Work).await {
                    Err(StartError::Database(OpenError::Locked(_))) => tokio::time::sleep(UNLOCK_PAUSE).await,
                    started => return started,
                }
            }
            Server::start(app, &config, &environment, clock, Duty::Work).await
        });
        Ok(Self { server: starting.await??, runtime: OwnRuntime { handle, kill, ended } })
    }

    /// Runs a query where the server's connections live.
    pub(super) async fn query<T: Send + 'static>(
        &self,
        query: impl Future<Output = crate::store::Result<T>> + Send + 'static,
    ) -> Result<T> {
        Ok(self.runtime.handle.spawn(query).await??)
    }

    pub(super) async fn stop(self) -> Result<()> {
        self.runtime.handle.spawn(self.server.stop(std::future::pending())).await?;
        self.runtime.end().await;
        Ok(())
    }

    pub(super) async fn kill(self) {
        let handle = self.runtime.handle.clone();
        self.runtime.end().await;
        let _context = handle.enter();
        drop(self.server);
    }
}

impl OwnRuntime {
    async fn end(self) {
        drop(self.kill);
        let _ = self.ended.await;
    }
}
