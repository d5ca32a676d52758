//! Reaching an IMAP server, encrypting, and signing in.

use std::fmt::Debug;
use std::sync::Arc;

use async_imap::error::Error::{Bad, No};
use async_imap::{Authenticator, Client, Session};
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::{self, ClientConfig};

use super::{COMMAND_TIME, Result, broken, within};
use crate::channels::email::account::{Account, Encryption};
use crate::channels::email::oauth::Tokens;
use crate::store::{Fault, SendError};

pub(super) trait Stream: AsyncRead + AsyncWrite + Debug + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Debug + Send + Unpin> Stream for T {}

struct XOAuth2(Option<String>);

impl Authenticator for XOAuth2 {
    type Response = String;

    /// A second challenge explains a refusal, and takes an empty answer.
    fn process(&mut self, _: &[u8]) -> String {
        self.0.take().unwrap_or_default()
    }
}

pub(super) async fn sign_in(account: &Account, tokens: Option<&Tokens>) -> Result<Session<Box<dyn Stream>>> {
    let (client, user) = (within(COMMAND_TIME, greet(account)).await??, &account.user);
    let signed_in = match tokens {
        Some(tokens) => {
            let answer =
                format!("user={user}\x01auth=Bearer {}\x01\x01", tokens.access_token().await?.expose());
            within(COMMAND_TIME, client.authenticate("XOAUTH2", XOAuth2(Some(answer)))).await?
        }
        None => {
            let password = account.password.as_ref().map_or("", |password| password.expose());
            within(COMMAND_TIME, client.login(user, password)).await?
        }
    };
    let signed_in = signed_in.map_err(|(error, _)| refusal(&format!("signing in as {user}"), error));
    if let Some(tokens) = tokens.filter(|_| signed_in.is_err()) {
        tokens.forget_access_token().await;
    }
    signed_in
}

async fn encrypt(host: &str, stream: Box<dyn Stream>) -> Result<Box<dyn Stream>> {
    let misfit = |error: &dyn std::fmt::Display| SendError::new(Fault::Setup, format!("TLS failed: {error}"));
    let config = ClientConfig::with_platform_verifier().map_err(|error| misfit(&error))?;
    let name = host.to_owned().try_into().map_err(broken)?;
    match TlsConnector::from(Arc::new(config)).connect(name, stream).await {
        Ok(stream) => Ok(Box::new(stream)),
        Err(error) if error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()) => Err(misfit(&error)),
        Err(error) => Err(broken(error)),
    }
}

async fn greet(account: &Account) -> Result<Client<Box<dyn Stream>>> {
    let socket = TcpStream::connect((account.host.as_str(), account.port)).await.map_err(broken)?;
    // The library writes each command in four pieces.
    socket.set_nodelay(true).map_err(broken)?;
    let mut stream: Box<dyn Stream> = Box::new(socket);
    if account.encryption == Encryption::FromTheStart {
        stream = encrypt(&account.host, stream).await?;
    }
    let mut client = Client::new(stream);
    client.read_response().await.map_err(broken)?.ok_or(broken("the server hung up"))?;
    if account.encryption == Encryption::Required {
        client
            .run_command_and_check_ok("STARTTLS", None)
            .await
            .map_err(|error| refusal("STARTTLS", error))?;
        client = Client::new(encrypt(&account.host, client.into_inner()).await?);
    }
    Ok(client)
}

fn refusal(what: &str, error: async_imap::error::Error) -> SendError {
    let (No(why) | Bad(why)) = error else { return broken(error) };
    // The server's words are wrapped in the library's debugging format.
    let words =
        why.split_once("info: Some(\"").map_or(&*why, |(_, words)| words.trim_end_matches(['"', ')', '.']));
    let fault = if why.to_lowercase().contains("unavailable") { Fault::Temporary } else { Fault::Setup };
    SendError::new(fault, format!("{what} was refused: {words}"))
}
