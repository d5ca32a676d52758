//! Changes that wait to go to the database along with the next statement, since a trip there costs more than a statement does.
//!
//! SQLite runs them in order. PostgreSQL takes them as the `WITH` clauses of one statement, whose parts do not see each other's
//! rows. So there, a statement joins only if it is a change that reads nothing, and names no table that one before it changes.

use std::fmt::Write as _;

use super::connection::Arg;

/// Each mix is a text of its own to prepare and cache, so long ones would crowd out the common ones.
const MOST_WAITING: usize = 4;

#[derive(Default)]
pub(super) struct Batch {
    /// Their placeholders count on from one to the next.
    statements: Vec<String>,
    values: Vec<Value>,
}

#[derive(Clone)]
pub(super) enum Value {
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

impl From<&Arg<'_>> for Value {
    fn from(arg: &Arg<'_>) -> Self {
        match *arg {
            Arg::Integer(integer) => Self::Integer(integer),
            Arg::Text(text) => Self::Text(text.map(str::to_owned)),
            Arg::Bytes(bytes) => Self::Bytes(bytes.map(<[u8]>::to_vec)),
        }
    }
}

impl<'a> From<&'a Value> for Arg<'a> {
    fn from(value: &'a Value) -> Self {
        match value {
            Value::Integer(integer) => Self::Integer(*integer),
            Value::Text(text) => Self::Text(text.as_deref()),
            Value::Bytes(bytes) => Self::Bytes(bytes.as_deref()),
        }
    }
}

impl Batch {
    pub(super) fn is_empty(&self) -> bool {
        self.statements.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.statements.len() >= MOST_WAITING
    }

    /// Whether PostgreSQL would do the same with `sql` as a part of this as it would afterwards.
    pub(super) fn is_independent_of(&self, sql: &str) -> bool {
        let is_apart = |earlier: &String| changed_table(earlier).is_some_and(|table| !sql.contains(table));
        changed_table(sql).is_some() && !sql.contains("SELECT") && self.statements.iter().all(is_apart)
    }

    /// In `sql`, a `$` is always a placeholder's.
    pub(super) fn push(&mut self, sql: &str, args: &[Arg<'_>]) {
        self.statements.push(renumbered(sql, self.values.len()));
        self.values.extend(args.iter().map(Value::from));
    }

    /// One text, whose result is that of the last statement, and its arguments.
    pub(super) fn finish(mut self, is_postgres: bool) -> (String, Vec<Value>) {
        if !is_postgres || self.statements.len() < 2 {
            return (self.statements.join(";"), self.values);
        }
        let last = self.statements.pop().unwrap_or_default();
        let clause = |(number, sql)| format!("part{number} AS ({sql})");
        let clauses: Vec<_> = self.statements.iter().enumerate().map(clause).collect();
        (format!("WITH {} {last}", clauses.join(", ")), self.values)
    }
}

fn changed_table(sql: &str) -> Option<&str> {
    let rest = ["INSERT INTO ", "UPDATE ", "DELETE FROM "].iter().find_map(|verb| sql.strip_prefix(verb))?;
    rest.split_whitespace().next()
}

fn renumbered(sql: &str, offset: usize) -> String {
    if offset == 0 {
        return sql.to_owned();
    }
    let (mut parts, mut text) = (sql.split('$'), String::with_capacity(sql.len() * 9 / 8));
    text.extend(parts.next());
    for part in parts {
        let rest = part.trim_start_matches(|character: char| character.is_ascii_digit());
        let number = part[..part.len() - rest.len()].parse().unwrap_or(0) + offset;
        let _ = write!(text, "${number}{rest}");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::super::connection::args;
    use super::*;

    #[test]
    fn only_a_change_that_cannot_tell_the_difference_joins_others_on_postgres() {
        let mut batch = Batch::default();
        batch.push("UPDATE threads SET queued = $2 WHERE pk = $1", args![1_i64, 2_i64]);
        for (sql, joins) in [
            ("INSERT INTO turns (id) VALUES ($1)", true),
            ("DELETE FROM journal WHERE owner = $1", true),
            ("UPDATE threads SET fence = 1", false),
            ("UPDATE turns SET number = last_turn FROM threads", false),
            ("INSERT INTO turns (id) SELECT id FROM runs", false),
            ("SELECT id FROM runs", false),
            ("COMMIT", false),
        ] {
            assert_eq!(batch.is_independent_of(sql), joins, "{sql}");
        }
        batch.push("DELETE FROM journal WHERE owner = $1", args!["turn"]);
        assert_eq!(
            batch.finish(true).0,
            "WITH part0 AS (UPDATE threads SET queued = $2 WHERE pk = $1) DELETE FROM journal WHERE owner = $3"
        );
    }
}
