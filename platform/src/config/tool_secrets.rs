//! What is secret in the address and the headers of an HTTP tool or an MCP server. Anything else, such as a region,
//! would blot its word out of every result.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use reqwest::Url;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Environment, Headers, Secret};

/// A value of a query that is this long is taken for a key, whatever it is called.
const SHORTEST_KEY: usize = 16;

fn is_credential(name: &str) -> bool {
    const SIGNS: [&str; 8] = ["auth", "key", "token", "secret", "pass", "cookie", "credential", "signature"];
    SIGNS.iter().any(|sign| name.contains(sign))
}

pub(super) fn of_tool(url: &Url, headers: &Headers) -> Vec<String> {
    let credentials = headers.0.iter().filter(|(name, _)| is_credential(name.as_str()));
    let values = credentials.flat_map(|(_, value)| in_header(&String::from_utf8_lossy(value.as_bytes())));
    values.chain(in_url(url)).collect()
}

/// Without a scheme such as `Bearer`. Of a list such as cookies, each value.
fn in_header(value: &str) -> Vec<String> {
    let (scheme, rest) = value.split_once(' ').filter(|(word, _)| !word.contains('=')).unwrap_or(("", value));
    let pairs = rest.split([';', ',']).filter_map(|pair| pair.split_once('='));
    let parts = pairs.map(|(_, value)| value.trim().trim_matches('"')).chain(rest.rsplit(' ').next());
    let login = STANDARD.decode(rest).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"));
    let login = login.and_then(|login| String::from_utf8(login).ok()).unwrap_or_default();
    // A key may stand in for the name, with no password.
    let password =
        login.split_once(':').map(|(name, password)| if password.is_empty() { name } else { password });
    parts.chain([rest]).chain(password).map(str::to_owned).collect()
}

fn in_url(url: &Url) -> Vec<String> {
    let mut secrets = Vec::new();
    for pair in url.query().into_iter().flat_map(|query| query.split('&')) {
        let (name, value) = pair.split_once('=').unwrap_or(("", pair));
        let name = name.to_ascii_lowercase();
        if is_credential(&name) || ["sig", "code"].contains(&name.as_str()) || value.len() >= SHORTEST_KEY {
            secrets.extend([value.to_owned(), value.replace('+', " ")]);
        }
    }
    // These are sent as a header.
    if !url.username().is_empty() || url.password().is_some() {
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        secrets.extend(in_header(&format!(
            "Basic {}",
            STANDARD.encode(Vec::from_iter(percent_decode_str(&login)))
        )));
    }
    secrets
}

/// What a header, a path or a query takes from the environment is secret, whatever it is called. `file` is yet to be
/// expanded.
pub(super) fn variables(file: &DeTable<'_>, environment: &Environment) -> Vec<Secret> {
    fn entries<'a, 'i>(value: &'a DeValue<'i>) -> impl Iterator<Item = &'a DeValue<'i>> {
        value.as_table().into_iter().flat_map(DeTable::values).map(Spanned::get_ref)
    }
    let tables = ["tools", "mcp", "webhooks"]
        .into_iter()
        .filter_map(|kind| file.get(kind))
        .flat_map(|all| entries(all.get_ref()));
    let texts = tables.chain(file.get("telemetry").map(Spanned::get_ref)).flat_map(|table| {
        let headers = table.get("headers").into_iter().flat_map(|headers| entries(headers.get_ref()));
        let url = table.get("url").and_then(|url| url.get_ref().as_str());
        headers.filter_map(DeValue::as_str).chain(url.and_then(after_host))
    });
    let uses = texts.flat_map(|text| text.split("${").skip(1));
    uses.filter_map(|rest| environment.get(rest.split_once('}')?.0)).map(Secret::new).collect()
}

fn after_host(url: &str) -> Option<&str> {
    let url = url.trim_start().trim_start_matches("https://").trim_start_matches("http://");
    Some(url.split_once(['/', '?'])?.1)
}
