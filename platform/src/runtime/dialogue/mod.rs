//! One `submit`'s exchange with its model, in a turn or in a step: files, a prompt that fits, and typed output.

mod compaction;
mod files;
mod fitting;
mod output;

use std::borrow::Cow;
use std::time::Duration;

use deskbell_sdk::internal::{self, BoxFuture, SubmitRequest};
use deskbell_sdk::{ErrorKind, Message, Reply, Result, Role};

pub(super) use compaction::{Summary, summary_message};

use super::spending::Tab;
use super::turn::{prompt_messages, tell_in_full};
use super::{Runtime, lasting};
use crate::clock::Timestamp;
use crate::models::{
    Answer, Caller, Fault, Listener, Model, ModelError, Prompt, PromptFile, PromptMessage, Round, Size,
    ToolSpec, Unheard,
};
use output::Output;

const MOST_SHORTENINGS: usize = 4;

pub(super) struct Dialogue<'a> {
    runtime: &'a Runtime,
    tab: &'a Tab,
    model: Model,
    request: &'a SubmitRequest,
    instructions: Option<Cow<'a, str>>,
    output: Option<Output<'a>>,
    deadline: Option<(Timestamp, Duration)>,
    /// The number of the thread's last message, if this is a turn's own `submit`.
    input: Option<i64>,
    /// The request's, or a hook's.
    given: Cow<'a, [Message]>,
    /// Those, until they are compacted. They are loaded for the first answer that is not replayed.
    messages: Option<Vec<Loaded>>,
    /// How many of them, from the first, are the thread's own, as they are stored.
    stored_prefix: usize,
    exchanges: Vec<Exchange>,
    /// How many tokens the prompt may have. It shrinks with each overflow.
    room: i64,
    /// In bytes. It is set only once nothing is left to sum up.
    longest_text: usize,
    /// False once a summary has failed, or messages have been left out.
    may_sum_up: bool,
    /// The provider would not take the turn's messages.
    pub(super) is_rejected: bool,
    /// What the thread may keep of the compaction.
    pub(super) summary: Option<Summary>,
    /// Whether the turn's message had to tell the blocks that were unchanged too.
    pub(super) is_told_in_full: bool,
    /// Has the last word on a summary's text.
    pub(super) screen: Option<Screen<'a>>,
}

type Screen<'a> = Box<dyn Fn(String) -> BoxFuture<'a, Result<String>> + Send + Sync + 'a>;

struct Loaded {
    message: Message,
    files: Vec<PromptFile>,
}

enum Exchange {
    Round(Round),
    /// An answer that did not fit the output's type, and what the model is told of that.
    Repair(Answer, String),
}

impl<'a> Dialogue<'a> {
    /// `thread` is what the turn was given, if there is one.
    pub(super) fn new(
        runtime: &'a Runtime,
        tab: &'a Tab,
        model: Model,
        request: &'a SubmitRequest,
        thread: &[Message],
    ) -> Result<Self> {
        let output = request.output.as_ref().map(Output::new).transpose()?;
        let instructions = with_output(&output, request.instructions.as_deref().map(Cow::from));
        let is_same =
            |(given, stored): &(&Message, &Message)| internal::number(given) == internal::number(stored);
        // A quarter is left for the guess to be wrong, and a part of the rest for the answer.
        let context = i64::from(model.context_tokens);
        let room =
            context * 3 / 4 - model.max_tokens(&request.parameters).map_or(0, i64::from).min(context / 4);
        Ok(Self {
            deadline: request.timeout.map(|timeout| (runtime.clock.now().after(timeout), timeout)),
            stored_prefix: request.messages.iter().zip(thread).take_while(is_same).count(),
            given: request.messages.as_slice().into(),
            input: thread.last().map(internal::number),
            may_sum_up: true,
            is_rejected: false,
            screen: None,
            is_told_in_full: false,
            messages: None,
            exchanges: Vec::new(),
            longest_text: usize::MAX,
            summary: None,
            runtime,
            tab,
            model,
            request,
            instructions,
            output,
            room,
        })
    }

    /// The whole of a `submit` that offers no tools and is not journaled.
    pub(super) async fn reply(
        runtime: &'a Runtime,
        tab: &'a Tab,
        model: Model,
        request: &'a SubmitRequest,
    ) -> Result<Reply> {
        if request.tools.as_ref().is_some_and(|tools| !tools.is_empty()) {
            return Err(lasting(ErrorKind::Invalid, "a step or a hook cannot offer tools to a model"));
        }
        let mut dialogue = Self::new(runtime, tab, model, request, &[])?;
        loop {
            let answer = dialogue.ask(&[], false, &Unheard).await;
            tab.store().await.map_err(super::storage_error)?;
            if let Some(text) = dialogue.conclude(answer?)? {
                return Ok(Reply::new(text));
            }
        }
    }

    /// Puts these in the place of the request's.
    pub(super) fn revise(&mut self, instructions: Option<String>, messages: Vec<Message>) {
        self.instructions = with_output(&self.output, instructions.map(Cow::from));
        let same =
            self.given.iter().zip(&messages).take_while(|(old, new)| internal::is_same(old, new)).count();
        if same < self.given.len().max(messages.len()) {
            self.stored_prefix =
                if self.messages.take().is_some() { 0 } else { self.stored_prefix.min(same) };
            self.given = messages.into();
        }
    }

