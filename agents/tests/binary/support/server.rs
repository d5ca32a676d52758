use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::{Value, json};

use super::{KEY, PATIENCE, Process, assert_contains, booking_request, wait_until};

/// A running `deskbell serve`, and a client of it.
pub(crate) struct Server {
    pub(crate) process: Process,
    pub(crate) url: String,
    pub(crate) key: String,
    http: Client,
}

impl Server {
    pub(crate) async fn once_listening(mut process: Process) -> Self {
        // All of the welcome is one write.
        process.prints("Deskbell is listening on ").await;
        let output = process.stdout();
        let url = output.lines().next().and_then(|line| line.strip_prefix("Deskbell is listening on "));
        let http = Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build();
        let url = url.expect("the first line has the address").to_owned();
        Self { process, url, key: KEY.to_owned(), http: http.expect("a client") }
    }

    pub(crate) async fn stop(mut self) {
        self.process.signal("TERM");
        assert_eq!(self.process.exit_code().await, Some(0));
    }

    pub(crate) async fn status_of(&self, path: &str) -> StatusCode {
        self.get(path).send().await.expect("an answer").status()
    }

    pub(crate) async fn list(&self, path: &str) -> Vec<Value> {
        let response = self.get(path).query(&[("limit", "1000")]).send().await.expect("an answer");
        let list: Value = response.json().await.expect("JSON");
        list["data"].as_array().unwrap_or_else(|| panic!("{path} gave {list}")).clone()
    }

    pub(crate) fn post(&self, path: &str, body: &Value) -> RequestBuilder {
        self.http.post(format!("{}{path}", self.url)).bearer_auth(&self.key).json(body)
    }

    pub(crate) fn get(&self, path: &str) -> RequestBuilder {
        self.http.get(format!("{}{path}", self.url)).bearer_auth(&self.key)
    }

    /// A message for the clinic. Sent twice to one thread, it counts once.
    pub(crate) fn message(&self, thread: &str, text: &str) -> RequestBuilder {
        (self.http.post(format!("{}/v1/agents/health-chat/chat", self.url)).bearer_auth(&self.key))
            .header("idempotency-key", format!("{thread}/{text}"))
            .json(&json!({ "thread_id": thread, "message": text }))
    }

    /// The reply, or what came instead.
    pub(crate) async fn try_chat(&self, thread: &str, text: &str) -> Result<String, String> {
        let answer = async { self.message(thread, text).send().await?.json::<Value>().await };
        let answer = answer.await.map_err(|error| format!("{error:?}"))?;
        answer["reply"]["content"].as_str().map(str::to_owned).ok_or(answer.to_string())
    }

    pub(crate) async fn chat(&self, thread: &str, text: &str) -> String {
        self.try_chat(thread, text).await.expect("a reply")
    }

    /// Books the first visit of a thread, and gives its run's id once that has parked or ended.
    pub(crate) async fn book(&self, thread: &str, slot: &str) -> String {
        self.chat(thread, &booking_request("Ana", slot)).await;
        self.settled_messages(thread).await;
        let runs = self.list(&format!("/v1/runs?thread_id={thread}")).await;
        runs[0]["id"].as_str().expect("an id").to_owned()
    }

    /// Has the messages accepted, without waiting for their replies.
    pub(crate) async fn queue(&self, thread: &str, texts: &[String]) {
        for text in texts {
            let response = self.message(thread, text).header("prefer", "respond-async").send().await;
            assert_eq!(response.expect("an answer").status(), StatusCode::ACCEPTED);
        }
    }

    /// The thread's messages, once its turns have ended and its runs have ended or parked.
    pub(crate) async fn settled_messages(&self, thread: &str) -> Vec<Value> {
        let (of_thread, running) =
            (format!("/v1/threads/{thread}"), format!("/v1/runs?thread_id={thread}&status=running"));
        wait_until(&format!("the thread `{thread}` to settle"), async || {
            let response = self.get(&of_thread).send().await.expect("an answer");
            let thread: Value = response.json().await.expect("JSON");
            thread.get("turn_id") == Some(&Value::Null) && self.list(&running).await.is_empty()
        })
        .await;
        self.list(&format!("{of_thread}/messages")).await
    }

    /// Checks that the thread holds just `sent`, each message followed by the model's reply to it, and that
    /// each booking among them has one run and, after its reply, one confirmation.
    pub(crate) async fn assert_each_handled_once(&self, thread: &str, sent: &[String]) {
        let messages = self.settled_messages(thread).await;
        let content = |message: &Value| message["content"].as_str().unwrap_or_default().to_owned();
        let (of_turns, of_runs): (Vec<_>, Vec<_>) =
            messages.iter().partition(|message| message["run_id"].is_null());
        let expected: Vec<_> = sent.iter().flat_map(|text| [text.clone(), format!("Re: {text}")]).collect();
        assert_eq!(of_turns.iter().copied().map(content).collect::<Vec<_>>(), expected);

        let booking_replies: Vec<_> =
            of_turns.iter().filter(|message| content(message).starts_with("Re: book ")).collect();
        let runs = self.list(&format!("/v1/runs?thread_id={thread}")).await;
        assert_eq!(
            (runs.len(), of_runs.len()),
            (booking_replies.len(), booking_replies.len()),
            "{messages:#?}"
        );
        for reply in booking_replies {
            let run = runs.iter().find(|run| run["turn_id"] == reply["turn_id"]).expect("the turn's run");
            let said = of_runs.iter().find(|said| said["run_id"] == run["id"]).expect("the run's message");
            let request = content(reply);
            let (name, slot) = request["Re: book ".len()..].split_once(' ').expect("a name and a slot");
            assert_contains(&content(said), &format!("Confirmed: {name} "));
            assert_contains(&content(said), slot);
            assert!(said["id"].as_i64() > reply["id"].as_i64(), "{said} came before {reply}");
        }
    }
}
