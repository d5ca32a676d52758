//! Against a server built with the protocol's official SDK.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ProtocolVersion, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::*;

const TOKEN: &str = "Bearer hidden-token";
const SESSIONS: ProtocolVersion = ProtocolVersion::V_2025_06_18;
const STATELESS: ProtocolVersion = ProtocolVersion::V_2026_07_28;

#[derive(Clone)]
struct Store {
    probe: Probe,
    version: ProtocolVersion,
}

impl ServerHandler for Store {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_protocol_version(self.version.clone())
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        vec![self.version.clone()].into()
    }

    /// In two pages.
    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let is_first = page.and_then(|page| page.cursor).is_none();
        let schema =
            json!({ "type": "object", "properties": { "item": { "type": "string" } }, "required": ["item"] });
        let schema = schema.as_object().cloned().unwrap_or_default();
        let names = if is_first { ["stock", "wipe"] } else { ["orders.refund", "other"] };
        let tools = names.map(|name| rmcp::model::Tool::new(name, format!("Does {name}."), schema.clone()));
        let mut listed = ListToolsResult::with_all_items(tools.into());
        listed.next_cursor = is_first.then(|| "2".into());
        Ok(listed)
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let item = text(&json!(call.arguments)["item"]).to_owned();
        self.probe.mark(format!("call {} {item}", call.name));
        match item.as_str() {
            "held" => self.probe.hold("held").await,
            "unknown" => return Ok(CallToolResult::error(vec![ContentBlock::text("No such item.")]).into()),
            "broken" => return Err(ErrorData::internal_error(format!("{TOKEN} broke it"), None)),
            _ => {}
        }
        Ok(CallToolResult::success(vec![
            ContentBlock::text(format!("3 of {item}")),
            ContentBlock::text("More soon."),
        ])
        .into())
    }
}

async fn store(probe: &Probe, version: ProtocolVersion) -> Result<Outside> {
    let store = Store { probe: probe.clone(), version: version.clone() };
    let sessions = Arc::new(LocalSessionManager::default());
    let service = StreamableHttpService::new(
        move || Ok(store.clone()),
        sessions,
        StreamableHttpServerConfig::default(),
    );
    let door = move |request: Request, next: Next| {
        let has = |name, value| request.headers().get(name).is_some_and(|found| found == value);
        let (has_token, is_too_new) = (
            has("authorization", TOKEN),
            version == SESSIONS && has("mcp-protocol-version", STATELESS.as_str()),
        );
        async move {
            match (has_token, is_too_new) {
                (false, _) => StatusCode::UNAUTHORIZED.into_response(),
                // As servers answer that were built before the stateless protocol.
                (_, true) => {
                    (StatusCode::BAD_REQUEST, "Bad Request: No valid session ID provided").into_response()
                }
                _ => next.run(request).await,
            }
        }
    };
    Outside::start(Router::new().route_service("/hidden-path", service).layer(from_fn(door))).await
}

fn table(name: &str, store: &Outside, keys: &str) -> String {
    format!("[mcp.{name}]\nurl = '{}/hidden-path'\nheaders.Authorization = '{TOKEN}'\n{keys}\n", store.url)
}

async fn desk(version: ProtocolVersion, keys: &str) -> Result<(Rig, Probe, Outside)> {
    let probe = Probe::default();
    let store = store(&probe, version).await?;
    let table = table("store", &store, &format!("tools = ['stock', 'orders.refund']\n{keys}"));
    let config = desk_with("tools = ['stock', 'orders_refund']") + &table;
    Ok((Rig::with_config(App::new(), &config).await?, probe, store))
}

async fn stock(rig: &Rig, item: &str) -> Result<String> {
    result_of(rig, "stock", json!({ "item": item })).await
}

