//! The request headers that routes honour.

pub(in crate::api) struct Header {
    pub(super) name: &'static str,
    pub(super) meaning: &'static str,
}

pub(in crate::api) const IDEMPOTENCY_KEY: Header =
    Header { name: "Idempotency-Key", meaning: "With the same key, the same request counts once." };

pub(in crate::api) const PREFER_ASYNC: Header =
    Header { name: "Prefer", meaning: "`respond-async` answers 202 as soon as the message is stored." };

pub(in crate::api) const PREFER_WAIT: Header =
    Header { name: "Prefer", meaning: "`wait=N` answers 200 if the run ends within N seconds." };

pub(in crate::api) const LAST_EVENT_ID: Header =
    Header { name: "Last-Event-ID", meaning: "A stream resumes after this event." };

pub(in crate::api) const THREAD: Header = Header {
    name: "X-Deskbell-Thread",
    meaning: "The thread to continue. Without it, `messages` seed a new one.",
};
