//! The tables that open agents to web sites.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::values::{Count, Period};
use super::{Secret, hint};

const USUAL_WORDS: &str = include_str!("../../web/widget/words.json");
/// RFC 7518 asks that an HS256 key be as long as the hash. Whoever holds one token can guess at it offline.
const SHORTEST_SECRET: usize = 32;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WidgetConfig {
    pub(crate) agent: String,
    pub(crate) origins: Vec<Origin>,
    pub(crate) title: Option<String>,
    pub(crate) greeting: Option<String>,
    pub(crate) disclosure: Option<Disclosure>,
    /// That of its words.
    pub(crate) language: Option<String>,
    #[serde(default)]
    pub(crate) words: Words,
    pub(crate) secret: Option<super::Live<super::AnyOf<SigningSecret>>>,
    #[serde(default = "yes")]
    pub(crate) anonymous: bool,
    #[serde(default = "yes")]
    pub(crate) files: bool,
    #[serde(default = "yes")]
    pub(crate) person: bool,
    #[serde(default = "month")]
    pub(crate) token_time: Period,
    #[serde(default = "count::<16_000>")]
    pub(crate) message_bytes: Count,
    #[serde(default = "count::<10_000_000>")]
    pub(crate) file_bytes: Count,
    #[serde(default = "count::<20>")]
    pub(crate) messages_per_minute: Count,
    #[serde(default = "count::<500>")]
    pub(crate) messages_per_day: Count,
    #[serde(default = "count::<300>")]
    pub(crate) ip_messages_per_hour: Count,
    #[serde(default = "count::<60>")]
    pub(crate) ip_tokens_per_hour: Count,
    #[serde(default = "count::<3000>")]
    pub(crate) total_messages_per_hour: Count,
}

fn yes() -> bool {
    true
}

fn month() -> Period {
    Period(Duration::from_hours(30 * 24))
}

fn count<const COUNT: usize>() -> Count {
    Count(COUNT)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Disclosure {
    text: String,
    privacy_url: Option<Link>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
struct Link(String);

impl TryFrom<String> for Link {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        web_address(&text)
            .map(|url| Self(url.into()))
            .ok_or("expected an address that starts with http:// or https://")
    }
}

/// As a browser spells it in the `Origin` header.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Origin(pub(crate) String);

impl TryFrom<String> for Origin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = web_address(&text).filter(|_| !text.contains('*'));
        url.and_then(|url| {
            Some(url.origin().ascii_serialization()).filter(|origin| format!("{origin}/") == url.as_str())
        })
        .map(Self)
        .ok_or("expected an origin such as \"https://www.clinic.example\", with no path and no `*`")
    }
}

fn web_address(text: &str) -> Option<reqwest::Url> {
    reqwest::Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()))
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct SigningSecret(pub(crate) Secret);

impl TryFrom<String> for SigningSecret {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.len() < SHORTEST_SECRET {
            return Err(format!("this secret needs {SHORTEST_SECRET} characters or more"));
        }
        Ok(Self(Secret::new(text)))
    }
}

/// All that the widget itself says: the usual words, with the table's in their place.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub(crate) struct Words(BTreeMap<String, String>);

impl Default for Words {
    fn default() -> Self {
        Self(serde_json::from_str(USUAL_WORDS).unwrap_or_default())
    }
}

impl TryFrom<BTreeMap<String, String>> for Words {
    type Error = String;

    fn try_from(given: BTreeMap<String, String>) -> Result<Self, String> {
        let Self(mut words) = Self::default();
        for (key, text) in given {
            if !words.contains_key(&key) {
                let hint = hint(&key, words.keys().map(String::as_str));
                return Err(format!("the widget has no words called `{key}`{hint}"));
            }
            if text.trim().is_empty() {
                return Err(format!("`{key}` cannot be empty"));
            }
            words.insert(key, text);
        }
        Ok(Self(words))
    }
}
