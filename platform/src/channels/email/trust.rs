//! Whether the receiving server vouches for a mail's sender.
//!
//! Anybody can write an `Authentication-Results` header, so only the topmost counts, and only if it bears the
//! configured name.

use super::address::domain;
use super::read::Headers;

/// Its headers bear no name.
const MICROSOFT: &str = "microsoft-365";

pub(super) fn is_verified(headers: &Headers<'_>, trusted: Option<&str>, sender: &str) -> bool {
    let Some((trusted, header)) = trusted.zip(headers.get("authentication-results")) else { return false };
    let header = without_comments(&header);
    let results: Vec<Vec<_>> = header.split(';').map(|result| result.split_whitespace().collect()).collect();
    let first = results.first().and_then(|result| result.first()).copied().unwrap_or_default();
    if !(if trusted == MICROSOFT { first.starts_with("spf=") } else { first.eq_ignore_ascii_case(trusted) }) {
        return false;
    }
    let from = domain(sender);
    let vouches = |verdict: &str, properties: &[&str]| {
        let words = results.iter().filter(|result| result.first() == Some(&verdict)).flatten();
        let mut domains = words
            .filter_map(|word| word.split_once('='))
            .filter(|(name, _)| properties.contains(name))
            .map(|(_, value)| domain(value));
        domains.any(|vouched| {
            vouched == from || (vouched.contains('.') && from.ends_with(&format!(".{vouched}")))
        })
    };
    let has_failed = results.iter().any(|result| result.first() == Some(&"dmarc=fail"));
    !has_failed
        && (vouches("dmarc=pass", &["header.from"])
            || vouches("dkim=pass", &["header.d", "header.i"])
            || vouches("spf=pass", &["smtp.mailfrom"]))
}

/// The sender chooses some of what comments and quoted strings hold, and could pose as a result there.
fn without_comments(header: &str) -> String {
    let (mut kept, mut depth, mut is_quoted, mut characters) =
        (String::new(), 0_usize, false, header.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '"' if depth == 0 => is_quoted = !is_quoted,
            '(' if !is_quoted => depth += 1,
            ')' if !is_quoted => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            ' ' | ';' | '=' if is_quoted => kept.push('_'),
            _ => kept.push(character),
        }
    }
    kept
}
