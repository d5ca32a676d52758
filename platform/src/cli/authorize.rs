//! `deskbell authorize`: obtains a mailbox's OAuth refresh token.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::RawQuery;
use axum::http::StatusCode;
use axum::routing::get;
use deskbell_sdk::Result;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::screen::{Screen, print};
use super::settings::{ConfigFile, Settings};
use crate::auth::generate_key;
use crate::channels::email::oauth::Tokens;
use crate::config::{Config, OAuthProvider, Secret};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The mailbox's table, such as email.desk [default: the only one with `oauth`]
    channel: Option<String>,
    #[command(flatten)]
    file: ConfigFile,
}

pub(super) async fn authorize(arguments: Arguments) -> Result<()> {
    let config = config_before_consent(&arguments.file.settings())?;
    let is_meant = |name: &str| {
        arguments
            .channel
            .as_ref()
            .is_none_or(|channel| channel.strip_prefix("email.").unwrap_or(channel) == name)
    };
    let mut tables = config
        .email
        .iter()
        .filter(|(name, _)| is_meant(name))
        .filter_map(|(name, table)| Some((name, table, table.oauth.as_ref()?)));
    let (Some((name, table, oauth)), None) = (tables.next(), tables.next()) else {
        return Err(
            "name one mailbox, as in `authorize email.desk`, that has a table such as [email.desk.oauth]"
                .into(),
        );
    };
    let (tokens, listener) = (Tokens::new(oauth, Arc::default())?, TcpListener::bind("127.0.0.1:0").await?);
    // Each takes any port for its own name of this machine.
    let host = if oauth.provider == OAuthProvider::Microsoft { "localhost" } else { "127.0.0.1" };
    let redirect_url = format!("http://{host}:{}", listener.local_addr()?.port());
    let (state, verifier) = (generate_key()?, generate_key()?);
    Screen::note(&format!(
        "Open this address, and sign in as {}:\n\n{}\n\nIf the browser is on another machine, it ends on a page that does not load. Paste that page's address here.",
        table.address,
        tokens.consent_url(&table.address, &redirect_url, state.expose(), verifier.expose()),
    ));

    let answer = await_answer(listener, state).await.ok_or("no answer came")?;
    let refusal = || {
        let reason = answer.get("error_description").or(answer.get("error"));
        format!("the provider refused: {}", reason.map_or("no reason given", String::as_str))
    };
    let token =
        tokens.redeem(answer.get("code").ok_or_else(refusal)?, &redirect_url, verifier.expose()).await?;
    let variable = format!(
        "{}_REFRESH_TOKEN",
        name.to_uppercase().replace(|other: char| !other.is_ascii_alphanumeric(), "_")
    );
    Screen::note(&format!(
        "\nSigned in. The line that is printed belongs in .env, and refresh_token = \"${{{variable}}}\" in [email.{name}.oauth]."
    ));
    // The file to which this is added may not end with a line break.
    print(&format!("\n{variable}='{token}'\n"));
    Ok(())
}

/// The query of the address at which the sign-in ends, from the browser or pasted.
async fn await_answer(listener: TcpListener, state: Secret) -> Option<HashMap<String, String>> {
    let (found, mut answers) = mpsc::unbounded_channel();
    let offer = move |query: &str| {
        let answer: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        answer.get("state").is_some_and(|given| given == state.expose()) && found.send(answer).is_ok()
    };
    let offer_pasted = offer.clone();
    std::thread::spawn(move || {
        for line in std::io::stdin().lines().map_while(Result::ok).filter(|line| !line.trim().is_empty()) {
            // Microsoft's address ends with an empty fragment.
            if !offer_pasted(line.trim().split(['?', '#']).nth(1).unwrap_or_default()) {
                Screen::note("That is not the address at which this sign-in ends. Still waiting.");
            }
        }
    });
    let landing = async move |RawQuery(query): RawQuery| match offer(&query.unwrap_or_default()) {
        true => (StatusCode::OK, "You can close this page, and go back to the terminal."),
        false => {
            (StatusCode::BAD_REQUEST, "This is another sign-in. Open the address that the terminal shows.")
        }
    };
    tokio::spawn(async { axum::serve(listener, Router::new().route("/", get(landing))).await });
    answers.recv().await
}

/// The file may already name the variables that this command is to give a value.
fn config_before_consent(settings: &Settings) -> Result<Config> {
    let text = settings.text();
    let names = text.lines().filter_map(|line| {
        let (_, value) = line.split_once("refresh_token")?;
        Some(value.split_once("${")?.1.split_once('}')?.0)
    });
    Ok(settings.config(&settings.environment_with(names.map(|name| (name.to_owned(), String::new())))?)?)
}
