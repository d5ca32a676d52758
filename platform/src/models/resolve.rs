//! From a model's id to the provider that serves it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::presets::{self, OPENAI, PRESETS, Preset, WORKERS_AI};
use super::{Model, Provider};
use crate::config::{
    AliasConfig, Config, Environment, HttpUrl, MaxTokensField, ProviderApi, ProviderConfig, Secret,
};
use crate::outbound::{HttpClients, root_cause};
use crate::telemetry::Redactor;

pub(crate) const DEFAULT_ALIAS: &str = "default";
pub(crate) const SUMMARY_ALIAS: &str = "summary";
pub(crate) const TRANSCRIPTION_ALIAS: &str = "transcription";

pub(crate) struct Models {
    /// A preset that lacks a variable holds what to tell whoever tries to use it.
    providers: BTreeMap<String, Result<Arc<Provider>, String>>,
    aliases: BTreeMap<String, AliasConfig>,
    default_provider: Option<String>,
    redactor: Redactor,
}

impl Models {
    /// Fails if an alias or a configured provider cannot be used.
    pub(crate) fn new(
        config: &Config,
        environment: &Environment,
        redactor: Redactor,
    ) -> Result<Self, String> {
        let http = HttpClients::default();
        let mut providers = BTreeMap::new();
        for preset in PRESETS {
            let overrides = config.providers.get(preset.name).cloned().unwrap_or_default();
            providers
                .insert(preset.name.to_owned(), provider(preset.name, preset, overrides, environment, &http));
        }
        for (name, table) in &config.providers {
            if !providers.contains_key(name) {
                let provider = provider(name, &presets::NONE, table.clone(), environment, &http)?;
                providers.insert(name.clone(), Ok(provider));
            }
        }

        let mut aliases = config.models.clone();
        let has_key = |preset: &&Preset| matches!(providers.get(preset.name), Some(Ok(provider)) if provider.api_key.is_some());
        let preset_model = |preset: &Preset| Some(format!("{}/{}", preset.name, preset.default_model?));
        if let Some(id) = PRESETS.iter().filter(has_key).find_map(preset_model) {
            aliases.entry(DEFAULT_ALIAS.into()).or_insert(AliasConfig::plain(id));
        }

        let models = Self { providers, aliases, default_provider: config.default_provider.clone(), redactor };
        if let Some(name) =
            models.default_provider.as_ref().filter(|name| !models.providers.contains_key(*name))
        {
            return Err(format!("`default_provider`: {}", models.unknown_provider(name)));
        }
        for alias in models.aliases.keys() {
            models.resolve(alias).map_err(|cause| format!("the model `{alias}` cannot be used: {cause}"))?;
        }
        Ok(models)
    }

    /// The keys that presets take from the environment, to keep out of logs.
    pub(crate) fn preset_keys(environment: &Environment) -> impl Iterator<Item = &str> {
        PRESETS.iter().flat_map(|preset| preset.key_variables).filter_map(|name| environment.filled(name))
    }

    /// `None` unless the configuration has this alias.
    pub(crate) fn alias(&self, alias: &str) -> Option<Model> {
        self.aliases.contains_key(alias).then(|| self.resolve(alias).ok())?
    }

    /// `id` is an alias, `provider/model`, `@cf/...` or a bare id.
    pub(crate) fn resolve(&self, id: &str) -> Result<Model, String> {
        let (mut model, fallbacks) = self.resolve_alone(id)?;
        for fallback in fallbacks {
            model.fallbacks.push(
                self.resolve_alone(fallback)
                    .map_err(|cause| format!("its fallback `{fallback}`: {cause}"))?
                    .0,
            );
        }
        Ok(model)
    }

    /// Gives the ids of its fallbacks too, whose own are not followed.
    fn resolve_alone(&self, id: &str) -> Result<(Model, &[String]), String> {
        let chain = self.follow_aliases(id)?;
        let id = chain.last().map_or(id, |alias| &alias.id);
        let (provider, name) = match id.split_once('/') {
            Some(("@cf" | "@hf", _)) => (WORKERS_AI, id),
            Some((provider, name)) if self.providers.contains_key(provider) => (provider, name),
            // A router's ids have slashes of their own. With no such default, this is more likely a slip.
            Some((provider, _)) if self.default_provider.is_none() => {
                return Err(self.unknown_provider(provider));
            }
            _ => (self.default_provider.as_deref().unwrap_or(OPENAI), id),
        };
        if name.trim().is_empty() {
            return Err("the id names no model".into());
        }
        let provider =
            self.providers.get(provider).ok_or_else(|| self.unknown_provider(provider))?.clone()?;
        // An alias of an alias overrides it.
        let model = Model {
            id: format!("{}/{name}", provider.name),
            name: name.to_owned(),
            parameters: chain.iter().fold(Default::default(), |parameters, alias| {
                deskbell_sdk::internal::Parameters::or(parameters, &alias.parameters())
            }),
            capabilities: chain
                .iter()
                .find_map(|alias| alias.capabilities.clone())
                .filter(|listed| !listed.is_empty()),
            context_tokens: chain
                .iter()
                .find_map(|alias| alias.context_tokens)
                .map_or(provider.context_tokens, u32::from),
            price: chain.iter().find_map(|alias| alias.price),
            fallbacks: Vec::new(),
            redactor: self.redactor.clone(),
            provider,
        };
        Ok((
            model,
            chain
                .iter()
                .map(|alias| alias.fallbacks.as_slice())
                .find(|fallbacks| !fallbacks.is_empty())
                .unwrap_or_default(),
        ))
    }

