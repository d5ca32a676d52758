//! Stand-ins for providers, which refuse what the real ones refuse. They share no code with the channels.

mod graph;
mod rules;
mod whatsapp;

pub use whatsapp::{Mishap, PhoneMessage, SimulatedWhatsApp};
