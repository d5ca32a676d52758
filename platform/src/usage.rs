//! What model calls use.

use schemars::JsonSchema;
use serde::Serialize;

use crate::config::Price;

/// Costs are counted in billionths, so that sums are exact.
pub(crate) const COST_UNIT: f64 = 1e9;

#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub(crate) struct Usage {
    /// With those that came from the provider's cache.
    pub(crate) input_tokens: i64,
    pub(crate) output_tokens: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) cached_tokens: i64,
    /// Of the calls that have a price.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_money")]
    #[schemars(with = "Option<f64>")]
    pub(crate) cost: Option<i64>,
    /// A provider did not say, for at least one call.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_estimate: bool,
}

fn is_zero(count: &i64) -> bool {
    *count == 0
}

fn as_money<S: serde::Serializer>(cost: &Option<i64>, serializer: S) -> Result<S::Ok, S::Error> {
    cost.map(|cost| cost as f64 / COST_UNIT).serialize(serializer)
}

impl Usage {
    pub(crate) fn tokens(&self) -> i64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    pub(crate) fn at(self, price: Option<Price>) -> Self {
        let cost = |Price { input, output, cached_input }| {
            let cached = self.cached_tokens.min(self.input_tokens);
            let parts = [
                (self.input_tokens - cached, input),
                (cached, cached_input.unwrap_or(input)),
                (self.output_tokens, output),
            ];
            (parts.iter().map(|(tokens, price)| *tokens as f64 * price.0).sum::<f64>() * (COST_UNIT / 1e6))
                .round() as i64
        };
        Self { cost: price.map(cost), ..self }
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.cost = self.cost.into_iter().chain(other.cost).reduce(i64::saturating_add);
        self.is_estimate = self.is_estimate || other.is_estimate;
    }
}

impl From<Usage> for deskbell_sdk::Usage {
    fn from(usage: Usage) -> Self {
        let count = |count: i64| u64::try_from(count).unwrap_or(0);
        let mut public = Self::default();
        (public.input_tokens, public.output_tokens) = (count(usage.input_tokens), count(usage.output_tokens));
        (public.cached_tokens, public.is_estimate) = (count(usage.cached_tokens), usage.is_estimate);
        public.cost = usage.cost.map(|cost| cost as f64 / COST_UNIT);
        public
    }
}
