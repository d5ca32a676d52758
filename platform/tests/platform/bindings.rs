//! What a step can reach: the user's memory, outside services, a model and staff.

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use deskbell_sdk::*;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use crate::support::*;

#[tokio::test]
async fn a_users_memory_spans_their_threads_and_is_nobody_elses() -> Result<()> {
    let remember = workflow("remember", async |run: Run, pet: String| {
        run.step("write", async |step| step.user().set(&format!("pet/{pet}"), &true).await).await
    });
    let agent = chat_agent("desk", async |turn: Turn| {
        let (own, shared) = (turn.user().list::<bool>("").await?, turn.records().list::<bool>("").await?);
        Ok(Reply::new(format!("{:?}", own.into_iter().chain(shared).map(|(key, _)| key).collect::<Vec<_>>())))
    });
    let rig = Rig::start(App::new().agent(agent).workflow(remember)).await?;
    for (user, pet) in [("ana", "cat"), ("rui", "dog")] {
        rig.chat_as("desk", user, user, "Hello.").await?;
        rig.launch("remember", json!({ "thread_id": user, "input": pet })).await?;
    }
    let nobodys = rig.launch("remember", json!({ "input": "owl" })).await?;

    let message = "the step `write` failed: the run has no thread, and so no user";
    assert_eq!(rig.run(&nobodys).await?["error"]["message"], message);
    assert_eq!(rig.chat_as("desk", "ana-2", "ana", "Pets?").await?, r#"["pet/cat"]"#);
    assert_eq!(rig.chat_as("desk", "rui-2", "rui", "Pets?").await?, r#"["pet/dog"]"#);
    assert_eq!(rig.ask("stranger", "Pets?").await?, "[]");
    Ok(())
}

/// Answers `/{status}` with that status and the request's body, and marks `key ` and its idempotency key.
async fn service(probe: &Probe) -> Result<(String, AbortOnDropHandle<()>)> {
    let answer =
        async |State(probe): State<Probe>, Path(status): Path<u16>, headers: HeaderMap, body: String| {
            probe.mark(format!("key {:?}", headers["idempotency-key"]));
            (StatusCode::from_u16(status).expect("the path is a status"), [("location", "/200")], body)
        };
    let router =
        axum::Router::new().route("/{status}", axum::routing::post(answer)).with_state(probe.clone());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    Ok((url, AbortOnDropHandle::new(tokio::spawn(async { drop(axum::serve(listener, router).await) }))))
}

#[tokio::test]
async fn an_interrupted_step_sends_the_same_keys_and_a_finished_one_repeats_nothing() -> Result<()> {
    let busy = workflow("main", async |run: Run, url: String| {
        let outputs = run.step("all", async |step| {
            let first: u32 = step.http("POST", &url).json(&1).await?.json()?;
            let second = step.http("post", &url).body("two").await?.text();
            step.notify_staff(Severity::Urgent, "Look now.")?;
            step.resource::<Probe>()?.hold("all").await;
            let reply = step.submit([Message::user("Is it bad?")]).instructions("Be brief.").await?;
            Ok((first, second, reply.content().to_owned()))
        });
        let outputs = outputs.await?;
        run.sleep("nap", HOUR).await.map(|()| outputs)
    });
    let mut rig = Rig::start(echo().workflow(busy)).await?;
    let (url, _service) = service(&rig.probe).await?;
    rig.model().says("No.");
    let id = rig.launch("main", json!({ "input": format!("{url}/200") })).await?;
    rig.probe.reached("all", 1).await;
    rig.crash().await?;
    rig.probe.release("all");
    rig.restart().await?;
    rig.settle().await?;

    rig.go_down_for(HOUR).await?;

    assert_eq!(rig.run(&id).await?["output"], json!([1, "two", "No."]));
    let keys = rig.probe.marks("key ");
    assert!(keys[0] != keys[1] && keys[..2] == keys[2..], "{keys:?}");
    assert_eq!(rig.model().requests().len(), 1);
    assert_eq!(rig.last_prompt(), ["system: Be brief.", "user: Is it bad?"]);
    assert_eq!(rig.notices().await?, ["urgent: Look now."]);
    Ok(())
}

#[tokio::test]
async fn a_request_is_tried_again_only_if_that_may_help_and_its_error_shows_no_secret() -> Result<()> {
    let calling = workflow("main", async |run: Run, url: String| {
        let call = run.step("call", async |step| {
            Ok(step.http("POST", url).body(step.env().get("TOKEN")?).await?.status())
        });
        call.retries(2).await
    });
    let rig = Rig::with_config(echo().workflow(calling), "secrets.TOKEN = 'hush-hush-hush'").await?;
    let (url, _service) = service(&rig.probe).await?;

    for (status, tries) in [(503, 3), (429, 3), (404, 1), (307, 1)] {
        let before = rig.probe.marks("key ").len();
        let id = rig.launch("main", json!({ "input": format!("{url}/{status}?sig=private") })).await?;
        rig.advance(HOUR).await?;

        let message = rig.run(&id).await?["error"]["message"].to_string();
        assert!(message.contains(&format!("was answered {status}")), "{message}");
        assert!(!message.contains("hush") && !message.contains("private"), "{message}");
        assert_eq!(rig.probe.marks("key ").len() - before, tries, "{status}");
    }
    Ok(())
}

#[tokio::test]
async fn staff_get_the_notices_of_a_steps_last_try_even_if_it_fails() -> Result<()> {
    let (rig, id) = Rig::with_run(workflow("main", async |run: Run, (): ()| {
        let alert = run.step("alert", async |step| {
            step.notify_staff(Severity::Info, "One.")?;
            step.notify_staff(Severity::Warning, "Two.")?;
            step.notify_staff(Severity::Urgent, "Three.")?;
            Err::<(), _>("no luck".into())
        });
        Ok(alert.retries(2).await.is_err())
    }))
    .await?;

    rig.advance(HOUR).await?;

    assert_eq!(rig.notices().await?, ["info: One.", "warning: Two.", "urgent: Three."]);
    let first = rig.list("/v1/notices").await?.remove(0);
    assert_eq!((text(&first["run_id"]), text(&first["thread_id"])), (id.as_str(), "t"));
    assert_eq!(rig.said().await?, [""; 0]);
    Ok(())
}
