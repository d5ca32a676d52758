//! What each version has stored opens, whole, and carries on. `CONTRIBUTING.md` says how to save a version's pair.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use deskbell_migrations::MIGRATIONS;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection};

use super::tables::empty_tables;
use super::*;

/// What a dump calls its schema.
const SCHEMA: &str = "saved_schema";

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/saved")
}

fn extension(rig: &Rig) -> &'static str {
    if rig.storage().1.is_some() { "sql" } else { "db" }
}

/// It has stopped as in a crash. With it goes the user's export, by which to tell later that nothing is missing.
async fn save(file: &Path) -> Result<()> {
    let mut rig = full_desk(app(), &[ANA]).await?;
    assert_eq!(empty_tables(&rig).await?, [""; 0]);
    let export = ok(rig.get(&format!("/v1/users/{}/export", ANA.id(&rig).await?))).await?;
    std::fs::write(file.with_added_extension("json"), export.to_string())?;
    rig.crash().await?;
    let (data_dir, postgres) = rig.storage();
    let Some((url, schema)) = postgres else {
        let mut link = SqliteConnectOptions::new().filename(data_dir.join("deskbell.db")).connect().await?;
        sqlx::query("VACUUM INTO $1").bind(file.to_str()).execute(&mut link).await?;
        return Ok(link.close().await?);
    };
    let options = ["--inserts", "--no-owner", "--no-privileges", "--schema", schema, url];
    let dump = String::from_utf8(std::process::Command::new("pg_dump").args(options).output()?.stdout)?;
    let lines =
        dump.lines().filter(|line| !line.is_empty() && !line.starts_with("--") && !line.starts_with('\\'));
    Ok(std::fs::write(file, lines.map(|line| line.replace(schema, SCHEMA) + "\n").collect::<String>())?)
}

async fn open(file: &Path) -> Result<Rig> {
    let mut rig = empty_desk(app()).await?;
    rig.crash().await?;
    match rig.storage() {
        (_, Some((url, schema))) => {
            let dump = std::fs::read_to_string(file)?.replace(SCHEMA, schema);
            let sql = AssertSqlSafe(format!("DROP SCHEMA {schema} CASCADE; {dump}"));
            sqlx::raw_sql(sql).execute(&mut PgConnection::connect(url).await?).await?;
        }
        (data_dir, None) => {
            std::fs::remove_dir_all(data_dir)?;
            std::fs::create_dir(data_dir)?;
            std::fs::copy(file, data_dir.join("deskbell.db"))?;
        }
    }
    rig.set_time(rig.now() + 3 * DAY + HOUR);
    rig.restart().await.map(|()| rig)
}

/// Whether `now` has all that `then` had. It may have more.
fn has_all(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => then.iter().all(|(key, then)| has_all(&now[key], then)),
        (Value::Array(now), Value::Array(then)) => {
            then.iter().all(|then| now.iter().any(|now| has_all(now, then)))
        }
        _ => now == then,
    }
}

