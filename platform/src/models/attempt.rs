//! One request for an answer, in any of the APIs.

use std::collections::HashSet;
use std::time::Duration;

use deskbell_sdk::internal::Parameters;
use futures_util::{Stream, StreamExt};
use reqwest::header::CONTENT_TYPE;
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use sse_stream::{Sse, SseByteStream};

use super::json::names_error;
use super::{Answer, Caller, Fault, Model, ModelError, Prompt, anthropic, openai_chat, openai_responses};
use crate::config::ProviderApi;
use crate::usage::Usage;

/// A stream spends some hundred bytes on each token.
const LARGEST_RESPONSE: usize = 64_000_000;
const LARGEST_ERROR: usize = 64_000;
/// Reading a stream to its very end lets its connection be used again, but is not worth a wait.
const WAIT_AFTER_DONE: Duration = Duration::from_millis(50);
pub(super) const MOST_CALLS: usize = 256;

/// A prompt, and how it is put to one model.
pub(super) struct Request<'a> {
    pub(super) model: &'a Model,
    pub(super) api: ProviderApi,
    pub(super) prompt: &'a Prompt<'a>,
    pub(super) parameters: Parameters,
    /// The ids of the files that go along. Of others the model is only told.
    pub(super) files: HashSet<&'a str>,
    pub(super) replays_opaque: bool,
    /// Its provider wants reasoning with every answer, even with another model's.
    pub(super) pads_reasoning: bool,
    pub(super) sends_schema: bool,
}

impl Request<'_> {
    pub(super) fn http(&self) -> RequestBuilder {
        match self.api {
            ProviderApi::OpenaiChat => openai_chat::request(self),
            ProviderApi::OpenaiResponses => openai_responses::request(self),
            ProviderApi::Anthropic => anthropic::request(self),
        }
    }
}

/// What an event has brought.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    /// It only keeps the connection open.
    None,
    Some,
    /// Nothing more will come.
    Done,
}

impl Progress {
    pub(super) fn when(has_advanced: bool) -> Self {
        if has_advanced { Self::Some } else { Self::None }
    }
}

/// Puts an answer together from a stream's events, or from a whole body.
pub(super) trait Reader: Send {
    fn read(&mut self, data: &str, answer: &mut Answer) -> Result<Progress, ModelError>;
    /// Whether the answer is whole, although no last event has said so.
    fn has_ended(&self) -> bool {
        false
    }
}

/// A request that the meter knows of. Dropping it tells the meter what it has used.
pub(super) struct Attempt<'a> {
    model: &'a Model,
    caller: Caller<'a>,
    number: usize,
    likely_input: i64,
    pub(super) answer: Answer,
    /// The provider may have begun to work.
    is_billable: bool,
    pub(super) is_whole: bool,
}

impl<'a> Attempt<'a> {
    pub(super) async fn begin(
        model: &'a Model,
        caller: Caller<'a>,
        likely_input: i64,
        most: Usage,
    ) -> Result<Self, ModelError> {
        let likely = Usage { input_tokens: likely_input, is_estimate: true, ..Usage::default() };
        let number = caller.meter.begin(model, likely, most).await?;
        let answer = Answer { model: model.id.clone(), ..Answer::default() };
        Ok(Self { model, caller, number, likely_input, answer, is_billable: true, is_whole: false })
    }

    pub(super) async fn make(request: &Request<'a>, caller: Caller<'a>) -> Result<Answer, ModelError> {
        let size = request.prompt.size(|file| request.files.contains(file.id.as_str()));
        let output_tokens = request.parameters.max_tokens.map_or(0, i64::from);
        let most = Usage { input_tokens: size.most_tokens(), output_tokens, ..Usage::default() };
        let mut attempt = Self::begin(request.model, caller, size.likely_tokens(), most).await?;
        let response = Box::pin(attempt.send(request.http())).await?;
        attempt.receive(response, request.api).await
    }

    pub(super) async fn receive(
        &mut self,
        response: Response,
        api: ProviderApi,
    ) -> Result<Answer, ModelError> {
        let mut reader: Box<dyn Reader> = match api {
            ProviderApi::OpenaiChat => Box::<openai_chat::ChatReader>::default(),
            ProviderApi::OpenaiResponses => Box::<openai_responses::ResponsesReader>::default(),
            ProviderApi::Anthropic => Box::<anthropic::MessagesReader>::default(),
        };
        let is = |kind: &[u8]| {
            response.headers().get(CONTENT_TYPE).is_some_and(|sent| sent.as_bytes().starts_with(kind))
        };
        // Some servers answer whole, or with an error, whatever was asked for.
        let is_done = if is(b"application/json") {
            let body = Box::pin(self.whole_body(response, LARGEST_RESPONSE)).await?;
            self.read(&mut *reader, &String::from_utf8_lossy(&body))? == Progress::Done
        } else if is(b"text/html") {
            self.is_billable = false;
            return Err(ModelError::web_page());
        } else {
            self.read_stream(response, &mut *reader).await?
        };
        let answer = &mut self.answer;
        match (answer.calls.is_empty() && answer.text.trim().is_empty(), answer.is_cut_off) {
            _ if !is_done && !reader.has_ended() => return Err(ModelError::broken_off()),
            (true, true) => {
                return Err(ModelError::lasting(
                    "it ran out of tokens before it said anything; raise `max_tokens`",
                ));
            }
            (true, false) => return Err(ModelError::passing("its answer was empty")),
            (false, _) => answer.settle_pieces(api),
        }
        self.is_whole = true;
        Ok(self.answer.clone())
    }

