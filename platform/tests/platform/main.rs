//! The platform, tested through its front door. With `DESKBELL_TEST_DATABASE` set, these run on PostgreSQL.

mod agents;
mod bad_input;
mod cancelling;
mod chat;
mod crashes;
mod failures;
mod idempotency;
mod lists;
mod model_calls;
mod model_faults;
mod model_ids;
mod outline;
mod queue;
mod replay;
mod runs;
mod shutdown;
mod starting_runs;
mod steps;
mod streams;
mod support;
mod tools;
mod wiring;
