//! Steps that report to the probe, and driving a run over HTTP. Runs speak in the thread `t`.

use std::time::Duration;

use deskbell_sdk::*;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{Probe, Rig, echo, ok, send, text};

pub(crate) const HOUR: Duration = Duration::from_hours(1);
pub(crate) const DAY: Duration = Duration::from_hours(24);

/// Marks its name.
pub(crate) fn quick_step(run: &Run, name: &'static str) -> RunStep<'static, ()> {
    run.step(name, async move |step| step.resource::<Probe>().map(|probe| probe.mark(name)))
}

/// Is held at the probe under its name.
pub(crate) fn held_step(run: &Run, name: &'static str) -> RunStep<'static, ()> {
    run.step(name, async move |step| {
        step.resource::<Probe>()?.hold(name).await;
        Ok(())
    })
}

/// Marks its name, and fails for good unless the test has marked `mended`.
pub(crate) fn fragile_step(run: &Run, name: &'static str) -> RunStep<'static, ()> {
    run.step(name, async move |step| {
        let probe = step.resource::<Probe>()?;
        probe.mark(name);
        if probe.count("mended") == 0 { Err(Error::from("it is broken").permanent()) } else { Ok(()) }
    })
}

impl Rig {
    /// The [`echo`] agent, and a run of `workflow`, which must be called `main`. Gives the run's id.
    pub(crate) async fn with_run<O>(workflow: Workflow<(), O>) -> Result<(Self, String)> {
        Self::with_run_in(echo().workflow(workflow)).await
    }

    /// Opens the thread, and starts the app's workflow `main` in it.
    pub(crate) async fn with_run_in(app: App) -> Result<(Self, String)> {
        let rig = Self::start(app).await?;
        rig.ask("t", "Hello.").await?;
        let id = rig.launch("main", json!({ "thread_id": "t" })).await?;
        Ok((rig, id))
    }

    pub(crate) fn start_request(&self, workflow: &str, body: Value) -> RequestBuilder {
        self.post(&format!("/v1/workflows/{workflow}/runs")).json(&body)
    }

    /// Gives the run's id.
    pub(crate) async fn launch(&self, workflow: &str, body: Value) -> Result<String> {
        let (status, run) = send(self.start_request(workflow, body)).await?;
        assert_eq!(status, 202, "{run}");
        Ok(text(&run["id"]).to_owned())
    }

    /// The run, once the desk has settled.
    pub(crate) async fn run(&self, id: &str) -> Result<Value> {
        self.settle().await?;
        ok(self.get(&format!("/v1/runs/{id}"))).await
    }

    /// The status of each run of `workflow`, once the desk has settled.
    pub(crate) async fn statuses(&self, workflow: &str) -> Result<Vec<String>> {
        self.settle().await?;
        let runs = self.list(&format!("/v1/runs?workflow={workflow}")).await?;
        Ok(runs.iter().map(|run| text(&run["status"]).to_owned()).collect())
    }

    /// `action` is `cancel`, `retry` or `signals/{name}`.
    pub(crate) fn run_request(&self, id: &str, action: &str) -> RequestBuilder {
        self.post(&format!("/v1/runs/{id}/{action}"))
    }

    pub(crate) async fn signal(&self, id: &str, name: &str, value: Value) -> Result<()> {
        let (status, body) = send(self.run_request(id, &format!("signals/{name}")).json(&value)).await?;
        assert_eq!(status, 202, "{body}");
        Ok(())
    }

    /// The transcript after the exchange that opened the thread.
    pub(crate) async fn said(&self) -> Result<Vec<String>> {
        Ok(self.transcript("t").await?.split_off(2))
    }

    /// The ids of the questions in the thread, once the desk has settled.
    pub(crate) async fn question_ids(&self) -> Result<Vec<String>> {
        self.settle().await?;
        let messages = self.list("/v1/threads/t/messages").await?;
        Ok(messages.iter().filter_map(|message| message["question"]["id"].as_str()).map(Into::into).collect())
    }

    /// Presses a question's button, and gives the reply.
    pub(crate) async fn press(&self, thread: &str, question_id: &str, choice: &str) -> Result<String> {
        let body = json!({ "thread_id": thread, "message": choice, "question_id": question_id });
        Ok(text(&ok(self.chat_request(body)).await?["reply"]["content"]).to_owned())
    }

    /// Each notice as `severity: message`, once the desk has settled.
    pub(crate) async fn notices(&self) -> Result<Vec<String>> {
        self.settle().await?;
        let line = |notice: &Value| format!("{}: {}", text(&notice["severity"]), text(&notice["message"]));
        Ok(self.list("/v1/notices").await?.iter().map(line).collect())
    }

    /// Crashes, and starts again after `downtime`.
    pub(crate) async fn go_down_for(&mut self, downtime: Duration) -> Result<()> {
        self.crash().await?;
        self.set_time(self.now() + downtime);
        self.restart().await
    }
}
