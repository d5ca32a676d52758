use super::*;

#[tokio::test]
async fn files_reach_the_model_in_their_turn_and_in_later_ones() -> Result<()> {
    let mut rig = desk("").await?;
    let files = [upload("card.png", "image/png", PNG), upload("letter", "application/octet-stream", PDF)];
    let expected = [sent("image/png", PNG), sent("application/pdf", PDF)];

    ok(with_files(&rig, "Mine.", &files)).await?;
    assert_eq!((&*rig.last_told().words, &*rig.last_told().files), ("Mine.", &expected[..]));

    rig.crash_and_restart().await?;
    rig.ask("t", "And?").await?;
    assert_eq!(told(&rig.last_request())[0].files, expected);
    let shown = rig.list("/v1/threads/t/messages").await?.remove(0);
    let stored = rig.get(&format!("/v1/files/{}", text(&shown["files"][0]["id"]))).send().await?;
    assert_eq!(stored.bytes().await?, PNG);
    Ok(())
}

#[tokio::test]
async fn a_model_is_told_of_each_file_that_it_cannot_take() -> Result<()> {
    let files = [
        upload("card.png", "image/png", PNG),
        upload("letter.pdf", "application/pdf", PDF),
        upload("sums.csv", "text/csv", b"1,2"),
    ];
    for (capabilities, taken) in [("'text'", 0), ("'image'", 1), ("'image', 'pdf'", 2)] {
        let rig = desk(&able_to(capabilities)).await?;
        ok(with_files(&rig, "", &files)).await?;

        let told = rig.last_told();
        assert_eq!((told.files.len(), told.words.matches("You cannot open it.").count()), (taken, 3 - taken));
        assert!(told.words.contains(r#"The file "sums.csv" (text/csv) came with this message."#), "{told:?}");
    }
    Ok(())
}

#[tokio::test]
async fn only_the_latest_files_of_a_thread_go_along() -> Result<()> {
    let rig = desk("").await?;
    for _ in 0..3 {
        ok(with_files(&rig, "More.", &vec![upload("a.png", "image/png", PNG); 10])).await?;
    }
    assert_eq!(
        told(&rig.last_request()).iter().map(|told| told.files.len()).collect::<Vec<_>>(),
        [0, 10, 10]
    );
    Ok(())
}

#[tokio::test]
async fn a_bad_file_is_refused_in_plain_words_and_nothing_is_stored() -> Result<()> {
    let rig = desk("limits.file_bytes = 30").await?;
    let picture = upload("a.png", "image/png", PNG);
    let broken = json!({ "name": "a.png", "media_type": "image/png", "data": "!" });
    for (files, status, words) in [
        (vec![upload("a.png", "image/png", &PNG.repeat(2))], 413, r#""a.png" is too large"#),
        (vec![picture.clone(); 2], 413, "30 bytes in all"),
        (vec![picture; 11], 413, "at most 10 files"),
        (vec![upload("a.png", "image/png", PDF)], 415, "it claims to be image/png, and is not"),
        (vec![upload("a.pdf", "Application/PDF; x=y", b"MZ")], 415, "it claims to be application/pdf"),
        (vec![upload("a.png", "image/png", b"")], 400, "is empty, or is not base64"),
        (vec![broken], 400, "is empty, or is not base64"),
    ] {
        let (answered, problem) = send(with_files(&rig, "Look.", &files)).await?;
        assert!(answered == status && text(&problem["detail"]).contains(words), "{problem}");
    }
    assert_eq!(rig.list("/v1/threads").await?.len(), 0);
    Ok(())
}

#[tokio::test]
async fn a_file_opens_only_for_its_own_user() -> Result<()> {
    let size = workflow("size", async |run: Run, file: Attachment| {
        run.step("open", async move |step| Ok(step.open(&file).await?.bytes().len())).await
    });
    // Names the file that came or, given such a name, opens it.
    let agent = chat_agent("desk", async |turn: Turn| {
        if let Some(file) = turn.messages().last().and_then(|message| message.attachments().first()) {
            return Ok(Reply::new(serde_json::to_string(file)?));
        }
        let opened = turn.open(&serde_json::from_str(turn.input().text())?).await;
        Ok(Reply::new(opened.map_or_else(|error| error.to_string(), |file| file.name().to_owned())))
    });
    let rig = Rig::start(App::new().agent(agent).workflow(size)).await?;
    let answer = ok(with_files(&rig, "", &[upload("a.png", "image/png", PNG)])).await?;
    let file = text(&answer["reply"]["content"]);

    assert_eq!(rig.chat_as("desk", "own", "ana", file).await?, "a.png");
    assert_eq!(rig.chat_as("desk", "other", "ben", file).await?, "this user has no such file");
    for (thread, output) in [("own", json!(PNG.len())), ("other", Value::Null)] {
        rig.launch("size", json!({ "thread_id": thread, "input": serde_json::from_str::<Value>(file)? }))
            .await?;
        assert_eq!(rig.run_of(thread).await?["output"], output);
    }
    Ok(())
}

#[tokio::test]
async fn a_file_that_an_author_attaches_is_checked_too() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        turn.submit([Message::user("Look.").attach(File::new("a", turn.input().text(), PNG))]).await
    });
    let rig = Rig::start(App::new().agent(agent)).await?;
    rig.model().says("Nice.");

    rig.ask("t", "image/png").await?;
    assert_eq!(rig.last_told().files, [sent("image/png", PNG)]);
    assert_eq!(rig.failure("t", "image/jpeg").await?.1["kind"], "invalid");
    Ok(())
}
