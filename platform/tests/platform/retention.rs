//! What is forgotten with age, and what is not.

use deskbell_sdk::*;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_providers_id_is_known_for_ninety_days_and_an_idempotency_key_for_good() -> Result<()> {
    let rig = Rig::with_config(echo(), WHATSAPP).await?;
    let deliver = async || -> Result<usize> {
        rig.meta()
            .post_message(PHONE, json!({ "id": "wamid.1", "type": "text", "text": { "body": "hi" } }))
            .await?;
        rig.settle().await.map(|()| rig.meta().received(PHONE).len())
    };
    let chat = async || ok(rig.message("t", "hi").header("idempotency-key", "once")).await;
    let first = chat().await?;
    assert_eq!(deliver().await?, 1);

    rig.advance(89 * DAY).await?;
    assert_eq!(deliver().await?, 1);
    rig.advance(DAY + 2 * HOUR).await?;

    let forgotten = async {
        while deliver().await? < 2 {}
        Ok::<_, Error>(())
    };
    tokio::time::timeout(PATIENCE, forgotten).await??;
    assert_eq!(chat().await?, first);
    Ok(())
}

/// Sweeps follow each other, so once a thread that was made for the purpose has gone, a whole one has run since this call.
async fn after_a_sweep(rig: &Rig, time: std::time::Duration) -> Result<()> {
    rig.ask("canary", "hi").await?;
    rig.advance(time).await?;
    let swept = async {
        while rig.thread_ids("").await?.contains(&"canary".to_owned()) {
            rig.advance(HOUR).await?;
        }
        Ok::<_, Error>(())
    };
    tokio::time::timeout(PATIENCE, swept).await?
}

async fn until_empty(rig: &Rig, list: &str) -> Result<()> {
    let emptied = async {
        while !rig.list(list).await?.is_empty() {
            rig.advance(HOUR).await?;
        }
        Ok::<_, Error>(())
    };
    tokio::time::timeout(PATIENCE, emptied).await.map_err(|_| format!("{list} is not empty"))?
}

#[tokio::test]
async fn old_threads_go_but_not_those_that_a_run_a_send_or_staff_still_need() -> Result<()> {
    let long = workflow("long", async |run: Run, (): ()| {
        run.sleep("long", 100 * DAY).await?;
        run.say("done", "At last.").await
    });
    let rig = Rig::with_config(
        echo().workflow(long),
        &format!("retention.threads = '30d'\n{WHATSAPP}mode = 'draft'"),
    )
    .await?;
    let write = async |thread: &str, user: Option<&str>| {
        ok(rig.chat_request(json!({ "thread_id": thread, "user": user, "message": "hi" }))).await
    };
    for (thread, user) in [
        ("old", None),
        ("known", Some("ana")),
        ("run", Some("rui")),
        ("beside-run", Some("rui")),
        ("taken", None),
        ("lively", None),
    ] {
        write(thread, user).await?;
    }
    let user_of = async |thread: &str| {
        Ok::<_, Error>(format!(
            "/v1/users/{}",
            text(&ok(rig.get(&format!("/v1/threads/{thread}"))).await?["user_id"])
        ))
    };
    let (nameless, ana) = (user_of("old").await?, user_of("known").await?);
    rig.launch("long", json!({ "thread_id": "run" })).await?;
    assert_eq!(send(rig.post(&format!("{ana}/activity")).json(&json!({ "line": "Paid." }))).await?.0, 202);
    ok(rig.post("/v1/threads/taken/takeover").json(&json!({}))).await?;
    rig.meta().write(PHONE, "hi").await?;
    rig.advance(20 * DAY).await?;
    write("lively", None).await?;
    let draft = rig.thread_ids("").await?.pop().ok_or("a thread")?;

    rig.advance(11 * DAY).await?;
    while rig.thread_ids("").await?.len() > 5 {
        rig.advance(HOUR).await?;
    }
    assert_eq!(rig.thread_ids("").await?, ["run", "beside-run", "taken", "lively", &draft]);
    assert_eq!(refusal(rig.get(&nameless)).await?, "404 user_not_found");
    assert_eq!(ok(rig.get(&format!("{ana}/export"))).await?["activity"], json!([]));

    after_a_sweep(&rig, 70 * DAY).await?;
    assert_eq!(rig.transcript("run").await?.last().map(String::as_str), Some("assistant: At last."));
    after_a_sweep(&rig, 31 * DAY).await?;
    assert_eq!(rig.thread_ids("").await?, ["taken", &draft]);
    Ok(())
}

