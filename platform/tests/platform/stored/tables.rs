//! Looking at a desk's storage from outside.

use std::collections::BTreeMap;

use deskbell_sdk::Result;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, Row};

use crate::support::Rig;

/// Each table's rows, as text in lower case. Bytes are in hex, on both databases.
pub(super) async fn dump(rig: &Rig) -> Result<BTreeMap<String, Vec<String>>> {
    let (mut tables, (folder, postgres)) = (BTreeMap::new(), rig.storage());
    if let Some((url, schema)) = postgres {
        let mut link = PgConnection::connect(url).await?;
        let names =
            sqlx::query_scalar::<_, String>("SELECT tablename::text FROM pg_tables WHERE schemaname = $1");
        for name in names.bind(schema).fetch_all(&mut link).await? {
            let rows = sqlx::query_scalar(AssertSqlSafe(format!(
                "SELECT lower(found::text) FROM {schema}.{name} AS found"
            )));
            tables.insert(name, rows.fetch_all(&mut link).await?);
        }
        return Ok(tables);
    }
    let mut link =
        SqliteConnectOptions::new().filename(folder.join("deskbell.db")).read_only(true).connect().await?;
    let names = "SELECT name, (SELECT group_concat('quote(' || c.name || ')', ' || '','' || ') FROM pragma_table_info(t.name) c)
                 FROM sqlite_schema t WHERE type = 'table' AND name NOT GLOB 'sqlite_*'";
    for table in sqlx::query(names).fetch_all(&mut link).await? {
        let (name, columns): (String, String) = (table.try_get(0)?, table.try_get(1)?);
        let rows = sqlx::query_scalar(AssertSqlSafe(format!("SELECT lower({columns}) FROM {name}")));
        tables.insert(name, rows.fetch_all(&mut link).await?);
    }
    link.close().await?;
    Ok(tables)
}

/// The rows, and the files of the data folder, that have these words.
pub(super) async fn places_of(rig: &Rig, words: &str) -> Result<Vec<String>> {
    let mut places = Vec::new();
    for (table, rows) in dump(rig).await? {
        let found = rows.iter().filter(|row| row.contains(words) || row.contains(&hex::encode(words)));
        places.extend(found.map(|row| format!("{table}: {row:.300}")));
    }
    // Another program reads them, since closing a file here would release SQLite's locks on it.
    let files = std::process::Command::new("grep").args(["-rlaiF", words]).arg(rig.storage().0).output()?;
    assert_ne!(files.status.code(), Some(2));
    places.extend(String::from_utf8(files.stdout)?.lines().map(|file| format!("file: {file}")));
    Ok(places)
}

/// Those of the platform's that have no row, but for those that only a running server fills.
pub(super) async fn empty_tables(rig: &Rig) -> Result<Vec<String>> {
    let empty = dump(rig).await?.into_iter().filter(|(_, rows)| rows.is_empty()).map(|(name, _)| name);
    Ok(empty
        .filter(|name| !["nodes", "posts"].contains(&name.as_str()) && !name.starts_with("search_"))
        .collect())
}
