//! OpenAI's Chat Completions, and the many servers that imitate it.

mod chunk;
mod reader;
mod request;

pub(super) use reader::ChatReader;
pub(super) use request::request;
