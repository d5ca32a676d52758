//! A stand-in for an OAuth provider that, as Microsoft does, renews the refresh token with each use.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use super::servers::DESK;

/// Where Dovecot asks about tokens.
pub(super) const PORT: u16 = 20080;

type Fields = HashMap<String, String>;

#[derive(Clone)]
pub(super) struct Provider {
    url: String,
    state: Arc<Mutex<Grants>>,
}

/// Tokens are numbered. `refresh-0` is good from the start.
#[derive(Default)]
pub(super) struct Grants {
    pub(super) issued: u32,
    pub(super) oldest_refresh_token: u32,
    pub(super) oldest_access_token: u32,
    pub(super) expires_in: u32,
    pub(super) consent: Fields,
}

impl Provider {
    pub(super) async fn start(host: &str, port: u16) -> Self {
        let listener = TcpListener::bind((host, port)).await.expect("a port");
        let provider = Self {
            url: format!("http://{}", listener.local_addr().expect("an address")),
            state: Arc::default(),
        };
        let routes = Router::new()
            .route("/authorize", get(consent))
            .route("/token", post(token))
            .route("/introspect", post(introspect));
        tokio::spawn(axum::serve(listener, routes.with_state(provider.clone())).into_future());
        provider
    }

    pub(super) fn grants(&self) -> MutexGuard<'_, Grants> {
        self.state.lock().expect("no panic")
    }

    pub(super) fn keys(&self, provider: &str, refresh_token: &str) -> String {
        format!(
            "[email.desk.oauth]\nprovider = '{provider}'\nclient_id = 'clinic'\nclient_secret = 'client-secret'\n\
             refresh_token = '{refresh_token}'\nauthorize_url = '{0}/authorize'\ntoken_url = '{0}/token'",
            self.url
        )
    }
}

fn fields(form: &str) -> Fields {
    form_urlencoded::parse(form.as_bytes()).into_owned().collect()
}

fn number(token: &str, kind: &str) -> Option<u32> {
    token.strip_prefix(kind)?.parse().ok()
}

async fn consent(State(provider): State<Provider>, Query(query): Query<Fields>) -> Redirect {
    let redirect =
        Redirect::to(&format!("{}/?code=the%2Fcode&state={}", query["redirect_uri"], query["state"]));
    provider.grants().consent = query;
    redirect
}

async fn token(State(provider): State<Provider>, form: String) -> (StatusCode, Json<Value>) {
    let (form, mut grants) = (fields(&form), provider.grants());
    let is_granted = match &*form["grant_type"] {
        "refresh_token" => number(&form["refresh_token"], "refresh-") >= Some(grants.oldest_refresh_token),
        "authorization_code" => {
            let verifier = &form["code_verifier"];
            form["code"] == "the/code"
                && form["redirect_uri"] == grants.consent["redirect_uri"]
                && (43..=128).contains(&verifier.len())
                && grants.consent["code_challenge_method"] == "S256"
                && URL_SAFE_NO_PAD.encode(Sha256::digest(verifier)) == grants.consent["code_challenge"]
        }
        _ => false,
    };
    if !is_granted || form["client_id"] != "clinic" || form["client_secret"] != "client-secret" {
        return (
            StatusCode::BAD_REQUEST,
            Json(json!({ "error": "invalid_grant", "error_description": "It has lapsed." })),
        );
    }
    grants.issued += 1;
    let [access, refresh] = ["access", "refresh"].map(|kind| format!("{kind}-{}", grants.issued));
    (
        StatusCode::OK,
        Json(json!({ "access_token": access, "refresh_token": refresh, "expires_in": grants.expires_in })),
    )
}

async fn introspect(State(provider): State<Provider>, form: String) -> Json<Value> {
    let is_active = number(&fields(&form)["token"], "access-") >= Some(provider.grants().oldest_access_token);
    Json(json!({ "active": is_active, "email": DESK }))
}
