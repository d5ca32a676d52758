//! A connection to an IMAP server. It only reads: no mail is moved, or marked as seen.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use async_imap::types::{Fetch, UnsolicitedResponse};
use async_imap::{Authenticator, Client, Session};
use futures_util::TryStreamExt;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::ClientConfig;

use super::account::{Account, Encryption};
use super::oauth::Tokens;
use crate::store::{Fault, SendError};

const COMMAND_TIME: Duration = Duration::from_secs(60);
const DOWNLOAD_TIME: Duration = Duration::from_mins(10);
/// Routers forget a connection that is silent for much longer.
const IDLE_TIME: Duration = Duration::from_mins(5);
/// For a server with no IDLE.
const POLL_TIME: Duration = Duration::from_secs(30);

trait Stream: AsyncRead + AsyncWrite + Debug + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Debug + Send + Unpin> Stream for T {}

pub(super) type Result<T> = std::result::Result<T, SendError>;

pub(super) struct Imap {
    session: Session<Box<dyn Stream>>,
    folder: String,
    can_idle: bool,
}

pub(super) struct Folder {
    /// When it changes, the ids mean other mails.
    pub(super) validity: u32,
    pub(super) count: u32,
}

/// A mail, without its body.
pub(super) struct Listed {
    pub(super) uid: u32,
    pub(super) size: usize,
    /// In seconds, by the server's clock.
    pub(super) received_at: i64,
    pub(super) identity: Vec<u8>,
}

struct XOAuth2(Option<String>);

impl Authenticator for XOAuth2 {
    type Response = String;

    /// A second challenge explains a refusal, and takes an empty answer.
    fn process(&mut self, _: &[u8]) -> String {
        self.0.take().unwrap_or_default()
    }
}

fn broken(error: impl std::fmt::Display) -> SendError {
    SendError::new(Fault::Temporary, error.to_string())
}

async fn within<T, E: std::fmt::Display>(
    limit: Duration,
    work: impl Future<Output = std::result::Result<T, E>>,
) -> Result<T> {
    tokio::time::timeout(limit, work)
        .await
        .map_err(|_| broken("the server has stopped answering"))?
        .map_err(broken)
}

async fn encrypt(host: &str, stream: Box<dyn Stream>) -> Result<Box<dyn Stream>> {
    let connector = TlsConnector::from(Arc::new(ClientConfig::with_platform_verifier().map_err(broken)?));
    Ok(Box::new(
        within(COMMAND_TIME, connector.connect(host.to_owned().try_into().map_err(broken)?, stream)).await?,
    ))
}

impl Imap {
    pub(super) async fn connect(account: &Account, tokens: Option<&Tokens>) -> Result<Self> {
        let mut stream: Box<dyn Stream> =
            Box::new(within(COMMAND_TIME, TcpStream::connect((account.host.as_str(), account.port))).await?);
        if account.encryption == Encryption::FromTheStart {
            stream = encrypt(&account.host, stream).await?;
        }
        let mut client = Client::new(stream);
        within(COMMAND_TIME, client.read_response()).await?.ok_or(broken("the server hung up"))?;
        if account.encryption == Encryption::Required {
            within(COMMAND_TIME, client.run_command_and_check_ok("STARTTLS", None)).await?;
            client = Client::new(encrypt(&account.host, client.into_inner()).await?);
        }
        let token = match tokens {
            Some(tokens) => Some(tokens.access_token().await?),
            None => None,
        };
        let sign_in = async {
            Ok::<_, SendError>(match token {
                Some(token) => {
                    client
                        .authenticate(
                            "XOAUTH2",
                            XOAuth2(Some(format!(
                                "user={}\x01auth=Bearer {}\x01\x01",
                                account.user,
                                token.expose()
                            ))),
                        )
                        .await
                }
                None => {
                    client
                        .login(
                            &account.user,
                            account.password.as_ref().map_or("", |password| password.expose()),
                        )
                        .await
                }
            })
        };
        let mut session = match within(COMMAND_TIME, sign_in).await?.map_err(|(error, _)| error) {
            Ok(session) => session,
            Err(async_imap::error::Error::No(why) | async_imap::error::Error::Bad(why)) => {
                if let Some(tokens) = tokens {
                    tokens.forget_access_token().await;
                }
                return Err(SendError::new(
                    Fault::Setup,
                    format!("signing in as {} was refused: {why}", account.user),
                ));
            }
            Err(error) => return Err(broken(error)),
        };
        let can_idle = within(COMMAND_TIME, session.capabilities()).await?.has_str("IDLE");
        Ok(Self {
            session,
            can_idle,
            folder: if account.path.is_empty() { "INBOX".into() } else { account.path.clone() },
        })
    }

