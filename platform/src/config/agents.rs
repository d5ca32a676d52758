//! The tables that declare agents and their tools.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Environment, Period, Secret};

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
    /// Those of the tools whose calls staff approve.
    #[serde(default)]
    pub(crate) approval: Vec<String>,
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

impl Headers {
    /// The values of those that are named like credentials, without a scheme such as `Bearer`. Any other, such as a
    /// region, would blot its word out of every result.
    pub(super) fn secrets(&self) -> impl Iterator<Item = &str> {
        const SIGNS: [&str; 8] =
            ["auth", "key", "token", "secret", "pass", "cookie", "credential", "signature"];
        let credentials =
            self.0.iter().filter(|(name, _)| SIGNS.iter().any(|sign| name.as_str().contains(sign)));
        credentials.filter_map(|(_, value)| value.to_str().ok()?.rsplit(' ').next())
    }
}

/// What a header takes from the environment is secret, whatever the header is called. `file` is yet to be expanded.
pub(super) fn header_variables(file: &DeTable<'_>, environment: &Environment) -> Vec<Secret> {
    fn entries<'a, 'i>(value: &'a DeValue<'i>) -> impl Iterator<Item = &'a DeValue<'i>> {
        value.as_table().into_iter().flat_map(DeTable::values).map(Spanned::get_ref)
    }
    let tables =
        ["tools", "mcp"].into_iter().filter_map(|kind| file.get(kind)).flat_map(|all| entries(all.get_ref()));
    let headers =
        tables.filter_map(|table| table.get("headers")).flat_map(|headers| entries(headers.get_ref()));
    let uses = headers.filter_map(DeValue::as_str).flat_map(|text| text.split("${").skip(1));
    uses.filter_map(|rest| environment.get(rest.split_once('}')?.0)).map(Secret::new).collect()
}
