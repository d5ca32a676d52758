//! Keeping within the system's limit on open files, which counts every connection.

use crate::config::Limits;

/// For the database, the standard streams, the runtime and name look-ups.
const RESERVED: usize = 64;
/// One connection to a model, and one for a tool or a step.
const PER_WORKER: usize = 2;

/// Raises the limit as far as the system lets, and lowers `limits` to fit it. Work past them waits in the
/// database, where running out of files would fail it. Gives a line for the log if there is news.
pub(super) fn fit(limits: &mut Limits) -> Option<String> {
    let files = match rlimit::increase_nofile_limit(u64::MAX) {
        Ok(files) => usize::try_from(files).unwrap_or(usize::MAX),
        Err(error) => return Some(format!("the limit on open files cannot be raised: {error}")),
    };
    let spare = files.saturating_sub(RESERVED);
    // About as many callers as workers, since most turns have one waiting.
    let connections = limits.connections.min(spare / (1 + PER_WORKER)).max(1);
    let workers = spare.saturating_sub(connections) / PER_WORKER;
    let runs = limits.concurrent_runs.min(workers / 4).max(1);
    let turns = limits.concurrent_turns.min(workers.saturating_sub(runs)).max(1);
    let is_lowered = (turns, runs) != (limits.concurrent_turns, limits.concurrent_runs);
    (limits.connections, limits.concurrent_runs, limits.concurrent_turns) = (connections, runs, turns);
    is_lowered.then(|| {
        format!(
            "the limit of {files} open files allows {turns} turns, {runs} runs and {connections} connections at \
             once; more will wait"
        )
    })
}
