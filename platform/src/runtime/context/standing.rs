//! The blocks that tell how things stand: `where`, `view`, `holding` and `pinned`.

use std::time::Duration;

use deskbell_sdk::{ErrorKind, Result};
use serde::Deserialize;
use serde_json::Value;

use super::quoted;
use crate::clock::Timestamp;
use crate::runtime::{Runtime, lasting};
use crate::store::{Contact, ContextItem, ContextKind, TurnClaim};

const LARGEST_VIEW: usize = 16_000;
/// For this long after they have done something in a thread, staff count as present.
const PRESENCE_TIME: Duration = Duration::from_mins(30);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pane {
    line: String,
    #[serde(default)]
    focused: bool,
    record: Option<String>,
    version: Option<u64>,
    selection: Option<String>,
}

impl Runtime {
    pub(in crate::runtime) fn local_time(&self, time: Timestamp) -> jiff::civil::DateTime {
        self.timezone.to_datetime(jiff::Timestamp::from_millisecond(time.0).unwrap_or_default())
    }

    pub(in crate::runtime) fn where_lines(
        &self,
        (claim, contact): (&TurnClaim, Option<&Contact>),
        context: &[ContextItem],
        now: Timestamp,
        is_called: bool,
    ) -> Vec<String> {
        let channel = match contact {
            Some(contact) => self
                .channels
                .get(&contact.channel)
                .map_or("unknown", |channel| channel.adapter.traits().description),
            None if is_called => "none; a program calls you",
            None => "web chat, which shows Markdown, buttons and files",
        };
        let name = claim.profile.name.as_ref().or(contact.and_then(|contact| contact.name.as_ref()));
        let is_present = |item: &&ContextItem| {
            item.kind == ContextKind::Presence && now < item.updated_at.after(PRESENCE_TIME)
        };
        let mut staff: Vec<_> =
            context.iter().filter(is_present).map(|item| format!("{} (staff)", quoted(&item.name))).collect();
        staff.sort();
        staff.insert(0, if is_called { "your caller" } else { "the user" }.into());
        let lines = [
            Some(format!("Agent: {}", claim.agent)),
            Some(format!("Channel: {channel}")),
            Some(format!(
                "Date: {}, time zone {}",
                self.local_time(now).strftime("%A %Y-%m-%d"),
                self.ambient.env.timezone()
            )),
            name.map(|name| format!("User's name: {}", quoted(name))),
            claim.profile.language.as_ref().map(|language| format!("User's language: {language}")),
            Some(format!("Present: {}", staff.join(", "))),
        ];
        lines.into_iter().flatten().collect()
    }
}

pub(crate) fn check_view(view: &Value) -> Result<()> {
    if !view.is_string() && !view.is_object() {
        return Err(lasting(ErrorKind::Invalid, "`view` must be a string or an object"));
    }
    if view.to_string().len() > LARGEST_VIEW {
        return Err(lasting(ErrorKind::Limit, format!("`view` is over {LARGEST_VIEW} bytes")));
    }
    let panes = view.get("panes").map(Vec::<Pane>::deserialize).transpose();
    panes
        .map(drop)
        .map_err(|error| lasting(ErrorKind::Invalid, format!("`view.panes` does not fit: {error}")))
}

pub(in crate::runtime) fn view_lines(view: &Value) -> Vec<String> {
    const FOCUS: &str = "Looking at (\"this\")";
    let mut panes =
        view.get("panes").and_then(|panes| Vec::<Pane>::deserialize(panes).ok()).unwrap_or_default();
    panes.sort_by_key(|pane| !pane.focused);
    let mut lines = Vec::new();
    for (index, Pane { line, record, version, selection, .. }) in panes.iter().enumerate() {
        // Before the line, so that a cut spares them.
        let record = record.iter().map(|key| format!(", record:{key}"));
        let facts: String =
            record.chain(version.iter().map(|version| format!(", version {version}"))).collect();
        lines.push(format!("{}{facts}: {line}", if index == 0 { FOCUS } else { "Also open" }));
        lines.extend(selection.iter().map(|passage| format!("Selected there: {}", quoted(passage))));
    }
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let fields = view.as_object().into_iter().flatten().filter(|(name, _)| *name != "panes");
    let fields: Vec<_> = fields
        .map(|(name, value)| if name == "line" { plain(value) } else { format!("{name}: {}", plain(value)) })
        .collect();
    for text in view
        .as_str()
        .into_iter()
        .chain(fields.iter().map(String::as_str))
        .filter(|text| !text.trim().is_empty())
    {
        lines.push(format!("{}: {text}", if lines.is_empty() { FOCUS } else { "Also" }));
    }
    lines
}

/// Those that are marked come first, and then the newest.
pub(in crate::runtime) fn holding_lines(context: &[ContextItem]) -> Vec<(&ContextItem, String)> {
    let mut holdings: Vec<_> =
        context.iter().rev().filter(|item| item.kind == ContextKind::Holding).collect();
    holdings.sort_by_key(|item| !item.is_marked());
    let line = |item: &ContextItem| {
        let changed = item.changed_by.iter().map(|author| format!("changed by {author}"));
        let marks: Vec<_> = changed
            .chain(item.commented_by.iter().map(|author| format!("commented on by {author}")))
            .collect();
        let marks = if marks.is_empty() {
            String::new()
        } else {
            format!(" ({} since you looked)", marks.join(", "))
        };
        format!("{}{marks}: {}", item.name, item.text())
    };
    holdings.into_iter().map(|item| (item, line(item))).collect()
}

/// In order of name.
pub(in crate::runtime) fn pinned_lines(context: &[ContextItem]) -> Vec<&str> {
    let mut pins: Vec<_> = context.iter().filter(|item| item.kind == ContextKind::Pin).collect();
    pins.sort_by_key(|item| &item.name);
    pins.into_iter().flat_map(|item| item.text().lines()).collect()
}
