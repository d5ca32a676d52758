//! The shape that all lists share.

use axum::Json;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Problem};
use crate::store::Page;

pub(super) const DEFAULT_LIMIT: u32 = 100;
pub(super) const LARGEST_LIMIT: u32 = 1000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Paging {
    #[schemars(range(min = 1, max = LARGEST_LIMIT), extend("default" = DEFAULT_LIMIT))]
    pub(super) limit: Option<u32>,
    /// The `next` of the page before, which is the id of its last item.
    pub(super) after: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct List<T> {
    pub(super) data: Vec<T>,
    /// The `after` of the next page, if there is one.
    pub(super) next: Option<String>,
}

impl<T> List<T> {
    /// The cursor stays, so a page may be short, or empty, and yet have a next.
    pub(super) fn filter_map(self, keep: impl FnMut(T) -> Option<T>) -> Self {
        Self { data: self.data.into_iter().filter_map(keep).collect(), next: self.next }
    }
}

impl<Cursor> Page<Cursor> {
    /// Nothing follows the latest, so no room is needed to learn of another page.
    pub(super) fn unless_latest(self, is_latest: bool) -> Self {
        Self { limit: self.limit - i64::from(is_latest), ..self }
    }
}

impl Paging {
    /// Asks for one item more than the limit, to learn whether another page follows.
    pub(super) fn by_id(&self) -> Answer<Page<&str>> {
        match self.limit.unwrap_or(DEFAULT_LIMIT) {
            limit @ 1..=LARGEST_LIMIT => {
                Ok(Page { after: self.after.as_deref().unwrap_or(""), limit: i64::from(limit) + 1 })
            }
            _ => Err(Problem::invalid(format!("`limit` must be from 1 to {LARGEST_LIMIT}."))),
        }
    }

    pub(super) fn by_number(&self) -> Answer<Page<i64>> {
        let Page { after, limit } = self.by_id()?;
        Ok(Page { after: event_number("`after`", after)?, limit })
    }

    pub(super) fn list<T>(&self, mut data: Vec<T>, id: impl Fn(&T) -> String) -> Json<List<T>> {
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT) as usize;
        let has_more = data.len() > limit;
        data.truncate(limit);
        Json(List { next: data.last().filter(|_| has_more).map(id), data })
    }
}

/// An empty cursor is the start.
pub(super) fn event_number(what: &str, cursor: &str) -> Answer<i64> {
    match cursor.parse() {
        Ok(number @ 0..) => Ok(number),
        _ if cursor.is_empty() => Ok(0),
        _ => Err(Problem::invalid(format!("{what} must be an id from this list."))),
    }
}
