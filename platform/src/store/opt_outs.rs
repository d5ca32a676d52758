use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connection::{Arg, Row, args, placeholders, variant_name};
use super::{Connection, Result};
use crate::clock::Timestamp;

/// What a person does not want to be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OptOut {
    All,
    Marketing,
}

impl Connection {
    /// The opt-outs in force for one person, who has these keys. Their latest word counts.
    pub(crate) async fn opt_outs(&mut self, keys: &[String]) -> Result<Vec<OptOut>> {
        let sql = format!(
            "SELECT scope, is_out FROM opt_outs WHERE key IN ({}) ORDER BY changed_at, is_out",
            placeholders(1, keys.len())
        );
        let args: Vec<_> = keys.iter().map(Arg::from).collect();
        let read = |row: &Row| Ok((row.variant::<OptOut>("scope")?, row.get::<i64>("is_out")? != 0));
        let mut in_force = Vec::new();
        for (scope, is_out) in self.all(sql, &args, read).await? {
            in_force.retain(|other| *other != scope);
            in_force.extend(is_out.then_some(scope));
        }
        Ok(in_force)
    }

    /// Changes nothing if a later word has overtaken this one.
    pub(crate) async fn set_opt_out(
        &mut self,
        keys: &[String],
        scope: OptOut,
        is_out: bool,
        at: Timestamp,
    ) -> Result<()> {
        let scope = variant_name(scope)?;
        let rows: Vec<_> = keys.iter().map(|key| *args![key, &scope, i64::from(is_out), at]).collect();
        let ending = "ON CONFLICT (key, scope) DO UPDATE SET is_out = excluded.is_out, changed_at = excluded.changed_at
                      WHERE opt_outs.changed_at <= excluded.changed_at";
        self.insert_rows("opt_outs (key, scope, is_out, changed_at)", &rows, ending).await
    }

    pub(crate) async fn delete_opt_outs(&mut self, key: &str) -> Result<()> {
        self.execute("DELETE FROM opt_outs WHERE key = $1", args![key]).await.map(drop)
    }
}