#[tokio::test]
async fn only_the_listed_tools_are_offered_and_called_in_either_era() -> Result<()> {
    for version in [STATELESS, SESSIONS] {
        let (rig, probe, _store) = desk(version, "").await?;

        assert_eq!(stock(&rig, "pens").await?, "3 of pens\nMore soon.");
        assert_eq!(offered(&rig), ["stock", "orders_refund"]);
        assert_eq!(rig.last_request()["tools"][0]["function"]["description"], "Does stock.");
        result_of(&rig, "orders_refund", json!({ "item": "ink" })).await?;
        assert_contains(&result_of(&rig, "wipe", json!({ "item": "all" })).await?, "Unknown tool");
        assert_contains(&result_of(&rig, "stock", json!({ "item": 7 })).await?, "does not fit");
        assert_eq!(probe.marks("call "), ["stock pens", "orders.refund ink"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_servers_errors_are_error_results() -> Result<()> {
    let (rig, _, _store) = desk(STATELESS, "").await?;

    assert_contains(&stock(&rig, "unknown").await?, "No such item.");
    assert_contains(&stock(&rig, "broken").await?, "Bearer [redacted] broke it");
    let done = rig.list("/v1/threads/t/events?name=tool.done").await?;
    assert!(done.len() == 2 && done.iter().all(|event| event["data"]["is_error"] == true));
    Ok(())
}

#[tokio::test]
async fn a_server_that_has_gone_down_stops_neither_a_turn_nor_a_restart() -> Result<()> {
    let (mut rig, _, store) = desk(STATELESS, "").await?;
    store.stop().await?;

    rig.restart().await?;

    let result = stock(&rig, "pens").await?;
    assert_contains(&result, "the MCP server at 127.0.0.1 failed");
    assert!(!result.contains("hidden"), "{result}");
    assert_eq!(offered(&rig), ["stock", "orders_refund"]);
    Ok(())
}

#[tokio::test]
async fn a_servers_tools_take_a_time_out_and_approval() -> Result<()> {
    let (rig, probe, _store) = desk(STATELESS, "timeout = '20s'\napproval = ['orders.refund']").await?;
    rig.model().calls("stock", json!({ "item": "held" })).says("Sorry.");
    rig.enqueue("t", "Please.").await?;
    probe.reached("held", 1).await;
    rig.set_time(rig.now() + Duration::from_secs(21));
    assert_eq!(rig.transcript("t").await?[1], "assistant: Sorry.");

    result_of(&rig, "orders_refund", json!({ "item": "ink" })).await?;
    assert_eq!(probe.count("call orders.refund ink"), 0);
    approve(&rig, true).await?;
    assert_eq!(probe.count("call orders.refund ink"), 1);
    Ok(())
}

#[tokio::test]
async fn two_servers_with_one_tool_need_a_prefix() -> Result<()> {
    let (north, south) = (Probe::default(), Probe::default());
    let stores = [store(&north, STATELESS).await?, store(&south, STATELESS).await?];
    let both =
        table("north", &stores[0], "tools = ['stock']") + &table("south", &stores[1], "tools = ['stock']");
    assert_eq!(
        start_error(App::new(), &both).await,
        "deskbell.toml: [mcp.south]: there is a tool `stock` already; set a `prefix`"
    );

    let config = format!("{both}prefix = 'south_'\n{}", desk_with("tools = ['stock', 'south_stock']"));
    result_of(&Rig::with_config(App::new(), &config).await?, "south_stock", json!({ "item": "ink" })).await?;
    assert_eq!((north.count("call stock ink"), south.count("call stock ink")), (0, 1));
    Ok(())
}

#[tokio::test]
async fn a_table_that_does_not_fit_its_server_stops_the_start() -> Result<()> {
    let store = store(&Probe::default(), STATELESS).await?;
    let good = table("store", &store, "tools = ['stock']");
    for (config, cause) in [
        (good.replace("stock", "stok"), "the server has no tool `stok`; the nearest is `stock`"),
        (format!("{good}approval = ['wipe']"), "`approval` names `wipe`, which is not among its `tools`"),
        (good.replace(TOKEN, "Bearer wrong"), "the MCP server at 127.0.0.1 failed"),
    ] {
        assert_contains(
            &start_error(App::new(), &config).await,
            &format!("deskbell.toml: [mcp.store]: {cause}"),
        );
    }
    store.stop().await?;
    assert_contains(&start_error(App::new(), &good).await, "[mcp.store]: the MCP server at 127.0.0.1 failed");
    Ok(())
}
