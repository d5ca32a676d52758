//! The index of words. No turn writes to it: it is brought up to date by whoever is about to search.
//!
//! A thread has a row for each part of its log, so a new message rewrites a bounded amount. Each row also has the user's
//! names and addresses. `threads.indexed` is the last event that the rows cover.

use super::connection::{Row, args, placeholders};
use super::words::{Search, Term, Words, is_own_id};
use super::{Connection, MessageData, Profile, Result, Thread};

const EVENTS_PER_PART: i64 = 256;
/// As in the schema.
const PART_BITS: u32 = 20;
/// These two are in bytes.
const EXCERPT: usize = 160;
const EXCERPT_LEAD: usize = 40;

const IS_BEHIND: &str = "indexed < last_event AND spoken_at IS NOT NULL";

/// The first and the last `rowid` that a thread can have.
fn rows_of(thread_pk: i64) -> (i64, i64) {
    (thread_pk << PART_BITS, ((thread_pk + 1) << PART_BITS) - 1)
}

struct Behind {
    pk: i64,
    id: String,
    user_id: String,
    indexed: i64,
    undone: i64,
    last_event: i64,
}

impl Connection {
    /// Threads that the index does not cover to their ends, from the one before `before_pk` downward.
    pub(crate) async fn threads_to_index(&mut self, before_pk: i64, limit: usize) -> Result<Vec<i64>> {
        let sql = format!(
            "SELECT pk FROM threads WHERE pk < $1 AND {IS_BEHIND} ORDER BY pk DESC LIMIT CAST($2 AS BIGINT)"
        );
        self.all(sql, args![before_pk, limit], |row| row.get("pk")).await
    }

    /// Indexes one more part of each of these threads, and gives those that have further parts.
    pub(crate) async fn index_threads(&mut self, pks: &[i64]) -> Result<Vec<i64>> {
        let sql = format!(
            "SELECT pk, id, user_id, indexed, undone, last_event FROM threads WHERE pk IN ({}) AND {IS_BEHIND} ORDER BY pk {}",
            placeholders(1, pks.len()),
            self.for_update()
        );
        let read = |row: &Row| {
            Ok(Behind {
                pk: row.get("pk")?,
                id: row.get("id")?,
                user_id: row.get("user_id")?,
                indexed: row.get("indexed")?,
                undone: row.get("undone")?,
                last_event: row.get("last_event")?,
            })
        };
        let (mut rows, mut unfinished) = (Vec::new(), Vec::new());
        for thread in self.all(sql, &pks.iter().map(|pk| (*pk).into()).collect::<Vec<_>>(), read).await? {
            let Behind { pk, indexed, undone, last_event, .. } = thread;
            let ((first_row, last_row), part) = (rows_of(pk), (indexed.max(undone) + 1) / EVENTS_PER_PART);
            // After a restore, the earlier parts are of messages that have been replaced.
            let stale = if indexed <= undone { first_row } else { first_row + part };
            self.execute("DELETE FROM search WHERE rowid >= $1 AND rowid <= $2", args![stale, last_row])
                .await?;

            let mut words = self.words_for_user(&thread).await?;
            self.texts_of_part(pk, undone, part).await?.iter().for_each(|text| words.add(text));
            rows.push((first_row + part, words.joined()));
            let end = last_event.min((part + 1) * EVENTS_PER_PART - 1);
            self.execute("UPDATE threads SET indexed = $2 WHERE pk = $1", args![pk, end]).await?;
            unfinished.extend((end < last_event).then_some(pk));
        }
        let rows: Vec<_> = rows.iter().map(|(rowid, words)| *args![*rowid, words]).collect();
        self.insert_rows("search (rowid, words)", &rows, "").await.map(|_| unfinished)
    }

    async fn words_for_user(&mut self, Behind { id, user_id, .. }: &Behind) -> Result<Words> {
        let sql = "SELECT profile, NULL AS name, NULL AS address FROM users WHERE id = $1
                   UNION ALL SELECT NULL, name, address FROM contacts WHERE user_id = $1
                   UNION ALL SELECT NULL, NULL, address FROM addresses WHERE user_id = $1";
        let read = |row: &Row| {
            let name = row.json::<Option<Profile>>("profile")?.and_then(|profile| profile.name);
            Ok((name.or(row.get("name")?), row.get::<Option<String>>("address")?))
        };
        let mut words = Words::default();
        for (name, address) in self.all(sql, args![user_id], read).await? {
            words.add(&name.unwrap_or_default());
            words.add_address(&address.unwrap_or_default());
        }
        // The platform's own ids are found only whole, or every thread would have the word `thread`.
        if !is_own_id(id) {
            words.add(id);
        }
        Ok(words)
    }

