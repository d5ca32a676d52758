//! What tells of a user without being theirs: in the threads of those who never wrote, in notices, and in the audit trail.

use percent_encoding::percent_decode_str;

use super::connection::{Arg, Row, args};
use super::{Connection, Gist, Result, Thread};

/// Any shorter address could be part of an ordinary word or number.
const SHORTEST_NAME: usize = 8;
/// It takes the place of an event in an outgoing webhook, whose lane could stall if the send were deleted.
const BLANK_PAYLOAD: &str =
    r#"{"type":"notice","name":"notice","data":{"severity":"info","message":"This was erased."}}"#;
/// Of the thread `t`.
const IS_SET_ASIDE: &str = r#"t.last_turn = 0 AND EXISTS
    (SELECT 1 FROM events WHERE thread_pk = t.pk AND number = 1 AND data LIKE '%"unanswered":"automatic"%')"#;

impl Connection {
    /// The users who stand for the same person, or exist only because of them.
    pub(crate) async fn shadows_of(&mut self, user_id: &str, names: &[String]) -> Result<Vec<String>> {
        let unverified = "c.address IS NULL AND c.handle = c.id";
        let addresses = "SELECT lower(address) FROM addresses WHERE user_id = $1 AND kind = 'email'";
        let is_theirs = |send: &str| {
            let find = self.find_text();
            format!(
                r#"EXISTS (SELECT 1 FROM threads own WHERE own.user_id = $1 AND {find}({send}.terms, '_thread_id":"' || own.id || '"') > 0)"#
            )
        };
        let (is_this_theirs, is_other_theirs) = (is_theirs("o"), is_theirs("other"));
        // Unverified mail from their address; and whoever has never written, and has nothing but their codes and messages.
        let sql = format!(
            r#"SELECT c.user_id FROM contacts c WHERE {unverified} AND lower(c.spelling) IN ({addresses})
             UNION SELECT c.user_id FROM contacts c JOIN threads t ON t.contact_id = c.id JOIN outbox o ON o.thread_id = t.id
             WHERE c.arrived_at IS NULL AND {is_this_theirs}
             AND NOT EXISTS (SELECT 1 FROM contacts WHERE user_id = c.user_id AND arrived_at IS NOT NULL)
             AND NOT EXISTS (SELECT 1 FROM addresses WHERE user_id = c.user_id AND kind = 'app')
             AND NOT EXISTS (SELECT 1 FROM records WHERE user_id = c.user_id OR scope = 'user:' || c.user_id)
             AND NOT EXISTS (SELECT 1 FROM threads x WHERE x.user_id = c.user_id
                             AND (contact_id IS NULL OR last_turn > 0 OR EXISTS (SELECT 1 FROM runs WHERE thread_id = x.id)))
             AND NOT EXISTS (SELECT 1 FROM threads x JOIN outbox other ON other.thread_id = x.id
                             WHERE x.user_id = c.user_id AND NOT {is_other_theirs}
                             AND (other.event IS NOT NULL OR other.terms LIKE '%"link":%' OR other.terms LIKE '%"for_staff":%'))"#
        );
        let mut shadows: Vec<String> = self.all(sql, args![user_id], |row| row.get("user_id")).await?;
        // Mail that names their address, as a bounce does, and that nobody has taken up.
        let sql = format!(
            "SELECT f.id, c.user_id AS owner FROM contacts c JOIN threads t ON t.contact_id = c.id JOIN files f ON f.thread_id = t.id
             WHERE {unverified} AND {IS_SET_ASIDE} AND t.taken_by IS NULL
             AND NOT EXISTS (SELECT 1 FROM outbox WHERE thread_id = t.id AND event IS NOT NULL) AND {}",
            self.has_ascii("f.content", "$1")
        );
        for address in names.iter().filter(|name| name.contains('@')) {
            shadows.extend(self.owners_of_files_naming(&sql, address).await?);
        }
        shadows.sort();
        shadows.dedup();
        shadows.retain(|shadow| shadow != user_id);
        Ok(shadows)
    }

    /// `sql` gives the `id` and `owner` of files that have some letters of the name, perhaps within another.
    async fn owners_of_files_naming(&mut self, sql: &str, name: &str) -> Result<Vec<String>> {
        let read = |row: &Row| Ok((row.get::<String>("id")?, row.get("owner")?));
        let letters = name.split(|sign: char| !sign.is_ascii() || sign == '\\').max_by_key(|part| part.len());
        let mut owners = Vec::new();
        for (id, owner) in self.all(sql.to_owned(), args![letters.unwrap_or_default()], read).await? {
            let content = self.file(&id).await?.map(|(_, content)| content).unwrap_or_default();
            owners
                .extend(has_whole(&String::from_utf8_lossy(&content).to_lowercase(), name).then_some(owner));
        }
        Ok(owners)
    }

