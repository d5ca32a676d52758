//! Every route, and who may use it. There is no way to add one without a rule.

use std::sync::Arc;

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{self, MethodRouter};

use super::clients::{openai, ui_chat};
use super::openapi::headers::{Header, IDEMPOTENCY_KEY, LAST_EVENT_ID, PREFER_ASYNC, PREFER_WAIT, THREAD};
use super::openapi::{self, Operation, Signature};
use super::{
    agents, approvals, audit, calls, channels, chat, context, deliveries, events, files, health, keys, links,
    notices, records, runs, sessions, signals, snapshots, staff, takeover, threads, turns, usage, users,
    visitors, webhooks, work,
};
use crate::auth::{Rule, Scope};
use crate::runtime::Runtime;

const OPEN: Rule = Rule::Open;
const CHAT: Rule = Rule::Needs(Scope::Chat);
const VISITOR: Rule = Rule::VisitorOr(Scope::Chat);
const READ: Rule = Rule::Needs(Scope::Read);
const WRITE: Rule = Rule::Needs(Scope::Write);
const STAFF: Rule = Rule::Needs(Scope::Staff);
const ADMIN: Rule = Rule::Needs(Scope::Admin);
const SIGNED_IN: Rule = Rule::SignedIn;

const FOR_TURNS: &[Header] = &[IDEMPOTENCY_KEY, PREFER_ASYNC];

pub(crate) struct Route {
    pub(crate) method: Method,
    pub(crate) path: &'static str,
    pub(crate) rule: Rule,
    pub(crate) summary: &'static str,
    pub(super) handler: MethodRouter<Arc<Runtime>>,
    /// Says what the handler takes and gives.
    pub(super) describe: fn(&mut Operation),
    pub(super) headers: &'static [Header],
}

impl Route {
    fn with(self, headers: &'static [Header]) -> Self {
        Self { headers, ..self }
    }
}

macro_rules! methods {
    ($($name:ident $method:ident)*) => {$(
        fn $name<H, T: 'static, A>(path: &'static str, rule: Rule, handler: H, summary: &'static str) -> Route
        where
            H: Handler<T, Arc<Runtime>> + Signature<A>,
        {
            let (method, handler) = (Method::$method, routing::$name(handler));
            Route { method, path, rule, summary, handler, describe: H::describe, headers: &[] }
        }
    )*};
}
methods!(get GET post POST put PUT delete DELETE);

