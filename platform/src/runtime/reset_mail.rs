//! The mail with which a member of staff resets their password. Its token is worked out to be sent, and never stored.

use serde_json::json;

use super::Runtime;
use super::channel::{Act, Update};
use super::outbox::send_unlogged;
use crate::config::Secret;
use crate::store::{Connection, ForStaff, Result, SendTerms, StaffLink};

impl Runtime {
    pub(crate) fn console_link(&self, page: &str, token: &Secret) -> String {
        format!("{}/console#/{page}/{}", self.base_url, token.expose())
    }

    pub(crate) fn reset_token(&self, link_id: &str) -> Result<Secret> {
        self.sign(&json!(["password reset", link_id])).map(Secret::new)
    }

    pub(super) fn reset_message(&self, link_id: &str) -> Result<String> {
        let link = self.console_link("reset", &self.reset_token(link_id)?);
        Ok(format!(
            "Somebody has asked to reset your password for the console. To choose a new one, open this link \
             within an hour:\n\n<{link}>\n\nIf it was not you, ignore this mail. Do not answer or forward it."
        ))
    }

    /// Stores the link and queues its mail, unless no mailbox is configured.
    pub(crate) async fn mail_reset_link(
        &self,
        connection: &mut Connection,
        email: &str,
        link: &StaffLink,
    ) -> Result<()> {
        let mut mailboxes =
            self.channels.all().filter(|channel| channel.adapter.traits().address_kind == "email");
        let Some(recipient) = mailboxes.find_map(|channel| self.recipient(email, Some(&channel.id)).ok())
        else {
            return Ok(());
        };
        let terms = SendTerms {
            for_staff: Some(ForStaff::Reset(link.id.clone())),
            subject: Some("Reset your password".into()),
            address: recipient.person.address.clone(),
            deadline: Some(link.expires_at.0),
            is_urgent: true,
            ..SendTerms::default()
        };
        connection.insert_staff_link(link).await?;
        send_unlogged(connection, self, &recipient, terms).await
    }
}

/// An answer or a bounce may quote the link, and all staff can read what comes in. So the link ends as that is stored.
pub(super) async fn end_quoted_links(connection: &mut Connection, update: &Update) -> Result<()> {
    let raw = match update {
        Update::Act { act: Act::Wrote(arrival), .. } => arrival.original.as_ref().map(|file| file.bytes()),
        Update::ForStaff { content, .. } => Some(content.as_slice()),
        _ => None,
    };
    let Some(raw) = raw else { return Ok(()) };
    for token in connection.mail_tokens().await? {
        if String::from_utf8_lossy(raw).contains(&token) {
            connection.end_mailed_link(&token).await?;
        }
    }
    Ok(())
}
