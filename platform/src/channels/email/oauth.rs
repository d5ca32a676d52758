//! OAuth, by which Gmail and Microsoft 365 let a program into a mailbox.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::Url;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::channels::request;
use crate::config::{OAuthConfig, OAuthProvider, Secret};
use crate::outbound::HttpClients;
use crate::runtime::channel::Memory;
use crate::store::{Fault, SendError};

/// So that a token does not lapse between being handed out and being used.
const MARGIN: Duration = Duration::from_mins(2);
const REQUEST_TIME: Duration = Duration::from_secs(20);

pub(crate) struct Tokens {
    config: OAuthConfig,
    authorize_url: String,
    token_url: String,
    scope: String,
    http: Arc<HttpClients>,
    held: Mutex<Held>,
    memory: OnceLock<Memory>,
}

#[derive(Default)]
struct Held {
    /// A renewed refresh token that is not stored yet.
    unsaved: Option<Secret>,
    access_token: Option<(Secret, Instant)>,
}

impl Tokens {
    pub(crate) fn new(config: &OAuthConfig, http: Arc<HttpClients>) -> Result<Self, String> {
        let microsoft = format!(
            "https://login.microsoftonline.com/{}/oauth2/v2.0",
            config.tenant.as_deref().unwrap_or("common")
        );
        let (authorize_url, token_url, scope) = match config.provider {
            OAuthProvider::Google => (
                "https://accounts.google.com/o/oauth2/v2/auth".into(),
                "https://oauth2.googleapis.com/token".into(),
                "https://mail.google.com/",
            ),
            OAuthProvider::Microsoft => (
                format!("{microsoft}/authorize"),
                format!("{microsoft}/token"),
                "https://outlook.office.com/IMAP.AccessAsUser.All https://outlook.office.com/SMTP.Send offline_access",
            ),
        };
        let authorize_url = config.authorize_url.as_ref().map_or(authorize_url, ToString::to_string);
        Url::parse(&authorize_url).map_err(|_| "`oauth.tenant` must be the tenant's id or domain")?;
        Ok(Self {
            token_url: config.token_url.as_ref().map_or(token_url, ToString::to_string),
            scope: scope.into(),
            held: Mutex::default(),
            memory: OnceLock::new(),
            config: config.clone(),
            authorize_url,
            http,
        })
    }

    pub(super) fn keep_in(&self, memory: Memory) {
        self.memory.get_or_init(|| memory);
    }

    /// Microsoft renews the refresh token with each use, and the configured one lapses after 90 days. So the latest is
    /// stored, under a name that changes with the configured one, and read before each use: another server may have
    /// renewed it.
    pub(super) async fn access_token(&self) -> Result<Secret, SendError> {
        let missing = "`oauth.refresh_token` is not set; `deskbell authorize` obtains one";
        let configured = self.config.refresh_token.as_ref().filter(|token| !token.expose().is_empty());
        let configured = configured.ok_or(SendError::new(Fault::Setup, missing))?;
        let name = format!("refresh-token/{}", hex::encode(&Sha256::digest(configured.expose())[..8]));
        let mut held = self.held.lock().await;
        let token = match held.access_token.clone().filter(|(_, until)| Instant::now() < *until) {
            Some((token, _)) => token,
            None => {
                let latest = match (&held.unsaved, self.memory.get()) {
                    (None, Some(memory)) => memory.recall::<String>(&name).await?.map(Secret::new),
                    (unsaved, _) => unsaved.clone(),
                };
                self.refresh(&mut held, latest.as_ref().unwrap_or(configured)).await?
            }
        };
        if let Some((renewed, memory)) = held.unsaved.as_ref().zip(self.memory.get())
            && memory.remember(&name, &renewed.expose()).await.is_ok()
        {
            held.unsaved = None;
        }
        Ok(token)
    }

