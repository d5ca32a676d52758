//! Threads that outgrow their model's context.

use axum::http::StatusCode;
use deskbell_platform::testing::ScriptedModel;
use deskbell_sdk::*;
use serde_json::{Value, json};

use crate::support::answers::{finish, refused, streamed, words};
use crate::support::*;

/// Of a request's messages, in bytes.
const CAPACITY: usize = 16_000;
const KNOWN_CONTEXT: &str = "[models.default]\nid = 'scripted/model'\ncontext_tokens = 3000";

fn size(request: &Value) -> usize {
    request["messages"].to_string().len()
}

/// Its model marks `overflow` past its capacity, and calls the tool `look` before each reply if it has that. The alias
/// `summary` marks `summary`, and numbers its answers.
async fn desk(app: App, config: &str) -> Result<Rig> {
    let rig = Rig::with_config(app, &format!("{config}\n[models.summary]\nid = 'scripted/brief'")).await?;
    let probe = rig.probe.clone();
    rig.model().otherwise(move |_, request| {
        let probe = probe.clone();
        async move {
            let is_after_tool = request["messages"]
                .as_array()
                .and_then(|all| all.last())
                .is_some_and(|last| last["role"] == "tool");
            if size(&request) > CAPACITY {
                probe.mark("overflow");
                refused(StatusCode::BAD_REQUEST, json!({ "error": { "code": "context_length_exceeded" } }))
            } else if request["model"] == "brief" {
                probe.mark("summary");
                ScriptedModel::text_response(&format!("Summary {}.", probe.count("summary")))
            } else if request["tools"].is_array() && !is_after_tool {
                ScriptedModel::calls_response(&[("look", json!({}))])
            } else {
                ScriptedModel::text_response("Noted.")
            }
        }
    });
    Ok(rig)
}

fn message(number: usize) -> String {
    format!("Message {number}: {}", "é ".repeat(300).trim_end())
}

async fn converse(rig: &Rig, numbers: std::ops::Range<usize>) -> Result<()> {
    for number in numbers {
        assert_eq!(rig.ask("t", &message(number)).await?, "Noted.");
    }
    Ok(())
}

fn requests_to(rig: &Rig, model: &str) -> Vec<Value> {
    rig.model().requests().into_iter().filter(|request| request["model"] == model).collect()
}

/// Each of the first `count` messages has been summed up, or else is in the last prompt.
fn assert_none_is_lost(rig: &Rig, count: usize) {
    let (summed, last) = (json!(requests_to(rig, "brief")).to_string(), rig.last_request().to_string());
    for start in (0..count).map(|number| format!("Message {number}:")) {
        assert!(summed.contains(&start) != last.contains(&start), "{start}");
    }
    assert!(told(&rig.last_request())[0].words.contains(&format!("Summary {}.", rig.probe.count("summary"))));
}

#[tokio::test]
async fn older_turns_are_summed_up_before_the_context_overflows_and_the_thread_stays_whole() -> Result<()> {
    let rig = desk(assistant([quick_tool("look")]), KNOWN_CONTEXT).await?;
    converse(&rig, 0..30).await?;

    assert_eq!(rig.probe.count("overflow"), 0);
    assert_none_is_lost(&rig, 30);
    let summaries = requests_to(&rig, "brief");
    assert!((2..8).contains(&summaries.len()), "{} summaries", summaries.len());
    assert!(told(&summaries[0])[0].words.contains("Call of look: {}\nResult: look done"));
    assert!(told(&summaries[1])[0].words.contains("Summary 1."));
    let whole = (0..30).flat_map(|number| [format!("user: {}", message(number)), "assistant: Noted.".into()]);
    assert_eq!(rig.transcript("t").await?, whole.collect::<Vec<_>>());
    Ok(())
}

#[tokio::test]
async fn the_prompt_does_not_grow_with_the_thread_and_keeps_its_prefix_between_summaries() -> Result<()> {
    let rig = desk(assistant([]), "limits.history_messages = 16").await?;
    converse(&rig, 0..60).await?;

    let requests = requests_to(&rig, "model");
    let prompts: Vec<_> = requests.iter().filter_map(|request| request["messages"].as_array()).collect();
    assert!(prompts.iter().all(|prompt| prompt.len() <= 16));
    let breaks = prompts.windows(2).filter(|pair| !pair[1].starts_with(pair[0])).count();
    assert!(breaks == rig.probe.count("summary") && breaks <= 10, "{breaks}");
    assert_none_is_lost(&rig, 60);
    Ok(())
}

#[tokio::test]
async fn notifications_push_no_message_out_before_it_is_summed_up() -> Result<()> {
    let idle = || workflow("idle", async |_: Run, (): ()| Ok(()));
    // Each run of a turn that fails is told to the model with the next message.
    let agent = chat_agent("desk", async move |turn: Turn| {
        turn.submit(turn.messages()).await?;
        for name in ["a", "b", "c", "d", "e"] {
            turn.start(name, idle(), ()).await?;
        }
        Err("it is broken".into())
    });
    let rig = desk(App::new().agent(agent).workflow(idle()), "limits.history_messages = 16").await?;
    for number in 0..9 {
        rig.failure("t", &message(number)).await?;
    }
    assert_none_is_lost(&rig, 9);
    Ok(())
}

