use super::*;

/// `triage`, `declared` and `wrapped` all take a ticket and give a verdict.
fn app() -> App {
    let flow = workflow("flow", async |run: Run, ticket: Ticket| {
        run.step("judge", async move |_| match ticket.size {
            0 => Err(Error::refusal("Too small.")),
            level => Ok(Verdict { level }),
        })
        .await
    });
    app_of([
        triage(),
        declared_agent::<Ticket, Verdict>("declared", "Judge."),
        workflow_agent("wrapped", flow),
        tally(),
    ])
}

#[tokio::test]
async fn each_kind_answers_whole_streamed_or_later() -> Result<()> {
    let (rig, verdict) = (Rig::start(app()).await?, json!({ "level": 3 }));
    rig.hold_model(r#"{"level": 3}"#);
    rig.probe.release("model");
    for agent in ["triage", "declared", "wrapped"] {
        let call = || rig.call(agent, json!({ "size": 3 }));
        assert_eq!(output(call()).await?, verdict, "{agent}");

        let events = Events::open(call()).await?.rest().await?;
        let [.., reply, end] = &events[..] else { panic!("{events:?}") };
        assert_eq!(serde_json::from_str::<Value>(text(&reply["data"]["content"]))?, verdict, "{agent}");
        assert_eq!(end["name"], "turn.done");

        let (_, turn) = accepted(call()).await?;
        rig.settle().await?;
        assert_eq!(rig.turn(&turn).await?["output"], verdict, "{agent}");
        assert_eq!(rig.thread_ids(&format!("agent={agent}")).await?.len(), 3);
    }
    assert_eq!(rig.last_told().words, r#"{"size":3}"#);
    Ok(())
}

#[tokio::test]
async fn each_kind_checks_its_input_and_its_output() -> Result<()> {
    let rig = Rig::start(app()).await?;
    rig.hold_model(r#"{"level": 7}"#);
    rig.probe.release("model");
    for (agent, status) in [("triage", 500), ("declared", 502), ("wrapped", 500)] {
        for input in [json!({ "size": 10 }), json!({}), json!("3"), Value::Null] {
            assert_has(&detail(400, rig.call(agent, input)).await?, "The input does not fit");
        }
        let chat = rig.post(&format!("/v1/agents/{agent}/chat")).json(&json!({ "message": "Hi" }));
        assert_has(&detail(400, chat).await?, "typed input");
        assert_eq!(rig.thread_ids(&format!("agent={agent}")).await?, [""; 0]);

        assert_has(&detail(status, rig.call(agent, json!({ "size": 7 }))).await?, "at /level");
    }
    assert_eq!(refusal(rig.call("nobody", json!(1))).await?, "404 agent_not_found");
    Ok(())
}

#[tokio::test]
async fn an_output_is_checked_as_it_is_written() -> Result<()> {
    #[derive(Serialize, JsonSchema)]
    struct Brief {
        #[serde(rename(serialize = "level"))]
        rank: u8,
    }
    let rig =
        Rig::start(app_of([typed_agent("brief", async |_: Turn, (): ()| Ok(Brief { rank: 1 }))])).await?;

    assert_eq!(output(rig.call("brief", Value::Null)).await?, json!({ "level": 1 }));
    Ok(())
}

#[tokio::test]
async fn a_refusal_reaches_the_caller_in_its_own_words() -> Result<()> {
    let rig = Rig::start(app()).await?;

    assert_eq!(detail(422, rig.call("wrapped", json!({ "size": 0 }))).await?, "Too small.");
    Ok(())
}

#[tokio::test]
async fn calls_with_one_key_share_a_thread_and_one_without_is_refused() -> Result<()> {
    let (rig, long) = (Rig::start(app()).await?, "é ".repeat(200));
    for (order, count) in [("a", 1), ("b", 1), ("a", 2), ("a:b", 1), (&long, 1), (&long, 2)] {
        assert_eq!(output(rig.call("tally", json!({ "order": order, "size": 1 }))).await?, count, "{order}");
    }
    for input in [json!({ "size": 1 }), json!({ "order": " ", "size": 1 })] {
        let call = rig.call("tally", input).header("idempotency-key", "k").header("x-request-id", "r");
        assert_has(&detail(400, call).await?, "at /order");
    }
    assert_eq!(rig.thread_ids("").await?.len(), 4);
    Ok(())
}

#[tokio::test]
async fn no_key_is_shared_between_users() -> Result<()> {
    let ticket = || json!({ "order": "a", "size": 1 });
    let desk = chat_agent("desk", async move |turn: Turn| {
        Ok(Reply::new(turn.call_agent::<u64>("tally", &ticket()).await?.to_string()))
    });
    let rig = Rig::start(app_of([tally(), desk.agents(["tally"])])).await?;

    for (user, count) in [(json!("ana"), 1), (json!("ben"), 1), (Value::Null, 1), (json!("ana"), 2)] {
        let call = rig.post("/v1/agents/tally/calls").json(&json!({ "input": ticket(), "user": user }));
        assert_eq!(output(call).await?, count, "{user}");
    }
    for (thread, user, count) in [("t", "cy", "1"), ("u", "di", "1"), ("v", "cy", "2")] {
        assert_eq!(rig.chat_as("desk", thread, user, "Go.").await?, count);
    }
    Ok(())
}

#[tokio::test]
async fn a_call_is_idempotent_and_an_untyped_agent_takes_a_string() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    let call = || rig.call("desk", json!("Hi")).header("idempotency-key", "k");

    assert_eq!(output(call()).await?, "re: Hi");
    assert_eq!(ok(call()).await?, ok(call()).await?);
    assert_eq!(Events::open(call()).await?.rest().await?.pop().expect("it ended")["name"], "turn.done");
    assert_has(&detail(400, rig.call("desk", json!(1))).await?, "takes a string");
    assert_eq!(rig.thread_ids("").await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn cancelling_a_call_cancels_the_workflow_that_it_wraps() -> Result<()> {
    let rig = Rig::start(app_of([workflow_agent("wrapped", handing_to("flow", "slow")), slow()])).await?;
    let (_, turn) = accepted(rig.call("wrapped", json!("work"))).await?;
    rig.probe.reached("work", 1).await;

    rig.cancel_turn(&turn).await?;

    rig.probe.reached("left work", 1).await;
    assert_eq!(rig.statuses("flow").await?, ["cancelled"]);
    Ok(())
}

#[tokio::test]
async fn a_call_that_runs_out_of_time_cancels_the_workflow_that_it_wraps() -> Result<()> {
    let flow = workflow("flow", async |run: Run, _: String| held_step(&run, "work").await);
    let rig = Rig::with_config(app_of([workflow_agent("wrapped", flow)]), "limits.turn_time = '10s'").await?;
    let (_, turn) = accepted(rig.call("wrapped", json!("Go."))).await?;
    rig.probe.reached("work", 1).await;

    rig.set_time(rig.now() + std::time::Duration::from_secs(11));

    rig.probe.reached("left work", 1).await;
    assert_eq!(rig.statuses("flow").await?, ["cancelled"]);
    assert_eq!(rig.turn(&turn).await?["error"]["kind"], "timeout");
    Ok(())
}

#[tokio::test]
async fn a_user_has_one_thread_for_a_key_whoever_calls_and_also_after_a_merge() -> Result<()> {
    let ticket = || json!({ "order": "a", "size": 1 });
    let desk = chat_agent("desk", async move |turn: Turn| {
        Ok(Reply::new(turn.call_agent::<u64>("tally", &ticket()).await?.to_string()))
    });
    let rig = Rig::with_config(app_of([tally(), desk.agents(["tally"])]), WHATSAPP).await?;
    let call = |user| rig.post("/v1/agents/tally/calls").json(&json!({ "input": ticket(), "user": user }));

    assert_eq!(output(call("ana")).await?, 1);
    assert_eq!(rig.chat_as("desk", "t", "ana", "Go.").await?, "2");
    assert_eq!(rig.chat_as("desk", "u", "ben", "Go.").await?, "1");
    assert_eq!(output(call("ben")).await?, 2);

    rig.whatsapp("main")?.write(PHONE, "Go.").await?;
    rig.settle().await?;
    rig.chat_as("desk", "v", "cy", "Go.").await?;
    rig.chat_as("desk", "v", "cy", "Go.").await?;
    let cy = ok(rig.get("/v1/threads/v")).await?["user_id"].take();
    let link = rig.post(&format!("/v1/users/{}/addresses", text(&cy)));
    ok(link.json(&json!({ "address": format!("+{PHONE}") }))).await?;
    // The older of the two goes on.
    assert_eq!(output(call("cy")).await?, 2);
    Ok(())
}

#[tokio::test]
async fn an_input_that_repeats_a_key_or_breaks_a_format_is_refused() -> Result<()> {
    #[derive(Deserialize, JsonSchema)]
    struct Contacts {
        #[schemars(extend("additionalProperties" = { "type": "string", "format": "email" }))]
        mail: std::collections::HashMap<String, String>,
    }
    let count = async |_: Turn, contacts: Contacts| Ok(contacts.mail.len());
    let flow = workflow("flow", async |_: Run, contacts: Contacts| Ok(contacts.mail.len()));
    let rig = Rig::start(app_of([typed_agent("count", count).on("count", count)]).workflow(flow)).await?;
    rig.open_thread("count", "t").await?;

    for (path, start) in [
        ("/v1/agents/count/calls", r#""input""#),
        ("/v1/threads/t/messages", r#""name": "count", "data""#),
        ("/v1/workflows/flow/runs", r#""input""#),
    ] {
        let request = |mail| rig.post(path).body(format!(r#"{{{start}: {{"mail": {{{mail}}}}}}}"#));
        assert_has(&detail(400, request(r#""a": "no", "a": "a@b.example""#)).await?, "given twice");
        assert_has(&detail(400, request(r#""a": "no""#)).await?, "at /mail/a");
        assert!(send(request(r#""a": "a@b.example""#)).await?.0 < 300);
    }
    Ok(())
}
