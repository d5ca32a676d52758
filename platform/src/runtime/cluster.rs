//! This node among others: its lease, what the others offer, and the posts at which one node works for all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use tokio::sync::watch;

use super::retention::RETENTION;
use super::{Runtime, lock};
use crate::config::Only;
use crate::store::{Connection, Result};

#[derive(Default)]
pub(super) struct Cluster {
    /// What each of the other nodes offers, by its id.
    others: Mutex<BTreeMap<String, Vec<String>>>,
    posts: watch::Sender<BTreeSet<String>>,
}

impl Runtime {
    /// Whether another node has the `agent`, `workflow` or `channel` of this name, as in the middle of a deploy.
    pub(crate) fn is_offered_elsewhere(&self, kind: &str, name: &str) -> bool {
        let offer = offer(kind, name);
        lock(&self.cluster.others).values().any(|offers| offers.contains(&offer))
    }

    /// On its own connection and in its own task, so that no load can hold it up.
    pub(super) async fn keep_lease(self: Arc<Self>) {
        while self.halted.run_until_cancelled(tokio::time::sleep(self.roll_call_period())).await.is_some() {
            match self.renew_lease().await {
                Ok(true) => {}
                Ok(false) => {
                    tracing::warn!("this node's lease had lapsed, so others may have taken over its work")
                }
                Err(error) => tracing::warn!(%error, "this node's lease cannot be renewed"),
            }
        }
    }

    /// `false` if it was not a renewal.
    pub(super) async fn renew_lease(self: &Arc<Self>) -> Result<bool> {
        let was_held = self.store.write_urgently(renew_lease, self.clone()).await?;
        if !was_held {
            self.store.hub.greet_nodes().await;
            self.store.hub.look_again(false);
        }
        Ok(was_held)
    }

    /// Frees the work of dead nodes, and takes the posts that are free. On SQLite no node has a lease, so all that an
    /// earlier process held is free at once.
    pub(super) async fn call_the_roll(self: &Arc<Self>) -> Result<()> {
        let (others, posts) = self.store.write(call_the_roll, self.clone()).await?;
        self.store.hub.set_alone(others.is_empty());
        let earlier = std::mem::replace(&mut *lock(&self.cluster.others), others.clone());
        // It may have died between a commit and its hint.
        if earlier.keys().any(|id| !others.contains_key(id)) {
            self.store.hub.look_again(false);
        }
        self.cluster.posts.send_replace(posts.into_iter().collect());
        Ok(())
    }

    pub(super) fn holds_post(&self, name: &str) -> bool {
        self.cluster.posts.borrow().contains(name)
    }

    /// Does `work` whenever this node holds the post, until that ends by itself or the node stops.
    pub(super) async fn at_post<Work: Future>(&self, name: &str, work: impl Fn() -> Work) {
        let mut posts = self.cluster.posts.subscribe();
        let mut until = async |is_held| {
            let _ = posts.wait_for(|posts| posts.contains(name) == is_held).await;
        };
        let keep_post = async {
            loop {
                until(true).await;
                tokio::select! {
                    _ = work() => return,
                    () = until(false) => {}
                }
            }
        };
        self.draining.run_until_cancelled(keep_post).await;
    }
}

fn offer(kind: &str, name: &str) -> String {
    format!("{kind} {name}")
}

async fn renew_lease(connection: &mut Connection, runtime: &Runtime) -> Result<bool> {
    let Runtime { registry, channels, node, limits, .. } = runtime;
    let offers = [
        ("agent", registry.agent_ids()),
        ("workflow", registry.workflow_names()),
        ("channel", channels.ids()),
    ];
    let offers = offers.iter().flat_map(|(kind, names)| names.iter().map(move |name| offer(kind, name)));
    connection.renew_lease(node, limits.lease_time, &offers.collect::<Vec<_>>()).await
}

async fn call_the_roll(
    connection: &mut Connection,
    runtime: &Runtime,
) -> Result<(BTreeMap<String, Vec<String>>, Vec<String>)> {
    connection.release_dead_nodes(&runtime.node).await?;
    let mut posts = runtime.channels.ids();
    posts.push(RETENTION.to_owned());
    posts.retain(|_| runtime.only != Some(Only::Serve));
    if runtime.store.is_shared() {
        posts = connection.take_posts(&runtime.node, &posts).await?;
    }
    Ok((connection.other_nodes(&runtime.node).await?, posts))
}
