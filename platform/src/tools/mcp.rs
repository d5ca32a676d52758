//! Tools of an MCP server, over streamable HTTP. Each call has a session of its own, so nothing goes stale between turns.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::Result;
use deskbell_sdk::internal::ToolDefinition;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::request::header_key;
use super::{Requests, on_terms, untyped_tool};
use crate::config::{McpConfig, hint};

const LISTING_TIME: Duration = Duration::from_secs(20);
const MOST_PAGES: usize = 100;
/// Of one message. It is more than a result may be, since a list of tools is one too.
const LARGEST_MESSAGE: usize = 16_000_000;

#[derive(Serialize, Deserialize)]
struct Listed {
    name: String,
    description: String,
    parameters: Value,
}

struct Server {
    table: McpConfig,
    requests: Arc<Requests>,
}

pub(super) async fn tools(
    table: &McpConfig,
    data_dir: &Path,
    requests: Arc<Requests>,
) -> Result<Vec<ToolDefinition>, String> {
    if let Some(name) = table.approval.iter().find(|name| !table.tools.contains(name)) {
        return Err(format!("`approval` names `{name}`, which is not among its `tools`"));
    }
    let server = Arc::new(Server { table: table.clone(), requests });
    let listed = server.list_or_recall(data_dir).await?;
    let tool = |name: &String| {
        let Some(Listed { description, parameters, .. }) = listed.iter().find(|tool| tool.name == *name)
        else {
            let hint = hint(name, listed.iter().map(|tool| tool.name.as_str()));
            return Err(format!("the server has no tool `{name}`{hint}"));
        };
        let (server, own_name) = (server.clone(), name.clone());
        // MCP allows these in a name, and providers do not.
        let tool = untyped_tool(
            &format!("{}{}", table.prefix, name.replace(['.', '/'], "_")),
            description,
            parameters.clone(),
            async move |call, arguments| server.call(own_name, &arguments, call.idempotency_key()).await,
        );
        Ok(on_terms(
            tool,
            table.timeout,
            table.approval.contains(name),
            (table.approver, table.approval_time),
        ))
    };
    table.tools.iter().map(tool).collect()
}

/// The file gets its name only once it is whole.
fn keep(listed: &[Listed], data_dir: &Path, file: &Path) -> Result<()> {
    let draft = tempfile::NamedTempFile::new_in(data_dir)?;
    std::fs::write(&draft, serde_json::to_vec(listed)?)?;
    Ok(draft.persist(file).map(drop)?)
}

impl Server {
    /// A server that is down must not keep the desk from starting again, so its last list is kept.
    async fn list_or_recall(&self, data_dir: &Path) -> Result<Vec<Listed>, String> {
        let file = data_dir.join(format!("mcp-{}.json", &header_key(self.table.url.0.as_str())[..16]));
        let too_slow = |_| Err(self.failure(format!("it did not answer within {LISTING_TIME:?}")));
        match tokio::time::timeout(LISTING_TIME, self.list()).await.unwrap_or_else(too_slow) {
            Ok(listed) => {
                // A command that only looks may have no folder to keep it in.
                let _ = keep(&listed, data_dir, &file);
                Ok(listed)
            }
            Err(cause) => {
                let recalled = std::fs::read(file).ok().and_then(|json| serde_json::from_slice(&json).ok());
                recalled
                    .inspect(|_| {
                        tracing::warn!(?cause, "an MCP server's tools are offered as they were last listed")
                    })
                    .ok_or(cause)
            }
        }
    }

    async fn list(&self) -> Result<Vec<Listed>, String> {
        let (session, mut listed, mut cursor) = (self.connect(None).await?, Vec::new(), None);
        for _ in 0..MOST_PAGES {
            let page = rmcp::model::PaginatedRequestParams::default().with_cursor(cursor);
            let page = session.list_tools(Some(page)).await.map_err(|error| self.failure(error))?;
            listed.extend(page.tools.into_iter().map(|tool| Listed {
                name: tool.name.into_owned(),
                description: self.requests.redactor.redact(&tool.description.unwrap_or_default()),
                parameters: Value::Object((*tool.input_schema).clone()),
            }));
            cursor = page.next_cursor;
            if cursor.is_none() {
                break;
            }
        }
        Ok(listed)
    }

    async fn call(&self, name: String, arguments: &str, key: &str) -> Result<String> {
        let request = CallToolRequestParams::new(name).with_arguments(serde_json::from_str(arguments)?);
        let result =
            self.connect(Some(key)).await?.call_tool(request).await.map_err(|error| self.failure(error))?;
        let words = |part: &Value| match part["text"]
            .as_str()
            .or(part["resource"]["text"].as_str())
            .or(part["uri"].as_str())
        {
            Some(text) => text.to_owned(),
            None => format!("[A part of the type {} is left out.]", part["type"]),
        };
        let parts: Vec<_> = result.content.iter().map(|part| words(&serde_json::json!(part))).collect();
        let text = if parts.is_empty() {
            result.structured_content.unwrap_or_default().to_string()
        } else {
            parts.join("\n")
        };
        let text = self.requests.redactor.redact(&text);
        if result.is_error == Some(true) { Err(text.into()) } else { Ok(text) }
    }

    async fn connect(&self, key: Option<&str>) -> Result<RunningService<RoleClient, ()>, String> {
        let url = self.table.url.0.as_str();
        let key = key
            .and_then(|key| HeaderValue::try_from(header_key(key)).ok())
            .map(|key| (HeaderName::from_static("idempotency-key"), key));
        let headers =
            self.table.headers.0.iter().map(|(name, value)| (name.clone(), value.clone())).chain(key);
        let config = StreamableHttpClientTransportConfig::with_uri(url)
            .custom_headers(headers.collect())
            .max_sse_event_size(LARGEST_MESSAGE)
            .max_json_response_size(LARGEST_MESSAGE);
        let client = self.requests.clients.for_url(url).map_err(|error| self.failure(error))?;
        let either_era = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        ().serve_with_lifecycle(StreamableHttpClientTransport::with_client(client, config), either_era)
            .await
            .map_err(|error| self.failure(error))
    }

    /// Names only the host, since the rest of the address may be secret.
    fn failure(&self, cause: impl ToString) -> String {
        let (url, host) = (&self.table.url.0, self.table.url.0.host_str().unwrap_or_default());
        format!("the MCP server at {host} failed: {}", self.requests.quote(&cause.to_string(), url))
    }
}
