//! Tests of the real `deskbell` binary, on SQLite or, if `DESKBELL_TEST_DATABASE` holds a URL, on PostgreSQL.

// They send signals.
#![cfg(unix)]

mod backup;
mod bad_start;
mod chat;
mod check;
mod clinic;
mod connections;
mod contract;
mod copy;
mod crash;
mod declared;
mod doctor;
mod email;
mod examples;
mod first_hour;
mod full_disk;
mod large_input;
mod logs;
mod nodes;
mod postgres;
mod presets;
mod rotation;
mod runs;
mod shutdown;
mod simulate;
mod spending;
mod staff;
mod start;
mod support;
#[cfg(feature = "temporal")]
mod temporal;
mod whatsapp_cases;
mod whatsapp_crash;
