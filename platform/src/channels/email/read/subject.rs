const LONGEST: usize = 300;

const REPLY_PREFIXES: &[&str] = &[
    "re",
    "aw",
    "antw",
    "antwort",
    "sv",
    "vs",
    "res",
    "r",
    "rif",
    "ref",
    "réf",
    "odp",
    "ynt",
    "vá",
    "atb",
    "απ",
    "σχετ",
    "ответ",
    "отв",
    "відп",
    "回复",
    "回覆",
    "答复",
    "返信",
    "답장",
    "회신",
    "רה",
    "תשובה",
    "رد",
    "bls",
    "trả lời",
];
/// `VS` forwards in Danish and Norwegian, and replies in Finnish. Taking it as a forward loses nothing.
const FORWARD_PREFIXES: &[&str] = &[
    "fw",
    "fwd",
    "wg",
    "tr",
    "rv",
    "enc",
    "i",
    "vb",
    "vs",
    "vl",
    "doorst",
    "pd",
    "i̇lt",
    "ilt",
    "továbbítás",
    "πρθ",
    "пересл",
    "转发",
    "轉寄",
    "転送",
    "전달",
    "הועבר",
    "terusan",
    "chuyển tiếp",
];

pub(crate) struct Subject {
    /// One line, with no control characters.
    pub(crate) line: String,
    /// The same without its prefixes.
    pub(crate) topic: String,
    pub(crate) is_reply: bool,
    pub(crate) is_forward: bool,
}

impl Subject {
    pub(crate) fn new(text: &str) -> Self {
        let words = text
            .split(|character: char| character.is_whitespace() || character.is_control())
            .filter(|word| !word.is_empty());
        let line: String = words.collect::<Vec<_>>().join(" ").chars().take(LONGEST).collect();
        let (mut topic, mut outermost) = (line.as_str(), None);
        while let Some((prefix, rest)) = topic.split_once([':', '：']) {
            // As in `[External] Re[2]:`.
            let prefix = prefix
                .strip_prefix('[')
                .and_then(|tagged| tagged.split_once(']'))
                .map_or(prefix, |(_, prefix)| prefix);
            let prefix = prefix.trim_matches(|character: char| !character.is_alphabetic()).to_lowercase();
            let kinds = (REPLY_PREFIXES.contains(&&*prefix), FORWARD_PREFIXES.contains(&&*prefix));
            if kinds == (false, false) {
                break;
            }
            outermost.get_or_insert(kinds);
            topic = rest.trim_start();
        }
        let (is_reply, is_forward) = outermost.unwrap_or_default();
        Self {
            topic: topic.to_owned(),
            is_reply,
            is_forward: is_forward
                || line.to_lowercase().ends_with("(fwd)")
                || (outermost.is_none() && is_tagged_forward(&line)),
            line,
        }
    }
}

/// As `EXTERNAL: FW: Referral` is. Gateways put all kinds of words in front.
fn is_tagged_forward(line: &str) -> bool {
    let (line, is_gap) = (line.to_lowercase(), |character: char| !character.is_alphabetic());
    let prefixes = line.rsplit_once([':', '：']).unwrap_or_default().0.split([':', '：']);
    let mut words = prefixes.filter_map(|prefix| prefix.trim_end_matches(is_gap).rsplit(is_gap).next());
    let known = words.find(|word| REPLY_PREFIXES.contains(word) || FORWARD_PREFIXES.contains(word));
    known.is_some_and(|word| FORWARD_PREFIXES.contains(&word))
}
