//! A desk with a probe inside it, and the apps that most tests use. Their agent is called `desk`.

pub(crate) mod answers;
mod calls;
mod described;
mod http;
mod probe;
mod runs;
mod told;

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use deskbell_platform::testing::{Desk, ScriptedModel, SimulatedWhatsApp};
use deskbell_sdk::*;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

pub(crate) use calls::{
    PHONE, WHATSAPP, accepted, add, assert_has, detail, model_agent, output, plain_agent,
};
pub(crate) use described::faults;
pub(crate) use http::{Events, column, ok, refusal, send, text};
pub(crate) use probe::Probe;
pub(crate) use runs::{DAY, HOUR, fragile_step, held_step, quick_step};
pub(crate) use told::{PDF, PNG, split_context, told};

/// Only a test that is failing waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
pub(crate) const TURN_FAILED: &str =
    "assistant: Sorry, something went wrong and I could not answer. Please try again.";
pub(crate) const RUN_FAILED: &str =
    "assistant: Sorry, I could not finish what I was doing for you. Our staff have been told.";

/// Answers `re: ` and the message. One that starts with `hold` is held at the probe first.
pub(crate) fn echo() -> App {
    App::new().agent(chat_agent("desk", async |turn: Turn| {
        let message = turn.input().text();
        if message.starts_with("hold") {
            turn.resource::<Probe>()?.hold(message).await;
        }
        Ok(Reply::new(format!("re: {message}")))
    }))
}

/// Submits the thread to the model.
pub(crate) fn assistant(tools: impl IntoIterator<Item = Tool>) -> App {
    App::new().agent(chat_agent("desk", async |turn: Turn| turn.submit(turn.messages()).await).tools(tools))
}

/// Starts a run of `workflow` for each message, and answers `Started.`.
pub(crate) fn starter<O: 'static>(workflow: Workflow<(), O>) -> App {
    App::new().workflow(workflow.clone()).agent(chat_agent("desk", async move |turn: Turn| {
        turn.start("run", workflow, ()).await?;
        Ok(Reply::new("Started."))
    }))
}

/// Marks its name and answers `{name} done`.
pub(crate) fn quick_tool(name: &'static str) -> Tool {
    define_tool(name, "Ends at once.", async move |call: ToolCall, (): ()| {
        call.resource::<Probe>()?.mark(name);
        Ok(format!("{name} done"))
    })
}

/// As [`quick_tool`], but held at the probe under its name. It marks `key ` and its idempotency key.
pub(crate) fn held_tool(name: &'static str) -> Tool {
    define_tool(name, "Takes a while.", async move |call: ToolCall, (): ()| {
        call.resource::<Probe>()?.mark(format!("key {}", call.idempotency_key()));
        call.resource::<Probe>()?.hold(name).await;
        Ok(format!("{name} done"))
    })
}

pub(crate) struct Rig {
    desk: Desk,
    pub(crate) probe: Probe,
    http: reqwest::Client,
}

impl Rig {
    pub(crate) async fn start(app: App) -> Result<Self> {
        Self::with_config(app, "").await
    }

    pub(crate) async fn with_config(app: App, config: &str) -> Result<Self> {
        let probe = Probe::default();
        let desk = Desk::builder(with_probe(app, probe.clone())).config(config).start().await?;
        let http = reqwest::Client::builder().tls_certs_only([]).no_proxy().timeout(PATIENCE).build()?;
        Ok(Self { desk, probe, http })
    }

    pub(crate) async fn deploy(&mut self, app: App) -> Result<()> {
        self.desk.deploy(with_probe(app, self.probe.clone())).await
    }

    pub(crate) async fn crash_and_restart(&mut self) -> Result<()> {
        self.desk.crash().await?;
        self.desk.restart().await
    }

