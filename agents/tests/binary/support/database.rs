use std::path::Path;
use std::time::Duration;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, SqliteConnection};

pub(crate) fn postgres_url() -> Option<String> {
    std::env::var("DESKBELL_TEST_DATABASE").ok().filter(|url| !url.is_empty())
}

/// A test's own connection to the binary's database.
pub(crate) enum Database {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

impl Database {
    pub(super) async fn sqlite(file: &Path) -> Self {
        let options = SqliteConnectOptions::new().filename(file).busy_timeout(Duration::from_secs(30));
        Self::Sqlite(options.connect().await.expect("the SQLite file opens"))
    }

    pub(super) async fn postgres(url: &str, schema: &str) -> Self {
        let mut database = Self::Postgres(PgConnection::connect(url).await.expect("PostgreSQL answers"));
        database.execute(&format!("SET search_path = {schema}")).await;
        database
    }

    pub(crate) async fn try_execute(&mut self, sql: &str) -> sqlx::Result<()> {
        let statements = sqlx::raw_sql(AssertSqlSafe(sql));
        match self {
            Self::Sqlite(link) => statements.execute(link).await.map(drop),
            Self::Postgres(link) => statements.execute(link).await.map(drop),
        }
    }

    pub(crate) async fn execute(&mut self, sql: &str) {
        self.try_execute(sql).await.expect(sql);
    }

    /// `rows` is what follows `FROM`.
    pub(crate) async fn count(&mut self, rows: &str) -> i64 {
        let sql = AssertSqlSafe(format!("SELECT count(*) FROM {rows}"));
        let count = match self {
            Self::Sqlite(link) => sqlx::query_scalar(sql).fetch_one(link).await,
            Self::Postgres(link) => sqlx::query_scalar(sql).fetch_one(link).await,
        };
        count.expect(rows)
    }

    /// `query` selects one column of text.
    pub(crate) async fn texts(&mut self, query: &str) -> Vec<String> {
        let texts = match self {
            Self::Sqlite(link) => sqlx::query_scalar(AssertSqlSafe(query)).fetch_all(link).await,
            Self::Postgres(link) => sqlx::query_scalar(AssertSqlSafe(query)).fetch_all(link).await,
        };
        texts.expect(query)
    }

    pub(crate) async fn close(self) {
        let closed = match self {
            Self::Sqlite(link) => link.close().await,
            Self::Postgres(link) => link.close().await,
        };
        closed.expect("the connection closes");
    }
}
