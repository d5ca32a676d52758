//! What a child does after its call has been answered reaches the thread that the person is in.

use super::*;

/// Hands each message to `child`. Woken, it says who has reported what.
fn desk(child: &'static str) -> Agent {
    let execute = async move |turn: Turn| match turn.input().kind() {
        InputKind::Message => {
            turn.call_agent(child, turn.input().text()).await.map(|words: String| Reply::new(words))
        }
        _ => {
            let data: Value = turn.input().data()?;
            turn.resource::<Probe>()?.mark(format!("told {}", turn.input().text()));
            let news = data["output"].as_str().or(data["error"]["message"].as_str()).unwrap_or_default();
            Ok(Reply::new(format!("{}: {news}", text(&data["agent"]))))
        }
    };
    chat_agent("desk", execute).agents([child])
}

/// Starts `main` for a task. Woken, it answers with the data, or fails if that is `fail`.
fn helper(main: &Workflow<()>) -> Agent {
    let main = main.clone();
    chat_agent("helper", async move |turn: Turn| match turn.input().kind() {
        InputKind::Message => turn.start("run", main, ()).await.map(|_| Reply::new("Started.")),
        _ => match turn.input().data::<String>()? {
            data if data == "fail" => Err("it broke".into()),
            data => Ok(Reply::new(data)),
        },
    })
}

/// The person has written once in `t`, to a desk whose grandchild starts `main`.
async fn started(main: Workflow<()>) -> Result<Rig> {
    let rig = Rig::start(app_of([desk("middle"), parent("middle", "helper"), helper(&main)]).workflow(main))
        .await?;
    assert_eq!(rig.ask("t", "Go.").await?, "Started.");
    Ok(rig)
}

fn waking(data: &'static str) -> Workflow<()> {
    workflow("main", async move |run: Run, (): ()| run.wake("news", data).await)
}

#[tokio::test]
async fn a_childs_run_says_asks_and_fails_where_the_person_is() -> Result<()> {
    let main = workflow("main", async |run: Run, (): ()| {
        run.say("hello", "Working.").await?;
        let name = run.ask("name", "Your name?", DAY).await?.unwrap_or_default();
        run.say("thanks", format!("Thanks, {name}.")).await?;
        run.sleep("rest", HOUR).await?;
        fragile_step(&run, "last").await
    });
    let mut rig = started(main).await?;
    assert_eq!(rig.said().await?, ["assistant: Working.", "assistant: Your name?"]);
    rig.crash_and_restart().await?;

    assert_eq!(rig.ask("t", "Ana").await?, "Thanks, Ana.");
    rig.advance(HOUR).await?;

    assert_eq!(rig.said().await?[4..], [RUN_FAILED]);
    assert_eq!(column(&rig.list("/v1/threads").await?, "root_id"), json!([null, "t", "t"]));
    assert_eq!(column(&rig.list("/v1/runs").await?, "root_id"), json!(["t"]));
    Ok(())
}

#[tokio::test]
async fn what_a_woken_child_answers_is_passed_on_and_so_is_its_failure() -> Result<()> {
    for (data, said, told) in [
        ("All done.", "assistant: helper: All done.", "now reports: All done."),
        ("fail", "assistant: helper: it broke", "could not finish. It had been told: The workflow `main`"),
    ] {
        let rig = started(waking(data)).await?;

        assert_eq!(rig.said().await?, [said]);
        assert_has(&rig.probe.marks("told ")[0], told);
    }
    Ok(())
}

#[tokio::test]
async fn a_typed_agent_is_not_woken_and_its_thread_gets_the_childs_words() -> Result<()> {
    let service = typed_agent("service", async |turn: Turn, _: Ticket| {
        turn.call_agent::<String>("helper", "Go.").await
    });
    let main = waking("All done.");
    let rig = Rig::start(app_of([service.agents(["helper"]), helper(&main)]).workflow(main)).await?;

    let (thread, _) = accepted(rig.call("service", json!({ "size": 1 }))).await?;

    assert_eq!(rig.transcript(&thread).await?[1..], ["assistant: Started.", "assistant: All done."]);
    Ok(())
}

#[tokio::test]
async fn a_child_and_its_parent_that_set_each_other_off_are_stopped() -> Result<()> {
    let main = waking("Again.");
    let rig = Rig::start(app_of([parent("desk", "helper"), helper(&main)]).workflow(main)).await?;

    rig.ask("t", "Go.").await?;

    assert_eq!(rig.said().await?.last().map(String::as_str), Some(TURN_FAILED));
    assert_has(&rig.notices().await?[0], "more than 16 times");
    Ok(())
}

