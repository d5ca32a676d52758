//! Values that are checked as they are read, so that a bad one is reported with its line.

use std::fmt;

use serde::Deserialize;
use tracing::level_filters::LevelFilter;

/// Text that `Debug` does not show.
#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub(crate) struct Secret(String);

impl Secret {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub(crate) fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

/// A secret that can be sent as a bearer token.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct ApiKey(Secret);

impl ApiKey {
    pub(crate) fn expose(&self) -> &str {
        self.0.expose()
    }
}

impl TryFrom<String> for ApiKey {
    type Error = &'static str;

    fn try_from(key: String) -> Result<Self, Self::Error> {
        let key = key.trim();
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("a key must be printable ASCII with no spaces, and cannot be empty");
        }
        Ok(Self(Secret::new(key)))
    }
}

/// An `http` or `https` address with no slash at its end, to which a path can be added.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct HttpUrl(String);

impl TryFrom<String> for HttpUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url =
            reqwest::Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or("expected an address that starts with http:// or https://")?;
        if url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
            return Err("this address cannot have a password, a query or a fragment");
        }
        Ok(Self(url.as_str().trim_end_matches('/').to_owned()))
    }
}

impl fmt::Display for HttpUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A time zone's IANA name.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Timezone(pub(crate) String);

impl Default for Timezone {
    fn default() -> Self {
        Self("UTC".into())
    }
}

impl TryFrom<String> for Timezone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match jiff::tz::TimeZone::get(name.trim()).ok().as_ref().and_then(|zone| zone.iana_name()) {
            Some(name) => Ok(Self(name.to_owned())),
            None => Err(format!("`{name}` is not a time zone; expected an IANA name such as Europe/Lisbon")),
        }
    }
}

/// A PostgreSQL schema's name, which is safe to write into a statement as it is.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct SchemaName(String);

impl SchemaName {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for SchemaName {
    fn default() -> Self {
        Self("deskbell".into())
    }
}

impl TryFrom<String> for SchemaName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        if plain && name.len() <= 63 && name.starts_with(|first: char| first.is_ascii_lowercase()) {
            return Ok(Self(name));
        }
        Err("expected up to 63 of a-z, 0-9 and _, starting with a letter")
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

impl From<LogLevel> for LevelFilter {
    fn from(level: LogLevel) -> Self {
        match level {
            LogLevel::Error => Self::ERROR,
            LogLevel::Warn => Self::WARN,
            LogLevel::Info => Self::INFO,
            LogLevel::Debug => Self::DEBUG,
        }
    }
}