    fn follow_aliases(&self, id: &str) -> Result<Vec<&AliasConfig>, String> {
        let (mut chain, mut id) = (Vec::new(), id);
        while let Some(alias) = self.aliases.get(id) {
            chain.push(alias);
            if std::mem::replace(&mut id, &alias.id) == id {
                break;
            }
            if chain.len() > self.aliases.len() {
                return Err("its aliases name each other in a circle".into());
            }
        }
        if id == DEFAULT_ALIAS {
            return Err("no default model is configured; set a provider's key such as OPENAI_API_KEY, \
                        pass --model, or add [models.default] to the configuration"
                .into());
        }
        Ok(chain)
    }

    fn unknown_provider(&self, name: &str) -> String {
        let known = self.providers.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        format!("there is no provider `{name}`; add [providers.{name}], or use one of {known}")
    }
}

fn provider(
    name: &str,
    preset: &Preset,
    table: ProviderConfig,
    environment: &Environment,
    http: &HttpClients,
) -> Result<Arc<Provider>, String> {
    let from_variable =
        preset.base_url_variable.and_then(|variable| Some((variable, environment.filled(variable)?)));
    let from_variable = from_variable.map(|(variable, url)| {
        HttpUrl::try_from(url.to_owned()).map_err(|cause| format!("{variable}: {cause}"))
    });
    let own_url = table.base_url.map(Ok).or(from_variable).transpose()?;

    let own_key = table.api_key.as_ref().map(|key| key.expose().trim()).filter(|key| !key.is_empty());
    let api_key = own_key.or_else(|| preset.key_variables.iter().find_map(|name| environment.filled(name)));
    if let (None, None, Some(variable)) = (api_key, &own_url, preset.key_variables.first()) {
        return Err(format!(
            "the provider `{name}` has no key; set {variable}, or `api_key` in [providers.{name}]"
        ));
    }
    if api_key.is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
        return Err(format!("the key of the provider `{name}` has a space or a character that is not ASCII"));
    }

    let is_api_a_guess =
        table.api.is_none() && own_url.is_some() && preset.api == ProviderApi::OpenaiResponses;
    let is_openai = name == OPENAI && own_url.is_none();
    let max_tokens_field = match table.max_tokens_field {
        Some(MaxTokensField::MaxCompletionTokens) => "max_completion_tokens",
        None if is_openai
            || own_url.as_ref().is_some_and(|url| url.to_string().starts_with("https://api.openai.com/")) =>
        {
            "max_completion_tokens"
        }
        _ => "max_tokens",
    };
    let key_hint = match preset.key_variables.iter().find(|name| environment.filled(name).is_some()) {
        Some(variable) if own_key.is_none() => format!("which is in {variable}"),
        _ => format!("`api_key` in [providers.{name}]"),
    };
    let base_url = match (own_url, preset.account_variable) {
        (Some(url), _) => url.to_string(),
        (None, Some(variable)) => {
            let account = environment.filled(variable);
            preset
                .base_url
                .replace("{account}", account.ok_or(format!("the provider `{name}` needs {variable}"))?)
        }
        (None, None) if preset.base_url.is_empty() => {
            return Err(format!("[providers.{name}] needs a `base_url`"));
        }
        (None, None) => preset.base_url.to_owned(),
    };
    Ok(Arc::new(Provider {
        name: name.to_owned(),
        api: table.api.unwrap_or(preset.api),
        is_api_a_guess,
        key_hint,
        max_tokens_field,
        context_tokens: preset.context_tokens,
        lessons: Default::default(),
        http: http
            .for_url(&base_url)
            .map_err(|cause| format!("the provider `{name}` cannot be reached: {}", root_cause(&cause)))?,
        base_url,
        api_key: api_key.map(Secret::new),
        max_tokens: table.max_tokens.map(u32::from).or(preset.max_tokens),
    }))
}
