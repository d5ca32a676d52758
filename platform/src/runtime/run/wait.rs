//! Waiting for a time, or for a signal with a time-out. Questions, approvals and children are all the latter.

use deskbell_sdk::Result;
use serde_json::value::RawValue;

use super::effects::Effect;
use super::host::{ActiveRun, Begun};
use super::journal::State;
use crate::clock::Timestamp;
use crate::runtime::{lasting, lock};

impl ActiveRun {
    /// `until` counts only the first time. Later advances keep the recorded one.
    pub(super) async fn sleep_until(&self, operation: &Begun, until: Timestamp) -> Result<()> {
        let until = match operation.recorded {
            Some(State::Waiting { until }) => Timestamp(until),
            Some(_) => return Ok(()),
            None => self
                .record(operation, State::Waiting { until: until.0 }, Effect::None)
                .await
                .map(|_| until)?,
        };
        self.wait(until, None).await;
        self.record(operation, State::Done(Box::default()), Effect::None).await.map(drop)
    }

    /// `open` gives what to commit as the wait begins, and `accept` what to record of a signal's value, or why
    /// it does not fit. `None` if the time ran out.
    pub(super) async fn wait_for_signal(
        &self,
        operation: &Begun,
        signal: &str,
        until: Timestamp,
        open: impl FnOnce() -> Result<Effect>,
        accept: impl Fn(Box<RawValue>) -> Result<State>,
    ) -> Result<Option<Box<RawValue>>> {
        let mut state = match operation.recorded.clone() {
            Some(state) => state,
            None => {
                let waiting = State::Waiting { until: until.0 };
                self.record(operation, waiting.clone(), open()?).await.map(|_| waiting)?
            }
        };
        loop {
            let until = match state {
                State::Waiting { until } => Timestamp(until),
                State::Done(value) => return Ok(Some(value)),
                State::Failed(failure) => return Err(lasting(failure.kind, failure.message)),
                State::TimedOut | State::Retrying { .. } => return Ok(None),
            };
            let (next, effect) = match self.wait(until, Some(signal)).await {
                None => (State::TimedOut, Effect::TimeOut { signal: signal.to_owned(), until }),
                Some(came) => match accept(came.value) {
                    Ok(next) => (next, Effect::Take { number: came.number, signal: came.name }),
                    Err(error) => {
                        let notice = format!(
                            "A signal `{signal}` was passed over: {}",
                            self.runtime.failure(&error).message
                        );
                        (state.clone(), Effect::PassOver { number: came.number, notice })
                    }
                },
            };
            if self.record(operation, next.clone(), effect).await? {
                state = next;
            } else {
                lock(&self.activity).inbox_is_stale = true;
            }
        }
    }
}
