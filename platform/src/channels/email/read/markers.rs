//! The lines by which mail clients introduce an earlier mail.
//!
//! Shapes count for more than words, so that other languages do as well: a date with an address, or a block of labelled
//! lines. Each test wants more than prose would offer by chance.

/// No client's introduction has a longer line.
const LONGEST_LINE: usize = 400;
const LONGEST_BLOCK: usize = 16;

const WROTE: &[&str] = &[
    "wrote",
    "writes",
    "écrit",
    "schrieb",
    "escribió",
    "escreveu",
    "scritto",
    "schreef",
    "skrev",
    "kirjoitti",
    "napisał",
    "pisze",
    "napsal",
    "napísal",
    "написал",
    "написав",
    "пишет",
    "írta",
    "scris",
    "yazdı",
    "escriure",
    "έγραψε",
    "kirjutas",
    "rašė",
    "rakstīja",
    "menulis",
    "viết",
    "napisao",
    "写道",
    "寫道",
    "書きました",
    "メッセージ",
    "メール",
    "작성",
    "เขียนว่า",
    "כתב",
    "מאת",
    "كتب",
    "लिखा",
];
const FROM: &[&str] = &[
    "from",
    "von",
    "de",
    "da",
    "van",
    "fra",
    "från",
    "frá",
    "od",
    "от",
    "від",
    "lähettäjä",
    "feladó",
    "kimden",
    "de la",
    "από",
    "dari",
    "từ",
    "发件人",
    "寄件者",
    "差出人",
    "送信者",
    "보낸 사람",
    "보낸사람",
    "מאת",
    "من",
    "mittente",
    "expéditeur",
    "absender",
    "จาก",
];
/// Labels that a form or a travel request would not have.
const SENT_OR_SUBJECT: &[&str] = &[
    "sent",
    "gesendet",
    "envoyé",
    "enviado",
    "enviada",
    "enviado el",
    "enviada em",
    "inviato",
    "verzonden",
    "skickat",
    "sendt",
    "wysłano",
    "отправлено",
    "lähetetty",
    "odesláno",
    "发送时间",
    "寄件日期",
    "送信日時",
    "보낸 날짜",
    "subject",
    "betreff",
    "objet",
    "sujet",
    "asunto",
    "assunto",
    "oggetto",
    "onderwerp",
    "ämne",
    "emne",
    "temat",
    "тема",
    "aihe",
    "předmět",
    "tárgy",
    "konu",
    "subiect",
    "θέμα",
    "主题",
    "主旨",
    "件名",
    "제목",
    "נושא",
    "الموضوع",
];
const ORIGINAL: &[&str] = &[
    "origin",
    "ursprüng",
    "ursprung",
    "oorspronkelijk",
    "oprindelig",
    "opprinnelig",
    "alkuperäinen",
    "oryginal",
    "původní",
    "eredeti",
    "исходное",
    "orijinal",
    "reply message",
    "原始",
    "原邮件",
    "元の",
    "원본",
];
const FORWARDED: &[&str] = &[
    "forwarded",
    "weitergeleitet",
    "transféré",
    "réexpédié",
    "reenviado",
    "encaminhada",
    "reencaminhada",
    "inoltrato",
    "doorgestuurd",
    "vidarebefordrat",
    "videresendt",
    "välitetty",
    "przekazana",
    "přeposlaná",
    "пересылаемое",
    "пересланное",
    "转发",
    "轉寄",
    "転送",
    "전달",
];

fn has_any(text: &str, words: &[&str]) -> bool {
    let text = text.to_lowercase();
    words.iter().any(|word| text.contains(word))
}

fn has_address(text: &str) -> bool {
    text.split_once('@').is_some_and(|(before, after)| {
        before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)
    })
}

/// How many of a year, a time of day and a numeric date it has.
fn date_signs(text: &str) -> usize {
    let numbers = || text.split(|character: char| !character.is_ascii_digit() && !":./-".contains(character));
    let parts =
        |number: &str, marks: &[char]| number.split(marks).filter(|part| part.parse::<u16>().is_ok()).count();
    let has_year = text
        .split(|character: char| !character.is_ascii_digit())
        .any(|digits| digits.len() == 4 && ("1990".."2100").contains(&digits));
    let has_time = numbers()
        .any(|number| parts(number, &[':']) >= 2 || (parts(number, &['.', ':']) == 2 && number.len() <= 6));
    [has_year, has_time, numbers().any(|number| parts(number, &['.', '/', '-']) == 3)]
        .into_iter()
        .filter(|sign| *sign)
        .count()
}

pub(super) fn has_date_or_address(text: &str) -> bool {
    date_signs(text) > 0 || has_address(text)
}

pub(super) fn is_quoted(line: &str) -> bool {
    // In a mailbox file, a line that starts with `From ` is escaped so.
    line.trim_start().starts_with('>') && !line.starts_with(">From ")
}

/// Some clients quote with `|`. A table's row also ends with one.
pub(super) fn is_barred(line: &str) -> bool {
    line.trim_end() == "|" || (line.starts_with("| ") && !line.trim_end().ends_with('|'))
}

/// A line of dashes or the like.
pub(super) fn is_rule(line: &str) -> bool {
    line.trim().chars().count() >= 3 && line.trim().chars().all(|character| "-_=*—─ ".contains(character))
}

/// The words of a line such as `--- Original Message ---`.
fn banner(line: &str) -> Option<&str> {
    // Bold text comes between asterisks.
    let (line, marks) = (line.trim().trim_matches('*'), ['-', '_', '=', '—']);
    let words = line.trim_matches(marks).trim();
    (line.len() <= LONGEST_LINE
        && !words.is_empty()
        && line.chars().take(2).chain(line.chars().rev().take(2)).all(|end| marks.contains(&end)))
    .then_some(words)
}