    pub(crate) fn keyless(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url().expect("the desk is running")))
    }

    pub(crate) fn get(&self, path: &str) -> RequestBuilder {
        self.keyless(Method::GET, path).bearer_auth(self.api_key())
    }

    pub(crate) fn post(&self, path: &str) -> RequestBuilder {
        self.keyless(Method::POST, path).bearer_auth(self.api_key())
    }

    pub(crate) fn chat_request(&self, body: Value) -> RequestBuilder {
        self.post("/v1/agents/desk/chat").json(&body)
    }

    pub(crate) fn message(&self, thread: &str, message: &str) -> RequestBuilder {
        self.chat_request(json!({ "thread_id": thread, "message": message }))
    }

    /// Gives the reply.
    pub(crate) async fn ask(&self, thread: &str, message: &str) -> Result<String> {
        Ok(text(&ok(self.message(thread, message)).await?["reply"]["content"]).to_owned())
    }

    /// Gives the turn's id as soon as the message is accepted.
    pub(crate) async fn enqueue(&self, thread: &str, message: &str) -> Result<String> {
        let (status, body) = send(self.message(thread, message).header("prefer", "respond-async")).await?;
        assert_eq!(status, 202, "{body}");
        Ok(text(&body["turn_id"]).to_owned())
    }

    /// Sends a message whose turn must fail, and gives the status and the turn's error.
    pub(crate) async fn failure(&self, thread: &str, message: &str) -> Result<(u16, Value)> {
        let (status, problem) = send(self.message(thread, message)).await?;
        let error = self.turn(text(&problem["turn_id"])).await?["error"].take();
        let code = if error["kind"] == "budget" { "over_budget" } else { "turn_failed" };
        assert_eq!((text(&problem["code"]), &problem["kind"]), (code, &error["kind"]), "{problem}");
        assert_eq!(status == 503, code == "over_budget");
        Ok((status, error))
    }

    pub(crate) async fn turn(&self, id: &str) -> Result<Value> {
        ok(self.get(&format!("/v1/turns/{id}"))).await
    }

    /// The thread's only run, once the desk has settled.
    pub(crate) async fn run_of(&self, thread: &str) -> Result<Value> {
        self.settle().await?;
        let mut runs = self.list(&format!("/v1/runs?thread_id={thread}")).await?;
        assert_eq!(runs.len(), 1, "{runs:?}");
        Ok(runs.remove(0))
    }

    /// A list that fits on one page.
    pub(crate) async fn list(&self, path: &str) -> Result<Vec<Value>> {
        let mut page = ok(self.get(path).query(&[("limit", 1000)])).await?;
        assert_eq!(page["next"], Value::Null);
        Ok(serde_json::from_value(page["data"].take())?)
    }

    pub(crate) async fn follow(&self, thread: &str) -> Result<Events> {
        Events::open(self.get(&format!("/v1/threads/{thread}/events"))).await
    }

    /// The thread's messages as `role: content`, once the desk has settled.
    pub(crate) async fn transcript(&self, thread: &str) -> Result<Vec<String>> {
        self.settle().await?;
        Ok(self.list(&format!("/v1/threads/{thread}/messages")).await?.iter().map(line).collect())
    }

    /// The messages of the model's last request as `role: content`, or `calls: tool(arguments)`. Of the blocks it has
    /// only `input`, where that stands in for words.
    pub(crate) fn last_prompt(&self) -> Vec<String> {
        self.last_request()["messages"].as_array().into_iter().flatten().map(line).collect()
    }

    /// The tool results in the model's last request.
    pub(crate) fn last_results(&self) -> Vec<String> {
        self.last_prompt().iter().filter_map(|line| line.strip_prefix("tool: ")).map(str::to_owned).collect()
    }

    pub(crate) fn last_request(&self) -> Value {
        self.model().requests().pop().expect("the model was asked")
    }

    /// Adds an answer that calls these tools at once, with no arguments.
    pub(crate) fn model_calls(&self, tools: &[&str]) -> &ScriptedModel {
        let calls: Vec<_> = tools.iter().map(|tool| (*tool, json!({}))).collect();
        self.model().responds(ScriptedModel::calls_response(&calls))
    }

    /// Past its script, the model is held at the probe under `model`, and then says `answer`.
    pub(crate) fn hold_model(&self, answer: &'static str) {
        let probe = self.probe.clone();
        self.model().otherwise(move |_, _| {
            let probe = probe.clone();
            async move {
                probe.hold("model").await;
                ScriptedModel::text_response(answer)
            }
        });
    }

    /// The stand-in behind `[whatsapp.main]`.
    pub(crate) fn meta(&self) -> &SimulatedWhatsApp {
        self.whatsapp("main").expect("it is simulated")
    }
}

fn with_probe(app: App, probe: Probe) -> App {
    app.resource(async move |_| Ok(probe))
}

/// A file that goes along shows as its part's type, such as ` <image_url>`.
fn content(content: &Value) -> String {
    let part = |part: &Value| {
        part["text"].as_str().map_or_else(|| format!(" <{}>", text(&part["type"])), str::to_owned)
    };
    content.as_array().map_or_else(|| text(content).to_owned(), |parts| parts.iter().map(part).collect())
}

fn line(message: &Value) -> String {
    let Some(calls) = message["tool_calls"].as_array() else {
        let content = content(&message["content"]);
        let (context, words) = split_context(&content);
        let told = told::Told { context: context.into(), ..told::Told::default() };
        return format!(
            "{}: {}",
            text(&message["role"]),
            told.block("input").filter(|_| words.is_empty()).unwrap_or(words)
        );
    };
    let functions = calls.iter().map(|call| &call["function"]);
    let calls: Vec<_> =
        functions.map(|call| format!("{}({})", text(&call["name"]), text(&call["arguments"]))).collect();
    format!("calls: {}", calls.join(" "))
}

impl Deref for Rig {
    type Target = Desk;

    fn deref(&self) -> &Desk {
        &self.desk
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut Desk {
        &mut self.desk
    }
}

/// Waits on the requests to Meta, for when the desk cannot settle.
pub(crate) async fn until(rig: &Rig, condition: impl Fn() -> bool) -> Result<()> {
    let mut changes = rig.meta().changes();
    tokio::time::timeout(PATIENCE, changes.wait_for(|()| condition())).await??;
    Ok(())
}
