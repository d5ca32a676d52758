//! What staff do beside the agent: taking a thread over, answering a call for a person, and judging drafts.

mod alerts;
mod drafts;
mod person;
mod takeover;

pub(super) use alerts::remind_and_alert;
pub(crate) use drafts::Verdict;
pub(super) use person::{ask_for_person, stop_waiting};
pub(crate) use takeover::{StaffAct, StaffReply};
pub(super) use takeover::{check_agent_has, hold_input, reply};

/// Why nothing was done.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StaffRefusal {
    #[error("there is no such thread")]
    NoSuchThread,
    #[error("there is no such turn")]
    NoSuchTurn,
    #[error("no message with this id is a draft or has failed")]
    NoSuchMessage,
    #[error("no message with this id is unanswered")]
    NotUnanswered,
    #[error("only a turn that has failed can be retried, and only once")]
    NotFailed,
    #[error("this is the thread of a call, which no person reads")]
    NoPerson,
    #[error(transparent)]
    Thread(super::Refusal),
}
