//! Fetching what people attach.

use reqwest::{Method, StatusCode, Url};

use super::WhatsApp;
use crate::channels::request;
use crate::store::{Fault, SendError};

const MEDIA_HOST: &str = "lookaside.fbsbx.com";

impl WhatsApp {
    /// An address in a webhook lasts five minutes, so a fresh one is always asked for.
    pub(super) async fn fetch_media(&self, id: &str, limit: usize) -> Result<Vec<u8>, SendError> {
        let refusal = |cause: String| SendError::new(Fault::Undeliverable, cause);
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return Err(refusal("its id is not one of Meta's".into()));
        }
        let media = self.get(id, &[]).await?;
        let size = media["file_size"].as_u64().or_else(|| media["file_size"].as_str()?.parse().ok());
        if size.is_some_and(|size| usize::try_from(size).ok().is_none_or(|size| size > limit)) {
            return Err(request::too_large(limit));
        }
        let url = media["url"]
            .as_str()
            .and_then(|url| Url::parse(url).ok())
            .ok_or(refusal("Meta gave no address for it".into()))?;
        if !self.may_have_token(&url) {
            return Err(refusal(format!(
                "it is at {}, which is not among `media_hosts`",
                url.origin().ascii_serialization()
            )));
        }
        let response = request::send(self.authorized(Method::GET, url.as_str())).await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Err(SendError::new(Fault::Temporary, "its address has lapsed"));
        }
        request::download(response, limit).await
    }

    fn may_have_token(&self, url: &Url) -> bool {
        let is_listed = |host: &str| match &self.config.media_hosts {
            Some(hosts) => hosts.iter().any(|listed| listed.eq_ignore_ascii_case(host)),
            None => host == MEDIA_HOST,
        };
        Url::parse(&self.base_url).is_ok_and(|base| base.origin() == url.origin())
            || (url.scheme() == "https" && url.port().is_none() && url.host_str().is_some_and(is_listed))
    }
}
