use super::*;

fn writer() -> Workflow<String> {
    workflow("write", async |run: Run, value: String| {
        run.step("restock", async |step| step.records().set("stock/7", &value).await).await
    })
}

fn look() -> Tool {
    define_tool("look", "Looks.", async |call: ToolCall, (): ()| {
        call.records().get::<String>("stock/7").await
    })
}

#[tokio::test]
async fn a_record_keeps_its_version_author_and_reason() -> Result<()> {
    let rig = opened(assistant([]).workflow(writer())).await?;
    let path = "records/stock%2F7";
    rig.launch("write", json!({ "input": "ten" })).await?;
    rig.settle().await?;
    let mut record =
        ok(rig
            .put(path, json!({ "value": "nine", "version": 1, "author": "Dr Lee", "reason": "one broke" })))
        .await?;
    assert!(record["updated_at"].take().is_string());
    assert_eq!(
        record,
        json!({ "id": "stock/7", "value": "nine", "user_id": null, "version": 2, "author": "Dr Lee", "reason": "one broke", "updated_at": null })
    );
    assert_eq!(refusal(rig.put(path, json!({ "value": "eight", "version": 1 }))).await?, "409 wrong_version");
    assert_eq!(rig.add(&format!("{path}/comments"), json!({ "text": "Count again." })).await?["version"], 2);
    assert_eq!(column(&rig.list("/v1/records?prefix=stock/").await?, "author"), json!(["Dr Lee"]));

    ok(rig.keyless(reqwest::Method::DELETE, &format!("/v1/{path}?reason=sold")).bearer_auth(rig.api_key()))
        .await?;
    assert_eq!(refusal(rig.get(&format!("/v1/{path}"))).await?, "404 record_not_found");
    assert_eq!(
        rig.refused(&format!("{path}/comments"), json!({ "text": "Gone?" })).await?,
        "404 record_not_found"
    );
    assert_eq!(ok(rig.put(path, json!({ "value": null, "version": 0 }))).await?["version"], 4);
    let revisions = rig.list(&format!("/v1/{path}/revisions")).await?;
    assert_eq!(column(&revisions, "kind"), json!(["change", "change", "comment", "removal", "change"]));
    assert_eq!(
        column(&revisions, "author"),
        json!(["the workflow write", "Dr Lee", "the app", "the app", "the app"])
    );
    assert_eq!(
        column(&revisions, "reason"),
        json!(["its step restock", "one broke", "Count again.", "sold", null])
    );
    Ok(())
}

#[tokio::test]
async fn a_holding_is_marked_by_others_changes_until_the_agent_looks() -> Result<()> {
    let rig = opened(assistant([look()]).workflow(writer())).await?;
    rig.add("threads/t/holdings", json!({ "subject": "record:stock/7", "why": "she wants two" })).await?;
    rig.launch("write", json!({ "input": "ten", "thread_id": "t" })).await?;
    assert_eq!(rig.next_block("t", "holding").await?, "record:stock/7: she wants two");

    ok(rig.put("records/stock%2F7", json!({ "value": "nine", "author": "Dr Lee", "reason": "one broke" })))
        .await?;
    assert_eq!(
        rig.next_block("t", "holding").await?,
        "record:stock/7 (changed by Dr Lee since you looked): she wants two"
    );
    assert_eq!(rig.last_told().block("activity"), Some("record:stock/7 was changed by Dr Lee: one broke"));
    rig.model_calls(&["look"]);
    assert_eq!(rig.next_block("t", "holding").await?, "-");
    assert_eq!(rig.next_block("t", "holding").await?, "record:stock/7: she wants two");

    rig.launch("write", json!({ "input": "eight" })).await?;
    assert_has(&rig.next_block("t", "holding").await?, "(changed by the workflow write since you looked)");
    assert_eq!(
        column(&rig.list("/v1/threads/t/holdings").await?, "changed_by"),
        json!(["the workflow write"])
    );
    send(
        rig.keyless(reqwest::Method::DELETE, "/v1/threads/t/holdings/record:stock%2F7")
            .bearer_auth(rig.api_key()),
    )
    .await?;
    assert_eq!(rig.next_block("t", "holding").await?, "nothing now");
    Ok(())
}

#[tokio::test]
async fn a_thread_holds_its_run_until_it_ends_and_hears_of_the_apps_signal() -> Result<()> {
    let main = workflow("main", async |run: Run, (): ()| run.signal::<()>("never", DAY).await.map(drop));
    let start = define_tool("start", "Starts.", async |call: ToolCall, (): ()| {
        call.start(workflow("main", async |_: Run, (): ()| Ok(())), ()).await.map(drop)
    });
    let rig = opened(assistant([start]).workflow(main)).await?;
    rig.model_calls(&["start"]);
    rig.ask("t", "Go.").await?;
    let run = text(&rig.run_of("t").await?["id"]).to_owned();
    assert_eq!(
        rig.next_block("t", "holding").await?,
        format!("run:{run}: the workflow main, which you started")
    );

    rig.signal(&run, "move", json!("a secret")).await?;
    assert_has(&rig.next_block("t", "holding").await?, "(changed by the app since you looked)");
    assert_eq!(
        rig.last_told().block("activity"),
        Some(&*format!("The app sent the signal move to the workflow main (run:{run})."))
    );
    ok(rig.run_request(&run, "cancel")).await?;
    assert_eq!(rig.next_block("t", "holding").await?, "nothing now");
    assert_eq!(
        rig.last_told().block("activity"),
        Some(&*format!("The workflow main (run:{run}) was cancelled."))
    );

    rig.chat_as("desk", "stranger", "rui", "Hello.").await?;
    assert_eq!(
        rig.refused("threads/stranger/holdings", json!({ "subject": format!("run:{run}"), "why": "x" }))
            .await?,
        "404 run_not_found"
    );
    Ok(())
}

#[tokio::test]
async fn a_change_to_one_users_memory_touches_no_others() -> Result<()> {
    let rig = opened(assistant([])).await?;
    rig.chat_as("desk", "stranger", "rui", "Hello.").await?;
    for thread in ["t", "stranger"] {
        rig.add(
            &format!("threads/{thread}/holdings"),
            json!({ "subject": "memory:insurer", "why": "to bill" }),
        )
        .await?;
    }
    let memory = format!("users/{}/memory", rig.owner("t").await?);
    ok(rig.put(&format!("{memory}/insurer"), json!({ "value": "Acme", "reason": "new card" }))).await?;
    assert_eq!(column(&rig.list(&format!("/v1/{memory}")).await?, "value"), json!(["Acme"]));
    assert_eq!(rig.next_block("t", "activity").await?, "memory:insurer was changed by the app: new card");
    assert_eq!(rig.next_block("stranger", "holding").await?, "memory:insurer: to bill");
    assert_eq!(rig.last_told().block("activity"), None);
    assert_eq!(
        refusal(rig.put("users/none/memory/insurer", json!({ "value": 1 }))).await?,
        "404 user_not_found"
    );
    Ok(())
}

#[tokio::test]
async fn a_thread_holds_at_most_a_hundred() -> Result<()> {
    let rig = opened(assistant([])).await?;
    let holding = |number: u8| json!({ "subject": format!("reference:{number}"), "why": "x" });
    futures_util::future::try_join_all((0..100).map(|number| rig.add("threads/t/holdings", holding(number))))
        .await?;
    assert_eq!(rig.refused("threads/t/holdings", holding(100)).await?, "409 context_full");
    rig.add("threads/t/holdings", holding(7)).await?;
    assert!(rig.next_block("t", "holding").await?.ends_with("\nand 80 more"));
    Ok(())
}