    async fn refresh(&self, held: &mut Held, refresh_token: &Secret) -> Result<Secret, SendError> {
        let answer =
            self.ask(&[("grant_type", "refresh_token"), ("refresh_token", refresh_token.expose())]).await;
        let answer = answer.map_err(|error| match error.message.contains("invalid_grant") {
            true => SendError::new(error.kind, format!("{error}; run `deskbell authorize` again")),
            false => error,
        })?;
        if let Some(renewed) =
            answer["refresh_token"].as_str().filter(|token| *token != refresh_token.expose())
        {
            held.unsaved = Some(Secret::new(renewed));
        }
        let token = answer["access_token"].as_str().map(Secret::new);
        let token = token.ok_or(SendError::new(Fault::Temporary, "the provider gave no access token"))?;
        let lifetime = Duration::from_secs(answer["expires_in"].as_u64().unwrap_or(0).min(86_400));
        held.access_token = Some((token.clone(), Instant::now() + lifetime.saturating_sub(MARGIN)));
        Ok(token)
    }

    /// Tries again if a server refuses an access token that was held: that is no fault of the set-up.
    pub(super) async fn retrying<T, F: Future<Output = Result<T, SendError>>>(
        tokens: Option<&Self>,
        sign_in: impl Fn() -> F,
    ) -> Result<T, SendError> {
        let Some(tokens) = tokens else { return sign_in().await };
        // A token is known by its end, since another send may already have replaced the one that was refused.
        let held = || async { tokens.held.lock().await.access_token.as_ref().map(|(_, until)| *until) };
        let before = held().await;
        match sign_in().await {
            Err(_) if before.is_some() && held().await != before => sign_in().await,
            signed_in => signed_in,
        }
    }

    /// After a server has refused it.
    pub(super) async fn forget_access_token(&self) {
        self.held.lock().await.access_token = None;
    }

    /// Where the mailbox's owner gives their consent.
    pub(crate) fn consent_url(
        &self,
        address: &str,
        redirect_url: &str,
        state: &str,
        verifier: &str,
    ) -> String {
        let challenge = URL_SAFE_NO_PAD.encode(Sha256::digest(verifier));
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs([
            ("response_type", "code"),
            ("client_id", &self.config.client_id),
            ("redirect_uri", redirect_url),
            ("scope", &self.scope),
        ]);
        query.extend_pairs([
            ("state", state),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
            ("login_hint", address),
        ]);
        if self.config.provider == OAuthProvider::Google {
            // Without both, Google gives a refresh token only the first time, or never.
            query.extend_pairs([("access_type", "offline"), ("prompt", "consent")]);
        }
        format!("{}?{}", self.authorize_url, query.finish())
    }

    /// Gives the refresh token for the code that the consent ended with.
    pub(crate) async fn redeem(
        &self,
        code: &str,
        redirect_url: &str,
        verifier: &str,
    ) -> Result<String, SendError> {
        let answer = self
            .ask(&[
                ("grant_type", "authorization_code"),
                ("code", code),
                ("redirect_uri", redirect_url),
                ("code_verifier", verifier),
            ])
            .await?;
        answer["refresh_token"]
            .as_str()
            .map(str::to_owned)
            .ok_or(SendError::new(Fault::Setup, "the provider gave no refresh token"))
    }

    async fn ask(&self, grant: &[(&str, &str)]) -> Result<Value, SendError> {
        let secret = self.config.client_secret.as_ref().map(|secret| ("client_secret", secret.expose()));
        let form: Vec<_> = grant
            .iter()
            .copied()
            .chain([("client_id", self.config.client_id.as_str())])
            .chain(secret)
            .collect();
        let request = self
            .http
            .for_url(&self.token_url)
            .map(|client| client.post(&self.token_url).form(&form).timeout(REQUEST_TIME));
        let explain = |body: &Value| {
            let (code, details) =
                (body["error"].as_str()?, body["error_description"].as_str().unwrap_or_default());
            let fault = if matches!(code, "temporarily_unavailable" | "server_error") {
                Fault::Temporary
            } else {
                Fault::Setup
            };
            Some(SendError::new(
                fault,
                format!("OAuth's error {code}: {}", details.lines().next().unwrap_or_default()),
            ))
        };
        // No mail has left, whatever became of this request.
        request::json(request, explain).await.map_err(|error| SendError {
            kind: if error.kind == Fault::Setup { Fault::Setup } else { Fault::Temporary },
            ..error
        })
    }
}
