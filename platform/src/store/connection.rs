//! One way to run a statement on either database. Columns hold only integers, text and bytes.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::future::ready;

use futures_util::TryStreamExt;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, Executor, Postgres, Row as _, Sqlite, SqliteConnection};

use super::batch::{Batch, Value};
use super::ledger::Ledger;
use super::postgres::Lent;
use super::relays::Relays;
use super::{Change, Hub, Result, StoreError};
use crate::clock::Timestamp;
use crate::telemetry::Tally;

pub(super) enum Link {
    SqliteWriter(SqliteConnection),
    SqliteReader(PoolConnection<Sqlite>),
    Postgres(Lent),
}

/// A connection to read from or, inside [`Store::write`](super::Store::write), a transaction.
pub(crate) struct Connection {
    pub(super) link: Link,
    pub(super) now: Timestamp,
    /// What to publish after the commit.
    pub(super) changes: Vec<Change>,
    pub(super) batch: Batch,
    pub(super) relays: Relays,
    ledger: Ledger,
}

/// Text that is put together only from this module's own constants. Values always go in as arguments.
type Sql = Cow<'static, str>;

/// Runs `$body` with `$query` bound to its arguments and `$executor` to the link, whichever it is.
macro_rules! on_link {
    ($link:expr, $sql:expr, $args:expr, |$query:ident, $executor:ident, $row:pat_param| $body:expr) => {
        match $link {
            Link::SqliteWriter(link) => on_link!(@ link, Row::Sqlite, $sql, $args, $query, $executor, $row, $body),
            Link::SqliteReader(link) => on_link!(@ &mut **link, Row::Sqlite, $sql, $args, $query, $executor, $row, $body),
            Link::Postgres(lent) => tokio::time::timeout(lent.limit, async {
                on_link!(@ lent.link()?, Row::Postgres, with_types(&$sql, &$args), $args, $query, $executor, $row, $body)
            })
            .await
            .unwrap_or_else(|_| Err(lent.discard())),
        }
    };
    (@ $link:expr, $wrap:expr, $sql:expr, $args:expr, $query:ident, $executor:ident, $row:pat_param, $body:expr) => {{
        let $query = $args.iter().fold(sqlx::query(AssertSqlSafe($sql)), |query, arg| match *arg {
            Arg::Integer(integer) => query.bind(integer),
            Arg::Text(text) => query.bind(text),
            Arg::Bytes(bytes) => query.bind(bytes),
        });
        let ($executor, $row) = ($link, $wrap);
        $body
    }};
}

impl Connection {
    pub(super) fn new(link: Link, now: Timestamp, hub: &Hub) -> Self {
        let (changes, batch, relays) = Default::default();
        Self { link, now, changes, batch, relays, ledger: hub.ledger.clone() }
    }

    /// The time of this transaction, or at which this connection was lent.
    pub(crate) fn now(&self) -> Timestamp {
        self.now
    }

    /// Counts it in the metrics if this transaction is committed.
    pub(crate) fn tally(&mut self, tally: Tally) {
        self.changes.push(Change::Tally(tally.into()));
    }

    pub(super) fn is_postgres(&self) -> bool {
        matches!(self.link, Link::Postgres(_))
    }