    /// Their numbers and mail addresses, in lower case. Not that of a robot, which also writes about others, and may be the desk's own.
    pub(crate) async fn names_of(&mut self, user_id: &str) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT name FROM (SELECT address AS name FROM addresses WHERE user_id = $1 AND kind <> 'app'
                               UNION SELECT spelling FROM contacts WHERE user_id = $1 AND spelling IS NOT NULL) AS names
             WHERE NOT EXISTS (SELECT 1 FROM threads WHERE user_id = $1)
             OR EXISTS (SELECT 1 FROM threads t WHERE user_id = $1 AND NOT ({IS_SET_ASIDE}))"
        );
        let names: Vec<String> = self.all(sql, args![user_id], |row| row.get("name")).await?;
        let names = names.iter().map(|name| name.trim_start_matches('+').to_lowercase());
        Ok(names.filter(|name| name.len() >= SHORTEST_NAME).collect())
    }

    /// What has their id, or one of `names`. They still have their threads.
    pub(crate) async fn delete_mentions_of(
        &mut self,
        user_id: &str,
        threads: &[Thread],
        names: &[String],
    ) -> Result<()> {
        // What a provider sent that could not be read is a file of no thread, and a notice names it.
        let sql = format!(
            "SELECT id, id AS owner FROM files WHERE thread_id IS NULL AND {}",
            self.has_ascii("content", "$1")
        );
        let mut files = Vec::new();
        for name in names {
            for id in self.owners_of_files_naming(&sql, name).await? {
                self.execute("DELETE FROM files WHERE id = $1", args![&id]).await?;
                files.push(id);
            }
        }
        let mut names = [names, &files].concat();
        names.push(user_id.to_owned());
        self.delete_notices(&names, threads).await?;
        self.blank_audit(user_id, threads).await?;
        for thread in threads {
            self.change("DELETE FROM subscriptions WHERE source_id = $1", args![&thread.id]).await?;
        }
        Ok(())
    }

    /// Of no thread and no run.
    async fn delete_notices(&mut self, names: &[String], threads: &[Thread]) -> Result<()> {
        let sql = "SELECT notice, data FROM events WHERE thread_pk IS NULL AND run_id IS NULL AND notice IS NOT NULL";
        let notices: Vec<(i64, Gist)> =
            self.all(sql, args![], |row| Ok((row.get("notice")?, row.json("data")?))).await?;
        for (notice, gist) in notices {
            let (message, folded) = (gist.message(), gist.message().to_lowercase());
            let is_thread =
                |word: &str| threads.iter().any(|thread| word.strip_suffix(':').unwrap_or(word) == thread.id);
            // Only the notice of an event that reached no subscriber names threads, whose ids may be any word.
            if names.iter().any(|name| has_whole(&folded, name))
                || (message.contains(" the subscriber ") && message.split(' ').any(is_thread))
            {
                self.delete_events("notice = $1", args![notice]).await?;
                self.blank_relayed(&[&serde_json::to_string(&message)?]).await?;
            }
        }
        Ok(())
    }

    /// The outgoing webhooks of no thread that have all of `parts`.
    pub(super) async fn blank_relayed(&mut self, parts: &[&str]) -> Result<()> {
        let find = self.find_text();
        let tests: String =
            (0..parts.len()).map(|index| format!(" AND {find}(payload, ${}) > 0", index + 2)).collect();
        let args: Vec<_> = [BLANK_PAYLOAD].iter().chain(parts).map(|part| Arg::from(*part)).collect();
        self.execute(format!("UPDATE outbox SET payload = $1 WHERE thread_id IS NULL{tests}"), &args)
            .await
            .map(drop)
    }

    /// What staff did to them stays in the trail, with no more than the user's id for its path.
    async fn blank_audit(&mut self, user_id: &str, threads: &[Thread]) -> Result<()> {
        let blank = format!("/v1/users/{user_id}");
        let spellings = threads.iter().flat_map(|thread| [thread.id.clone(), thread.id.replace(':', "%3A")]);
        for start in spellings.map(|id| format!("/v1/threads/{id}")).chain([blank.clone()]) {
            self.execute(
                "UPDATE audit SET path = $2 WHERE path > $1 || '/' AND path < $1 || '0'",
                args![&start, &blank],
            )
            .await?;
        }
        let sql = "SELECT DISTINCT key FROM revisions WHERE user_id = $1";
        let keys: Vec<String> = self.all(sql, args![user_id], |row| row.get("key")).await?;
        if keys.is_empty() {
            return Ok(());
        }
        let sql = "SELECT DISTINCT path FROM audit WHERE path > '/v1/records/' AND path < '/v1/records0'";
        for path in self.all(sql, args![], |row| row.get::<String>("path")).await? {
            let key = percent_decode_str(path.split('/').nth(3).unwrap_or_default()).decode_utf8_lossy();
            if keys.iter().any(|own| *own == key) {
                self.execute("UPDATE audit SET path = $2 WHERE path = $1", args![&path, &blank]).await?;
            }
        }
        Ok(())
    }

    /// So that an erasure of the user who stays finds what was done to the one who has gone.
    pub(super) async fn merge_audit(&mut self, kept: &str, gone: &str) -> Result<()> {
        let sql = "UPDATE audit SET path = $1 || substr(path, length($2) + 1) WHERE path > $2 || '/' AND path < $2 || '0'";
        self.execute(sql, args![&format!("/v1/users/{kept}"), &format!("/v1/users/{gone}")]).await.map(drop)
    }
}

/// Not as part of a longer number or address, which would be somebody else's.
fn has_whole(text: &str, name: &str) -> bool {
    let is_number = name.bytes().all(|byte| byte.is_ascii_digit());
    text.match_indices(name).any(|(start, _)| {
        let (before, after) = (&text[..start], &text[start + name.len()..]);
        if is_number {
            return !before.ends_with(char::is_numeric) && !after.starts_with(char::is_numeric);
        }
        !before.ends_with(|sign: char| sign.is_alphanumeric() || "._-+".contains(sign))
            && !after.strip_prefix(['.', '-']).unwrap_or(after).starts_with(char::is_alphanumeric)
    })
}
