//! Running writes in a transaction: as many as were waiting, so that they share its cost.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use deskbell_sdk::internal::BoxFuture;
use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::batch::Batch;
use super::connection::args;
use super::relays::Relays;
use super::{Change, Connection, Hub, Result, StoreError, Write};
use crate::clock::Clock;
use crate::telemetry::Scope;

/// How often a transaction is tried when it keeps losing races.
const RACE_TRIES: u32 = 8;

/// A write with its types erased. It keeps its output until the commit decides its fate.
pub(super) trait Job: Send {
    fn apply<'a>(&'a mut self, connection: &'a mut Connection) -> BoxFuture<'a, Result<()>>;
    fn answer(self: Box<Self>, commit: Result<()>);
}

struct TypedJob<F, Input, Output> {
    write: F,
    input: Arc<Input>,
    /// The caller's, so that the turns, runs and sends which the write makes join its trace.
    scope: Scope,
    relays: Relays,
    output: Result<Output>,
    caller: oneshot::Sender<Result<Output>>,
}

/// A job, and where its answer comes.
pub(super) type Submitted<Output> = (Box<dyn Job>, oneshot::Receiver<Result<Output>>);

pub(super) fn job<F, Input, Output>(write: F, input: Arc<Input>, relays: Relays) -> Submitted<Output>
where
    Input: Send + Sync + 'static,
    Output: Send + 'static,
    F: for<'a> Write<'a, Input, Output> + Send + Sync + 'static,
{
    let (caller, answer) = oneshot::channel();
    (
        Box::new(TypedJob {
            write,
            input,
            relays,
            scope: Scope::current(),
            output: Err(StoreError::Closed),
            caller,
        }),
        answer,
    )
}

impl<F, Input, Output> Job for TypedJob<F, Input, Output>
where
    Input: Send + Sync,
    Output: Send,
    F: for<'a> Write<'a, Input, Output> + Send + Sync,
{
    fn apply<'a>(&'a mut self, connection: &'a mut Connection) -> BoxFuture<'a, Result<()>> {
        connection.relays.clone_from(&self.relays);
        Box::pin(async move {
            let output = AssertUnwindSafe(self.scope.around((self.write)(connection, &self.input)))
                .catch_unwind()
                .await;
            self.output = Ok(output.map_err(|_| StoreError::Malformed("a write panicked on it".into()))??);
            Ok(())
        })
    }

    fn answer(self: Box<Self>, commit: Result<()>) {
        // The caller may have stopped waiting.
        let _ = self.caller.send(commit.and(self.output));
    }
}

/// An error, with the index of the job in which it showed, if it did in one.
pub(super) type Failed = (Option<usize>, StoreError);

/// Commits `jobs` together and answers each. One that fails is left out, and the rest run again without it:
/// failures are rare, and a savepoint around each job would cost two more statements every time.
pub(super) async fn commit(
    connection: &mut Connection,
    mut jobs: Vec<Box<dyn Job>>,
    hub: &Hub,
    clock: &Clock,
) {
    let (mut races, mut is_seeking_culprit) = (0, false);
    let outcome = loop {
        let tried = attempt(connection, &mut jobs, is_seeking_culprit, clock).await;
        let Err((culprit, error)) = tried else { break Ok(()) };
        races += u32::from(error.is_race());
        match culprit {
            _ if error.is_race() && races < RACE_TRIES => {}
            Some(_) if jobs.len() > 1 && !is_seeking_culprit => is_seeking_culprit = true,
            Some(index) if jobs.len() > 1 => jobs.remove(index).answer(Err(error)),
            _ => break Err(error),
        }
    };
    conclude(connection, jobs, &outcome, hub);
}

/// One transaction, which is rolled back if it fails.
pub(super) async fn attempt(
    connection: &mut Connection,
    jobs: &mut [Box<dyn Job>],
    is_seeking_culprit: bool,
    clock: &Clock,
) -> Result<(), Failed> {
    connection.now = clock.now();
    connection.changes.clear();
    let tried = transaction(connection, jobs, is_seeking_culprit).await;
    if tried.is_err() {
        connection.batch = Batch::default();
        // This fails only if the database has already rolled back by itself.
        let _ = connection.execute("ROLLBACK", args![]).await;
    }
    tried
}

