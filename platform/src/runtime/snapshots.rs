//! Snapshots, and copying a thread: restoring, forking, exporting and importing are all one copy of its messages and state.
//!
//! A copy only appends events, so it sends nothing and starts nothing.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use deskbell_sdk::{ErrorKind, File};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use super::accept::{Destination, Refusal, admit};
use super::dialogue::Summary;
use super::instances::rest;
use super::names::check_key;
use super::turn::check_readable;
use super::{Runtime, lasting, storage_error};
use crate::clock::Timestamp;
use crate::store::{
    Addressee, Changes, Connection, Event, FileData, LockedThread, MessageData, NewEvent, RecordScope,
    Result, Snapshot, ThreadStatus,
};

const FORMAT: u32 = 1;
const MOST_EVENTS: usize = 100_000;

/// A thread, as a document.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Export {
    format: u32,
    pub(crate) agent: String,
    events: Vec<ExportedEvent>,
    state: BTreeMap<String, Box<RawValue>>,
    /// By the ids that messages name. A copy within one user's threads needs none.
    #[serde(default)]
    files: BTreeMap<String, File>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ExportedEvent {
    id: i64,
    name: String,
    turn_id: Option<String>,
    data: Box<RawValue>,
    /// What only the model sees.
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<Box<RawValue>>,
    timestamp: Timestamp,
}

/// Where a copy comes from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    SameThread,
    /// Its files are the user's already.
    SameUser,
    /// It has only the files that it brings along.
    Document,
}

impl Runtime {
    /// `None` if there is no such thread. Without `is_kept` it is only for reading now.
    pub(crate) async fn seal(
        &self,
        thread_id: &str,
        label: Option<String>,
        is_kept: bool,
    ) -> Result<Option<Snapshot>> {
        self.store.write(seal, (thread_id.to_owned(), label, is_kept)).await
    }

    pub(crate) async fn export(&self, snapshot: Snapshot, agent: String) -> deskbell_sdk::Result<Export> {
        let events = async { self.store.read().await?.events_of(&snapshot, MOST_EVENTS + 1).await }
            .await
            .map_err(storage_error)?;
        if events.len() > MOST_EVENTS {
            return Err(lasting(
                ErrorKind::Limit,
                format!("a thread of over {MOST_EVENTS} events cannot be copied"),
            ));
        }
        let exported = |Event { id, name, turn_id, data, detail, timestamp, .. }| {
            Ok(ExportedEvent {
                id,
                name,
                turn_id,
                data,
                detail: detail.map(RawValue::from_string).transpose()?,
                timestamp,
            })
        };
        let events = events.into_iter().map(exported).collect::<deskbell_sdk::Result<_>>()?;
        Ok(Export { format: FORMAT, agent, events, state: snapshot.state, files: BTreeMap::new() })
    }

    /// Adds the contents of its files, up to `limit` bytes.
    pub(crate) async fn with_files(&self, mut export: Export, limit: usize) -> deskbell_sdk::Result<Export> {
        let mut size = 0;
        for event in export.events.iter().filter(|event| event.name == Event::MESSAGE) {
            for file in serde_json::from_str::<MessageData>(event.data.get())?.files {
                let stored =
                    async { self.store.read().await?.file(&file.id).await }.await.map_err(storage_error)?;
                // A mail may bring an empty one, which an import would refuse.
                let Some((data, bytes)) = stored.filter(|(_, bytes)| !bytes.is_empty()) else { continue };
                size += bytes.len();
                if size > limit {
                    return Err(lasting(
                        ErrorKind::Limit,
                        format!("a thread with over {limit} bytes of files cannot be exported"),
                    ));
                }
                export.files.insert(file.id, File::new(data.name, data.media_type, bytes));
            }
        }
        Ok(export)
    }

    /// Refuses a document that a later turn could not read.
    pub(crate) fn check_export(&self, export: &Export) -> deskbell_sdk::Result<()> {
        let invalid = |cause: String| lasting(ErrorKind::Invalid, cause);
        if export.format != FORMAT {
            return Err(invalid(format!("`format` is {}, and this server reads {FORMAT}", export.format)));
        }
        if export.events.len() > MOST_EVENTS
            || !export.events.is_sorted_by(|earlier, later| earlier.id < later.id)
        {
            return Err(invalid(format!("`events` must be at most {MOST_EVENTS}, in order of `id`")));
        }
        for ExportedEvent { id, name, turn_id, data, detail, .. } in &export.events {
            turn_id
                .iter()
                .chain([name])
                .try_for_each(|name| check_key("an event's `name` and `turn_id`", name))?;
            // It would be taken for news, and fail each turn of its user that read it.
            let is_loose = name == Event::MESSAGE || (name == "summary" && detail.is_none());
            if turn_id.is_none() && !is_loose {
                return Err(invalid(format!("the event {id} needs a `turn_id`")));
            }
            check_readable(name, data.get(), detail.as_deref().map(RawValue::get))
                .map_err(|cause| invalid(format!("the event {id} cannot be read: {cause}")))?;
        }
        for (key, value) in &export.state {
            check_key("a key of `state`", key)?;
            self.check_size(&format!("the value for `{key}`"), value.get())?;
        }
        export.files.values().try_for_each(|file| self.check_files(std::slice::from_ref(file)))
    }

