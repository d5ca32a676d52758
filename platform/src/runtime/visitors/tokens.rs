//! Visitors' tokens, which the server signs and stores nowhere, and the JWTs by which a site vouches for its users.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::Sha256;

use super::{Visitor, Widget};
use crate::clock::Timestamp;
use crate::runtime::{APP_ADDRESS, Runtime};
use crate::store::{Address, Profile, Result, new_id};

const TOKEN_PREFIX: &str = "dbv_";
const LONGEST_TOKEN: usize = 4096;
/// The namespace of anonymous visitors, which neither the chat route's `user` nor a site's `sub` can name.
const ANONYMOUS_ADDRESS: &str = "visitor";
/// How far a site's clock may be ahead, in seconds.
const CLOCK_SKEW: f64 = 60.0;

#[derive(Serialize, Deserialize)]
struct Claims {
    widget: String,
    is_signed_in: bool,
    address: String,
    profile: Profile,
    until: i64,
}

/// A user that a site has vouched for.
pub(crate) struct SignedIn {
    pub(crate) user: String,
    pub(crate) profile: Profile,
    until: Timestamp,
}

impl Runtime {
    /// `None` unless the token is ours, has not lapsed, and its widget still takes such visitors.
    pub(crate) fn visitor(&self, token: &str) -> Option<Visitor> {
        let signed = token.strip_prefix(TOKEN_PREFIX).filter(|_| token.len() <= LONGEST_TOKEN)?;
        let (encoded, signature) = signed.split_once('.')?;
        let claims: Claims = decode(encoded)?;
        let widget = self.widgets.get(&claims.widget)?;
        let is_valid =
            to_sign(widget, &claims, encoded).iter().any(|signed| self.is_signed(signed, signature))
                && self.clock.now().0 < claims.until
                && (claims.is_signed_in || widget.config.anonymous);
        is_valid.then(|| self.visitor_of(widget, claims).ok())?
    }

    /// With an `earlier` visitor, it is the same one's.
    pub(crate) fn anonymous_token(
        &self,
        widget: &Arc<Widget>,
        earlier: Option<Visitor>,
    ) -> Result<(String, Visitor)> {
        let claims = Claims {
            widget: widget.name.clone(),
            is_signed_in: false,
            address: earlier.map_or_else(|| new_id("visitor"), |visitor| visitor.address.address),
            profile: Profile::default(),
            until: self.clock.now().after(widget.config.token_time.0).0,
        };
        self.issue(widget, claims)
    }

    /// It lasts no longer than the site's word.
    pub(crate) fn signed_in_token(&self, widget: &Arc<Widget>, user: SignedIn) -> Result<(String, Visitor)> {
        let until = user.until.min(self.clock.now().after(widget.config.token_time.0)).0;
        let (address, profile) = (user.user, user.profile);
        self.issue(
            widget,
            Claims { widget: widget.name.clone(), is_signed_in: true, address, profile, until },
        )
    }

    fn issue(&self, widget: &Arc<Widget>, claims: Claims) -> Result<(String, Visitor)> {
        let encoded = URL_SAFE_NO_PAD.encode(serde_json::to_vec(&claims)?);
        let signature = self.sign(&to_sign(widget, &claims, &encoded)[0])?;
        Ok((format!("{TOKEN_PREFIX}{encoded}.{signature}"), self.visitor_of(widget, claims)?))
    }

    fn visitor_of(&self, widget: &Arc<Widget>, claims: Claims) -> Result<Visitor> {
        let kind = if claims.is_signed_in { APP_ADDRESS } else { ANONYMOUS_ADDRESS };
        Ok(Visitor {
            namespace: self.keyed_hash(&json!(["visitor", widget.name, kind, claims.address]))?,
            widget: widget.clone(),
            address: Address::new(kind, &claims.address),
            profile: claims.profile,
            expires_at: Timestamp(claims.until),
        })
    }
}

impl Visitor {
    pub(crate) fn is_anonymous(&self) -> bool {
        self.address.kind == ANONYMOUS_ADDRESS
    }
}

/// With the site's secret in it, so that changing a secret that has leaked ends all that was got with it.
/// There is one for each secret, and always a first.
fn to_sign(widget: &Widget, claims: &Claims, encoded: &str) -> Vec<Value> {
    match widget.config.secret.as_ref().filter(|_| claims.is_signed_in) {
        Some(secrets) => {
            secrets.iter().map(|secret| json!(["visitor", encoded, secret.0.expose()])).collect()
        }
        None => vec![json!(["visitor", encoded, null])],
    }
}

impl Widget {
    /// Reads a JWT of the site's. An error tells the site's developer what is wrong with it.
    pub(crate) fn signed_in(&self, jwt: &str, now: Timestamp) -> Result<SignedIn, &'static str> {
        #[derive(Deserialize)]
        struct Header {
            alg: String,
        }
        #[derive(Deserialize)]
        struct Payload {
            sub: String,
            exp: f64,
            nbf: Option<f64>,
            name: Option<String>,
            language: Option<String>,
        }
        let secrets = self.config.secret.as_ref().ok_or("this widget has no `secret`")?;
        let parts = jwt.rsplit_once('.').filter(|_| jwt.len() <= LONGEST_TOKEN);
        let (signed, signature) = parts.ok_or("it is not a JWT of up to 4096 bytes")?;
        let (header, payload) = signed.split_once('.').ok_or("it is not a JWT")?;
        decode(header).filter(|Header { alg }| alg == "HS256").ok_or("its `alg` is not HS256")?;
        let has_signed = |secret: &str| {
            let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok()?;
            mac.chain_update(signed).verify_slice(&URL_SAFE_NO_PAD.decode(signature).ok()?).ok()
        };
        (secrets.iter().find_map(|secret| has_signed(secret.0.expose())))
            .ok_or("it is not signed with this widget's `secret`")?;
        let Payload { sub, exp, nbf, name, language } =
            decode(payload).ok_or("it needs `sub`, a string, and `exp`, a number")?;
        let time = |seconds: f64| Timestamp((seconds * 1000.0) as i64);
        if time(exp) <= now || nbf.is_some_and(|start| time(start - CLOCK_SKEW) > now) {
            return Err("it has expired, or is not valid yet");
        }
        Ok(SignedIn { user: sub, profile: Profile { name, language }, until: time(exp) })
    }
}

fn decode<T: DeserializeOwned>(encoded: &str) -> Option<T> {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(encoded).ok()?).ok()
}
