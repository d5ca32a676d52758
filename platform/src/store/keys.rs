//! The API keys that admins have made. Only their hashes are stored.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use super::connection::{Row, args};
use super::{Connection, Page, Result};
use crate::clock::Timestamp;

#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct StoredKey {
    pub(crate) id: String,
    pub(crate) name: String,
    #[schemars(with = "Vec<String>")]
    pub(crate) scopes: Box<RawValue>,
    pub(crate) created_at: Timestamp,
}

const COLUMNS: &str = "id, name, scopes, created_at";

fn read(row: &Row) -> Result<StoredKey> {
    Ok(StoredKey {
        id: row.get("id")?,
        name: row.get("name")?,
        scopes: row.raw_json("scopes")?,
        created_at: row.time("created_at")?,
    })
}

impl Connection {
    pub(crate) async fn key(&mut self, hash: &str) -> Result<Option<StoredKey>> {
        self.optional(format!("SELECT {COLUMNS} FROM api_keys WHERE hash = $1"), args![hash], read).await
    }

    pub(crate) async fn keys(&mut self, page: Page<&str>) -> Result<Vec<StoredKey>> {
        let sql =
            format!("SELECT {COLUMNS} FROM api_keys WHERE id > $1 ORDER BY id LIMIT CAST($2 AS BIGINT)");
        self.all(sql, args![page.after, page.limit], read).await
    }

    pub(crate) async fn insert_key(&mut self, (key, hash): &(StoredKey, String)) -> Result<()> {
        let sql = format!("INSERT INTO api_keys ({COLUMNS}, hash) VALUES ($1, $2, $3, $4, $5)");
        self.execute(sql, args![&key.id, &key.name, key.scopes.get(), key.created_at, hash]).await.map(drop)
    }

    pub(crate) async fn delete_key(&mut self, id: &str) -> Result<Option<StoredKey>> {
        self.optional(format!("DELETE FROM api_keys WHERE id = $1 RETURNING {COLUMNS}"), args![id], read)
            .await
    }
}
