//! Email, against a real Dovecot and a real Exim, and the commands that set it up.

mod commands;
mod mailbox;
mod provider;
mod relay;
mod servers;
mod signing_in;

use serde_json::Value;

use crate::support::{Server, Site, wait_for};
use servers::{DESK, PASSWORD};

/// The clinic as a menu, on a mailbox that has these `keys`.
fn clinic(keys: &str) -> Site {
    let site = Site::new("log = 'debug'\nlimits.status_time = '100ms'\nlimits.file_bytes = 200000");
    site.add_tables(&format!(
        "[email.desk]\nagent = 'health-chat'\naddress = '{DESK}'\nmessages_per_minute = 100\n{keys}\n"
    ));
    site
}

fn with_password(imap_url: &str, smtp_url: &str) -> String {
    format!("imap_url = '{imap_url}'\nsmtp_url = '{smtp_url}'\npassword = '{PASSWORD}'")
}

/// From Ana. Its text, which is one word, is also its id.
fn mail(word: &str) -> String {
    format!(
        "From: Ana <ana@people.example>\r\nTo: {DESK}\r\nSubject: Hello\r\nMessage-ID: <{word}@people.example>\r\n\r\n{word}\r\n"
    )
}

impl Server {
    /// Waits for `last`, and gives all that users have written in any thread, sorted.
    async fn heard_until(&self, last: &str) -> Vec<String> {
        wait_for(&format!("the mail {last:?}"), async || {
            let mut heard = Vec::new();
            for thread in self.list("/v1/threads").await {
                let messages = self.list(&format!("/v1/threads/{}/messages", thread["id"].as_str()?)).await;
                let written = messages.iter().filter(|message| message["role"] == "user");
                heard.extend(written.filter_map(|message| message["content"].as_str().map(str::to_owned)));
            }
            heard.sort();
            heard.iter().any(|text| text == last).then_some(heard)
        })
        .await
    }

    /// Waits for a notice that has `words`.
    async fn notice(&self, words: &str) -> Value {
        wait_for(&format!("the notice {words:?}"), async || {
            let mut notices = self.list("/v1/notices").await.into_iter().map(|notice| notice["data"].clone());
            notices.find(|data| data["message"].as_str().is_some_and(|message| message.contains(words)))
        })
        .await
    }
}