#[tokio::test]
async fn an_overflow_compacts_and_tries_again() -> Result<()> {
    let rig = desk(assistant([quick_tool("look")]), "").await?;
    converse(&rig, 0..30).await?;

    assert!((1..=4).contains(&rig.probe.count("overflow")), "{}", rig.probe.count("overflow"));
    assert_eq!((rig.probe.count("look"), rig.notices().await?), (30, vec![]));
    assert!(told(&rig.last_request())[0].words.contains("Summary"));
    Ok(())
}

#[tokio::test]
async fn one_message_or_result_that_is_too_long_is_cut_and_ruins_no_later_turn() -> Result<()> {
    let long = || format!("Start {} end", "é".repeat(450_000));
    let look = define_tool("look", "Looks.", async move |_: ToolCall, (): ()| Ok(long()));
    let rig = desk(assistant([look]), "").await?;

    assert_eq!(rig.ask("t", &long()).await?, "Noted.");
    for cut in [rig.last_told().words, rig.last_results().remove(0)] {
        assert!(cut.starts_with("Start") && cut.contains("bytes are left out") && cut.ends_with("end"));
    }
    converse(&rig, 0..2).await?;
    assert_eq!(rig.transcript("t").await?[0], format!("user: {}", long()));
    Ok(())
}

#[tokio::test]
async fn a_summary_that_fails_fails_no_turn_that_fits() -> Result<()> {
    let rig = desk(assistant([]), "limits.history_messages = 8").await?;
    converse(&rig, 0..4).await?;
    rig.model().fails().fails();

    converse(&rig, 4..5).await?;
    assert_eq!(told(&rig.last_request()).len(), 5);
    converse(&rig, 5..6).await?;
    assert_none_is_lost(&rig, 6);
    Ok(())
}

#[tokio::test]
async fn the_turns_own_model_stands_in_for_a_summary_that_fails_or_is_cut_off() -> Result<()> {
    let cut_off = || streamed(words("Half a") + &finish("length"));
    for fault in [refused(StatusCode::UNAUTHORIZED, json!({})), cut_off()] {
        let config = "limits.history_messages = 8\n[models.default]\nid = 'scripted/model'\nmax_tokens = 50";
        let rig = desk(assistant([]), config).await?;
        converse(&rig, 0..4).await?;
        rig.model().responds(fault).says("In short.");

        converse(&rig, 4..6).await?;
        assert!(told(&rig.last_request())[0].words.contains("In short."));
        assert_eq!(column(&requests_to(&rig, "model")[4..], "max_tokens"), json!([1024, 50, 50]));
    }

    let rig = desk(assistant([]), "limits.history_messages = 8").await?;
    converse(&rig, 0..4).await?;
    rig.model().responds(cut_off()).responds(cut_off());
    converse(&rig, 4..6).await?;
    assert!(!json!(rig.model().requests()).to_string().contains("Half a"));
    assert_none_is_lost(&rig, 6);
    Ok(())
}

#[tokio::test]
async fn an_overflow_that_cannot_be_summed_up_leaves_messages_out_of_that_turn_only() -> Result<()> {
    let rig = desk(assistant([]), "").await?;
    converse(&rig, 0..6).await?;
    let overflow = json!({ "error": { "code": "context_length_exceeded" } });
    rig.model().responds(refused(StatusCode::BAD_REQUEST, overflow)).fails().fails();

    converse(&rig, 6..7).await?;
    assert!(rig.last_prompt()[0].contains("left out") && rig.last_told().words == message(6));
    converse(&rig, 7..8).await?;
    assert_eq!(told(&rig.last_request()).len(), 8);
    Ok(())
}

#[tokio::test]
async fn what_an_author_has_picked_is_never_kept_as_the_threads_summary() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        turn.resource::<Probe>()?.mark(format!("given {}", turn.messages().len()));
        turn.submit(turn.messages().into_iter().filter(|message| message.role() == Role::User)).await
    });
    let rig = desk(App::new().agent(agent), KNOWN_CONTEXT).await?;
    converse(&rig, 0..14).await?;

    assert!(rig.probe.count("summary") > 0);
    assert_eq!(rig.probe.count("given 27"), 1);
    Ok(())
}

#[tokio::test]
async fn a_crash_at_any_write_of_a_turn_that_compacts_loses_nothing() -> Result<()> {
    for point in 0.. {
        let mut rig = desk(assistant([quick_tool("look")]), "limits.history_messages = 4").await?;
        converse(&rig, 0..2).await?;
        rig.crash_at(point)?;
        let has_crashed = rig.chat("desk", "t", &message(2)).await.is_err();
        rig.crash_and_restart().await?;
        if rig.transcript("t").await?.len() == 4 {
            converse(&rig, 2..3).await?;
        }
        converse(&rig, 3..4).await?;

        assert_eq!((rig.transcript("t").await?.len(), rig.notices().await?), (8, vec![]), "at {point}");
        assert!(told(&rig.last_request())[0].words.contains("Summary"), "at {point}");
        let asked = json!([requests_to(&rig, "brief"), rig.last_request()]).to_string();
        assert!((0..4).all(|number| asked.contains(&format!("Message {number}:"))), "at {point}");
        if !has_crashed {
            assert!(point > 4);
            break;
        }
    }
    Ok(())
}
