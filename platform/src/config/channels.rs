//! The tables that configure channels.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;

use super::values::{Count, Period, QuietHours};
use super::{ApiKey, HttpUrl};

/// What every channel's table may hold.
#[derive(Clone, Debug)]
pub(crate) struct ChannelSettings {
    pub(crate) agent: String,
    pub(crate) fallback: Option<String>,
    pub(crate) quiet_hours: Option<QuietHours>,
    pub(crate) burst_time: Option<Duration>,
    pub(crate) new_thread_after: Option<Duration>,
    pub(crate) hold_time: Duration,
    pub(crate) stop_words: Vec<String>,
    pub(crate) start_words: Vec<String>,
    pub(crate) messages_per_minute: usize,
    /// With none, the provider's usual limit.
    pub(crate) sends_per_second: Option<usize>,
}

/// Declares a channel's table with the common keys. `#[serde(flatten)]` would lose unknown keys and lines.
macro_rules! channel_table {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $kind:ty,)* }) => {
        #[derive(Clone, Debug, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $name {
            agent: String,
            fallback: Option<String>,
            quiet_hours: Option<QuietHours>,
            burst_time: Option<Period>,
            new_thread_after: Option<Period>,
            hold_time: Option<Period>,
            stop_words: Option<Vec<String>>,
            start_words: Option<Vec<String>>,
            messages_per_minute: Option<Count>,
            sends_per_second: Option<Count>,
            $($(#[$attribute])* pub(crate) $field: $kind,)*
        }

        impl $name {
            pub(crate) fn settings(&self) -> ChannelSettings {
                ChannelSettings {
                    agent: self.agent.clone(),
                    fallback: self.fallback.clone(),
                    quiet_hours: self.quiet_hours,
                    burst_time: self.burst_time.map(|period| period.0),
                    new_thread_after: self.new_thread_after.map(|period| period.0),
                    hold_time: self.hold_time.map_or(Duration::from_hours(7 * 24), |period| period.0),
                    stop_words: self.stop_words.clone().unwrap_or_else(|| vec!["STOP".into(), "UNSUBSCRIBE".into()]),
                    start_words: self.start_words.clone().unwrap_or_else(|| vec!["START".into()]),
                    messages_per_minute: self.messages_per_minute.map_or(60, |count| count.0),
                    sends_per_second: self.sends_per_second.map(|count| count.0),
                }
            }
        }
    };
}

channel_table!(WhatsAppConfig {
    phone_number_id: String,
    app_secret: ApiKey,
    verify_token: ApiKey,
    access_token: ApiKey,
    base_url: Option<HttpUrl>,
    /// Only `doctor` needs it, to look templates up.
    business_account_id: Option<String>,
    media_hosts: Option<Vec<String>>,
    read_receipts: Option<bool>,
    template: Option<String>,
    language: Option<String>,
    /// Those that workflows name, each with its variables, for `doctor` to check.
    #[serde(default)]
    templates: BTreeMap<String, Vec<String>>,
});

impl WhatsAppConfig {
    pub(crate) fn remove_fallback(&mut self) {
        self.fallback = None;
    }
}

channel_table!(TwilioConfig {
    account_sid: String,
    auth_token: ApiKey,
    /// A number, after `whatsapp:` for WhatsApp, or a messaging service's id.
    from: String,
    base_url: Option<HttpUrl>,
    content_url: Option<HttpUrl>,
    template: Option<String>,
    #[serde(default)]
    templates: BTreeMap<String, Vec<String>>,
});
