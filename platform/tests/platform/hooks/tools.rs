//! What stands between a model's call and its tool.

use super::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Note {
    #[schemars(length(min = 4, max = 12))]
    text: String,
}

/// Marks `noted ` and its text, and gives that back.
fn note() -> Tool {
    define_tool("note", "Notes.", async |call: ToolCall, note: Note| {
        call.resource::<Probe>()?.mark(format!("noted {}", note.text));
        Ok(note.text)
    })
}

/// Gives the results of one call for each text.
async fn results(rig: &Rig, texts: &[&str]) -> Result<Vec<String>> {
    let calls: Vec<_> = texts.iter().map(|text| ("note", json!({ "text": text }))).collect();
    rig.model().responds(ScriptedModel::calls_response(&calls));
    rig.ask("t", "Go.").await.map(|_| rig.last_results())
}

#[tokio::test]
async fn arguments_are_changed_or_refused_and_must_then_fit() -> Result<()> {
    let rig = start(model_agent("desk").tools([note()]).hook(screening!(BeforeTool, arguments)), "").await?;

    let results = results(&rig, &["a secret", "forbidden", "broken", "secret"]).await?;

    for (result, part) in results.iter().zip(["a ***", "Not that.", "the guard is down", "does not fit"]) {
        assert_has(result, part);
    }
    assert_eq!(rig.probe.marks("noted "), ["a ***"]);
    Ok(())
}

#[tokio::test]
async fn a_result_is_changed_or_refused_before_it_is_recorded() -> Result<()> {
    let rig = start(model_agent("desk").tools([note()]).hook(screening!(AfterTool, result)), "").await?;

    let results = results(&rig, &["a secret", "forbidden"]).await?;

    assert_eq!(results[0], "a ***");
    assert_has(&results[1], "Not that.");
    let recorded = rig.published("t", "tool.done").await?.to_string();
    assert!(!recorded.contains("secret") && !recorded.contains("forbidden"), "{recorded}");
    Ok(())
}

#[tokio::test]
async fn an_approved_call_runs_with_the_arguments_that_staff_saw() -> Result<()> {
    let lengthen = async |_: Turn, mut point: BeforeTool| {
        point.arguments = point.arguments.replace("word", "word!");
        Ok(point)
    };
    let rig =
        start(model_agent("desk").tools([note().approval(Approver::Staff, DAY)]).hook(lengthen), "").await?;
    results(&rig, &["word"]).await?;

    let approval = rig.list("/v1/approvals").await?.remove(0);
    send(rig.post(&format!("/v1/approvals/{}", text(&approval["id"]))).json(&json!({ "approve": true })))
        .await?;
    rig.settle().await?;

    assert_has(&approval.to_string(), "word!");
    assert_eq!(rig.probe.marks("noted "), ["word!"]);
    Ok(())
}

#[tokio::test]
async fn arguments_that_break_the_schema_reach_neither_the_tool_nor_staff() -> Result<()> {
    for tool in [note(), note().approval(Approver::Staff, DAY)] {
        let rig = start(model_agent("desk").tools([tool]), "").await?;

        for result in results(&rig, &["no", "far too long for it"]).await? {
            assert_has(&result, "at /text");
        }
        assert_eq!(rig.probe.marks("noted "), [""; 0]);
        assert!(rig.list("/v1/approvals").await?.is_empty());
    }
    Ok(())
}
