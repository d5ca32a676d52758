//! Hooks on what goes to a model, on its answers, and on the reply.

use super::*;

#[tokio::test]
async fn a_request_is_changed_for_that_request_only_or_refused() -> Result<()> {
    let hook = async |_: Turn, mut point: BeforeModel| {
        let mut last = point.messages.pop().map(|last| last.content().to_owned()).unwrap_or_default();
        screen(&mut last)?;
        point.messages.push(Message::user(last));
        point.instructions = Some("Be brief.".into());
        Ok(point)
    };
    let rig = start(model_agent("desk").tools([quick_tool("look")]).hook(hook), "").await?;
    rig.model_calls(&["look"]);

    rig.ask("t", "A secret.").await?;
    assert_never_told(&rig, "secret");
    assert_has(&rig.last_prompt()[0], "Be brief.");
    assert_eq!(rig.last_results(), ["look done"]);

    assert_eq!(rig.ask("u", "The forbidden.").await?, "Not that.");
    rig.ask("t", "Again.").await?;
    assert_eq!(told(&rig.last_request())[0].words, "A secret.");
    assert_eq!(rig.model().requests().len(), 3);
    Ok(())
}

#[tokio::test]
async fn an_answer_or_a_reply_is_changed_or_refused_and_never_streamed_first() -> Result<()> {
    let agent = model_agent("desk");
    for agent in [agent.clone().hook(screening!(AfterModel, text)), agent.hook(screening!(AfterTurn, text))] {
        let rig = start(agent, "").await?;
        rig.open_thread("desk", "t").await?;
        let mut follower = rig.follow("t").await?;
        for (answer, end) in
            [("A secret.", "turn.done"), ("The forbidden.", "turn.refused"), ("The broken.", "turn.failed")]
        {
            rig.model().says(answer);
            let events =
                [Events::open(rig.message("t", "Go.")).await?.rest().await?, follower.until(end).await?]
                    .concat();
            assert_eq!(streamed_text(&events), "");
            assert!(!json!(events).to_string().contains(answer));
        }
        rig.ask("t", "Again.").await?;

        let replies: Vec<_> = rig.transcript("t").await?.into_iter().skip(1).step_by(2).collect();
        assert_eq!(replies, ["assistant: A ***.", "assistant: Not that.", TURN_FAILED, "assistant: Noted."]);
        assert_never_told(&rig, "secret");
        assert_never_told(&rig, "forbidden");
    }
    Ok(())
}

#[tokio::test]
async fn a_refused_answer_runs_none_of_its_calls() -> Result<()> {
    let hook = async |_: Turn, point: AfterModel| match point.tools == ["look"] {
        true => Err(Error::refusal("No looking.")),
        false => Ok(point),
    };
    let rig = start(model_agent("desk").tools([quick_tool("look")]).hook(hook), "").await?;
    rig.model_calls(&["look"]);

    assert_eq!(rig.ask("t", "Go.").await?, "No looking.");
    assert_eq!(rig.probe.count("look"), 0);
    Ok(())
}

#[tokio::test]
async fn a_summary_is_changed_or_left_out_before_and_after() -> Result<()> {
    let agent = model_agent("desk");
    for agent in
        [agent.clone().hook(screening!(BeforeContext, text)), agent.hook(screening!(AfterContext, text))]
    {
        let rig = start(agent, "limits.history_messages = 8\nmodels.summary.id = 'scripted/brief'").await?;
        for (thread, summary, kept) in
            [("t", "A secret.", "A ***."), ("u", "The forbidden.", "It is withheld.")]
        {
            rig.model().otherwise(move |_, request| async move {
                ScriptedModel::text_response(if request["model"] == "brief" { summary } else { "Noted." })
            });
            for _ in 0..7 {
                rig.ask(thread, "Hello.").await?;
            }
            assert_eq!(rig.published(thread, "summary").await?[0]["text"], kept);
            assert_has(&rig.last_request().to_string(), kept);
            assert_never_told(&rig, summary);
        }
    }
    Ok(())
}
