//! Channels: what comes in by them, and who it comes from. What goes out is in `outbox`.

mod adapter;
mod consent;
mod contacts;
mod going_live;
mod intake;
mod message;
mod reach;
mod receive;
mod strays;
mod threading;
mod unanswered;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use adapter::*;
pub(super) use contacts::follow;
pub(crate) use intake::{Intake, Memory};
pub(crate) use reach::Recipient;
pub(super) use reach::{link_address, open_thread};
pub(crate) use threading::THREAD_TOKEN_LENGTH;

use super::Registry;
use super::names::check_id;
use crate::config::ChannelSettings;

/// One table of the configuration.
pub(crate) struct Channel {
    /// The table's name, such as `whatsapp.main`.
    pub(crate) id: String,
    pub(crate) settings: ChannelSettings,
    pub(crate) adapter: Box<dyn Adapter>,
}

impl Channel {
    /// As it is given to the provider.
    pub(crate) fn webhook_url(&self, base_url: &str) -> Option<String> {
        self.adapter
            .has_webhook()
            .then(|| format!("{base_url}{}{}", webhook_path(&self.id), self.adapter.webhook_suffix()))
    }
}

pub(crate) fn webhook_path(channel_id: &str) -> String {
    format!("/webhooks/{}", channel_id.replacen('.', "/", 1))
}

#[derive(Default)]
pub(crate) struct Channels(BTreeMap<String, Arc<Channel>>);

impl Channels {
    /// An error says what is wired wrongly, and how to mend it.
    pub(crate) fn new(channels: Vec<Channel>, registry: &Registry) -> Result<Self, String> {
        let channels =
            Self(channels.into_iter().map(|channel| (channel.id.clone(), Arc::new(channel))).collect());
        for channel in channels.all() {
            let Channel { id, settings, .. } = &**channel;
            check_id("a channel", id.split_once('.').map_or(id.as_str(), |(_, name)| name))?;
            registry.check_public(&settings.agent).map_err(|cause| format!("[{id}]: {cause}"))?;
            if let Some(address) =
                settings.only.iter().flatten().find(|address| channel.adapter.person_at(address).is_none())
            {
                return Err(format!(
                    "[{id}]: `only_addresses` lists {address:?}, which is no address of this channel's"
                ));
            }
            if settings.disclosure.as_ref().is_some_and(|text| text.trim().is_empty()) {
                return Err(format!("[{id}]: `disclosure` is empty; leave it out to give none"));
            }
            channel.check_words().map_err(|cause| format!("[{id}]: {cause}"))?;
            if let Some(fallback) = &settings.fallback
                && (fallback == id || channels.get(fallback).is_none())
            {
                return Err(format!(
                    "[{id}]: `fallback` must name another channel's table; the channels are: {}",
                    channels.ids().join(", ")
                ));
            }
        }
        Ok(channels)
    }

    pub(crate) fn get(&self, id: &str) -> Option<&Arc<Channel>> {
        self.0.get(id)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Arc<Channel>> {
        self.0.values()
    }

    pub(crate) fn ids(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }
}
