//! What cannot be tried through the front door: the presets' own addresses, and every split of a stream.

use deskbell_sdk::Role;
use serde_json::json;

use super::attempt::Attempt;
use super::*;
use crate::config::{Config, Environment};

fn resolve(id: &str, variables: &[&str]) -> Result<Model, String> {
    let environment =
        Environment::from_iter(variables.iter().map(|name| (name.to_string(), name.to_lowercase())));
    let config = Config::parse("", "deskbell.toml", &environment).expect("it may be empty");
    Models::new(&config, &environment, Redactor::new([]))?.resolve(id)
}

#[test]
fn each_preset_has_its_address() -> Result<(), Box<dyn std::error::Error>> {
    let prompt = Prompt {
        instructions: None,
        messages: vec![PromptMessage::Text(Role::User, "Hi.".into(), &[])],
        tools: &[],
        may_call: true,
        output_schema: None,
        parameters: &Parameters::default(),
    };
    let cases: [(_, &[_], _); 7] = [
        ("default", &["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], "https://api.openai.com/v1/responses"),
        ("default", &["ANTHROPIC_API_KEY"], "https://api.anthropic.com/v1/messages"),
        (
            "default",
            &["GEMINI_API_KEY"],
            "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions",
        ),
        (
            "default",
            &["CLOUDFLARE_API_KEY", "CLOUDFLARE_ACCOUNT_ID"],
            "https://api.cloudflare.com/client/v4/accounts/cloudflare_account_id/ai/v1/chat/completions",
        ),
        ("default", &["OPENROUTER_API_KEY"], "https://openrouter.ai/api/v1/chat/completions"),
        ("ollama/m", &[], "http://localhost:11434/v1/chat/completions"),
        ("llama-cpp/m", &[], "http://127.0.0.1:9931/v1/chat/completions"),
    ];
    for (id, variables, url) in cases {
        // Built, and never sent.
        assert_eq!(resolve(id, variables)?.request(&prompt, false).http().build()?.url().as_str(), url);
    }
    let lack = resolve("@cf/a/b", &["CLOUDFLARE_API_KEY"]).err();
    assert_eq!(lack.as_deref(), Some("the provider `workers-ai` needs CLOUDFLARE_ACCOUNT_ID"));
    Ok(())
}

struct Unmetered;

impl Meter for Unmetered {
    fn failed(&self, _: &Model, _: &'static str) {}

    fn has_budget(&self) -> bool {
        false
    }

    fn begin<'a>(&'a self, _: &'a Model, _: Usage, _: Usage) -> BoxFuture<'a, Result<usize, ModelError>> {
        Box::pin(async { Ok(0) })
    }

    fn end(&self, _: usize, _: &Model, _: Usage) {}
}

/// Each says `中é` and calls `f` with `{"x":"🙂"}`.
const STREAMS: [(ProviderApi, &[&str]); 3] = [
    (
        ProviderApi::OpenaiChat,
        &[
            r#"{"choices":[{"delta":{"content":"中é"}}]}"#,
            r#"{"choices":[{"delta":{"tool_calls":[{"function":{"name":"f","arguments":"{\"x\":\"🙂\"}"}}]}}]}"#,
            "[DONE]",
        ],
    ),
    (
        ProviderApi::OpenaiResponses,
        &[
            r#"{"type":"response.output_text.delta","delta":"中é"}"#,
            r#"{"type":"response.output_item.done","item":{"type":"function_call","name":"f","arguments":"{\"x\":\"🙂\"}"}}"#,
            r#"{"type":"response.completed","response":{}}"#,
        ],
    ),
    (
        ProviderApi::Anthropic,
        &[
            r#"{"type":"content_block_delta","index":0,"delta":{"text":"中é"}}"#,
            r#"{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","name":"f","input":{}}}"#,
            r#"{"type":"content_block_delta","index":1,"delta":{"partial_json":"{\"x\":\"🙂\"}"}}"#,
            r#"{"type":"message_stop"}"#,
        ],
    ),
];

#[tokio::test]
async fn a_stream_may_be_split_at_any_byte_but_may_not_end_there() -> Result<(), Box<dyn std::error::Error>> {
    let (model, clock, limits) = (resolve("ollama/m", &[])?, Clock::default(), Limits::default());
    let caller = Caller { listener: &Unheard, meter: &Unmetered, clock: &clock, limits: &limits };
    let receive = async |api, reads: &[&[u8]]| {
        let reads: Vec<_> = reads.iter().map(|read| std::io::Result::Ok(read.to_vec())).collect();
        let response =
            axum::http::Response::new(reqwest::Body::wrap_stream(futures_util::stream::iter(reads)));
        Attempt::begin(&model, caller, 0, Usage::default()).await?.receive(response.into(), api).await
    };
    for (api, events) in STREAMS {
        for newline in ["\n", "\r\n", "\r"] {
            let stream: String =
                events.iter().map(|data| format!(": wait\n\nevent: e\ndata: {data}\n\n")).collect();
            let stream = stream.replace('\n', newline);
            for at in 0..=stream.len() {
                let (start, rest) = stream.as_bytes().split_at(at);
                let answer = receive(api, &[start, rest]).await?;
                let calls: Vec<_> = answer.calls.iter().map(|call| [&call.name, &call.arguments]).collect();
                assert_eq!(
                    json!([answer.text, calls]),
                    json!(["中é", [["f", r#"{"x":"🙂"}"#]]]),
                    "{api:?} at {at}"
                );
                if at < stream.trim_end().len() {
                    assert!(receive(api, &[start]).await.is_err(), "{api:?} ended at {at}");
                }
            }
        }
    }
    Ok(())
}
