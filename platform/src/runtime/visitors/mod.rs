//! Visitors: people on a web site, who hold a token of their own and no key.

mod brake;
mod sight;
mod tokens;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use sight::{shown_event, shown_message};

use super::Registry;
use super::names::check_id;
use crate::clock::Timestamp;
use crate::config::{Config, WidgetConfig};
use crate::store::{Address, Connection, LockedThread, NewEvent, Profile, Result, Thread, ThreadStatus};

/// What the id of every visitor's thread starts with.
const THREAD_PREFIX: &str = "visitor:";
/// How far back a user's threads are searched for one that they had in the widget.
const RECENT_THREADS: usize = 100;

/// One table of the configuration.
pub(crate) struct Widget {
    pub(crate) name: String,
    pub(crate) config: WidgetConfig,
}

impl Widget {
    pub(crate) fn lists(&self, origin: &[u8]) -> bool {
        self.config.origins.iter().any(|listed| listed.0.as_bytes() == origin)
    }
}

pub(super) fn configured(config: &Config) -> BTreeMap<String, Arc<Widget>> {
    let widget = |(name, config): (&String, &WidgetConfig)| {
        (name.clone(), Arc::new(Widget { name: name.clone(), config: config.clone() }))
    };
    config.widgets.iter().map(widget).collect()
}

/// An error says what is wired wrongly, and how to mend it.
pub(crate) fn check_widgets(config: &Config, registry: &Registry) -> Result<(), String> {
    for (name, widget) in &config.widgets {
        let fault = |cause: &str| format!("{}: {cause}", config.place("widgets", name));
        check_id("a widget", name).map_err(|cause| fault(&cause))?;
        registry.check_public(&widget.agent).map_err(|cause| fault(&cause))?;
        if widget.origins.is_empty() {
            return Err(fault("`origins` is empty; list the sites that may show the widget"));
        }
        if !widget.anonymous && widget.secret.is_none() {
            return Err(fault("with `anonymous = false` and no `secret`, nobody could write"));
        }
    }
    Ok(())
}

/// What a valid token says.
pub(crate) struct Visitor {
    pub(crate) widget: Arc<Widget>,
    pub(crate) address: Address,
    pub(crate) profile: Profile,
    pub(crate) expires_at: Timestamp,
    /// Stands for the widget and the address, and gives neither away.
    pub(crate) namespace: String,
}

impl Visitor {
    /// The full id for one that the visitor chose, or was given. `None` for one in another's namespace.
    pub(crate) fn thread_id(&self, id: &str) -> Option<String> {
        match id.starts_with(THREAD_PREFIX) {
            true => self.has_in_namespace(id).then(|| id.to_owned()),
            false => Some(format!("{THREAD_PREFIX}{}:{id}", self.namespace)),
        }
    }

    fn has_in_namespace(&self, thread_id: &str) -> bool {
        let parts = thread_id.strip_prefix(THREAD_PREFIX).and_then(|rest| rest.split_once(':'));
        parts.is_some_and(|(namespace, _)| namespace == self.namespace)
    }

    /// The user's threads on other channels are not the visitor's, nor are those from before an address was unlinked.
    pub(crate) async fn owns(&self, connection: &mut Connection, thread_id: &str) -> Result<bool> {
        if !self.has_in_namespace(thread_id) {
            return Ok(false);
        }
        let (thread, user_id) =
            (connection.thread(thread_id).await?, connection.find_user(&self.address).await?);
        Ok(thread.is_some_and(|thread| Some(thread.user_id) == user_id))
    }

    /// The one to go on with, on any device.
    pub(crate) async fn latest_thread(&self, connection: &mut Connection) -> Result<Option<Thread>> {
        let Some(user_id) = connection.find_user(&self.address).await? else { return Ok(None) };
        let threads = connection.latest_threads(Some(&user_id), RECENT_THREADS).await?;
        let latest = threads.into_iter().find(|thread| self.has_in_namespace(&thread.id));
        Ok(latest.filter(|thread| {
            thread.status != ThreadStatus::Terminated && thread.agent == self.widget.config.agent
        }))
    }

    /// Stores what the token says of the user, and that they have been given the disclosure, which is above every conversation.
    pub(super) async fn record_arrival(
        &self,
        connection: &mut Connection,
        locked: &mut LockedThread,
    ) -> Result<()> {
        let profile = self.profile.clone().or(&locked.profile);
        if profile != locked.profile {
            connection.set_profile(&locked.thread.user_id, &profile).await?;
            locked.profile = profile;
        }
        if let Some(disclosure) = &self.widget.config.disclosure
            && !connection.has_event_of_user(&locked.thread.user_id, sight::DISCLOSURE).await?
        {
            locked.append(NewEvent::new(sight::DISCLOSURE, disclosure)?);
        }
        Ok(())
    }
}
