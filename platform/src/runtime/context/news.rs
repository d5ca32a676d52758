//! The blocks that tell what has happened since the last turn: `activity` and `notifications`.

use std::time::Duration;

use super::{MOST_LINES, top_lines};
use crate::clock::{Timestamp, millis};
use crate::store::{Connection, ContextItem, ContextKind, Cursors, FoundActivity, Result, TurnClaim};

/// How many are ranked. Any more are only counted.
const MOST_RANKED: usize = 500;
/// What happened earlier than this outside a thread is no news to it.
const LONGEST_AGO: Duration = Duration::from_hours(30 * 24);

#[derive(Default)]
pub(in crate::runtime) struct News {
    pub(in crate::runtime) activity: String,
    pub(in crate::runtime) notifications: String,
    /// How far telling both moves the thread's cursors.
    pub(in crate::runtime) advance: Option<Cursors>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Named,
    Held,
    Own,
}

/// The turn of a called agent is not told what else goes on with its user, and a thread's first is not told how much.
pub(in crate::runtime) async fn read_news(
    connection: &mut Connection,
    claim: &TurnClaim,
    context: &[ContextItem],
    (is_called, is_first): (bool, bool),
) -> Result<News> {
    let (user_id, Cursors { seen, notified }, last) = connection.last_news(claim).await?;
    let (thread, since) =
        ((user_id.as_str(), claim.thread_pk), Timestamp(connection.now().0 - millis(LONGEST_AGO)));
    let (mut found, happened) = connection.activity(thread, (seen, last), since, MOST_RANKED).await?;
    let happened =
        count(happened) - found.extract_if(.., |found| found.woken.contains(&claim.thread_id)).count();
    let (notifications, waiting) = connection.notifications(thread, (notified, last), MOST_LINES).await?;

    let holds = |subject: &String| {
        context.iter().any(|item| item.kind == ContextKind::Holding && item.name == *subject)
    };
    let rank = |FoundActivity { activity, thread_pk, .. }: &FoundActivity| {
        let is_here = *thread_pk == Some(claim.thread_pk);
        // A line that was meant for another thread stays there, even if it is about what this one holds.
        let is_elsewhere = activity.is_named && thread_pk.is_some() && !is_here;
        if activity.is_named && (is_here || (thread_pk.is_none() && !is_called)) {
            Some(Rank::Named)
        } else if !is_elsewhere && activity.about.as_ref().is_some_and(holds) {
            Some(Rank::Held)
        } else {
            is_here.then_some(Rank::Own)
        }
    };
    let mut ranked: Vec<_> = found.iter().filter_map(|found| Some((rank(found)?, found))).collect();
    let rest = if is_called || is_first { 0 } else { happened - ranked.len() };
    // The latest of each rank are kept, and are told in the order in which they happened.
    ranked.sort_by(|(one, first), (other, second)| one.cmp(other).then(second.number.cmp(&first.number)));
    let rest = rest + ranked.split_off(ranked.len().min(MOST_LINES)).len();
    ranked.sort_by(|(one, first), (other, second)| one.cmp(other).then(first.number.cmp(&second.number)));

    let untold = count(waiting) - notifications.len();
    let until = notifications.last().filter(|_| untold > 0).map_or(last, |(number, _)| *number);
    Ok(News {
        activity: top_lines(ranked.iter().map(|(_, found)| &found.activity.line), rest),
        notifications: top_lines(notifications.iter().map(|(_, line)| line), untold),
        advance: Some(Cursors { seen: last - seen, notified: until - notified }),
    })
}

fn count(count: i64) -> usize {
    usize::try_from(count).unwrap_or(0)
}
