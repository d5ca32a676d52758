//! Copying a SQLite installation into PostgreSQL, in one transaction that ends only if every table reads back the same.

use std::path::Path;

use futures_util::TryStreamExt;
use sha2::{Digest, Sha256};
use sqlx::{AssertSqlSafe, Connection as _, PgConnection, SqliteConnection};

use super::connection::Row;
use super::{Access, OpenError, StoreError, postgres, sqlite};
use crate::config::{SchemaName, Secret};

/// These two enclose rows in the binary format of PostgreSQL's `COPY`.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: &[u8] = b"\xff\xff";
const BYTES_PER_SEND: usize = 256 * 1024;

#[derive(Debug, thiserror::Error)]
pub(crate) enum CopyError {
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(
        "the schema `{schema}` of {place} is in use: its table `{table}` has rows. Drop that schema, or choose another \
         `database_schema`. Nothing was copied"
    )]
    InUse { place: String, schema: String, table: String },
    #[error("the table `{0}` cannot be copied: {1}. Nothing was copied")]
    Table(String, String),
    #[error("the copy failed: {0}")]
    Other(#[from] sqlx::Error),
}

#[derive(Clone, Copy)]
enum Kind {
    Integer,
    Text,
    Bytes,
}

struct Table {
    name: String,
    columns: Vec<(String, Kind)>,
    /// The column that PostgreSQL numbers.
    identity: Option<String>,
    rows: u64,
}

/// The same for the same rows in any order.
#[derive(Default, PartialEq)]
struct Checksum {
    rows: u64,
    sum: u128,
}

/// A copy that is ready to begin. No server can start on either database until it is dropped.
pub(crate) struct Copying {
    source: SqliteConnection,
    target: PgConnection,
    /// In the order in which they were made, so each follows those that it refers to.
    tables: Vec<Table>,
    _serving: std::fs::File,
}

impl Copying {
    pub(crate) async fn prepare(data_dir: &Path, url: &str, schema: &SchemaName) -> Result<Self, CopyError> {
        let (mut source, serving) = sqlite::open_alone(data_dir).await?;
        let postgres::Opened { link: mut target, place, .. } =
            postgres::connect(url, schema, Access::Write).await?;
        sqlx::raw_sql("SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0; BEGIN")
            .execute(&mut target)
            .await?;
        // FTS5 keeps its index in tables of its own.
        let names = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> '_sqlx_migrations'
                     AND name NOT GLOB 'search_*' AND name NOT GLOB 'sqlite_*' ORDER BY name = 'search', rowid";
        let mut tables = Vec::new();
        for name in sqlx::query_scalar::<_, String>(names).fetch_all(&mut source).await? {
            let table = Table::describe(&name, &mut source, &mut target).await?;
            let rows = format!("LOCK TABLE \"{name}\"; SELECT 1 FROM \"{name}\" LIMIT 1");
            if !sqlx::raw_sql(AssertSqlSafe(rows)).fetch_all(&mut target).await?.is_empty() {
                return Err(CopyError::InUse { place, schema: schema.as_str().to_owned(), table: name });
            }
            tables.push(table);
        }
        Ok(Self { source, target, tables, _serving: serving })
    }

    /// Each table's name, and how many rows it has.
    pub(crate) fn tables(&self) -> Vec<(String, u64)> {
        self.tables.iter().map(|table| (table.name.clone(), table.rows)).collect()
    }

    /// `progress` is told the table of each row twice: as it is copied, and as it is checked. `secrets` are added.
    pub(crate) async fn run(
        mut self,
        secrets: &[(&str, Secret)],
        progress: impl Fn(&str),
    ) -> Result<(), CopyError> {
        for table in &self.tables {
            let failed = |error: StoreError| CopyError::Table(table.name.clone(), error.to_string());
            let sent = table.copy(&mut self.source, &mut self.target, &progress).await.map_err(failed)?;
            if sent.rows != table.rows
                || table.read_back(&mut self.target, &progress).await.map_err(failed)? != sent
            {
                return Err(CopyError::Table(
                    table.name.clone(),
                    "it does not read back as it was sent".into(),
                ));
            }
            table.finish(&mut self.target).await.map_err(failed)?;
        }
        for (name, value) in secrets {
            let sql = sqlx::query(
                "INSERT INTO secrets (name, value) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING",
            );
            sql.bind(name).bind(value.expose()).execute(&mut self.target).await?;
        }
        sqlx::raw_sql("COMMIT").execute(&mut self.target).await?;
        let _ = tokio::join!(self.source.close(), self.target.close());
        Ok(())
    }
}