#[rustfmt::skip]
pub(crate) fn all() -> Vec<Route> {
    vec![
        get("/v1/agents", CHAT, agents::list, "List the agents"),
        post("/v1/agents/{agent}/chat", VISITOR, chat::chat, "Send a message to an agent").with(FOR_TURNS),
        post("/v1/agents/{agent}/calls", CHAT, calls::call, "Call a typed agent").with(FOR_TURNS),
        post("/v1/agents/{agent}/threads", VISITOR, threads::open, "Start an instance"),
        post("/v1/agents/{agent}/ui-chat", VISITOR, ui_chat::post, "Send a message from useChat"),
        get("/v1/agents/{agent}/ui-chat/{id}", VISITOR, ui_chat::messages, "Read a thread for useChat"),
        get("/v1/agents/{agent}/ui-chat/{id}/stream", VISITOR, ui_chat::resume, "Resume a stream of useChat"),
        get("/v1/models", CHAT, openai::models, "List the agents as OpenAI's models"),
        get("/v1/models/{agent}", CHAT, openai::show_model, "Read an agent as an OpenAI model"),
        post("/v1/chat/completions", CHAT, openai::complete, "Send a message as to an OpenAI model").with(&[IDEMPOTENCY_KEY, THREAD]),
        get("/graphql", Rule::ByField, super::graphql::get, "Query or subscribe in GraphQL").with(&[LAST_EVENT_ID]),
        post("/graphql", Rule::ByField, super::graphql::post, "Query, mutate or subscribe in GraphQL").with(&[IDEMPOTENCY_KEY, LAST_EVENT_ID]),
        get("/v1/threads", READ, threads::list, "List threads"),
        get("/v1/threads/{id}", CHAT, threads::show, "Read a thread"),
        get("/v1/threads/{id}/messages", VISITOR, threads::messages, "List what the user saw"),
        post("/v1/threads/{id}/messages", CHAT, calls::send_named, "Send a named message").with(FOR_TURNS),
        post("/v1/threads/{id}/messages/{message_id}/release", STAFF, threads::release, "Give an unanswered message its turn"),
        get("/v1/threads/{id}/events", VISITOR, events::of_thread, "List or follow a thread's events").with(&[LAST_EVENT_ID]),
        get("/v1/threads/{id}/envelope", READ, super::envelopes::show, "Read a thread's address and subject"),
        get("/v1/threads/{id}/state", READ, threads::state, "Read a thread's state"),
        post("/v1/threads/{id}/terminate", WRITE, threads::terminate, "Terminate an instance"),
        get("/v1/turns/{id}", VISITOR, turns::show, "Read a turn"),
        get("/v1/threads/{id}/turns", READ, turns::list, "List a thread's turns"),
        get("/v1/turns/{id}/told", READ, turns::told, "Read what a turn told its model"),
        post("/v1/turns/{id}/cancel", VISITOR, turns::cancel, "Cancel a turn"),
        post("/v1/imports", ADMIN, snapshots::import, "Make a thread of an export"),
        get("/v1/threads/{id}/export", READ, snapshots::export, "Export a thread"),
        get("/v1/threads/{id}/snapshots", READ, snapshots::list, "List a thread's snapshots"),
        post("/v1/threads/{id}/snapshots", WRITE, snapshots::seal, "Take a snapshot"),
        get("/v1/snapshots/{id}", READ, snapshots::show, "Read a snapshot"),
        get("/v1/snapshots/{id}/messages", READ, snapshots::messages, "List a snapshot's messages"),
        post("/v1/snapshots/{id}/restore", WRITE, snapshots::restore, "Restore a snapshot"),
        post("/v1/snapshots/{id}/fork", WRITE, snapshots::fork, "Fork a snapshot into a new thread"),
        post("/v1/threads/{id}/activity", WRITE, context::thread_activity, "Add to a thread's activity"),
        post("/v1/threads/{id}/notifications", WRITE, context::notify, "Notify the agent, the user or staff"),
        post("/v1/threads/{id}/notes", STAFF, context::note, "Add a private note"),
        post("/v1/threads/{id}/view", VISITOR, context::set_view, "Say what the user is looking at"),
        get("/v1/threads/{id}/holdings", READ, context::holdings, "List what a thread holds"),
        post("/v1/threads/{id}/holdings", WRITE, context::hold, "Have a thread hold something"),
        delete("/v1/threads/{id}/holdings/{subject}", WRITE, context::release, "Have a thread let go of something"),
        post("/v1/activity", WRITE, context::holders_activity, "Tell the threads that hold something"),
        get("/v1/records", READ, records::list, "List the app's records"),
        get("/v1/records/{key}", READ, records::show, "Read a record"),
        put("/v1/records/{key}", WRITE, records::change, "Change a record"),
        delete("/v1/records/{key}", WRITE, records::remove, "Remove a record"),
        get("/v1/records/{key}/revisions", READ, records::revisions, "List a record's changes and comments"),
        post("/v1/records/{key}/comments", WRITE, records::comment, "Comment on a record"),
        get("/v1/runs", READ, runs::list, "List runs"),
        get("/v1/runs/{id}", READ, runs::show, "Read a run"),
        get("/v1/runs/{id}/operations", READ, runs::operations, "List a run's steps and waits"),
        get("/v1/runs/{id}/events", READ, events::of_run, "List or follow a run's events").with(&[LAST_EVENT_ID]),
        post("/v1/runs/{id}/cancel", WRITE, runs::cancel, "Cancel a run"),
        post("/v1/runs/{id}/retry", WRITE, runs::retry, "Retry a failed run"),
        post("/v1/runs/{id}/signals/{name}", WRITE, signals::with_key, "Send a run a signal").with(&[IDEMPOTENCY_KEY]),
        get("/v1/workflows", READ, super::workflows::list, "List the workflows"),
        post("/v1/workflows/{workflow}/runs", WRITE, runs::start, "Start a run").with(&[IDEMPOTENCY_KEY, PREFER_WAIT]),
        post("/v1/threads/{id}/takeover", STAFF, takeover::take_over, "Take a thread over"),
        post("/v1/threads/{id}/handback", STAFF, takeover::hand_back, "Hand a thread back to its agent"),
        post("/v1/threads/{id}/replies", STAFF, takeover::reply, "Reply as staff").with(&[IDEMPOTENCY_KEY]),
        post("/v1/threads/{id}/person", VISITOR, context::ask_for_person, "Ask for a person"),
        post("/v1/threads/{id}/messages/{message_id}/send", STAFF, takeover::send, "Send a draft, or a message that failed"),
        post("/v1/threads/{id}/messages/{message_id}/drop", STAFF, takeover::drop_draft, "Drop a draft"),
        post("/v1/turns/{id}/retry", STAFF, takeover::retry_turn, "Retry a failed turn"),
        get("/v1/work", READ, work::list, "List what staff have yet to deal with"),
        post("/v1/work/{id}/acknowledge", STAFF, work::acknowledge, "Acknowledge a notice"),
        post("/v1/channels/{channel}", ADMIN, channels::set_mode, "Set a channel's mode"),
        get("/v1/approvals", READ, approvals::list, "List the open approvals"),
        post("/v1/approvals/{id}", STAFF, approvals::decide, "Approve or deny a tool call"),
        get("/v1/channels", READ, channels::list, "List the channels"),
        post("/v1/channels/{channel}/messages", WRITE, channels::write_first, "Write to an address first").with(&[IDEMPOTENCY_KEY]),
        get("/v1/users/{id}", READ, users::show, "Read a user"),
        post("/v1/users/{id}", WRITE, users::describe, "Set a user's name and language"),
        delete("/v1/users/{id}", ADMIN, users::erase, "Erase a user"),
        get("/v1/users/{id}/export", ADMIN, users::export, "Export all that is held about a user"),
        post("/v1/users/{id}/activity", WRITE, context::user_activity, "Add to the activity of all of a user's threads"),
        get("/v1/users/{id}/memory", READ, records::list, "List a user's memory"),
        get("/v1/users/{id}/memory/{key}", READ, records::show, "Read from a user's memory"),
        put("/v1/users/{id}/memory/{key}", WRITE, records::change, "Change a user's memory"),
        delete("/v1/users/{id}/memory/{key}", WRITE, records::remove, "Remove from a user's memory"),
        get("/v1/users/{id}/memory/{key}/revisions", READ, records::revisions, "List a memory's changes and comments"),
        post("/v1/users/{id}/memory/{key}/comments", WRITE, records::comment, "Comment on a user's memory"),
        post("/v1/users/{id}/addresses", ADMIN, links::link, "Link an address that you have verified"),
        delete("/v1/users/{id}/addresses/{kind}/{address}", WRITE, links::unlink, "Undo a link"),
        post("/v1/threads/{id}/links", CHAT, links::send_code, "Send a code that proves an address"),
        get("/v1/files/{id}", Rule::VisitorOr(Scope::Read), files::download, "Download a file"),
        get("/v1/inbox", READ, super::inbox::list, "List and search threads, those that wait for a person first"),
        get("/v1/inbox/events", READ, super::inbox::events, "Follow whether threads or notices change"),
        post("/v1/playgrounds", STAFF, super::playgrounds::open, "Open a playground"),
        get("/v1/playgrounds/{id}/messages", STAFF, super::playgrounds::messages, "List a playground's messages"),
        post("/v1/playgrounds/{id}/messages", STAFF, super::playgrounds::send, "Write in a playground"),
        delete("/v1/playgrounds/{id}", STAFF, super::playgrounds::close, "Close a playground"),
        get("/v1/stats", READ, super::stats::list, "Count messages, turns and cost by day"),
        get("/v1/usage", READ, usage::list, "Add up what models have used"),
        get("/v1/notices", READ, notices::list, "List the notices for staff"),
        post("/v1/sessions", OPEN, sessions::sign_in, "Sign in"),
        post("/v1/password-resets", OPEN, sessions::mail_link, "Ask for a link by mail"),
        post("/v1/password-resets/redeem", OPEN, sessions::redeem, "Set a password by a one-time link"),
        get("/v1/session", SIGNED_IN, sessions::show, "Read one's own account"),
        delete("/v1/session", SIGNED_IN, sessions::sign_out, "Sign out"),
        post("/v1/session/password", SIGNED_IN, sessions::set_password, "Change one's password"),
        post("/v1/session/totp", SIGNED_IN, sessions::begin_totp, "Start to set up TOTP"),
        post("/v1/session/totp/confirm", SIGNED_IN, sessions::confirm_totp, "Turn TOTP on"),
        post("/v1/session/totp/remove", SIGNED_IN, sessions::remove_totp, "Turn TOTP off"),
        get("/v1/staff", ADMIN, staff::list, "List the accounts"),
        post("/v1/staff", ADMIN, staff::invite, "Invite a member of staff"),
        post("/v1/staff/{id}", ADMIN, staff::edit, "Change an account's name or role"),
        post("/v1/staff/{id}/reset", ADMIN, staff::reset, "Make a link that resets a password"),
        delete("/v1/staff/{id}", ADMIN, staff::remove, "Remove an account"),
        get("/v1/keys", ADMIN, keys::list, "List the API keys"),
        post("/v1/keys", ADMIN, keys::make, "Make an API key"),
        delete("/v1/keys/{id}", ADMIN, keys::revoke, "Revoke an API key"),
        get("/v1/webhooks", ADMIN, deliveries::webhooks, "List the outgoing webhooks"),
        get("/v1/webhooks/{name}/deliveries", ADMIN, deliveries::list, "List a webhook's deliveries"),
        post("/v1/webhooks/{name}/deliveries/{id}/resend", ADMIN, deliveries::resend_one, "Send a delivery again"),
        post("/v1/webhooks/{name}/resend", ADMIN, deliveries::resend_failed, "Enable a webhook, and send all that failed again"),
        get("/v1/audit", ADMIN, audit::list, "List what staff have done"),
        get("/v1/widgets/{widget}", OPEN, visitors::describe, "Read what a widget shows"),
        post("/v1/widgets/{widget}/tokens", OPEN, visitors::issue_token, "Get or renew a visitor's token"),
        get("/widget.js", OPEN, visitors::script, "The chat widget's script"),
        get("/metrics", READ, super::telemetry::metrics, "Read the metrics, for Prometheus"),
        get("/openapi.json", READ, openapi::document, "Read this document"),
        get("/healthz", OPEN, health::alive, "Whether the server is alive"),
        get("/readyz", OPEN, health::ready, "Whether the server is ready"),
        get("/console", OPEN, super::pages::page, "The console for staff"),
        get("/console/", OPEN, super::pages::without_slash, "Redirect to the console"),
        get("/console/{*name}", OPEN, super::pages::asset, "One of the console's scripts, styles or images"),
        get("/webhooks/{kind}/{name}", OPEN, webhooks::receive, "A provider's handshake"),
        post("/webhooks/{kind}/{name}", OPEN, webhooks::receive, "A provider's webhook"),
        post("/webhooks/{kind}/{name}/{*path}", OPEN, webhooks::receive, "A named provider's webhook"),
        get("/webhooks/files/{id}/{token}", OPEN, files::with_token, "Download a file by a signed address"),
        post("/webhooks/signals/{id}/{name}/{token}", OPEN, signals::with_token, "Send a signal by a signed address"),
    ]
}
