//! The HTTP clients by which this program calls others.

use std::error::Error;
use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use reqwest::{Client, Url, redirect};

const CONNECT_TIME: Duration = Duration::from_secs(10);

/// Each is built on first use: reading the system's root certificates is slow, and fails where there are none.
#[derive(Default)]
pub(crate) struct HttpClients {
    /// By whether it speaks TLS, and then by whether it stays on this machine.
    clients: [[OnceLock<Client>; 2]; 2],
}

impl HttpClients {
    pub(crate) fn for_url(&self, url: &str) -> reqwest::Result<Client> {
        let url = Url::parse(url).ok();
        let (is_tls, is_local) = url.map_or((false, false), |url| (url.scheme() == "https", is_local(&url)));
        let slot = &self.clients[usize::from(is_tls)][usize::from(is_local)];
        if let Some(client) = slot.get() {
            return Ok(client.clone());
        }
        // Following a redirect would send keys and users' words to a host that nobody chose.
        let builder = Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIME);
        let builder = if is_tls { builder } else { builder.tls_certs_only([]) };
        // A proxy cannot reach this machine's own addresses.
        let client = if is_local { builder.no_proxy() } else { builder }.build()?;
        Ok(slot.get_or_init(|| client).clone())
    }
}

fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Reads a `Retry-After`, which is seconds or a date.
pub(crate) fn asked_wait(value: &str, now: SystemTime) -> Option<Duration> {
    if let Ok(seconds) = value.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
    Some(SystemTime::try_from(time).ok()?.duration_since(now).unwrap_or_default())
}

/// What went wrong at the bottom. The layers above it add only the URL, which may hold a secret.
pub(crate) fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error)
}
