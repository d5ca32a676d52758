//! What the routes know of playgrounds. Each is a server of its own, so it is the server that makes them.

use std::sync::{Arc, Weak};

use deskbell_sdk::internal::BoxFuture;
use deskbell_sdk::{Result, Role};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Runtime;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PlayChannel {
    WhatsApp,
    Email,
}

/// A message as the phone or the mail client shows it.
#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct PlayMessage {
    pub(crate) id: usize,
    pub(crate) role: Role,
    pub(crate) text: String,
    pub(crate) subject: Option<String>,
    pub(crate) buttons: Vec<String>,
    pub(crate) template: Option<String>,
    pub(crate) files: Vec<String>,
}

pub(crate) enum PlayAction {
    /// A mail with no subject answers the last one.
    Write {
        text: String,
        subject: Option<String>,
    },
    Tap(String),
}

pub(crate) trait Playgrounds: Send + Sync {
    /// Gives its id.
    fn open(self: Arc<Self>, agent: String, channel: PlayChannel) -> BoxFuture<'static, Result<String>>;
    /// This counts as a use of it.
    fn find(&self, id: &str) -> Option<Arc<dyn Playground>>;
    /// Gives whether it was open.
    fn close(&self, id: &str) -> bool;
}

pub(crate) trait Playground: Send + Sync {
    /// Gives the user's message, once the playground has stored it.
    fn act(&self, action: PlayAction) -> BoxFuture<'_, Result<PlayMessage>>;
    fn messages(&self) -> BoxFuture<'_, Vec<PlayMessage>>;
}

impl Runtime {
    pub(crate) fn offer_playgrounds(&self, playgrounds: Weak<dyn Playgrounds>) {
        self.playgrounds.get_or_init(|| playgrounds);
    }

    pub(crate) fn playgrounds(&self) -> Option<Arc<dyn Playgrounds>> {
        self.playgrounds.get()?.upgrade().filter(|_| !self.is_draining())
    }
}
