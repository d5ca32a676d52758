//! From a model's id to the provider that serves it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::presets::{self, OPENAI, PRESETS, Preset, WORKERS_AI};
use super::{Model, Provider};
use crate::config::{Config, Environment, HttpUrl, ProviderConfig, Secret};
use crate::outbound::{HttpClients, root_cause};
use crate::telemetry::Redactor;

pub(crate) const DEFAULT_ALIAS: &str = "default";

pub(crate) struct Models {
    /// A preset that lacks a variable holds what to tell whoever tries to use it.
    providers: BTreeMap<String, Result<Arc<Provider>, String>>,
    aliases: BTreeMap<String, String>,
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

        let mut aliases: BTreeMap<_, _> =
            config.models.iter().map(|(alias, model)| (alias.clone(), model.id.clone())).collect();
        let has_key = |preset: &&Preset| matches!(providers.get(preset.name), Some(Ok(provider)) if provider.api_key.is_some());
        let preset_model = |preset: &Preset| Some(format!("{}/{}", preset.name, preset.default_model?));
        if let Some(id) = PRESETS.iter().filter(has_key).find_map(preset_model) {
            aliases.entry(DEFAULT_ALIAS.into()).or_insert(id);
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

    /// `id` is an alias, `provider/model`, `@cf/...` or a bare id.
    pub(crate) fn resolve(&self, id: &str) -> Result<Model, String> {
        let id = self.follow_aliases(id)?;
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
        Ok(Model {
            id: format!("{}/{name}", provider.name),
            name: name.to_owned(),
            provider,
            redactor: self.redactor.clone(),
        })
    }

    fn follow_aliases<'a>(&'a self, mut id: &'a str) -> Result<&'a str, String> {
        for _ in 0..=self.aliases.len() {
            match self.aliases.get(id) {
                Some(target) if target != id => id = target,
                _ if id == DEFAULT_ALIAS => {
                    return Err(
                        "no default model is configured; set a provider's key such as OPENAI_API_KEY, \
                                pass --model, or add [models.default] to the configuration"
                            .into(),
                    );
                }
                _ => return Ok(id),
            }
        }
        Err("its aliases name each other in a circle".into())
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

    let api_key = table.api_key.as_ref().map(|key| key.expose().trim()).filter(|key| !key.is_empty());
    let api_key = api_key.or_else(|| preset.key_variables.iter().find_map(|name| environment.filled(name)));
    if let (None, None, Some(variable)) = (api_key, &own_url, preset.key_variables.first()) {
        return Err(format!(
            "the provider `{name}` has no key; set {variable}, or `api_key` in [providers.{name}]"
        ));
    }
    if api_key.is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
        return Err(format!("the key of the provider `{name}` has a space or a character that is not ASCII"));
    }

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
        api: table.api.unwrap_or_default(),
        http: http
            .for_url(&base_url)
            .map_err(|cause| format!("the provider `{name}` cannot be reached: {}", root_cause(&cause)))?,
        base_url,
        api_key: api_key.map(Secret::new),
        max_tokens: table.max_tokens.map(u32::from).or(preset.max_tokens),
    }))
}
