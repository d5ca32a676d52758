//! Folders in the Agent Skills format.

use deskbell_sdk::*;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const RETURNS: &str = "---\nname: returns\ndescription: >\n  How goods\n  come back.\nmetadata:\n  by: ana\n---\n\nWithin 30 days.\n---\nUnopened.\n";

fn folder(files: &[(&str, &[u8])]) -> Result<TempDir> {
    let folder = TempDir::new()?;
    for (path, content) in files {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().ok_or("no folder")?)?;
        std::fs::write(path, content)?;
    }
    Ok(folder)
}

async fn desk(folder: &TempDir, keys: &str) -> Result<Rig> {
    let config =
        format!("[agents.desk]\ninstructions = 'Help.'\nskills = ['{}']\n{keys}", folder.path().display());
    Rig::with_config(App::new(), &config).await
}

async fn result_of(rig: &Rig, tool: &str, arguments: Value) -> Result<String> {
    rig.model().calls(tool, arguments).says("Done.");
    rig.ask("t", "Please.").await?;
    Ok(rig.last_results().pop().ok_or("there is no result")?)
}

async fn read(rig: &Rig, path: &str) -> Result<String> {
    result_of(rig, "read_skill_file", json!({ "skill": "returns", "path": path })).await
}

#[tokio::test]
async fn the_model_sees_names_and_descriptions_and_loads_the_rest() -> Result<()> {
    let folder = folder(&[
        ("returns/SKILL.md", RETURNS.as_bytes()),
        ("returns/references/form.md", b"Form B7."),
        ("returns/assets/logo.png", PNG),
        ("hours/SKILL.md", b"---\nname: hours\ndescription: When we open.\n---\nAt nine."),
        ("README.md", b"Not a skill."),
    ])?;
    let rig = desk(&folder, "").await?;

    assert_eq!(
        result_of(&rig, "load_skill", json!({ "skill": "returns" })).await?,
        "Within 30 days.\n---\nUnopened.\n\nIts files, which can be read and not run: assets/logo.png, references/form.md"
    );
    let first = rig.model().requests()[0].to_string();
    assert!(first.contains(r"- hours: When we open.\n- returns: How goods come back."), "{first}");
    assert!(["30 days", "At nine", "form.md"].iter().all(|later| !first.contains(later)), "{first}");
    assert!(!rig.last_request().to_string().contains("Form B7."));
    assert_eq!(read(&rig, "./references/form.md").await?, "Form B7.");
    assert!(read(&rig, "assets/logo.png").await?.contains("is not text"));
    assert!(result_of(&rig, "load_skill", json!({ "skill": "refunds" })).await?.contains("does not fit"));
    Ok(())
}

#[tokio::test]
async fn nothing_is_read_from_outside_the_folder() -> Result<()> {
    let folder = folder(&[
        ("returns/SKILL.md", RETURNS.as_bytes()),
        ("returns/form.md", b"Form B7."),
        ("returns/.env", b"private"),
        ("notes.txt", b"private"),
    ])?;
    let (rig, notes) = (desk(&folder, "").await?, folder.path().join("notes.txt"));

    for path in
        ["../notes.txt", "form.md/../../notes.txt", r"..\notes.txt", ".env", "", &notes.display().to_string()]
    {
        assert!(
            read(&rig, path).await?.ends_with("the skill has no such file; its files are: form.md"),
            "{path}"
        );
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(notes, folder.path().join("returns/link.md"))?;
        let error = desk(&folder, "").await.err().ok_or("it starts")?.to_string();
        assert!(error.ends_with("returns/link.md: this link leads out of the skill's folder"), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn a_built_in_tool_can_be_switched_off() -> Result<()> {
    let folder = folder(&[("returns/SKILL.md", RETURNS.as_bytes()), ("returns/form.md", b"Form B7.")])?;
    let rig = desk(&folder, "without_tools = ['read_skill_file']").await?;

    assert!(read(&rig, "form.md").await?.contains("Unknown tool"));
    assert!(!rig.last_request()["tools"].to_string().contains("read_skill_file"));
    Ok(())
}

#[tokio::test]
async fn a_skill_reads_the_same_however_it_was_saved() -> Result<()> {
    for saved in [
        format!("\u{FEFF}{}", RETURNS.replace('\n', "\r\n")),
        RETURNS.replace('\n', "\r"),
        format!("\n\n{}", RETURNS.replacen("---", "--- ", 2)),
    ] {
        let folder = folder(&[("returns/SKILL.md", saved.as_bytes())])?;
        let agent = chat_agent("desk", async |turn: Turn| turn.submit(turn.messages()).await);
        for skill in
            [Skill::folder(folder.path().join("returns")), Skill::files([("SKILL.md", saved.as_str())])]
        {
            let rig = Rig::start(App::new().agent(agent.clone().skills([skill]))).await?;
            let body = result_of(&rig, "load_skill", json!({ "skill": "returns" })).await?;
            assert_eq!(body, "Within 30 days.\n---\nUnopened.");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_broken_skill_stops_the_start_and_names_its_file() -> Result<()> {
    let front = |keys: &str| format!("---\n{keys}\n---\nText.").into_bytes();
    for (manifest, cause) in [
        (b"Text.".to_vec(), "it must start with YAML front matter"),
        (b"---\nname: returns".to_vec(), "it must start with YAML front matter"),
        (b"---\nname: caf\xe9".to_vec(), "it must be UTF-8 text"),
        (front("name: returns\ndescription: Use when: goods come back"), "its front matter is not YAML"),
        (front("name: &a returns\ndescription: *a"), "its front matter has a YAML alias"),
        (front("name:\u{A0}returns"), "it needs a `name` that is text; it has a no-break space"),
        (front("- returns"), "it needs a `name`"),
        (front("name: returns"), "it needs a `description`"),
        (front("name: returns\ndescription: ''"), "its `description` must be 1 to 1024"),
        (
            front(&format!("name: returns\ndescription: {}", "a".repeat(1025))),
            "its `description` must be 1 to 1024",
        ),
        (front("name: Returns\ndescription: A."), "its `name` must be up to 64 lowercase"),
        (front("name: re--turns\ndescription: A."), "its `name` must be up to 64 lowercase"),
        (front("name: refunds\ndescription: A."), "its `name` is `refunds`, and must be its folder's"),
        (Vec::new(), "it is missing"),
    ] {
        let folder = folder(&[(
            if manifest.is_empty() { "returns/notes.md" } else { "returns/SKILL.md" },
            &manifest,
        )])?;
        let error = desk(&folder, "").await.err().ok_or(cause)?.to_string();
        let file = folder.path().join("returns").join("SKILL.md");
        assert!(error.contains(&format!("{}: {cause}", file.display())), "{error}");
    }
    Ok(())
}
