//! Trying a number's set-up, for `deskbell doctor`.

use reqwest::Method;
use serde_json::Value;

use super::{Twilio, error_of_answer};
use crate::channels::{judge_template, request};
use crate::runtime::channel::Finding::{self, Bad, Good};
use crate::store::SendError;

const CONTENT_URL: &str = "https://content.twilio.com";

impl Twilio {
    pub(super) async fn examine(&self) -> Vec<Finding> {
        let mut findings = vec![match self.get(&format!("{}.json", self.account_url())).await {
            Ok(account) if account["status"] == "active" => {
                Good("`account_sid` and `auth_token` work".into())
            }
            Ok(account) => Bad(format!("the account is not active: it is {}", account["status"])),
            Err(error) => return vec![Bad(format!("`account_sid` and `auth_token` do not work: {error}"))],
        }];
        let usual = self.config.template.iter().map(|name| (name, &[][..]));
        for (name, variables) in
            usual.chain(self.config.templates.iter().map(|(name, variables)| (name, variables.as_slice())))
        {
            let finding = self.examine_template(name, variables).await;
            findings.push(
                finding.unwrap_or_else(|error| {
                    Bad(format!("the template `{name}` cannot be looked up: {error}"))
                }),
            );
        }
        findings
    }

    /// Each of Twilio's templates has one language, so its id settles that.
    async fn examine_template(&self, id: &str, expected: &[String]) -> Result<Finding, SendError> {
        let url = format!(
            "{}/v1/Content/{id}",
            self.config.content_url.as_ref().map_or(CONTENT_URL.into(), ToString::to_string)
        );
        let (content, approval) =
            (self.get(&url).await?, self.get(&format!("{url}/ApprovalRequests")).await?);
        let variables =
            content["variables"].as_object().into_iter().flat_map(|variables| variables.keys().cloned());
        let name = format!("{id} ({})", content["language"].as_str().unwrap_or("no language"));
        let [status, category] = ["status", "category"].map(|key| approval["whatsapp"][key].as_str());
        Ok(judge_template(
            &name,
            (status.unwrap_or("unsubmitted"), category.unwrap_or_default()),
            &variables.collect(),
            expected,
        ))
    }

    async fn get(&self, url: &str) -> Result<Value, SendError> {
        request::json(self.authorized(Method::GET, url), error_of_answer).await
    }
}
