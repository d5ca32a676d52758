//! Past the limits: who is turned away, who goes first, and that what was accepted is finished.

use deskbell_sdk::*;
use futures_util::future::join_all;
use reqwest::RequestBuilder;
use serde_json::json;

use crate::support::*;

/// `desk` and `other`, which both mark each message, and hold one that starts with `hold`.
fn two_agents() -> App {
    let execute = async |turn: Turn| {
        let (probe, message) = (turn.resource::<Probe>()?, turn.input().text());
        probe.mark(format!("began {message}"));
        if message.starts_with("hold") {
            probe.hold(message).await;
        }
        Ok(Reply::new(format!("re: {message}")))
    };
    App::new().agent(chat_agent("desk", execute)).agent(chat_agent("other", execute))
}

/// In a new thread, without waiting for the reply.
fn write(rig: &Rig, agent: &str, user: Option<&str>, message: &str) -> RequestBuilder {
    let body = json!({ "message": message, "user": user });
    rig.post(&format!("/v1/agents/{agent}/chat")).header("prefer", "respond-async").json(&body)
}

async fn write_all(rig: &Rig, agent: &str, user: Option<&str>, messages: &[&str]) -> Result<()> {
    for message in messages {
        assert_eq!(send(write(rig, agent, user, message)).await?.0, 202);
    }
    Ok(())
}

async fn turned_away(request: RequestBuilder) -> Result<String> {
    let again = request.try_clone().ok_or("a request with a plain body")?;
    assert_eq!(request.send().await?.headers()["retry-after"], "1");
    refusal(again).await
}

#[tokio::test]
async fn an_agent_with_too_much_waiting_refuses_more_and_finishes_what_it_took() -> Result<()> {
    let rig = Rig::with_config(two_agents(), "limits = { concurrent_turns = 1, waiting_turns = 3 }").await?;
    write_all(&rig, "desk", None, &["hold", "a", "b", "c"]).await?;

    assert_eq!(turned_away(write(&rig, "desk", None, "too much")).await?, "503 overloaded");
    write_all(&rig, "other", None, &["elsewhere"]).await?;
    rig.probe.release("hold");
    rig.settle().await?;
    write_all(&rig, "desk", None, &["later"]).await?;

    rig.settle().await?;
    let mut begun = rig.probe.marks("began ");
    begun.sort();
    assert_eq!(begun, ["a", "b", "c", "elsewhere", "hold", "later"]);
    assert_eq!(rig.list("/v1/threads").await?.len(), begun.len());
    Ok(())
}

#[tokio::test]
async fn a_burst_does_not_get_past_the_limit() -> Result<()> {
    let rig = Rig::with_config(two_agents(), "limits = { concurrent_turns = 1, waiting_turns = 20 }").await?;
    write_all(&rig, "desk", None, &["hold"]).await?;

    let answers = join_all((0..100).map(|_| send(write(&rig, "desk", None, "hi")))).await;

    let statuses: Vec<_> =
        answers.into_iter().map(|answer| answer.map(|(status, _)| status)).collect::<Result<_>>()?;
    let taken = statuses.iter().filter(|status| **status == 202).count();
    assert!(
        (10..=20).contains(&taken) && statuses.iter().all(|status| [202, 503].contains(status)),
        "{statuses:?}"
    );
    rig.probe.release("hold");
    rig.settle().await?;
    assert_eq!(rig.probe.count("began hi"), taken);
    Ok(())
}

#[tokio::test]
async fn an_agent_whose_turns_all_hang_leaves_slots_for_the_others() -> Result<()> {
    let rig = Rig::with_config(two_agents(), "limits.concurrent_turns = 10").await?;
    for answer in join_all((0..15).map(|_| send(write(&rig, "desk", None, "hold")))).await {
        assert_eq!(answer?.0, 202);
    }
    rig.probe.reached("hold", 9).await;

    assert_eq!(rig.chat("other", "t", "hi").await?, "re: hi");

    assert_eq!(rig.probe.count("hold"), 9);
    rig.probe.release("hold");
    rig.probe.reached("hold", 15).await;
    Ok(())
}

#[tokio::test]
async fn a_free_slot_goes_to_the_agent_that_has_fewest() -> Result<()> {
    let rig = Rig::with_config(two_agents(), "limits.concurrent_turns = 2").await?;
    write_all(&rig, "desk", None, &["hold 1", "hold 2", "a", "b"]).await?;
    write_all(&rig, "other", None, &["last to come"]).await?;

    rig.probe.release("hold 1");

    rig.probe.reached("began b", 1).await;
    assert_eq!(rig.probe.marks("began ")[2..], ["last to come", "a", "b"]);
    Ok(())
}

