//! What a provider's reason for stopping says of an answer. Servers make up their own, so these are parts of words.

use super::{Answer, Fault, ModelError};

const FILTERED: &[&str] =
    &["content_filter", "safety", "recitation", "prohibited", "blocklist", "spii", "sensitive", "guardrail"];
const BROKEN: &[&str] = &[
    "error",
    "abort",
    "cancel",
    "fail",
    "timeout",
    "interrupt",
    "insufficient",
    "malformed",
    "unexpected",
    "other",
];
const CUT_OFF: &[&str] = &["length", "max_tokens", "max_output_tokens", "pause_turn"];

pub(super) fn note_stop(reason: &str, answer: &mut Answer) -> Result<(), ModelError> {
    let reason = reason.to_lowercase();
    let has = |signs: &[&str]| signs.iter().any(|sign| reason.contains(sign));
    match reason.as_str() {
        "refusal" => Err(ModelError::filtered("it refused to answer")),
        "model_context_window_exceeded" => {
            Err(ModelError::new(Fault::Overflow, "its answer ran past its context"))
        }
        _ if has(FILTERED) => Err(ModelError::filtered("its content filter stopped the answer")),
        _ if has(BROKEN) => Err(ModelError::passing("its answer ended in an error")),
        _ => {
            answer.is_cut_off |= has(CUT_OFF);
            Ok(())
        }
    }
}