impl Table {
    async fn describe(
        name: &str,
        source: &mut SqliteConnection,
        target: &mut PgConnection,
    ) -> Result<Self, CopyError> {
        let sql =
            "SELECT column_name::text, data_type::text, is_identity = 'YES' FROM information_schema.columns
                   WHERE table_schema = current_schema() AND table_name = $1 AND is_generated = 'NEVER'";
        let theirs: Vec<(String, String, bool)> = sqlx::query_as(sql).bind(name).fetch_all(target).await?;
        let sql = sqlx::query_scalar::<_, String>("SELECT name FROM pragma_table_info($1)");
        let ours = sql.bind(name).fetch_all(&mut *source).await?;
        if let Some(column) = ours.iter().find(|column| theirs.iter().all(|(other, ..)| other != *column)) {
            let cause = format!("its column `{column}` is not Deskbell's; move it to a database of its own");
            return Err(CopyError::Table(name.to_owned(), cause));
        }
        let kind = |data_type: &str| match data_type {
            "bigint" => Kind::Integer,
            "bytea" => Kind::Bytes,
            _ => Kind::Text,
        };
        let count = sqlx::query_scalar(AssertSqlSafe(format!("SELECT count(*) FROM \"{name}\"")));
        Ok(Self {
            name: name.to_owned(),
            rows: count.fetch_one(source).await?,
            identity: theirs.iter().find(|(.., is_identity)| *is_identity).map(|(column, ..)| column.clone()),
            columns: theirs.into_iter().map(|(column, data_type, _)| (column, kind(&data_type))).collect(),
        })
    }

    fn column_list(&self) -> String {
        self.columns.iter().map(|(column, _)| column.as_str()).collect::<Vec<_>>().join(", ")
    }

    fn select(&self) -> AssertSqlSafe<String> {
        AssertSqlSafe(format!("SELECT {} FROM \"{}\"", self.column_list(), self.name))
    }

    async fn copy(
        &self,
        source: &mut SqliteConnection,
        target: &mut PgConnection,
        progress: &impl Fn(&str),
    ) -> Result<Checksum, StoreError> {
        let statement = format!("COPY \"{}\" ({}) FROM STDIN (FORMAT binary)", self.name, self.column_list());
        let (mut copy, mut rows) =
            (target.copy_in_raw(&statement).await?, sqlx::query(self.select()).fetch(source));
        let (mut checksum, mut bytes) = (Checksum::default(), HEADER.to_vec());
        while let Some(row) = rows.try_next().await? {
            bytes.extend(checksum.add(self.encode(&Row::Sqlite(row))?));
            if bytes.len() >= BYTES_PER_SEND {
                copy.send(std::mem::take(&mut bytes)).await?;
            }
            progress(&self.name);
        }
        copy.send([&bytes, TRAILER].concat()).await?;
        copy.finish().await?;
        Ok(checksum)
    }

    async fn read_back(
        &self,
        target: &mut PgConnection,
        progress: &impl Fn(&str),
    ) -> Result<Checksum, StoreError> {
        let (mut rows, mut checksum) = (sqlx::query(self.select()).fetch(target), Checksum::default());
        while let Some(row) = rows.try_next().await? {
            checksum.add(self.encode(&Row::Postgres(row))?);
            progress(&self.name);
        }
        Ok(checksum)
    }

    /// Has new rows numbered after those that came, and the planner know of them.
    async fn finish(&self, target: &mut PgConnection) -> Result<(), StoreError> {
        let name = &self.name;
        let numbering = self.identity.iter().map(|column| {
            format!(
                "SELECT setval(pg_get_serial_sequence('{name}', '{column}'), max({column})) FROM \"{name}\";"
            )
        });
        // One that is known to be empty would be read whole by every plan that is kept from now.
        let analyze = (self.rows > 0).then(|| format!("ANALYZE \"{name}\";"));
        sqlx::raw_sql(AssertSqlSafe(numbering.chain(analyze).collect::<String>())).execute(target).await?;
        Ok(())
    }

    fn encode(&self, row: &Row) -> Result<Vec<u8>, StoreError> {
        let too_large = |_| StoreError::Malformed("a row is too large".into());
        let mut bytes = i16::try_from(self.columns.len()).map_err(too_large)?.to_be_bytes().to_vec();
        for (column, kind) in &self.columns {
            let integer;
            let value = match kind {
                Kind::Integer => {
                    integer = row.get::<Option<i64>>(column)?.map(i64::to_be_bytes);
                    integer.as_ref().map(<[u8; 8]>::as_slice)
                }
                Kind::Text => row.get::<Option<&str>>(column)?.map(str::as_bytes),
                Kind::Bytes => row.get(column)?,
            };
            let length =
                value.map_or(Ok(-1), |value: &[u8]| i32::try_from(value.len())).map_err(too_large)?;
            bytes.extend(length.to_be_bytes());
            bytes.extend(value.unwrap_or_default());
        }
        Ok(bytes)
    }
}

impl Checksum {
    /// Gives the row back.
    fn add(&mut self, row: Vec<u8>) -> Vec<u8> {
        let hash = Sha256::digest(&row).first_chunk().copied().map_or(0, u128::from_be_bytes);
        (self.rows, self.sum) = (self.rows + 1, self.sum.wrapping_add(hash));
        row
    }
}
