//! Telling mail that no person wrote, and bounces of our own.

use super::address::{bare, message_id, stored_id, token_in};
use super::read::{Headers, Mail};
use super::robot_subjects::{has_robots_subject, is_tagged_as_spam};
use crate::store::{Fault, SendError};

const DAEMONS: &[&str] = &["mailerdaemon", "maildaemon", "postmaster"];
const NO_REPLY: &[&str] = &[
    "noreply",
    "donotreply",
    "dontreply",
    "noresponder",
    "naoresponda",
    "naoresponder",
    "nepasrepondre",
    "keineantwort",
    "nichtantworten",
    "nietbeantwoorden",
    "nietantwoorden",
    "nonrispondere",
    "nocontestar",
    "svarainte",
    "ikkesvar",
    "nieodpowiadaj",
];
const AUTOMATIC_HEADERS: &[&str] = &[
    "x-autoreply",
    "x-autorespond",
    "x-autoresponder",
    "x-autoreply-from",
    "x-failed-recipients",
    "x-ms-exchange-message-is-ndr",
];
const DELAY_WORDS: &[&str] = &["delay", "warning", "still being retried", "not yet been delivered"];
const DELAY_PHRASES: &[&str] =
    &["will be retried", "will retry", "not yet been delivered", "warning only", "warning message only"];
const ACTIONS: &[&str] = &["failed", "delayed", "delivered", "relayed", "expanded"];
const LIST_HEADERS: &[&str] = &[
    "list-id",
    "list-unsubscribe",
    "list-subscribe",
    "list-post",
    "list-help",
    "list-owner",
    "list-archive",
    "mailing-list",
];
const LONGEST_DIAGNOSIS: usize = 300;

/// Up to any tag.
fn local_part(address: &str) -> &str {
    address.split(['@', '+']).next().unwrap_or_default()
}

/// `value` is a header's, in lower case.
fn names_daemon(value: &str) -> bool {
    let address = if value.contains('<') { bare(value) } else { value.split('(').next().unwrap_or_default() };
    DAEMONS.contains(&&*local_part(address).replace(|character: char| !character.is_alphabetic(), ""))
}

fn is_daemon(headers: &Headers<'_>) -> bool {
    headers.get("from").is_some_and(|from| names_daemon(&from))
}

fn is_null(path: &str) -> bool {
    path.replace(' ', "") == "<>"
}

/// As in `shop-no-reply` and `shopnoreply`, but not in `bruno.reply`.
fn takes_no_replies(local: &str) -> bool {
    let words: Vec<_> = local.split(|character: char| !character.is_alphabetic()).collect();
    (0..words.len()).any(|start| {
        let rest = words[start..].concat();
        NO_REPLY.iter().any(|name| rest.starts_with(name) || words[start].contains(name))
    })
}

/// As in `bounces` and `bounce-123`, but not in `bounce-house`.
fn takes_bounces(local: &str) -> bool {
    let rest = local.strip_prefix("bounces").or(local.strip_prefix("bounce"));
    rest.is_some_and(|rest| {
        rest.is_empty() || (rest.starts_with(['-', '_', '.']) && rest.contains(char::is_numeric))
    })
}

/// Of one field in Microsoft's report.
fn is_spam_verdict(field: &str) -> bool {
    match field.trim().split_once(':') {
        Some(("sfv", verdict)) => ["spm", "sks", "skb"].contains(&verdict),
        Some(("scl", level)) => level.parse::<i8>().is_ok_and(|level| level >= 5),
        _ => false,
    }
}

fn starts_with_one_of(headers: &Headers<'_>, name: &'static str, words: &[&str]) -> bool {
    headers
        .get(name)
        .is_some_and(|value| words.contains(&value.split([' ', ';', '(', ',']).next().unwrap_or_default()))
}

