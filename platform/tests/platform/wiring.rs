//! Mistakes in putting an app together stop the start, with a message that says how to mend them.

use deskbell_platform::testing::Desk;
use deskbell_sdk::*;

use crate::support::*;

async fn start_error(app: App, config: &str) -> String {
    let started = Desk::builder(app).config(config).without_model().start().await;
    started.err().expect("the start is refused").to_string()
}

fn agent(id: &str) -> Agent {
    chat_agent(id, async |_| Ok(Reply::new("Hello.")))
}

fn idle(name: &str) -> Workflow<()> {
    workflow(name, async |_: Run, (): ()| Ok(()))
}

#[tokio::test]
async fn two_things_with_one_name_stop_the_start() {
    for (app, message) in [
        (echo().agent(agent("desk")), "two agents have the id `desk`"),
        (echo().workflow(idle("w")).workflow(idle("w")), "two workflows have the name `w`"),
        (assistant([quick_tool("t"), quick_tool("t")]), "the agent `desk`: two tools have the name `t`"),
    ] {
        assert_eq!(start_error(app, "").await, message);
    }
}

#[tokio::test]
async fn a_name_that_a_url_or_a_provider_would_not_take_stops_the_start() {
    for (app, start) in [
        (App::new().agent(agent("front desk")), r#""front desk" cannot name an agent"#),
        (echo().workflow(idle("")), r#""" cannot name a workflow"#),
        (assistant([quick_tool("a.b")]), r#"the agent `desk`: "a.b" cannot name a tool"#),
    ] {
        assert_eq!(start_error(app, "").await, format!("{start}: use 1 to 64 letters, digits, `-` and `_`"));
    }
}

#[tokio::test]
async fn a_tool_whose_arguments_are_not_an_object_stops_the_start() {
    let tool = define_tool("shout", "Shouts.", async |_: ToolCall, text: String| Ok(text));

    assert_eq!(
        start_error(assistant([tool]), "").await,
        "the agent `desk`: the arguments of the tool `shout` must be a struct with named fields, or `()`"
    );
}

#[tokio::test]
async fn a_model_that_cannot_be_used_stops_the_start() {
    let needing = |model| App::new().agent(agent("desk").model(model));
    for (app, config, message) in [
        (
            needing("gpt-4o-mini"),
            "",
            "the agent `desk` needs the model `gpt-4o-mini`: the provider `openai` has no key; set OPENAI_API_KEY, \
             or `api_key` in [providers.openai]",
        ),
        (needing("scripted/"), "", "the agent `desk` needs the model `scripted/`: the id names no model"),
        (
            echo(),
            "models = { a.id = 'b', b.id = 'a' }",
            "the model `a` cannot be used: its aliases name each other in a circle",
        ),
        (echo(), "[providers.mine]", "[providers.mine] needs a `base_url`"),
    ] {
        assert_eq!(start_error(app, config).await, message);
    }
    let slip = start_error(needing("opnai/gpt-4o-mini"), "").await;
    assert!(slip.contains("there is no provider `opnai`; add [providers.opnai], or use one of "), "{slip}");
}

#[tokio::test]
async fn a_table_for_an_agent_that_does_not_exist_stops_the_start() {
    assert_eq!(
        start_error(echo(), "agents.dsek.model = 'scripted/small'").await,
        "deskbell.toml: [agents.dsek] needs `instructions`, since no agent of that id is registered; the nearest is `desk`"
    );
}

#[tokio::test]
async fn a_resource_that_cannot_be_built_stops_the_start_and_shows_no_secret() {
    let app = echo().resource(async |env| Err::<u8, _>(format!("{} is shut", env.get("URL")?).into()));

    assert_eq!(
        start_error(app, "secrets.URL = 'diary://swordfish'").await,
        "the resource `u8` cannot be built: [redacted] is shut"
    );
}
