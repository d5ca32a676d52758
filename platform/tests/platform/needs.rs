//! Aliases, and what agents need of them.

use deskbell_platform::testing::Desk;
use deskbell_sdk::Capability::{Image, Pdf, Tools};
use deskbell_sdk::*;
use serde_json::json;

use crate::support::*;

const TEXT_ONLY: &str = "[models.vision]\nid = 'scripted/eyes'\ncapabilities = ['text']\n";

/// Says whether the alias `vision` takes images.
fn asker() -> Agent {
    chat_agent("desk", async |turn: Turn| Ok(Reply::new(turn.model_can("vision", Image).to_string())))
}

async fn start_error(agent: Agent, config: &str) -> String {
    let started = Desk::builder(App::new().agent(agent)).config(config).start().await;
    started.err().expect("the start is refused").to_string()
}

#[tokio::test]
async fn a_missing_alias_or_capability_stops_the_start_and_names_both() {
    assert_eq!(
        start_error(asker().needs("vision", [Image]), "").await,
        "the agent `desk` needs the alias `vision`, with `image`; add [models.vision]"
    );
    assert_eq!(
        start_error(asker().needs("vision", [Capability::Text, Image, Pdf]), TEXT_ONLY).await,
        "the agent `desk` needs `image`, `pdf` of the alias `vision`, whose `capabilities` do not list that"
    );
    assert_eq!(
        start_error(asker().model("vision").tools([quick_tool("look")]), TEXT_ONLY).await,
        "the agent `desk` needs the capability `tools` of the alias `vision`, which does not list it"
    );
    let misspelt = start_error(asker(), &TEXT_ONLY.replace("'text'", "'images'")).await;
    assert!(misspelt.contains("images") && misspelt.contains("`image`"), "{misspelt}");
}

#[tokio::test]
async fn an_alias_that_lists_no_capabilities_is_not_checked() -> Result<()> {
    for list in ["", "capabilities = []"] {
        let app = App::new().agent(asker().needs("vision", [Image, Pdf, Tools]));
        let rig = Rig::with_config(app, &format!("[models.vision]\nid = 'scripted/eyes'\n{list}")).await?;
        assert_eq!(rig.ask("t", "Can you?").await?, "true");
    }
    Ok(())
}

#[tokio::test]
async fn an_optional_need_lets_the_agent_start_and_ask() -> Result<()> {
    for (config, can) in [("", "false"), (TEXT_ONLY, "false"), (&TEXT_ONLY.replace("text", "image"), "true")]
    {
        let rig = Rig::with_config(App::new().agent(asker().wants("vision", [Image])), config).await?;
        assert_eq!(rig.ask("t", "Can you?").await?, can, "{config}");
    }
    Ok(())
}

#[tokio::test]
async fn a_default_model_that_cannot_call_an_agents_tools_is_no_model_for_it() -> Result<()> {
    let agent = |id| chat_agent(id, async |turn: Turn| Ok(Reply::new(turn.has_model().to_string())));
    let app = App::new().agent(agent("plain")).agent(agent("handy").tools([quick_tool("look")]));
    let rig = Rig::with_config(app, &TEXT_ONLY.replace("vision", "default")).await?;

    assert_eq!(rig.chat("plain", "a", "Have you?").await?, "true");
    assert_eq!(rig.chat("handy", "b", "Have you?").await?, "false");
    Ok(())
}

#[tokio::test]
async fn submit_overrides_an_alias_which_overrides_the_alias_that_it_names() -> Result<()> {
    let config = "[models.base]\nid = 'scripted/big'\ntemperature = 1.5\ntop_p = 0.5\nmax_tokens = 70
        frequency_penalty = -1\nreasoning_effort = 'high'\n[models.calm]\nid = 'base'\ntemperature = 0.25\ntop_p = 0.25";
    let execute = async |turn: Turn| turn.submit(turn.messages()).top_p(0.75).presence_penalty(0.5).await;
    let rig = Rig::with_config(App::new().agent(chat_agent("desk", execute).model("calm")), config).await?;
    rig.model().says("Yes.");
    rig.ask("t", "Hello.").await?;

    let expected = json!({
        "model": "big", "temperature": 0.25, "top_p": 0.75, "max_tokens": 70,
        "frequency_penalty": -1.0, "presence_penalty": 0.5, "reasoning_effort": "high",
    });
    for (name, value) in expected.as_object().into_iter().flatten() {
        assert_eq!(&rig.last_request()[name], value, "{name}");
    }
    Ok(())
}
