use std::ops::Range;
use std::sync::Arc;

use super::escapes::Reading;
use crate::config::Live;

/// Removes the configuration's secrets from text that is logged, stored as an error or told to a model.
#[derive(Clone, Default)]
pub(crate) struct Redactor {
    secrets: Arc<[String]>,
    later: Live<Vec<String>>,
}

/// Anything shorter is a placeholder, such as a local model's key, and would blot out ordinary words.
const SHORTEST_SECRET: usize = 6;
/// The text itself and three layers of escapes, such as a URL in JSON in a line of the log.
const MOST_READINGS: usize = 4;

impl Redactor {
    pub(crate) fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        Self::default().with(secrets)
    }

    pub(crate) fn with<'a>(&self, more: impl IntoIterator<Item = &'a str>) -> Self {
        let more = more.into_iter().flat_map(|secret| [secret, without_scheme(secret)]);
        let more = more.filter(|secret| secret.len() >= SHORTEST_SECRET).flat_map(spellings);
        let mut secrets: Vec<_> = more
            .filter(|secret| secret.len() >= SHORTEST_SECRET)
            .chain(self.secrets.iter().cloned())
            .collect();
        secrets.sort();
        secrets.dedup();
        Self { secrets: secrets.into(), later: self.later.clone() }
    }

    /// It also removes whatever another that shares `later` is [taught](Self::teach).
    pub(crate) fn sharing(self, later: &Live<Vec<String>>) -> Self {
        Self { later: later.clone(), ..self }
    }

    pub(crate) fn teach(&self, other: &Self) {
        let is_new = |secret: &&String| !self.secrets.contains(secret) && !self.later.contains(secret);
        self.later.replace(self.later.iter().chain(other.secrets.iter().filter(is_new)).cloned().collect());
    }

    /// Each service escapes other characters, so the text is unescaped rather than every spelling foreseen.
    pub(crate) fn redact(&self, text: &str) -> String {
        let mut found: Vec<Range<usize>> = Vec::new();
        for reading in readings(text) {
            for secret in self.secrets.iter().chain(self.later.iter()) {
                let starts = reading.text.match_indices(secret.as_str()).map(|(start, _)| start);
                found.extend(starts.map(|start| reading.origin(start)..reading.origin(start + secret.len())));
            }
        }
        found.sort_by_key(|range| range.start);
        let (mut redacted, mut done) = (String::with_capacity(text.len()), 0);
        for Range { start, end } in found {
            // One secret may overlap another.
            if let Some(before) = text.get(done..start) {
                redacted.extend([before, "[redacted]"]);
            }
            done = done.max(end);
        }
        redacted + text.get(done..).unwrap_or_default()
    }
}

fn readings(text: &str) -> impl Iterator<Item = Reading<'_>> {
    std::iter::successors(Some(Reading::of(text)), Reading::unescaped).take(MOST_READINGS)
}

/// A secret may itself look escaped. Logs write text fields in Rust's way, and forms write a space as `+`.
fn spellings(secret: &str) -> impl Iterator<Item = String> {
    let own = [secret.escape_debug().to_string(), secret.replace(' ', "+")];
    readings(secret).map(|reading| reading.text.into_owned()).chain(own)
}

/// A service that is given `Bearer x` speaks of `x`.
fn without_scheme(secret: &str) -> &str {
    let is_scheme =
        |word: &str| ["bearer", "basic", "token"].iter().any(|scheme| word.eq_ignore_ascii_case(scheme));
    secret.split_once(' ').filter(|(word, _)| is_scheme(word)).map_or(secret, |(_, token)| token.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_comes_later_is_removed_by_all_that_share_the_list() {
        let later = Live::default();
        let early = Redactor::new(["first-secret"]).sharing(&later).with(["a-token"]);

        for secret in ["second-secret", "third-secret"] {
            Redactor::default().sharing(&later).teach(&Redactor::new([secret]));
        }

        assert_eq!(
            early.redact("first-secret second-secret third-secret"),
            "[redacted] [redacted] [redacted]"
        );
    }
}
