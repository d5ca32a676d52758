//! The workflows of the example clinic, and the rules that its agents share with them.

mod booking;
mod diary;
mod refusal;
mod slot;
mod visit;

pub use booking::booking;
pub use diary::free_slots_on;
pub use refusal::Refusal;
pub use slot::{OPENING_HOURS, Slot, local_time};
pub use visit::{Visit, parse_date, parse_name, parse_time};
