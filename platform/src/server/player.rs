//! The user in a playground: what they do, and what their phone or their mail client shows.

use deskbell_sdk::internal::BoxFuture;
use deskbell_sdk::{File, Result, Role};
use tokio::sync::Mutex;

use super::throwaway::StandIns;
use crate::runtime::playgrounds::{PlayAction, PlayChannel, PlayMessage, Playground};
use crate::simulator::{PhoneMessage, ReceivedMail};

const NUMBER: &str = "+12025550101";
const MAIL_ADDRESS: &str = "you@example.org";
/// Of the user's. All are kept in memory.
const MOST_MESSAGES: usize = 200;

pub(super) struct Player {
    channel: PlayChannel,
    stand_ins: StandIns,
    /// The user's messages, each with how many had arrived before it. It is locked while one is on its way, so that no
    /// answer is listed first.
    sent: Mutex<Vec<(usize, PlayMessage)>>,
}

fn plain(role: Role, text: String) -> PlayMessage {
    PlayMessage { id: 0, role, text, subject: None, buttons: Vec::new(), template: None, files: Vec::new() }
}

impl Player {
    pub(super) fn new(channel: PlayChannel, stand_ins: StandIns) -> Self {
        Self { channel, stand_ins, sent: Mutex::default() }
    }

    fn received(&self) -> Vec<PlayMessage> {
        let ((whatsapp, email), name) = (&self.stand_ins, |file: &File| file.name().to_owned());
        let of_phone = |PhoneMessage { text, buttons, template, file, .. }| PlayMessage {
            buttons,
            template,
            files: file.iter().map(name).collect(),
            ..plain(Role::Assistant, text)
        };
        let of_mail = |ReceivedMail { subject, text, files, .. }| PlayMessage {
            subject: Some(subject),
            files: files.iter().map(name).collect(),
            ..plain(Role::Assistant, text)
        };
        match self.channel {
            PlayChannel::WhatsApp => whatsapp.received(NUMBER).into_iter().map(of_phone).collect(),
            PlayChannel::Email => email.received(MAIL_ADDRESS).into_iter().map(of_mail).collect(),
        }
    }

    async fn deliver(&self, action: PlayAction, is_first: bool) -> Result<PlayMessage> {
        let (whatsapp, email) = &self.stand_ins;
        match (self.channel, action) {
            (PlayChannel::WhatsApp, PlayAction::Write { text, .. }) => {
                whatsapp.write(NUMBER, &text).await.map(|()| plain(Role::User, text))
            }
            (PlayChannel::WhatsApp, PlayAction::Tap(title)) => {
                whatsapp.tap(NUMBER, &title).await.map(|()| plain(Role::User, title))
            }
            (PlayChannel::Email, PlayAction::Write { text, subject }) => {
                let subject = subject.or(is_first.then(|| "Hello".into()));
                email.send(MAIL_ADDRESS, subject.as_deref(), &text, None).await?;
                Ok(PlayMessage { subject, ..plain(Role::User, text) })
            }
            (PlayChannel::Email, PlayAction::Tap(_)) => Err("a mail has no buttons; write the choice".into()),
        }
    }
}

impl Playground for Player {
    fn act(&self, action: PlayAction) -> BoxFuture<'_, Result<PlayMessage>> {
        Box::pin(async move {
            let mut sent = self.sent.lock().await;
            if sent.len() >= MOST_MESSAGES {
                return Err(format!("a playground takes {MOST_MESSAGES} messages; open a new one").into());
            }
            let arrived = self.received().len();
            let message =
                PlayMessage { id: arrived + sent.len() + 1, ..self.deliver(action, arrived == 0).await? };
            sent.push((arrived, message.clone()));
            Ok(message)
        })
    }

    fn messages(&self) -> BoxFuture<'_, Vec<PlayMessage>> {
        Box::pin(async {
            let sent = self.sent.lock().await;
            let mut messages = self.received();
            for (arrived, message) in sent.iter().rev() {
                messages.insert(*arrived, message.clone());
            }
            messages.into_iter().zip(1..).map(|(message, id)| PlayMessage { id, ..message }).collect()
        })
    }
}
