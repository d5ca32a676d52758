//! Seeded scripts of operations, each crashed before and after every one of its writes.
//!
//! `DESKBELL_TEST_SEED` picks other scripts.

use std::time::{Duration, SystemTime};

use deskbell_sdk::*;
use reqwest::RequestBuilder;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::*;

/// A script's cost grows with the square of its length.
const PARTS_PER_SCRIPT: usize = 2;
const CRASH_POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, Serialize, Deserialize, schemars::JsonSchema)]
enum Part {
    Step,
    ParallelSteps,
    Sleep,
    Signal,
    EarlySignal,
    Ask,
    RaceToSignal,
    RaceToTimer,
    Child,
    Wake,
}

/// What the outside does. Each act can be repeated after a crash, as a careful client would.
enum Act {
    Start(Vec<Part>),
    Answer(String),
    Signal(String),
    PassAnHour,
}

/// A step's records commit with its result, so one that finds its own record had already finished.
fn step_once(run: &Run, name: String) -> RunStep<'static, ()> {
    run.step(name, async |step| {
        if step.records().get::<bool>(step.idempotency_key()).await?.is_some() {
            step.resource::<Probe>()?.mark(format!("again {}", step.idempotency_key()));
        }
        step.records().set(step.idempotency_key(), &true).await
    })
}

fn child() -> Workflow<String, String> {
    workflow("child", async |run: Run, word: String| step_once(&run, "work".into()).await.map(|()| word))
}

/// Gives `word`, unless something was lost or came twice.
async fn play(run: &Run, part: Part, word: String) -> Result<Option<String>> {
    let name = |suffix: &str| format!("{word}/{suffix}");
    let signal = |suffix, timeout| run.signal::<String>("word", timeout).named(name(suffix));
    let nap = async || run.sleep(name("nap"), HOUR).await.map(|()| Some(word.clone()));
    match part {
        Part::Step => step_once(run, name("step")).await?,
        Part::ParallelSteps => {
            tokio::try_join!(step_once(run, name("left")), step_once(run, name("right")))?;
        }
        Part::Wake => run.wake(name("wake"), &word).await?,
        Part::Sleep => return nap().await,
        Part::Signal => return signal("signal", DAY).await,
        Part::EarlySignal => {
            nap().await?;
            let first = signal("first", Duration::ZERO).await?;
            return Ok(first.xor(signal("second", Duration::ZERO).await?));
        }
        Part::Ask => return run.ask(name("ask"), name("?"), DAY).await,
        Part::RaceToSignal => {
            let question = run.ask(name("ask"), name("?"), DAY);
            return run.race(name("race")).or(question).or(signal("signal", DAY)).await;
        }
        Part::RaceToTimer => return run.race(name("race")).or(signal("signal", DAY)).or(nap()).await,
        Part::Child => return run.call(name("child"), child(), word.clone()).await.map(Some),
    }
    Ok(Some(word))
}

fn scripted() -> Workflow<Vec<Part>> {
    workflow("scripted", async |run: Run, script: Vec<Part>| {
        for (index, part) in script.into_iter().enumerate() {
            let result = play(&run, part, format!("w{index}")).await?;
            run.say(format!("say {index}"), format!("got {}", result.unwrap_or_default())).await?;
        }
        Ok(())
    })
}

fn app() -> App {
    let agent = chat_agent("desk", async |turn: Turn| {
        Ok(Reply::new(format!("woken by {}", turn.input().data::<Option<String>>()?.unwrap_or_default())))
    });
    App::new().agent(agent).workflow(scripted()).workflow(child())
}

/// The acts that take `script` to its end, and all that it must add to the thread.
fn plan(script: &[Part]) -> (Vec<Act>, Vec<String>) {
    let (mut acts, mut lines) = (vec![Act::Start(script.to_vec())], Vec::new());
    for (index, part) in script.iter().enumerate() {
        let word = format!("w{index}");
        lines.push(format!("assistant: got {word}"));
        match part {
            Part::Step | Part::ParallelSteps | Part::Child => {}
            Part::Wake => lines.push(format!("assistant: woken by {word}")),
            Part::Sleep | Part::RaceToTimer => acts.push(Act::PassAnHour),
            Part::Signal => acts.push(Act::Signal(word)),
            Part::EarlySignal => acts.extend([Act::Signal(word), Act::PassAnHour]),
            Part::Ask => {
                lines.extend([format!("assistant: {word}/?"), format!("user: {word}")]);
                acts.push(Act::Answer(word));
            }
            Part::RaceToSignal => {
                lines.push(format!("assistant: {word}/?"));
                acts.push(Act::Signal(word));
            }
        }
    }
    lines.sort();
    (acts, lines)
}

