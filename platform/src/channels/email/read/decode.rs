//! From a part's bytes to its text. Nothing here fails: what cannot be decoded stays as it is.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use mail_parser::decoders::charsets::map::charset_decoder;

pub(super) fn decode_transfer<'a>(body: &'a [u8], encoding: &str) -> Cow<'a, [u8]> {
    if encoding.contains("quoted-printable") {
        return decode_quoted_printable(body).into();
    }
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    // Text that only claims to be base64 has spaces between its words.
    let is_base64 = || {
        body.trim_ascii_start()
            .split(|byte| *byte == b'\n')
            .next()
            .is_some_and(|line| !line.trim_ascii().contains(&b' '))
    };
    if !encoding.contains("base64") || !is_base64() {
        return body.into();
    }
    let lenient = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let (engine, mut bytes) = (GeneralPurpose::new(&base64::alphabet::STANDARD, lenient), Vec::new());
    // Some senders pad each line.
    for run in body.split(|byte| *byte == b'=') {
        let mut digits: Vec<u8> = run.iter().copied().filter(is_digit).collect();
        digits.truncate(digits.len() - usize::from(digits.len() % 4 == 1));
        bytes.extend(engine.decode(digits).unwrap_or_default());
    }
    bytes.into()
}

/// An `=` that escapes nothing stays as it is.
fn decode_quoted_printable(body: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(body.len());
    for line in body.split_inclusive(|byte| *byte == b'\n') {
        let mut rest = line.trim_ascii_end().strip_suffix(b"=").unwrap_or(line);
        while let [first, after @ ..] = rest {
            let digit = |index: usize| {
                u8::try_from(char::from(*after.get(index).filter(|_| *first == b'=')?).to_digit(16)?).ok()
            };
            let escaped = digit(0).zip(digit(1)).map(|(high, low)| high * 16 + low);
            bytes.push(escaped.unwrap_or(*first));
            rest = &after[if escaped.is_some() { 2 } else { 0 }..];
        }
    }
    bytes
}

/// Bytes that are good UTF-8 hardly ever mean anything else, whatever their label. Unlabelled ones that are not are
/// most often Windows-1252.
pub(super) fn decode_text(bytes: &[u8], charset: Option<&str>) -> String {
    let decoder = charset_decoder(true_charset(bytes, charset.unwrap_or_default()).as_bytes());
    let text = match (std::str::from_utf8(bytes), decoder) {
        (Ok(text), _) if !text.is_ascii() && !text.contains('\0') => text.to_owned(),
        (_, Some(decode)) => decode(bytes),
        (Ok(text), None) => text.to_owned(),
        (Err(_), None) if bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii()) => {
            String::from_utf8_lossy(bytes).into_owned()
        }
        (Err(_), None) => charset_decoder(b"windows-1252").map(|decode| decode(bytes)).unwrap_or_default(),
    };
    text.replace(['\0', '\u{FEFF}'], "")
}

/// What the bytes show of their charset counts for more than their label.
fn true_charset(bytes: &[u8], label: &str) -> String {
    let label = label.trim().to_ascii_lowercase().replace('_', "-");
    let is_ascii_text = || {
        bytes.iter().any(u8::is_ascii_whitespace)
            && bytes.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
    };
    let charset = match &*label {
        _ if bytes.starts_with(b"\xFF\xFE") || bytes.starts_with(b"\xFE\xFF") => "utf-16",
        _ if bytes.is_ascii() && bytes.windows(3).any(|escape| escape == b"\x1B$B") => "iso-2022-jp",
        "utf-16" | "utf-16le" | "utf-16be" | "unicode" if is_ascii_text() => "",
        // For these mail-parser gives one replacement character in place of the whole text.
        "iso-2022-kr" | "csiso2022kr" | "iso-2022-cn" | "iso-2022-cn-ext" | "hz-gb-2312" | "replacement" => {
            ""
        }
        "cp932" => "shift_jis",
        "cp949" => "euc-kr",
        "cp950" => "big5",
        label => label,
    };
    charset.to_owned()
}

/// A line that ends with a space goes on in the next, if that is quoted as deeply.
pub(super) fn unflow(text: &str, deletes_space: bool) -> String {
    let (mut joined, mut open_depth) = (String::with_capacity(text.len()), None);
    for line in text.split('\n') {
        let words = line.trim_start_matches('>');
        let (depth, words) = (line.len() - words.len(), words.strip_prefix(' ').unwrap_or(words));
        if open_depth != Some(depth) || words == "-- " {
            joined.extend([
                if open_depth.is_some() { "\n" } else { "" },
                &line[..depth],
                if depth > 0 { " " } else { "" },
            ]);
        }
        open_depth = (words.ends_with(' ') && words != "-- ").then_some(depth);
        joined.push_str(if open_depth.is_some() && deletes_space {
            &words[..words.len() - 1]
        } else {
            words
        });
        joined.extend(open_depth.is_none().then_some('\n'));
    }
    joined
}
