use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use futures_util::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::Serialize;

use super::answers::{Accepted, OneOf};
use super::extract::{Body, Id};
use super::{Answer, Problem, Shared};
use crate::clock::Timestamp;
use crate::store::{Address, Connection, Contact, OptOut, Profile, SECTIONS, StoreError};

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

#[derive(Serialize, JsonSchema)]
pub(super) struct Erasure {
    /// The user's.
    id: String,
    /// The run that calls the app back, if it has a callback.
    run_id: Option<String>,
}

/// 202 if they are gone from the tables, and the app's callback or the scrub of the files is yet to finish.
pub(super) async fn erase(
    State(runtime): Shared,
    Id(id): Id,
) -> Answer<OneOf<Json<Erasure>, Accepted<Erasure>>> {
    let erased =
        runtime.erase(id.clone()).await?.ok_or_else(|| Problem::not_found("user_not_found", "user", &id))?;
    let status = if erased.is_complete { StatusCode::OK } else { StatusCode::ACCEPTED };
    Ok(OneOf::new((status, Json(Erasure { id, run_id: erased.run_id }))))
}

/// It is written as it is read, so that its size has no limit. If a read fails, the answer breaks off.
pub(super) async fn export(State(runtime): Shared, Id(id): Id) -> Answer<OneOf<Json<serde_json::Value>>> {
    let Json(user) = show(State(runtime.clone()), Id(id.clone())).await?;
    let opening = format!(r#"{{"user":{}"#, serde_json::to_string(&user).map_err(StoreError::from)?);
    let sections = stream::iter(0..SECTIONS.len()).flat_map(move |index| {
        let (runtime, id, section) = (runtime.clone(), id.clone(), &SECTIONS[index]);
        let items = stream::try_unfold(0, move |skipped| {
            let (runtime, id) = (runtime.clone(), id.clone());
            async move {
                let items = runtime.store.read().await?.export(&id, section, skipped).await?;
                let text = format!("{}\n{}", if skipped > 0 { "," } else { "" }, items.join(",\n"));
                Ok::<_, StoreError>((!items.is_empty()).then_some((text, skipped + items.len())))
            }
        });
        stream::iter([Ok(format!(",\n\"{}\":[", section.name))])
            .chain(items)
            .chain(stream::iter([Ok("]".into())]))
    });
    let parts = stream::iter([Ok(opening)]).chain(sections).chain(stream::iter([Ok("}\n".into())]));
    let parts = parts.inspect_err(|error| tracing::warn!(%error, "an export broke off"));
    Ok(OneOf::new(([(CONTENT_TYPE, "application/json")], axum::body::Body::from_stream(parts))))
}
