//! A span's place in a trace, as the W3C's `traceparent` writes it.

use std::fmt;

#[derive(Clone, Copy)]
pub(super) struct TraceContext {
    pub(super) trace: u128,
    pub(super) span: u64,
    /// Whoever began the trace wants it recorded.
    pub(super) is_sampled: bool,
}

impl TraceContext {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('-');
        let mut hex = |length: usize| {
            let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
            let part = parts.next().filter(|part| part.len() == length && part.bytes().all(is_digit))?;
            u128::from_str_radix(part, 16).ok()
        };
        let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
        // A later version may have more fields.
        let is_whole = version != 0xFF && (version > 0 || parts.next().is_none());
        let context = Self { trace, span: u64::try_from(span).ok()?, is_sampled: flags & 1 == 1 };
        (is_whole && trace != 0 && span != 0).then_some(context)
    }

    /// The trace is named after the turn or run with this id, so that all its passes share one.
    pub(super) fn root(id: &str) -> Self {
        let named = id.rsplit_once('_').filter(|(_, digits)| digits.len() == 32);
        let named = named.and_then(|(_, digits)| u128::from_str_radix(digits, 16).ok());
        let trace = named.unwrap_or_else(|| uuid::Uuid::now_v7().as_u128());
        Self { trace, span: fastrand::u64(1..), is_sampled: true }
    }

    pub(super) fn child(self) -> Self {
        Self { span: fastrand::u64(1..), ..self }
    }

    pub(super) fn trace_id(self) -> String {
        format!("{:032x}", self.trace)
    }

    pub(super) fn span_id(self) -> String {
        format!("{:016x}", self.span)
    }
}

impl fmt::Display for TraceContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{}-{}-0{}", self.trace_id(), self.span_id(), u8::from(self.is_sampled))
    }
}
