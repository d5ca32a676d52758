use deskbell_platform::testing::Desk;

use super::*;

#[tokio::test]
async fn words_are_found_in_any_case_and_script_and_no_sign_is_an_operator() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    write(&rig, "a", "My CRÈME order, Straße 5.\0 Привет, 我想预约医生").await?;
    write(&rig, "b", "An order, near or not: mail bo@example.org").await?;

    for (words, threads) in [
        ("order", &["b", "a"][..]),
        ("creme ORD", &["a"]),
        ("STRASSE", &["a"]),
        ("пРИВЕТ", &["a"]),
        ("预约", &["a"]),
        ("bo@example.org", &["b"]),
        ("or", &["b"]),
        ("order NOT mail", &["b"]),
        ("creme OR mail", &[]),
        ("\"order* & !(mail:* |", &["b"]),
        ("%_'\\", &[]),
        ("zeppelin", &[]),
    ] {
        assert_eq!(rig.found(words).await?, threads, "{words}");
    }
    assert_eq!(rig.search("mail").await?[0]["match"], "re: An order, near or not: mail bo@example.org");
    Ok(())
}

#[tokio::test]
async fn a_thread_is_found_by_its_user_and_its_ids_also_after_a_change_of_name() -> Result<()> {
    let rig = Rig::with_config(echo(), WHATSAPP).await?;
    let body = json!({ "message": "Refund?", "thread_id": "visit-12", "user": "patient-7", "name": "Émile" });
    ok(rig.chat_request(body)).await?;
    rig.whatsapp("main")?.write(PHONE, "Hello").await?;
    rig.settle().await?;
    let threads = rig.list("/v1/threads").await?;
    let (user, phone_thread) = (text(&threads[0]["user_id"]), text(&threads[1]["id"]));

    for words in ["emile", "émile refund", "patient-7", "visit", user] {
        assert_eq!(rig.found(words).await?, ["visit-12"], "{words}");
    }
    for words in ["+1 (202) 555-0101", "5550", "simulated", phone_thread] {
        assert_eq!(rig.found(words).await?, [phone_thread], "{words}");
    }
    assert_eq!(rig.search("thread").await?.len(), 0);

    ok(rig.post(&format!("/v1/users/{user}")).json(&json!({ "name": "Zoë" }))).await?;
    assert_eq!((rig.found("zoe").await?.len(), rig.found("emile").await?.len()), (1, 0));
    Ok(())
}

#[tokio::test]
async fn a_draft_that_is_dropped_is_no_longer_found() -> Result<()> {
    let desk = chat_agent("desk", async |_: Turn| Ok(Reply::new("A platypus.")));
    let rig = Rig::with_config(App::new().agent(desk), &format!("{WHATSAPP}mode = 'draft'")).await?;
    rig.whatsapp("main")?.write(PHONE, "Hello").await?;
    rig.settle().await?;
    let messages = format!("/v1/threads/{}/messages", rig.found("platypus").await?[0]);

    let draft = rig.list(&messages).await?[1]["id"].take();
    rig.post(&format!("{messages}/{draft}/drop")).json(&json!({})).send().await?.error_for_status()?;

    assert_eq!(rig.found("platypus").await?.len(), 0);
    assert_eq!(rig.search("hello").await?[0]["last_message"]["content"], "Hello");
    Ok(())
}

#[tokio::test]
async fn a_long_thread_is_searched_whole_and_a_restore_takes_later_words_out() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    rig.ask("t", "An aardvark.").await?;
    let snapshot = Desk::post(&rig, "/v1/threads/t/snapshots", json!({})).await?;
    assert_eq!(rig.found("aardvark").await?, ["t"]);
    for _ in 0..180 {
        rig.ask("t", "A badger.").await?;
    }
    rig.ask("t", &format!("{}A zebra.", "Filler. ".repeat(50))).await?;
    assert!(ok(rig.get("/v1/threads/t")).await?["last_event"].as_i64() > Some(512));

    assert_eq!(rig.search("aardvark").await?[0]["match"], "re: An aardvark.");
    let excerpt = rig.search("zebra").await?[0]["match"].take();
    assert!(text(&excerpt).starts_with('…') && text(&excerpt).ends_with("A zebra."), "{excerpt}");

    Desk::post(&rig, &format!("/v1/snapshots/{}/restore", text(&snapshot["id"])), json!({})).await?;
    for (words, count) in [("aardvark", 1), ("badger", 0), ("zebra", 0)] {
        assert_eq!(rig.found(words).await?.len(), count, "{words}");
    }
    Ok(())
}
