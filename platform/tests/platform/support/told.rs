//! What a model was told of its user's messages.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use deskbell_platform::testing::ScriptedModel;
use serde_json::Value;

use super::{Rig, text};

pub(crate) const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\xff a picture";
pub(crate) const PDF: &[u8] = b"%PDF-1.7\n\0\xff a letter";

#[derive(Debug, Default)]
pub(crate) struct Told {
    /// What the platform put before the words.
    pub(crate) context: String,
    pub(crate) words: String,
    /// Each one's type and content.
    pub(crate) files: Vec<(String, Vec<u8>)>,
}

/// Parts the blocks and the time of day from the words that follow them.
pub(crate) fn split_context(message: &str) -> (&str, &str) {
    message.split_at(message.len() - ScriptedModel::words(message).len())
}

/// Each message of the request that is in the user's role.
pub(crate) fn told(request: &Value) -> Vec<Told> {
    let read = |message: &Value| {
        let parts = message["content"].as_array().map(Vec::as_slice).unwrap_or_default();
        let all = text(parts.first().map_or(&message["content"], |part| &part["text"]));
        let (context, words) = split_context(all);
        Told { context: context.into(), words: words.into(), files: parts.iter().filter_map(file).collect() }
    };
    let messages = request["messages"].as_array().into_iter().flatten();
    messages.filter(|message| message["role"] == "user").map(read).collect()
}

fn file(part: &Value) -> Option<(String, Vec<u8>)> {
    let audio = &part["input_audio"];
    let (media_type, data) = match part["image_url"]["url"].as_str().or(part["file"]["file_data"].as_str()) {
        Some(url) => url.strip_prefix("data:")?.split_once(";base64,")?,
        None => (audio["format"].as_str()?, audio["data"].as_str()?),
    };
    Some((media_type.to_owned(), STANDARD.decode(data).ok()?))
}

impl Told {
    /// The lines of the block of this name, if it was told.
    pub(crate) fn block(&self, name: &str) -> Option<&str> {
        Some(self.context.split_once(&format!("<block name=\"{name}\">\n"))?.1.split_once("\n</block>")?.0)
    }

    pub(crate) fn whole(&self) -> String {
        format!("{}{}", self.context, self.words)
    }
}

impl Rig {
    /// The last such message of the model's last request.
    pub(crate) fn last_told(&self) -> Told {
        told(&self.last_request()).pop().expect("the request has a user's message")
    }

    /// The same as `last_prompt` shows it, after each block of news that came with it, as `name: lines` and an empty line.
    pub(crate) fn last_news_and_words(&self) -> String {
        let told = self.last_told();
        let news = ["notifications", "input"]
            .into_iter()
            .filter_map(|name| Some(format!("{name}: {}\n\n", told.block(name)?)));
        news.chain(self.last_prompt().pop().map(|line| line.replacen("user: ", "", 1))).collect()
    }
}
