//! Providers that work from their usual variables, with no configuration.

use crate::config::ProviderApi;

pub(super) struct Preset {
    pub(super) name: &'static str,
    pub(super) api: ProviderApi,
    pub(super) base_url: &'static str,
    /// A variable that replaces `base_url`.
    pub(super) base_url_variable: Option<&'static str>,
    /// A variable whose value replaces `{account}` in `base_url`.
    pub(super) account_variable: Option<&'static str>,
    /// The first that is set holds the key. A local server has none.
    pub(super) key_variables: &'static [&'static str],
    /// What the alias `default` is when this is the first preset with a key.
    pub(super) default_model: Option<&'static str>,
    pub(super) max_tokens: Option<u32>,
    /// What its models are taken to hold, unless an alias says.
    pub(super) context_tokens: u32,
}

pub(super) const OPENAI: &str = "openai";
pub(super) const GEMINI: &str = "gemini";
pub(super) const WORKERS_AI: &str = "workers-ai";

pub(super) const NONE: Preset = Preset {
    name: "",
    api: ProviderApi::OpenaiChat,
    base_url: "",
    base_url_variable: None,
    account_variable: None,
    key_variables: &[],
    default_model: None,
    max_tokens: None,
    context_tokens: 100_000,
};

pub(super) const PRESETS: &[Preset] = &[
    Preset {
        name: OPENAI,
        api: ProviderApi::OpenaiResponses,
        base_url: "https://api.openai.com/v1",
        base_url_variable: Some("OPENAI_BASE_URL"),
        key_variables: &["OPENAI_API_KEY"],
        default_model: Some("gpt-4o-mini"),
        ..NONE
    },
    Preset {
        name: "anthropic",
        api: ProviderApi::Anthropic,
        base_url: "https://api.anthropic.com/v1",
        key_variables: &["ANTHROPIC_API_KEY"],
        default_model: Some("claude-haiku-5-5"),
        ..NONE
    },
    Preset {
        name: GEMINI,
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        key_variables: &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
        default_model: Some("gemini-flash-latest"),
        ..NONE
    },
    Preset {
        name: WORKERS_AI,
        base_url: "https://api.cloudflare.com/client/v4/accounts/{account}/ai/v1",
        account_variable: Some("CLOUDFLARE_ACCOUNT_ID"),
        key_variables: &["CLOUDFLARE_API_KEY", "CLOUDFLARE_API_TOKEN"],
        default_model: Some("@cf/openai/gpt-oss-120b"),
        max_tokens: Some(2048),
        ..NONE
    },
    Preset {
        name: "openrouter",
        base_url: "https://openrouter.ai/api/v1",
        key_variables: &["OPENROUTER_API_KEY"],
        default_model: Some("openai/gpt-4o-mini"),
        ..NONE
    },
    // It may cut a longer prompt without a word.
    Preset { name: "ollama", base_url: "http://localhost:11434/v1", context_tokens: 4096, ..NONE },
    Preset { name: "llama-cpp", base_url: "http://127.0.0.1:9931/v1", ..NONE },
];
