//! Which provider and model an id names. Every provider here is the scripted model, under its own key.

use deskbell_platform::testing::{Desk, ScriptedModel};
use deskbell_sdk::*;

use crate::support::*;

const PROVIDERS: &str = r#"
    providers.openai = { base_url = "${MODEL_URL}", api_key = "key-of-openai" }
    providers.workers-ai = { base_url = "${MODEL_URL}", api_key = "key-of-workers" }
    providers.router = { base_url = "${MODEL_URL}/", api_key = "key-of-router" }
    models.quick.id = "small"
    models.small.id = "router/tiny"
"#;

/// Checks which key and which model's name the provider gets for each id.
async fn assert_resolved(config: &str, expected: &[(&str, &str)]) -> Result<()> {
    let agent =
        chat_agent("desk", async |turn: Turn| turn.submit(turn.messages()).model(turn.input().text()).await);
    let rig = Rig::with_config(App::new().agent(agent), &format!("{config}\n{PROVIDERS}")).await?;
    rig.model().otherwise(async |headers, request| {
        let key = headers.get("authorization").and_then(|key| key.to_str().ok()).unwrap_or("no key");
        ScriptedModel::text_response(&format!("{key}, {}", text(&request["model"])))
    });
    for (id, sent) in expected {
        assert_eq!(rig.ask("t", id).await?, *sent, "{id}");
    }
    Ok(())
}

#[tokio::test]
async fn each_form_of_id_reaches_its_provider() -> Result<()> {
    let expected = [
        ("gpt-4o-mini", "Bearer key-of-openai, gpt-4o-mini"),
        ("openai/gpt-4o-mini", "Bearer key-of-openai, gpt-4o-mini"),
        ("@cf/meta/llama-3.1-8b-instruct", "Bearer key-of-workers, @cf/meta/llama-3.1-8b-instruct"),
        ("router/openai/gpt-4o-mini", "Bearer key-of-router, openai/gpt-4o-mini"),
        ("quick", "Bearer key-of-router, tiny"),
        ("default", "no key, model"),
    ];
    assert_resolved("", &expected).await
}

#[tokio::test]
async fn the_default_provider_gets_the_ids_that_name_no_other() -> Result<()> {
    let expected = [
        ("gpt-4o-mini", "Bearer key-of-router, gpt-4o-mini"),
        ("meta/llama", "Bearer key-of-router, meta/llama"),
        ("openai/gpt-4o-mini", "Bearer key-of-openai, gpt-4o-mini"),
        ("@cf/meta/llama", "Bearer key-of-workers, @cf/meta/llama"),
    ];
    assert_resolved("default_provider = 'router'", &expected).await
}

#[tokio::test]
async fn a_providers_key_is_enough_to_have_a_default_model() -> Result<()> {
    let desk = Desk::builder(assistant([])).config(PROVIDERS).without_model().start().await?;
    desk.model().says("Hello.");

    desk.chat("desk", "t", "Hi.").await?;

    assert_eq!(desk.model().requests()[0]["model"], "gpt-4o-mini");
    Ok(())
}

#[tokio::test]
async fn the_configuration_can_change_the_model_of_an_agent_written_in_rust() -> Result<()> {
    let rig = Rig::with_config(assistant([]), &format!("agents.desk.model = 'quick'\n{PROVIDERS}")).await?;
    rig.model().says("Hello.");

    rig.ask("t", "Hi.").await?;

    assert_eq!(rig.last_request()["model"], "tiny");
    Ok(())
}

#[tokio::test]
async fn a_provider_names_the_field_that_limits_an_answer() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        turn.submit(turn.messages()).model("mine/big").max_tokens(70).await
    });
    let config = "providers.mine = { base_url = '${MODEL_URL}', max_tokens_field = 'max_completion_tokens' }";
    let rig = Rig::with_config(App::new().agent(agent), config).await?;
    rig.model().says("Ok.");
    rig.ask("t", "Hello.").await?;

    let request = rig.last_request();
    assert_eq!((&request["max_completion_tokens"], request.get("max_tokens")), (&70.into(), None));
    Ok(())
}