pub(super) fn conclude(
    connection: &mut Connection,
    jobs: Vec<Box<dyn Job>>,
    outcome: &Result<()>,
    hub: &Hub,
) {
    if outcome.is_ok() {
        // Ends go last, so that a stream has a turn's last message before anything that its stopped worker still says.
        connection.changes.sort_by_key(|change| matches!(change, Change::TurnEnded(_)));
        connection.changes.drain(..).for_each(|change| hub.publish(change));
    }
    jobs.into_iter().for_each(|job| job.answer(outcome.clone()));
}

/// A job's last changes go along with the next job's first statement, unless `is_seeking_culprit`.
async fn transaction(
    connection: &mut Connection,
    jobs: &mut [Box<dyn Job>],
    is_seeking_culprit: bool,
) -> Result<(), Failed> {
    let count = jobs.len();
    connection.begin(count > 1).await.map_err(|error| (None, error))?;
    for (index, job) in jobs.iter_mut().enumerate() {
        job.apply(connection).await.map_err(|error| (Some(index), error))?;
        // A lone job is to blame in any case, so its changes can go with the commit.
        if count > 1 && (is_seeking_culprit || index + 1 == count) {
            connection.flush().await.map_err(|error| (Some(index), error))?;
        }
    }
    connection.execute("COMMIT", args![]).await.map(drop).map_err(|error| (None, error))
}

#[cfg(test)]
mod tests {
    use sqlx::{Connection as _, SqliteConnection};

    use super::super::connection::Link;
    use super::*;

    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Ending {
        Good,
        GoodAfterReading,
        BadStatement,
        Refused,
        Panics,
    }

    async fn write(connection: &mut Connection, &(number, ending): &(i64, Ending)) -> Result<()> {
        let insert = "INSERT INTO numbers VALUES ($1)";
        if ending == Ending::GoodAfterReading {
            connection.all("SELECT number FROM numbers", args![], |_| Ok(())).await?;
        }
        connection.change(insert, args![number]).await?;
        match ending {
            Ending::Good | Ending::GoodAfterReading => Ok(()),
            Ending::BadStatement => connection.change(insert, args![number]).await,
            Ending::Refused => Err(StoreError::Stale),
            Ending::Panics => std::panic::resume_unwind(Box::new(())),
        }
    }

    #[tokio::test]
    async fn a_write_that_fails_leaves_nothing_and_fails_no_neighbour() -> Result<()> {
        use Ending::*;
        let (clock, mut random) = (Clock::default(), fastrand::Rng::with_seed(1));
        let link = SqliteConnection::connect("sqlite::memory:").await?;
        let mut connection = Connection::new(Link::SqliteWriter(link), clock.now(), &Hub::default());
        connection.execute("CREATE TABLE numbers (number INTEGER PRIMARY KEY)", args![]).await?;
        for _ in 0..200 {
            let kinds = [Good, Good, GoodAfterReading, BadStatement, Refused, Panics];
            let writes: Vec<_> =
                (0..random.i64(1..9)).map(|number| (number, kinds[random.usize(..kinds.len())])).collect();
            let (jobs, answers): (Vec<_>, Vec<_>) =
                writes.iter().map(|input| job(write, Arc::new(*input), Relays::default())).unzip();
            commit(&mut connection, jobs, &Hub::default(), &clock).await;

            let good = writes.iter().filter(|(_, ending)| matches!(ending, Good | GoodAfterReading));
            let good: Vec<_> = good.map(|(number, _)| *number).collect();
            for ((number, _), answer) in writes.iter().zip(answers) {
                assert_eq!(answer.await.unwrap().is_ok(), good.contains(number), "{number} of {writes:?}");
            }
            let sql = "SELECT number FROM numbers ORDER BY number";
            let stored: Vec<i64> = connection.all(sql, args![], |row| row.get("number")).await?;
            assert_eq!(stored, good, "{writes:?}");
            connection.execute("DELETE FROM numbers", args![]).await?;
        }
        Ok(())
    }
}
