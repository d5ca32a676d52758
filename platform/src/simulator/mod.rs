//! Stand-ins for providers, which refuse what the real ones refuse. They share no code with the channels.

mod graph;
mod mail;
mod rules;
mod smtp;
mod whatsapp;

pub use mail::{ReceivedMail, SimulatedEmail};
pub use whatsapp::{Mishap, PhoneMessage, SimulatedWhatsApp};
