use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::internal::{self, BlockDefinition};
use crate::{Error, Result, Tool, ToolCall, Turn, define_tool};

/// As many as a block has lines.
const LONGEST_LIST: usize = 20;

/// A named piece of context, told to the model when it has changed. Made by [`block`], and added with
/// [`Agent::blocks`](crate::Agent::blocks).
#[derive(Clone)]
#[must_use]
pub struct Block(pub(crate) BlockDefinition);

/// A block that `render` writes at the start of each turn, from its [state](crate::Context::block) or, with none, from the
/// default. Its `name` is 1 to 64 letters, digits, `-` and `_`. An empty text costs nothing.
///
/// The [`Turn`] can read all state, other blocks' too, and cannot change it.
///
/// ```
/// # use deskbell_sdk::*;
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Item {
///     name: String,
/// }
///
/// let add = define_tool("add_to_cart", "Add an item.", async |call: ToolCall, item: Item| {
///     let mut cart: Vec<String> = call.context().block("cart").await?.map(|cart| cart.value).unwrap_or_default();
///     cart.push(item.name);
///     call.context().set_block("cart", &cart).await
/// });
/// let cart = block("cart", async |_: Turn, cart: Vec<String>| Ok(cart.join("\n"))).tools([add]);
/// ```
pub fn block<T, F, Fut>(name: impl Into<String>, render: F) -> Block
where
    T: DeserializeOwned + Default + Send + 'static,
    F: FnOnce(Turn, T) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Result<String>> + Send + 'static,
{
    let name = name.into();
    let own = name.clone();
    let render = internal::function(async move |host| {
        let turn = Turn(host);
        let state = turn.context().block(&own).await?.map(|state| state.value).unwrap_or_default();
        render(turn, state).await
    });
    Block(BlockDefinition { name, render, tools: Vec::new(), lifetime: None })
}

impl Block {
    /// Adds tools to each agent that has the block.
    pub fn tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.0.tools.extend(tools.into_iter().map(|tool| tool.0));
        self
    }

    /// Has the block there only for this many turns after each time that its state is set. Then its state is removed.
    pub fn lifetime(mut self, turns: u32) -> Self {
        self.0.lifetime = Some(turns);
        self
    }

    /// The block `notes`, which the model keeps with `add_note` and `remove_note`.
    pub fn notes() -> Self {
        list("notes").tools([
            adding("notes", "add_note", "Keep a short note for later in this conversation."),
            removing("notes", "remove_note", "Remove a note that no longer holds."),
        ])
    }

    /// The block `tasks`, which the model keeps with `add_task` and `finish_task`.
    pub fn tasks() -> Self {
        list("tasks").tools([
            adding("tasks", "add_task", "Add something that is still to be done in this conversation."),
            removing("tasks", "finish_task", "Take a task that is done off the list."),
        ])
    }
}

/// Numbers are never used twice, so that a call made from an older telling removes nothing else.
#[derive(Default, Serialize, Deserialize)]
struct List {
    last: u32,
    items: Vec<(u32, String)>,
}

#[derive(Deserialize, JsonSchema)]
struct NewItem {
    /// One line.
    #[schemars(length(min = 1, max = 280))]
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct ItemNumber {
    /// As it is listed.
    number: u32,
}

fn list(name: &'static str) -> Block {
    block(name, async |_: Turn, list: List| {
        Ok(list.items.iter().map(|(number, text)| format!("{number}. {text}\n")).collect())
    })
}

async fn stored(call: &ToolCall, block: &str) -> Result<List> {
    Ok(call.context().block(block).await?.map(|state| state.value).unwrap_or_default())
}

fn adding(block: &'static str, name: &str, description: &str) -> Tool {
    define_tool(name, description, async move |call: ToolCall, NewItem { text }| {
        let mut list = stored(&call, block).await?;
        if list.items.len() >= LONGEST_LIST {
            return Err(Error::invalid(format!(
                "there are {LONGEST_LIST} {block} already; remove one first"
            )));
        }
        list.last += 1;
        list.items.push((list.last, text.replace(char::is_control, " ")));
        call.context().set_block(block, &list).await?;
        Ok(format!("It is number {}.", list.last))
    })
}

fn removing(block: &'static str, name: &str, description: &str) -> Tool {
    define_tool(name, description, async move |call: ToolCall, ItemNumber { number }| {
        let mut list = stored(&call, block).await?;
        let index = list.items.iter().position(|(listed, _)| *listed == number);
        list.items.remove(
            index.ok_or_else(|| Error::invalid(format!("none of the {block} has the number {number}")))?,
        );
        call.context().set_block(block, &list).await?;
        Ok("It is off the list.")
    })
}
