//! A span for each request to a model, by OpenTelemetry's GenAI conventions, and a count of those that fail.

use super::{Answer, Caller, Fault, Model, ModelError};
use crate::telemetry::{Scope, Span, SpanKind};
use crate::usage::Usage;

impl Model {
    pub(super) fn span(&self, operation: &str) -> Span {
        let span = Scope::current().child(SpanKind::Client, format_args!("{operation} {}", self.name));
        span.set("gen_ai.operation.name", operation);
        span.set("gen_ai.provider.name", &self.provider.name);
        span.set("gen_ai.request.model", &self.name);
        span
    }

    pub(super) fn end_span(&self, span: Span, caller: Caller<'_>, error: Option<&ModelError>) {
        let Some(error) = error else { return };
        span.fail(error.fault.name(), error);
        // That request was never made.
        if error.fault != Fault::Budget {
            caller.meter.failed(self, error.fault.name());
        }
    }
}

/// On the span of the request that is ending, however it ends.
pub(super) fn note_answer(answer: &Answer, usage: Usage) {
    let scope = Scope::current();
    scope.set_number("gen_ai.usage.input_tokens", usage.input_tokens);
    scope.set_number("gen_ai.usage.output_tokens", usage.output_tokens);
    if !answer.text.is_empty() {
        let finish_reason = match (answer.is_cut_off, answer.calls.is_empty()) {
            (true, _) => "length",
            (false, true) => "stop",
            (false, false) => "tool_call",
        };
        scope.set_output(&answer.text, finish_reason);
    }
}

impl Fault {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Passing => "temporary",
            Self::Silent => "timeout",
            Self::Account => "account",
            Self::Refused => "refused",
            Self::Overflow => "overflow",
            Self::Budget => "budget",
            Self::Lasting => "other",
        }
    }
}
