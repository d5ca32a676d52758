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
    // A sender's address can hold a space of Unicode's, which would pass for the end of a value.
    let is_odd_space = |character: char| character.is_whitespace() && !character.is_ascii();
    let as_written = headers.values("authentication-results").next().and_then(|value| value.as_text());
    let is_plain = as_written.is_some_and(|text| !text.contains(is_odd_space));
    let Some(header) = without_comments(&header).filter(|_| is_plain) else { return false };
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
/// `None` if it is in doubt where one ends, as when a server copies a quoted address into a comment.
fn without_comments(header: &str) -> Option<String> {
    let (mut kept, mut depth, mut is_quoted, mut characters) =
        (String::new(), 0_usize, false, header.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => kept.extend(characters.next().filter(|_| depth == 0).map(|_| '_')),
            '"' if depth > 0 => return None,
            '"' => is_quoted = !is_quoted,
            '(' if !is_quoted => depth += 1,
            ')' if !is_quoted => {
                depth = depth.checked_sub(1)?;
                kept.push(' ');
            }
            _ if depth > 0 => {}
            ' ' | ';' | '=' if is_quoted => kept.push('_'),
            _ => kept.push(character),
        }
    }
    (depth == 0 && !is_quoted).then_some(kept)
}
