//! Tests of the real `deskbell` binary, on SQLite or, if `DESKBELL_TEST_DATABASE` holds a URL, on PostgreSQL.

// They send signals.
#![cfg(unix)]

mod bad_start;
mod chat;
mod check;
mod clinic;
mod connections;
mod crash;
mod declared;
mod doctor;
mod email;
mod examples;
mod logs;
mod postgres;
mod presets;
mod runs;
mod shutdown;
mod simulate;
mod spending;
mod staff;
mod start;
mod support;
mod whatsapp_cases;
mod whatsapp_crash;
