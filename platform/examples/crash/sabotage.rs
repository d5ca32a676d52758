//! Safeguards broken on purpose. Triggers undo them in the database, so the program under test is the real one.

use deskbell_sdk::Result;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::servers::Postgres;
use crate::site::Site;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Sabotage {
    /// Work that is taken from a node keeps its fence
    Fencing,
    /// No receipt is kept
    Deduplication,
    /// The result of one step, the last before its run parks, is not kept
    Journal,
}

impl Sabotage {
    pub(crate) async fn apply(self, site: &Site) -> Result<()> {
        let (body, triggers): (_, &[_]) = match self {
            Self::Fencing => (
                "NEW.fence = OLD.fence",
                &[
                    "BEFORE UPDATE ON deskbell.runs FOR EACH ROW",
                    "BEFORE UPDATE ON deskbell.threads FOR EACH ROW WHEN (NEW.turn_id = OLD.turn_id)",
                ],
            ),
            Self::Deduplication => (
                "DELETE FROM receipts WHERE key = NEW.key",
                &["AFTER INSERT ON deskbell.receipts FOR EACH ROW"],
            ),
            Self::Journal => (
                "DELETE FROM journal WHERE owner = NEW.owner AND name = NEW.name",
                &["AFTER INSERT ON deskbell.journal FOR EACH ROW WHEN (NEW.name = 'pay')"],
            ),
        };
        let function = format!(
            "CREATE FUNCTION sabotage() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {body}; RETURN NEW; END'"
        );
        let triggers = triggers
            .iter()
            .map(|trigger| format!("CREATE TRIGGER sabotage {trigger} EXECUTE FUNCTION sabotage()"));
        let port = site.postgres.as_ref().ok_or("--break needs PostgreSQL")?.lock().await.port;
        let mut link = PgConnection::connect(&Postgres::url_at(port)).await?;
        // A transaction for each: the nodes are running, and one that locked two tables could deadlock with them.
        for sql in [function].into_iter().chain(triggers) {
            sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut link).await?;
        }
        Ok(())
    }
}
