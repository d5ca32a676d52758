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

    /// Those of one kind: `phone`, `email`, or `app` for the chat route's `user`.
    pub fn addresses<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a str> {
        self.addresses.iter().filter(move |found| found.kind == kind).map(|found| found.address.as_str())
    }
}
