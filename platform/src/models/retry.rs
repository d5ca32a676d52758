//! Getting an answer although providers fail: trying again, asking in another way, and asking a fallback.

use std::time::Duration;

use deskbell_sdk::Capability;

use super::attempt::{Attempt, Request};
use super::{Answer, Caller, Fault, Model, ModelError, Prompt};
use crate::clock::Timestamp;
use crate::config::ProviderApi;

const FIRST_RETRY_WAIT: Duration = Duration::from_millis(250);
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(30);
/// While a fallback is left, a provider gets this many tries and this long a wait.
const PATIENCE_WITH_FALLBACK: (u32, Duration) = (2, Duration::from_secs(2));
const REST: Duration = Duration::from_secs(60);
const LONGEST_REST: Duration = Duration::from_mins(15);
const SCHEMA_SIGNS: &[&str] = &["schema", "response_format", "text.format", "output_config"];
const MOST_REFUSED_FILES: usize = 10_000;

impl Model {
    /// Asks for one whole answer, within `limits.model_time` for all tries and fallbacks together.
    pub(crate) async fn answer(&self, prompt: &Prompt<'_>, caller: Caller<'_>) -> Result<Answer, ModelError> {
        let is_able = |model: &&Model| {
            (prompt.tools.is_empty() || model.can(Capability::Tools))
                && prompt.files().all(|file| !file.is_needed || model.takes(file.file.media_type()))
        };
        let (now, mut failure) = (caller.clock.now(), None::<ModelError>);
        let mut models: Vec<_> = [self].into_iter().chain(&self.fallbacks).filter(is_able).collect();
        models.sort_by_cached_key(|model| model.is_resting(now));
        for (index, model) in models.iter().enumerate() {
            let error = match model
                .insist(prompt, caller, now.after(caller.limits.model_time), index + 1 < models.len())
                .await
            {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            if matches!(error.fault, Fault::Passing | Fault::Silent | Fault::Account) {
                model.rest(caller.clock.now(), error.retry_after.unwrap_or(REST).clamp(REST, LONGEST_REST));
            }
            let error = error.of(model).after(failure);
            if matches!(error.fault, Fault::Overflow | Fault::Budget) {
                return Err(error);
            }
            if index + 1 < models.len() {
                tracing::warn!(
                    model = model.id,
                    kind = error.fault.name(),
                    detail = error.to_string(),
                    "asking a fallback"
                );
            }
            failure = Some(error);
        }
        Err(failure.unwrap_or_else(|| {
            let lack = match prompt.tools.is_empty() || self.can(Capability::Tools) {
                true => "it cannot take the call's files",
                false => "its alias does not list the capability `tools`",
            };
            ModelError::lasting(lack).of(self)
        }))
    }

    async fn insist(
        &self,
        prompt: &Prompt<'_>,
        caller: Caller<'_>,
        deadline: Timestamp,
        has_fallback: bool,
    ) -> Result<Answer, ModelError> {
        let mut request = self.request(prompt, caller.meter.has_budget());
        let (first_api, mut dropped_files) = (request.api, Vec::new());
        let mut retries = Retries::new(caller, deadline, has_fallback);
        loop {
            let span = self.span("chat");
            let answer = span.around(retries.in_time(std::pin::pin!(Attempt::make(&request, caller)))).await;
            self.end_span(span, caller, answer.as_ref().err());
            let error = match answer {
                Ok(answer) => {
                    self.learn(&request, dropped_files);
                    return Ok(answer);
                }
                Err(error) => error,
            };
            let is_refused = error.fault == Fault::Refused;
            let spare_files = prompt.files().filter(|file| !file.is_needed).map(|file| file.id.as_str());
            let spare_files: Vec<_> = spare_files.filter(|id| request.files.contains(id)).collect();
            if let Some(api) = self.other_api(request.api, &error).filter(|_| request.api == first_api) {
                request.api = api;
            } else if is_refused
                && !request.pads_reasoning
                && error.mentions(&["reasoning_content"])
                && error.mentions(&["missing", "passed back"])
            {
                request.pads_reasoning = true;
            } else if is_refused && request.are_opaque_parts_blamed(&error) {
                request.replays_opaque = false;
            } else if is_refused && request.output_schema().is_some() && error.mentions(SCHEMA_SIGNS) {
                // The instructions have it too.
                request.sends_schema = false;
            } else if error.is_about_files && !spare_files.is_empty() {
                // It takes no such file, or this one is damaged. Either would fail every later turn.
                request.files.retain(|id| !spare_files.contains(id));
                dropped_files = spare_files;
            } else {
                retries.wait_after(self, error).await?;
            }
        }
    }

    pub(super) fn request<'a>(&'a self, prompt: &'a Prompt<'a>, has_budget: bool) -> Request<'a> {
        let lessons = self.provider.lessons();
        let is_refused = |id: &str| lessons.refused_files.contains(&(self.name.clone(), id.to_owned()));
        let files = prompt
            .files()
            .filter(|file| self.takes(file.file.media_type()) && (file.is_needed || !is_refused(&file.id)));
        let mut parameters = prompt.parameters.clone().or(&self.parameters);
        parameters.max_tokens = if has_budget {
            Some(self.budgeted_tokens(prompt.parameters))
        } else {
            self.max_tokens(prompt.parameters)
        };
        Request {
            api: lessons.apis.get(&self.name).copied().unwrap_or(self.provider.api),
            files: files.map(|file| file.id.as_str()).collect(),
            replays_opaque: true,
            pads_reasoning: lessons.want_reasoning.contains(&self.name),
            sends_schema: self.can(Capability::TypedOutput),
            model: self,
            prompt,
            parameters,
        }
    }

    /// OpenAI's newer models take tools only through Responses, and most servers that imitate OpenAI lack it.
    fn other_api(&self, api: ProviderApi, error: &ModelError) -> Option<ProviderApi> {
        match api {
            ProviderApi::OpenaiChat if error.mentions(&["v1/responses"]) => {
                Some(ProviderApi::OpenaiResponses)
            }
            ProviderApi::OpenaiResponses if self.provider.is_api_a_guess && error.is_unknown_route() => {
                Some(ProviderApi::OpenaiChat)
            }
            _ => None,
        }
    }

    /// Its own, and its provider's, which any other model's answer ends.
    fn rest_keys(&self) -> [Option<String>; 2] {
        [Some(self.name.clone()), None]
    }

    fn is_resting(&self, now: Timestamp) -> bool {
        let rests = &self.provider.lessons().rests;
        !rests.is_empty()
            && self.rest_keys().iter().any(|key| rests.get(key).is_some_and(|until| *until > now))
    }

    fn rest(&self, now: Timestamp, duration: Duration) {
        let rests = &mut self.provider.lessons().rests;
        rests.retain(|_, until| *until > now);
        rests.extend(self.rest_keys().map(|key| (key, now.after(duration))));
    }

    /// From a request that was answered.
    fn learn(&self, request: &Request<'_>, refused_files: Vec<&str>) {
        let (mut lessons, rest_keys) = (self.provider.lessons(), self.rest_keys());
        lessons.rests.retain(|key, _| !rest_keys.contains(key));
        if request.api == self.provider.api {
            lessons.apis.remove(&self.name);
        } else {
            lessons.apis.insert(self.name.clone(), request.api);
        }
        lessons.want_reasoning.extend(request.pads_reasoning.then(|| self.name.clone()));
        if lessons.refused_files.len() > MOST_REFUSED_FILES {
            lessons.refused_files.clear();
        }
        lessons.refused_files.extend(refused_files.into_iter().map(|id| (self.name.clone(), id.to_owned())));
    }
}

