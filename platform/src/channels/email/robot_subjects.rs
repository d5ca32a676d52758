//! The subjects that robots and spam filters write.

use super::read::{Mail, Subject};

/// What clients themselves put before a colon.
const ABSENCE_PREFIXES: &[&str] = &[
    "auto reply",
    "auto-reply",
    "autoreply",
    "automatic reply",
    "auto response",
    "auto-response",
    "autoresponse",
    "out of office autoreply",
    "automatische antwort",
    "abwesenheitsnotiz",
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
/// A person may begin with these too, so they need a second sign.
const DOUBTFUL_PREFIXES: &[&str] = &[
    "out of office",
    "out of the office",
    "ooo",
    "abwesend",
    "auto",
    "undeliverable",
    "undelivered",
    "unzustellbar",
    "non remis",
    "onbestelbaar",
    "non recapitabile",
    "delivered",
    "read",
    "not read",
    "gelesen",
    "nicht gelesen",
    "lu",
    "leído",
    "letto",
    "gelezen",
];
const GATEWAY_TAGS: &[&str] =
    &["external", "extern", "externe", "externo", "ext", "external email", "caution"];
const SPAM_TAGS: &[&str] = &["spam", "possible spam", "suspected spam", "junk"];

/// The words of a first tag such as `[external]`, `***spam***` or `external:`, and the rest.
fn split_tag(line: &str) -> Option<(&str, &str)> {
    let (tag, rest) = match line.strip_prefix(['[', '(', '{', '*']) {
        Some(opened) => opened.trim_start_matches('*').split_once([']', ')', '}', '*'])?,
        None => line.split_once(':').filter(|(tag, _)| GATEWAY_TAGS.contains(&tag.trim()))?,
    };
    Some((tag.trim(), rest.trim_start_matches('*').trim_start_matches([':', ' '])))
}

/// Only in front: behind `Re:`, it was our own mail that was taken for spam.
pub(super) fn is_tagged_as_spam(subject: &Subject) -> bool {
    let line = subject.line.to_lowercase();
    std::iter::successors(split_tag(&line), |(_, rest)| split_tag(rest))
        .any(|(tag, _)| SPAM_TAGS.contains(&tag))
}

pub(super) fn has_robots_subject(mail: &Mail<'_>) -> bool {
    let line = mail.subject.line.to_lowercase();
    let line =
        std::iter::successors(Some(&*line), |line| Some(split_tag(line)?.1)).last().unwrap_or_default();
    let Some((prefix, rest)) = line.split_once([':', '：']) else { return false };
    let (prefix, repeats_subject) = match prefix.trim().strip_suffix(" re") {
        Some(prefix) => (prefix.trim_end_matches([' ', '-']), true),
        None => (prefix.trim(), Subject::new(rest).is_reply),
    };
    // A person who answers leaves `Re:` in front, or else has something to ask.
    let is_prompted = ["in-reply-to", "references", "x-auto-response-suppress"]
        .into_iter()
        .any(|name| mail.headers.has(name));
    ABSENCE_PREFIXES.contains(&prefix)
        || (DOUBTFUL_PREFIXES.contains(&prefix)
            && (repeats_subject || (is_prompted && !rest.contains(['?', '？']))))
}
