//! Statements that wait to go to SQLite along with the next. Each trip to the driver's thread costs more than a statement does.

use std::fmt::Write as _;

use super::connection::Arg;

/// Each mix is a text of its own to prepare and cache, so long ones would crowd out the common ones.
const MOST_STATEMENTS: usize = 4;

#[derive(Default)]
pub(super) struct Batch {
    pub(super) sql: String,
    values: Vec<Value>,
    statements: usize,
}

enum Value {
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

impl Batch {
    pub(super) fn is_empty(&self) -> bool {
        self.statements == 0
    }

    pub(super) fn is_full(&self) -> bool {
        self.statements >= MOST_STATEMENTS
    }

    /// In `sql`, a `$` is always a placeholder's.
    pub(super) fn push(&mut self, sql: &str, args: &[Arg<'_>]) {
        if self.is_empty() {
            self.sql.push_str(sql);
        } else {
            self.push_renumbered(sql);
        }
        self.values.extend(args.iter().map(|arg| match *arg {
            Arg::Integer(integer) => Value::Integer(integer),
            Arg::Text(text) => Value::Text(text.map(str::to_owned)),
            Arg::Bytes(bytes) => Value::Bytes(bytes.map(<[u8]>::to_vec)),
        }));
        self.statements += 1;
    }

    fn push_renumbered(&mut self, sql: &str) {
        let mut parts = sql.split('$');
        self.sql.extend([";", parts.next().unwrap_or_default()]);
        for part in parts {
            let rest = part.trim_start_matches(|character: char| character.is_ascii_digit());
            let number = part[..part.len() - rest.len()].parse().unwrap_or(0) + self.values.len();
            let _ = write!(self.sql, "${number}{rest}");
        }
    }

    pub(super) fn args(&self) -> Vec<Arg<'_>> {
        let args = self.values.iter().map(|value| match value {
            Value::Integer(integer) => Arg::Integer(*integer),
            Value::Text(text) => Arg::Text(text.as_deref()),
            Value::Bytes(bytes) => Arg::Bytes(bytes.as_deref()),
        });
        args.collect()
    }
}
