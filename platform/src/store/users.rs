use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connection::{Row, args};
use super::{Change, Connection, RecordScope, Result, new_id};

/// A name by which a user is known. Each kind is a namespace of its own.
#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct Address {
    pub(crate) kind: String,
    pub(crate) address: String,
}

impl Address {
    pub(crate) fn new(kind: &str, address: &str) -> Self {
        Self { kind: kind.to_owned(), address: address.to_owned() }
    }
}

/// What the app has said of a user.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Profile {
    pub(crate) name: Option<String>,
    pub(crate) language: Option<String>,
}

impl Profile {
    pub(crate) fn or(self, other: &Self) -> Self {
        Self {
            name: self.name.or_else(|| other.name.clone()),
            language: self.language.or_else(|| other.language.clone()),
        }
    }
}

impl Connection {
    /// `None` if there is no such user.
    pub(crate) async fn profile(&mut self, user_id: &str) -> Result<Option<Profile>> {
        let read = |row: &Row| row.json::<Option<Profile>>("profile").map(Option::unwrap_or_default);
        self.optional("SELECT profile FROM users WHERE id = $1", args![user_id], read).await
    }

    pub(crate) async fn set_profile(&mut self, user_id: &str, profile: &Profile) -> Result<()> {
        let sql = "UPDATE users SET profile = $2 WHERE id = $1";
        self.execute(sql, args![user_id, &serde_json::to_string(profile)?]).await.map(drop)
    }

    pub(crate) async fn find_user(&mut self, address: &Address) -> Result<Option<String>> {
        let sql = "SELECT user_id FROM addresses WHERE kind = $1 AND address = $2";
        self.optional(sql, args![&address.kind, &address.address], |row| row.get("user_id")).await
    }

    /// Keeps others from making a user for this address until the commit.
    pub(crate) async fn lock_address(&mut self, Address { kind, address }: &Address) -> Result<()> {
        self.lock_name(&format!("{kind} {address}")).await
    }

    pub(crate) async fn has_user(&mut self, id: &str) -> Result<bool> {
        Ok(self.optional("SELECT id FROM users WHERE id = $1", args![id], |_| Ok(())).await?.is_some())
    }

    pub(crate) async fn addresses_of(&mut self, user_id: &str) -> Result<Vec<Address>> {
        let sql = "SELECT kind, address FROM addresses WHERE user_id = $1 ORDER BY kind, address";
        self.all(sql, args![user_id], |row: &Row| Ok(Address::new(row.get("kind")?, row.get("address")?)))
            .await
    }

    pub(crate) async fn insert_user(&mut self, address: Option<&Address>) -> Result<String> {
        let id = new_id("user");
        self.change("INSERT INTO users (id, created_at) VALUES ($1, $2)", args![&id, self.now]).await?;
        if let Some(address) = address {
            self.insert_address(address, &id).await?;
        }
        Ok(id)
    }

    /// Of two transactions that give a user one address, the second fails and runs again.
    pub(crate) async fn insert_address(&mut self, address: &Address, user_id: &str) -> Result<()> {
        let sql = "INSERT INTO addresses (kind, address, user_id) VALUES ($1, $2, $3)";
        self.execute(sql, args![&address.kind, &address.address, user_id]).await.map(drop)
    }

    /// Takes an address from a user on every channel, so that nothing of theirs reaches its next owner.
    pub(crate) async fn take_address(&mut self, address: &Address, user_id: &str) -> Result<()> {
        let sql = "DELETE FROM addresses WHERE kind = $1 AND address = $2 AND user_id = $3";
        self.execute(sql, args![&address.kind, &address.address, user_id]).await?;
        self.index_user_again(user_id).await?;
        let sql = "UPDATE contacts SET address = NULL, spelling = NULL WHERE address = $1 AND user_id = $2";
        self.execute(sql, args![&address.address, user_id]).await.map(drop)
    }

    /// Makes two users one. Where both remember something under one key, the later value stays.
    pub(crate) async fn merge_users(&mut self, kept: &str, gone: &str) -> Result<()> {
        self.lock_for_removal("users", gone).await?;
        for table in ["addresses", "contacts", "records", "revisions"] {
            self.execute(format!("UPDATE {table} SET user_id = $1 WHERE user_id = $2"), args![kept, gone])
                .await?;
        }
        self.merge_news(kept, gone).await?;
        if let (Some(own), Some(other)) = (self.profile(kept).await?, self.profile(gone).await?) {
            self.set_profile(kept, &own.or(&other)).await?;
        }
        self.execute("UPDATE threads SET user_id = $1 WHERE user_id = $2", args![kept, gone]).await?;
        self.index_user_again(kept).await?;
        // A run in hand is interrupted, or its steps would go on writing to the memory of the user who has gone.
        let sql = "UPDATE runs SET user_id = $1, node = NULL, fence = fence + 1
                   WHERE user_id = $2 AND thread_id IN (SELECT id FROM threads WHERE user_id = $1)";
        if self.execute(sql, args![kept, gone]).await? > 0 {
            self.changes.push(Change::Work);
        }
        self.execute("UPDATE usage SET user_id = $1 WHERE user_id = $2", args![kept, gone]).await?;
        self.merge_audit(kept, gone).await?;
        self.merge_budgets(kept, gone).await?;
        self.merge_records(&RecordScope::user(kept), &RecordScope::user(gone)).await?;
        self.execute("DELETE FROM users WHERE id = $1", args![gone]).await.map(drop)
    }
}
