use std::sync::Arc;

/// Removes the configuration's secrets from text that is logged, stored as an error or told to a model.
#[derive(Clone, Default)]
pub(crate) struct Redactor {
    secrets: Arc<[String]>,
}

/// Anything shorter is a placeholder, such as a local model's key, and would blot out ordinary words.
const SHORTEST_SECRET: usize = 6;

impl Redactor {
    pub(crate) fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let mut secrets: Vec<String> = secrets
            .into_iter()
            .filter(|secret| secret.len() >= SHORTEST_SECRET)
            // Logs write text fields escaped.
            .flat_map(|secret| [secret.to_owned(), secret.escape_debug().to_string()])
            .collect();
        // One secret may contain another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.dedup();
        Self { secrets: secrets.into() }
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
    }
}
