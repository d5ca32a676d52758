//! Who gets which published events.

use deskbell_sdk::internal::Interest;

use super::connection::{Row, args};
use super::{Connection, Result};

#[derive(Clone)]
pub(crate) struct Subscriber {
    pub(crate) id: String,
    /// Otherwise it is a thread.
    pub(crate) is_run: bool,
}

impl Connection {
    pub(crate) async fn subscribe(
        &mut self,
        Interest { source, name }: &Interest,
        subscriber: &Subscriber,
        is_on: bool,
    ) -> Result<()> {
        let sql = match is_on {
            true => {
                "INSERT INTO subscriptions (source_id, name, subscriber_id, is_run) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING"
            }
            false => {
                "DELETE FROM subscriptions WHERE source_id = $1 AND name = $2 AND subscriber_id = $3 AND is_run = $4"
            }
        };
        self.execute(sql, args![source, name, &subscriber.id, i64::from(subscriber.is_run)]).await.map(drop)
    }

    /// Threads before runs, which is the order of locks.
    pub(crate) async fn subscribers(
        &mut self,
        Interest { source, name }: &Interest,
    ) -> Result<Vec<Subscriber>> {
        let sql = "SELECT subscriber_id, is_run FROM subscriptions WHERE source_id = $1 AND name = $2 ORDER BY is_run, subscriber_id";
        let read = |row: &Row| {
            Ok(Subscriber { id: row.get("subscriber_id")?, is_run: row.get::<i64>("is_run")? != 0 })
        };
        self.all(sql, args![source, name], read).await
    }
}
