//! No copy repeats a send or a run.

use super::*;

const ANA: &str = "12025550101";
const NUMBER: &str = "[whatsapp.main]\nagent = 'desk'\nphone_number_id = '1'\napp_secret = 'app-secret'
verify_token = 'verify-token'\naccess_token = 'access-token'";

#[tokio::test]
async fn no_copy_of_a_channels_thread_sends_or_starts_anything() -> Result<()> {
    let reminder = workflow("main", async |run: Run, (): ()| {
        run.say("confirm", "Booked.").await?;
        run.sleep("wait", HOUR).await?;
        run.say("remind", "Reminder.").await
    });
    let rig = Rig::with_config(starter(reminder), NUMBER).await?;
    rig.whatsapp("main")?.write(ANA, "Book.").await?;
    rig.settle().await?;
    let thread = text(&rig.list("/v1/threads").await?[0]["id"]).to_owned();
    let id = rig.seal(&thread).await?;
    assert!(rig.list(&format!("/v1/snapshots/{id}/messages")).await?[2]["run_id"].is_string());

    created(rig.fork(&id, json!({ "thread_id": "fork" }))).await?;
    created(rig.import("import", &rig.export(&thread).await?)).await?;
    ok(rig.restore(&id)).await?;
    rig.advance(2 * HOUR).await?;

    assert_eq!(rig.statuses("main").await?, ["done"]);
    assert_eq!(rig.whatsapp("main")?.received(ANA).len(), 3);
    assert_eq!(rig.transcript(&thread).await?[2..], ["assistant: Booked.", "assistant: Reminder."]);
    for copy in ["fork", "import"] {
        assert_eq!(rig.transcript(copy).await?.len(), 3);
        rig.ask(copy, "Again.").await?;
    }
    rig.settle().await?;
    assert_eq!(rig.whatsapp("main")?.received(ANA).len(), 3);

    rig.whatsapp("main")?.write(ANA, "Again.").await?;
    rig.settle().await?;
    assert_eq!(rig.whatsapp("main")?.received(ANA).len(), 5);
    Ok(())
}

#[tokio::test]
async fn an_open_question_stays_with_its_own_thread() -> Result<()> {
    let ask = workflow("main", async |run: Run, (): ()| {
        run.ask("coming", "Coming?", DAY).choices(["Yes", "No"]).await
    });
    let (rig, run) = Rig::with_run(ask).await?;
    let (questions, id) = (rig.question_ids().await?, rig.seal("t").await?);

    let fork = created(rig.fork(&id, json!({}))).await?;
    assert_eq!(rig.press(&fork, &questions[0], "No").await?, "re: No");
    ok(rig.restore(&id)).await?;

    assert_eq!(rig.question_ids().await?, questions);
    rig.press("t", &questions[0], "Yes").await?;
    assert_eq!(rig.run(&run).await?["output"], "Yes");
    Ok(())
}

#[tokio::test]
async fn a_copy_is_not_set_up_afresh() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        let count = turn.state().get::<u32>("count").await?.ok_or("it was not set up")? + 1;
        turn.state().set("count", &count).await?;
        Ok(Reply::new(count.to_string()))
    });
    let agent =
        agent.on_lifecycle(Lifecycle::Created, async |turn: Turn| turn.state().set("count", &10).await);
    let rig = Rig::start(App::new().agent(agent)).await?;
    assert_eq!(rig.ask("t", "Count.").await?, "11");

    let fork = created(rig.fork(&rig.seal("t").await?, json!({}))).await?;

    assert_eq!(rig.ask(&fork, "Count.").await?, "12");
    Ok(())
}
