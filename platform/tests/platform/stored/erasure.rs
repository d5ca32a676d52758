//! Exporting and erasing a user.

use super::tables::{empty_tables, places_of};
use super::*;

const NOTHING: [&str; 0] = [];

/// Its callback marks whom it is called for, and fails for good while the test has marked `broken` more often than `mended`.
fn with_callback(app: App) -> App {
    app.on_erasure(async |step: Step, user: ErasedUser| {
        let probe = step.resource::<Probe>()?;
        if probe.count("broken") > probe.count("mended") {
            return Err(Error::from(format!("no {user:?}")).permanent());
        }
        user.app_ids().for_each(|name| probe.mark(format!("erased {} {name}", user.id())));
        user.phones().chain(user.emails()).for_each(|address| probe.mark(format!("address {address}")));
        Ok(())
    })
}

async fn export(rig: &Rig, id: &str) -> Result<Value> {
    ok(rig.get(&format!("/v1/users/{id}/export"))).await
}

/// Under load the scrub may outlast the answer.
async fn until_nowhere(rig: &Rig, words: &str) -> Result<()> {
    let mut places = Vec::new();
    let gone = async {
        while {
            places = places_of(rig, words).await?;
            !places.is_empty()
        } {}
        Ok::<_, Error>(())
    };
    let is_gone = tokio::time::timeout(PATIENCE, gone).await;
    is_gone.map_err(|_| format!("{words} is still in {places:#?}"))?
}

#[tokio::test]
async fn an_export_has_some_of_every_kind_and_nothing_of_anybody_elses() -> Result<()> {
    let rig = full_desk(app(), &[ANA, RUI]).await?;

    let export = export(&rig, &ANA.id(&rig).await?).await?;

    for (name, section) in export.as_object().ok_or("an object")? {
        assert_ne!(section, &json!([]), "{name}");
        assert!(section.to_string().contains(ANA.word) || name == "sends", "{name}: {section}");
    }
    let file = export["files"]
        .as_array()
        .and_then(|files| files.iter().find(|file| file["name"] == "quokkaberry.txt"));
    assert_eq!(file.map(|file| text(&file["content"])), Some(&*STANDARD.encode(ANA.word.repeat(2000))));
    assert!(!export.to_string().contains(RUI.word));
    assert_eq!(refusal(rig.get("/v1/users/nobody/export")).await?, "404 user_not_found");
    Ok(())
}

#[tokio::test]
async fn an_export_of_a_long_thread_has_each_event_once() -> Result<()> {
    let rig = empty_desk(app()).await?;
    for _ in 0..45 {
        ok(ANA.writes(&rig, "web", "hello")).await?;
    }

    let events: Vec<Value> =
        serde_json::from_value(export(&rig, &ANA.id(&rig).await?).await?["events"].take())?;

    assert!(events.len() > 100);
    assert_eq!(
        column(&events, "number"),
        column(&rig.list(&format!("/v1/threads/{}/events", ANA.thread("web"))).await?, "id")
    );
    Ok(())
}

