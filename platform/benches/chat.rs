//! Turns a second, end to end: `cargo bench --bench chat`.
//!
//! The server is this same program, started again with `serve`, on SQLite with every default. Each
//! conversation sends a message, waits for the reply, and moves to a new thread every ten turns. The model
//! answers at once, in five streamed chunks, and says how many messages it saw, so that a turn counts only if
//! the whole thread reached it.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use deskbell_sdk::{App, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

const KEY: &str = "benchmark-key";
const TURNS_PER_THREAD: usize = 10;
const WARM_UP: Duration = Duration::from_secs(3);
const MEASURED: Duration = Duration::from_secs(10);
const CHUNKS: [&str; 4] =
    ["Here is an answer", " from a scripted model,", " of about the length", " of a short real one."];

fn main() -> Result<ExitCode> {
    if std::env::args().nth(1).as_deref() == Some("serve") {
        return Ok(deskbell_platform::run(App::new()));
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(measure())?;
    Ok(ExitCode::SUCCESS)
}

async fn measure() -> Result<()> {
    // Not the system's temporary folder, which is often in memory, where syncing is free.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let server = Server::start(folder.path(), &start_model().await?)?;
    load(&server.chat_url, 4, WARM_UP).await?;
    println!("conversations  turns/s  median ms  p99 ms");
    for conversations in [1, 64] {
        let start = Instant::now();
        let times = load(&server.chat_url, conversations, MEASURED).await?;
        let rate = times.len() as f64 / start.elapsed().as_secs_f64();
        let percentile = |percent: usize| times[times.len() * percent / 100].as_secs_f64() * 1000.0;
        println!("{conversations:>13}  {rate:>7.0}  {:>9.2}  {:>6.2}", percentile(50), percentile(99));
    }
    Ok(())
}

/// Gives the time of every turn, shortest first.
async fn load(url: &str, conversations: usize, duration: Duration) -> Result<Vec<Duration>> {
    let (http, end) = (reqwest::Client::builder().no_proxy().build()?, Instant::now() + duration);
    let all =
        futures_util::future::try_join_all((0..conversations).map(|_| converse(&http, url, end))).await?;
    let mut times = all.concat();
    times.sort();
    Ok(times)
}

async fn converse(http: &reqwest::Client, url: &str, end: Instant) -> Result<Vec<Duration>> {
    let (mut times, mut thread_id) = (Vec::new(), String::new());
    while Instant::now() < end {
        let earlier_turns = times.len() % TURNS_PER_THREAD;
        if earlier_turns == 0 {
            thread_id = format!("{:032x}", fastrand::u128(..));
        }
        let start = Instant::now();
        let body = json!({ "thread_id": thread_id, "message": format!("This is message {}.", times.len()) });
        let answer: Value = http.post(url).bearer_auth(KEY).json(&body).send().await?.json().await?;
        times.push(start.elapsed());
        // The instructions, the earlier turns, and this message.
        let expected = format!("{} (saw {})", CHUNKS.concat(), 2 * earlier_turns + 2);
        if answer["reply"]["content"] != expected {
            return Err(format!("a wrong answer: {answer}").into());
        }
    }
    Ok(times)
}

/// Gives its address.
async fn start_model() -> Result<String> {
    #[derive(Deserialize)]
    struct Request {
        messages: Vec<IgnoredAny>,
    }
    async fn complete(axum::Json(request): axum::Json<Request>) -> impl IntoResponse {
        let saw = format!(" (saw {})", request.messages.len());
        let deltas = CHUNKS
            .into_iter()
            .chain([saw.as_str()])
            .map(|text| json!({ "choices": [{ "delta": { "content": text } }] }));
        let last = json!({
            "choices": [{ "delta": {}, "finish_reason": "stop" }],
            "usage": { "prompt_tokens": 20, "completion_tokens": 20 },
        });
        let events: String = deltas.chain([last]).map(|chunk| format!("data: {chunk}\n\n")).collect();
        ([(CONTENT_TYPE, "text/event-stream")], events + "data: [DONE]\n\n")
    }
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let router = axum::Router::new().route("/chat/completions", axum::routing::post(complete));
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(url)
}

struct Server {
    process: Child,
    chat_url: String,
}

impl Server {
    fn start(folder: &Path, model_url: &str) -> Result<Self> {
        let config = format!(
            "listen = '127.0.0.1:0'\napi_keys = ['{KEY}']\n[providers.scripted]\nbase_url = '{model_url}'\n\
             [agents.helper]\ninstructions = 'You are a helpful assistant.'\nmodel = 'scripted/model'\n"
        );
        std::fs::write(folder.join("deskbell.toml"), config)?;
        let mut command = Command::new(std::env::current_exe()?);
        let process = command.arg("serve").current_dir(folder).env_clear().stdout(Stdio::piped()).spawn()?;
        let mut server = Self { process, chat_url: String::new() };
        let mut first_line = String::new();
        BufReader::new(server.process.stdout.take().ok_or("no output")?).read_line(&mut first_line)?;
        let url = first_line.split_whitespace().last().ok_or("the server did not start")?;
        server.chat_url = format!("{url}/v1/agents/helper/chat");
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
