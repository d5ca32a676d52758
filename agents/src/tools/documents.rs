//! The tool that has a referral letter or an insurance card read.

use deskbell_sdk::{Attachment, Result, Role, Tool, ToolCall, Turn, define_tool};
use deskbell_workflows::{is_scannable, scan};

/// In the thread's state, so that no model has to name a file, and it may ask what one is before it calls.
const PAGES_KEY: &str = "pages";

/// The photos and PDFs of this turn, whose input may be a burst of messages.
pub(crate) fn just_sent(turn: &Turn) -> Vec<Attachment> {
    let messages = turn.messages();
    let input = messages.rsplit(|message| message.role() != Role::User).next().unwrap_or_default();
    input
        .iter()
        .flat_map(|message| message.attachments())
        .filter(|file| is_scannable(file))
        .cloned()
        .collect()
}

pub(crate) async fn keep_for_tool(turn: &Turn, pages: &[Attachment]) -> Result<()> {
    if pages.is_empty() { Ok(()) } else { turn.state().set(PAGES_KEY, pages).await }
}

pub(super) fn scan_document() -> Tool {
    let description =
        "Read the referral letter or insurance card that the patient sent last, as a photo or a PDF.";
    define_tool("scan", description, async |call: ToolCall, (): ()| {
        let pages: Vec<Attachment> =
            call.state().get(PAGES_KEY).await?.ok_or("The patient has sent no photo or PDF. Ask for one.")?;
        call.start(scan(), pages).key(format!("{}/scan", call.turn_id())).await?;
        Ok("It is being read. A separate message asks the patient to confirm its fields.")
    })
}
