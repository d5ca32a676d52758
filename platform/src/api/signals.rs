//! Sending a run a signal, whose value is the request's body.

use axum::extract::{FromRequest, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::chat::check_name;
use super::extract::{AnyJson, Id};
use super::{Answer, Problem, Shared};
use crate::auth::Caller;
use crate::runtime::{NewSignal, RunRefusal};
use crate::store::Receipt;

type Accepted = (StatusCode, Json<Value>);

pub(super) async fn with_key(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    Id((id, name)): Id<(String, String)>,
    headers: HeaderMap,
    AnyJson(value): AnyJson,
) -> Answer<Accepted> {
    let hash = |parts: Value| hex::encode(Sha256::digest(parts.to_string()));
    let receipt = headers.get("idempotency-key").map(|key| {
        let key = String::from_utf8_lossy(key.as_bytes());
        check_name("Idempotency-Key", &key)?;
        let key = hash(json!(["signal", hex::encode(caller.key_hash), id, key]));
        Answer::Ok(Receipt { key, fingerprint: hash(json!([name, value.get()])) })
    });
    let signal = NewSignal {
        receipt: receipt.transpose()?,
        ..runtime.new_signal(id.clone(), name, value.get().to_owned())?
    };
    runtime.signal_run(signal).await??;
    Ok(accepted(&id))
}

/// The token in the address stands in for a key, once. It is checked before the body is read.
pub(super) async fn with_token(
    State(runtime): Shared,
    Id((id, name, token)): Id<(String, String, String)>,
    request: Request,
) -> Answer<Accepted> {
    let receipt = runtime.signal_url_receipt(&id, &name, &token);
    let receipt = receipt.ok_or_else(|| {
        Problem::new(StatusCode::FORBIDDEN, "invalid_signature", "This address is not valid.")
    })?;
    let AnyJson(value) = AnyJson::from_request(request, &runtime).await?;
    let signal =
        NewSignal { receipt: Some(receipt), ..runtime.new_signal(id.clone(), name, value.get().to_owned())? };
    match runtime.signal_run(signal).await? {
        Err(RunRefusal::ReceiptUsed) => {
            Err(Problem::new(StatusCode::GONE, "address_used", "This address has already been used."))
        }
        sent => Ok(sent.map(|()| accepted(&id))?),
    }
}

fn accepted(run_id: &str) -> Accepted {
    (StatusCode::ACCEPTED, Json(json!({ "run_id": run_id })))
}
