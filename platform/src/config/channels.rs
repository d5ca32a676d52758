//! The tables that configure channels.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{Count, Period, QuietHours};
use super::{AnyOf, ApiKey, HttpUrl, Live, Secret};

/// How far a channel's agent is trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ChannelMode {
    #[default]
    Live,
    /// What it and its runs say waits for staff.
    Draft,
    /// The same, and messages get no turn.
    Paused,
}

/// What every channel's table may hold.
#[derive(Clone, Debug)]
pub(crate) struct ChannelSettings {
    pub(crate) agent: String,
    pub(crate) mode: ChannelMode,
    pub(crate) only: Option<Vec<String>>,
    pub(crate) disclosure: Option<String>,
    pub(crate) fallback: Option<String>,
    pub(crate) quiet_hours: Option<QuietHours>,
    pub(crate) burst_time: Option<Duration>,
    pub(crate) new_thread_after: Option<Duration>,
    pub(crate) hold_time: Duration,
    pub(crate) stop_words: Vec<String>,
    pub(crate) start_words: Vec<String>,
    /// With none, each of these three is the channel's usual.
    pub(crate) messages_per_minute: Option<usize>,
    pub(crate) messages_per_day: Option<usize>,
    pub(crate) sends_per_second: Option<usize>,
}

/// Declares a channel's table with the common keys. `#[serde(flatten)]` would lose unknown keys and lines.
macro_rules! channel_table {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $kind:ty,)* }) => {
        #[derive(Clone, Debug, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $name {
            agent: String,
            pub(crate) fallback: Option<String>,
            #[serde(default)]
            mode: ChannelMode,
            #[serde(rename = "only_addresses")]
            only: Option<Vec<String>>,
            disclosure: Option<String>,
            quiet_hours: Option<QuietHours>,
            burst_time: Option<Period>,
            new_thread_after: Option<Period>,
            hold_time: Option<Period>,
            stop_words: Option<Vec<String>>,
            start_words: Option<Vec<String>>,
            messages_per_minute: Option<Count>,
            messages_per_day: Option<Count>,
            sends_per_second: Option<Count>,
            $($(#[$attribute])* pub(crate) $field: $kind,)*
        }

        impl $name {
            pub(crate) fn settings(&self) -> ChannelSettings {
                ChannelSettings {
                    agent: self.agent.clone(),
                    mode: self.mode,
                    only: self.only.clone(),
                    disclosure: self.disclosure.clone(),
                    fallback: self.fallback.clone(),
                    quiet_hours: self.quiet_hours,
                    burst_time: self.burst_time.map(|period| period.0),
                    new_thread_after: self.new_thread_after.map(|period| period.0),
                    hold_time: self.hold_time.map_or(Duration::from_hours(7 * 24), |period| period.0),
                    stop_words: self.stop_words.clone().unwrap_or_else(|| vec!["STOP".into(), "UNSUBSCRIBE".into()]),
                    start_words: self.start_words.clone().unwrap_or_else(|| vec!["START".into()]),
                    messages_per_minute: self.messages_per_minute.map(|count| count.0),
                    messages_per_day: self.messages_per_day.map(|count| count.0),
                    sends_per_second: self.sends_per_second.map(|count| count.0),
                }
            }
        }
    };
}

channel_table!(WhatsAppConfig {
    phone_number_id: String,
    app_secret: Live<AnyOf<ApiKey>>,
    verify_token: Live<AnyOf<ApiKey>>,
    access_token: Live<ApiKey>,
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
    /// For a playground, where nobody could send a draft.
    pub(crate) fn answer_everybody(&mut self) {
        (self.mode, self.only) = (ChannelMode::Live, None);
    }
}

channel_table!(TwilioConfig {
    account_sid: String,
    auth_token: Live<AnyOf<ApiKey>>,
    /// A number, after `whatsapp:` for WhatsApp, or a messaging service's id.
    from: String,
    base_url: Option<HttpUrl>,
    content_url: Option<HttpUrl>,
    template: Option<String>,
    #[serde(default)]
    templates: BTreeMap<String, Vec<String>>,
});

channel_table!(EmailConfig {
    address: String,
    name: Option<String>,
    /// Other addresses by which mail reaches this mailbox.
    #[serde(default)]
    aliases: Vec<String>,
    smtp_url: Secret,
    imap_url: Option<Secret>,
    password: Option<Live<Secret>>,
    oauth: Option<OAuthConfig>,
    webhook_secret: Option<Live<AnyOf<ApiKey>>>,
    mailgun_signing_key: Option<Live<AnyOf<ApiKey>>>,
    sendgrid_public_key: Option<String>,
    trusted_authserv_id: Option<String>,
    reply_tokens: Option<bool>,
    /// Senders, such as a web form, whose `Reply-To` names the person.
    #[serde(default)]
    relays: Vec<String>,
    #[serde(default, rename = "group")]
    is_group: bool,
    /// How many mails are answered in an hour, of all senders together.
    total_messages_per_hour: Option<Count>,
});

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OAuthConfig {
    pub(crate) provider: OAuthProvider,
    pub(crate) client_id: String,
    pub(crate) client_secret: Option<Live<Secret>>,
    pub(crate) refresh_token: Option<Secret>,
    pub(crate) tenant: Option<String>,
    pub(crate) authorize_url: Option<HttpUrl>,
    pub(crate) token_url: Option<HttpUrl>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OAuthProvider {
    Google,
    Microsoft,
}

impl EmailConfig {
    /// As for WhatsApp.
    pub(crate) fn answer_everybody(&mut self) {
        (self.mode, self.only) = (ChannelMode::Live, None);
    }

    pub(super) fn secret_values(&self) -> impl Iterator<Item = String> {
        let urls = self
            .imap_url
            .iter()
            .chain([&self.smtp_url])
            .filter_map(|url| reqwest::Url::parse(url.expose()).ok());
        let passwords = urls.filter_map(|url| url.password().map(str::to_owned));
        let passwords = passwords.flat_map(|password| {
            [percent_encoding::percent_decode_str(&password).decode_utf8_lossy().into_owned(), password]
        });
        let oauth = self
            .oauth
            .iter()
            .flat_map(|oauth| oauth.client_secret.as_deref().into_iter().chain(&oauth.refresh_token));
        let keys = self
            .webhook_secret
            .iter()
            .chain(&self.mailgun_signing_key)
            .flat_map(|any| any.iter())
            .map(ApiKey::expose);
        oauth
            .chain(self.password.as_deref())
            .map(Secret::expose)
            .chain(keys)
            .map(str::to_owned)
            .chain(passwords)
    }
}
