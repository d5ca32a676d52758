//! The `[telemetry]` table.

use serde::Deserialize;

use super::{Headers, HttpUrl, tool_secrets};

const TRACES_PATH: &str = "/v1/traces";

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct TelemetryConfig {
    pub(crate) log_format: LogFormat,
    /// With none, nothing is traced.
    endpoint: Option<HttpUrl>,
    pub(crate) headers: Headers,
    pub(crate) service_name: Option<String>,
    /// Whether users' words may go into spans and JSON logs.
    pub(crate) content: bool,
}

impl TelemetryConfig {
    /// Vendors give their address with the path and without it.
    pub(crate) fn traces_url(&self) -> Option<String> {
        let endpoint = self.endpoint.as_ref()?.to_string();
        Some(format!("{}{TRACES_PATH}", endpoint.trim_end_matches(TRACES_PATH)))
    }

    pub(super) fn secret_values(&self) -> Vec<String> {
        let url = self.traces_url().and_then(|url| reqwest::Url::parse(&url).ok());
        url.map(|url| tool_secrets::of_tool(&url, &self.headers)).unwrap_or_default()
    }
}
