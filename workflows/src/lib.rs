//! The workflows of the example clinic, and the rules that its agents share with them.

mod booking;
mod diary;
mod memory;
mod phone;
mod red_flag;
mod refusal;
mod scan;
mod slot;
mod visit;

pub use booking::{BookingOutcome, MOVE_SIGNAL, NewTime, booking};
pub use diary::free_slots_on;
pub use memory::{BookedVisit, upcoming_visits};
pub use phone::parse_phone;
pub use red_flag::{EMERGENCY_ADVICE, Symptoms, Verdict, names_an_emergency, red_flag};
pub use refusal::Refusal;
pub use scan::{ScanOutcome, is_scannable, scan};
pub use slot::{OPENING_HOURS, Slot, local_time};
pub use visit::{Visit, parse_date, parse_name, parse_time};
