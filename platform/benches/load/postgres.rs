//! A schema of a benchmark's own.

use deskbell_sdk::Result;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

pub(crate) struct Schema {
    url: String,
    name: String,
}

impl Schema {
    pub(crate) fn new() -> Result<Self> {
        let url = std::env::var("DESKBELL_TEST_DATABASE")
            .map_err(|_| "set DESKBELL_TEST_DATABASE to a PostgreSQL URL")?;
        Ok(Self { url, name: format!("bench_{:016x}", fastrand::u64(..)) })
    }

    /// For a node's configuration.
    pub(crate) fn keys(&self) -> String {
        format!("database = '{}'\ndatabase_schema = '{}'\n", self.url, self.name)
    }

    /// `query` selects one `bigint`.
    pub(crate) async fn number(&self, query: &str) -> Result<i64> {
        let mut link = PgConnection::connect(&self.url).await?;
        sqlx::raw_sql(AssertSqlSafe(format!("SET search_path = {}", self.name))).execute(&mut link).await?;
        Ok(sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(&mut link).await?)
    }

    pub(crate) async fn remove(self) -> Result<()> {
        let drop = sqlx::raw_sql(AssertSqlSafe(format!("DROP SCHEMA {} CASCADE", self.name)));
        Ok(drop.execute(&mut PgConnection::connect(&self.url).await?).await.map(|_| ())?)
    }
}
