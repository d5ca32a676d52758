//! A tool that POSTs its arguments to one address.

use std::sync::Arc;

use deskbell_sdk::internal::{HttpCall, ToolDefinition};

use super::{Requests, on_terms, untyped_tool};
use crate::config::ToolConfig;

pub(super) fn tool(name: &str, table: &ToolConfig, requests: Arc<Requests>) -> ToolDefinition {
    let parameters =
        table.parameters.clone().map_or_else(|| serde_json::json!({ "type": "object" }), |schema| schema.0);
    let own = table
        .headers
        .0
        .iter()
        .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()));
    let headers: Vec<_> =
        [("content-type".into(), "application/json".into())].into_iter().chain(own).collect();
    let url = table.url.0.to_string();
    let tool = untyped_tool(name, &table.description, parameters, async move |call, arguments| {
        let request = HttpCall {
            method: "POST".into(),
            url,
            headers,
            body: Some(arguments.into_bytes()),
            takes_any_status: false,
        };
        let (status, body) = requests.send(request, call.idempotency_key()).await?;
        let answer = requests.redactor.redact(&String::from_utf8_lossy(&body));
        Ok(if answer.trim().is_empty() {
            format!("It answered {status}, with nothing more.")
        } else {
            answer
        })
    });
    on_terms(tool, table.timeout, table.approval, (table.approver, table.approval_time))
}
