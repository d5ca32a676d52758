//! `deskbell authorize`: obtains a mailbox's OAuth refresh token.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::RawQuery;
use axum::routing::get;
use deskbell_sdk::Result;
use tokio::sync::mpsc;

use super::screen::{Screen, print};
use super::settings::Settings;
use crate::auth::generate_key;
use crate::channels::email::oauth::Tokens;
use crate::config::OAuthProvider;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The mailbox's table, such as email.desk [default: the only one with `oauth`]
    channel: Option<String>,
    #[command(flatten)]
    settings: Settings,
}

pub(super) async fn authorize(arguments: Arguments) -> Result<()> {
    let config = arguments.settings.config(&arguments.settings.environment()?)?;
    let is_meant = |name: &str| {
        arguments.channel.as_ref().is_none_or(|channel| channel.strip_prefix("email.") == Some(name))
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
    let (tokens, listener) =
        (Tokens::new(oauth, Arc::default())?, tokio::net::TcpListener::bind("127.0.0.1:0").await?);
    // Each takes any port for its own name of this machine.
    let host = if oauth.provider == OAuthProvider::Microsoft { "localhost" } else { "127.0.0.1" };
    let redirect_url = format!("http://{host}:{}", listener.local_addr()?.port());
    let (state, verifier) = (generate_key()?, generate_key()?);
    Screen::note(&format!(
        "Open this address, and sign in as {}:\n\n{}\n\nIf the browser is on another machine, it ends on a page that does not load. Paste that page's address here.",
        table.address,
        tokens.consent_url(&table.address, &redirect_url, state.expose(), verifier.expose()),
    ));

    let (redirected, mut queries) = mpsc::channel(8);
    let pasted = redirected.clone();
    std::thread::spawn(move || {
        let mut lines = std::io::stdin().lines().map_while(Result::ok);
        lines.try_for_each(|line| {
            pasted.blocking_send(line.trim().split_once('?').unwrap_or_default().1.to_owned())
        })
    });
    let landing = async move |RawQuery(query): RawQuery| {
        let _ = redirected.send(query.unwrap_or_default()).await;
        "You can close this page, and go back to the terminal."
    };
    tokio::spawn(async { axum::serve(listener, Router::new().route("/", get(landing))).await });
    while let Some(query) = queries.recv().await {
        let query: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        if query.get("state").map(String::as_str) != Some(state.expose()) {
            Screen::note("That is not the end of this sign-in. Still waiting.");
            continue;
        }
        let refusal = || {
            format!(
                "the provider refused: {}",
                query
                    .get("error_description")
                    .or(query.get("error"))
                    .map_or("no reason given", String::as_str)
            )
        };
        let token =
            tokens.redeem(query.get("code").ok_or_else(refusal)?, &redirect_url, verifier.expose()).await?;
        let variable = format!("{}_REFRESH_TOKEN", name.to_uppercase().replace('-', "_"));
        Screen::note(&format!(
            "\nPut this line in .env, and refresh_token = \"${{{variable}}}\" in [email.{name}.oauth]:\n"
        ));
        print(&format!("{variable}='{token}'\n"));
        break;
    }
    Ok(())
}
