//! The limits that the manual states, each at its value and just past it. Some are tested with their subjects instead.

mod channels;
mod code;
mod context;
mod graphql;
mod large;
mod outside;
mod requests;
mod staff;
mod start;

use std::time::{Duration, UNIX_EPOCH};

use deskbell_sdk::*;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::*;

const MINUTE: Duration = Duration::from_mins(1);
const VALUE_BYTES: usize = 2000;
const FILE_BYTES: usize = 100;
/// Sets those two.
const SMALL: &str = "limits = { value_bytes = 2000, file_bytes = 100 }\n";
const OVER_VALUE_BYTES: &str = "is 2001 bytes, and the limit is 2000";
const MAILBOX: &str =
    "[email.desk]\nagent = 'desk'\naddress = 'desk@clinic.example'\nsmtp_url = 'smtp://simulated'\n";
const WIDGET: &str = "[widgets.site]\nagent = 'desk'\norigins = ['https://clinic.example']\n";

fn letters(count: usize) -> String {
    "x".repeat(count)
}

/// A string that has `size` bytes with its quotes.
fn json_of(size: usize) -> String {
    letters(size - 2)
}

/// The request for one more than `limit` must be refused with this status and cause, and the one for `limit` must succeed.
async fn assert_limit(
    limit: usize,
    (status, cause): (u16, &str),
    request: impl Fn(usize) -> RequestBuilder,
) -> Result<()> {
    assert_has(&detail(status, request(limit + 1)).await?, cause);
    let (status, body) = send(request(limit)).await?;
    assert!((200..300).contains(&status), "{limit} gave {status}: {body}");
    Ok(())
}

/// The clock is at the start of every window.
async fn at_midnight(config: &str) -> Result<Rig> {
    let rig = Rig::with_config(echo(), config).await?;
    rig.set_time(UNIX_EPOCH + DAY * 25_600);
    Ok(rig)
}

fn put_record(rig: &Rig, key: &str, body: Value) -> RequestBuilder {
    rig.keyless(Method::PUT, &format!("/v1/records/{key}")).bearer_auth(rig.api_key()).json(&body)
}

/// Has the model call `tool` in the thread `t` of the user `ana`, and gives the result.
async fn result_of(rig: &Rig, tool: &str, arguments: Value) -> Result<String> {
    rig.model().calls(tool, arguments).says("Done.");
    rig.chat_as("desk", "t", "ana", "Please.").await?;
    Ok(rig.last_results().pop().ok_or("there is no result")?)
}
