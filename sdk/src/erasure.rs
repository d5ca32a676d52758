use schemars::JsonSchema;
use serde::Deserialize;

/// Whom [`App::on_erasure`](crate::App::on_erasure) is called for.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ErasedUser {
    id: String,
    addresses: Vec<Address>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
struct Address {
    kind: String,
    address: String,
}

impl ErasedUser {
    /// As [`Step::user_id`](crate::Step::user_id) gave it.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Their phone numbers, each with its `+`.
    pub fn phones(&self) -> impl Iterator<Item = &str> {
        self.addresses("phone")
    }

    /// Their mail addresses.
    pub fn emails(&self) -> impl Iterator<Item = &str> {
        self.addresses("email")
    }

    /// Your own ids for them, as the chat route's `user` gave them.
    pub fn app_ids(&self) -> impl Iterator<Item = &str> {
        self.addresses("app")
    }

    fn addresses(&self, kind: &'static str) -> impl Iterator<Item = &str> {
        self.addresses.iter().filter(move |found| found.kind == kind).map(|found| found.address.as_str())
    }
}