#[tokio::test]
async fn no_table_or_file_has_a_word_or_an_address_of_an_erased_user_and_others_keep_all() -> Result<()> {
    let rig = full_desk(with_callback(app()), &[ANA, RUI]).await?;
    assert_eq!(empty_tables(&rig).await?, NOTHING, "give each a row, so that this test covers it");
    let (ana, rui) = (ANA.id(&rig).await?, RUI.id(&rig).await?);
    let (ruis, spent) = (export(&rig, &rui).await?, rig.list("/v1/usage").await?);
    assert!(places_of(&rig, ANA.word).await?.len() > 50);

    ok(rig.erasure(&ana)).await?;

    for words in [ANA.word, ANA.phone] {
        assert_eq!(places_of(&rig, words).await?, NOTHING, "{words}");
    }
    rig.probe.reached(&format!("left {}", ANA.word), 1).await;
    assert_eq!(rig.probe.marks("erased "), [format!("{ana} {}", ANA.word)]);
    assert_eq!(rig.probe.marks("address "), [format!("+{}", ANA.phone), ANA.mail()]);
    assert_eq!((export(&rig, &rui).await?, rig.list("/v1/usage").await?), (ruis, spent));
    assert_eq!(ok(rig.get("/v1/records/booked")).await?["value"], true);
    assert_eq!(refusal(rig.erasure(&ana)).await?, "404 user_not_found");

    let received = rig.meta().received(ANA.phone).len();
    rig.probe.release(ANA.word);
    rig.probe.release(RUI.word);
    rig.leap(MONTH).await?;
    assert_eq!(
        (rig.meta().received(ANA.phone).len(), places_of(&rig, ANA.word).await?),
        (received, Vec::new())
    );
    assert!(!rig.found(RUI.word).await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_message_that_comes_again_does_not_bring_them_back_and_their_stop_holds() -> Result<()> {
    let rig = empty_desk(app()).await?;
    let stop = json!({ "id": "wamid.1", "type": "text", "text": { "body": "STOP" } });
    let chat = || ANA.writes(&rig, "web", "hello").header("idempotency-key", "once");
    rig.meta().post_message(ANA.phone, stop.clone()).await?;
    ok(chat()).await?;
    rig.settle().await?;
    for thread in rig.list("/v1/threads").await? {
        ok(rig.erasure(text(&thread["user_id"]))).await?;
    }

    rig.advance(29 * DAY).await?;
    rig.meta().post_message(ANA.phone, stop).await?;
    assert_eq!(refusal(chat()).await?, "422 idempotency_key_reused");
    assert_eq!(rig.thread_ids("").await?, NOTHING);

    let received = rig.meta().received(ANA.phone).len();
    rig.meta().write(ANA.phone, "hello again").await?;
    rig.settle().await?;
    assert_eq!((rig.thread_ids("").await?.len(), rig.meta().received(ANA.phone).len()), (1, received));
    Ok(())
}

#[tokio::test]
async fn a_caller_who_waits_is_answered_and_the_model_call_in_hand_names_nobody() -> Result<()> {
    let rig = Rig::start(app()).await?;
    rig.model().calls("unknown", json!({}));
    rig.hold_model("Too late.");
    let erase = async {
        rig.probe.reached("model", 1).await;
        ok(rig.erasure(&ANA.id(&rig).await?)).await
    };

    let (answer, erased) = tokio::join!(refusal(ANA.writes(&rig, "web", "model")), erase);

    assert_eq!((answer?.as_str(), &erased?["run_id"]), ("409 turn_cancelled", &Value::Null));
    let is_stored = async { while rig.list("/v1/usage").await.is_ok_and(|days| days[0]["calls"] != 2) {} };
    tokio::time::timeout(PATIENCE, is_stored).await?;
    assert_eq!(places_of(&rig, ANA.word).await?, NOTHING);
    Ok(())
}

#[tokio::test]
async fn what_a_turn_uses_while_its_user_is_merged_is_erased_with_the_user_who_stays() -> Result<()> {
    let rig = Rig::start(app()).await?;
    ok(RUI.writes(&rig, "web", "hello")).await?;
    rig.hold_model("Hello.");
    accepted(ANA.writes(&rig, "web", "model")).await?;
    rig.probe.reached("model", 1).await;
    let id = RUI.id(&rig).await?;
    rig.desk_post(&format!("/v1/users/{id}/addresses"), json!({ "kind": "app", "address": ANA.word }))
        .await?;
    rig.probe.release("model");
    rig.settle().await?;
    assert_eq!(column(&rig.list("/v1/usage?by=user").await?, "id"), json!([id]));

    ok(rig.erasure(&id)).await?;

    assert_eq!(places_of(&rig, ANA.word).await?, NOTHING);
    Ok(())
}

#[tokio::test]
async fn a_notice_of_their_refused_mail_goes_and_that_of_a_longer_address_stays() -> Result<()> {
    let mailbox = "[email.desk]\nagent = 'desk'\naddress = 'desk@clinic.example'\nsmtp_url = 'smtp://simulated'\ntrusted_authserv_id = 'mx'";
    let rig = Rig::with_config(app(), &format!("limits.file_bytes = 2000\n{mailbox}")).await?;
    rig.email("desk")?.write(&ANA.mail(), "Hi", "hello there").await?;
    let others = [format!("not{}", ANA.mail()), format!("j.{}", ANA.mail()), format!("{}.uk", ANA.mail())];
    for from in others.iter().chain([&ANA.mail()]) {
        assert!(rig.email("desk")?.write(from, "Hi", &"long ".repeat(500)).await.is_err());
    }
    let before = rig.notices().await?;
    assert_eq!(before.len(), 4);

    ok(rig.erasure(text(&rig.list("/v1/threads").await?[0]["user_id"]))).await?;

    let is_anothers = |notice: &String| others.iter().any(|other| notice.contains(other));
    let kept: Vec<_> = before.into_iter().filter(is_anothers).collect();
    assert_eq!((kept.len(), rig.notices().await?), (3, kept));
    Ok(())
}

#[tokio::test]
async fn a_bounce_goes_with_the_person_whom_it_names_and_takes_no_other_along() -> Result<()> {
    let rig = empty_desk(app()).await?;
    rig.email("desk")?.write(&ANA.mail(), "Hi", "hello there").await?;
    for lost in [ANA.mail().to_uppercase(), RUI.mail(), "eva@example.org".into()] {
        let bounce = format!(
            "From: MAILER-DAEMON@example.org\r\nTo: desk@clinic.example\r\nSubject: Undelivered\r\n\r\nNot to {lost}."
        );
        assert_eq!(rig.email("desk")?.post(bounce.as_bytes()).await?, 200);
    }
    rig.settle().await?;
    let threads = rig.list("/v1/threads").await?;

    for erased in [0, 2] {
        ok(rig.erasure(text(&threads[erased]["user_id"]))).await?;
    }

    assert_eq!(rig.thread_ids("").await?, [text(&threads[3]["id"])]);
    Ok(())
}

#[tokio::test]
async fn somebody_who_has_had_only_their_code_stays_if_anything_is_kept_about_them() -> Result<()> {
    let rig = empty_desk(app()).await?;
    ok(ANA.writes(&rig, "web", "hello")).await?;
    rig.desk_post(&format!("/v1/threads/{}/links", ANA.thread("web")), json!({ "address": RUI.mail() }))
        .await?;
    rig.settle().await?;
    let rui = rig.list("/v1/threads").await?.remove(1)["user_id"].take();
    let record = rig.keyless(Method::PUT, "/v1/records/debt").bearer_auth(rig.api_key());
    ok(record.json(&json!({ "value": 1, "user_id": rui }))).await?;

    ok(rig.erasure(&ANA.id(&rig).await?)).await?;

    assert_eq!(ok(rig.get("/v1/records/debt")).await?["user_id"], rui);
    Ok(())
}

#[tokio::test]
async fn a_callback_that_fails_waits_for_staff_and_leaves_nothing_once_it_is_retried() -> Result<()> {
    let rig = Rig::start(with_callback(app())).await?;
    ok(ANA.writes(&rig, "web", "hello")).await?;
    rig.probe.mark("broken");

    let (status, erased) = send(rig.erasure(&ANA.id(&rig).await?)).await?;

    let run_id = text(&erased["run_id"]);
    assert_eq!((status, rig.thread_ids("").await?.len()), (202, 0));
    assert_eq!(rig.run(run_id).await?["status"], "failed");
    assert_eq!(column(&rig.list("/v1/work").await?, "run_id"), json!([run_id]));
    assert_eq!(refusal(rig.start_request("deskbell:erasure", json!({}))).await?, "404 workflow_not_found");
    rig.probe.mark("mended");
    rig.run_request(run_id, "retry").json(&json!({})).send().await?.error_for_status()?;
    assert_eq!((text(&rig.run(run_id).await?["status"]), rig.probe.marks("erased ").len()), ("done", 1));
    until_nowhere(&rig, ANA.word).await
}

#[tokio::test]
async fn a_crash_anywhere_leaves_a_user_whole_or_finishes_their_erasure() -> Result<()> {
    for point in 0.. {
        let mut rig = Rig::start(with_callback(app())).await?;
        ok(ANA.writes(&rig, "web", "visit")).await?;
        rig.settle().await?;
        let id = ANA.id(&rig).await?;
        let before = export(&rig, &id).await?;

        rig.crash_at(point)?;
        let has_crashed = rig.delete(&format!("/v1/users/{id}")).await.is_err();
        rig.crash_and_restart().await?;

        if rig.thread_ids("").await?.is_empty() {
            rig.settle().await?;
            assert!(!rig.probe.marks("erased ").is_empty(), "{point}");
            until_nowhere(&rig, ANA.word).await?;
        } else {
            assert_eq!((export(&rig, &id).await?, has_crashed), (before, true), "{point}");
        }
        if !has_crashed {
            assert!(point > 4);
            break;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_record_keeps_its_user_until_it_is_removed_or_names_another() -> Result<()> {
    let rig = Rig::start(app()).await?;
    for person in [ANA, RUI] {
        ok(person.writes(&rig, "web", "hello")).await?;
    }
    let (ana, rui) = (ANA.id(&rig).await?, RUI.id(&rig).await?);
    let request = |method, path: &str| rig.keyless(method, path).bearer_auth(rig.api_key());
    let put = |key: &str, user: Option<&str>| {
        request(Method::PUT, &format!("/v1/records/{key}")).json(&json!({ "value": 1, "user_id": user }))
    };
    for key in ["edited", "passed-on", "reused"] {
        assert_eq!(ok(put(key, Some(&ana))).await?["user_id"], *ana);
    }
    ok(request(Method::DELETE, "/v1/records/reused")).await?;
    for (key, user) in [("edited", None), ("passed-on", Some(&*rui)), ("reused", None)] {
        ok(put(key, user)).await?;
    }
    assert_eq!(refusal(put("other", Some("nobody"))).await?, "404 user_not_found");
    let memory = request(Method::PUT, &format!("/v1/users/{ana}/memory/key"))
        .json(&json!({ "value": 1, "user_id": rui }));
    assert_eq!(refusal(memory).await?, "400 invalid_request");

    ok(rig.erasure(&ana)).await?;

    assert_eq!(column(&rig.list("/v1/records").await?, "id"), json!(["passed-on", "reused"]));
    Ok(())
}
