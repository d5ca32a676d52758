//! Only the `-- ` line and clients' stock footers are safe to cut at. A closing with a name may hold the request.

use super::markers::is_rule;

const LONGEST_SIGNATURE: usize = 15;
const LONGEST_FOOTER: usize = 9;

const FOOTER_VERBS: &[&str] = &[
    "sent from",
    "sent via",
    "sent with",
    "sent using",
    "get outlook",
    "gesendet",
    "envoyé",
    "obtenir outlook",
    "télécharger outlook",
    "enviado",
    "obter o outlook",
    "obtener outlook",
    "inviato",
    "verzonden",
    "verstuurd",
    "skickat",
    "sendt",
    "lähetetty",
    "wysłane",
    "odesláno",
    "отправлено",
    "надіслано",
    "küldve",
    "gönderildi",
    "trimis",
    "发自",
    "從我的",
    "から送信",
    "에서 보냄",
    "נשלח",
    "outlook für",
    "outlook voor",
];
const DEVICES: &[&str] = &[
    "iphone",
    "ipad",
    "android",
    "ios",
    "galaxy",
    "samsung",
    "blackberry",
    "huawei",
    "xperia",
    "pixel",
    "windows",
    "outlook",
    "yahoo",
    "gmail",
    "proton",
    "aol",
    "smartphone",
    "mobile",
    "phone",
    "tablet",
    "mailbox",
    "sparrow",
    "手机",
];

pub(super) fn without_signature(text: &str) -> String {
    let mut lines: Vec<_> = text.lines().collect();
    let nearest = lines.len().saturating_sub(2 * LONGEST_SIGNATURE);
    if let Some(start) = (nearest..lines.len()).find(|index| starts_signature(&lines[*index..])) {
        lines.truncate(start);
    }
    while lines.pop_if(|line| line.trim().is_empty() || is_rule(line) || is_footer(line)).is_some() {}
    lines.join("\n").trim().to_owned()
}

fn starts_signature(lines: &[&str]) -> bool {
    let [first, rest @ ..] = lines else { return false };
    let rest: Vec<_> = rest.iter().map(|line| line.trim()).filter(|line| !line.is_empty()).collect();
    let is_afterthought = |line: &&str| {
        let start = line.split([' ', ':']).next().unwrap_or_default().replace('.', "").to_lowercase();
        line.ends_with(['?', '？']) || matches!(&*start, "ps" | "pps")
    };
    // Some servers strip the space, and people also use two dashes to part their own thoughts.
    let is_sentence = |line: &&str| line.split_whitespace().count() >= 6 && line.ends_with(['.', '!']);
    let is_marked =
        matches!(*first, "-- " | "--\u{A0}") || (*first == "--" && !rest.first().is_some_and(is_sentence));
    is_marked && rest.len() <= LONGEST_SIGNATURE && !rest.iter().any(is_afterthought)
}

fn is_footer(line: &str) -> bool {
    if line.len() > 200 {
        return false;
    }
    let line = line.trim().to_lowercase();
    // Without the link that may follow it.
    let words = line.split(['<', '(']).next().unwrap_or_default().trim().trim_end_matches('.');
    let is_at_an_end = |verb: &&str| words.starts_with(verb) || words.ends_with(verb);
    let is_one_clause =
        words.split_whitespace().count() <= LONGEST_FOOTER && !words.contains([',', '?', '!', ':', ';']);
    is_one_clause
        && FOOTER_VERBS.iter().any(is_at_an_end)
        && DEVICES.iter().any(|device| words.contains(device))
}
