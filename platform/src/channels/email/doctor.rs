//! Trying a mailbox's set-up, for `deskbell doctor`.

use super::Email;
use super::imap::Imap;
use crate::runtime::channel::Adapter;
use crate::runtime::channel::Finding::{self, Bad, Doubtful, Good};

impl Email {
    pub(super) async fn examine(&self) -> Vec<Finding> {
        let mut findings = vec![match self.try_smtp().await {
            Ok(()) => Good(format!("SMTP at {} lets us in", self.smtp.place())),
            Err(error) => Bad(error.message),
        }];
        if let Some(account) = &self.imap {
            let folder = async { Imap::connect(account, self.tokens.as_ref()).await?.examine().await };
            findings.push(match folder.await {
                Ok(folder) => Good(format!(
                    "IMAP at {} lets us in, to a folder of {} mails",
                    account.place(),
                    folder.count
                )),
                Err(error) => Bad(format!("IMAP at {}: {error}", account.place())),
            });
        } else if !self.has_webhook() {
            findings.push(Doubtful(
                "no mail can come in: set `imap_url`, or `webhook_secret` for a webhook".into(),
            ));
        }
        let (config, url) = (&self.config, &self.around.webhook_url);
        let has_password = config.webhook_secret.is_some();
        let webhooks = [
            (has_password, "Postmark", "postmark"),
            (has_password || config.sendgrid_public_key.is_some(), "SendGrid", "sendgrid"),
            (config.mailgun_signing_key.is_some(), "Mailgun", "mailgun/mime"),
        ];
        for (_, provider, path) in webhooks.into_iter().filter(|(is_open, ..)| *is_open) {
            findings.push(Good(format!("{provider} can post to {url}/{path}")));
        }
        for account in self.imap.iter().chain([&self.smtp]).filter(|account| account.is_exposed()) {
            findings.push(Doubtful(format!(
                "the connection to {} may be unencrypted; add `?tls=required`",
                account.place()
            )));
        }
        findings.push(match &self.config.trusted_authserv_id {
            Some(name) => Good(format!("the Authentication-Results of {name} are trusted")),
            None => Doubtful(
                "no Authentication-Results header is trusted, so nobody is known again in a new mail thread; see `trusted_authserv_id`".into(),
            ),
        });
        findings
    }
}