    pub(super) fn add_round(&mut self, round: Round) {
        self.exchanges.push(Exchange::Round(round));
    }

    /// Takes an answer that calls no tool. Gives the reply's text, or none if the model is to be asked again.
    pub(super) fn conclude(&mut self, answer: Answer) -> Result<Option<String>> {
        let Some(output) = &self.output else { return Ok(Some(answer.text)) };
        let misfit = match output.read(&answer.text) {
            Ok(json) => return Ok(Some(json)),
            Err(misfit) => misfit,
        };
        let tries =
            1 + self.exchanges.iter().filter(|exchange| matches!(exchange, Exchange::Repair(..))).count();
        if tries >= self.runtime.limits.output_tries {
            return Err(lasting(
                ErrorKind::Model,
                format!(
                    "the model `{}` gave no output of the type in {tries} tries: {misfit}",
                    self.model.id
                ),
            ));
        }
        self.exchanges.push(Exchange::Repair(
            answer,
            format!("That cannot be used: {misfit}. Answer again, with only the JSON."),
        ));
        Ok(None)
    }

    /// An error is permanent, since what was worth trying again has been.
    pub(super) async fn ask(
        &mut self,
        tools: &[ToolSpec<'_>],
        may_call: bool,
        listener: &dyn Listener,
    ) -> Result<Answer> {
        let (clock, listener) =
            (&self.runtime.clock, if self.output.is_some() { &Unheard } else { listener });
        let Some((at, timeout)) = self.deadline else {
            return self.ask_within_context(tools, may_call, listener).await;
        };
        let cause = format!("the model `{}` gave no reply within {timeout:?}", self.model.id);
        let in_time = match at.since(clock.now()) {
            Duration::ZERO => None,
            left => {
                clock.timeout(left, std::pin::pin!(self.ask_within_context(tools, may_call, listener))).await
            }
        };
        in_time.ok_or_else(|| lasting(ErrorKind::Timeout, cause))?
    }

    async fn ask_within_context(
        &mut self,
        tools: &[ToolSpec<'_>],
        may_call: bool,
        listener: &dyn Listener,
    ) -> Result<Answer> {
        if self.messages.is_none() {
            self.messages = Some(Box::pin(self.load_files()).await?);
        }
        self.make_room(tools).await;
        let mut shortenings = 0;
        let mut answer = loop {
            let messages = self.messages.iter_mut().flatten().map(|loaded| &mut loaded.message);
            self.is_told_in_full |= tell_in_full(messages, self.summary.is_some());
            match self.model.answer(&self.prompt(tools, may_call), self.caller(listener)).await {
                Ok(answer) => break answer,
                Err(error)
                    if shortenings < MOST_SHORTENINGS && Box::pin(self.shorten(&error, tools)).await =>
                {
                    shortenings += 1
                }
                Err(error) => return Err(Box::pin(self.give_up(error)).await),
            }
        };
        if answer.is_cut_off && answer.calls.is_empty() && self.output.is_none() {
            let mark = if answer.text.ends_with(' ') { "…" } else { " …" };
            listener.text(mark);
            answer.text.push_str(mark);
        }
        Ok(answer)
    }

    async fn give_up(&mut self, error: ModelError) -> deskbell_sdk::Error {
        if error.fault == Fault::Budget {
            self.tab.tell_of_refusal().await;
            return lasting(ErrorKind::Budget, error.to_string());
        }
        self.is_rejected = error.is_rejection
            && self.given.iter().any(|message| Some(internal::number(message)) == self.input);
        lasting(ErrorKind::Model, error.to_string())
    }

    fn caller<'b>(&'b self, listener: &'b dyn Listener) -> Caller<'b> {
        Caller { listener, meter: self.tab, clock: &self.runtime.clock, limits: &self.runtime.limits }
    }

    /// Whether the answer is typed, or is for a step, a tool or a hook.
    fn is_for_code(&self) -> bool {
        self.output.is_some() || self.input.is_none()
    }

    fn loaded(&self) -> &[Loaded] {
        self.messages.as_deref().unwrap_or_default()
    }

    fn size(&self, tools: &[ToolSpec<'_>]) -> Size {
        self.prompt(tools, true).size(|_| true)
    }

    fn prompt<'b>(&'b self, tools: &'b [ToolSpec<'b>], may_call: bool) -> Prompt<'b> {
        let mut messages: Vec<_> =
            self.loaded().iter().flat_map(|loaded| prompt_messages(&loaded.message, &loaded.files)).collect();
        for exchange in &self.exchanges {
            match exchange {
                Exchange::Round(round) => messages.push(round.into()),
                Exchange::Repair(answer, complaint) => {
                    messages.extend([
                        PromptMessage::Answer(answer, Cow::default()),
                        PromptMessage::Text(Role::User, complaint.into(), &[]),
                    ]);
                }
            }
        }
        messages.iter_mut().for_each(|message| fitting::clip_message(message, self.longest_text));
        Prompt {
            instructions: self.instructions.as_deref(),
            output_schema: self.output.as_ref().map(|output| &output.schema),
            parameters: &self.request.parameters,
            messages,
            tools,
            may_call,
        }
    }
}

fn with_output<'a>(output: &Option<Output<'_>>, instructions: Option<Cow<'a, str>>) -> Option<Cow<'a, str>> {
    output.as_ref().map(|output| output.instructions(instructions.as_deref()).into()).or(instructions)
}
