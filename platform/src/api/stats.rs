use axum::Json;
use axum::extract::State;
use jiff::ToSpan;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;

use super::list::List;
use super::query::ListQuery;
use super::{Answer, Problem, Shared};
use crate::runtime::DayStats;

const USUAL_DAYS: i32 = 30;
const MOST_DAYS: usize = 366;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Filter {
    #[schemars(with = "Option<String>", extend("format" = "date"))]
    from: Option<Date>,
    #[schemars(with = "Option<String>", extend("format" = "date"))]
    to: Option<Date>,
    agent: Option<String>,
}

pub(super) async fn list(
    State(runtime): Shared,
    ListQuery(paging, Filter { from, to, agent }): ListQuery<Filter>,
) -> Answer<Json<List<DayStats>>> {
    let to = to.unwrap_or_else(|| runtime.today());
    let from = from.unwrap_or_else(|| to.saturating_sub((USUAL_DAYS - 1).days()));
    let mut days: Vec<_> = from.series(1.day()).take_while(|day| *day <= to).take(MOST_DAYS + 1).collect();
    if !(1..=MOST_DAYS).contains(&days.len()) || from.year() < 1970 {
        return Err(Problem::invalid(format!(
            "From `from` to `to` must be 1 to {MOST_DAYS} days, since 1970."
        )));
    }
    let page = paging.by_id()?;
    days.retain(|day| day.to_string().as_str() > page.after);
    days.truncate(usize::try_from(page.limit).unwrap_or(MOST_DAYS));
    let stats = runtime.stats(&days, agent.as_deref().filter(|agent| !agent.is_empty())).await?;
    Ok(paging.list(stats, |day| day.id.clone()))
}
