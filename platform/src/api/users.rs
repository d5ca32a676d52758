use axum::Json;
use axum::extract::State;
use serde::Serialize;

use super::extract::Id;
use super::{Answer, Problem, Shared};
use crate::clock::Timestamp;
use crate::store::{Address, Contact, OptOut};

#[derive(Serialize)]
pub(super) struct UserView {
    id: String,
    addresses: Vec<Address>,
    channels: Vec<ContactView>,
}

#[derive(Serialize)]
struct ContactView {
    channel: String,
    address: Option<String>,
    name: Option<String>,
    thread_id: Option<String>,
    window_ends_at: Option<Timestamp>,
    opted_out: Vec<OptOut>,
}

pub(super) async fn show(State(runtime): Shared, Id(id): Id) -> Answer<Json<UserView>> {
    let mut connection = runtime.store.read().await?;
    if !connection.has_user(&id).await? {
        return Err(Problem::not_found("user_not_found", "user", &id));
    }
    let mut channels = Vec::new();
    for contact in connection.contacts_of(&id).await? {
        let opted_out = connection.opt_outs(&runtime.opt_out_keys(&contact)?).await?;
        let window_ends_at =
            runtime.channels.get(&contact.channel).and_then(|channel| channel.window_end(&contact));
        let Contact { channel, address, name, thread_id, .. } = contact;
        channels.push(ContactView { channel, address, name, thread_id, window_ends_at, opted_out });
    }
    Ok(Json(UserView { addresses: connection.addresses_of(&id).await?, id, channels }))
}
