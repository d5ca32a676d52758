//! Trying a number's set-up, for `deskbell doctor`.

use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;

use super::WhatsApp;
use crate::channels::{judge_template, request};
use crate::runtime::channel::Finding::{self, Bad, Doubtful, Good};
use crate::store::Fault;

impl WhatsApp {
    pub(super) async fn examine(&self) -> Vec<Finding> {
        let (config, fields) = (&self.config, ("fields", "display_phone_number,verified_name"));
        let number = match self.get(&config.phone_number_id, &[fields]).await {
            Ok(number) => {
                number["display_phone_number"].as_str().unwrap_or(&config.phone_number_id).to_owned()
            }
            Err(error) => {
                return vec![Bad(format!("`access_token` and `phone_number_id` do not work: {error}"))];
            }
        };
        let mut findings = vec![Good(format!("`access_token` works for the number {number}"))];
        let mac = Hmac::<Sha256>::new_from_slice(config.app_secret.first().expose().as_bytes());
        let proof = mac
            .map(|mac| hex::encode(mac.chain_update(config.access_token.expose()).finalize().into_bytes()))
            .unwrap_or_default();
        findings.push(
            match self.get(&config.phone_number_id, &[fields, ("appsecret_proof", &proof)]).await {
                Ok(_) => Good("`app_secret` is that of the token's app".into()),
                Err(error) => Bad(format!(
                    "`app_secret` is not that of the token's app, so every webhook would be refused: {error}"
                )),
            },
        );
        findings.push(self.try_handshake().await);
        let usual = config.template.iter().map(|name| (name, &[][..]));
        for (name, variables) in
            usual.chain(config.templates.iter().map(|(name, variables)| (name, variables.as_slice())))
        {
            findings.push(self.examine_template(name, variables).await);
        }
        findings
    }

    async fn try_handshake(&self) -> Finding {
        let (url, token) = (&self.around.webhook_url, self.config.verify_token.first().expose());
        let query = [("hub.mode", "subscribe"), ("hub.verify_token", token), ("hub.challenge", "1")];
        let answer = async {
            request::download(
                request::send(self.around.http.for_url(url).map(|client| client.get(url).query(&query)))
                    .await?,
                100,
            )
            .await
        };
        match answer.await {
            Ok(body) if body == b"1" => {
                Good("a server answers the webhook's handshake with this `verify_token`".into())
            }
            Err(error) if error.kind == Fault::Setup => Doubtful(
                "the server at the webhook URL refuses this `verify_token`; restart it if you have changed that".into(),
            ),
            _ => Doubtful(
                "no server answers the webhook's handshake; start one before you give Meta the address"
                    .into(),
            ),
        }
    }

    async fn examine_template(&self, name: &str, expected: &[String]) -> Finding {
        let Some(account) = &self.config.business_account_id else {
            return Doubtful(format!(
                "the template `{name}` cannot be checked without `business_account_id`"
            ));
        };
        let found = match self
            .get(&format!("{account}/message_templates"), &[("name", name), ("limit", "200")])
            .await
        {
            Ok(found) => found,
            Err(error) => return Bad(format!("the template `{name}` cannot be looked up: {error}")),
        };
        // Meta also lists those whose names only contain this one.
        let versions: Vec<_> = found["data"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|version| version["name"] == name)
            .collect();
        let Some(version) = versions.iter().find(|version| version["language"] == self.language()) else {
            let languages: Vec<_> =
                versions.iter().filter_map(|version| version["language"].as_str()).collect();
            return Bad(match languages.as_slice() {
                [] => format!("there is no template `{name}`"),
                _ => format!(
                    "the template `{name}` is in {}, and `language` is {}",
                    languages.join(", "),
                    self.language()
                ),
            });
        };
        let (bodies, others): (Vec<&Value>, Vec<_>) =
            version["components"].as_array().into_iter().flatten().partition(|part| part["type"] == "BODY");
        if others.iter().any(|part| {
            part.to_string().contains("{{") || part["format"].as_str().is_some_and(|format| format != "TEXT")
        }) {
            return Bad(format!(
                "the template `{name}` needs media or a variable outside its body, which cannot be filled"
            ));
        }
        let texts = bodies.iter().filter_map(|body| body["text"].as_str());
        let variables = texts
            .flat_map(|text| text.split("{{").skip(1))
            .filter_map(|rest| Some(rest.split_once("}}")?.0.trim().to_owned()));
        let standing = (
            version["status"].as_str().unwrap_or("unknown"),
            version["category"].as_str().unwrap_or_default(),
        );
        judge_template(name, standing, &variables.collect(), expected)
    }
}