    /// Gives a response whose status is a success.
    pub(super) async fn send(&mut self, request: RequestBuilder) -> Result<Response, ModelError> {
        let response = unless_silent(self.caller, request.send()).await?;
        self.is_billable = response
            .as_ref()
            .map_or_else(|error| !error.is_connect(), |response| response.status().is_success());
        let response = response.map_err(|error| self.connection_error(&error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Err(ModelError::refusal(
            status,
            &headers,
            &self.whole_body(response, LARGEST_ERROR).await.unwrap_or_default(),
        ))
    }

    fn read(&mut self, reader: &mut dyn Reader, data: &str) -> Result<Progress, ModelError> {
        let known = self.answer.text.len();
        let read = reader.read(data, &mut self.answer);
        if self.answer.text.len() > known {
            self.caller.listener.text(&self.answer.text[known..]);
        }
        if self.answer.calls.len() > MOST_CALLS {
            return Err(ModelError::lasting(format!("it called more than {MOST_CALLS} tools at once")));
        }
        read
    }

    async fn read_stream(&mut self, response: Response, reader: &mut dyn Reader) -> Result<bool, ModelError> {
        let mut size = 0;
        let bytes = response.bytes_stream().map(|chunk| {
            let chunk = chunk.map_err(std::io::Error::other)?;
            size += chunk.len();
            if size > LARGEST_RESPONSE {
                Err(std::io::Error::other("the answer is too large"))
            } else {
                Ok(chunk)
            }
        });
        let mut events = std::pin::pin!(SseByteStream::new(bytes));
        loop {
            match unless_silent(self.caller, self.advance(&mut events, reader)).await?? {
                Progress::None => return Ok(false),
                Progress::Some => {}
                Progress::Done => {
                    self.caller.clock.timeout(WAIT_AFTER_DONE, events.next()).await;
                    return Ok(true);
                }
            }
        }
    }

    /// Reads past pings, so that they do not hide a stall. It gives no progress only at the stream's end.
    async fn advance(
        &mut self,
        events: &mut (impl Stream<Item = Result<Sse, sse_stream::Error>> + Unpin),
        reader: &mut dyn Reader,
    ) -> Result<Progress, ModelError> {
        while let Some(event) = events.next().await {
            let event = event.map_err(|error| self.connection_error(&error))?;
            match (event.event.as_deref(), event.data.as_deref().map_or("", str::trim)) {
                (Some(name), data) if names_error(name) => {
                    let body = serde_json::from_str(data).unwrap_or_else(|_| Value::from(data));
                    return Err(ModelError::reported(None, body.get("error").unwrap_or(&body)));
                }
                (Some("ping"), _) | (_, "") => {}
                (_, data) => match self.read(reader, data)? {
                    Progress::None => {}
                    progress => return Ok(progress),
                },
            }
        }
        Ok(Progress::None)
    }

    pub(super) async fn whole_body(
        &self,
        mut response: Response,
        limit: usize,
    ) -> Result<Vec<u8>, ModelError> {
        let mut body = Vec::new();
        loop {
            let has_more = async {
                while let Some(chunk) =
                    response.chunk().await.map_err(|error| self.connection_error(&error))?
                {
                    body.extend_from_slice(&chunk);
                    if body.len() > limit {
                        return Err(ModelError::lasting("the answer is too large"));
                    }
                    // Blanks are how a whole body pings.
                    if !chunk.trim_ascii().is_empty() {
                        return Ok(true);
                    }
                }
                Ok(false)
            };
            if !unless_silent(self.caller, has_more).await?? {
                return Ok(body);
            }
        }
    }

    fn connection_error(&self, error: &(dyn std::error::Error + 'static)) -> ModelError {
        ModelError::connection(error, &self.model.provider.base_url)
    }
}

async fn unless_silent<T>(caller: Caller<'_>, next: impl Future<Output = T>) -> Result<T, ModelError> {
    let silence = caller.limits.model_silence;
    let silent = || ModelError::new(Fault::Silent, format!("it sent nothing for {silence:?}"));
    caller.clock.timeout(silence, next).await.ok_or_else(silent)
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        if !self.is_whole && !self.answer.text.is_empty() {
            self.caller.listener.reset();
        }
        let mut usage = self.answer.usage;
        if self.is_billable && !(self.is_whole && usage.input_tokens > 0) {
            usage.input_tokens = if usage.input_tokens > 0 { usage.input_tokens } else { self.likely_input };
            usage.output_tokens = usage.output_tokens.max(self.answer.size().likely_tokens());
            usage.is_estimate = true;
        }
        super::spans::note_answer(&self.answer, usage);
        self.caller.meter.end(self.number, self.model, usage);
    }
}
