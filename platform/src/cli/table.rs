//! Printing lists.

use serde_json::Value;

use super::screen::print;

/// A heading, and a row for each item.
pub(super) fn rows(items: &[Value], columns: &[&str]) -> Vec<Vec<String>> {
    let heading = columns.iter().map(|column| column.to_uppercase()).collect();
    let rows = items.iter().map(|item| columns.iter().map(|column| cell(&item[column])).collect());
    std::iter::once(heading).chain(rows).collect()
}

/// A value on one line, cut short. An error is its message.
pub(super) fn cell(value: &Value) -> String {
    const LONGEST: usize = 200;
    let text = match value.get("kind").and(value.get("message")).unwrap_or(value) {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.replace(char::is_control, " "),
        other => other.to_string(),
    };
    if text.chars().count() > LONGEST { text.chars().take(LONGEST).chain(['…']).collect() } else { text }
}

pub(super) fn print_table(rows: Vec<Vec<String>>) {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    for row in &rows {
        let line: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        print(&format!("{}\n", line.trim_end()));
    }
}
