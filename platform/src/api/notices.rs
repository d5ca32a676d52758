use axum::Json;
use axum::extract::State;

use super::extract::Query;
use super::list::{List, Paging};
use super::{Answer, Shared};
use crate::store::Event;

pub(super) async fn list(State(runtime): Shared, Query(paging): Query<Paging>) -> Answer<Json<List<Event>>> {
    let notices = runtime.store.read().await?.notices(paging.by_number()?).await?;
    Ok(paging.list(notices, |notice| notice.id.to_string()))
}
