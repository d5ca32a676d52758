//! Racing branches, and withdrawing the losers.

use std::collections::BTreeMap;
use std::sync::Arc;

use deskbell_sdk::internal::BoxFuture;
use deskbell_sdk::{ErrorKind, Result};

use super::effects::Effect;
use super::host::ActiveRun;
use super::journal::{Branch, Kind, State};
use crate::runtime::{lasting, lock};

tokio::task_local! {
    static BRANCHES: Vec<Branch>;
}

/// The branches that the calling code is inside.
pub(super) fn current_branches() -> Vec<Branch> {
    BRANCHES.try_with(Clone::clone).unwrap_or_default()
}

/// A replay runs no branch: it has the winner's result.
pub(super) async fn run(
    run: Arc<ActiveRun>,
    name: String,
    branches: Vec<BoxFuture<'_, Result<String>>>,
) -> Result<String> {
    let operation = run.begin(name, Kind::Race)?;
    let state = match operation.recorded.clone() {
        Some(state) => state,
        None if branches.is_empty() => {
            return Err(lasting(ErrorKind::Invalid, format!("the race `{}` has no branch", operation.name)));
        }
        None => {
            let marked = branches.into_iter().enumerate().map(|(index, branch)| {
                let mut within = current_branches();
                within.push((operation.name.clone(), index));
                Box::pin(BRANCHES.scope(within, branch))
            });
            let (result, winner, _) = futures_util::future::select_all(marked).await;
            let state = match result.and_then(|output| run.runtime.storable("the branch's result", output)) {
                Ok(output) => State::Done(output),
                Err(error) => State::Failed(run.runtime.failure(&error)),
            };
            run.record(&operation, state.clone(), withdrawal(&run, &operation.name, winner)).await?;
            lock(&run.activity).inbox_is_stale = true;
            state
        }
    };
    // As on the first pass, whose branches took these names.
    let mut journal = lock(&run.journal);
    let is_inside = |within: &[Branch]| within.iter().any(|(race, _)| *race == operation.name);
    let inside: Vec<_> = journal
        .entries
        .values()
        .filter(|recorded| is_inside(&recorded.entry.within))
        .map(|recorded| recorded.name.clone())
        .collect();
    journal.used_names.extend(inside);
    match state {
        State::Done(output) => Ok(output.get().to_owned()),
        State::Failed(failure) => Err(lasting(failure.kind, failure.message)),
        _ => Err(run.fail_as_misfit(&format!("the race `{}` has no result", operation.name))),
    }
}

/// A signal that a loser took as the last thing it did has had no effect, so it is put back for a later wait.
fn withdrawal(run: &ActiveRun, race: &str, winner: usize) -> Effect {
    let journal = lock(&run.journal);
    let (mut waits, mut last_of_branch) = (Vec::new(), BTreeMap::new());
    for recorded in journal.entries.values() {
        let Some((_, branch)) =
            recorded.entry.within.iter().find(|(name, index)| name == race && *index != winner)
        else {
            continue;
        };
        if matches!(recorded.entry.kind, Kind::Ask | Kind::Call) {
            waits.push(run.key_of(&recorded.name));
        }
        let last = last_of_branch.entry(branch).or_insert(recorded);
        if recorded.position > last.position {
            *last = recorded;
        }
    }
    let took_signal = last_of_branch.into_values().filter(|last| last.entry.kind == Kind::Signal);
    Effect::Withdraw { waits, last_operations: took_signal.map(|last| last.name.clone()).collect() }
}
