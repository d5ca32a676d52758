//! From TOML text to a [`Config`], with errors that name the line and never quote it: it may hold a secret.

use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Config, ConfigError, Environment, text_file, tool_secrets};

/// A cause, and the byte of the text that it is at.
type Fault = (Option<usize>, String);

impl Config {
    /// Reads a file. A relative `data_dir`, skill or certificate is taken from the file's folder.
    pub(crate) fn read(path: &Path, environment: &Environment) -> Result<Self, ConfigError> {
        let mut config = Self::parse(&text_file::read(path)?, &path.display().to_string(), environment)?;
        let skills = config.agents.values_mut().flat_map(|agent| &mut agent.skills);
        let certificates = config.temporal.iter_mut().flat_map(|table| table.files());
        for relative in skills.chain(certificates).chain([&mut config.data_dir]) {
            *relative = path.parent().unwrap_or(Path::new("")).join(&relative);
        }
        Ok(config)
    }

    pub(crate) fn parse(text: &str, source: &str, environment: &Environment) -> Result<Self, ConfigError> {
        let config = parse(text, environment).map(|config| Self { source: source.to_owned(), ..config });
        config.map_err(|(byte, cause)| match byte {
            Some(byte) => {
                let line = 1 + text.bytes().take(byte).filter(|byte| *byte == b'\n').count();
                ConfigError(format!("{source}, line {line}: {cause}"))
            }
            None => ConfigError(format!("{source}: {cause}")),
        })
    }
}

fn parse(text: &str, environment: &Environment) -> Result<Config, Fault> {
    let start = |error: &toml::de::Error| error.span().map(|span| span.start);
    let mut table = DeTable::parse(text).map_err(|error| {
        let hint = start(&error).and_then(|byte| lookalike_in_line(text, byte));
        (start(&error), format!("{}{}", error.message(), hint.unwrap_or_default()))
    })?;
    let tool_variables = tool_secrets::variables(table.get_ref(), environment);
    for (_, value) in table.get_mut().iter_mut() {
        expand_all(value, environment)?;
    }
    serde_path_to_error::deserialize(toml::de::Deserializer::from(table))
        .map(|config| Config { tool_variables, ..config })
        .map_err(|error| (start(error.inner()), explain(&error.path().to_string(), error.inner().message())))
}

/// Text that was copied from a web page or a document can look right and not be.
fn lookalike_in_line(text: &str, byte: usize) -> Option<&'static str> {
    let line_start = text.get(..byte)?.rfind('\n').map_or(0, |newline| newline + 1);
    text[line_start..].lines().next()?.chars().find_map(|character| match character {
        '\u{A0}' | '\u{202F}' => Some("; the line has a no-break space: use a plain one"),
        '“' | '”' | '‘' | '’' | '„' => Some("; the line has curly quotes: use straight ones"),
        _ => None,
    })
}

fn expand_all(value: &mut Spanned<DeValue<'_>>, environment: &Environment) -> Result<(), Fault> {
    let start = value.span().start;
    match value.get_mut() {
        DeValue::String(text) => {
            *text = expand(text, environment).map_err(|cause| (Some(start), cause))?.into()
        }
        DeValue::Array(items) => items.iter_mut().try_for_each(|item| expand_all(item, environment))?,
        DeValue::Table(table) => table.iter_mut().try_for_each(|(_, item)| expand_all(item, environment))?,
        _ => {}
    }
    Ok(())
}

/// Replaces each `${NAME}` by its variable, and `$${` by `${`.
fn expand(mut text: &str, environment: &Environment) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            text = after;
            continue;
        }
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let (name, rest) = (after.split_once('}').filter(|(name, _)| is_name(name))).ok_or(
            "`${` must be followed by a variable's name and `}`; write `$${` for the characters themselves",
        )?;
        let value = environment.get(name);
        expanded.push_str(value.ok_or_else(|| format!("`{name}` is not set in the environment or in .env"))?);
        text = rest;
    }
    Ok(expanded + text)
}

/// Puts serde's message in the file's own terms.
fn explain(path: &str, message: &str) -> String {
    if let Some((unknown, expected)) =
        message.strip_prefix("unknown field `").and_then(|rest| rest.split_once('`'))
    {
        return match nearest(unknown, expected.split('`').skip(1).step_by(2)) {
            Some(valid) => format!("unknown key `{path}`; the nearest valid key is `{valid}`"),
            None => format!("unknown key `{path}`"),
        };
    }
    // These quote the value that was found.
    let expected = message.rsplit_once(", expected ").filter(|_| message.starts_with("invalid "));
    match expected.map(|(_, expected)| expected) {
        Some(table) if table.starts_with("struct ") || table == "a map" => {
            format!("`{path}`: expected a table")
        }
        Some("a sequence") => format!("`{path}`: expected a list in [brackets]"),
        Some("a string") => format!("`{path}`: expected a string in \"quotes\""),
        Some(expected) => format!("`{path}`: expected {expected}"),
        None => {
            let message =
                message.replace("missing field", "missing key").replace("unknown variant", "unknown value");
            format!("`{path}`: {message}")
        }
    }
}

/// The end of a message about a `word` that is unknown.
pub(crate) fn hint<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, known).map(|like| format!("; the nearest is `{like}`")).unwrap_or_default()
}

/// The candidate that looks most like `word`.
fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let likeness = |candidate: &str| {
        strsim::normalized_damerau_levenshtein(&word, candidate) + strsim::jaro_winkler(&word, candidate)
    };
    candidates.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}
