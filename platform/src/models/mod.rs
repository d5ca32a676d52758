//! Calling models: which provider an id names, the wire formats, and what to do when a provider fails.

mod anthropic;
mod attempt;
mod error;
mod json;
mod openai_chat;
mod openai_responses;
mod pdf;
mod presets;
mod prompt;
mod replay;
mod resolve;
mod retry;
mod spans;
mod stop;
#[cfg(test)]
mod tests;
mod transcription;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use deskbell_sdk::Capability;
use deskbell_sdk::internal::{BoxFuture, Parameters};

pub(crate) use error::{Fault, ModelError};
pub(crate) use prompt::{
    Answer, Call, CallResult, Piece, Prompt, PromptFile, PromptMessage, Round, Size, ToolSpec,
};
pub(crate) use resolve::{DEFAULT_ALIAS, Models, SUMMARY_ALIAS, TRANSCRIPTION_ALIAS};

use crate::clock::{Clock, Timestamp};
use crate::config::{Limits, Price, ProviderApi, Secret};
use crate::telemetry::Redactor;
use crate::usage::Usage;

/// What an answer may use under a budget, unless `max_tokens` says.
const BUDGETED_TOKENS: u32 = 4096;

struct Provider {
    name: String,
    api: ProviderApi,
    /// Nobody has said which of OpenAI's two APIs it speaks.
    is_api_a_guess: bool,
    base_url: String,
    api_key: Option<Secret>,
    /// How to give it a key, for an error to say.
    key_hint: String,
    /// For a provider whose own default would cut answers short.
    max_tokens: Option<u32>,
    max_tokens_field: &'static str,
    context_tokens: u32,
    http: reqwest::Client,
    lessons: Mutex<Lessons>,
}

/// What a provider's refusals have shown. Forgetting it costs one more refusal.
#[derive(Default)]
struct Lessons {
    /// The API that a model answers on, where that is not the provider's.
    apis: HashMap<String, ProviderApi>,
    /// Each with the model that did not take it.
    refused_files: HashSet<(String, String)>,
    /// The models that want reasoning with every answer.
    want_reasoning: HashSet<String>,
    /// Until when fallbacks are asked first: before one model or, under `None`, before all of them.
    rests: HashMap<Option<String>, Timestamp>,
}

impl Provider {
    fn lessons(&self) -> MutexGuard<'_, Lessons> {
        self.lessons.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn post(&self, url: &str) -> reqwest::RequestBuilder {
        self.api_key.iter().fold(self.http.post(url), |request, key| request.bearer_auth(key.expose()))
    }
}

/// A model at a provider that is ready to be called, with what its alias says of it.
#[derive(Clone)]
pub(crate) struct Model {
    provider: Arc<Provider>,
    /// As the provider knows it.
    name: String,
    /// `provider/name`.
    pub(crate) id: String,
    parameters: Parameters,
    /// With none listed, it is taken to have any.
    capabilities: Option<Vec<Capability>>,
    pub(crate) context_tokens: u32,
    pub(crate) price: Option<Price>,
    pub(crate) fallbacks: Vec<Model>,
    redactor: Redactor,
}

impl Model {
    pub(crate) fn can(&self, capability: Capability) -> bool {
        self.capabilities.as_ref().is_none_or(|listed| listed.contains(&capability))
    }

    /// Audio is too rare to be assumed, and only one API takes any.
    pub(crate) fn takes(&self, media_type: &str) -> bool {
        match media_type {
            "image/jpeg" | "image/png" | "image/gif" | "image/webp" => self.can(Capability::Image),
            "application/pdf" => self.can(Capability::Pdf),
            "audio/wav" | "audio/mpeg" => {
                self.capabilities.is_some()
                    && self.can(Capability::Audio)
                    && self.provider.api == ProviderApi::OpenaiChat
            }
            _ => false,
        }
    }

    pub(crate) fn max_tokens(&self, overrides: &Parameters) -> Option<u32> {
        overrides.max_tokens.or(self.parameters.max_tokens).or(self.provider.max_tokens)
    }

    pub(crate) fn budgeted_tokens(&self, overrides: &Parameters) -> u32 {
        self.max_tokens(overrides).unwrap_or(BUDGETED_TOKENS)
    }

    /// Raises a lower `max_tokens`, and those of its fallbacks.
    pub(crate) fn with_at_least(mut self, tokens: u32) -> Self {
        self.parameters.max_tokens = self.max_tokens(&Parameters::default()).map(|most| most.max(tokens));
        self.fallbacks = self.fallbacks.into_iter().map(|model| model.with_at_least(tokens)).collect();
        self
    }
}

/// Hears an answer's text as it is written.
pub(crate) trait Listener: Sync {
    fn text(&self, text: &str);
    /// The text so far is void: the answer broke off.
    fn reset(&self);
}

/// For an answer that is meant for code, not for the user.
pub(crate) struct Unheard;

impl Listener for Unheard {
    fn text(&self, _: &str) {}
    fn reset(&self) {}
}

/// Is told of every request to a provider.
pub(crate) trait Meter: Sync {
    /// Whether a budget applies, so that an answer needs a limit.
    fn has_budget(&self) -> bool;
    /// Before the request, with what it `likely` uses even if it is cut off, and the `most` that it can. Gives its number.
    fn begin<'a>(
        &'a self,
        model: &'a Model,
        likely: Usage,
        most: Usage,
    ) -> BoxFuture<'a, Result<usize, ModelError>>;
    /// However it ends, even by being dropped.
    fn end(&self, number: usize, model: &Model, usage: Usage);
    /// After a request that failed, also if it is made again.
    fn failed(&self, model: &Model, kind: &'static str);
}

/// What a call needs besides its prompt.
#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    pub(crate) listener: &'a dyn Listener,
    pub(crate) meter: &'a dyn Meter,
    pub(crate) clock: &'a Clock,
    pub(crate) limits: &'a Limits,
}
