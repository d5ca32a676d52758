//! Anthropic's Messages API.

mod reader;
mod request;

pub(super) use reader::MessagesReader;
pub(super) use request::request;
