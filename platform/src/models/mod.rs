//! Calling models: which provider an id names, the wire format, and retries.

mod error;
mod openai_chat;
mod presets;
mod prompt;
mod resolve;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use error::ModelError;
pub(crate) use prompt::{Answer, Call, CallResult, Prompt, PromptMessage, Round, ToolSpec};
pub(crate) use resolve::{DEFAULT_ALIAS, Models};

use crate::clock::Clock;
use crate::config::{Limits, ProviderApi, Secret};
use crate::telemetry::Redactor;

const FIRST_RETRY_WAIT: Duration = Duration::from_millis(250);
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(30);

struct Provider {
    name: String,
    api: ProviderApi,
    base_url: String,
    api_key: Option<Secret>,
    /// For a provider whose own default would cut answers short.
    max_tokens: Option<u32>,
    http: reqwest::Client,
}

/// A model at a provider that is ready to be called.
#[derive(Clone)]
pub(crate) struct Model {
    provider: Arc<Provider>,
    /// As the provider knows it.
    name: String,
    /// `provider/name`.
    pub(crate) id: String,
    redactor: Redactor,
}

/// Hears an answer's text as it is written.
pub(crate) trait Listener: Sync {
    fn text(&self, text: &str);
    /// The text so far is void: the answer broke off.
    fn reset(&self);
}

/// One try at an answer.
struct Attempt<'a> {
    model: &'a Model,
    prompt: &'a Prompt<'a>,
    listener: &'a dyn Listener,
    clock: &'a Clock,
    silence: Duration,
    has_streamed: bool,
}

impl Model {
    /// Asks for one whole answer, and tries again while the fault is a passing one and the limits allow.
    pub(crate) async fn answer(
        &self,
        prompt: &Prompt<'_>,
        listener: &dyn Listener,
        clock: &Clock,
        limits: &Limits,
    ) -> Result<Answer, ModelError> {
        let deadline = clock.now().after(limits.model_time);
        let (mut tries, mut backoff) = (0, FIRST_RETRY_WAIT);
        loop {
            tries += 1;
            let silence = limits.model_silence;
            let mut attempt = Attempt { model: self, prompt, listener, clock, silence, has_streamed: false };
            let call = match self.provider.api {
                ProviderApi::OpenaiChat => openai_chat::answer(&mut attempt),
            };
            let error = match clock.timeout(deadline.since(clock.now()), call).await {
                Some(Ok(answer)) => return Ok(answer),
                Some(Err(error)) => error.quoted(&self.redactor),
                None => ModelError::lasting(format!("it did not finish within {:?}", limits.model_time)),
            };
            if attempt.has_streamed {
                listener.reset();
            }
            let wait = error.retry_after.unwrap_or(backoff.mul_f64(0.5 + fastrand::f64()));
            if !error.is_passing || tries >= limits.model_tries.get() || clock.now().after(wait) >= deadline {
                return Err(error);
            }
            tracing::warn!(model = self.id, error = ?error.to_string(), "asking the model again");
            clock.sleep(wait).await;
            backoff = (backoff * 3).min(LONGEST_RETRY_WAIT);
        }
    }
}
