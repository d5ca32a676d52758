//! Test an app through its front door, on a real database, with a scripted model and a clock to move.
//!
//! ```
//! use deskbell_platform::testing::Desk;
//! use deskbell_sdk::*;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<()> {
//! let faq = chat_agent("faq", async |turn: Turn| turn.submit(turn.messages()).await);
//! let desk = Desk::start(App::new().agent(faq)).await?;
//! desk.model().says("We open at nine.");
//! assert_eq!(desk.chat("faq", "my-thread", "When do you open?").await?, "We open at nine.");
//! # Ok(())
//! # }
//! ```
//!
//! Each desk has a SQLite database of its own or, if `DESKBELL_TEST_DATABASE` holds a PostgreSQL URL, a
//! schema of its own there. With the feature `temporal`, the server whose address is in `DESKBELL_TEST_TEMPORAL` drives its
//! runs. Nothing else is read from the environment.

mod desk;
mod model;
mod process;
mod strict;

pub use desk::{Desk, DeskBuilder};
pub use model::ScriptedModel;

pub use crate::simulator::{Mishap, PhoneMessage, ReceivedMail, SimulatedEmail, SimulatedWhatsApp};

/// Each route's method and path, for the platform's own tests.
#[doc(hidden)]
pub fn routes() -> Vec<String> {
    crate::api::route_names()
}
