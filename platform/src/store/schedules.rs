use super::connection::args;
use super::{Connection, Result};
use crate::clock::Timestamp;

impl Connection {
    /// Marks a schedule as served up to now, and gives the stretch of time which that adds. The first time
    /// it is empty, so a new schedule does not make up for the past.
    pub(crate) async fn serve_schedule(&mut self, name: &str) -> Result<(Timestamp, Timestamp)> {
        self.lock_name("schedules").await?;
        let sql = "SELECT served_until FROM schedules WHERE name = $1";
        let from = self.optional(sql, args![name], |row| row.time("served_until")).await?.unwrap_or(self.now);
        // A clock that goes back must not serve a time twice.
        let until = self.now.max(from);
        let sql = "INSERT INTO schedules (name, served_until) VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET served_until = excluded.served_until";
        self.execute(sql, args![name, until]).await?;
        Ok((from, until))
    }
}
