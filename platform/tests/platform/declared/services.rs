//! Declared agents that use what Rust registers, have children, or have types.

use reqwest::RequestBuilder;

use super::*;

const TYPED: &str = r#"
thread_key = "/ticket"
input = { type = "object", properties = { ticket = { type = "integer" } }, required = ["ticket"] }
output = { type = "object", properties = { urgency = { type = "integer", maximum = 5 } }, required = ["urgency"] }"#;

fn call(rig: &Rig, input: Value) -> RequestBuilder {
    rig.post("/v1/agents/desk/calls").json(&json!({ "input": input }))
}

#[tokio::test]
async fn tools_and_workflows_of_rust_are_listed_by_name() -> Result<()> {
    let greet =
        workflow("greet", async |run: Run, name: String| run.say("hello", format!("Hello, {name}.")).await);
    let app = App::new()
        .tool(quick_tool("listed"))
        .tool(quick_tool("unlisted"))
        .workflow(greet.description("Greets."));
    let rig = Rig::with_config(app, &desk_with("tools = ['listed', 'greet']")).await?;

    assert_eq!(result_of(&rig, "listed", json!({})).await?, "listed done");
    assert_eq!(offered(&rig), ["listed", "greet"]);
    assert_contains(&result_of(&rig, "unlisted", json!({})).await?, "Unknown tool");
    assert_contains(&result_of(&rig, "greet", json!({ "input": 7 })).await?, "does not fit");
    result_of(&rig, "greet", json!({ "input": "Ana" })).await?;
    assert_eq!(rig.transcript("t").await?[7..], ["assistant: Done.", "assistant: Hello, Ana."]);
    assert_eq!(rig.run_of("t").await?["status"], "done");
    Ok(())
}

#[tokio::test]
async fn a_table_without_instructions_adds_to_an_agent_in_rust() -> Result<()> {
    let app = assistant([quick_tool("own")]).tool(quick_tool("added"));
    let rig = Rig::with_config(app, "agents.desk.tools = ['added']").await?;

    assert_eq!(result_of(&rig, "added", json!({})).await?, "added done");
    assert_eq!(offered(&rig), ["own", "added"]);
    Ok(())
}

#[tokio::test]
async fn a_declared_child_sees_only_its_task() -> Result<()> {
    let child = "[agents.poet]\ninstructions = 'Rhyme.'\ndescription = 'Writes verse.'";
    let rig = Rig::with_config(App::new(), &(desk_with("agents = ['poet']") + child)).await?;
    rig.model().calls("poet", json!({ "task": "On bees." })).says("Bees, please.").says("Here it is.");

    assert_eq!(rig.ask("t", "A secret, and a poem.").await?, "Here it is.");
    let requests = rig.model().requests();
    assert_eq!(requests[0]["tools"][0]["function"]["description"], "Writes verse.");
    assert_eq!(told(&requests[1]).into_iter().map(|told| told.words).collect::<Vec<_>>(), ["On bees."]);
    assert_eq!(rig.last_results(), ["Bees, please."]);
    Ok(())
}

#[tokio::test]
async fn input_and_output_are_checked_and_a_key_chooses_the_thread() -> Result<()> {
    let rig = Rig::with_config(App::new(), &desk_with(TYPED)).await?;
    assert_eq!(refusal(call(&rig, json!({ "ticket": "seven" }))).await?, "400 invalid_request");
    rig.model().says(r#"{"urgency": 9}"#);

    for (ticket, messages) in [(7, 2), (8, 2), (7, 4)] {
        rig.model().says(r#"{"urgency": 2}"#);
        let answer = ok(call(&rig, json!({ "ticket": ticket }))).await?;
        assert_eq!(answer["output"], json!({ "urgency": 2 }));
        assert_eq!(rig.transcript(&format!("desk:{ticket}")).await?.len(), messages);
    }
    Ok(())
}

#[tokio::test]
async fn an_agent_that_wraps_a_workflow_answers_with_its_output() -> Result<()> {
    let app = App::new().workflow(workflow("double", async |_: Run, number: u32| Ok(number * 2)));
    let config = "agents.desk = { workflow = 'double', output = { type = 'integer', maximum = 100 } }";
    let rig = Rig::with_config(app, config).await?;

    assert_eq!(ok(call(&rig, json!(21))).await?["output"], 42);
    assert_eq!(refusal(call(&rig, json!("many"))).await?, "400 invalid_request");
    assert_eq!(refusal(call(&rig, json!(51))).await?, "500 turn_failed");
    assert_eq!(rig.model().requests().len(), 0);
    Ok(())
}
