use super::connection::args;
use super::{Connection, Result, new_id};

/// A name by which a user is known. Each kind is a namespace of its own.
pub(crate) struct Address {
    pub(crate) kind: &'static str,
    pub(crate) address: String,
}

impl Connection {
    pub(crate) async fn find_user(&mut self, address: &Address) -> Result<Option<String>> {
        let sql = "SELECT user_id FROM addresses WHERE kind = $1 AND address = $2";
        self.optional(sql, args![address.kind, &address.address], |row| row.get("user_id")).await
    }

    /// Of two transactions that give a user one address, the second fails and runs again.
    pub(crate) async fn insert_user(&mut self, address: Option<&Address>) -> Result<String> {
        let id = new_id("user");
        self.execute("INSERT INTO users (id, created_at) VALUES ($1, $2)", args![&id, self.now]).await?;
        if let Some(Address { kind, address }) = address {
            let sql = "INSERT INTO addresses (kind, address, user_id) VALUES ($1, $2, $3)";
            self.execute(sql, args![*kind, address, &id]).await?;
        }
        Ok(id)
    }
}
