use super::connection::args;
use super::{Connection, Result};

impl Connection {
    /// The secret called `name`, which becomes `candidate` if there is none yet.
    pub(crate) async fn secret(&mut self, name: &str, candidate: &str) -> Result<String> {
        let sql = "INSERT INTO secrets (name, value) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING";
        self.execute(sql, args![name, candidate]).await?;
        self.one("SELECT value FROM secrets WHERE name = $1", args![name], |row| row.get("value")).await
    }
}
