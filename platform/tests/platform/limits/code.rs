//! What an author's code does in turns, runs and steps. `excess` is 0 at a limit, and 1 just past it.

use super::*;

/// `ok`, or the error after its kind.
fn outcome<T>(result: Result<T>) -> String {
    result.map_or_else(|error| format!("{error:?}"), |_| "ok".into())
}

/// With no excess all must have worked, and otherwise each must have failed with its cause.
#[track_caller]
fn assert_outcomes(outcomes: &Value, excess: usize, causes: &[&str]) {
    assert_eq!(outcomes.as_array().map(Vec::len), Some(causes.len()), "{outcomes}");
    for (index, cause) in causes.iter().enumerate() {
        match excess {
            0 => assert_eq!(outcomes[index], "ok", "at the limit of: {cause}"),
            _ => assert_has(text(&outcomes[index]), cause),
        }
    }
}

fn file(size: usize) -> File {
    File::new("a.txt", "text/plain", letters(size))
}

#[tokio::test]
async fn a_turns_names_values_and_pins_are_limited() -> Result<()> {
    async fn attempt(turn: Turn, excess: usize) -> Result<[String; 6]> {
        let (id, key, value) = (letters(64 + excess), letters(256 + excess), json_of(VALUE_BYTES + excess));
        let (state, context) = (turn.state(), turn.context());
        for number in 1..20 + excess {
            context.pin(number.to_string(), "Be brief.").await?;
        }
        Ok([
            outcome(state.set(&key, &1).await),
            outcome(state.set("key", &value).await),
            outcome(turn.publish(&id, &1).await),
            outcome(turn.publish("news", &value).await),
            outcome(context.pin("last", "Be brief.").await),
            outcome(context.unpin(&id).await),
        ])
    }
    let rig = Rig::with_config(App::new().agent(plain_agent("desk").on("attempt", attempt)), SMALL).await?;
    let causes = [
        "Invalid: a key must be 1 to 256 bytes",
        "Limit: the value for `key` is 2001 bytes",
        "cannot name an event: use 1 to 64",
        "Limit: the event's data is 2001 bytes",
        "the thread has 20 pins already",
        "cannot name a pin: use 1 to 64",
    ];
    for (thread, excess) in [("at", 0), ("past", 1)] {
        rig.open_thread("desk", thread).await?;
        assert_outcomes(&output(rig.named(thread, "attempt", json!(excess))).await?, excess, &causes);
    }
    Ok(())
}

#[tokio::test]
async fn a_turn_changes_10_000_keys_and_a_list_gives_as_many() -> Result<()> {
    async fn fill(turn: Turn, last: usize) -> Result<String> {
        let state = turn.state();
        for number in 0..last {
            state.set(&number.to_string(), &1).await?;
        }
        Ok(outcome(state.set("one more", &1).await))
    }
    async fn count(turn: Turn, (): ()) -> Result<usize> {
        Ok(turn.state().list::<u8>("").await?.len())
    }
    let rig = Rig::start(App::new().agent(plain_agent("desk").on("fill", fill).on("count", count))).await?;
    rig.open_thread("desk", "t").await?;

    let refused = output(rig.named("t", "fill", json!(10_000))).await?;
    assert_eq!(refused, "Limit: at most 10000 keys can be changed at once");
    assert_eq!(output(rig.named("t", "count", Value::Null)).await?, 10_000);
    assert_eq!(output(rig.named("t", "fill", json!(0))).await?, "ok");
    assert_has(&detail(500, rig.named("t", "count", Value::Null)).await?, "more than 10000 keys");
    Ok(())
}

#[tokio::test]
async fn a_reply_has_ten_files_of_file_bytes_each() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        let (count, size): (usize, usize) = serde_json::from_str(turn.input().text())?;
        Ok(vec![file(size); count].into_iter().fold(Reply::new("Here."), Reply::attach))
    });
    let rig = Rig::with_config(App::new().agent(agent), SMALL).await?;
    let refused = (500, "at most 10 files, of 1 to 100 bytes each");

    assert_limit(10, refused, |count| rig.message("t", &format!("[{count}, {FILE_BYTES}]"))).await?;
    assert_limit(FILE_BYTES, refused, |size| rig.message("t", &format!("[1, {size}]"))).await
}

