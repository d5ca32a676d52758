//! Values that are checked as they are read, so that a bad one is reported with its line.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use ipnet::IpNet;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;
use tracing::level_filters::LevelFilter;

use crate::clock::Timestamp;

/// Text that `Debug` does not show.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(description = "", extend("format" = "password"))]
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
#[derive(Clone, Debug, PartialEq, Deserialize)]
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

/// An IP address, or a range such as `10.0.0.0/8`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Network(IpNet);

impl Network {
    pub(super) fn loopback() -> Vec<Self> {
        [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)].map(|ip| Self(ip.into())).into()
    }

    pub(crate) fn contains(self, ip: IpAddr) -> bool {
        self.0.contains(&ip.to_canonical())
    }
}

impl TryFrom<String> for Network {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let network =
            text.trim().parse::<IpNet>().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
        network.map(Self).map_err(|_| "expected an IP address, or a range such as 10.0.0.0/8")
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
        match TimeZone::get(name.trim()).ok().as_ref().and_then(|zone| zone.iana_name()) {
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

/// What a node is limited to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Only {
    /// Answer requests, and leave turns, runs and sends to other nodes
    Serve,
    /// Do turns, runs and sends, and answer only for health and metrics
    Work,
}

/// A whole number from 1.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct Count(#[serde(deserialize_with = "super::limits::count")] pub(crate) usize);

/// A time such as `3s`, `90m`, `25h` or `30d`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Period(pub(crate) Duration);

impl TryFrom<String> for Period {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let days = text.trim().strip_suffix('d').and_then(|days| days.trim().parse::<u16>().ok());
        let shorter = || Duration::try_from(text.trim().parse::<jiff::SignedDuration>().ok()?).ok();
        (days.map(|days| Duration::from_hours(u64::from(days) * 24)).or_else(shorter))
            .filter(|period| (Duration::from_millis(1)..=Duration::from_hours(3650 * 24)).contains(period))
            .map(Self)
            .ok_or("expected a time of up to \"3650d\", such as \"3s\", \"12h\" or \"30d\"")
    }
}

/// A part of each day, which may span midnight.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct QuietHours {
    from: Time,
    until: Time,
}

impl QuietHours {
    /// When they end, if `now` is within them.
    pub(crate) fn end(self, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let local = zone.to_datetime(jiff::Timestamp::from_millisecond(now.0).ok()?);
        let (has_begun, has_ended) = (local.time() >= self.from, local.time() >= self.until);
        let is_quiet = if self.from < self.until { has_begun && !has_ended } else { has_begun || !has_ended };
        let day = if has_ended { local.date().tomorrow().ok()? } else { local.date() };
        // Of a time that the clocks repeat, the first may be over.
        let end = zone.to_ambiguous_timestamp(day.to_datetime(self.until)).later().ok()?;
        Some(Timestamp(end.as_millisecond())).filter(|end| is_quiet && *end > now)
    }
}

impl TryFrom<String> for QuietHours {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let time = |text: &str| Time::strptime("%H:%M", text.trim()).ok();
        let times = text.split_once(['-', '–']).and_then(|(from, until)| time(from).zip(time(until)));
        (times.filter(|(from, until)| from != until).map(|(from, until)| Self { from, until }))
            .ok_or("expected two different times of day, such as \"21:00-08:00\"")
    }
}