/// What holds even for a mail that a web form has written for `sender`.
pub(super) fn why_unwelcome(mail: &Mail<'_>, sender: &str) -> Option<&'static str> {
    let headers = &mail.headers;
    let (local, is_one_of) =
        (local_part(sender), |name, words: &[&str]| starts_with_one_of(headers, name, words));
    let is_spam = ["x-spam-flag", "x-spam-status", "x-spam", "x-mailgun-sflag"]
        .iter()
        .any(|name| is_one_of(name, &["yes", "true"]))
        || ["x-ses-spam-verdict", "x-ses-virus-verdict"].iter().any(|name| is_one_of(name, &["fail"]))
        || is_one_of("x-ms-exchange-organization-scl", &["5", "6", "7", "8", "9"])
        || headers
            .get("x-forefront-antispam-report")
            .is_some_and(|report| report.split(';').any(is_spam_verdict))
        || is_tagged_as_spam(&mail.subject);
    let reasons = [
        (
            local.starts_with("owner-") || local.ends_with("-request") || local.ends_with("-bounces"),
            "it comes from a list",
        ),
        (
            takes_no_replies(local) || takes_bounces(local) || names_daemon(sender),
            "its sender takes no replies",
        ),
        (is_spam, "it is flagged as spam"),
    ];
    reasons.into_iter().find(|(applies, _)| *applies).map(|(_, reason)| reason)
}

/// Why the mail must get no answer, if so. `is_group` excuses the headers that a group address adds to all its mail.
pub(super) fn why_automatic(mail: &Mail<'_>, is_group: bool) -> Option<&'static str> {
    let headers = &mail.headers;
    let is_one_of = |name, words: &[&str]| starts_with_one_of(headers, name, words);
    let has_list_header = LIST_HEADERS.iter().any(|name| headers.has(name));
    // Exchange also sets the first on a person's mail that a rule has passed on.
    let is_from_rule =
        headers.has("x-ms-exchange-inbox-rules-loop") && headers.has("x-auto-response-suppress");
    let reasons = [
        (
            is_one_of("content-type", &["multipart/report"]) || is_daemon(headers),
            "it is a bounce or a receipt",
        ),
        (headers.get("return-path").is_some_and(|path| is_null(&path)), "it has a null return path"),
        (
            headers.all("auto-submitted").any(|value| !first_word(&value).eq_ignore_ascii_case("no")),
            "it is marked as automatic",
        ),
        (
            AUTOMATIC_HEADERS.iter().any(|name| headers.has(name) && !is_one_of(name, &["no", "false"])),
            "it is marked as automatic",
        ),
        (
            is_one_of("precedence", &["auto_reply", "junk"]) || is_one_of("x-precedence", &["auto_reply"]),
            "it is marked as automatic",
        ),
        (is_one_of("x-apple-action", &["vacation"]) || is_from_rule, "it is an absence notice"),
        (has_robots_subject(mail), "its subject is that of an absence notice, a bounce or a receipt"),
        (mail.is_calendar_reply, "it is a calendar's answer to an invitation"),
        (
            !is_group && (has_list_header || is_one_of("precedence", &["bulk", "list"])),
            "it comes from a list",
        ),
    ];
    reasons.into_iter().find(|(applies, _)| *applies).map(|(_, reason)| reason)
}

/// Past any comment in brackets.
fn first_word(value: &str) -> &str {
    let value = value
        .strip_prefix('(')
        .and_then(|commented| commented.split_once(')'))
        .map_or(value, |(_, rest)| rest);
    value.trim_start().split([' ', ';', '(']).next().unwrap_or_default()
}

/// If the mail says for good that one of ours did not arrive: that one's stored id, and why.
pub(super) fn bounce(mail: &Mail<'_>) -> Option<(String, SendError)> {
    let headers = &mail.headers;
    let kind = headers.get("content-type").unwrap_or_default();
    let is_bounce =
        kind.contains("delivery-status") || is_daemon(headers) || headers.has("x-failed-recipients");
    let is_other_report = kind.contains("disposition-notification") || kind.contains("feedback-report");
    // Whoever was shown our mail knows its id, but cannot send with a server's return path from an ordinary account.
    let is_from_account =
        headers.get("return-path").is_some_and(|path| path.contains('@') && !names_daemon(&path));
    if !is_bounce || is_other_report || is_from_account {
        return None;
    }
    let field = |name: &'static str| {
        let fields = mail.whole_text.lines().filter_map(|line| line.split_once(':'));
        fields
            .filter(move |(label, _)| label.trim_matches(['>', ' ']).eq_ignore_ascii_case(name))
            .map(|(_, value)| value.trim())
    };
    let lower = mail.whole_text.to_ascii_lowercase();
    let has_code =
        |line: &&str| line.split([' ', '-']).any(|word| word.len() == 3 && ("500".."560").contains(&word));
    let coded_line = mail.whole_text.lines().find(has_code);
    // Our own subject and text may follow the server's, with any words in them.
    let heading = mail.subject.line.split(':').next().unwrap_or_default().to_lowercase();
    let explanation = lower.split("message-id:").next().unwrap_or_default();
    let is_delay = DELAY_WORDS.iter().any(|word| heading.contains(word))
        || DELAY_PHRASES.iter().any(|phrase| explanation.contains(phrase));
    let actions: Vec<_> = field("action")
        .map(|action| first_word(action).to_lowercase())
        .filter(|action| ACTIONS.contains(&&**action))
        .collect();
    let has_failed = match actions.is_empty() {
        // A postmaster may be a person, who simply answers.
        true => !is_delay && (!mail.subject.is_reply || coded_line.is_some()),
        false => actions.iter().any(|action| action == "failed"),
    };
    // The returned headers also cite earlier mails of ours, which did arrive. The id may be on a line of its own.
    let returned = lower.match_indices("message-id:").take(20).filter_map(|(start, _)| {
        let rest = &mail.whole_text[start..];
        Some(rest[..rest.floor_char_boundary(400)].split_once('<')?.1.split_once('>')?.0.to_owned())
    });
    let mut ids = returned
        .chain(headers.all("in-reply-to").map(|id| bare(&id).to_owned()))
        .filter_map(|id| message_id(&id));
    let id = ids.find(|id| token_in(id).is_some() || stored_id(id) != id).filter(|_| has_failed)?;
    let diagnosis = field("diagnostic-code").next().or(coded_line).unwrap_or(&mail.subject.line);
    let diagnosis: String = diagnosis.trim().trim_end_matches('.').chars().take(LONGEST_DIAGNOSIS).collect();
    Some((
        stored_id(&id).to_owned(),
        SendError::new(Fault::Undeliverable, format!("it bounced: {diagnosis}")),
    ))
}
