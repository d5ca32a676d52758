//! What staff need to know of a mail thread besides its messages.

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;

use super::extract::Id;
use super::{Answer, Shared, threads};
use crate::runtime::Origin;

#[derive(Serialize, JsonSchema)]
pub(super) struct Envelope {
    /// Where replies go. Unlike a user's addresses, it may be one that nobody has verified.
    address: Option<String>,
    /// Of the last mail that came in.
    subject: Option<String>,
}

pub(super) async fn show(State(runtime): Shared, Id(id): Id) -> Answer<Json<Envelope>> {
    let thread = threads::find(&runtime, &id).await?;
    let mut connection = runtime.store.read().await?;
    let contact = match &thread.contact_id {
        Some(contact_id) => connection.contact(contact_id).await?,
        None => None,
    };
    let last = connection.users_message(&id, i64::MAX, false).await?;
    let context =
        last.as_ref().map(Origin::of).transpose()?.flatten().and_then(|origin| origin.reply_context);
    Ok(Json(Envelope {
        address: contact.and_then(|contact| contact.address.or(contact.spelling)),
        subject: context.and_then(|context| Some(context.get("topic")?.as_str()?.to_owned())),
    }))
}
