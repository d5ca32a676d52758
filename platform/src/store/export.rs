//! All that is held about a user. The names here are those of a route's answer, and outlast any change to the tables.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::value::{RawValue, to_raw_value};

use super::connection::{Row, args};
use super::{Connection, Result};

const ROWS_PER_READ: usize = 100;

/// One list of an export.
pub(crate) struct Section {
    pub(crate) name: &'static str,
    /// Each is a column's name, after `x.` for its table, and before `:` and its kind unless it is text.
    fields: &'static str,
    /// What follows `FROM`. `$1` is the user's id, `t` their threads and `r` the runs of those. The page is cut at the end, or at `{page}`.
    rows: &'static str,
}

macro_rules! sections {
    ($($name:literal: $fields:literal, $($rows:literal)+;)*) => {
        pub(crate) const SECTIONS: &[Section] = &[$(Section { name: $name, fields: $fields, rows: concat!($($rows, " "),+) }),*];
    };
}

sections! {
    "memory": "x.key x.value:json x.updated_at:time", "records x WHERE x.scope = 'user:' || $1 ORDER BY x.key";
    "records": "x.key x.value:json x.updated_at:time", "records x WHERE x.user_id = $1 ORDER BY x.key";
    "revisions": "x.key x.version:number x.kind x.author x.reason:json x.created_at:time",
        "revisions x WHERE x.user_id = $1 OR x.scope = 'user:' || $1 ORDER BY x.scope, x.key, x.number";
    "threads": "t.id t.agent t.channel t.status t.created_at:time", "threads t WHERE t.user_id = $1 ORDER BY t.pk";
    "events": "t.thread_id x.number:number x.name x.turn_id x.run_id x.data:json x.detail:json x.created_at:time",
        "events x JOIN {threads} ON t.pk = x.thread_pk WHERE x.name <> 'message.withheld' ORDER BY t.pk, x.number";
    "activity": "x.data:json x.created_at:time", "events x WHERE x.user_id = $1 AND x.thread_pk IS NULL ORDER BY x.news";
    "state": "t.thread_id x.key x.value:json x.updated_at:time",
        "records x JOIN {threads} ON x.scope = 'thread:' || t.thread_id ORDER BY t.pk, x.key";
    "context": "x.thread_id x.kind x.name x.value:json x.updated_at:time",
        "context x JOIN {threads} ON t.thread_id = x.thread_id ORDER BY t.pk, x.kind, x.name";
    "waiting": "x.thread_id x.data:json",
        "(SELECT t.thread_id, u.input AS data FROM turns u JOIN {threads} ON t.pk = u.thread_pk WHERE u.input IS NOT NULL"
        "UNION ALL SELECT t.thread_id, d.data FROM deferred_messages d JOIN {threads} ON t.pk = d.thread_pk"
        "UNION ALL SELECT t.thread_id, h.data FROM held_back h JOIN {threads} ON t.pk = h.thread_pk) x ORDER BY 1, 2";
    "snapshots": "x.id x.thread_id x.label x.state:json x.created_at:time",
        "snapshots x JOIN {threads} ON t.thread_id = x.thread_id ORDER BY x.id";
    "links": "x.thread_id x.kind x.address x.status", "links x JOIN {threads} ON t.thread_id = x.thread_id ORDER BY x.id";
    "sends": "x.id x.thread_id x.channel x.event:number x.status x.created_at:time",
        "outbox x JOIN {threads} ON t.thread_id = x.thread_id ORDER BY x.pk";
    "runs": "x.id x.thread_id x.workflow x.key x.status x.input:json x.output:json x.error:json x.created_at:time",
        "runs x JOIN {threads} ON t.thread_id = x.thread_id ORDER BY x.id";
    "operations": "r.run_id x.name x.entry:json x.created_at:time",
        "journal x JOIN {runs} ON x.owner IN (r.run_id, r.run_id || ':clean-up') ORDER BY x.owner, x.position";
    "signals": "x.run_id x.name x.value:json x.created_at:time", "signals x JOIN {runs} ON r.run_id = x.run_id ORDER BY x.run_id, x.number";
    "usage": "x.thread_id x.model x.input_tokens:number x.output_tokens:number x.created_at:time",
        "usage x WHERE x.user_id = $1 AND x.is_total = 0 ORDER BY x.id";
    "files": "x.id x.thread_id x.name x.media_type x.content:bytes x.created_at:time",
        "files x WHERE x.id = (SELECT f.id FROM files f JOIN {threads} ON t.thread_id = f.thread_id ORDER BY f.id {page})";
}

impl Connection {
    /// The next few items of a section as JSON, after the first `skipped`. With none, it has ended.
    pub(crate) async fn export(
        &mut self,
        user_id: &str,
        section: &Section,
        skipped: usize,
    ) -> Result<Vec<String>> {
        let fields: Vec<_> =
            section.fields.split(' ').map(|field| field.split_once(':').unwrap_or((field, ""))).collect();
        let columns: Vec<_> = fields.iter().map(|(column, _)| *column).collect();
        let rows = (section.rows)
            .replace("{threads}", "(SELECT pk, id AS thread_id FROM threads WHERE user_id = $1) t")
            .replace("{runs}", "(SELECT runs.id AS run_id FROM runs JOIN threads ON threads.id = thread_id WHERE threads.user_id = $1) r");
        // A file may be many megabytes.
        let limit = if fields.iter().any(|(_, kind)| *kind == "bytes") { 1 } else { ROWS_PER_READ };
        let page = format!("LIMIT {limit} OFFSET CAST($2 AS BIGINT)");
        let rows = if rows.contains("{page}") { rows.replace("{page}", &page) } else { rows + &page };
        let sql = format!("SELECT {} FROM {rows}", columns.join(", "));
        let read = |row: &Row| {
            let item =
                fields.iter().map(|(column, kind)| Ok((&column[2..], value(row, &column[2..], kind)?)));
            Ok(serde_json::to_string(&item.collect::<Result<BTreeMap<_, _>>>()?)?)
        };
        self.all(sql, args![user_id, skipped], read).await
    }
}

fn value(row: &Row, column: &str, kind: &str) -> Result<Box<RawValue>> {
    Ok(match kind {
        "json" => row.json(column)?,
        "time" => to_raw_value(&row.time(column)?)?,
        "number" => to_raw_value(&row.get::<Option<i64>>(column)?)?,
        "bytes" => to_raw_value(&row.get::<Option<&[u8]>>(column)?.map(|bytes| STANDARD.encode(bytes)))?,
        _ => to_raw_value(&row.get::<Option<&str>>(column)?)?,
    })
}