    /// Of its messages, with their files' names and transcripts, the latest last.
    async fn texts_of_part(&mut self, thread_pk: i64, undone: i64, part: i64) -> Result<Vec<String>> {
        let sql = "SELECT data FROM events WHERE thread_pk = $1 AND number > $2 AND number < $3 AND name = 'message'
                   ORDER BY number";
        let (after, before) = (undone.max(part * EVENTS_PER_PART - 1), (part + 1) * EVENTS_PER_PART);
        let messages: Vec<MessageData> =
            self.all(sql, args![thread_pk, after, before], |row| row.json("data")).await?;
        let texts = messages.into_iter().flat_map(|MessageData { content, files, .. }| {
            files.into_iter().flat_map(|file| [Some(file.name), file.transcript]).flatten().chain([content])
        });
        Ok(texts.collect())
    }

    /// Has the inbox and its search pass over a message that has left the log.
    pub(super) async fn forget_message(&mut self, thread_id: &str, number: i64) -> Result<()> {
        let sql = "UPDATE threads SET spoken_at = (
                       SELECT created_at FROM events WHERE thread_pk = threads.pk AND number > threads.undone
                       AND name = 'message' ORDER BY number DESC LIMIT 1)
                   WHERE id = $1 RETURNING pk";
        let pk = self.one(sql, args![thread_id], |row| row.get("pk")).await?;
        self.index_again_from(pk, number).await
    }

    /// For a message that has been changed.
    pub(super) async fn index_again_from(&mut self, thread_pk: i64, number: i64) -> Result<()> {
        let sql = "UPDATE threads SET indexed = $2 - 1 WHERE pk = $1 AND indexed >= $2";
        self.execute(sql, args![thread_pk, number]).await.map(drop)
    }

    /// For a user whose names or addresses have changed.
    pub(crate) async fn index_user_again(&mut self, user_id: &str) -> Result<()> {
        let sql = "UPDATE threads SET indexed = 0 WHERE user_id = $1 AND indexed > 0";
        self.execute(sql, args![user_id]).await.map(drop)
    }

    /// The argument for [`Self::threads_with_words`]. `None` if the search has no word, and so can only be for an id.
    pub(super) fn words_query(&self, Search { terms, number, .. }: &Search) -> Option<String> {
        let (quote, prefix, and, or) =
            if self.is_postgres() { ('\'', ":*", " & ", " | ") } else { ('"', "*", " AND ", " OR ") };
        let quoted = |Term { word, is_prefix }: &Term| {
            format!("{quote}{word}{quote}{}", if *is_prefix { prefix } else { "" })
        };
        let all = terms.iter().map(quoted).collect::<Vec<_>>().join(and);
        let ways: Vec<_> = [format!("({all})")].into_iter().chain(number.iter().map(quoted)).collect();
        (!terms.is_empty()).then(|| ways.join(or))
    }

    /// Selects their `pk`s, given the placeholder of a query.
    pub(super) fn threads_with_words(&self, query: &str) -> String {
        match self.is_postgres() {
            true => format!("SELECT thread_pk FROM search WHERE vector @@ CAST({query} AS tsquery)"),
            false => format!("SELECT rowid >> {PART_BITS} FROM search WHERE search MATCH {query}"),
        }
    }

    /// From the latest message that has the most of what is sought. `None` if the thread was found by its user or its id.
    pub(super) async fn excerpt(&mut self, thread: &Thread, search: &Search) -> Result<Option<String>> {
        let mut part = 0;
        if let Some(longest) = search.terms.first().filter(|_| thread.last_event >= EVENTS_PER_PART) {
            let sql = "SELECT rowid FROM search WHERE rowid >= $1 AND rowid <= $2 AND ' ' || words LIKE '% ' || $3 || '%'
                       ORDER BY rowid DESC LIMIT 1";
            let (first, last) = rows_of(thread.pk);
            let found = self.optional(sql, args![first, last, &longest.word], |row| row.get("rowid")).await?;
            part = found.unwrap_or(first) - first;
        }
        let texts = self.texts_of_part(thread.pk, thread.undone, part).await?;
        let found = texts.iter().filter_map(|text| Some((search.find_in(text)?, text)));
        Ok(found.max_by_key(|((terms, _), _)| *terms).map(|((_, offset), text)| excerpt_at(text, offset)))
    }
}

/// One short line of `text`, from a little before `offset`.
pub(super) fn excerpt_at(text: &str, offset: usize) -> String {
    let start = text.floor_char_boundary(offset.saturating_sub(EXCERPT_LEAD));
    let end = text.floor_char_boundary(start + EXCERPT);
    let line = text[start..end].split_whitespace().collect::<Vec<_>>().join(" ");
    format!("{}{line}{}", if start > 0 { "…" } else { "" }, if end < text.len() { "…" } else { "" })
}
