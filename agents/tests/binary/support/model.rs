use std::convert::Infallible;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use deskbell_platform::testing::ScriptedModel;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::wait_until;

/// Which answers the model keeps back.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hold {
    Nothing,
    /// Those to a tool's result.
    AfterTool,
    Everything,
}

/// A model that answers each message with `Re: ` and that message, after booking what it asks for.
pub(crate) struct Model {
    pub(crate) script: ScriptedModel,
    hold: watch::Sender<Hold>,
}

impl Model {
    pub(crate) async fn start() -> Self {
        let script = ScriptedModel::start().await.expect("the model starts");
        let (hold, held) = watch::channel(Hold::Nothing);
        script.otherwise(move |_, request| answer(request, held.clone()));
        Self { script, hold }
    }

    pub(crate) fn settings(&self) -> String {
        format!("providers.test.base_url = '{}'\nmodels.default.id = 'test/model'\n", self.script.url())
    }

    pub(crate) fn hold(&self, hold: Hold) {
        self.hold.send_replace(hold);
    }

    pub(crate) async fn has_been_asked(&self, times: usize) {
        wait_until(&format!("request {times} to the model"), async || self.script.requests().len() >= times)
            .await;
    }

    /// The next answer is what is sent to this, piece by piece, until it is dropped.
    pub(crate) fn dictate(&self) -> mpsc::UnboundedSender<&'static str> {
        let (sender, mut pieces) = mpsc::unbounded_channel();
        let choices = stream::poll_fn(move |context| pieces.poll_recv(context))
            .map(|piece| json!({ "index": 0, "delta": { "content": piece } }))
            .chain(stream::iter([json!({ "index": 0, "delta": {}, "finish_reason": "stop" })]));
        let events = choices.map(|choice| format!("data: {}\n\n", json!({ "choices": [choice] })));
        let body = events.chain(stream::iter(["data: [DONE]\n\n".to_owned()])).map(Ok::<_, Infallible>);
        self.script
            .responds(([("content-type", "text/event-stream")], Body::from_stream(body)).into_response());
        sender
    }
}

async fn answer(request: Value, mut held: watch::Receiver<Hold>) -> Response {
    let messages = request["messages"].as_array().expect("messages");
    let is_after_tool = messages.last().is_some_and(|last| last["role"] == "tool");
    let _ = held.wait_for(|hold| *hold == Hold::Nothing || *hold == Hold::AfterTool && !is_after_tool).await;
    let message = messages.iter().rfind(|message| message["role"] == "user");
    let content = &message.expect("a user's message")["content"];
    let text = ScriptedModel::words(content.as_str().or(content[0]["text"].as_str()).expect("its words"));
    match text.split(' ').collect::<Vec<_>>()[..] {
        ["book", name, date, "at", time] if !is_after_tool => {
            let visit = json!({ "name": name, "date": date, "time": time });
            ScriptedModel::calls_response(&[("book_appointment", visit)])
        }
        _ => ScriptedModel::text_response(&format!("Re: {text}")),
    }
}
