//! A provider's usual variable is all that its preset needs. Only the address is replaced, by a stand-in's.

use axum::Json;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::support::*;

#[tokio::test]
async fn each_preset_sends_its_usual_variables_key_in_its_own_way() {
    let (sender, mut requests) = mpsc::unbounded_channel();
    let refuse = async move |uri: Uri, headers: HeaderMap, Json(body): Json<Value>| {
        let header = |name| Some(format!("{name}: {}", headers.get(name)?.to_str().ok()?));
        let key: String = ["authorization", "x-api-key"].into_iter().filter_map(header).collect();
        sender.send(format!("{uri} {} {key}", body["model"])).unwrap();
        (StatusCode::UNAUTHORIZED, Json(json!({ "error": { "message": key } })))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(refuse)).into_future());

    let gemini = r#"/chat/completions "gemini-flash-latest" authorization: Bearer"#;
    let workers = r#"/chat/completions "@cf/openai/gpt-oss-120b" authorization: Bearer"#;
    for (preset, variable, expected) in [
        ("openai", "OPENAI_API_KEY", r#"/responses "gpt-4o-mini" authorization: Bearer"#),
        ("anthropic", "ANTHROPIC_API_KEY", r#"/messages "claude-haiku-5-5" x-api-key:"#),
        ("gemini", "GOOGLE_API_KEY", gemini),
        ("gemini", "GEMINI_API_KEY", gemini),
        ("workers-ai", "CLOUDFLARE_API_KEY", workers),
        ("workers-ai", "CLOUDFLARE_API_TOKEN", workers),
        (
            "openrouter",
            "OPENROUTER_API_KEY",
            r#"/chat/completions "openai/gpt-4o-mini" authorization: Bearer"#,
        ),
    ] {
        let site = Site::new(&format!("providers.{preset}.base_url = '{url}'"));
        let server =
            Server::once_listening(Process::spawn(site.serve_command().env(variable, "sk-swordfish"))).await;

        server.try_chat("t", "hello").await.ok();

        assert_eq!(requests.try_recv().unwrap(), format!("{expected} sk-swordfish"));
        let events = json!(server.list("/v1/threads/t/events").await);
        let output = format!("{events}{}{}", server.process.stdout(), server.process.stderr());
        assert_contains(&output, &format!("check the provider's key, which is in {variable}"));
        assert!(!output.contains("swordfish"), "{output}");
    }
}
