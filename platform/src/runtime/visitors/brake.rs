//! The rate limits on visitors, which all nodes share.

use std::time::Duration;

use deskbell_sdk::Severity;
use serde_json::json;

use super::{Visitor, Widget};
use crate::clock::{Timestamp, millis};
use crate::config::Count;
use crate::runtime::Runtime;
use crate::store::{Connection, NewEvent, Result};

/// What the names of all these counters start with.
const COUNTERS: &str = "visitors";
const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);

struct Limit {
    counter: String,
    window: Duration,
    most: usize,
    /// What staff are told when it is reached.
    notice: Option<String>,
}

impl Limit {
    fn new(what: &str, whose: &str, window: Duration, Count(most): Count) -> Self {
        Self { counter: format!("{COUNTERS}:{what}:{whose}"), window, most, notice: None }
    }
}

impl Runtime {
    /// Counts a message. Over a limit, it gives the time until that is lifted.
    pub(crate) async fn brake_message(&self, visitor: &Visitor, client: &str) -> Result<Option<Duration>> {
        let Widget { name, config } = &*visitor.widget;
        let notice = format!(
            "The widget `{name}` has had its `total_messages_per_hour`, and refuses all visitors until the hour ends."
        );
        let limits = vec![
            Limit::new("minute", &visitor.namespace, MINUTE, config.messages_per_minute),
            Limit::new("day", &visitor.namespace, DAY, config.messages_per_day),
            Limit::new("address", &self.client_name(name, client)?, HOUR, config.ip_messages_per_hour),
            Limit { notice: Some(notice), ..Limit::new("total", name, HOUR, config.total_messages_per_hour) },
        ];
        self.store.write(count, Limits(limits)).await
    }

    /// The same for a new anonymous visitor.
    pub(crate) async fn brake_token(&self, widget: &Widget, client: &str) -> Result<Option<Duration>> {
        let whose = self.client_name(&widget.name, client)?;
        let limit = Limit::new("tokens", &whose, HOUR, widget.config.ip_tokens_per_hour);
        self.store.write(count, Limits(vec![limit])).await
    }

    /// No IP address is stored.
    fn client_name(&self, widget: &str, client: &str) -> Result<String> {
        self.keyed_hash(&json!(["client", widget, client]))
    }
}

/// The narrowest first. What one refuses is not counted by the rest, so one visitor cannot spend everybody's share.
struct Limits(Vec<Limit>);

async fn count(connection: &mut Connection, Limits(limits): &Limits) -> Result<Option<Duration>> {
    let now = connection.now();
    for Limit { counter, window, most, notice } in limits {
        let count = usize::try_from(connection.count_within(counter, *window).await?).unwrap_or(usize::MAX);
        if count > *most {
            if let Some(notice) = notice.as_ref().filter(|_| count == most + 1) {
                connection.insert_loose_event(NewEvent::notice(Severity::Warning, notice)?).await?;
            }
            return Ok(Some(Timestamp(millis(*window)).since(Timestamp(now.0.rem_euclid(millis(*window))))));
        }
    }
    Ok(None)
}
