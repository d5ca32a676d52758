//! The inbox: threads as staff see them listed.
//!
//! It is sorted by reading every thread's row. An index on the latest message would cost each turn two more writes.

use std::collections::HashMap;

use deskbell_sdk::Role;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connection::{Arg, Row, args, placeholders};
use super::search::excerpt_at;
use super::{Connection, FileData, Page, Profile, Result, Search, Thread};
use crate::clock::Timestamp;

/// Rises through those that wait, by the start of their wait, and then through the rest, from the latest message back.
const RANK: &str = "COALESCE(waiting_since, 1000000000000000 - spoken_at)";

/// What [`Person`] reads, of a thread `t`. An anonymous visitor's address is only a random id.
pub(super) const PERSON: &str = "COALESCE((SELECT profile FROM users WHERE id = t.user_id), 'null') AS profile,
    COALESCE((SELECT name FROM contacts WHERE id = t.contact_id),
             (SELECT max(name) FROM contacts WHERE user_id = t.user_id)) AS person_name,
    COALESCE((SELECT address FROM contacts WHERE id = t.contact_id),
             (SELECT min(address) FROM addresses WHERE user_id = t.user_id AND kind <> 'visitor')) AS address";

/// How staff know a thread's user.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Person {
    name: Option<String>,
    address: Option<String>,
}

