//! A database of a benchmark's own.

use deskbell_sdk::Result;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

const UNSYNCED: &str =
    "SELECT count(*) FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'off'";

pub(crate) struct Database {
    server_url: String,
    name: String,
    pub(crate) url: String,
}

impl Database {
    pub(crate) async fn new() -> Result<Self> {
        Ok(Self::if_configured().await?.ok_or("set DESKBELL_TEST_DATABASE to a PostgreSQL URL")?)
    }

    pub(crate) async fn if_configured() -> Result<Option<Self>> {
        let Ok(server_url) = std::env::var("DESKBELL_TEST_DATABASE") else { return Ok(None) };
        let (name, mut url) =
            (format!("bench_{:016x}", fastrand::u64(..)), reqwest::Url::parse(&server_url)?);
        url.set_path(&name);
        let database = Self { server_url, name, url: url.into() };
        database.execute(format!("CREATE DATABASE {}", database.name)).await?;
        if database.number(UNSYNCED).await? > 0 {
            database.remove().await?;
            return Err("this PostgreSQL must have `fsync` and `synchronous_commit` on".into());
        }
        Ok(Some(database))
    }

    /// For a node's configuration.
    pub(crate) fn keys(&self) -> String {
        format!("database = '{}'\n", self.url)
    }

    /// `query` selects one `bigint`.
    pub(crate) async fn number(&self, query: &'static str) -> Result<i64> {
        Ok(sqlx::query_scalar(query).fetch_one(&mut PgConnection::connect(&self.url).await?).await?)
    }

    pub(crate) async fn remove(self) -> Result<()> {
        self.execute(format!("DROP DATABASE {} WITH (FORCE)", self.name)).await
    }

    async fn execute(&self, sql: String) -> Result<()> {
        let mut link = PgConnection::connect(&self.server_url).await?;
        Ok(sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut link).await.map(drop)?)
    }
}