    /// Gives the number of rows changed.
    pub(super) async fn execute(&mut self, sql: impl Into<Sql>, args: &[Arg<'_>]) -> Result<u64> {
        let (sql, values) = self.join_batch(sql.into(), args).await?;
        self.execute_now(sql, &or_own(&values, args)).await
    }

    async fn execute_now(&mut self, sql: Sql, args: &[Arg<'_>]) -> Result<u64> {
        self.ledger.note_trip();
        on_link!(&mut self.link, sql, args, |query, link, _| {
            Ok(link.execute_many(query).try_fold(0, |_, last| ready(Ok(last.rows_affected()))).await?)
        })
    }

    /// For a change whose count is of no interest. It is made before any later statement, whose error its own may be.
    pub(super) async fn change(&mut self, sql: impl Into<Sql>, args: &[Arg<'_>]) -> Result<()> {
        let sql = sql.into();
        self.ledger.note_statement(&sql, args);
        if self.batch.is_full() || !self.may_join_batch(&sql) {
            self.flush().await?;
        }
        self.batch.push(&sql, args);
        Ok(())
    }

    pub(super) async fn flush(&mut self) -> Result<()> {
        if !self.batch.is_empty() {
            let (sql, values) = std::mem::take(&mut self.batch).finish(self.is_postgres());
            // Boxed, or every query would carry two of the driver's futures.
            Box::pin(self.execute_now(sql.into(), &or_own(&values, &[]))).await?;
        }
        Ok(())
    }

    fn may_join_batch(&self, sql: &str) -> bool {
        !self.is_postgres() || self.batch.is_independent_of(sql)
    }

    /// Gives what to send for this statement. If changes go along, it has new arguments.
    async fn join_batch(&mut self, sql: Sql, args: &[Arg<'_>]) -> Result<(Sql, Vec<Value>)> {
        self.ledger.note_statement(&sql, args);
        if self.batch.is_empty() || !self.may_join_batch(&sql) {
            return self.flush().await.map(|()| (sql, Vec::new()));
        }
        self.batch.push(&sql, args);
        let (sql, values) = std::mem::take(&mut self.batch).finish(self.is_postgres());
        Ok((sql.into(), values))
    }

    pub(super) async fn all<T>(
        &mut self,
        sql: impl Into<Sql>,
        args: &[Arg<'_>],
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (sql, values) = self.join_batch(sql.into(), args).await?;
        let args = or_own(&values, args);
        self.ledger.note_trip();
        on_link!(&mut self.link, sql, args, |query, link, wrap| {
            query.fetch_all(link).await?.into_iter().map(|row| read(&wrap(row))).collect()
        })
    }

    /// For a statement that gives at most one row.
    pub(super) async fn optional<T>(
        &mut self,
        sql: impl Into<Sql>,
        args: &[Arg<'_>],
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, args, read).await?.pop())
    }

    /// For a statement that always gives one row.
    pub(super) async fn one<T>(
        &mut self,
        sql: impl Into<Sql>,
        args: &[Arg<'_>],
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<T> {
        self.optional(sql, args, read).await?.ok_or_else(|| sqlx::Error::RowNotFound.into())
    }

    /// Inserts rows into `table`, which ends with its columns in brackets, with few statements.
    pub(super) async fn insert_rows<const COLUMNS: usize>(
        &mut self,
        table: &'static str,
        rows: &[[Arg<'_>; COLUMNS]],
        ending: &'static str,
    ) -> Result<()> {
        // Each number of rows is a statement of its own to prepare and cache.
        for rows in rows.chunks(8) {
            let values = (0..rows.len()).map(|row| format!("({})", placeholders(row * COLUMNS + 1, COLUMNS)));
            let values = values.collect::<Vec<_>>().join(", ");
            self.change(format!("INSERT INTO {table} VALUES {values} {ending}"), rows.as_flattened()).await?;
        }
        Ok(())
    }
}

/// PostgreSQL fixes the number and types of a statement's arguments as it is prepared, but sqlx caches it by its text alone.
/// So the text names them in a comment, and callers need not agree on those that a statement does not use.
fn with_types(sql: &str, args: &[Arg<'_>]) -> String {
    let types = args.iter().map(|arg| match arg {
        Arg::Integer(_) => "i",
        Arg::Text(_) => "t",
        Arg::Bytes(_) => "b",
    });
    let mut text = String::with_capacity(sql.len() + " --".len() + args.len());
    text.extend([sql, " --"].into_iter().chain(types));
    text
}

fn or_own<'a>(joined: &'a [Value], own: &'a [Arg<'a>]) -> Cow<'a, [Arg<'a>]> {
    if joined.is_empty() { own.into() } else { joined.iter().map(Arg::from).collect() }
}

/// The name of an enum's variant, as [`Row::variant`] reads it.
pub(super) fn variant_name(variant: impl serde::Serialize) -> Result<String> {
    Ok(serde_json::from_value(serde_json::to_value(variant)?)?)
}

/// `count` placeholders from `$first`, or `NULL`, which an `IN` never matches, for none.
pub(super) fn placeholders(first: usize, count: usize) -> String {
    if count == 0 {
        return "NULL".into();
    }
    let mut list = format!("${first}");
    for number in first + 1..first + count {
        let _ = write!(list, ", ${number}");
    }
    list
}

#[derive(Clone, Copy)]
pub(super) enum Arg<'a> {
    Integer(Option<i64>),
    Text(Option<&'a str>),
    Bytes(Option<&'a [u8]>),
}

macro_rules! args {
    ($($value:expr),* $(,)?) => { &[$($crate::store::connection::Arg::from($value)),*] };
}
pub(super) use args;

macro_rules! arg_from {
    ($($source:ty => |$value:ident| $arg:expr;)*) => {$(
        impl<'a> From<$source> for Arg<'a> {
            fn from($value: $source) -> Self {
                $arg
            }
        }
    )*};
}

arg_from! {
    i64 => |value| Self::Integer(Some(value));
    Option<i64> => |value| Self::Integer(value);
    usize => |value| Self::Integer(Some(i64::try_from(value).unwrap_or(i64::MAX)));
    Timestamp => |value| Self::Integer(Some(value.0));
    Option<Timestamp> => |value| Self::Integer(value.map(|time| time.0));
    Option<&'a [u8]> => |value| Self::Bytes(value);
    &'a str => |value| Self::Text(Some(value));
    &'a String => |value| Self::Text(Some(value));
    Option<&'a str> => |value| Self::Text(value);
    &'a Option<String> => |value| Self::Text(value.as_deref());
}

pub(super) enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl Row {
    pub(super) fn get<'r, T>(&'r self, column: &str) -> Result<T>
    where
        T: sqlx::Decode<'r, Sqlite> + sqlx::Type<Sqlite> + sqlx::Decode<'r, Postgres> + sqlx::Type<Postgres>,
    {
        Ok(match self {
            Self::Sqlite(row) => row.try_get(column)?,
            Self::Postgres(row) => row.try_get(column)?,
        })
    }

    pub(super) fn count(&self, column: &str) -> Result<usize> {
        Ok(usize::try_from(self.get::<i64>(column)?).unwrap_or_default())
    }

    pub(super) fn time(&self, column: &str) -> Result<Timestamp> {
        self.get(column).map(Timestamp)
    }

    pub(super) fn optional_time(&self, column: &str) -> Result<Option<Timestamp>> {
        Ok(self.get::<Option<i64>>(column)?.map(Timestamp))
    }

    /// A column of JSON text. `NULL` reads as `null`.
    pub(super) fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        Ok(serde_json::from_str(self.get::<Option<&str>>(column)?.unwrap_or("null"))?)
    }

    pub(super) fn raw_json(&self, column: &str) -> Result<Box<RawValue>> {
        Ok(RawValue::from_string(self.get(column)?)?)
    }

    /// A column that holds the name of an enum's variant.
    pub(super) fn variant<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        let name = serde::de::value::StrDeserializer::<serde::de::value::Error>::new(self.get(column)?);
        T::deserialize(name).map_err(|error| StoreError::Malformed(error.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use deskbell_sdk::App;

    use super::*;
    use crate::testing::Desk;

    #[tokio::test]
    async fn one_text_runs_on_one_connection_with_arguments_of_any_number_and_type()
    -> deskbell_sdk::Result<()> {
        let desk = Desk::builder(App::new()).start().await?;
        let mut connection = desk.runtime()?.store.read().await?;
        let cases: [(&[Arg<'_>], &str); 4] = [
            (args!["one", "unused"], "one"),
            (args!["two"], "two"),
            (args![3_i64], "3"),
            (args!["four", 4_i64], "four"),
        ];
        for (args, expected) in cases {
            let sql = "SELECT CAST($1 AS TEXT) AS first";
            assert_eq!(connection.one(sql, args, |row| row.get::<String>("first")).await?, expected);
            connection.execute(sql, args).await?;
        }
        Ok(())
    }
}