#[tokio::test]
async fn a_keyed_childs_runs_each_speak_where_they_were_asked_for() -> Result<()> {
    let inner = workflow("inner", async |run: Run, size: u8| run.say("size", format!("Size {size}.")).await);
    let main = workflow("main", {
        let inner = inner.clone();
        async move |run: Run, size: u8| {
            run.sleep("rest", HOUR).await?;
            run.call("inner", inner, size).await?;
            run.wake("news", &Ticket { order: None, size: 0 }).await
        }
    });
    let app = App::new().workflow(inner).workflow(main.clone());
    let keyed = typed_agent("keyed", async move |turn: Turn, ticket: Ticket| match ticket.size {
        0 => Ok("Woken.".to_owned()),
        size => turn.start("run", main, size).await.map(|_| "Started.".to_owned()),
    });
    let desk = chat_agent("desk", async |turn: Turn| match turn.input().text().parse() {
        Ok(size) => turn
            .call_agent("keyed", &Ticket { order: Some("a".into()), size })
            .await
            .map(|words: String| Reply::new(words)),
        Err(_) => Ok(Reply::new(text(&turn.input().data::<Value>()?["output"]))),
    });
    let rig = Rig::start(app.agent(desk.agents(["keyed"])).agent(keyed.thread_key("/order"))).await?;
    rig.chat_as("desk", "t", "ana", "1").await?;
    rig.chat_as("desk", "u", "ana", "2").await?;

    rig.advance(HOUR).await?;

    assert_eq!(rig.thread_ids("agent=keyed").await?.len(), 1);
    assert_eq!(rig.transcript("t").await?[2..], ["assistant: Size 1.", "assistant: Woken."]);
    assert_eq!(rig.transcript("u").await?[2..], ["assistant: Size 2.", "assistant: Woken."]);
    Ok(())
}

#[tokio::test]
async fn a_wrapped_workflow_speaks_to_the_person_and_leaves_its_failure_to_the_caller() -> Result<()> {
    let flow = workflow("flow", async |run: Run, _: String| {
        run.say("hello", "Working.").await?;
        fragile_step(&run, "last").await.map(|()| String::new())
    });
    let rig = Rig::start(app_of([desk("wrapped"), workflow_agent("wrapped", flow)])).await?;

    rig.failure("t", "Go.").await?;

    assert_eq!(rig.transcript("t").await?[1..], [TURN_FAILED, "assistant: Working."]);
    assert_eq!(rig.statuses("flow").await?, ["failed"]);
    Ok(())
}

#[tokio::test]
async fn a_child_that_a_run_calls_reaches_the_person_on_their_channel() -> Result<()> {
    let (main, outer) = (waking("All done."), handing_to("outer", "helper"));
    let app = app_of([desk("helper"), helper(&main)]).workflow(main).workflow(outer);
    let rig = Rig::with_config(app, WHATSAPP).await?;
    rig.whatsapp("main")?.write(PHONE, "Go.").await?;
    rig.settle().await?;

    let thread = rig.thread_ids("agent=desk").await?.remove(0);
    rig.run(&rig.launch("outer", json!({ "input": "Go.", "thread_id": thread })).await?).await?;

    assert_eq!(rig.transcript(&thread).await?[2..], ["assistant: helper: All done."; 2]);
    assert_eq!(rig.whatsapp("main")?.received(PHONE).len(), 3);
    Ok(())
}

/// A child has asked for approval. Gives its id.
async fn awaiting(approver: Approver) -> Result<(Rig, String)> {
    let payer = model_agent("payer").tools([quick_tool("pay").approval(approver, DAY)]);
    let rig = Rig::start(app_of([desk("payer"), payer])).await?;
    rig.model_calls(&["pay"]).says("It waits.").says("Paid.");
    assert_eq!(rig.ask("t", "Pay.").await?, "It waits.");
    let id = text(&rig.list("/v1/approvals?thread_id=t").await?[0]["id"]).to_owned();
    Ok((rig, id))
}

#[tokio::test]
async fn a_childs_approval_is_put_where_the_person_is_and_its_outcome_passed_on() -> Result<()> {
    for approver in [Approver::User, Approver::Staff] {
        let (rig, id) = awaiting(approver).await?;

        if approver == Approver::User {
            assert_eq!(rig.question_ids().await?, [id]);
            rig.ask("t", "1").await?;
        } else {
            ok(rig.post(&format!("/v1/approvals/{id}")).json(&json!({ "approve": true }))).await?;
        }

        assert_eq!(rig.said().await?.last().map(String::as_str), Some("assistant: payer: Paid."));
        assert_eq!(rig.probe.count("pay"), 1);
    }
    Ok(())
}

#[tokio::test]
async fn a_childs_approval_closes_when_either_thread_is_terminated() -> Result<()> {
    for agent in ["desk", "payer"] {
        let (rig, _) = awaiting(Approver::User).await?;

        rig.terminate(&rig.thread_ids(&format!("agent={agent}")).await?[0]).await?;

        assert_eq!(rig.list("/v1/approvals").await?.len(), 0);
    }
    Ok(())
}
