//! A message's files, before its agent sees them: fetched from the channel, checked, and transcribed if they are speech.

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::{File, Severity};
use futures_util::future::try_join_all;

use crate::models::{Caller, TRANSCRIPTION_ALIAS, Unheard};
use crate::runtime::Runtime;
use crate::runtime::channel::Channel;
use crate::runtime::media::true_type;
use crate::runtime::spending::Tab;
use crate::store::{Connection, Fault, FileData, MessageData, NewEvent, Result, SendError, TurnClaim};

const FETCH_TIME: Duration = Duration::from_secs(30);
const FETCH_WAITS: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(2)];

/// What has been learnt of one file.
struct Checked {
    claim: Arc<TurnClaim>,
    /// The number of its message.
    event: i64,
    data: FileData,
    /// If it has just been fetched.
    content: Option<Vec<u8>>,
    notice: Option<String>,
}

impl Runtime {
    /// A file that cannot be had or used is marked so, and the turn goes on without it.
    pub(super) async fn check_files_of_turn(
        &self,
        claim: &Arc<TurnClaim>,
        tab: &Tab,
        files: &[(i64, FileData)],
    ) -> Result<()> {
        let check = async |(event, data): &(i64, FileData)| {
            let data = FileData { is_checked: true, ..data.clone() };
            let mut checked =
                Checked { claim: claim.clone(), event: *event, data, content: None, notice: None };
            if let Some(content) = self.content_of(&mut checked).await? {
                self.examine(&mut checked, content, tab).await;
            }
            self.persist(store_checked, checked).await
        };
        try_join_all(files.iter().map(check)).await.map(drop)
    }

    async fn content_of(&self, checked: &mut Checked) -> Result<Option<Vec<u8>>> {
        let FileData { id, name, .. } = &checked.data;
        let source = self.outlast_outage(|| async { self.store.read().await?.file_source(id).await }).await?;
        let Some((channel, source)) =
            source.and_then(|(channel, source)| Some((self.channels.get(&channel)?, source)))
        else {
            let stored = self.outlast_outage(|| async { self.store.read().await?.file(id).await }).await?;
            checked.data.refusal = stored.is_none().then(|| "it could not be fetched".into());
            return Ok(stored.map(|(_, content)| content));
        };
        match self.fetch(channel, &source).await {
            Ok(content) => checked.content = Some(content),
            Err(error) => {
                let cause = self.showable(&error.message);
                checked.notice =
                    Some(format!("The file {name:?} could not be fetched from {}: {cause}.", channel.id));
                let is_too_large = cause.contains(&self.limits.file_bytes.to_string());
                checked.data.refusal =
                    Some(if is_too_large { cause } else { "it could not be fetched".into() });
            }
        }
        Ok(checked.content.clone())
    }

    async fn examine(&self, Checked { data, notice, .. }: &mut Checked, content: Vec<u8>, tab: &Tab) {
        data.size = Some(content.len());
        match true_type(&data.media_type, &content) {
            Ok(media_type) => data.media_type = media_type,
            Err(why) => return data.refusal = Some(why),
        }
        let Some(model) =
            self.models.alias(TRANSCRIPTION_ALIAS).filter(|_| data.media_type.starts_with("audio/"))
        else {
            return;
        };
        let caller = Caller { listener: &Unheard, meter: tab, clock: &self.clock, limits: &self.limits };
        match model.transcribe(&File::new(&data.name, &data.media_type, content), caller).await {
            Ok(transcript) => data.transcript = Some(transcript).filter(|transcript| !transcript.is_empty()),
            Err(error) if error.fault == crate::models::Fault::Budget => tab.tell_of_refusal().await,
            Err(error) => {
                *notice = Some(format!(
                    "A voice message could not be transcribed: {}.",
                    self.showable(&error.to_string())
                ))
            }
        }
    }

    /// Fetches a file that no turn has, such as one of a flood. Gives the cause if it cannot be had now.
    pub(crate) async fn fetch_for_staff(&self, id: &str) -> Result<Option<String>> {
        let Some((channel, source)) = self.store.read().await?.file_source(id).await? else {
            return Ok(None);
        };
        let Some(channel) = self.channels.get(&channel) else {
            return Ok(Some(format!("there is no channel {channel} any more")));
        };
        match self.fetch(channel, &source).await {
            Ok(content) => self.store.write(store_late_file, (id.to_owned(), content)).await.map(|()| None),
            Err(error) => Ok(Some(self.showable(&error.message))),
        }
    }

    async fn fetch(&self, channel: &Channel, source: &str) -> Result<Vec<u8>, SendError> {
        let _permit = self.workers.fetches.acquire().await;
        let tries = async {
            for wait in FETCH_WAITS {
                match channel.adapter.fetch(source, self.limits.file_bytes).await {
                    Err(error) if matches!(error.kind, Fault::Temporary | Fault::Unknown) => {
                        tokio::time::sleep(wait).await
                    }
                    fetched => return fetched,
                }
            }
            channel.adapter.fetch(source, self.limits.file_bytes).await
        };
        let too_slow = |_| Err(SendError::new(Fault::Temporary, format!("it took over {FETCH_TIME:?}")));
        tokio::time::timeout(FETCH_TIME, tries).await.unwrap_or_else(too_slow)
    }
}

async fn store_late_file(connection: &mut Connection, (id, content): &(String, Vec<u8>)) -> Result<()> {
    connection.end_fetch(id, Some(content)).await.map(drop)
}

async fn store_checked(
    connection: &mut Connection,
    Checked { claim, event, data, content, notice }: &Checked,
) -> Result<()> {
    let mut locked = connection.lock_claimed_thread(claim).await?;
    let mut message: MessageData = connection.event(&claim.thread_id, *event).await?.data()?;
    let Some(file) = message.files.iter_mut().find(|file| file.id == data.id && !file.is_checked) else {
        return Ok(());
    };
    *file = data.clone();
    connection.end_fetch(&data.id, content.as_deref()).await?;
    connection.replace_message(claim.thread_pk, *event, &message).await?;
    if let Some(notice) = notice {
        locked.append(NewEvent::notice(Severity::Warning, notice)?);
    }
    connection.save_thread(locked).await
}