#[tokio::test]
async fn runs_that_have_ended_go_page_after_page_and_their_keys_are_free_again() -> Result<()> {
    let quick = workflow("quick", async |run: Run, (): ()| quick_step(&run, "quick").await);
    let child = workflow("child", async |_: Run, (): ()| Ok(7));
    let parent = workflow("parent", {
        let child = child.clone();
        async move |run: Run, (): ()| {
            let number: u32 = run.call("child", child, ()).await?;
            run.sleep("long", 100 * DAY).await.map(|()| number)
        }
    });
    let rig = Rig::with_config(
        App::new().workflow(quick).workflow(child).workflow(parent),
        "retention.runs = '7d'",
    )
    .await?;
    let parent = rig.launch("parent", json!({})).await?;
    let first = rig.launch("quick", json!({ "key": "once" })).await?;
    futures_util::future::try_join_all((0..210).map(|_| rig.launch("quick", json!({})))).await?;
    rig.advance(6 * DAY).await?;
    assert_eq!(rig.launch("quick", json!({ "key": "once" })).await?, first);

    rig.advance(DAY).await?;
    until_empty(&rig, "/v1/runs?workflow=quick").await?;

    assert_eq!(rig.statuses("child").await?, ["done"]);
    assert_ne!(rig.launch("quick", json!({ "key": "once" })).await?, first);
    rig.advance(94 * DAY).await?;
    assert_eq!(rig.run(&parent).await?["output"], 7);
    Ok(())
}

#[tokio::test]
async fn a_user_who_stays_away_is_erased_and_old_usage_and_audit_entries_go() -> Result<()> {
    let app = assistant([]).on_erasure(async |step: Step, user: ErasedUser| {
        user.app_ids().try_for_each(|name| step.resource::<Probe>().map(|probe| probe.mark(name)))
    });
    let rig =
        Rig::with_config(app, "retention = { threads = '10d', users = '60d', audit = '30d', usage = '30d' }")
            .await?;
    rig.model().says("Hello.").says("Hello.");
    rig.chat_as("desk", "first", "ana", "hi").await?;
    rig.advance(9 * DAY).await?;
    rig.chat_as("desk", "last", "ana", "hi").await?;
    let ana = format!("/v1/users/{}", text(&ok(rig.get("/v1/threads/last")).await?["user_id"]));
    assert_eq!(send(rig.post("/v1/threads/last/notes").json(&json!({ "text": "Hm." }))).await?.0, 202);

    rig.advance(11 * DAY).await?;
    until_empty(&rig, "/v1/threads").await?;
    assert_eq!((rig.list("/v1/usage").await?.len(), rig.list("/v1/audit").await?.len()), (2, 1));
    rig.advance(42 * DAY).await?;
    until_empty(&rig, "/v1/usage").await?;
    until_empty(&rig, "/v1/audit").await?;
    ok(rig.get(&ana)).await?;

    rig.advance(8 * DAY).await?;
    rig.probe.reached("ana", 1).await;
    assert_eq!(refusal(rig.get(&ana)).await?, "404 user_not_found");
    Ok(())
}

#[tokio::test]
async fn a_silent_user_does_not_take_along_new_mail_from_their_address_nor_a_thread_its_failed_run()
-> Result<()> {
    let failing = workflow("failing", async |_: Run, (): ()| Err::<(), _>(Error::from("no").permanent()));
    let mailbox = "[email.desk]\nagent = 'desk'\naddress = 'desk@clinic.example'\nsmtp_url = 'smtp://simulated'\ntrusted_authserv_id = 'mx'";
    let rig =
        Rig::with_config(echo().workflow(failing), &format!("retention.users = '10d'\n{mailbox}")).await?;
    rig.ask("failed", "hi").await?;
    rig.launch("failing", json!({ "thread_id": "failed" })).await?;
    rig.email("desk")?.write("ana@example.org", "Hi", "hello").await?;
    rig.advance(9 * DAY).await?;
    rig.email("desk")?
        .post(b"From: ana@example.org\r\nTo: desk@clinic.example\r\nSubject: Hi\r\n\r\nagain")
        .await?;
    let mut threads = rig.thread_ids("").await?;
    let old = threads.remove(1);

    while rig.thread_ids("").await?.contains(&old) {
        rig.advance(6 * HOUR).await?;
    }

    assert_eq!(rig.thread_ids("").await?, threads);
    Ok(())
}