async fn carry_on(file: &Path) -> Result<()> {
    let (rig, word) = (open(file).await?, ANA.word);
    rig.probe.reached(word, 1).await;
    let then: Value = serde_json::from_slice(&std::fs::read(file.with_added_extension("json"))?)?;
    let now = ok(rig.get(&format!("/v1/users/{}/export", ANA.id(&rig).await?))).await?;
    for (name, section) in then.as_object().ok_or("an object")? {
        assert!(has_all(&now[name], section), "{name} was {section}, and is {}", now[name]);
    }

    rig.probe.release(word);
    let busy = ["user: hold", "assistant: re:", "assistant: Hello,", "user: queued", "assistant: re:"];
    let transcript = rig.transcript(&ANA.thread("busy")).await?;
    assert_eq!(
        transcript.iter().map(|line| line.trim_end_matches('.')).collect::<Vec<_>>(),
        busy.map(|start| format!("{start} {word}"))
    );

    let answer = ok(rig.chat_request(json!({ "thread_id": ANA.thread("web"), "message": "Yes" }))).await?;
    rig.settle().await?;
    assert_eq!(
        rig.transcript(&ANA.thread("web"))
            .await?
            .iter()
            .filter(|line| line.ends_with(&format!("Yes {word}")))
            .count(),
        1,
        "{answer}"
    );
    rig.model().says("Refunded.");
    let approval = rig.list("/v1/approvals").await?.remove(0);
    rig.desk_post(&format!("/v1/approvals/{}", text(&approval["id"])), json!({ "approve": true })).await?;
    rig.desk_post(&format!("/v1/threads/{}/handback", ANA.thread("taken")), json!({})).await?;
    rig.settle().await?;
    assert_eq!(rig.probe.marks("refunded "), [word]);
    assert_eq!(rig.list(&format!("/v1/threads/{}/turns", ANA.thread("taken"))).await?.len(), 2);

    rig.meta().write(ANA.phone, &format!("recall {word}")).await?;
    rig.meta().write(OPTED_OUT, "hello there").await?;
    rig.leap(MONTH).await?;
    rig.meta().write(ANA.phone, "hello again").await?;
    rig.settle().await?;
    let received = rig.meta().received(ANA.phone).into_iter().filter(|message| message.template.is_none());
    let expected =
        [format!("Soon, {word}."), format!("Some(\"{word}\")"), format!("Now, {word}."), "re: again".into()];
    assert_eq!(received.map(|message| message.text).collect::<Vec<_>>(), expected);
    assert_eq!(rig.meta().received(OPTED_OUT).len(), 0);

    rig.desk_post("/v1/sessions", json!({ "email": "lee@clinic.example", "password": PASSWORD })).await?;
    let snapshot = rig.list(&format!("/v1/threads/{}/snapshots", ANA.thread("web"))).await?.remove(0);
    let fork = rig.desk_post(&format!("/v1/snapshots/{}/fork", text(&snapshot["id"])), json!({})).await?;
    assert_eq!(rig.state(text(&fork["id"])).await?["word"], word);
    assert!(rig.found(word).await?.contains(&ANA.thread("web")));
    assert_eq!(rig.list("/v1/runs?status=failed").await?, [Value::Null; 0]);
    Ok(())
}

#[tokio::test]
async fn what_every_version_has_stored_carries_on() -> Result<()> {
    let (extension, latest) = (extension(&Rig::start(App::new()).await?), MIGRATIONS.len());
    let own = folder().join(format!("{latest}.{extension}"));
    if !own.exists() && std::env::var_os("DESKBELL_RECORD").is_some() {
        save(&own).await?;
    }
    assert!(own.exists(), "schema version {latest} has no saved database: run this with DESKBELL_RECORD=1");

    for entry in folder().read_dir()? {
        let file = entry?.path();
        if file.extension().is_some_and(|found| found == extension) {
            carry_on(&file).await.map_err(|error| format!("{}: {error}", file.display()))?;
        }
    }
    Ok(())
}

/// Each as `event.field`.
fn fields_of_events(export: &Value) -> BTreeSet<String> {
    let fields = |event: &Value| -> Vec<String> {
        let names = event["data"].as_object().into_iter().flat_map(|data| data.keys());
        names.map(|field| format!("{}.{field}", text(&event["name"]))).collect()
    };
    export["events"].as_array().into_iter().flatten().flat_map(fields).collect()
}

#[tokio::test]
async fn new_events_have_every_field_that_the_saved_ones_have() -> Result<()> {
    let rig = full_desk(app(), &[ANA]).await?;
    let now = fields_of_events(&ok(rig.get(&format!("/v1/users/{}/export", ANA.id(&rig).await?))).await?);
    for entry in folder().read_dir()? {
        let file = entry?.path();
        if file.extension().is_some_and(|found| found == "json") {
            let then = fields_of_events(&serde_json::from_slice(&std::fs::read(&file)?)?);
            assert!(then.contains("tool.done.result"), "{then:?}");
            assert_eq!(then.difference(&now).collect::<Vec<_>>(), [""; 0], "{}", file.display());
        }
    }
    Ok(())
}
