//! Addresses, and the tokens that our own addresses and ids carry.

use crate::runtime::channel::{Person, THREAD_TOKEN_LENGTH};

/// With ASCII in lower case: by Unicode's rules the Kelvin sign would be a `k`, and one person could pass for another.
/// Quoted local parts and address literals are refused, so an address is safe in a header and a command.
pub(super) fn canonical(address: &str) -> Option<String> {
    let is_unsafe = |character: char| {
        character.is_control() || character.is_whitespace() || "\"<>[](),;:\\".contains(character)
    };
    (address.len() <= 254 && !address.contains(is_unsafe) && address.parse::<lettre::Address>().is_ok())
        .then(|| address.to_ascii_lowercase())
}

pub(super) fn person_at(address: &str) -> Option<Person> {
    let address = address.trim();
    Some(Person {
        address: Some(canonical(address)?),
        spelling: Some(address.to_owned()),
        ..Person::default()
    })
}

/// From `Name <address>` too.
pub(super) fn bare(text: &str) -> &str {
    text.rsplit_once('<').map_or(text, |(_, address)| address).trim().trim_end_matches('>')
}

pub(super) fn domain(address: &str) -> &str {
    address.rsplit_once('@').map_or(address, |(_, domain)| domain)
}

/// In lower case, without what follows a `+`.
pub(super) fn untagged(address: &str) -> String {
    format!("{}@{}", address.split(['+', '@']).next().unwrap_or_default(), domain(address)).to_lowercase()
}

/// Whether `address` is `own`, or `own` with a further tag.
pub(super) fn leads_to(address: &str, own: &str) -> bool {
    let (address, own) = (address.to_lowercase(), own.to_lowercase());
    let tag = own.rsplit_once('@').and_then(|(local, _)| address.strip_prefix(local));
    domain(&address) == domain(&own) && tag.is_some_and(|tag| tag.starts_with(['+', '@']))
}

/// The token at the end of the local part of `desk+token@..` or of one of our ids.
pub(super) fn token_in(address: &str) -> Option<String> {
    let token = address.rsplit_once('@')?.0.rsplit(['+', '.']).next()?;
    (token.len() == THREAD_TOKEN_LENGTH && token.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then(|| token.to_lowercase())
}

/// A `Message-ID` without its brackets, if it is safe to repeat in a header.
pub(super) fn message_id(id: &str) -> Option<String> {
    let is_plain = id.bytes().all(|byte| byte.is_ascii_graphic() && !b"<>".contains(&byte));
    (is_plain && (1..=250).contains(&id.len())).then(|| id.to_owned())
}

/// The id under which a mail of ours is stored. Amazon SES replaces the `Message-ID`, and tells only its local part.
pub(super) fn stored_id(id: &str) -> &str {
    id.split_once('@').filter(|(_, domain)| domain.ends_with("amazonses.com")).map_or(id, |(local, _)| local)
}
