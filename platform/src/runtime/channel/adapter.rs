//! What a channel implements: one provider's protocol, and nothing of storing, ordering or retrying.

use std::time::Duration;

use deskbell_sdk::internal::{BoxFuture, Template};
use serde_json::Value;

use crate::clock::Timestamp;
use crate::store::{Contact, FileData, OptOut, QuestionData, SendError, TryStatus};

pub(crate) trait Adapter: Send + Sync {
    fn traits(&self) -> &Traits;

    /// The person at an address that an author wrote, or `None` if this channel cannot reach such an address.
    fn person_at(&self, address: &str) -> Option<Person>;

    /// What to add to the webhook's address when giving it to the provider.
    fn webhook_suffix(&self) -> &'static str {
        ""
    }

    /// Verifies a request, and then reads it. `None` if it is not the provider's.
    fn receive(&self, webhook: &Webhook<'_>) -> Option<Received>;

    /// The requests that carry a message, in order, each in the adapter's own form. Never none.
    fn render(&self, letter: &Letter<'_>) -> Vec<Value>;

    fn render_template(&self, template: &Template) -> Value;

    /// Makes one request. The provider is asked to repeat `try_id` in its statuses.
    fn send<'a>(
        &'a self,
        part: &'a Value,
        to: &'a Contact,
        try_id: &'a str,
    ) -> BoxFuture<'a, Result<Sent, SendError>>;

    /// Gives the content of an [`Attached`] file, unless it is over `limit` bytes.
    fn fetch<'a>(&'a self, source: &'a str, limit: usize) -> BoxFuture<'a, Result<Vec<u8>, SendError>>;

    /// Shows the person that their message has been read and that an answer is being written. `false` if there
    /// is no point in doing so again.
    fn show_typing<'a>(&'a self, _provider_id: &'a str) -> BoxFuture<'a, bool> {
        Box::pin(async { false })
    }

    /// Tries the credentials and the templates, without sending anything.
    fn diagnose(&self) -> BoxFuture<'_, Vec<Finding>>;
}

/// The rules that a provider sets.
pub(crate) struct Traits {
    /// The namespaces of its people's addresses and handles.
    pub(crate) address_kind: &'static str,
    pub(crate) handle_kind: &'static str,
    /// How long after a person has written they may be sent anything but templates.
    pub(crate) window: Option<Duration>,
    /// The template that announces what is held outside the window.
    pub(crate) template: Option<String>,
    pub(crate) sends_per_second: usize,
    /// For each person: the steady time between sends, and how many may go at once.
    pub(crate) pace: Option<(Duration, u32)>,
    /// Words at which the provider itself stops or starts sending, and tells the person so.
    pub(crate) stop_words: &'static [&'static str],
    pub(crate) start_words: &'static [&'static str],
    pub(crate) largest_webhook: usize,
}

pub(crate) struct Webhook<'a> {
    pub(crate) is_get: bool,
    pub(crate) query: &'a str,
    /// Gives a header's value by its name in lower case.
    pub(crate) header: &'a dyn Fn(&str) -> Option<&'a str>,
    pub(crate) body: &'a [u8],
    pub(crate) now: Timestamp,
}

pub(crate) struct Received {
    /// Each with its channel's id, since one webhook may serve several.
    pub(crate) updates: Vec<(String, Update)>,
    /// The type and the body with which to answer once they are stored.
    pub(crate) answer: (&'static str, String),
}

/// Somebody as a provider names them. They have an address, a handle or both.
#[derive(Clone, Debug, Default)]
pub(crate) struct Person {
    /// In the one form by which it is matched.
    pub(crate) address: Option<String>,
    pub(crate) spelling: Option<String>,
    pub(crate) handle: Option<String>,
    pub(crate) name: Option<String>,
}

#[derive(Debug)]
pub(crate) enum Update {
    /// Something that a person did, with the provider's id for it and the time at which they did it.
    Act {
        id: String,
        person: Person,
        at: Timestamp,
        act: Act,
    },
    Status(StatusUpdate),
    /// What gets no turn, and that staff should see. It is kept as a file.
    ForStaff {
        cause: String,
        media_type: &'static str,
        content: Vec<u8>,
    },
}

#[derive(Debug)]
pub(crate) enum Act {
    Wrote(Arrival),
    /// With no emoji, they took a reaction back.
    Reacted {
        to: String,
        emoji: Option<String>,
    },
    Deleted {
        provider_id: String,
    },
    /// The business wrote to them from elsewhere.
    WasWrittenTo {
        text: String,
    },
    /// They are this person from now on.
    Moved(Person),
    Chose {
        scope: OptOut,
        is_out: bool,
    },
}

/// A message, in words that a model can read.
#[derive(Debug, Default)]
pub(crate) struct Arrival {
    /// Never empty.
    pub(crate) text: String,
    /// The text only says that something came which cannot be read.
    pub(crate) is_unreadable: bool,
    /// Lines for the model on where the message came from.
    pub(crate) context: Vec<String>,
    /// The provider's id of a message that this one answers or, with `is_edit`, replaces.
    pub(crate) refers_to: Option<String>,
    pub(crate) is_edit: bool,
    /// The question whose button was pressed.
    pub(crate) question_id: Option<String>,
    pub(crate) files: Vec<Attached>,
    /// The provider has taken the message as an opt-out (`true`) or as its end, and has told the person.
    pub(crate) opts_out: Option<bool>,
}

#[derive(Debug)]
pub(crate) struct Attached {
    pub(crate) name: String,
    pub(crate) media_type: String,
    pub(crate) source: String,
}

#[derive(Debug)]
pub(crate) struct StatusUpdate {
    pub(crate) provider_id: String,
    pub(crate) try_id: Option<String>,
    pub(crate) status: TryStatus,
    pub(crate) error: Option<SendError>,
}

/// A message to render.
pub(crate) struct Letter<'a> {
    /// In Markdown.
    pub(crate) text: &'a str,
    pub(crate) question: Option<&'a QuestionData>,
    /// Each with an address from which the provider can fetch it.
    pub(crate) files: Vec<(&'a FileData, String)>,
}

/// The provider has taken a request, which is not yet to say that it arrives.
pub(crate) struct Sent {
    pub(crate) provider_id: String,
    /// The person's address as the provider has it, if it says.
    pub(crate) person: Option<Person>,
}

/// One line of `deskbell doctor`.
pub(crate) enum Finding {
    Good(String),
    Doubtful(String),
    Bad(String),
}
