//! Asking a model within the time-out of a `submit`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use deskbell_sdk::{ErrorKind, Result};

use super::{Runtime, lasting};
use crate::clock::Timestamp;
use crate::models::{Answer, Listener, Model, Prompt};

/// One for all the answers of a `submit`.
#[derive(Clone, Copy)]
pub(super) struct Deadline {
    at: Timestamp,
    timeout: Duration,
}

impl Runtime {
    pub(super) fn deadline(&self, timeout: Option<Duration>) -> Option<Deadline> {
        timeout.map(|timeout| Deadline { at: self.clock.now().after(timeout), timeout })
    }

    /// An error is permanent, since what was worth trying again has been.
    pub(super) async fn ask_model(
        &self,
        model: &Model,
        prompt: &Prompt<'_>,
        listener: &dyn Listener,
        deadline: Option<Deadline>,
    ) -> Result<Answer> {
        let listener = Watched { listener, has_text: AtomicBool::new(false) };
        let answer = model.answer(prompt, &listener, &self.clock, &self.limits);
        let answer = match deadline {
            None => answer.await,
            Some(Deadline { at, timeout }) => {
                let left = at.since(self.clock.now());
                let in_time = if left.is_zero() { None } else { self.clock.timeout(left, answer).await };
                in_time.ok_or_else(|| {
                    listener.reset();
                    let cause = format!("the model `{}` gave no reply within {timeout:?}", model.id);
                    lasting(ErrorKind::Timeout, cause)
                })?
            }
        };
        answer.map_err(|cause| lasting(ErrorKind::Model, format!("the model `{}` failed: {cause}", model.id)))
    }
}

/// Passes a reset on only if there is text to take back.
struct Watched<'a> {
    listener: &'a dyn Listener,
    has_text: AtomicBool,
}

impl Listener for Watched<'_> {
    fn text(&self, text: &str) {
        self.has_text.store(true, Ordering::Relaxed);
        self.listener.text(text);
    }

    fn reset(&self) {
        if self.has_text.swap(false, Ordering::Relaxed) {
            self.listener.reset();
        }
    }
}
