//! One person on every channel.

use crate::{Result, Tool, ToolCall, Turn, define_tool};

impl Turn {
    /// Sends a one-time code to a phone number or a mail address, once, however often the turn is resumed. If the user
    /// then types it, the address is theirs, with all that was known there. No agent ever sees the code.
    ///
    /// It fails if no channel takes the address, if too many codes were asked for, and in an unverified mail thread.
    pub async fn link(&self, address: &str) -> Result<()> {
        self.0.link(address.to_owned()).await
    }

    /// Takes an address from the user. Whoever writes from it next is a stranger. The thread's own address is refused.
    pub async fn unlink(&self, address: &str) -> Result<()> {
        self.0.unlink(address.to_owned()).await
    }

    /// The user's phone numbers and mail addresses.
    pub async fn addresses(&self) -> Result<Vec<String>> {
        self.0.addresses().await
    }
}

impl ToolCall {
    /// As [`Turn::link`]. A call that runs again sends no second code.
    pub async fn link(&self, address: &str) -> Result<()> {
        self.0.link(address.to_owned()).await
    }

    /// As [`Turn::unlink`].
    pub async fn unlink(&self, address: &str) -> Result<()> {
        self.0.unlink(address.to_owned()).await
    }

    /// As [`Turn::addresses`].
    pub async fn addresses(&self) -> Result<Vec<String>> {
        self.0.addresses().await
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Address {
    /// A phone number with + and its country's code, or a mail address.
    address: String,
}

/// The tools `link_address`, `list_addresses` and `unlink_address`, by which a model [links](Turn::link) a user's addresses.
///
/// ```
/// # use deskbell_sdk::*;
/// let agent = chat_agent("desk", async |turn: Turn| turn.submit(turn.messages()).await).tools(link_tools());
/// ```
pub fn link_tools() -> Vec<Tool> {
    let link = "Send a code to another phone number or mail address of the user's, so that they are known there too.";
    let unlink = "Undo the link to one of the user's addresses. Whoever writes from it next is a stranger.";
    vec![
        define_tool("link_address", link, async |call: ToolCall, Address { address }| {
            call.link(&address).await?;
            Ok(
                "A code is on its way. Ask the user to type it here within 10 minutes. On WhatsApp they may first \
                have to answer our message. You will see only [code], and be told whether it was right.",
            )
        }),
        define_tool(
            "list_addresses",
            "List the phone numbers and mail addresses that are linked to the user.",
            async |call: ToolCall, (): ()| call.addresses().await,
        ),
        define_tool("unlink_address", unlink, async |call: ToolCall, Address { address }| {
            call.unlink(&address).await.map(|()| "It is unlinked.")
        }),
    ]
}
