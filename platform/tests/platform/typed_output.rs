//! A model's answer as a Rust type.

use deskbell_sdk::*;
use serde_json::json;

use crate::support::*;

const FITTING: &str = r#"{"name": "Ana", "age": 41}"#;
const TOO_OLD: &str = r#"{"name": "Ana", "age": 410}"#;

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Patient {
    name: String,
    #[schemars(range(max = 130))]
    age: u32,
}

fn reader() -> Agent {
    chat_agent("desk", async |turn: Turn| {
        let patient: Patient = turn.submit(turn.messages()).instructions("Read it.").typed().await?;
        Ok(Reply::new(format!("{} is {}.", patient.name, patient.age)))
    })
}

fn reading() -> Workflow<(), Patient> {
    workflow("main", async |run: Run, (): ()| {
        let read = run.step("read", async |step| step.submit([Message::user("Ana, 41")]).typed().await).await;
        held_step(&run, "after").await.and(read)
    })
}

#[tokio::test]
async fn the_model_is_given_the_schema_and_its_answer_is_neither_streamed_nor_kept() -> Result<()> {
    let rig = Rig::start(App::new().agent(reader())).await?;
    rig.model().says("Let me see.").says(&format!("Here you are:\n```json\n{FITTING}\n```"));

    let events = Events::open(rig.message("t", "Ana, 41")).await?.rest().await?;

    assert!(events.iter().all(|event| !text(&event["name"]).starts_with("text")), "{events:?}");
    assert_eq!(rig.transcript("t").await?, ["user: Ana, 41", "assistant: Ana is 41."]);
    let schema = &rig.last_request()["response_format"]["json_schema"]["schema"];
    assert_eq!(schema["properties"]["age"]["maximum"], 130);
    assert!(rig.last_prompt()[0].starts_with("system: Read it.") && rig.last_prompt()[0].contains("130"));

    rig.model().says(FITTING);
    rig.ask("t", "Again.").await?;
    assert!(!rig.last_request().to_string().contains("Let me see."));
    Ok(())
}

#[tokio::test]
async fn an_alias_without_typed_output_is_only_asked_to_keep_to_the_schema() -> Result<()> {
    let config = "[models.default]\nid = 'scripted/model'\ncapabilities = ['text']";
    let rig = Rig::with_config(App::new().agent(reader()), config).await?;
    rig.model().says(FITTING);

    assert_eq!(rig.ask("t", "Ana, 41").await?, "Ana is 41.");
    assert!(rig.last_request().get("response_format").is_none() && rig.last_prompt()[0].contains("130"));
    Ok(())
}

#[tokio::test]
async fn an_answer_that_does_not_fit_goes_back_with_what_is_wrong() -> Result<()> {
    let rig = Rig::start(App::new().agent(reader())).await?;
    for (misfit, complaint) in [
        (TOO_OLD, "at /age, 410 is greater than the maximum of 130"),
        (r#"{"name": "Ana"}"#, r#""age" is a required property"#),
        (r#"{"name": 7, "age": 41}"#, "at /name"),
        (r#"{"name": "Ana", "age": 4"#, "it is not JSON"),
        ("} no {", "it is not JSON"),
        ("null", "object"),
    ] {
        rig.model().says(misfit).says(FITTING);

        assert_eq!(rig.ask("t", "Ana, 41").await?, "Ana is 41.");
        assert!(rig.last_prompt().contains(&format!("assistant: {misfit}")));
        assert!(rig.last_told().words.contains(complaint), "{:?}", rig.last_told());
    }
    Ok(())
}

#[tokio::test]
async fn repairs_are_bounded_and_end_in_an_error() -> Result<()> {
    for (config, tries) in [("", 3), ("limits.output_tries = 1", 1)] {
        let rig = Rig::with_config(App::new().agent(reader()), config).await?;
        rig.model().says(TOO_OLD).says(TOO_OLD).says(TOO_OLD).says(FITTING);

        let (status, error) = rig.failure("t", "Ana, 41").await?;

        assert_eq!((status, text(&error["kind"]), rig.model().requests().len()), (502, "model", tries));
        assert!(text(&error["message"]).contains("/age"), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn a_type_that_is_no_object_is_asked_for_inside_one() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        let patients: Vec<Patient> = turn.submit(turn.messages()).typed().await?;
        Ok(Reply::new(patients.len().to_string()))
    });
    let rig = Rig::start(App::new().agent(agent)).await?;
    let list = format!("[{FITTING}]");
    for answer in [format!(r#"{{"value": {list}}}"#), format!("```json\n{list}\n```"), list] {
        rig.model().says(&answer);
        assert_eq!(rig.ask("t", "Who?").await?, "1", "{answer}");
    }
    assert_eq!(rig.last_request()["response_format"]["json_schema"]["schema"]["type"], "object");
    Ok(())
}

#[tokio::test]
async fn what_fits_the_schema_but_not_the_type_is_repaired_too() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        Ok(Reply::new(turn.submit(turn.messages()).typed::<std::net::Ipv4Addr>().await?.to_string()))
    });
    let rig = Rig::start(App::new().agent(agent)).await?;
    rig.model().says(r#"{"value": "home"}"#).says(r#"{"value": "192.0.2.1"}"#);

    assert_eq!(rig.ask("t", "Where?").await?, "192.0.2.1");
    Ok(())
}

#[tokio::test]
async fn a_crash_replays_the_repairs_and_gives_no_new_tries() -> Result<()> {
    let mut rig = Rig::start(App::new().agent(reader().tools([held_tool("look")]))).await?;
    rig.model().says(TOO_OLD).calls("look", json!({})).says(TOO_OLD).says(TOO_OLD).says(FITTING);
    let turn = rig.enqueue("t", "Ana, 41").await?;
    rig.probe.reached("look", 1).await;

    rig.crash_and_restart().await?;
    rig.probe.release("look");

    assert_eq!(rig.transcript("t").await?, ["user: Ana, 41", TURN_FAILED]);
    assert_eq!((text(&rig.turn(&turn).await?["error"]["kind"]), rig.model().requests().len()), ("model", 4));
    assert_eq!((told(&rig.last_request()).len(), rig.last_results()), (3, vec!["look done".to_owned()]));
    Ok(())
}

#[tokio::test]
async fn a_step_repairs_its_output_and_is_not_asked_again_after_a_crash() -> Result<()> {
    let mut rig = Rig::start(starter(reading())).await?;
    rig.model().says(TOO_OLD).says(FITTING);
    rig.ask("t", "Go.").await?;
    rig.probe.reached("after", 1).await;

    rig.crash_and_restart().await?;
    rig.probe.release("after");

    assert_eq!(rig.run_of("t").await?["output"], json!({ "name": "Ana", "age": 41 }));
    assert_eq!(rig.model().requests().len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_step_whose_output_never_fits_fails_without_retries() -> Result<()> {
    let rig = Rig::start(starter(reading())).await?;
    rig.model().says(TOO_OLD).says(TOO_OLD).says(TOO_OLD).says(FITTING);
    rig.probe.release("after");
    rig.ask("t", "Go.").await?;

    assert_eq!(rig.run_of("t").await?["error"]["kind"], "model");
    assert_eq!(rig.model().requests().len(), 3);
    Ok(())
}
