//! Reading a text file however an editor saved it.

use std::io::Read;
use std::path::Path;

use super::ConfigError;

const LARGEST_FILE: u64 = 1_000_000;

/// The file's text with `\n` for every line ending, from UTF-8 or, as PowerShell writes, UTF-16.
pub(super) fn read(path: &Path) -> Result<String, ConfigError> {
    let fail = |cause: String| ConfigError(format!("{}: {cause}", path.display()));
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
        .map_err(|error| fail(format!("cannot be read: {error}")))?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(fail(format!("is larger than {LARGEST_FILE} bytes")));
    }
    let text = match bytes.as_slice() {
        [0xFF, 0xFE, rest @ ..] => from_utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => from_utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes).ok(),
    };
    let text = text.filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| fail("is not UTF-8 text: save it as UTF-8".into()))?;
    Ok(text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n"))
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>();
    text.ok().filter(|_| odd_byte.is_empty())
}
