//! What the platform does for a user's addresses.

use super::{BoxFuture, ToolDefinition};
use crate::Result;

pub trait Linker: Send + Sync {
    fn link(&self, address: String) -> BoxFuture<'_, Result<()>>;
    fn unlink(&self, address: String) -> BoxFuture<'_, Result<()>>;
    fn addresses(&self) -> BoxFuture<'_, Result<Vec<String>>>;
}

pub fn link_tools() -> Vec<ToolDefinition> {
    crate::link_tools().into_iter().map(|tool| tool.0).collect()
}
