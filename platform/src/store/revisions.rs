//! Who changed or commented on a record, and why. Every change is made under the scope's lock.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::connection::{Arg, Row, args, variant_name};
use super::{Connection, Page, RecordScope, Result};
use crate::clock::Timestamp;

/// Of each record, at least this many versions' revisions are kept, and at most twice as many.
const KEPT_VERSIONS: i64 = 100;
/// A comment is kept until at least this many later revisions have come, so a record that never changes is bounded too.
const COMMENT_LIFE: i64 = 400;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RevisionKind {
    Change,
    Removal,
    Comment,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Revision {
    pub(crate) id: i64,
    pub(crate) version: i64,
    pub(crate) kind: RevisionKind,
    pub(crate) author: String,
    /// Why, or the comment.
    pub(crate) reason: Option<String>,
    pub(crate) created_at: Timestamp,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Record {
    /// Its key.
    pub(crate) id: String,
    value: Box<RawValue>,
    /// The user whom a record of the app's is about.
    user_id: Option<String>,
    pub(crate) version: i64,
    author: Option<String>,
    reason: Option<String>,
    updated_at: Timestamp,
}

impl Connection {
    /// Gives the version, which a comment leaves as it is. The revision names the user that its record does.
    pub(crate) async fn insert_revision(
        &mut self,
        (scope, key): (&RecordScope, &str),
        kind: RevisionKind,
        author: &str,
        reason: Option<&str>,
    ) -> Result<i64> {
        let sql = "INSERT INTO revisions (scope, key, number, version, kind, author, reason, created_at, user_id)
                   SELECT $1, $2, COALESCE(max(number), 0) + 1, COALESCE(max(version), 0) + $3, $4, $5, $6, $7,
                       CASE WHEN $4 = 'removal'
                       THEN (SELECT user_id FROM revisions WHERE scope = $1 AND key = $2 ORDER BY number DESC LIMIT 1)
                       ELSE (SELECT user_id FROM records WHERE scope = $1 AND key = $2) END
                   FROM revisions WHERE scope = $1 AND key = $2 RETURNING number, version";
        let (step, kind, reason) =
            (i64::from(kind != RevisionKind::Comment), variant_name(kind)?, serde_json::to_string(&reason)?);
        let (number, version): (i64, i64) = self
            .one(sql, args![&scope.0, key, step, &kind, author, &reason, self.now], |row| {
                Ok((row.get("number")?, row.get("version")?))
            })
            .await?;
        if number % KEPT_VERSIONS == 0 {
            let sql =
                "DELETE FROM revisions WHERE scope = $1 AND key = $2 AND kind = 'comment' AND number <= $3";
            self.execute(sql, args![&scope.0, key, number - COMMENT_LIFE]).await?;
        }
        if version % KEPT_VERSIONS == 0 {
            let sql = "DELETE FROM revisions WHERE scope = $1 AND key = $2 AND version <= $3";
            self.execute(sql, args![&scope.0, key, version - KEPT_VERSIONS]).await?;
        }
        Ok(version)
    }

    /// Oldest first. With `is_from_end`, the latest that fit in the page.
    pub(crate) async fn revisions(
        &mut self,
        (scope, key): (&RecordScope, &str),
        page: Page<i64>,
        is_from_end: bool,
    ) -> Result<Vec<Revision>> {
        let sql = format!(
            "SELECT number, version, kind, author, reason, created_at FROM revisions
             WHERE scope = $1 AND key = $2 AND number > $3 ORDER BY number {} LIMIT CAST($4 AS BIGINT)",
            if is_from_end { "DESC" } else { "" }
        );
        let read = |row: &Row| {
            Ok(Revision {
                id: row.get("number")?,
                version: row.get("version")?,
                kind: row.variant("kind")?,
                author: row.get("author")?,
                reason: row.json("reason")?,
                created_at: row.time("created_at")?,
            })
        };
        let mut revisions = self.all(sql, args![&scope.0, key, page.after, page.limit], read).await?;
        revisions.sort_by_key(|revision| revision.id);
        Ok(revisions)
    }

    pub(crate) async fn revised_record(&mut self, scope: &RecordScope, key: &str) -> Result<Option<Record>> {
        Ok(self.select_records("r.key = $2", args![&scope.0, key]).await?.pop())
    }

    /// In order of key.
    pub(crate) async fn revised_records(
        &mut self,
        scope: &RecordScope,
        prefix: &str,
        page: Page<&str>,
    ) -> Result<Vec<Record>> {
        let ending = "r.key BETWEEN $2 AND $3 AND r.key > $4 ORDER BY r.key LIMIT CAST($5 AS BIGINT)";
        self.select_records(
            ending,
            args![&scope.0, prefix, &super::records::last_key(prefix), page.after, page.limit],
        )
        .await
    }

    async fn select_records(&mut self, ending: &str, args: &[Arg<'_>]) -> Result<Vec<Record>> {
        let sql = format!(
            "SELECT r.key, r.value, r.user_id, r.updated_at, COALESCE(v.version, 0) AS version, v.author, v.reason FROM records r
             LEFT JOIN revisions v ON v.scope = r.scope AND v.key = r.key AND v.number =
                 (SELECT max(number) FROM revisions WHERE scope = r.scope AND key = r.key AND kind = 'change')
             WHERE r.scope = $1 AND {ending}"
        );
        let read = |row: &Row| {
            Ok(Record {
                id: row.get("key")?,
                value: row.raw_json("value")?,
                user_id: row.get("user_id")?,
                version: row.get("version")?,
                author: row.get("author")?,
                reason: row.json("reason")?,
                updated_at: row.time("updated_at")?,
            })
        };
        self.all(sql, args, read).await
    }

    /// Before the records are merged. Of two histories under one key, that of the value which stays is kept.
    pub(super) async fn merge_revisions(&mut self, kept: &RecordScope, gone: &RecordScope) -> Result<()> {
        for sql in [
            "DELETE FROM revisions WHERE scope = $1 AND key IN (SELECT g.key FROM records g WHERE g.scope = $2 AND NOT EXISTS
                (SELECT 1 FROM records k WHERE k.scope = $1 AND k.key = g.key AND k.updated_at >= g.updated_at))",
            "DELETE FROM revisions WHERE scope = $2 AND key IN (SELECT key FROM revisions WHERE scope = $1)",
            "UPDATE revisions SET scope = $1 WHERE scope = $2",
        ] {
            self.execute(sql, args![&kept.0, &gone.0]).await?;
        }
        Ok(())
    }
}
