use super::*;

#[tokio::test]
async fn the_model_is_told_the_policies_only_when_it_asks() -> Result<()> {
    let desk = clinic()?.start().await?;

    use_tool(&desk, "ana", "load_skill", json!({ "skill": "clinic-policies" })).await?;
    let first = desk.model().requests()[0].to_string();
    assert_contains(&first, "clinic-policies: The clinic's rules on fees");
    assert!(!first.contains("15 minutes late"));
    assert_contains(tool_result(&desk), "15 minutes late");

    let fees = json!({ "skill": "clinic-policies", "path": "references/fees.md" });
    use_tool(&desk, "ana", "read_skill_file", fees).await?;
    assert_contains(tool_result(&desk), "60 euros");
    Ok(())
}
