//! The admins' routes for API keys.

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answers::{Created, Empty};
use super::extract::{Body, Id};
use super::list::List;
use super::query::ListQuery;
use super::{Answer, Problem, Shared, audit};
use crate::auth::{self, Scope};
use crate::store::{self, Connection, StoredKey};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewKey {
    name: String,
    scopes: Vec<Scope>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct MadeKey {
    #[serde(flatten)]
    stored: StoredKey,
    /// It is shown this once.
    key: String,
}

pub(super) async fn list(
    State(runtime): Shared,
    ListQuery(paging, _): ListQuery,
) -> Answer<Json<List<StoredKey>>> {
    let keys = runtime.store.read().await?.keys(paging.by_id()?).await?;
    Ok(paging.list(keys, |key| key.id.clone()))
}

pub(super) async fn make(
    State(runtime): Shared,
    Body(NewKey { name, scopes }): Body<NewKey>,
) -> Answer<audit::Detailed<Created<MadeKey>>> {
    let (stored, key) = auth::make_key(&runtime, &name, scopes).await?;
    let detail = audit::detail(format!("{} {}", stored.name, stored.scopes));
    Ok((detail, Created(MadeKey { stored, key: key.expose().to_owned() })))
}

pub(super) async fn revoke(State(runtime): Shared, Id(id): Id) -> Answer<audit::Detailed<Json<Empty>>> {
    async fn delete(connection: &mut Connection, (id,): &(String,)) -> store::Result<Option<StoredKey>> {
        connection.delete_key(id).await
    }
    let key = runtime.store.write(delete, (id.clone(),)).await?;
    let key = key.ok_or_else(|| Problem::not_found("key_not_found", "key", &id))?;
    Ok((audit::detail(key.name), Json(Empty {})))
}