    /// Makes a new thread of a copy.
    pub(crate) async fn copy_to(
        self: &Arc<Self>,
        destination: Destination,
        export: Export,
        source: Source,
    ) -> Result<Result<(), Refusal>> {
        self.store.write(copy_to, (self.clone(), destination, export, source)).await
    }

    pub(crate) async fn restore(
        &self,
        thread_id: String,
        snapshot_id: String,
        export: Export,
    ) -> Result<Result<(), Refusal>> {
        self.store.write(restore, (thread_id, snapshot_id, export)).await
    }
}

async fn seal(
    connection: &mut Connection,
    (thread_id, label, is_kept): &(String, Option<String>, bool),
) -> Result<Option<Snapshot>> {
    let Some(locked) = connection.lock_thread(thread_id).await? else { return Ok(None) };
    let snapshot = connection.seal(&locked, label.clone()).await?;
    if *is_kept {
        connection.insert_snapshot(&snapshot).await?;
    }
    Ok(Some(snapshot))
}

async fn copy_to(
    connection: &mut Connection,
    (runtime, destination, export, source): &(Arc<Runtime>, Destination, Export, Source),
) -> Result<Result<(), Refusal>> {
    if connection.lock_thread(&destination.thread_id).await?.is_some() {
        return Ok(Err(Refusal::Exists));
    }
    let mut locked = match admit(connection, runtime, None, destination, true).await? {
        Ok(locked) => locked,
        Err(refusal) => return Ok(Err(refusal)),
    };
    // As if it had had a turn, or its agent's callback would set up the state afresh.
    locked.last_turn = 1;
    rest(connection, runtime, &mut locked);
    fill(connection, locked, export, *source).await.map(Ok)
}

async fn restore(
    connection: &mut Connection,
    (thread_id, snapshot_id, export): &(String, String, Export),
) -> Result<Result<(), Refusal>> {
    let mut locked = match connection.lock_thread(thread_id).await? {
        Some(locked) if locked.thread.turn_id.is_some() => return Ok(Err(Refusal::Busy)),
        Some(locked) if locked.thread.status != ThreadStatus::Terminated => locked,
        _ => return Ok(Err(Refusal::Terminated)),
    };
    locked.thread.undone =
        locked.append(NewEvent::new("thread.restored", &json!({ "snapshot_id": snapshot_id }))?);
    locked.summary = (0, locked.thread.undone);
    connection.clear_records(&RecordScope::thread(thread_id)).await?;
    fill(connection, locked, export, Source::SameThread).await.map(Ok)
}

async fn fill(
    connection: &mut Connection,
    mut locked: LockedThread,
    export: &Export,
    source: Source,
) -> Result<()> {
    let mut file_ids = HashMap::new();
    for (id, file) in &export.files {
        file_ids.extend(
            connection
                .insert_files(&locked.thread.id, std::slice::from_ref(file))
                .await?
                .pop()
                .map(|stored| (id, stored)),
        );
    }
    let first = locked.thread.last_event;
    locked.copied_after = first;
    for ExportedEvent { name, turn_id, data, detail, timestamp, .. } in &export.events {
        let event = match name.as_str() {
            Event::MESSAGE => {
                let mut message: MessageData = serde_json::from_str(data.get())?;
                // Its run takes an answer only in the thread where it asked.
                message.question.take_if(|_| source != Source::SameThread);
                message.original.take_if(|_| source == Source::Document);
                for file in message.files.iter_mut().filter(|_| source == Source::Document) {
                    match file_ids.get(&file.id) {
                        Some(stored) => {
                            (file.id, file.size, file.name) =
                                (stored.id.clone(), stored.size, stored.name.clone());
                            file.media_type = FileData::new(&file.name, &file.media_type).media_type;
                        }
                        None => {
                            (file.id, file.size, file.refusal) =
                                (String::new(), None, Some("it was not imported".into()))
                        }
                    }
                }
                NewEvent::message(&message)?
            }
            "summary" => {
                let Summary { text, until } = serde_json::from_str(data.get())?;
                let covered = export.events.partition_point(|event| event.id <= until);
                let until = (first + i64::try_from(covered).unwrap_or(0)).min(locked.thread.last_event);
                locked.summary = (locked.thread.last_event + 1, until);
                NewEvent::new(name, &to_raw_value(&Summary { text, until })?)?
            }
            _ => NewEvent::new(name, data)?.to(Addressee::Agent),
        };
        let event = turn_id.iter().fold(event, |event, id| event.of_turn(id));
        locked.append_as_of(
            event.with_detail(detail.as_ref().map(|detail| detail.get().to_owned())),
            *timestamp,
        );
    }
    let state: Changes =
        export.state.iter().map(|(key, value)| (key.clone(), Some(value.get().to_owned()))).collect();
    connection.change_records(&RecordScope::thread(&locked.thread.id), &state).await?;
    connection.save_thread(locked).await
}