    pub(super) async fn examine(&mut self) -> Result<Folder> {
        let mailbox = within(COMMAND_TIME, self.session.examine(&self.folder)).await;
        let mailbox = mailbox
            .map_err(|error| broken(format!("the folder {} cannot be opened: {error}", self.folder)))?;
        // With none, the answer broke off.
        Ok(Folder {
            validity: mailbox.uid_validity.ok_or(broken("the server named no UIDVALIDITY"))?,
            count: mailbox.exists,
        })
    }

    /// The mails after the id `last`, in order.
    pub(super) async fn list_after(&mut self, last: u32) -> Result<Vec<Listed>> {
        let mut listed = self.list(&format!("{}:*", last.saturating_add(1)), true).await?;
        // That range includes the newest mail, whatever its id.
        listed.retain(|mail| mail.uid > last);
        Ok(listed)
    }

    /// The mails from this position in the folder on, counting from 1.
    pub(super) async fn list_from(&mut self, position: u32) -> Result<Vec<Listed>> {
        self.list(&format!("{position}:*"), false).await
    }

    async fn list(&mut self, range: &str, is_by_uid: bool) -> Result<Vec<Listed>> {
        let query = "(UID RFC822.SIZE INTERNALDATE BODY.PEEK[HEADER.FIELDS (MESSAGE-ID FROM DATE SUBJECT)])";
        let listed = |fetch: Fetch| async move {
            Ok(fetch.uid.zip(fetch.size).map(|(uid, size)| Listed {
                uid,
                size: size as usize,
                received_at: fetch.internal_date().map_or(i64::MAX, |date| date.timestamp()),
                identity: fetch.header().unwrap_or_default().to_vec(),
            }))
        };
        let list = async {
            match is_by_uid {
                true => {
                    self.session.uid_fetch(range, query).await?.try_filter_map(listed).try_collect().await
                }
                false => self.session.fetch(range, query).await?.try_filter_map(listed).try_collect().await,
            }
        };
        let mut mails: Vec<Listed> = within(DOWNLOAD_TIME, list).await?;
        self.confirm().await?;
        mails.sort_by_key(|mail| mail.uid);
        Ok(mails)
    }

    /// The mail, or only its start. `None` if the server, though it still answers, does not give it.
    pub(super) async fn download(&mut self, uid: u32, only_start: Option<usize>) -> Result<Option<Vec<u8>>> {
        let query =
            format!("(BODY.PEEK[]{})", only_start.map(|bytes| format!("<0.{bytes}>")).unwrap_or_default());
        let download =
            async { self.session.uid_fetch(uid.to_string(), query).await?.try_collect::<Vec<_>>().await };
        let body =
            within(DOWNLOAD_TIME, download).await?.iter().find_map(|fetch| Some(fetch.body()?.to_vec()));
        if body.is_none() {
            self.confirm().await?;
        }
        Ok(body)
    }

    /// A fetch whose connection drops just ends, as if there were no more.
    async fn confirm(&mut self) -> Result<()> {
        within(COMMAND_TIME, self.session.run_command_and_check_ok("NOOP")).await
    }

    /// Returns when there may be new mail.
    pub(super) async fn wait(self) -> Result<Self> {
        if !self.can_idle {
            tokio::time::sleep(POLL_TIME).await;
            return Ok(self);
        }
        let (news, mut idle) = (self.session.unsolicited_responses.clone(), self.session.idle());
        within(COMMAND_TIME, idle.init()).await?;
        // What came since the listing was told in passing, and is not told again.
        let told: Vec<_> = std::iter::from_fn(|| news.try_recv().ok()).collect();
        if !told.iter().any(|response| matches!(response, UnsolicitedResponse::Exists(_))) {
            let (change, _interrupt) = idle.wait_with_timeout(IDLE_TIME);
            // Its own limit starts again with each sign of life.
            tokio::time::timeout(IDLE_TIME, change).await.ok().transpose().map_err(broken)?;
        }
        Ok(Self { session: within(COMMAND_TIME, idle.done()).await?, ..self })
    }
}
