//! From speech to text.

use deskbell_sdk::File;
use reqwest::multipart::{Form, Part};
use serde_json::json;

use super::attempt::Attempt;
use super::json::{parse, update_count};
use super::prompt::Size;
use super::replay::base64;
use super::retry::Retries;
use super::{Caller, Model, ModelError};
use crate::usage::Usage;

const LARGEST_TRANSCRIPT: usize = 1_000_000;

impl Model {
    /// It is empty if nothing was said.
    pub(crate) async fn transcribe(&self, audio: &File, caller: Caller<'_>) -> Result<String, ModelError> {
        let (deadline, mut failure) = (caller.clock.now().after(caller.limits.tool_time), None);
        for (index, model) in [self].into_iter().chain(&self.fallbacks).enumerate() {
            let mut retries = Retries::new(caller, deadline, index < self.fallbacks.len());
            let error = loop {
                let span = model.span("transcribe");
                let text = span.around(retries.in_time(model.try_to_transcribe(audio, caller))).await;
                model.end_span(span, caller, text.as_ref().err());
                let error = match text {
                    Ok(text) => return Ok(text),
                    Err(error) => error,
                };
                if let Err(error) = retries.wait_after(model, error).await {
                    break error;
                }
            };
            failure = Some(error.of(model).after(failure));
        }
        Err(failure.unwrap_or_else(|| ModelError::lasting("there is no model")))
    }

    async fn try_to_transcribe(&self, audio: &File, caller: Caller<'_>) -> Result<String, ModelError> {
        let (size, provider) = (Size::of_file(audio), &self.provider);
        let most = Usage {
            input_tokens: size.most_tokens(),
            output_tokens: size.likely_tokens(),
            ..Usage::default()
        };
        let request = if self.name.starts_with("@cf/") {
            // Workers AI transcribes only on its own route.
            provider
                .post(&format!("{}/run/{}", provider.base_url.trim_end_matches("/v1"), self.name))
                .json(&json!({ "audio": base64(audio) }))
        } else {
            // The provider goes by the name's ending.
            let ending = match audio.media_type().rsplit('/').next().unwrap_or_default() {
                "mpeg" => "mp3",
                "mp4" => "m4a",
                other => other,
            };
            let file = Part::bytes(audio.bytes().to_vec())
                .file_name(format!("audio.{ending}"))
                .mime_str(audio.media_type());
            let form = Form::new()
                .text("model", self.name.clone())
                .part("file", file.map_err(|error| ModelError::lasting(error.to_string()))?);
            provider.post(&format!("{}/audio/transcriptions", provider.base_url)).multipart(form)
        };
        let mut attempt = Attempt::begin(self, caller, size.likely_tokens(), most).await?;
        let response = attempt.send(request).await?;
        let body = parse(
            &String::from_utf8_lossy(&attempt.whole_body(response, LARGEST_TRANSCRIPT).await?),
            "a transcript",
        )?;
        let text = body["text"]
            .as_str()
            .or(body["result"]["text"].as_str())
            .ok_or(ModelError::passing("its answer has no text"))?;
        update_count(&mut attempt.answer.usage.input_tokens, &body["usage"]["input_tokens"]);
        update_count(&mut attempt.answer.usage.output_tokens, &body["usage"]["output_tokens"]);
        (attempt.answer.text, attempt.is_whole) = (text.trim().to_owned(), true);
        Ok(attempt.answer.text.clone())
    }
}
