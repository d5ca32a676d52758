use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use deskbell_sdk::Result;
use deskbell_sdk::internal::BoxFuture;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::strict;

type Handler = Arc<dyn Fn(HeaderMap, Value) -> BoxFuture<'static, Response> + Send + Sync>;

#[derive(Default)]
struct Script {
    answers: VecDeque<Response>,
    otherwise: Option<Handler>,
    requests: Vec<Value>,
}

/// A Chat Completions server that gives the answers it was told to, in order.
///
/// It refuses what OpenAI refuses, such as a tool call with no result, and any request past its script's end.
pub struct ScriptedModel {
    url: String,
    script: Arc<Mutex<Script>>,
    _server: AbortOnDropHandle<()>,
}

impl ScriptedModel {
    /// Starts one by itself, for a test of a real binary. A [`Desk`](super::Desk) has its own.
    pub async fn start() -> Result<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let (url, script) =
            (format!("http://{}/v1", listener.local_addr()?), Arc::<Mutex<Script>>::default());
        let router = Router::new().route("/v1/chat/completions", axum::routing::post(complete));
        let router = router.layer(DefaultBodyLimit::disable()).with_state(script.clone());
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let server = tokio::spawn(async move { drop(axum::serve(listener, router).await) });
        Ok(Self { url, script, _server: AbortOnDropHandle::new(server) })
    }

    /// What a provider's `base_url` must be to reach it.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Adds an answer in words.
    pub fn says(&self, text: &str) -> &Self {
        self.responds(Self::text_response(text))
    }

    /// Adds an answer that calls a tool.
    pub fn calls(&self, tool: &str, arguments: Value) -> &Self {
        self.responds(Self::calls_response(&[(tool, arguments)]))
    }

    /// Adds a refusal that is not retried.
    pub fn fails(&self) -> &Self {
        self.responds(refusal("the scripted model was told to fail"))
    }

    /// What a user wrote, from the text of their message in a request: without the blocks and the time of day.
    #[doc(hidden)]
    pub fn words(message: &str) -> &str {
        let mut rest = message;
        while let Some((_, after)) =
            rest.strip_prefix("<block name=").and_then(|block| block.split_once("</block>"))
        {
            rest = after.trim_start_matches('\n');
        }
        if rest.starts_with("unchanged since your last turn: ") {
            rest = rest.split_once("\n\n").map_or("", |(_, after)| after);
        }
        let is_stamped = rest.starts_with('[') && rest.get(3..4) == Some(":") && rest.get(6..7) == Some("]");
        if is_stamped { rest.get(8..).unwrap_or_default() } else { rest }
    }

    /// The body of each request so far.
    pub fn requests(&self) -> Vec<Value> {
        lock(&self.script).requests.clone()
    }
}

/// For the platform's own tests, which need answers that no well-behaved model gives.
#[doc(hidden)]
impl ScriptedModel {
    pub fn responds(&self, response: Response) -> &Self {
        lock(&self.script).answers.push_back(response);
        self
    }

    /// Answers whenever the script is empty.
    pub fn otherwise<Fut>(&self, handler: impl Fn(HeaderMap, Value) -> Fut + Send + Sync + 'static)
    where
        Fut: Future<Output = Response> + Send + 'static,
    {
        lock(&self.script).otherwise =
            Some(Arc::new(move |headers, request| Box::pin(handler(headers, request))));
    }

    /// The rule that a request breaks, if any.
    pub fn check(request: &Value) -> std::result::Result<(), String> {
        strict::check(request)
    }

    /// A word at a time.
    pub fn text_response(text: &str) -> Response {
        stream(text.split_inclusive(' ').map(|word| json!({ "content": word })), "stop")
    }

    pub fn calls_response(calls: &[(&str, Value)]) -> Response {
        let deltas = calls.iter().enumerate().map(|(index, (name, arguments))| {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            json!({ "tool_calls": [{ "index": index, "id": format!("call_{index}"), "type": "function", "function": function }] })
        });
        stream(deltas, "tool_calls")
    }
}

async fn complete(
    State(script): State<Arc<Mutex<Script>>>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    let otherwise = {
        let mut script = lock(&script);
        script.requests.push(request.clone());
        if let Err(cause) = strict::check(&request) {
            return refusal(&cause);
        }
        if let Some(answer) = script.answers.pop_front() {
            return answer;
        }
        script.otherwise.clone()
    };
    match otherwise {
        Some(handler) => handler(headers, request).await,
        None => refusal("the scripted model has no answer left"),
    }
}

/// Each answer reports 10 tokens in and 5 out.
fn stream(deltas: impl Iterator<Item = Value>, finish_reason: &str) -> Response {
    let chunks = deltas.map(|delta| json!({ "choices": [{ "index": 0, "delta": delta }] })).chain([
        json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": finish_reason }] }),
        json!({ "choices": [], "usage": { "prompt_tokens": 10, "completion_tokens": 5 } }),
    ]);
    let body: String =
        chunks.map(|chunk| format!("data: {chunk}\n\n")).chain(["data: [DONE]\n\n".into()]).collect();
    ([(CONTENT_TYPE, "text/event-stream")], body).into_response()
}

fn refusal(message: &str) -> Response {
    let error = json!({ "error": { "type": "invalid_request_error", "message": message } });
    (StatusCode::BAD_REQUEST, Json(error)).into_response()
}

fn lock(script: &Mutex<Script>) -> MutexGuard<'_, Script> {
    script.lock().unwrap_or_else(PoisonError::into_inner)
}
