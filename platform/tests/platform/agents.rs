//! What an agent's code can reach.

use deskbell_platform::testing::Desk;
use deskbell_sdk::*;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn an_agent_declared_in_the_configuration_works_like_any_other() -> Result<()> {
    let config = r#"agents.desk = { instructions = "Be brief.", model = "scripted/small" }"#;
    let rig = Rig::with_config(App::new(), config).await?;
    rig.model().says("Nine.").says("Five.");

    assert_eq!(rig.ask("t", "Open?").await?, "Nine.");
    assert_eq!(rig.ask("t", "Close?").await?, "Five.");

    assert_eq!(rig.last_prompt(), ["system: Be brief.", "user: Open?", "assistant: Nine.", "user: Close?"]);
    assert_eq!(rig.last_request()["model"], "small");
    Ok(())
}

#[tokio::test]
async fn an_agent_answers_from_its_thread_without_a_model() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        let messages = turn.messages();
        let seen: Vec<_> =
            messages.iter().map(|seen| format!("{:?} {}", seen.role(), seen.content().len())).collect();
        Ok(Reply::new(format!("{} {}", turn.has_model(), seen.join(", "))))
    });
    let desk = Desk::builder(App::new().agent(agent)).without_model().start().await?;

    assert_eq!(desk.chat("desk", "t", "a").await?, "false User 1");
    assert_eq!(desk.chat("desk", "t", "bc").await?, "false User 1, Assistant 12, User 2");
    assert_eq!(desk.model().requests().len(), 0);
    Ok(())
}

#[tokio::test]
async fn submitting_with_no_model_fails_the_turn_and_says_how_to_add_one() -> Result<()> {
    let desk = Desk::builder(assistant([])).without_model().start().await?;

    let error = desk.chat("desk", "t", "Hello.").await.unwrap_err().to_string();

    assert_eq!(
        error,
        "the server answered 502 Bad Gateway. The turn failed: no default model is configured; set a \
         provider's key such as OPENAI_API_KEY, pass --model, or add [models.default] to the configuration"
    );
    Ok(())
}

#[tokio::test]
async fn env_gives_variables_secrets_and_the_time_zone() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        Ok(Reply::new(format!("{} {}", turn.env().get(turn.input().text())?, turn.env().timezone())))
    });
    let config = "timezone = 'Europe/Lisbon'\nenv.CLINIC = 'Maple'\nsecrets.TOKEN = 'swordfish'";
    let rig = Rig::with_config(App::new().agent(agent), config).await?;

    assert_eq!(rig.ask("t", "CLINIC").await?, "Maple Europe/Lisbon");
    assert_eq!(rig.ask("t", "TOKEN").await?, "swordfish Europe/Lisbon");
    let missing = "`PATH` is not set: add it to [env] or [secrets] in the configuration";
    assert_eq!(rig.failure("t", "PATH").await?, (500, json!({ "kind": "invalid", "message": missing })));
    Ok(())
}

#[tokio::test]
async fn secrets_are_redacted_in_the_errors_of_tools_turns_and_steps() -> Result<()> {
    fn leak(env: &Env) -> Result<()> {
        Err(format!("{} was refused", env.get("TOKEN")?).into())
    }
    fn leaky() -> Workflow<()> {
        workflow("leaky", async |run: Run, (): ()| {
            run.step("leak", async |step| leak(step.env()).permanent()).await
        })
    }
    let tool = define_tool("leak", "Fails.", async |call: ToolCall, (): ()| leak(call.env()));
    let agent = chat_agent("desk", async |turn: Turn| {
        turn.start("run", leaky(), ()).await?;
        let reply = turn.submit(turn.messages()).await?;
        leak(turn.env()).map(|()| reply)
    });
    let app = App::new().agent(agent.tools([tool])).workflow(leaky());
    let rig = Rig::with_config(app, "secrets.TOKEN = 'swordfish'").await?;
    rig.model_calls(&["leak"]).says("Oh.");

    let (_, problem) = send(rig.message("t", "Go.")).await?;

    assert_eq!(problem["detail"], "The turn failed: [redacted] was refused");
    assert_eq!(rig.last_results(), ["Error: [redacted] was refused"]);
    assert_eq!(rig.run_of("t").await?["error"]["message"], "the step `leak` failed: [redacted] was refused");
    assert!(!json!(rig.list("/v1/threads/t/events").await?).to_string().contains("swordfish"));
    Ok(())
}

