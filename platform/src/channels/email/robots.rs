//! Telling mail that no person wrote, and bounces of our own.

use super::address::{bare, message_id, stored_id, token_in};
use super::read::{Headers, Mail};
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
];
const AUTOMATIC_HEADERS: &[&str] = &[
    "x-autoreply",
    "x-autorespond",
    "x-autoresponder",
    "x-autoreply-from",
    "x-failed-recipients",
    "x-ms-exchange-message-is-ndr",
];
/// What clients themselves put before a colon. A person may well begin with "Out of office" and no colon.
const ABSENCE_PREFIXES: &[&str] = &[
    "auto reply",
    "auto-reply",
    "autoreply",
    "automatic reply",
    "auto response",
    "auto-response",
    "autoresponse",
    "out of office",
    "out of office autoreply",
    "out of the office",
    "automatische antwort",
    "abwesenheitsnotiz",
    "abwesend",
    "réponse automatique",
    "respuesta automática",
    "resposta automática",
    "risposta automatica",
    "automatisch antwoord",
    "automatiskt svar",
    "autosvar",
    "automatisk svar",
    "automaattinen vastaus",
    "automatyczna odpowiedź",
    "odpowiedź automatyczna",
    "automatická odpověď",
    "automatikus válasz",
    "otomatik yanıt",
    "автоматический ответ",
    "автоответ",
    "自动回复",
    "自动答复",
    "自動回覆",
    "自動応答",
    "自動返信",
    "자동 회신",
];
const DELAY_WORDS: &[&str] = &["delay", "warning", "still being retried", "not yet been delivered"];
const LONGEST_DIAGNOSIS: usize = 300;

/// The local part with only its letters, up to any tag.
fn letters(address: &str) -> String {
    address
        .split(['@', '+'])
        .next()
        .unwrap_or_default()
        .to_lowercase()
        .replace(|character: char| !character.is_alphabetic(), "")
}

fn is_daemon(headers: &Headers<'_>) -> bool {
    headers
        .get("from")
        .is_some_and(|from| DAEMONS.contains(&&*letters(bare(from.split('(').next().unwrap_or_default()))))
}

/// Why the mail must get no answer, if so. `is_group` excuses the headers that a group address adds to all its mail.
pub(super) fn why_automatic(mail: &Mail<'_>, sender: &str, is_group: bool) -> Option<&'static str> {
    let headers = &mail.headers;
    let word = |name| {
        headers.get(name).map(|value| value.split([' ', ';', '(', ',']).next().unwrap_or_default().to_owned())
    };
    let is_one_of = |name, words: &[&str]| word(name).is_some_and(|word| words.contains(&&*word));
    let local = sender.split('@').next().unwrap_or_default();
    let prefix = mail.subject.line.split_once([':', '：']).map(|(prefix, _)| prefix.trim().to_lowercase());
    let has_list_header = ["list-id", "list-unsubscribe", "list-post", "list-help", "mailing-list"]
        .iter()
        .any(|name| headers.has(name));
    let is_spam = ["x-spam-flag", "x-spam-status", "x-spam", "x-mailgun-sflag"]
        .iter()
        .any(|name| is_one_of(name, &["yes", "true"]))
        || ["x-ses-spam-verdict", "x-ses-virus-verdict"].iter().any(|name| is_one_of(name, &["fail"]))
        || is_one_of("x-ms-exchange-organization-scl", &["5", "6", "7", "8", "9"]);
    // Exchange also sets the first on a person's mail that a rule has passed on.
    let is_from_rule =
        headers.has("x-ms-exchange-inbox-rules-loop") && headers.has("x-auto-response-suppress");
    let reasons = [
        (
            is_one_of("content-type", &["multipart/report"]) || is_daemon(headers),
            "it is a bounce or a receipt",
        ),
        (
            headers.get("return-path").is_some_and(|path| path.replace(' ', "") == "<>"),
            "it has a null return path",
        ),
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
        (prefix.is_some_and(|prefix| ABSENCE_PREFIXES.contains(&&*prefix)), "it is an absence notice"),
        (
            !is_group && (has_list_header || is_one_of("precedence", &["bulk", "list"])),
            "it comes from a list",
        ),
        (
            local.starts_with("owner-") || local.ends_with("-request") || local.ends_with("-bounces"),
            "it comes from a list",
        ),
        (NO_REPLY.iter().any(|name| letters(sender).contains(name)), "its sender takes no replies"),
        (is_spam, "it is flagged as spam"),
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
    let is_report = headers.get("content-type").is_some_and(|kind| kind.contains("delivery-status"));
    if !is_report && !is_daemon(headers) && !headers.has("x-failed-recipients") {
        return None;
    }
    let field = |name: &'static str| {
        let fields = mail.whole_text.lines().filter_map(|line| line.split_once(':'));
        fields
            .filter(move |(label, _)| label.trim_matches(['>', ' ']).eq_ignore_ascii_case(name))
            .map(|(_, value)| value.trim())
    };
    let has_failed = match field("action").next() {
        Some(_) => field("action").any(|action| action.to_lowercase().starts_with("failed")),
        None => !DELAY_WORDS.iter().any(|word| mail.subject.line.to_lowercase().contains(word)),
    };
    // The returned headers also cite earlier mails of ours, which did arrive. The id may be on a line of its own.
    let lower = mail.whole_text.to_ascii_lowercase();
    let returned = lower.match_indices("message-id:").take(20).filter_map(|(start, _)| {
        let rest = &mail.whole_text[start..];
        Some(rest[..rest.floor_char_boundary(400)].split_once('<')?.1.split_once('>')?.0.to_owned())
    });
    let mut ids = returned
        .chain(headers.all("in-reply-to").map(|id| bare(&id).to_owned()))
        .filter_map(|id| message_id(&id));
    let id = ids.find(|id| token_in(id).is_some() || stored_id(id) != id).filter(|_| has_failed)?;
    let has_code =
        |line: &&str| line.split([' ', '-']).any(|word| word.len() == 3 && ("500".."560").contains(&word));
    let diagnosis = field("diagnostic-code")
        .next()
        .or(mail.whole_text.lines().find(has_code))
        .unwrap_or(&mail.subject.line);
    let diagnosis: String = diagnosis.trim().trim_end_matches('.').chars().take(LONGEST_DIAGNOSIS).collect();
    Some((
        stored_id(&id).to_owned(),
        SendError::new(Fault::Undeliverable, format!("it bounced: {diagnosis}")),
    ))
}
