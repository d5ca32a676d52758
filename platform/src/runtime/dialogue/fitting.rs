//! Making a prompt fit its model and its budget. Only a summary outlasts the `submit`: what is left out or cut here is
//! back for the next.

use std::borrow::Cow;
use std::ops::Range;

use deskbell_sdk::{Message, Role};

use super::{Dialogue, Loaded};
use crate::models::{CallResult, Fault, ModelError, Prompt, PromptMessage, Size, ToolSpec};
use crate::runtime::turn::{WITHHELD, prompt_messages};

pub(super) const BYTES_PER_TOKEN: usize = 4;
/// In bytes.
pub(super) const SHORTEST_CLIP: usize = 200;
/// A budget that has no room for this much of a text is spent.
const SHORTEST_BUDGETED_CLIP: usize = 2000;
/// In tokens. With less for its messages, a thread would be summed up at every turn.
const LEAST_ROOM: i64 = 1000;
const LEFT_OUT: &str = "[Some earlier messages are left out here.]";

/// A budget reserves for the most tokens that a prompt can have. A context holds those that it has.
type Measure = fn(Size) -> i64;

impl Dialogue<'_> {
    /// The guess may be too cautious, so the model is asked even if this fails.
    pub(super) async fn make_room(&mut self, tools: &[ToolSpec<'_>]) {
        let output_tokens = self.model.budgeted_tokens(&self.request.parameters);
        if let Some(most) =
            self.tab.longest_prompt(&self.model, output_tokens).filter(|_| self.stored_prefix > 0)
        {
            // Half, so that the summary can still be paid for.
            let fixed = self.fixed_tokens(tools);
            self.room = self.room.min(fixed + ((most / BYTES_PER_TOKEN as i64 - fixed) / 2).max(LEAST_ROOM));
        }
        if self.stored_prefix > self.runtime.limits.history_messages
            || self.size(tools).likely_tokens() > self.room
        {
            Box::pin(self.compact(tools)).await;
        }
    }

    /// `false` if no shorter prompt would get past this error.
    pub(super) async fn shorten(&mut self, error: &ModelError, tools: &[ToolSpec<'_>]) -> bool {
        let before = self.size(tools);
        if let Some(affordable) = error.affordable {
            self.shed(tools, Size::most_tokens, affordable);
            if !self.is_for_code() {
                self.clip(tools, Size::most_tokens, affordable, SHORTEST_BUDGETED_CLIP);
            }
            return self.size(tools) != before && self.size(tools).most_tokens() <= affordable;
        }
        if error.fault == Fault::Overflow {
            self.room = self.room.min(before.likely_tokens()) / 2;
            if self.compact(tools).await {
                return true;
            }
            self.shed(tools, Size::likely_tokens, self.room);
            self.clip(tools, Size::likely_tokens, self.room, SHORTEST_CLIP);
            return self.size(tools).likely_tokens() < before.likely_tokens();
        }
        error.is_rejection && self.leave_out_rejected()
    }

    /// Of all in the prompt but the given messages.
    pub(super) fn fixed_tokens(&self, tools: &[ToolSpec<'_>]) -> i64 {
        let messages: Size = self.loaded().iter().map(|loaded| self.size_of(loaded)).sum();
        self.size(tools).likely_tokens() - messages.likely_tokens()
    }

    pub(super) fn size_of(&self, Loaded { message, files }: &Loaded) -> Size {
        let mut messages: Vec<_> = prompt_messages(message, files).collect();
        messages.iter_mut().for_each(|message| clip_message(message, self.longest_text));
        Prompt { messages, ..self.bare_prompt() }.size(|_| true)
    }

    /// The first of a user's messages from `index` on, but none after the last message or a file that is yet to be read.
    pub(super) fn next_input(&self, index: usize) -> usize {
        let messages = self.loaded();
        let answered = messages.iter().rposition(|loaded| loaded.message.role() != Role::User);
        let is_unread = |index: &usize| {
            messages[*index]
                .files
                .iter()
                .any(|file| !file.file.bytes().is_empty() && (file.is_needed || Some(*index) > answered))
        };
        let last = (0..messages.len()).find(is_unread).unwrap_or(messages.len().saturating_sub(1));
        (index..last).find(|index| messages[*index].message.role() == Role::User).unwrap_or(last)
    }

    /// Leaves out the oldest messages after the summary.
    fn shed(&mut self, tools: &[ToolSpec<'_>], measure: Measure, limit: i64) {
        let mut excess = measure(self.size(tools)).saturating_sub(limit);
        if excess <= 0 {
            return;
        }
        excess += measure(self.size_of(&left_out()));
        let (start, mut end) = (self.summaries(), self.summaries());
        while let Some(loaded) = self.loaded().get(end).filter(|_| excess > 0) {
            (excess, end) = (excess - measure(self.size_of(loaded)), end + 1);
        }
        self.leave_out(start..self.next_input(end));
    }

    /// If withholding a rejected message has not helped, the cause lies before it.
    fn leave_out_rejected(&mut self) -> bool {
        let withheld = self.loaded().iter().rposition(|loaded| loaded.message.content() == WITHHELD);
        withheld.is_some_and(|index| self.leave_out(0..self.next_input(index + 1)))
    }

    /// Only in a turn. What a step gives its model is all meant to be read.
    fn leave_out(&mut self, range: Range<usize>) -> bool {
        if range.is_empty() || self.input.is_none() {
            return false;
        }
        self.messages.get_or_insert_default().splice(range, [left_out()]);
        // A summary of what is left would pass for one of the whole.
        (self.stored_prefix, self.may_sum_up) = (0, false);
        true
    }

    /// Shortens the longest texts until the prompt fits, but none below `shortest` bytes.
    fn clip(&mut self, tools: &[ToolSpec<'_>], measure: Measure, limit: i64, shortest: usize) {
        while measure(self.size(tools)) > limit && self.longest_text > shortest {
            let whole = usize::try_from(self.size(tools).most_tokens()).unwrap_or(0);
            self.longest_text = (self.longest_text.min(whole) * 3 / 4).max(shortest);
        }
    }
}

fn left_out() -> Loaded {
    Loaded { message: Message::user(LEFT_OUT), files: Vec::new() }
}

pub(super) fn clip_message(message: &mut PromptMessage<'_>, longest: usize) {
    match message {
        PromptMessage::Text(_, text, _) if text.len() > longest => {
            *text = clip(text, longest).into_owned().into()
        }
        PromptMessage::Answer(_, results) if results.iter().any(|result| result.content.len() > longest) => {
            let clipped = |result: &CallResult| CallResult {
                content: clip(&result.content, longest).into_owned(),
                is_error: result.is_error,
            };
            *results = results.iter().map(clipped).collect();
        }
        _ => {}
    }
}

/// Keeps the start and the end.
pub(super) fn clip(text: &str, longest: usize) -> Cow<'_, str> {
    if text.len() <= longest {
        return text.into();
    }
    let (head, tail) =
        (text.floor_char_boundary(longest * 2 / 3), text.ceil_char_boundary(text.len() - longest / 3));
    format!(
        "{}\n[{} bytes are left out here, for want of room]\n{}",
        &text[..head],
        tail - head,
        &text[tail..]
    )
    .into()
}
