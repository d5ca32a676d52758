//! Sending a run a signal, whose value is the request's body.

use axum::Extension;
use axum::extract::{FromRequest, Request, State};
use axum::http::{HeaderMap, StatusCode};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::answers::Accepted;
use super::extract::{AnyJson, Id};
use super::{Answer, Problem, Shared, receipts};
use crate::auth::Caller;
use crate::runtime::{NewSignal, RunRefusal};

#[derive(Serialize, JsonSchema)]
pub(super) struct Signalled {
    run_id: String,
}

pub(super) async fn with_key(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id((id, name)): Id<(String, String)>,
    headers: HeaderMap,
    AnyJson(value): AnyJson,
) -> Answer<Accepted<Signalled>> {
    let receipt =
        receipts::from_header(&headers, &caller, json!(["signal", id]), || json!([name, value.get()]))?;
    let signal = NewSignal { receipt, ..runtime.new_signal(id.clone(), name, value.get().to_owned())? };
    runtime.signal_run(signal).await??;
    Ok(Accepted(Signalled { run_id: id }))
}

/// The token in the address stands in for a key, once. It is checked before the body is read.
pub(super) async fn with_token(
    State(runtime): Shared,
    Id((id, name, token)): Id<(String, String, String)>,
    request: Request,
) -> Answer<Accepted<Signalled>> {
    let receipt = runtime.signal_url_receipt(&id, &name, &token);
    let receipt = receipt.ok_or_else(|| {
        Problem::new(StatusCode::FORBIDDEN, "invalid_signature", "This address is not valid.")
    })?;
    let AnyJson(value) = AnyJson::from_request(request, &runtime).await?;
    let signal =
        NewSignal { receipt: Some(receipt), ..runtime.new_signal(id.clone(), name, value.get().to_owned())? };
    match runtime.signal_run(signal).await? {
        Err(RunRefusal::ReceiptUsed) => {
            Err(Problem::new(StatusCode::GONE, "signal_url_used", "This address has already been used."))
        }
        sent => Ok(sent.map(|()| Accepted(Signalled { run_id: id }))?),
    }
}
