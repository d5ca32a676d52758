//! Requests as each provider makes them.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::RequestBuilder;
use sha2::Sha256;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Provider {
    Raw,
    Postmark,
    SendGrid,
    SignedSendGrid,
    Mailgun,
    MultipartMailgun,
}

pub(super) const PROVIDERS: [Provider; 6] = [
    Provider::Raw,
    Provider::Postmark,
    Provider::SendGrid,
    Provider::SignedSendGrid,
    Provider::Mailgun,
    Provider::MultipartMailgun,
];

pub(super) struct Courier {
    provider: Provider,
    key: EcdsaKeyPair,
    pub(super) secret: &'static str,
    pub(super) mailbox: &'static str,
    pub(super) envelope: (&'static str, String),
    /// Mailgun's. With no token, each request has its own.
    pub(super) signed_at: u64,
    pub(super) token: Option<&'static str>,
}

impl Courier {
    pub(super) fn new(provider: Provider) -> Result<Self> {
        let (key, envelope) = (EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING)?, (ANA, DESK.into()));
        Ok(Self { provider, key, envelope, secret: SECRET, mailbox: "desk", signed_at: START, token: None })
    }

    /// Those by which a table knows it, besides the password.
    pub(super) fn keys(&self) -> Result<String> {
        Ok(match self.provider {
            Provider::SignedSendGrid => {
                format!(
                    "sendgrid_public_key = '{}'\n",
                    STANDARD.encode(self.key.public_key().as_der()?.as_ref())
                )
            }
            Provider::Mailgun | Provider::MultipartMailgun => format!("mailgun_signing_key = '{SECRET}'\n"),
            _ => String::new(),
        })
    }

    /// Gives the status, once the desk has settled.
    pub(super) async fn bring(&self, rig: &Rig, raw: impl AsRef<[u8]>) -> Result<u16> {
        let status = self.request(rig, raw.as_ref())?.send().await?.status().as_u16();
        rig.settle().await.map(|()| status)
    }

    fn request(&self, rig: &Rig, raw: &[u8]) -> Result<RequestBuilder> {
        let post = |path: &str| rig.keyless(Method::POST, &format!("/webhooks/email/{}{path}", self.mailbox));
        let with_password = |path| post(path).basic_auth("anybody", Some(self.secret));
        let ((from, to), time) = (&self.envelope, self.signed_at.to_string());
        let envelope = json!({ "from": from, "to": [to] }).to_string();
        let sendgrid = multipart(&[("email", raw), ("envelope", envelope.as_bytes())]);
        let token = self.token.map_or_else(|| fastrand::u64(..).to_string(), Into::into);
        let mac =
            Hmac::<Sha256>::new_from_slice(self.secret.as_bytes())?.chain_update(&time).chain_update(&token);
        let signature = hex::encode(mac.finalize().into_bytes());
        let mailgun = [
            ("sender", from.as_bytes()),
            ("recipient", to.as_bytes()),
            ("body-mime", raw),
            ("timestamp", time.as_bytes()),
            ("token", token.as_bytes()),
            ("signature", signature.as_bytes()),
        ];
        Ok(match self.provider {
            Provider::Raw => with_password(&format!("?to={to}")).body(raw.to_vec()),
            Provider::Postmark => with_password("/postmark").json(
                &json!({ "OriginalRecipient": to, "RawEmail": String::from_utf8_lossy(raw), "Headers": [] }),
            ),
            Provider::SendGrid => with_password("/sendgrid").header("content-type", MULTIPART).body(sendgrid),
            Provider::SignedSendGrid => {
                let signature =
                    self.key.sign(&SystemRandom::new(), &[time.as_bytes(), &sendgrid].concat())?;
                post("/sendgrid")
                    .header("x-twilio-email-event-webhook-signature", STANDARD.encode(signature))
                    .header("x-twilio-email-event-webhook-timestamp", time)
                    .header("content-type", MULTIPART)
                    .body(sendgrid)
            }
            Provider::Mailgun => {
                let pair = |(name, value)| {
                    format!("{name}={}", form_urlencoded::byte_serialize(value).collect::<String>())
                };
                post("/mailgun/mime")
                    .header("content-type", "application/x-www-form-urlencoded")
                    .body(mailgun.map(pair).join("&"))
            }
            Provider::MultipartMailgun => {
                post("/mailgun/mime").header("content-type", MULTIPART).body(multipart(&mailgun))
            }
        })
    }
}

const MULTIPART: &str = "multipart/form-data; boundary=xYzZY";

fn multipart(fields: &[(&str, &[u8])]) -> Vec<u8> {
    let part = |(name, value): &(&str, &[u8])| {
        [
            format!("--xYzZY\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n").as_bytes(),
            value,
            b"\r\n",
        ]
        .concat()
    };
    fields.iter().flat_map(part).chain(*b"--xYzZY--\r\n").collect()
}
