//! What a child answers when nobody waits for it, as after an approval or a wake. Nobody reads its own thread.

use deskbell_sdk::InputKind;
use serde_json::json;
use serde_json::value::to_raw_value;

use super::detail::Detail;
use super::input::{Notification, TurnInput, enqueue};
use crate::runtime::Runtime;
use crate::store::{Connection, LockedThread, Outgoing, Result, TurnOutcome, TurnStatus, new_id};

/// How much the model is shown. The agent gets all of it.
const LONGEST_QUOTE: usize = 8000;

/// Wakes the agent of the thread that the person is in. Does nothing for a turn of any other thread.
pub(super) async fn pass_on(
    connection: &mut Connection,
    runtime: &Runtime,
    child: &LockedThread,
    outcome: &TurnOutcome,
) -> Result<()> {
    let (Some(root_id), Some(reply)) = (&child.thread.root_id, &outcome.reply) else { return Ok(()) };
    let Some(mut root) = connection.lock_thread(root_id).await? else { return Ok(()) };
    let agent = runtime.registry.agents.get(&root.thread.agent).map(|agent| &agent.definition);
    // Such an agent would take the report for a call.
    if agent.is_some_and(|agent| agent.input.is_some() || agent.output.is_some() || agent.workflow.is_some())
    {
        connection.say(&mut root, &Outgoing::new(&reply.content)).await?;
    } else {
        let input = report(connection, child, outcome, &reply.content).await?;
        enqueue(connection, runtime, &mut root, &new_id("turn"), &input, None).await?;
    }
    connection.save_thread(root).await
}

async fn report(
    connection: &mut Connection,
    child: &LockedThread,
    outcome: &TurnOutcome,
    reply: &str,
) -> Result<TurnInput> {
    let (agent, thread_id) = (&child.thread.agent, &child.thread.id);
    let cause = connection.event(thread_id, child.input_event).await?;
    let detail: Detail = serde_json::from_str(cause.detail.as_deref().unwrap_or("{}"))?;
    let quote = |text: &str| text.chars().take(LONGEST_QUOTE).collect::<String>();
    let news = match outcome.status {
        TurnStatus::Done | TurnStatus::Refused => format!("now reports: {}", quote(reply)),
        // What it was told may have happened all the same, such as an approved call.
        _ => {
            let told = cause.data().map(|Notification { line, .. }| line).unwrap_or_default();
            format!("could not finish. It had been told: {}", quote(&told))
        }
    };
    let text = format!(
        "The agent `{agent}`, which was handed a task earlier, {news}\nTell the user, in your own words."
    );
    let output = (outcome.status == TurnStatus::Done).then(|| outcome.value());
    let data = json!({ "agent": agent, "thread_id": thread_id, "output": output, "error": outcome.error });
    let hops = detail.provenance.unwrap_or_default().hops + 1;
    Ok(TurnInput::from_run(InputKind::Wake, text, to_raw_value(&data)?, hops))
}
