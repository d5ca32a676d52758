//! The rules for names that authors choose.

use deskbell_sdk::{Error, ErrorKind};

use super::lasting;

const LONGEST_ID: usize = 64;
const LONGEST_THREAD_ID: usize = 128;
const LONGEST_KEY: usize = 256;

/// Agents, workflows and tools are named in URLs and to providers.
pub(super) fn check_id(what: &str, id: &str) -> Result<(), String> {
    let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_plain && (1..=LONGEST_ID).contains(&id.len()) {
        return Ok(());
    }
    Err(format!("{id:?} cannot name {what}: use 1 to {LONGEST_ID} letters, digits, `-` and `_`"))
}

/// Keys of records, and names of what a turn or a run records.
pub(super) fn check_key(what: &str, key: &str) -> Result<(), Error> {
    if (1..=LONGEST_KEY).contains(&key.len()) && !key.contains(char::is_control) {
        return Ok(());
    }
    Err(lasting(
        ErrorKind::Invalid,
        format!("{what} must be 1 to {LONGEST_KEY} bytes, with no control characters"),
    ))
}

pub(crate) fn check_thread_id(id: &str) -> Result<(), String> {
    let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._:-".contains(&byte));
    // Clients resolve `.` and `..` in a path, so such a thread could never be read.
    if is_plain && (1..=LONGEST_THREAD_ID).contains(&id.len()) && id != "." && id != ".." {
        return Ok(());
    }
    Err(format!("must be 1 to {LONGEST_THREAD_ID} of A-Z a-z 0-9 . _ : -, and not `.` or `..`"))
}
