//! Telling somebody else's mail, which the desk has never seen, from history.
//!
//! An unknown author is not enough, since the desk may have written under an address that it does not know as its own.
//! So there must be a second sign.

use mail_parser::{Addr, HeaderValue};

use super::attribution::attribution;
use super::header_block::{author_of_block, is_header_block};
use super::headers::Headers;
use super::markers::{has_address, is_quoted, says};
use super::subject::Subject;
use super::words::BRINGING_IN;

/// Who a mail is between. All is in lower case.
pub(super) struct Parties<'a> {
    own: &'a [String],
    /// Their address and their name.
    sender: Vec<String>,
    /// That of the id which it cites, if it is addressed to the desk and the id is not ours.
    foreign_domain: Option<String>,
    /// It answers no mail of ours, and has a subject of its own or further recipients.
    is_passed_on: bool,
}

fn domain(address: &str) -> &str {
    address.rsplit('@').next().unwrap_or_default()
}

fn is_among(address: &str, own: &[String]) -> bool {
    let untagged = format!("{}@{}", address.split(['+', '@']).next().unwrap_or_default(), domain(address));
    own.contains(&untagged)
}

fn first_address(text: &str) -> Option<&str> {
    let words = text.split(|character: char| !character.is_alphanumeric() && !"@.+-_".contains(character));
    words.map(|word| word.trim_matches('.')).find(|word| has_address(word))
}

impl<'a> Parties<'a> {
    pub(super) fn new(headers: &Headers<'_>, subject: &Subject, own: &'a [String]) -> Self {
        let recipients = ["to", "cc"].into_iter().flat_map(|name| headers.addresses(name));
        let (ours, others): (Vec<_>, Vec<_>) =
            recipients.filter_map(Addr::address).partition(|address| is_among(&address.to_lowercase(), own));
        let last_id = |name| headers.values(name).find_map(HeaderValue::as_text_list)?.last();
        let cited = last_id("in-reply-to").or_else(|| last_id("references"));
        let foreign_domain = cited.map(|id| domain(id).to_lowercase()).filter(|cited| {
            !cited.ends_with("amazonses.com") && !own.iter().any(|address| domain(address) == cited)
        });
        let from = headers.addresses("from").take(1).flat_map(|from| [from.address(), from.name()]);
        Self {
            own,
            sender: from.flatten().filter(|name| !name.is_empty()).map(str::to_lowercase).collect(),
            is_passed_on: foreign_domain.is_some()
                && (!subject.is_reply || (!ours.is_empty() && !others.is_empty())),
            foreign_domain: foreign_domain.filter(|_| !ours.is_empty()),
        }
    }

    /// How many of the first lines hold no history, since the first mail that they quote is somebody else's.
    pub(super) fn unseen_lines(&self, lines: &[&str], topic: &str) -> usize {
        let is_us = |author: &str| first_address(author).is_some_and(|address| is_among(address, self.own));
        let mut authors = (0..lines.len()).filter_map(|index| Some((index, author(&lines[index..], topic)?)));
        let Some((start, author)) = authors.next().filter(|(_, author)| !is_us(author)) else { return 0 };
        let history = authors.find(|(_, author)| is_us(author)).map(|(index, _)| index);
        let address = first_address(&author);
        let is_sender = match address {
            Some(address) => self.sender.iter().any(|name| name == address),
            None => self.sender.iter().any(|name| author.contains(name)),
        };
        let is_cited = (address.zip(self.foreign_domain.as_ref()))
            .is_some_and(|(address, cited)| format!(".{cited}").ends_with(&format!(".{}", domain(address))));
        let is_pointed_at = || address.is_some() && says(&lines[..start].join("\n"), BRINGING_IN);
        let is_unseen =
            self.is_passed_on || (!is_sender && (history.is_some() || is_cited || is_pointed_at()));
        if is_unseen { history.unwrap_or(lines.len()) } else { 0 }
    }
}

/// If `lines` start by introducing a mail: the words that name its author, in lower case.
fn author(lines: &[&str], topic: &str) -> Option<String> {
    let is_before_quote = |count: usize| {
        lines[count..].iter().take(4).find(|line| !line.trim().is_empty()).is_some_and(|line| is_quoted(line))
    };
    // Apple Mail quotes its own attribution.
    let quoted = lines[0]
        .strip_prefix('>')
        .map(str::trim_start)
        .filter(|line| attribution(&[line], |_| true).is_some());
    let words = match (quoted, attribution(lines, is_before_quote)) {
        (Some(line), _) => line.to_owned(),
        (_, Some(count)) => lines[..count].join(" "),
        _ => is_header_block(lines, false, topic).then(|| author_of_block(lines))?,
    };
    Some(words.to_lowercase())
}
