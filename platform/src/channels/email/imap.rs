//! A connection to an IMAP server. It only reads: no mail is moved, or marked as seen.

mod sign_in;

use std::collections::BTreeMap;
use std::time::Duration;

use async_imap::Session;
use async_imap::imap_proto::{
    AttributeValue, MailboxDatum, Outcome, RequestId, Response, ResponseCode, Status,
};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::account::Account;
use super::oauth::Tokens;
use crate::store::{Fault, SendError};
use sign_in::{Stream, sign_in};

const COMMAND_TIME: Duration = Duration::from_secs(60);
const DOWNLOAD_TIME: Duration = Duration::from_mins(10);
/// Routers forget a connection that is silent for much longer.
const IDLE_TIME: Duration = Duration::from_mins(5);
const DATES: &str = "(UID INTERNALDATE)";
const HEADS: &str =
    "(UID FLAGS INTERNALDATE RFC822.SIZE BODY.PEEK[HEADER.FIELDS (MESSAGE-ID FROM DATE SUBJECT)])";
/// For a server with no IDLE.
const POLL_TIME: Duration = Duration::from_secs(30);

pub(super) type Result<T> = std::result::Result<T, SendError>;

/// How a command ended: if it was refused, with the server's words.
type End = std::result::Result<(), String>;

pub(super) struct Imap {
    session: Session<Box<dyn Stream>>,
    folder: String,
    can_idle: bool,
    /// The server has told of a mail since the folder was opened, and does not tell of it again.
    has_news: bool,
}

pub(super) struct Folder {
    /// When it changes, the ids mean other mails.
    pub(super) validity: u32,
    pub(super) count: u32,
}

/// What was asked for of a mail.
#[derive(Default)]
pub(super) struct Fetched {
    pub(super) uid: u32,
    pub(super) size: usize,
    /// In seconds, by the server's clock.
    pub(super) received_at: Option<i64>,
    pub(super) is_answered: bool,
    pub(super) content: Option<Vec<u8>>,
}

fn broken(error: impl std::fmt::Display) -> SendError {
    // The library's error goes on to quote what it could not parse, which may be somebody's mail.
    let message = error.to_string();
    let is_quoting = message.contains("during parsing of");
    SendError::new(Fault::Temporary, if is_quoting { "the server's answer cannot be read" } else { &message })
}

async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(limit, work).await.map_err(|_| broken("the server has stopped answering"))
}

impl Imap {
    pub(super) async fn connect(account: &Account, tokens: Option<&Tokens>) -> Result<Self> {
        let mut session = Tokens::retrying(tokens, || sign_in(account, tokens)).await?;
        let can_idle = within(COMMAND_TIME, session.capabilities()).await?.map_err(broken)?.has_str("IDLE");
        Ok(Self { session, can_idle, has_news: false, folder: account.folder().to_owned() })
    }

