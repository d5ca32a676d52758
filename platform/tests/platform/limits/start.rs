//! What the start checks: the app's names, the configuration and skills.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tempfile::TempDir;

use super::*;

async fn assert_refused(app: App, config: &str, cause: &str) -> Result<()> {
    let error = Rig::with_config(app, config).await.err().ok_or(format!("it started, despite: {cause}"))?;
    assert_has(&error.to_string(), cause);
    Ok(())
}

/// The same sizes, but for one that is just past its limit.
fn one_past<const N: usize>(mut limits: [usize; N], index: usize) -> [usize; N] {
    limits[index] += 1;
    limits
}

fn app_with_names(lengths: [usize; 5]) -> App {
    let [agent, flow, tool, message, shown] = lengths.map(letters);
    let agent = plain_agent(&agent)
        .tools([define_tool(&tool, "Does nothing.", async |_: ToolCall, (): ()| Ok(1))])
        .on(message, add)
        .blocks([block(&shown, async |_: Turn, state: String| Ok(state))]);
    App::new().agent(agent).workflow(workflow(flow, async |_: Run, (): ()| Ok(())))
}

#[tokio::test]
async fn an_id_has_64_letters() -> Result<()> {
    for (index, what) in ["an agent", "a workflow", "a tool", "a message", "a block"].into_iter().enumerate()
    {
        let cause = format!("cannot name {what}: use 1 to 64");
        assert_refused(app_with_names(one_past([64; 5], index)), "", &cause).await?;
    }
    Rig::start(app_with_names([64; 5])).await.map(drop)
}

/// Nothing is posted to it, since nothing happens.
fn webhook(events: usize, secret_sizes: &[usize]) -> String {
    let events: Value = (0..events).map(|number| format!("event-{number}")).collect();
    let secrets: Value =
        secret_sizes.iter().map(|size| format!("whsec_{}", STANDARD.encode(letters(*size)))).collect();
    format!("[webhooks.crm]\nurl = '${{MODEL_URL}}'\nevents = {events}\nsecrets = {secrets}\n")
}

#[tokio::test]
async fn the_configurations_own_values_are_limited() -> Result<()> {
    let widget = |length: usize| format!("{WIDGET}secret = '{}'\n", letters(length));
    for (config, cause) in [
        ("limits.tool_time = '86400001ms'".into(), "expected a time"),
        ("limits.tool_time = '0ms'".into(), "expected a time"),
        (webhook(101, &[24]), "1 to 100 names"),
        (webhook(1, &[24; 9]), "1 to 8 secrets"),
        (webhook(1, &[23]), "24 to 64 bytes"),
        (webhook(1, &[65]), "24 to 64 bytes"),
        (widget(31), "32 characters or more"),
    ] {
        assert_refused(echo(), &config, cause).await?;
    }
    let limits = "limits = { tool_time = '24h', step_time = '1ms', queued_messages = 100000000 }\n";
    let config = format!("{limits}{}{}", webhook(100, &[24, 25, 26, 27, 61, 62, 63, 64]), widget(32));
    Rig::with_config(echo(), &config).await.map(drop)
}

#[tokio::test]
async fn a_secret_is_removed_from_six_characters_on() -> Result<()> {
    let agent = chat_agent("desk", async |_: Turn| Err::<Reply, _>("abcde and uvwxyz".into()));
    let config = "secrets = { SHORT = 'abcde', LONG = 'uvwxyz' }";
    let rig = Rig::with_config(App::new().agent(agent), config).await?;
    assert_has(text(&rig.failure("t", "Hello.").await?.1["message"]), "abcde and [redacted]");
    Ok(())
}

/// Of the other files, `1.md` is as large as can be read, and `2.md` one byte larger.
fn skill([name, description, front, manifest, files]: [usize; 5]) -> Result<(App, TempDir)> {
    let pad = |start: String, size: usize| format!("{start}{}", letters(size - start.len()));
    let front = pad(format!("name: {}\ndescription: {}\nnote: ", letters(name), letters(description)), front);
    let parent = TempDir::new()?;
    let folder = parent.path().join(letters(name));
    std::fs::create_dir(&folder)?;
    std::fs::write(folder.join("SKILL.md"), pad(format!("---\n{front}\n---\n"), manifest))?;
    for number in 1..files {
        let size = if number <= 2 { 199_999 + number } else { 1 };
        std::fs::write(folder.join(format!("{number}.md")), letters(size))?;
    }
    Ok((App::new().agent(model_agent("desk").skills([Skill::folder(folder)])), parent))
}

#[tokio::test]
async fn each_part_of_a_skill_is_limited() -> Result<()> {
    let limits = [64, 1024, 16_000, 200_000, 200];
    let causes = [
        "`name` must be up to 64",
        "`description` must be 1 to 1024",
        "front matter is over 16000 bytes",
        "text of up to 200000 bytes",
        "at most 200 files",
    ];
    for (index, cause) in causes.into_iter().enumerate() {
        let (app, _folder) = skill(one_past(limits, index))?;
        assert_refused(app, "", cause).await?;
    }

    let built_in = Skill::files([("SKILL.md", letters(200_001).as_str())]);
    assert_refused(App::new().agent(model_agent("desk").skills([built_in])), "", causes[3]).await?;

    let (app, _folder) = skill(limits)?;
    let rig = Rig::start(app).await?;
    let file = |path: &str| json!({ "skill": letters(64), "path": path });
    assert_has(&result_of(&rig, "read_skill_file", file("2.md")).await?, "is over 200000 bytes");
    assert_eq!(result_of(&rig, "read_skill_file", file("1.md")).await?.len(), 200_000);
    Ok(())
}
