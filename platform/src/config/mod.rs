//! The configuration: what `deskbell.toml` may hold, and the defaults.

mod agents;
mod channels;
mod dotenv;
mod limits;
mod live;
mod models;
mod parse;
mod phrases;
mod retention;
mod rotation;
mod staff;
mod telemetry;
mod temporal;
mod text_file;
mod tool_secrets;
mod values;
mod webhooks;
mod widgets;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

pub(crate) use agents::{AgentConfig, Headers, McpConfig, ToolConfig};
pub(crate) use channels::{
    ChannelMode, ChannelSettings, EmailConfig, OAuthConfig, OAuthProvider, TwilioConfig, WhatsAppConfig,
};
pub(crate) use dotenv::Environment;
pub(crate) use limits::Limits;
pub(crate) use live::{AnyOf, Live};
pub(crate) use models::{
    AliasConfig, Budget, BudgetPeriod, Budgets, MaxTokensField, Price, ProviderApi, ProviderConfig,
};
pub(crate) use parse::hint;
pub(crate) use phrases::Phrases;
pub(crate) use retention::Retention;
pub(crate) use rotation::Rotation;
pub(crate) use staff::StaffConfig;
pub(crate) use telemetry::{LogFormat, TelemetryConfig};
pub(crate) use temporal::TemporalConfig;
pub(crate) use values::{
    ApiKey, Count, HttpUrl, LogLevel, Network, Only, Period, SchemaName, Secret, Timezone,
};
pub(crate) use webhooks::{EventNames, WebhookConfig, WebhookName};
pub(crate) use widgets::WidgetConfig;

/// Why a file cannot be used, starting with its name and, if known, the line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct ConfigError(String);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Config {
    pub(crate) listen: String,
    pub(crate) public_url: Option<HttpUrl>,
    pub(crate) data_dir: PathBuf,
    pub(crate) database: Option<Secret>,
    pub(crate) database_schema: SchemaName,
    pub(crate) only: Option<Only>,
    pub(crate) temporal: Option<TemporalConfig>,
    pub(crate) api_keys: Option<Vec<ApiKey>>,
    pub(crate) trusted_proxies: Vec<Network>,
    pub(crate) timezone: Timezone,
    pub(crate) log: LogLevel,
    pub(crate) default_provider: Option<String>,
    pub(crate) served_agents: Option<Vec<String>>,
    pub(crate) served_workflows: Option<Vec<String>>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) secrets: BTreeMap<String, Secret>,
    pub(crate) providers: BTreeMap<String, ProviderConfig>,
    pub(crate) models: BTreeMap<String, AliasConfig>,
    pub(crate) agents: BTreeMap<String, AgentConfig>,
    pub(crate) tools: BTreeMap<String, ToolConfig>,
    pub(crate) mcp: BTreeMap<String, McpConfig>,
    pub(crate) whatsapp: BTreeMap<String, WhatsAppConfig>,
    pub(crate) twilio: BTreeMap<String, TwilioConfig>,
    pub(crate) email: BTreeMap<String, EmailConfig>,
    pub(crate) webhooks: BTreeMap<WebhookName, WebhookConfig>,
    pub(crate) staff: StaffConfig,
    pub(crate) widgets: BTreeMap<String, WidgetConfig>,
    pub(crate) budgets: Budgets,
    pub(crate) telemetry: TelemetryConfig,
    pub(crate) retention: Retention,
    pub(crate) limits: Limits,
    pub(crate) phrases: Phrases,
    /// The file's name, for errors that are found after it has been read.
    #[serde(skip)]
    pub(crate) source: String,
    /// The values of the variables that tools' headers and addresses use.
    #[serde(skip)]
    tool_variables: Vec<Secret>,
    /// The spellings of secrets that have come since the start, for redactors.
    #[serde(skip)]
    pub(crate) later_secrets: Live<Vec<String>>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:8080".into(),
            public_url: None,
            data_dir: ".deskbell".into(),
            database: None,
            database_schema: SchemaName::default(),
            only: None,
            temporal: None,
            api_keys: None,
            trusted_proxies: Network::loopback(),
            timezone: Timezone::default(),
            log: LogLevel::default(),
            default_provider: None,
            served_agents: None,
            served_workflows: None,
            env: BTreeMap::new(),
            secrets: BTreeMap::new(),
            providers: BTreeMap::new(),
            models: BTreeMap::new(),
            agents: BTreeMap::new(),
            tools: BTreeMap::new(),
            mcp: BTreeMap::new(),
            whatsapp: BTreeMap::new(),
            twilio: BTreeMap::new(),
            email: BTreeMap::new(),
            webhooks: BTreeMap::new(),
            staff: StaffConfig::default(),
            widgets: BTreeMap::new(),
            budgets: Budgets::default(),
            telemetry: TelemetryConfig::default(),
            retention: Retention::default(),
            limits: Limits::default(),
            phrases: Phrases::default(),
            source: String::new(),
            tool_variables: Vec::new(),
            later_secrets: Live::default(),
        }
    }
}

impl Config {
    /// Makes `id` the alias `default`, as `--model` does.
    pub(crate) fn set_default_model(&mut self, id: String) {
        if id != "default" {
            self.models.insert("default".into(), AliasConfig::plain(id));
        }
    }

    /// One that the configuration declares always is.
    pub(crate) fn serves_agent(&self, id: &str) -> bool {
        self.served_agents.as_ref().is_none_or(|served| served.iter().any(|listed| listed == id))
            || self
                .agents
                .get(id)
                .is_some_and(|table| table.instructions.is_some() || table.workflow.is_some())
    }

    /// Where a table is, as an error about it starts.
    pub(crate) fn place(&self, kind: &str, name: &str) -> String {
        format!("{}: [{kind}.{name}]", self.source)
    }

    /// Every secret that the file holds.
    pub(crate) fn secret_values(&self) -> Vec<String> {
        let database = self.database.as_ref().and_then(|url| reqwest::Url::parse(url.expose()).ok());
        let whatsapp = self.whatsapp.values().flat_map(|table| {
            table.app_secret.iter().chain(table.verify_token.iter()).chain([&*table.access_token])
        });
        let twilio = self.twilio.values().flat_map(|table| table.auth_token.iter());
        let temporal = self.temporal.iter().flat_map(|table| &table.api_key);
        let keys =
            self.api_keys.iter().flatten().chain(whatsapp).chain(twilio).chain(temporal).map(ApiKey::expose);
        let providers = self.providers.values().filter_map(|provider| provider.api_key.as_ref());
        (self.secrets.values().chain(providers).chain(&self.database).map(Secret::expose))
            .chain(keys)
            .chain(
                self.widgets
                    .values()
                    .flat_map(|widget| &widget.secret)
                    .flat_map(|any| any.iter())
                    .map(|secret| secret.0.expose()),
            )
            .chain(self.tool_variables.iter().map(|value| value.expose().trim()))
            .chain(database.as_ref().and_then(reqwest::Url::password))
            .map(str::to_owned)
            .chain(self.tools.values().flat_map(|tool| tool_secrets::of_tool(&tool.url.0, &tool.headers)))
            .chain(self.mcp.values().flat_map(|server| tool_secrets::of_tool(&server.url.0, &server.headers)))
            .chain(self.telemetry.secret_values())
            .chain(self.webhooks.values().flat_map(WebhookConfig::secret_values))
            .chain(self.email.values().flat_map(EmailConfig::secret_values))
            .collect()
    }
}
