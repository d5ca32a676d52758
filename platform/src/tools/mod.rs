//! Tools that need no Rust: HTTP endpoints, MCP servers' tools, and skills. Each host is fixed by the configuration.

mod endpoint;
mod mcp;
mod request;
mod skills;

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::internal::{self, CallHost, ToolDefinition};
use deskbell_sdk::{Approver, Error, ErrorKind, Result};
use futures_util::future::join_all;
use serde_json::Value;

pub(crate) use request::Requests;
pub(crate) use skills::{SKILL_TOOLS, skill_tools};

use crate::config::{Config, Period};
use crate::telemetry::Redactor;

const APPROVAL_TIME: Duration = Duration::from_hours(24);

/// A tool of the configuration.
pub(crate) struct Configured {
    /// Of its table.
    pub(crate) place: String,
    pub(crate) tool: ToolDefinition,
}

/// All that the configuration declares. An error names the table.
pub(crate) async fn configured(config: &Config, redactor: Redactor) -> Result<Vec<Configured>, String> {
    let requests = Arc::new(Requests::new(redactor, config.limits.value_bytes));
    let mut all = Vec::new();
    for (name, table) in &config.tools {
        all.push(Configured {
            place: config.place("tools", name),
            tool: endpoint::tool(name, table, requests.clone()),
        });
    }
    let listings: Vec<_> =
        config.mcp.values().map(|table| mcp::tools(table, &config.data_dir, requests.clone())).collect();
    for (name, listing) in config.mcp.keys().zip(join_all(listings).await) {
        let place = config.place("mcp", name);
        let tools = listing.map_err(|cause| format!("{place}: {cause}"))?;
        all.extend(tools.into_iter().map(|tool| Configured { place: place.clone(), tool }));
    }
    Ok(all)
}

/// A tool whose arguments have a schema, and no Rust type.
pub(crate) fn untyped_tool<F, Fut>(
    name: &str,
    description: &str,
    mut parameters: Value,
    function: F,
) -> ToolDefinition
where
    F: FnOnce(Arc<dyn CallHost>, String) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Result<String>> + Send + 'static,
{
    // Some providers refuse a schema that names its dialect, or lists no properties.
    if let Some(keywords) = parameters.as_object_mut() {
        keywords.shift_remove("$schema");
        keywords.entry("properties").or_insert_with(|| serde_json::json!({}));
    }
    ToolDefinition {
        name: name.to_owned(),
        description: description.to_owned(),
        parameters,
        timeout: None,
        approval: None,
        check_arguments: Arc::new(|_| Ok(())),
        call: Arc::new(move |host, arguments| Box::pin(function.clone()(host, arguments))),
    }
}

fn on_terms(
    tool: ToolDefinition,
    timeout: Option<Period>,
    needs_approval: bool,
    (approver, approval_time): (Option<Approver>, Option<Period>),
) -> ToolDefinition {
    let approval = needs_approval
        .then(|| (approver.unwrap_or(Approver::Staff), approval_time.map_or(APPROVAL_TIME, |time| time.0)));
    ToolDefinition { timeout: timeout.map(|time| time.0), approval, ..tool }
}

/// An error that no retry can mend.
pub(crate) fn lasting(kind: ErrorKind, message: impl Into<String>) -> Error {
    internal::error(kind, message).permanent()
}
