//! The tables that declare agents and their tools.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use serde_json::Value;

use super::{Period, Secret};

/// With `instructions` or `workflow` it declares an agent. With neither, it adds to one written in Rust.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct AgentConfig {
    pub(crate) instructions: Option<String>,
    pub(crate) workflow: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) tools: Vec<String>,
    pub(crate) agents: Vec<String>,
    pub(crate) skills: Vec<PathBuf>,
    pub(crate) without_tools: Vec<String>,
    pub(crate) blocks: Vec<String>,
    pub(crate) without_blocks: Vec<String>,
    pub(crate) staff_only: bool,
    pub(crate) input: Option<Schema>,
    pub(crate) output: Option<Schema>,
    pub(crate) thread_key: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ToolConfig {
    pub(crate) description: String,
    pub(crate) url: Endpoint,
    pub(crate) parameters: Option<Schema>,
    #[serde(default)]
    pub(crate) headers: Headers,
    pub(crate) timeout: Option<Period>,
    #[serde(default)]
    pub(crate) approval: bool,
    pub(crate) approver: Option<deskbell_sdk::Approver>,
    pub(crate) approval_time: Option<Period>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct McpConfig {
    pub(crate) url: Endpoint,
    /// The server's other tools are never offered.
    pub(crate) tools: Vec<String>,
    /// Goes before each of their names, so that two servers can have a tool of one name.
    #[serde(default)]
    pub(crate) prefix: String,
    #[serde(default)]
    pub(crate) headers: Headers,
    pub(crate) timeout: Option<Period>,
    /// Those of the tools whose calls wait for approval.
    #[serde(default)]
    pub(crate) approval: Vec<String>,
    pub(crate) approver: Option<deskbell_sdk::Approver>,
    pub(crate) approval_time: Option<Period>,
}

/// A JSON Schema that can be used.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "serde_json::Map<String, Value>")]
pub(crate) struct Schema(pub(crate) Value);

impl TryFrom<serde_json::Map<String, Value>> for Schema {
    type Error = String;

    fn try_from(keywords: serde_json::Map<String, Value>) -> Result<Self, String> {
        let schema = Value::Object(keywords);
        jsonschema::validator_for(&schema).map_err(|error| format!("this is not a JSON Schema: {error}"))?;
        Ok(Self(schema))
    }
}

/// An address that is used exactly as it is written. Its path and query may be secret.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Endpoint(pub(crate) Url);

impl TryFrom<String> for Endpoint {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        url.map(Self).ok_or("expected an address that starts with http:// or https://")
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.host_str().unwrap_or_default())
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, Secret>")]
pub(crate) struct Headers(pub(crate) HeaderMap);

impl TryFrom<BTreeMap<String, Secret>> for Headers {
    type Error = String;

    fn try_from(table: BTreeMap<String, Secret>) -> Result<Self, String> {
        let mut headers = HeaderMap::new();
        for (name, value) in table {
            let header =
                HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value.expose().trim()).ok());
            let (name, mut value) = header
                .ok_or_else(|| format!("the header {name:?} has a character that headers cannot carry"))?;
            value.set_sensitive(true);
            headers.try_insert(name, value).map_err(|_| "there are too many headers")?;
        }
        Ok(Self(headers))
    }
}
