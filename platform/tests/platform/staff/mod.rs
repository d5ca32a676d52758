//! Accounts, sessions, keys and the audit trail.

mod accounts;
mod audit;
mod keys;
mod resets;
mod routes;
mod sessions;
mod totp;

use std::time::Duration;

use deskbell_sdk::*;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::*;

const PASSWORD: &str = "a long password";
const NEW_PASSWORD: &str = "another long password";
const ANA: &str = "ana@clinic.example";

/// A browser in which somebody is signed in.
struct Member {
    id: String,
    cookie: String,
}

impl Member {
    async fn from_answer(request: RequestBuilder) -> Result<Self> {
        let response = request.send().await?;
        let cookie =
            response.headers().get("set-cookie").and_then(|value| value.to_str().ok()?.split(';').next());
        let (cookie, account) = (cookie.map(str::to_owned), response.json::<Value>().await?);
        Ok(Self {
            cookie: cookie.ok_or(format!("no cookie came with {account}"))?,
            id: text(&account["id"]).into(),
        })
    }

    fn request(&self, rig: &Rig, method: Method, path: &str) -> RequestBuilder {
        rig.keyless(method, path).header("cookie", &self.cookie).header("x-deskbell-console", "1")
    }

    fn get(&self, rig: &Rig, path: &str) -> RequestBuilder {
        self.request(rig, Method::GET, path)
    }

    fn post(&self, rig: &Rig, path: &str, body: Value) -> RequestBuilder {
        self.request(rig, Method::POST, path).json(&body)
    }

    async fn is_signed_in(&self, rig: &Rig) -> Result<bool> {
        Ok(self.get(rig, "/v1/session").send().await?.status() == 200)
    }
}

impl Rig {
    fn invitation(&self, name: &str, role: &str) -> RequestBuilder {
        self.post("/v1/staff")
            .json(&json!({ "name": name, "email": format!("{name}@clinic.example"), "role": role }))
    }

    /// Gives the link.
    async fn invite(&self, name: &str, role: &str) -> Result<String> {
        let (status, account) = send(self.invitation(name, role)).await?;
        assert_eq!(status, 201, "{account}");
        Ok(text(&account["link"]).to_owned())
    }

    async fn member(&self, name: &str, role: &str) -> Result<Member> {
        Member::from_answer(self.redeem(&self.invite(name, role).await?, PASSWORD, None)).await
    }

    async fn reset_link(&self, member: &Member, body: Value) -> Result<String> {
        Ok(text(&ok(self.post(&format!("/v1/staff/{}/reset", member.id)).json(&body)).await?["link"])
            .to_owned())
    }

    fn redeem(&self, link: &str, password: &str, code: Option<&str>) -> RequestBuilder {
        let body = json!({ "token": link.rsplit('/').next(), "password": password, "code": code });
        self.keyless(Method::POST, "/v1/password-resets/redeem").json(&body)
    }

    fn sign_in(&self, email: &str, password: &str, code: Option<&str>) -> RequestBuilder {
        self.keyless(Method::POST, "/v1/sessions")
            .json(&json!({ "email": email, "password": password, "code": code }))
    }

    /// Gives its id, and the key.
    async fn scoped_key(&self, scope: &str) -> Result<(String, String)> {
        let (status, key) =
            send(self.post("/v1/keys").json(&json!({ "name": scope, "scopes": [scope] }))).await?;
        assert_eq!(status, 201, "{key}");
        Ok((text(&key["id"]).to_owned(), text(&key["key"]).to_owned()))
    }

    fn deletion(&self, path: &str) -> RequestBuilder {
        self.keyless(Method::DELETE, path).bearer_auth(self.api_key())
    }

    fn skip(&self, time: Duration) {
        self.set_time(self.now() + time);
    }
}

/// At the start of an hour, and so of every window in which tries are counted.
async fn desk_with(config: &str) -> Result<Rig> {
    let rig = Rig::with_config(echo(), config).await?;
    let seconds = rig.now().duration_since(std::time::UNIX_EPOCH)?.as_secs();
    rig.skip(Duration::from_secs(3600 - seconds % 3600));
    Ok(rig)
}
