//! Sending. Each mail has a connection of its own, so that a failure shows whether the mail can have left.

use std::time::Duration;

use lettre::address::Envelope;
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS, Mechanism};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use lettre::transport::smtp::extension::{ClientId, MailParameter};
use serde::Deserialize;
use serde_json::Value;

use super::Email;
use super::account::Encryption;
use super::address::{domain, message_id};
use super::compose::Draft;
use super::oauth::Tokens;
use crate::runtime::channel::Sent;
use crate::store::{Contact, Fault, SendError};

const GREETING_TIME: Duration = Duration::from_secs(30);
const PARTING_TIME: Duration = Duration::from_secs(1);

impl Email {
    pub(super) async fn submit(&self, part: &Value, to: &Contact) -> Result<Sent, SendError> {
        let compose = || {
            let draft = Draft::deserialize(part)?;
            let (id, mail) =
                (draft.id.clone(), self.compose(draft, to.spelling.as_deref().unwrap_or_default().parse()?)?);
            Ok::<_, Box<dyn std::error::Error>>((id, mail.envelope().clone(), mail.formatted()))
        };
        let (id, envelope, mail) = compose().map_err(|error| {
            SendError::new(Fault::Undeliverable, format!("it cannot be written as a mail: {error}"))
        })?;
        let mut connection = self.within_greeting_time(self.begin_mail(&envelope)).await?;
        let answer = connection
            .message(&mail)
            .await
            .map_err(|error| self.failure(&error, Fault::Undeliverable, Fault::Unknown))?;
        let _ = tokio::time::timeout(PARTING_TIME, connection.quit()).await;
        let replaced = answer
            .first_line()
            .filter(|_| self.smtp.host.ends_with(".amazonaws.com"))
            .and_then(|line| message_id(line.rsplit(' ').next()?));
        Ok(Sent { provider_id: replaced.unwrap_or(id), person: None })
    }

    pub(super) async fn try_smtp(&self) -> Result<(), SendError> {
        let mut connection = self.within_greeting_time(self.connect_smtp()).await?;
        let _ = tokio::time::timeout(PARTING_TIME, connection.quit()).await;
        Ok(())
    }

    async fn within_greeting_time<T>(
        &self,
        work: impl Future<Output = Result<T, SendError>>,
    ) -> Result<T, SendError> {
        let too_slow = |_| {
            Err(SendError::new(
                Fault::Temporary,
                format!("{} did not answer in {GREETING_TIME:?}", self.smtp.place()),
            ))
        };
        tokio::time::timeout(GREETING_TIME, work).await.unwrap_or_else(too_slow)
    }

    /// Up to where the server waits for the mail itself.
    async fn begin_mail(&self, envelope: &Envelope) -> Result<AsyncSmtpConnection, SendError> {
        let mut connection = self.connect_smtp().await?;
        let is_ascii = envelope
            .to()
            .iter()
            .chain(envelope.from())
            .all(|address| AsRef::<str>::as_ref(address).is_ascii());
        let (options, if_refused) = if is_ascii {
            (Vec::new(), Fault::Setup)
        } else {
            (vec![MailParameter::SmtpUtfEight], Fault::Undeliverable)
        };
        (connection.command(Mail::new(envelope.from().cloned(), options)).await)
            .map_err(|error| self.failure(&error, if_refused, Fault::Temporary))?;
        let refused = |error| self.failure(&error, Fault::Undeliverable, Fault::Temporary);
        for recipient in envelope.to() {
            connection.command(Rcpt::new(recipient.clone(), Vec::new())).await.map_err(refused)?;
        }
        connection.command(Data).await.map_err(refused)?;
        Ok(connection)
    }

    async fn connect_smtp(&self) -> Result<AsyncSmtpConnection, SendError> {
        Tokens::retrying(self.tokens.as_ref(), || self.sign_in_to_smtp()).await
    }

    async fn sign_in_to_smtp(&self) -> Result<AsyncSmtpConnection, SendError> {
        let (account, failed) = (&self.smtp, |error| self.failure(&error, Fault::Setup, Fault::Temporary));
        let credentials = match (&self.tokens, &account.password) {
            (Some(tokens), _) => Some((&[Mechanism::Xoauth2][..], tokens.access_token().await?)),
            (None, password) => password.as_deref().cloned().map(|password| (DEFAULT_MECHANISMS, password)),
        };
        let name = ClientId::Domain(
            if account.path.is_empty() { domain(&self.config.address) } else { &account.path }.to_owned(),
        );
        let tls = || TlsParameters::new(account.host.clone()).map_err(failed);
        let from_the_start = (account.encryption == Encryption::FromTheStart).then(tls).transpose()?;
        let connecting = AsyncSmtpConnection::connect_tokio1(
            (account.host.as_str(), account.port),
            None,
            &name,
            from_the_start,
            None,
        );
        let mut connection = connecting.await.map_err(failed)?;
        if account.encryption == Encryption::Required
            || (account.encryption == Encryption::Opportunistic && connection.can_starttls())
        {
            connection.starttls(tls()?, &name).await.map_err(failed)?;
        }
        if let Some((mechanisms, secret)) = credentials
            && let Err(error) = connection
                .auth(mechanisms, &Credentials::new(account.user.clone(), secret.expose().to_owned()))
                .await
        {
            if let Some(tokens) = &self.tokens {
                tokens.forget_access_token().await;
            }
            return Err(failed(error));
        }
        Ok(connection)
    }

    fn failure(&self, error: &Error, if_refused: Fault, if_cut_off: Fault) -> SendError {
        let needs_credentials = error.status().is_some_and(|code| matches!(u16::from(code), 530 | 534 | 535));
        let fault = match () {
            () if needs_credentials || error.is_client() || error.is_tls() => Fault::Setup,
            () if error.is_permanent() => if_refused,
            () if error.is_transient() => Fault::Temporary,
            () => if_cut_off,
        };
        SendError::new(fault, format!("SMTP at {}: {error}", self.smtp.place()))
    }
}
