//! The tables that configure providers, models and budgets.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use deskbell_sdk::Capability;
use deskbell_sdk::internal::Parameters;
use serde::{Deserialize, Serialize};

use super::{HttpUrl, Secret};

/// A table named after a preset needs only what differs from that preset.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProviderConfig {
    pub(crate) api: Option<ProviderApi>,
    pub(crate) base_url: Option<HttpUrl>,
    pub(crate) api_key: Option<Secret>,
    pub(crate) max_tokens: Option<NonZeroU32>,
    pub(crate) max_tokens_field: Option<MaxTokensField>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ProviderApi {
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MaxTokensField {
    MaxTokens,
    MaxCompletionTokens,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AliasConfig {
    pub(crate) id: String,
    temperature: Option<Within<0, 2>>,
    top_p: Option<Within<0, 1>>,
    max_tokens: Option<NonZeroU32>,
    frequency_penalty: Option<Within<-2, 2>>,
    presence_penalty: Option<Within<-2, 2>>,
    reasoning_effort: Option<String>,
    pub(crate) capabilities: Option<Vec<Capability>>,
    pub(crate) context_tokens: Option<NonZeroU32>,
    pub(crate) price: Option<Price>,
    #[serde(default)]
    pub(crate) fallbacks: Vec<String>,
}

impl AliasConfig {
    pub(crate) fn plain(id: String) -> Self {
        Self { id, ..Self::default() }
    }

    pub(crate) fn parameters(&self) -> Parameters {
        Parameters {
            temperature: self.temperature.map(|number| number.0),
            top_p: self.top_p.map(|number| number.0),
            max_tokens: self.max_tokens.map(u32::from),
            frequency_penalty: self.frequency_penalty.map(|number| number.0),
            presence_penalty: self.presence_penalty.map(|number| number.0),
            reasoning_effort: self.reasoning_effort.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub(crate) struct Within<const LEAST: i32, const MOST: i32>(pub(crate) f64);

impl<const LEAST: i32, const MOST: i32> TryFrom<f64> for Within<LEAST, MOST> {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        let is_within = (f64::from(LEAST)..=f64::from(MOST)).contains(&number);
        is_within.then_some(Self(number)).ok_or(format!("expected a number from {LEAST} to {MOST}"))
    }
}

/// In any one currency.
pub(crate) type Money = Within<0, 1_000_000_000>;

/// Of a million tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Price {
    pub(crate) input: Money,
    pub(crate) output: Money,
    pub(crate) cached_input: Option<Money>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Budgets {
    /// For each user.
    pub(crate) user: Option<Budget>,
    pub(crate) agents: BTreeMap<String, Budget>,
    pub(crate) overall: Option<Budget>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Budget {
    pub(crate) tokens: Option<u64>,
    pub(crate) cost: Option<Money>,
    #[serde(default)]
    pub(crate) per: BudgetPeriod,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum BudgetPeriod {
    #[default]
    Day,
    Month,
}