/// Runs `main` in a thread with each excess, and lets its questions time out.
async fn assert_runs<O>(main: Workflow<usize, O>, causes: &[&str]) -> Result<()> {
    let rig = Rig::with_config(echo().workflow(main), SMALL).await?;
    rig.open_thread("desk", "t").await?;
    for excess in [0, 1] {
        let id = rig.launch("main", json!({ "thread_id": "t", "input": excess })).await?;
        rig.advance(HOUR).await?;
        assert_outcomes(&rig.run(&id).await?["output"], excess, causes);
    }
    Ok(())
}

#[tokio::test]
async fn a_steps_name_result_notices_and_additions_are_limited() -> Result<()> {
    let main = workflow("main", async |run: Run, excess: usize| {
        let named = run.step(letters(256 + excess), async |_| Ok(())).await;
        let result = run.step("result", async move |_| Ok(json_of(VALUE_BYTES + excess))).await;
        let notices = run.step("notices", async move |step| {
            for _ in 0..100 + excess {
                step.notify_staff(Severity::Info, "Look.")?;
            }
            Ok(())
        });
        let notices = notices.await;
        let additions = run.step("additions", async move |step| {
            for _ in 0..100 + excess {
                step.context().activity("News.").await?;
            }
            Ok(())
        });
        Ok([outcome(named), outcome(result), outcome(notices), outcome(additions.await)])
    });
    let causes = [
        "an operation's name must be 1 to 256 bytes",
        OVER_VALUE_BYTES,
        "a step makes at most 100 notices",
        "a step adds at most 100 things",
    ];
    assert_runs(main, &causes).await
}

#[tokio::test]
async fn the_files_templates_and_choices_of_what_a_run_says_are_limited() -> Result<()> {
    fn numbers(count: usize) -> Vec<String> {
        (1..=count).map(|number| number.to_string()).collect()
    }
    fn with_files(say: Say, count: usize, size: usize) -> Say {
        vec![file(size); count].into_iter().fold(say, Say::attach)
    }
    fn with_template(say: Say, count: usize, length: usize) -> Say {
        let (names, value) = (numbers(count), "é".repeat(length));
        say.template("news", names.iter().map(|name| (name.as_str(), value.as_str())))
    }
    let main = workflow("main", async |run: Run, excess: usize| {
        Ok([
            outcome(with_files(run.say("files", "Here."), 10 + excess, 1).await),
            outcome(with_files(run.say("file", "Here."), 1, FILE_BYTES + excess).await),
            outcome(with_template(run.say("parameters", "Here."), 20 + excess, 1).await),
            outcome(with_template(run.say("parameter", "Here."), 1, 1024 + excess).await),
            outcome(run.ask("choices", "Which?", MINUTE).choices(numbers(20 + excess)).await),
            outcome(run.ask("choice", "Which?", MINUTE).choices([letters(256 + excess)]).await),
        ])
    });
    let causes = [
        "at most 10 files",
        "of 1 to 100 bytes each",
        "at most 20 parameters",
        "of 1 to 1024 characters each",
        "at most 20 choices",
        "a choice must be 1 to 256 bytes",
    ];
    assert_runs(main, &causes).await
}

#[tokio::test]
async fn a_run_has_10_000_operations() -> Result<()> {
    let main = workflow("main", async |run: Run, excess: usize| {
        for number in 1..10_000 + excess {
            // It is refused for being empty, and so counts with no commit.
            let _ = run.say(number.to_string(), "").await;
        }
        Ok([outcome(quick_step(&run, "last").await)])
    });
    assert_runs(main, &["Limit: a run has at most 10000 operations"]).await
}