#[tokio::test]
async fn others_pass_a_user_with_many_threads_who_is_answered_too() -> Result<()> {
    let rig = Rig::with_config(two_agents(), "limits = { concurrent_turns = 1, turns_per_user = 4 }").await?;
    write_all(&rig, "desk", Some("busy"), &["hold", "a", "b"]).await?;
    let in_thread =
        |message| rig.chat_request(json!({ "thread_id": "t", "user": "busy", "message": message }));
    accepted(in_thread("c")).await?;

    assert_eq!(turned_away(write(&rig, "desk", Some("busy"), "too much")).await?, "429 queue_full");
    accepted(in_thread("d")).await?;
    write_all(&rig, "desk", Some("calm"), &["last to come"]).await?;
    rig.probe.release("hold");

    rig.settle().await?;
    assert_eq!(rig.probe.marks("began "), ["hold", "last to come", "a", "b", "c", "d"]);
    write_all(&rig, "desk", Some("busy"), &["later"]).await
}

#[tokio::test]
async fn a_thread_keeps_its_place_in_line_when_more_is_written_to_it() -> Result<()> {
    let rig = Rig::with_config(two_agents(), "limits.concurrent_turns = 1").await?;
    for (thread, message) in [("t", "hold"), ("u", "first"), ("v", "second"), ("u", "third")] {
        rig.enqueue(thread, message).await?;
        rig.set_time(rig.now() + std::time::Duration::from_secs(1));
    }

    rig.probe.release("hold");

    rig.settle().await?;
    assert_eq!(rig.probe.marks("began "), ["hold", "first", "second", "third"]);
    Ok(())
}

#[tokio::test]
async fn meta_is_asked_to_bring_a_message_again_when_there_is_room() -> Result<()> {
    let config = format!("limits = {{ concurrent_turns = 1, waiting_turns = 1 }}\n{WHATSAPP}");
    let rig = Rig::with_config(two_agents(), &config).await?;
    write_all(&rig, "desk", None, &["hold", "a"]).await?;
    let message = json!({ "id": "wamid.1", "type": "text", "text": { "body": "hi" } });

    let refused = rig.meta().post_message(PHONE, message.clone()).await;

    assert_eq!(refused.map_err(|error| error.to_string()), Err("the webhook answered 503".into()));
    let status = json!({ "statuses": [{ "id": "wamid.0", "status": "read", "timestamp": "1", "recipient_id": PHONE }] });
    assert_eq!(rig.meta().post(rig.meta().envelope(status).as_bytes()).await?, 200);
    rig.probe.release("hold");
    rig.settle().await?;
    rig.meta().post_message(PHONE, message).await?;
    rig.settle().await?;
    assert_eq!(
        Vec::from_iter(rig.meta().received(PHONE).into_iter().map(|message| message.text)),
        ["re: hi"]
    );
    Ok(())
}

#[tokio::test]
async fn a_workflow_whose_runs_all_hang_refuses_more_and_holds_up_no_other() -> Result<()> {
    let slow = workflow("slow", async |run: Run, (): ()| held_step(&run, "slow").await);
    let quick = workflow("quick", async |run: Run, (): ()| quick_step(&run, "quick").await);
    let app = App::new().workflow(slow).workflow(quick);
    let rig = Rig::with_config(app, "limits = { concurrent_runs = 10, waiting_runs = 3 }").await?;
    for count in 1..=12 {
        rig.launch("slow", json!({})).await?;
        rig.probe.reached("slow", count.min(9)).await;
    }

    assert_eq!(turned_away(rig.start_request("slow", json!({}))).await?, "503 overloaded");
    rig.launch("quick", json!({})).await?;

    rig.probe.reached("quick", 1).await;
    assert_eq!(rig.probe.count("slow"), 9);
    rig.probe.release("slow");
    assert_eq!(rig.statuses("slow").await?, ["done"; 12]);
    Ok(())
}

#[tokio::test]
async fn turns_that_wait_for_children_lend_their_slots_to_those_and_begin_no_more_of_their_kind() -> Result<()>
{
    let desk = chat_agent("desk", async |turn: Turn| {
        turn.resource::<Probe>()?.mark("parent");
        turn.call_agent::<String>("helper", "Go.").await.map(Reply::new)
    });
    let helper = chat_agent("helper", async |turn: Turn| {
        turn.resource::<Probe>()?.hold("child").await;
        Ok(Reply::new("Done."))
    });
    let app = App::new().agent(desk.agents(["helper"])).agent(helper);
    let rig = Rig::with_config(app, "limits = { concurrent_turns = 10, waiting_turns = 3 }").await?;
    for begun in 1..=9 {
        write_all(&rig, "desk", None, &["begins"]).await?;
        rig.probe.reached("child", begun).await;
    }
    write_all(&rig, "desk", None, &["waits"; 3]).await?;

    assert_eq!(turned_away(write(&rig, "desk", None, "too much")).await?, "503 overloaded");
    assert_eq!(rig.probe.count("parent"), 9);
    rig.probe.release("child");
    rig.settle().await?;
    assert_eq!((rig.probe.count("parent"), rig.probe.count("child")), (12, 12));
    assert_eq!(rig.notices().await?.len(), 0);
    Ok(())
}