    pub(super) async fn examine(&mut self) -> Result<Folder> {
        let (mut validity, mut count) = (None, 0);
        let note = |response: &Response<'_>| match response {
            Response::MailboxData(MailboxDatum::Exists(number)) => count = *number,
            Response::Data { outcome, .. } if let Some(ResponseCode::UidValidity(number)) = outcome.code => {
                validity = Some(number)
            }
            _ => {}
        };
        if let Err(why) =
            self.command(&format!("EXAMINE {}", quoted_name(&self.folder)), COMMAND_TIME, note).await?
        {
            let fault = if self.folder == "INBOX" { Fault::Temporary } else { Fault::Setup };
            return Err(SendError::new(fault, format!("the folder {} cannot be opened: {why}", self.folder)));
        }
        self.has_news = false;
        Ok(Folder { validity: validity.ok_or(broken("the server named no UIDVALIDITY"))?, count })
    }

    /// The ids and dates of the mails after the id `last`, in order.
    pub(super) async fn list_after(&mut self, last: u32) -> Result<Vec<Fetched>> {
        let mut listed = self.fetch(&format!("UID FETCH {}:* {DATES}", last.saturating_add(1))).await?;
        // That range includes the newest mail, whatever its id.
        listed.retain(|mail| mail.uid > last);
        Ok(listed)
    }

    /// The same from this position in the folder on, counting from 1.
    pub(super) async fn list_from(&mut self, position: u32) -> Result<Vec<Fetched>> {
        self.fetch(&format!("FETCH {position}:* {DATES}")).await
    }

    /// The sizes, dates and flags of the mails with these ids, and the headers by which they are known again.
    pub(super) async fn heads(&mut self, first: u32, last: u32) -> Result<Vec<Fetched>> {
        let mut heads = self.fetch(&format!("UID FETCH {first}:{last} {HEADS}")).await?;
        heads.retain(|head| (first..=last).contains(&head.uid));
        Ok(heads)
    }

    /// The mail, or only its start.
    pub(super) async fn download(&mut self, uid: u32, only_start: Option<usize>) -> Result<Vec<u8>> {
        let part = only_start.map(|bytes| format!("<0.{bytes}>")).unwrap_or_default();
        let fetched = self.fetch(&format!("UID FETCH {uid} (UID BODY.PEEK[]{part})")).await?;
        fetched.into_iter().find_map(|mail| mail.content).ok_or(broken("the server gave no content"))
    }

    /// Returns when there may be new mail.
    pub(super) async fn wait(&mut self) -> Result<()> {
        if self.has_news {
            return Ok(());
        }
        if !self.can_idle {
            tokio::time::sleep(POLL_TIME).await;
            return Ok(());
        }
        let id = within(COMMAND_TIME, self.session.run_command("IDLE")).await?.map_err(broken)?;
        let until_news = async {
            let mut has_begun = false;
            while !(has_begun && self.has_news) {
                let note =
                    &mut |response: &Response<'_>| has_begun |= matches!(response, Response::Continue(_));
                if let Some(end) = self.read(&id, note).await? {
                    return Ok(Some(end));
                }
            }
            Result::Ok(None)
        };
        let end = match tokio::time::timeout(IDLE_TIME, until_news).await.unwrap_or(Ok(None))? {
            Some(end) => end,
            None => {
                within(COMMAND_TIME, self.session.run_command_untagged("DONE")).await?.map_err(broken)?;
                within(COMMAND_TIME, self.finish(&id, |_| {})).await??
            }
        };
        // Some servers offer it, and then refuse it.
        self.can_idle = end.is_ok();
        Ok(())
    }

    /// In order. The library's own fetch takes a refusal or a dropped connection for the end of the list, by which mails
    /// would be passed over.
    async fn fetch(&mut self, line: &str) -> Result<Vec<Fetched>> {
        let mut mails = BTreeMap::<u32, Fetched>::new();
        // One mail may come in several responses, and a change of another's flags among them.
        let note = |response: &Response<'_>| {
            let Response::Fetch(_, attributes) = response else { return };
            let uid =
                |attribute: &_| if let AttributeValue::Uid(uid) = attribute { Some(*uid) } else { None };
            let Some(uid) = attributes.iter().find_map(uid) else { return };
            let mail = mails.entry(uid).or_insert(Fetched { uid, ..Fetched::default() });
            for attribute in attributes {
                match attribute {
                    AttributeValue::Rfc822Size(size) => mail.size = *size as usize,
                    AttributeValue::InternalDate(date) => {
                        let date = jiff::Timestamp::strptime("%d-%b-%Y %H:%M:%S %z", date.trim());
                        mail.received_at = date.ok().map(|date| date.as_second());
                    }
                    AttributeValue::Flags(flags) => {
                        mail.is_answered = flags.iter().any(|flag| flag.eq_ignore_ascii_case(r"\Answered"));
                    }
                    AttributeValue::BodySection { data, .. } => mail.content = data.as_deref().map(Vec::from),
                    _ => {}
                }
            }
        };
        self.command(line, DOWNLOAD_TIME, note).await?.map_err(broken)?;
        Ok(mails.into_values().collect())
    }

    async fn command(&mut self, line: &str, limit: Duration, note: impl FnMut(&Response<'_>)) -> Result<End> {
        let id = within(COMMAND_TIME, self.session.run_command(line)).await?.map_err(broken)?;
        within(limit, self.finish(&id, note)).await?
    }

    async fn finish(&mut self, id: &RequestId, mut note: impl FnMut(&Response<'_>)) -> Result<End> {
        loop {
            if let Some(end) = self.read(id, &mut note).await? {
                return Ok(end);
            }
        }
    }

    /// Reads one response. Gives the command's end if it is that.
    async fn read(&mut self, id: &RequestId, note: &mut impl FnMut(&Response<'_>)) -> Result<Option<End>> {
        let response =
            self.session.read_response().await.map_err(broken)?.ok_or(broken("the server hung up"))?;
        let words = |outcome: &Outcome<'_>| {
            outcome.information.as_deref().unwrap_or_default().trim_end_matches('.').to_owned()
        };
        match response.parsed() {
            Response::Done { tag, status, outcome } if tag == id => {
                return Ok(Some(if *status == Status::Ok { Ok(()) } else { Err(words(outcome)) }));
            }
            Response::Data { status: Status::Bye, outcome } => {
                return Err(broken(format!("the server hung up: {}", words(outcome))));
            }
            Response::MailboxData(MailboxDatum::Exists(_)) => self.has_news = true,
            _ => {}
        }
        note(response.parsed());
        Ok(None)
    }
}

/// In IMAP's own kind of UTF-7.
fn quoted_name(name: &str) -> String {
    let characters: Vec<_> = name.chars().collect();
    let encode = |run: &[char]| match String::from_iter(run) {
        run if run.is_ascii() => run.replace('&', "&-").replace('\\', r"\\").replace('"', "\\\""),
        run => {
            let bytes: Vec<_> = run.encode_utf16().flat_map(u16::to_be_bytes).collect();
            format!("&{}-", STANDARD_NO_PAD.encode(bytes).replace('/', ","))
        }
    };
    format!(
        "\"{}\"",
        characters.chunk_by(|one, next| one.is_ascii() == next.is_ascii()).map(encode).collect::<String>()
    )
}
