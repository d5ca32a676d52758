//! What a declared agent needs of the folders around it.

use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn a_skill_is_found_beside_the_configuration() {
    let (model, site) = (Model::start().await, Site::empty());
    let agent = "agents.faq = { instructions = 'Help.', skills = ['skills'] }";
    site.write("conf/desk.toml", format!("{}{agent}", model.settings()));
    site.write("conf/skills/returns/SKILL.md", "---\nname: returns\n---\nWithin 30 days.");
    let chat = ["chat", "faq", "--config", "conf/desk.toml"];

    let (_, error) = site.run(&chat, 1).await;
    assert_contains(
        &error,
        "conf/desk.toml: [agents.faq]: conf/skills/returns/SKILL.md: it needs a `description`",
    );

    site.write(
        "conf/skills/returns/SKILL.md",
        "---\nname: returns\ndescription: Returns.\n---\nWithin 30 days.",
    );
    site.run(&chat, 0).await;
}

/// As little as a server of the protocol's first era answers.
async fn list_tools(Json(request): Json<Value>) -> Result<Json<Value>, StatusCode> {
    let result = match request["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": "2025-03-26", "capabilities": { "tools": {} }, "serverInfo": { "name": "shop", "version": "1" }
        }),
        Some("tools/list") => json!({ "tools": [{ "name": "stock", "inputSchema": { "type": "object" } }] }),
        Some("notifications/initialized") => return Err(StatusCode::ACCEPTED),
        _ => {
            let error = json!({ "code": -32601, "message": "Method not found" });
            return Ok(Json(json!({ "jsonrpc": "2.0", "id": request["id"], "error": error })));
        }
    };
    Ok(Json(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })))
}

#[tokio::test]
async fn the_very_first_start_keeps_an_mcp_servers_list_for_the_next() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let shop =
        tokio::spawn(axum::serve(listener, Router::new().route("/mcp", post(list_tools))).into_future());
    let site = Site::new(&format!("mcp.shop = {{ url = '{url}', tools = ['stock'] }}"));
    site.serve().await.stop().await;

    shop.abort();
    let _ = shop.await;

    site.serve().await.process.prints("as they were last listed").await;
    assert_eq!(site.read(".deskbell/.gitignore"), "*\n");
}
