//! Where a mail server is, and how to sign in to it. `imap_url` has the form of lettre's `smtp_url`.

use percent_encoding::percent_decode_str;
use reqwest::Url;

use crate::config::{EmailConfig, Live, Secret};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    Smtp,
    Imap,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encryption {
    None,
    /// By STARTTLS, if the server offers it.
    Opportunistic,
    /// By STARTTLS.
    Required,
    FromTheStart,
}

pub(super) struct Account {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) encryption: Encryption,
    pub(super) user: String,
    pub(super) password: Option<Live<Secret>>,
    /// The folder, or the name by which to greet an SMTP server. It may be empty.
    pub(super) path: String,
}

impl Account {
    /// An error never quotes the URL, which may hold a password.
    pub(super) fn new(protocol: Protocol, url: &Secret, table: &EmailConfig) -> Result<Self, String> {
        let (scheme, ports) =
            if protocol == Protocol::Smtp { ("smtp", [25, 587, 465]) } else { ("imap", [143, 143, 993]) };
        let misfit = || {
            format!(
                "`{scheme}_url` must be {scheme}s://host, {scheme}://host?tls=required or, with no encryption, {scheme}://host; \
                 put a password that has special characters in `password`"
            )
        };
        // Either is the rest of a password, which must not be taken for a host and a folder.
        let is_whole = |url: &Url| url.fragment().is_none() && !url.path().contains('@');
        let url = Url::parse(url.expose().trim()).ok().filter(is_whole).ok_or_else(misfit)?;
        let (encryption, port) = match (url.scheme().strip_prefix(scheme), url.query()) {
            (Some(""), None) => (Encryption::None, ports[0]),
            (Some(""), Some("tls=opportunistic")) if protocol == Protocol::Smtp => {
                (Encryption::Opportunistic, ports[1])
            }
            (Some(""), Some("tls=required")) => (Encryption::Required, ports[1]),
            (Some("s"), None) => (Encryption::FromTheStart, ports[2]),
            _ => return Err(misfit()),
        };
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let account = Self {
            host: url.host_str().ok_or_else(misfit)?.trim_matches(['[', ']']).to_owned(),
            port: url.port().unwrap_or(port),
            user: Some(decode(url.username()))
                .filter(|user| !user.is_empty())
                .unwrap_or(table.address.clone()),
            password: url
                .password()
                .map(|password| Live::new(Secret::new(decode(password))))
                .or(table.password.clone()),
            path: decode(url.path().trim_matches('/')),
            encryption,
        };
        if [account.user.as_str(), &account.path, account.password.as_deref().map_or("", Secret::expose)]
            .iter()
            .any(|text| text.contains(char::is_control))
        {
            return Err(format!("`{scheme}_url` and `password` cannot hold control characters"));
        }
        if protocol == Protocol::Imap && account.password.is_none() && table.oauth.is_none() {
            return Err("`imap_url` needs a `password`, or the table `oauth`".into());
        }
        Ok(account)
    }

    pub(super) fn place(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    pub(super) fn folder(&self) -> &str {
        if self.path.is_empty() || self.path.eq_ignore_ascii_case("inbox") { "INBOX" } else { &self.path }
    }

    pub(super) fn is_exposed(&self) -> bool {
        let is_local = self.host == "localhost"
            || self.host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback());
        matches!(self.encryption, Encryption::None | Encryption::Opportunistic) && !is_local
    }
}
