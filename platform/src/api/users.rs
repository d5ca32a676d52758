use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;

use super::extract::{Body, Id};
use super::{Answer, Problem, Shared};
use crate::clock::Timestamp;
use crate::store::{Address, Connection, Contact, OptOut, Profile};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "User")]
pub(super) struct UserView {
    id: String,
    #[serde(flatten)]
    profile: Profile,
    addresses: Vec<Address>,
    channels: Vec<ContactView>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Contact")]
struct ContactView {
    channel: String,
    address: Option<String>,
    name: Option<String>,
    thread_id: Option<String>,
    window_ends_at: Option<Timestamp>,
    opted_out: Vec<OptOut>,
}

pub(super) fn check_profile(Profile { name, language }: &Profile) -> Answer<()> {
    name.iter().try_for_each(|name| super::chat::check_name("`name`", name))?;
    let is_tag = |tag: &String| {
        (2..=35).contains(&tag.len())
            && tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    if language.iter().all(is_tag) {
        Ok(())
    } else {
        Err(Problem::invalid("`language` must be a tag such as `pt` or `en-GB`."))
    }
}

/// Replaces both their name and their language.
pub(super) async fn describe(
    State(runtime): Shared,
    Id(id): Id,
    Body(profile): Body<Profile>,
) -> Answer<Json<UserView>> {
    async fn set(connection: &mut Connection, (id, profile): &(String, Profile)) -> crate::store::Result<()> {
        connection.index_user_again(id).await?;
        connection.set_profile(id, profile).await
    }
    check_profile(&profile)?;
    runtime.store.write(set, (id.clone(), profile)).await?;
    show(State(runtime), Id(id)).await
}

pub(super) async fn show(State(runtime): Shared, Id(id): Id) -> Answer<Json<UserView>> {
    let mut connection = runtime.store.read().await?;
    let profile =
        connection.profile(&id).await?.ok_or_else(|| Problem::not_found("user_not_found", "user", &id))?;
    let mut channels = Vec::new();
    for contact in connection.contacts_of(&id).await? {
        let opted_out = connection.opt_outs(&runtime.opt_out_keys(&contact)?).await?;
        let window_ends_at =
            runtime.channels.get(&contact.channel).and_then(|channel| channel.window_end(&contact));
        let Contact { channel, address, name, thread_id, .. } = contact;
        channels.push(ContactView { channel, address, name, thread_id, window_ends_at, opted_out });
    }
    Ok(Json(UserView { addresses: connection.addresses_of(&id).await?, id, profile, channels }))
}
