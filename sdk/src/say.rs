//! The operations by which a run speaks.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::internal::{Question, RunHost, Speech, Template};
use crate::operation::{Operation, awaitable};
use crate::{File, Result};

/// The options that all of a run's messages have. The builder's options must have a field `speech`.
macro_rules! speech_options {
    () => {
        /// Writes to this address, such as `+351912345678` or `ana@example.org`, instead of in the run's thread. The message and
        /// its answer live in a thread of that address's own user.
        ///
        /// It is an error if no channel takes the address.
        pub fn to(self, address: impl Into<String>) -> Self {
            Self(self.0.with(|options| options.speech.to = Some(address.into())))
        }

        /// The channel by which to write [`to`](Self::to) an address, such as `whatsapp.main`. The default is
        /// where the person last wrote, else the thread's own, else WhatsApp before SMS.
        pub fn via(self, channel: impl Into<String>) -> Self {
            Self(self.0.with(|options| options.speech.via = Some(channel.into())))
        }

        /// The address for the channel's `fallback`, if the user is not known there.
        pub fn or_to(self, address: impl Into<String>) -> Self {
            Self(self.0.with(|options| options.speech.fallback_address = Some(address.into())))
        }

        /// The subject, if the message is a mail and its recipient has not yet written in the thread.
        pub fn subject(self, subject: impl Into<String>) -> Self {
            Self(self.0.with(|options| options.speech.subject = Some(subject.into())))
        }

        /// Adds a file. A message has at most 10.
        pub fn attach(self, file: File) -> Self {
            Self(self.0.with(|options| options.speech.files.push(file)))
        }

        /// The approved template that announces the message if WhatsApp's 24-hour window is closed, instead of
        /// the channel's. Each parameter has its variable's name or number: `[("1", "Ana")]`.
        pub fn template<'a>(
            self,
            name: impl Into<String>,
            parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
        ) -> Self {
            let parameters =
                parameters.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
            Self(
                self.0.with(|options| {
                    options.speech.template = Some(Template { name: name.into(), parameters })
                }),
            )
        }

        /// A time after which the message is never sent. If it is still held then, it has failed.
        pub fn deadline(self, time: impl Into<SystemTime>) -> Self {
            Self(self.0.with(|options| options.speech.deadline = Some(time.into())))
        }

        /// Marks the message as marketing, which people can opt out of on its own.
        pub fn marketing(self) -> Self {
            Self(self.0.with(|options| options.speech.is_marketing = true))
        }
    };
}

struct SayOptions {
    speech: Speech,
    wait: Option<Duration>,
}

/// Words about to be said, from [`Run::say`](crate::Run::say). Once awaited, they are stored and on their way.
#[must_use = "nothing is said until this is awaited"]
pub struct Say(Operation<'static, SayOptions, Result<Delivery>>);

impl Say {
    pub(crate) fn new(host: Arc<dyn RunHost>, name: String, content: String) -> Self {
        let options = SayOptions { speech: Speech { content, ..Speech::default() }, wait: None };
        Self(Operation::new(options, |SayOptions { speech, wait }| host.say(name, speech, wait)))
    }

    speech_options!();

    /// Also waits up to `timeout` to learn whether the message has arrived.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use deskbell_sdk::*;
    /// let results = workflow("results", async |run: Run, phone: String| {
    ///     let text = run.say("ready", "Your results are ready.").to(&phone);
    ///     if text.delivered(Duration::from_hours(24)).await? != Delivery::Delivered {
    ///         run.step("call", async |step| step.notify_staff(Severity::Warning, format!("Call {phone}."))).await?;
    ///     }
    ///     Ok(())
    /// });
    /// ```
    pub fn delivered(self, timeout: Duration) -> impl Future<Output = Result<Delivery>> + Send + 'static {
        self.0.with(|options| options.wait = Some(timeout))
    }
}

impl Future for Say {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map_ok(drop)
    }
}

/// What became of a message, from [`Say::delivered`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delivery {
    /// It has arrived, as far as its channel can tell. In a thread with no channel, it is in the log.
    Delivered,
    /// It will not arrive, for this reason. If it failed on a channel, staff have been told.
    Failed(String),
    /// The time ran out first. It may still arrive, or have arrived: mail reports only its failures.
    Pending,
}

/// A question about to be put, from [`Run::ask`](crate::Run::ask). Await it for the answer, or `None` if the
/// time ran out or the question could not be delivered.
#[must_use = "the question is not put until this is awaited"]
pub struct Ask(Operation<'static, Question, Result<Option<String>>>);

impl Ask {
    pub(crate) fn new(host: Arc<dyn RunHost>, name: String, content: String, timeout: Duration) -> Self {
        let question =
            Question { speech: Speech { content, ..Speech::default() }, choices: Vec::new(), timeout };
        Self(Operation::new(question, |question| host.ask(name, question)))
    }

    /// Takes only one of these as the answer, by its words in any case or by its number from 1. Any other
    /// message goes to the agent. There are at most 20, of up to 256 bytes each.
    pub fn choices(self, choices: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(self.0.with(|question| question.choices = choices.into_iter().map(Into::into).collect()))
    }

    speech_options!();
}

awaitable!(impl for Ask => Result<Option<String>>);