struct Greeting(String);

fn greeter() -> App {
    App::new().agent(chat_agent("desk", async |turn: Turn| Ok(Reply::new(&turn.resource::<Greeting>()?.0))))
}

#[tokio::test]
async fn a_resource_is_built_once_from_the_env() -> Result<()> {
    let builds = Probe::default();
    let probe = builds.clone();
    let app = greeter().resource(async move |env: Env| {
        probe.mark("built");
        Ok(Greeting(env.get("GREETING")?.to_owned()))
    });
    let rig = Rig::with_config(app, "env.GREETING = 'Olá'").await?;

    assert_eq!([rig.ask("a", "Hi.").await?, rig.ask("b", "Hi.").await?], ["Olá", "Olá"]);
    assert_eq!(builds.count("built"), 1);
    Ok(())
}

#[tokio::test]
async fn a_resource_that_was_replaced_is_never_built() -> Result<()> {
    let app = greeter().resource(async |_| Err::<Greeting, _>("the real one is out of reach".into()));
    let rig = Rig::start(app.resource(async |_| Ok(Greeting("Stand-in".into())))).await?;

    assert_eq!(rig.ask("t", "Hi.").await?, "Stand-in");
    Ok(())
}

#[tokio::test]
async fn a_missing_resource_is_named() -> Result<()> {
    let rig = Rig::start(greeter()).await?;

    let (_, error) = rig.failure("t", "Hi.").await?;

    assert_eq!(
        error["message"],
        "no resource of type `platform::agents::Greeting` is registered: see App::resource"
    );
    Ok(())
}

/// `+key` sets a key and `-key` removes it. The reply lists the keys that start with `a`.
fn keeper() -> App {
    App::new().agent(chat_agent("desk", async |turn: Turn| {
        for word in turn.input().text().split(' ') {
            match word.split_at(1) {
                ("+", key) => turn.state().set(key, &key.len()).await?,
                ("-", key) => turn.state().remove(key).await?,
                ("!", _) => return Err("told to fail".into()),
                _ => {}
            }
        }
        Ok(Reply::new(format!("{:?}", turn.state().list::<usize>("a").await?)))
    }))
}

#[tokio::test]
async fn state_lasts_from_turn_to_turn_and_belongs_to_one_thread() -> Result<()> {
    let mut rig = Rig::start(keeper()).await?;

    assert_eq!(rig.ask("t", "+aé +ab +aB +b +A").await?, r#"[("aB", 2), ("ab", 2), ("aé", 3)]"#);
    rig.restart().await?;
    assert_eq!(rig.ask("t", "-ab +a").await?, r#"[("a", 1), ("aB", 2), ("aé", 3)]"#);
    assert_eq!(rig.ask("t", "list").await?, r#"[("a", 1), ("aB", 2), ("aé", 3)]"#);
    assert_eq!(rig.ask("other", "list").await?, "[]");
    Ok(())
}

#[tokio::test]
async fn a_turn_that_fails_changes_no_state() -> Result<()> {
    let rig = Rig::start(keeper()).await?;
    rig.ask("t", "+a").await?;

    rig.failure("t", "-a +ab !").await?;
    let (_, bad_key) = rig.failure("t", "-a +a\0").await?;

    assert_eq!(bad_key["message"], "a key must be 1 to 256 bytes, with no control characters");
    assert_eq!(rig.ask("t", "list").await?, r#"[("a", 1)]"#);
    Ok(())
}