/// A frozen server never answers, but `settle` notices the crash.
async fn deliver(rig: &Rig, request: RequestBuilder, key: String) -> Result<()> {
    let crash = async {
        loop {
            tokio::time::sleep(CRASH_POLL).await;
            rig.settle().await?;
        }
    };
    tokio::select! {
        answer = send(request.header("idempotency-key", key).header("prefer", "respond-async")) => {
            let (status, body) = answer?;
            assert_eq!(status, 202, "{body}");
            Ok(())
        }
        crashed = crash => crashed,
    }
}

async fn perform(rig: &Rig, key: &str, act: &Act, began: SystemTime) -> Result<()> {
    match act {
        Act::Start(script) => {
            let body = json!({ "input": script, "key": key, "thread_id": "t" });
            deliver(rig, rig.start_request("scripted", body), key.into()).await?;
        }
        Act::Answer(word) => deliver(rig, rig.message("t", word), format!("{key}/{word}")).await?,
        Act::Signal(word) => {
            let runs = rig.list(&format!("/v1/runs?key={key}")).await?;
            let request = rig.run_request(text(&runs[0]["id"]), "signals/word").json(word);
            deliver(rig, request, word.clone()).await?;
        }
        Act::PassAnHour => rig.advance((began + HOUR).duration_since(rig.now()).unwrap_or_default()).await?,
    }
    rig.settle().await
}

/// Plays `script` as a new run, and tells whether it got as far as the crash at `point`.
async fn survives(rig: &mut Rig, script: &[Part], point: usize) -> Result<bool> {
    let (key, (acts, expected), mut has_crashed) = (point.to_string(), plan(script), false);
    let last_event = ok(rig.get("/v1/threads/t")).await?["last_event"].take();
    rig.crash_at(point)?;
    for act in &acts {
        let began = rig.now();
        if let Err(error) = perform(rig, &key, act, began).await {
            assert_eq!(error.to_string(), "the desk has crashed");
            rig.crash_and_restart().await?;
            has_crashed = true;
            perform(rig, &key, act, began).await?;
        }
    }

    let case = format!("{script:?}, crashed at {point}");
    assert_eq!(rig.probe.marks("again "), [""; 0], "{case}");
    let messages = rig.list(&format!("/v1/threads/t/messages?after={last_event}")).await?;
    // An answer gets a bare thanks when its run is slow.
    let kept = messages.iter().filter(|message| message["content"] != "Thank you.");
    let mut lines: Vec<_> =
        kept.map(|message| format!("{}: {}", text(&message["role"]), text(&message["content"]))).collect();
    lines.sort();
    assert_eq!(lines, expected, "{case}");
    assert_eq!(column(&rig.list(&format!("/v1/runs?key={key}")).await?, "status"), json!(["done"]), "{case}");
    Ok(has_crashed)
}

async fn crash_everywhere(script: &[Part]) -> Result<()> {
    let (mut rig, mut point) = (Rig::start(app()).await?, 0);
    rig.ask("t", "Hello.").await?;
    while survives(&mut rig, script, point).await? {
        point += 1;
    }
    assert!(point > 10, "{script:?} was crashed at only {point} points");
    let calls = script.iter().filter(|part| matches!(part, Part::Child)).count();
    assert_eq!(rig.list("/v1/runs?workflow=child").await?.len(), calls * (point + 1), "{script:?}");
    Ok(())
}

#[tokio::test]
async fn a_crash_at_any_write_repeats_no_finished_step_and_loses_no_signal_answer_or_timer() -> Result<()> {
    use Part::*;
    let seed = std::env::var("DESKBELL_TEST_SEED").map_or(Ok(1), |seed| seed.parse())?;
    let mut parts =
        [Step, ParallelSteps, Sleep, Signal, EarlySignal, Ask, RaceToSignal, RaceToTimer, Child, Wake];
    fastrand::Rng::with_seed(seed).shuffle(&mut parts);

    futures_util::future::try_join_all(parts.chunks(PARTS_PER_SCRIPT).map(crash_everywhere)).await.map(drop)
}