pub(super) fn is_forward_banner(line: &str) -> bool {
    let line = line.trim_start_matches(['>', ' ']).trim_end();
    let words = banner(line).or(line.strip_suffix(':')).filter(|words| words.chars().count() <= 60);
    words.is_some_and(|words| has_any(words, FORWARDED))
}

/// How many lines, from the first of `lines`, say who wrote what follows. `is_before_quote` tells whether `>` follows
/// that many.
pub(super) fn attribution(lines: &[&str], is_before_quote: impl Fn(usize) -> bool) -> Option<usize> {
    let first = lines.first()?;
    let is_part = |line: &&&str| !line.trim().is_empty() && !is_quoted(line) && line.len() <= LONGEST_LINE;
    let available = lines.iter().take(3).take_while(is_part).count();
    let is_whole = |from: usize, to: usize| is_attribution(&lines[from..to].join(" "), is_before_quote(to));
    // A client wraps the line after its date, and never after a full stop. Text just above must not be taken with it.
    let may_wrap = || {
        first.chars().count() >= 30 && date_signs(first) > 0 && !first.trim_end().ends_with(['.', '!', '?'])
    };
    let is_tail = |line: &str| date_signs(line) < 2 || !is_whole_line_start(line);
    (1..=available).find(|count| {
        is_whole(0, *count)
            && (*count == 1 || (may_wrap() && lines[1..*count].iter().all(|line| is_tail(line))))
    })
}

fn is_whole_line_start(line: &str) -> bool {
    line.trim_start().starts_with(|first: char| first.is_alphanumeric())
}

fn is_attribution(text: &str, is_before_quote: bool) -> bool {
    let text = banner(text).map_or(text.trim().to_owned(), |words| format!("{words}:"));
    let text = text.trim_end_matches(['*', '\u{200E}', '\u{200F}', '\u{202C}', ' ']);
    let (has_colon, has_verb) = (text.ends_with([':', '：']), has_any(text, WROTE));
    let (dates, has_address) = (date_signs(text), has_address(text));
    let ends_with_address = text.trim_end_matches([':', '：', ' ']).ends_with('>') && has_address;
    if is_before_quote {
        let is_name_and_verb = has_verb && text.split_whitespace().count() <= 5;
        (has_colon && (is_name_and_verb || (has_verb && (dates > 0 || has_address)) || dates > 1))
            || (ends_with_address && (has_colon || dates > 0))
    } else {
        // All that follows would go, and a person may well write "On 3 May 2026 my doctor wrote:".
        let is_only_sender = text.contains('<') && has_address && text.split_whitespace().count() <= 6;
        let is_enough = dates > 1 || (dates > 0 && has_address) || is_only_sender;
        (has_verb && ((has_colon && is_enough) || (dates > 1 && has_address && text.contains('<'))))
            || (has_colon && dates > 1 && ends_with_address)
    }
}

fn labelled(line: &str) -> Option<(String, &str)> {
    let (label, value) = line.split_once([':', '：']).filter(|_| !is_quoted(line))?;
    let label = label.trim_matches(|character: char| character == '*' || character.is_whitespace());
    let is_label = (1..=24).contains(&label.chars().count())
        && !label.contains(|character: char| character.is_ascii_digit());
    is_label.then(|| {
        (
            label.to_lowercase(),
            value.trim_matches(|character: char| character == '*' || character.is_whitespace()),
        )
    })
}

/// Whether `lines` start with a banner or with a block such as From, Sent, To and Subject. `topic` is the mail's own.
pub(super) fn is_header_block(lines: &[&str], is_after_rule: bool, topic: &str) -> bool {
    let Some(first) = lines.first() else { return false };
    if let Some(words) = banner(first) {
        let rest = lines[1..]
            .iter()
            .take(3)
            .position(|line| !line.trim().is_empty())
            .map(|index| &lines[index + 1..]);
        return (has_any(words, ORIGINAL) && words.chars().count() <= 40)
            || rest.is_some_and(|rest| is_block(rest, true, topic));
    }
    is_block(lines, is_after_rule, topic)
}

fn is_block(lines: &[&str], is_after_rule: bool, topic: &str) -> bool {
    let Some((first_label, first_value)) = lines.first().and_then(|line| labelled(line)) else {
        return false;
    };
    // A long value wraps, and HTML may put a blank line after each.
    let (mut fields, mut unlabelled) = (Vec::new(), 0);
    for line in lines.iter().take(LONGEST_BLOCK) {
        let field = labelled(line).filter(|_| line.len() <= 10 * LONGEST_LINE);
        unlabelled = if field.is_some() { 0 } else { unlabelled + 1 };
        if unlabelled > 1 {
            break;
        }
        fields.extend(field);
    }
    let has_label = |labels: &[&str], within: usize| {
        fields.iter().take(within).any(|(label, _)| labels.contains(&label.as_str()))
    };
    let has_time = fields.iter().take(5).any(|(_, value)| date_signs(value) > 1);
    let repeats_topic = !topic.is_empty() && fields.iter().take(6).any(|(_, value)| value.ends_with(topic));
    // A line of the sender's own that happens to have a colon must not start the block.
    let starts_as_one =
        FROM.contains(&&*first_label) || SENT_OR_SUBJECT.contains(&&*first_label) || is_after_rule;
    let by_words = starts_as_one
        && has_label(FROM, 4)
        && (has_label(SENT_OR_SUBJECT, 6) || (has_time && has_address(first_value)));
    let by_shape =
        fields.len() >= 3 && has_time && repeats_topic && (is_after_rule || has_address(first_value));
    by_words || by_shape
}
