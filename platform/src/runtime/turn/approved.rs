//! Making a call that has been approved. It is the first round of the approval's turn, so it is recorded,
//! resumed and remembered like any other.

use std::sync::Arc;

use deskbell_sdk::internal::ToolDefinition;
use deskbell_sdk::{InputKind, Result};

use super::call::run_calls;
use super::host::ActiveTurn;
use super::journal::{Action, Entry};
use crate::models::{Answer, Call, Round};
use crate::runtime::lock;
use crate::runtime::run::approval::{Decision, Outcome};

pub(super) const ROUND: &str = "approved";

/// Does nothing in any other turn.
pub(super) async fn make_approved_call(turn: &Arc<ActiveTurn>, declared: &[ToolDefinition]) -> Result<()> {
    let input = &turn.history.input;
    let outcome = (input.kind() == InputKind::Approval).then(|| input.data::<Outcome>()).transpose()?;
    let Some(outcome) = outcome.filter(|outcome| outcome.outcome == Decision::Approved) else {
        return Ok(());
    };

    let call =
        Call { name: outcome.tool.clone(), arguments: outcome.arguments.get().to_owned(), ..Call::default() };
    let answer = Answer::of_calls(vec![call]);
    let is_new = lock(&turn.journal).replay(ROUND).is_none();
    if is_new {
        lock(&turn.journal)
            .note(ROUND.to_owned(), Entry::Answer { answer: answer.clone(), tools: Vec::new() });
        turn.record(Action::None).await?;
    }
    let ungated: Vec<_> =
        declared.iter().map(|tool| ToolDefinition { approval: None, ..tool.clone() }).collect();
    let results = run_calls(turn, ROUND, &answer, &ungated).await?;

    let (result, is_error) = results.first().map(|result| (result.content.clone(), result.is_error)).unzip();
    let data = serde_json::to_string(&Outcome { result, is_error, ..outcome })?;
    turn.approved.get_or_init(|| {
        turn.told.get().unwrap_or(&turn.history).with_approved(Round { answer, results }, data)
    });
    Ok(())
}