impl Person {
    pub(super) fn from_row(row: &Row) -> Result<Self> {
        let name = row.json::<Option<Profile>>("profile")?.and_then(|profile| profile.name);
        Ok(Self { name: name.or(row.get("person_name")?), address: row.get("address")? })
    }
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Attention {
    #[default]
    All,
    Waiting,
    Taken,
}

pub(crate) struct InboxFilter<'a> {
    pub(crate) search: Option<Search>,
    /// `web` stands for none.
    pub(crate) channel: Option<&'a str>,
    pub(crate) agent: Option<&'a str>,
    pub(crate) attention: Attention,
    /// Their threads are left out as children's are: unless `agent` is given, or staff have a part in them.
    pub(crate) typed_agents: Vec<&'a str>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct InboxEntry {
    #[serde(flatten)]
    pub(crate) thread: Thread,
    /// With the thread's `pk`, its place in the list.
    #[serde(skip)]
    pub(crate) rank: i64,
    #[serde(flatten)]
    person: Person,
    last_message: LastMessage,
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    excerpt: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct LastMessage {
    #[serde(flatten)]
    gist: Gist,
    /// It waits for staff to send it.
    is_draft: bool,
    created_at: Timestamp,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Gist {
    role: Role,
    content: String,
    author: Option<String>,
    #[serde(default, skip_serializing)]
    files: Vec<FileData>,
}

impl LastMessage {
    /// One with no words shows as its file's name.
    fn from_row(row: &Row) -> Result<Self> {
        let mut gist: Gist = row.json("data")?;
        let file = gist.files.first().filter(|_| gist.content.trim().is_empty());
        gist.content = excerpt_at(file.map_or(gist.content.trim_start(), |file| &file.name), 0);
        Ok(Self { gist, is_draft: row.get::<i64>("drafts")? > 0, created_at: row.time("created_at")? })
    }
}

impl Connection {
    /// The page's cursor is an entry's rank and its thread's `pk`.
    pub(crate) async fn inbox(
        &mut self,
        filter: &InboxFilter<'_>,
        page: Page<Option<(i64, i64)>>,
    ) -> Result<Vec<InboxEntry>> {
        let query = filter.search.as_ref().and_then(|search| self.words_query(search));
        let mut args = args![page.limit].to_vec();
        let conditions = self.inbox_conditions(filter, query.as_deref(), page.after, &mut args);
        let sql = format!(
            "WITH chosen AS MATERIALIZED (
                 SELECT pk, {RANK} AS place FROM threads WHERE {conditions} ORDER BY 2, pk DESC LIMIT CAST($1 AS BIGINT))
             SELECT t.pk, place, e.data, e.created_at, {PERSON},
                    (SELECT count(*) FROM outbox WHERE thread_id = t.id AND event = e.number AND status = 'draft') AS drafts
             FROM chosen JOIN threads t ON t.pk = chosen.pk
             JOIN events e ON e.thread_pk = t.pk AND e.number =
                 (SELECT number FROM events WHERE thread_pk = t.pk AND name = 'message' ORDER BY number DESC LIMIT 1)
             ORDER BY place, t.pk DESC"
        );
        let read = |row: &Row| {
            Ok((
                row.get::<i64>("pk")?,
                row.get("place")?,
                Person::from_row(row)?,
                LastMessage::from_row(row)?,
            ))
        };
        let rows = self.all(sql, &args, read).await?;

        let pks: Vec<_> = rows.iter().map(|(pk, ..)| Arg::from(*pk)).collect();
        let threads =
            self.select_threads(&format!("WHERE pk IN ({})", placeholders(1, pks.len())), &pks).await?;
        let mut threads: HashMap<_, _> =
            threads.into_iter().map(|found| (found.thread.pk, found.thread)).collect();
        let mut entries = Vec::new();
        for (pk, rank, person, last_message) in rows {
            let Some(thread) = threads.remove(&pk) else { continue };
            let excerpt = match &filter.search {
                Some(search) => self.excerpt(&thread, search).await?,
                None => None,
            };
            entries.push(InboxEntry { thread, rank, person, last_message, excerpt });
        }
        Ok(entries)
    }

    /// Adds the arguments of the conditions that it gives.
    fn inbox_conditions<'a>(
        &self,
        InboxFilter { search, channel, agent, attention, typed_agents }: &'a InboxFilter<'_>,
        query: Option<&'a str>,
        after: Option<(i64, i64)>,
        args: &mut Vec<Arg<'a>>,
    ) -> String {
        let mut bind = |arg: Arg<'a>| {
            args.push(arg);
            format!("${}", args.len())
        };
        let mut conditions = vec!["spoken_at IS NOT NULL".to_owned()];
        conditions.extend(channel.map(|id| format!("COALESCE(channel, 'web') = {}", bind(id.into()))));
        conditions.extend(agent.map(|id| format!("agent = {}", bind(id.into()))));
        match attention {
            Attention::Waiting => conditions.push("waiting_since IS NOT NULL".into()),
            Attention::Taken => conditions.push("taken_by IS NOT NULL".into()),
            Attention::All if agent.is_some() => {}
            Attention::All => {
                let typed: String =
                    typed_agents.iter().map(|id| format!(" AND agent <> {}", bind((*id).into()))).collect();
                conditions.push(format!(
                    "((root_id IS NULL{typed}) OR waiting_since IS NOT NULL OR taken_by IS NOT NULL)"
                ));
            }
        }
        if let Some((rank, pk)) = after {
            conditions.push(format!("({RANK}, -pk) > ({}, {})", bind(rank.into()), bind((-pk).into())));
        }
        if let Some(query) = query {
            conditions.push(format!("pk IN ({})", self.threads_with_words(&bind(query.into()))));
        } else if let Some(search) = search {
            let id = bind((&search.text).into());
            conditions.push(format!("(id = {id} OR user_id = {id})"));
        }
        conditions.join(" AND ")
    }

    /// Differs from the last one whenever a thread or the notices have changed since.
    pub(crate) async fn inbox_mark(&mut self) -> Result<[i64; 3]> {
        let sql = "SELECT CAST(COALESCE(sum(last_event), 0) AS BIGINT) AS events, COALESCE(max(updated_at), 0) AS latest
                   FROM threads";
        let (events, latest) =
            self.one(sql, args![], |row| Ok((row.get("events")?, row.get("latest")?))).await?;
        Ok([events, latest, self.count("notices", 0).await?.unwrap_or(0)])
    }
}
