use axum::Json;
use axum::extract::State;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;

use super::list::List;
use super::query::ListQuery;
use super::{Answer, Shared};
use crate::store::{Grouping, Payer, Total, UsageFilter};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Filter {
    by: Option<Grouping>,
    agent: Option<String>,
    user_id: Option<String>,
    thread_id: Option<String>,
    turn_id: Option<String>,
    run_id: Option<String>,
    #[schemars(with = "Option<String>", extend("format" = "date"))]
    from: Option<Date>,
    #[schemars(with = "Option<String>", extend("format" = "date"))]
    to: Option<Date>,
}

pub(super) async fn list(
    State(runtime): Shared,
    ListQuery(paging, filter): ListQuery<Filter>,
) -> Answer<Json<List<Total>>> {
    let Filter { by, agent, user_id, thread_id, turn_id, run_id, from, to } = filter;
    let [from, to] = [from, to].map(|day| day.map(|day| day.to_string()));
    let filter = UsageFilter { payer: Payer { agent, user_id, thread_id, turn_id, run_id }, from, to };
    let totals =
        runtime.store.read().await?.usage_totals(&filter, by.unwrap_or_default(), paging.by_id()?).await?;
    Ok(paging.list(totals, |total| total.id.clone()))
}
