//! A step's tries.

use std::sync::Arc;
use std::time::Duration;

use deskbell_sdk::Result;
use deskbell_sdk::internal::{StepBody, StepOptions};

use super::bindings::ActiveStep;
use super::host::{ActiveRun, Begun};
use super::journal::{Kind, State};
use crate::clock::Timestamp;
use crate::runtime::guard::guard;
use crate::runtime::{failure_of, lasting};
use crate::telemetry::{Scope, SpanKind};

const LONGEST_BACKOFF: Duration = Duration::from_hours(1);
const LONGEST_PAUSE_AFTER_CONFLICT: Duration = Duration::from_millis(250);

tokio::task_local! {
    static INSIDE_STEP: ();
}

pub(super) fn is_inside_step() -> bool {
    INSIDE_STEP.try_with(|()| ()).is_ok()
}

/// The result always comes from an entry, so the workflow sees the same on the first pass as on a replay.
pub(super) async fn run(
    run: Arc<ActiveRun>,
    name: String,
    options: StepOptions,
    mut body: StepBody<'_>,
) -> Result<String> {
    let operation = run.begin(name, Kind::Step)?;
    let mut state = operation.recorded.clone();
    loop {
        let failed_tries = match state {
            Some(State::Done(output)) => return Ok(output.get().to_owned()),
            Some(State::Failed(failure)) => return Err(lasting(failure.kind, failure.message)),
            Some(State::Retrying { tries, at, .. }) => {
                run.wait(Timestamp(at), None).await;
                tries
            }
            _ => 0,
        };
        run.stop_if_dry(&operation).await;
        state = Some(run.in_flight(try_step(&run, &operation, &options, &mut body, failed_tries)).await?);
    }
}

/// Makes one try and records it. A try whose reads were overtaken does not count: another step has
/// committed instead, so all of them get through in the end.
async fn try_step(
    run: &Arc<ActiveRun>,
    operation: &Begun,
    options: &StepOptions,
    body: &mut StepBody<'_>,
    failed_tries: u32,
) -> Result<State> {
    let runtime = &run.runtime;
    let limit = options.timeout.unwrap_or(runtime.limits.step_time);
    let mut pause = Duration::from_millis(1);
    loop {
        let step = Arc::new(ActiveStep::new(run.clone(), operation.key.clone()));
        let span = Scope::current().child(SpanKind::Internal, format_args!("step {}", operation.name));
        let output = span
            .around(guard("the step", &runtime.clock, limit, INSIDE_STEP.scope((), body(step.clone()))))
            .await;
        if let Err(cause) = &output {
            span.fail(cause.kind(), cause);
        }
        drop(span);
        let state = match output.and_then(|output| runtime.storable("the step's result", output)) {
            Ok(output) => State::Done(output),
            Err(cause) if cause.is_permanent() || failed_tries >= options.retries => {
                State::Failed(runtime.failure(&failure_of(
                    &format!("the step `{}`", operation.name),
                    cause.kind(),
                    cause.to_string(),
                )))
            }
            Err(cause) => {
                let backoff = options.backoff.saturating_mul(2_u32.saturating_pow(failed_tries));
                let at = runtime.clock.now().after(backoff.min(LONGEST_BACKOFF.max(options.backoff)));
                State::Retrying { tries: failed_tries + 1, at: at.0, error: runtime.failure(&cause) }
            }
        };
        if run.record(operation, state.clone(), step.take_effect(&state)).await? {
            return Ok(state);
        }
        tokio::time::sleep(pause.mul_f64(fastrand::f64())).await;
        pause = (pause * 2).min(LONGEST_PAUSE_AFTER_CONFLICT);
    }
}
