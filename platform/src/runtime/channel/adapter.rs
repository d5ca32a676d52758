//! What a channel implements: one provider's protocol, and nothing of storing, ordering or retrying.

use std::time::Duration;

use deskbell_sdk::File;
use deskbell_sdk::internal::{BoxFuture, Template};
use serde_json::Value;

use super::Intake;
use crate::clock::Timestamp;
use crate::store::{Contact, Fault, FileData, MessageData, OptOut, QuestionData, SendError, TryStatus};

pub(crate) trait Adapter: Send + Sync {
    fn traits(&self) -> &Traits;

    /// The person at an address that an author wrote, or `None` if this channel cannot reach such an address.
    fn person_at(&self, address: &str) -> Option<Person>;

    /// What to add to the webhook's address when giving it to the provider.
    fn webhook_suffix(&self) -> &'static str {
        ""
    }

    fn has_webhook(&self) -> bool {
        true
    }

    /// `false` if a request is not the provider's whatever its body, which then is not read.
    fn admits(&self, webhook: &Webhook<'_>) -> bool {
        webhook.path.is_empty()
    }

    /// Awaited for a few seconds before the server is ready.
    fn prepare<'a>(&'a self, _intake: &'a Intake) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }

    /// Fetches what no webhook brings. It is dropped, at any await, when the server stops. One node does so for all.
    fn listen<'a>(&'a self, _intake: &'a Intake) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }

    /// Verifies a request, and then reads it. `None` if it is not the provider's.
    fn receive(&self, webhook: &Webhook<'_>) -> Option<Received>;

    /// For a threaded channel. `cited` is the message of ours that this one answers, and `last_context` the reply context
    /// of the thread's last message that had a turn.
    fn supplement(
        &self,
        _threading: &Threading,
        _cited: Option<&MessageData>,
        _last_context: Option<&Value>,
    ) -> Supplement {
        Supplement::default()
    }

    /// The requests that carry a message, in order, each in the adapter's own form. Never none.
    fn render(&self, letter: &Letter<'_>) -> Vec<Value>;

    /// Only for a channel with a window.
    fn render_template(&self, _template: &Template) -> Value {
        Value::Null
    }

    /// Makes one request. The provider is asked to repeat `try_id` in its statuses.
    fn send<'a>(
        &'a self,
        part: &'a Value,
        to: &'a Contact,
        try_id: &'a str,
    ) -> BoxFuture<'a, Result<Sent, SendError>>;

    /// Gives the content of an [`Attached::Remote`] file, unless it is over `limit` bytes.
    fn fetch<'a>(&'a self, _source: &'a str, _limit: usize) -> BoxFuture<'a, Result<Vec<u8>, SendError>> {
        Box::pin(async { Err(SendError::new(Fault::Undeliverable, "this channel fetches no files")) })
    }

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
    /// For the model: what it is, and what it can show.
    pub(crate) description: &'static str,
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
    /// A message that is refused comes again, for hours at least.
    pub(crate) redelivers: bool,
    /// A person has several threads at once, and each message says which it belongs to.
    pub(crate) is_threaded: bool,
    /// Files go inside its messages, as opposed to being fetched from us.
    pub(crate) embeds_files: bool,
    pub(crate) request_time: Duration,
    /// How many of one sender's messages are answered.
    pub(crate) messages_per_minute: usize,
    pub(crate) messages_per_day: Option<usize>,
    /// The same of all senders together.
    pub(crate) total_messages_per_hour: Option<usize>,
}

impl Default for Traits {
    fn default() -> Self {
        Self {
            description: "SMS, which shows only short plain text",
            address_kind: "phone",
            handle_kind: "",
            window: None,
            template: None,
            sends_per_second: 10,
            pace: None,
            stop_words: &[],
            start_words: &[],
            largest_webhook: 256_000,
            redelivers: false,
            is_threaded: false,
            embeds_files: false,
            request_time: Duration::from_secs(30),
            messages_per_minute: 60,
            messages_per_day: None,
            total_messages_per_hour: None,
        }
    }
}

pub(crate) struct Webhook<'a> {
    pub(crate) is_get: bool,
    /// What follows the channel's own path.
    pub(crate) path: &'a str,
    pub(crate) query: &'a str,
    /// Gives a header's value by its name in lower case.
    pub(crate) header: &'a dyn Fn(&str) -> Option<&'a str>,
    pub(crate) body: &'a [u8],
    /// It was over the limit, and `body` is its start.
    pub(crate) is_cut_off: bool,
    pub(crate) now: Timestamp,
}

pub(crate) struct Received {
    /// Each with its channel's id, since one webhook may serve several.
    pub(crate) updates: Vec<(String, Update)>,
    /// The type and the body with which to answer once they are stored.
    pub(crate) answer: (&'static str, String),
    pub(crate) status: u16,
    /// What a signature covers in place of the content, and a hash of the content. It is good for no other.
    pub(crate) nonce: Option<(String, String)>,
}

impl Default for Received {
    fn default() -> Self {
        Self { updates: Vec::new(), answer: ("text/plain", String::new()), status: 200, nonce: None }
    }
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
    Wrote(Box<Arrival>),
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
    /// The part of the text that may be the choice for a question, or a STOP.
    pub(crate) gist: Option<String>,
    /// Further parts that may be a STOP or a START, but no choice.
    pub(crate) consent_words: Vec<String>,
    pub(crate) threading: Option<Threading>,
    /// The message as it came, for staff.
    pub(crate) original: Option<File>,
    /// Why it gets no turn unless staff release it.
    pub(crate) set_aside: Option<&'static str>,
}

/// What a message of a threaded channel says of its thread. Anybody can claim any of it, but for `is_verified`.
#[derive(Debug)]
pub(crate) struct Threading {
    pub(crate) sender: String,
    /// The sender for the brake, without what a robot may vary from one message to the next.
    pub(crate) counted_as: String,
    pub(crate) is_verified: bool,
    /// Threads' tokens, the most telling first.
    pub(crate) tokens: Vec<String>,
    /// The ids of earlier messages, the latest first.
    pub(crate) cited: Vec<String>,
    /// The id by which later messages cite this one.
    pub(crate) known_as: Option<String>,
    /// It comes back in the [`Letter`] of an answer.
    pub(crate) reply_context: Value,
    /// These two are not in the text, and may hold a [`Supplement`].
    pub(crate) subject: Option<String>,
    pub(crate) unmarked_history: String,
}

/// What a message turns out to say, once it is compared with its thread.
#[derive(Default)]
pub(crate) struct Supplement {
    pub(crate) text: Option<String>,
    pub(crate) context: Option<String>,
}

#[derive(Debug)]
pub(crate) enum Attached {
    Here(File),
    /// `source` is the adapter's own name for it.
    Remote {
        name: String,
        media_type: String,
        source: String,
    },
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
    /// The same files whole, for a channel that embeds them.
    pub(crate) contents: Vec<File>,
    pub(crate) send_id: &'a str,
    /// It answers a message of the user's.
    pub(crate) is_reply: bool,
    /// These three are for a threaded channel. The context is that of the user's latest message.
    pub(crate) thread_token: &'a str,
    pub(crate) reply_context: Option<Value>,
    pub(crate) subject: Option<&'a str>,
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
