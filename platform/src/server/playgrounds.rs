//! The playgrounds of one server: each a throwaway server, which a task of its own starts and stops.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use deskbell_sdk::internal::BoxFuture;
use deskbell_sdk::{App, Result};
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::player::Player;
use super::{Server, Throwaway};
use crate::clock::Timestamp;
use crate::config::{Config, Environment};
use crate::runtime::Runtime;
use crate::runtime::playgrounds::{PlayChannel, Playground, Playgrounds};
use crate::store::new_id;

/// One more closes the one that was used least lately, which most likely was left behind by its browser.
const MOST_OPEN: usize = 4;
const IDLE_TIME: Duration = Duration::from_mins(15);

pub(super) struct Host {
    app: App,
    config: Config,
    environment: Environment,
    runtime: Arc<Runtime>,
    open: Mutex<HashMap<String, Open>>,
    /// One at a time, so that many requests at once cannot start many servers.
    starting: tokio::sync::Mutex<()>,
    tasks: TaskTracker,
    closing: CancellationToken,
}

struct Open {
    player: Arc<Player>,
    used_at: Timestamp,
    _stops_its_server: DropGuard,
}

impl Host {
    pub(super) fn new(
        app: App,
        config: &Config,
        environment: &Environment,
        runtime: Arc<Runtime>,
    ) -> Arc<Self> {
        let host = Arc::new(Self {
            app,
            config: config.clone(),
            environment: environment.clone(),
            runtime,
            open: Mutex::default(),
            starting: tokio::sync::Mutex::default(),
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
        });
        host.runtime.offer_playgrounds(Arc::<Self>::downgrade(&host));
        host
    }

    pub(super) async fn close_all(&self) {
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Open>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn run(
        self: Arc<Self>,
        agent: String,
        channel: PlayChannel,
        opened: oneshot::Sender<Result<String>>,
    ) {
        let (id, closed) = (new_id("playground"), self.closing.child_token());
        let Some(started) = closed.run_until_cancelled(self.start(&id, &agent, channel, &closed)).await
        else {
            return;
        };
        let (server, _folder) = match started {
            Ok(started) => started,
            Err(error) => return drop(opened.send(Err(error))),
        };
        if opened.send(Ok(id.clone())).is_ok() {
            closed.run_until_cancelled(self.until_idle(&id)).await;
        }
        self.close(&id);
        server.stop(async {}).await;
    }

    async fn start(
        &self,
        id: &str,
        agent: &str,
        channel: PlayChannel,
        closed: &CancellationToken,
    ) -> Result<(Server, tempfile::TempDir)> {
        let (_turn, folder, clock) = (self.starting.lock().await, tempfile::tempdir()?, &self.runtime.clock);
        let sponsor = Some(self.runtime.clone());
        let throwaway =
            Throwaway { target: None, agent, folder: folder.path(), clock: clock.clone(), sponsor };
        let (server, stand_ins) =
            throwaway.start(self.app.clone(), self.config.clone(), &self.environment).await?;

        let mut all = self.all();
        let stalest = all.iter().min_by_key(|(id, open)| (open.used_at, *id)).map(|(id, _)| id.clone());
        if let Some(stalest) = stalest.filter(|_| all.len() >= MOST_OPEN) {
            all.remove(&stalest);
        }
        let (player, guard) = (Arc::new(Player::new(channel, stand_ins)), closed.clone().drop_guard());
        all.insert(id.to_owned(), Open { player, used_at: clock.now(), _stops_its_server: guard });
        Ok((server, folder))
    }

    async fn until_idle(&self, id: &str) {
        let clock = &self.runtime.clock;
        let end = || self.all().get(id).map(|open| open.used_at.after(IDLE_TIME));
        while let Some(end) = end().filter(|end| *end > clock.now()) {
            clock.sleep_until(end).await;
        }
    }
}

impl Playgrounds for Host {
    fn open(self: Arc<Self>, agent: String, channel: PlayChannel) -> BoxFuture<'static, Result<String>> {
        let (opened, id) = oneshot::channel();
        self.tasks.spawn(self.clone().run(agent, channel, opened));
        Box::pin(async { id.await.map_err(|_| "the server is shutting down")? })
    }

    fn find(&self, id: &str) -> Option<Arc<dyn Playground>> {
        let (mut all, now) = (self.all(), self.runtime.clock.now());
        let open = all.get_mut(id).filter(|open| now < open.used_at.after(IDLE_TIME))?;
        open.used_at = now;
        Some(open.player.clone())
    }

    fn close(&self, id: &str) -> bool {
        self.all().remove(id).is_some()
    }
}