/// How often, and for how long, one model is tried.
pub(super) struct Retries<'a> {
    caller: Caller<'a>,
    deadline: Timestamp,
    has_fallback: bool,
    tries: u32,
    backoff: Duration,
}

impl<'a> Retries<'a> {
    pub(super) fn new(caller: Caller<'a>, deadline: Timestamp, has_fallback: bool) -> Self {
        // One that never finishes must leave a fallback some time.
        let now = caller.clock.now();
        let deadline = if has_fallback { now.after(deadline.since(now) * 2 / 3) } else { deadline };
        Self { caller, deadline, has_fallback, tries: 0, backoff: FIRST_RETRY_WAIT }
    }

    pub(super) async fn in_time<T>(
        &self,
        attempt: impl Future<Output = Result<T, ModelError>>,
    ) -> Result<T, ModelError> {
        let Caller { clock, limits, .. } = self.caller;
        let left = Some(self.deadline.since(clock.now())).filter(|left| !left.is_zero());
        let too_slow = |fault| match self.has_fallback {
            true => ModelError::new(fault, "it did not finish within its share of the time"),
            false => ModelError::new(fault, format!("it did not finish within {:?}", limits.model_time)),
        };
        let left = left.ok_or_else(|| too_slow(Fault::Lasting))?;
        clock.timeout(left, attempt).await.ok_or_else(|| too_slow(Fault::Silent))?
    }

    /// Gives the error back if there is no point in trying again.
    pub(super) async fn wait_after(&mut self, model: &Model, error: ModelError) -> Result<(), ModelError> {
        let Caller { clock, limits, .. } = self.caller;
        let wait = error.retry_after.unwrap_or(self.backoff.mul_f64(0.5 + fastrand::f64()));
        (self.tries, self.backoff) = (self.tries + 1, (self.backoff * 3).min(LONGEST_RETRY_WAIT));
        let (most_tries, longest_wait) = PATIENCE_WITH_FALLBACK;
        let is_fallback_better = self.has_fallback
            && (self.tries >= most_tries || wait > longest_wait || error.fault == Fault::Silent);
        let is_spent = self.tries >= limits.model_tries.get() || clock.now().after(wait) >= self.deadline;
        if !matches!(error.fault, Fault::Passing | Fault::Silent) || is_fallback_better || is_spent {
            return Err(error);
        }
        let kind = error.fault.name();
        tracing::warn!(
            model = model.id,
            kind,
            detail = error.of(model).to_string(),
            "asking the model again"
        );
        clock.sleep(wait).await;
        Ok(())
    }
}
