//! What is attached to messages, and what is kept for staff.

use deskbell_sdk::File;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connection::{Row, args};
use super::{Connection, Result, new_id};

const LONGEST_NAME: usize = 200;

/// How a message names a file.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Attachment")]
pub(crate) struct FileData {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) media_type: String,
    /// In bytes, once its content is here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) size: Option<usize>,
    /// Whether a user's file has been fetched, checked and transcribed, as far as that can be done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_checked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) transcript: Option<String>,
    /// Why no model and no agent gets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) refusal: Option<String>,
}

impl FileData {
    /// Whatever the sender chose, the name stays one line, and the type is safe in a header.
    pub(crate) fn new(name: &str, media_type: &str) -> Self {
        let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let is_token = |token: &str| {
            (1..=100).contains(&token.len())
                && token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-._".contains(&byte))
        };
        let is_type =
            essence.split_once('/').is_some_and(|(kind, subtype)| is_token(kind) && is_token(subtype));
        Self {
            id: new_id("file"),
            name: name.chars().filter(|character| !character.is_control()).take(LONGEST_NAME).collect(),
            media_type: if is_type { essence } else { "application/octet-stream".into() },
            ..Self::default()
        }
    }
}

impl Connection {
    pub(crate) async fn insert_file(
        &mut self,
        thread_id: Option<&str>,
        data: &FileData,
        content: &[u8],
    ) -> Result<()> {
        let sql = "INSERT INTO files (id, thread_id, name, media_type, created_at, content) VALUES ($1, $2, $3, $4, $5, $6)";
        self.execute(sql, args![&data.id, thread_id, &data.name, &data.media_type, self.now, Some(content)])
            .await
            .map(drop)
    }

    /// Stores what an author attached.
    pub(crate) async fn insert_files(&mut self, thread_id: &str, files: &[File]) -> Result<Vec<FileData>> {
        let mut stored = Vec::new();
        for file in files {
            let data =
                FileData { size: Some(file.bytes().len()), ..FileData::new(file.name(), file.media_type()) };
            self.insert_file(Some(thread_id), &data, file.bytes()).await?;
            stored.push(data);
        }
        Ok(stored)
    }

    /// `source` is the channel's own name for the file.
    pub(crate) async fn insert_unfetched_file(
        &mut self,
        thread_id: &str,
        data: &FileData,
        source: &str,
    ) -> Result<()> {
        let sql = "INSERT INTO files (id, thread_id, name, media_type, created_at, source) VALUES ($1, $2, $3, $4, $5, $6)";
        let source = serde_json::to_string(source)?;
        self.execute(sql, args![&data.id, thread_id, &data.name, &data.media_type, self.now, &source])
            .await
            .map(drop)
    }

    /// Its channel and its source. `None` once the fetch is over.
    pub(crate) async fn file_source(&mut self, id: &str) -> Result<Option<(String, String)>> {
        let sql = "SELECT t.channel, f.source FROM files f JOIN threads t ON t.id = f.thread_id
                   WHERE f.id = $1 AND f.source IS NOT NULL";
        self.optional(sql, args![id], |row| Ok((row.get("channel")?, row.json("source")?))).await
    }

    /// With no `content`, it has failed for good. `false` if it was over already.
    pub(crate) async fn end_fetch(&mut self, id: &str, content: Option<&[u8]>) -> Result<bool> {
        let sql = "UPDATE files SET source = NULL, content = $2 WHERE id = $1 AND source IS NOT NULL";
        Ok(self.execute(sql, args![id, content]).await? > 0)
    }

    pub(crate) async fn is_users_file(&mut self, id: &str, user_id: &str) -> Result<bool> {
        let sql = "SELECT f.id FROM files f JOIN threads t ON t.id = f.thread_id WHERE f.id = $1 AND t.user_id = $2";
        Ok(self.optional(sql, args![id, user_id], |_| Ok(())).await?.is_some())
    }

    /// `None` unless its content is here.
    pub(crate) async fn file(&mut self, id: &str) -> Result<Option<(FileData, Vec<u8>)>> {
        let sql = "SELECT name, media_type, content FROM files WHERE id = $1 AND content IS NOT NULL";
        let read = |row: &Row| {
            let data = FileData {
                id: id.to_owned(),
                name: row.get("name")?,
                media_type: row.get("media_type")?,
                ..FileData::default()
            };
            Ok((data, row.get("content")?))
        };
        self.optional(sql, args![id], read).await
    }
}
