//! What a request may ask for. The library's own limits come too late: by then it has parsed the text, spread every fragment and
//! copied every variable.

use std::collections::HashMap;

use async_graphql::parser::types::{ExecutableDocument, Field, OperationDefinition, Selection, SelectionSet};
use async_graphql::{Name, Positioned, ServerResult, Value as Constant, Variables};
use async_graphql_value::Value;
use axum::http::StatusCode;

use super::errors::{invalid, too_complex};
use crate::api::list::{DEFAULT_LIMIT, LARGEST_LIMIT};
use crate::api::{Answer, Problem};
use crate::config::Limits;

pub(super) const LARGEST_RESULT: usize = 64_000_000;
const LONGEST_QUERY: usize = 100_000;
const DEEPEST_BRACKETS: usize = 32;
/// The query with which tools read a schema is 18 deep.
const DEEPEST_SELECTION: usize = 20;
const MOST_SELECTIONS: usize = 2000;
/// The arguments may be this many times `limits.value_bytes`.
const LARGEST_VALUES_USED: usize = 4;
const HIGHEST_COST: u64 = 20_000;
/// Of a field that goes to the database. Any other costs 1.
const DATABASE_COST: u64 = 100;
/// The schema's lists of types and fields lead to each other, so they too must multiply.
const SCHEMA_LIST_LENGTH: u64 = 5;

pub(super) fn check_length(query: &str) -> Answer<()> {
    if query.len() > LONGEST_QUERY {
        let detail = format!("`query` is over {LONGEST_QUERY} bytes. Send large data as a variable.");
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail));
    }
    Ok(())
}

/// The parser recurses at each bracket that is not in a string or a comment.
pub(super) fn check_nesting(query: &str) -> ServerResult<()> {
    let (mut rest, mut depth) = (query.as_bytes(), 0_usize);
    while depth <= DEEPEST_BRACKETS {
        rest = match rest {
            [] => return Ok(()),
            [b'"', b'"', b'"', text @ ..] => after_string(text, br#"""""#, &[br#"\""""#])?,
            [b'"', text @ ..] => after_string(text, b"\"", &[br"\\", br#"\""#])?,
            [b'#', text @ ..] => &text[text.iter().take_while(|byte| !b"\r\n".contains(byte)).count()..],
            [byte, more @ ..] => {
                depth += usize::from(b"{[(".contains(byte));
                depth = depth.saturating_sub(usize::from(b"}])".contains(byte)));
                more
            }
        };
    }
    Err(too_complex(format!("The query's brackets are nested more than {DEEPEST_BRACKETS} deep.")))
}

fn after_string<'a>(mut text: &'a [u8], end: &[u8], escapes: &[&[u8]]) -> ServerResult<&'a [u8]> {
    loop {
        if let Some(rest) = text.strip_prefix(end) {
            return Ok(rest);
        }
        let escape = escapes.iter().find(|escape| text.starts_with(escape));
        let rest = text.get(escape.map_or(1, |escape| escape.len())..);
        text = rest.ok_or_else(|| invalid("A string in the query has no end."))?;
    }
}

/// All of the document is validated, so all of it is measured. Only the operation that runs has a cost.
pub(super) fn check_document(
    document: &ExecutableDocument,
    chosen: &OperationDefinition,
    variables: &Variables,
    limits: &Limits,
) -> ServerResult<()> {
    let mut measure = Measure {
        document,
        variables: variables.iter().map(|(name, value)| (name, Variable::of(value))).collect(),
        selections: 0,
        argument_bytes: 0,
        most_argument_bytes: LARGEST_VALUES_USED * limits.value_bytes.max(LONGEST_QUERY),
    };
    for (_, Positioned { node: operation, .. }) in document.operations.iter() {
        measure
            .count_arguments(operation.directives.iter().flat_map(|directive| &directive.node.arguments))?;
        let cost = measure.cost(&operation.selection_set.node, 1)?;
        if std::ptr::eq(operation, chosen) && cost > HIGHEST_COST {
            return Err(too_complex(format!(
                "The query costs {cost}, and {HIGHEST_COST} is the most. Lower a `limit`, or select less."
            )));
        }
    }
    document.fragments.values().try_for_each(|Positioned { node: fragment, .. }| {
        measure
            .count_arguments(fragment.directives.iter().flat_map(|directive| &directive.node.arguments))?;
        measure.cost(&fragment.selection_set.node, 1).map(drop)
    })
}

struct Variable {
    bytes: usize,
    number: Option<u64>,
}

impl Variable {
    fn of(value: &Constant) -> Self {
        let number = if let Constant::Number(number) = value { number.as_u64() } else { None };
        Self { bytes: serde_json::to_vec(value).map_or(0, |json| json.len()), number }
    }
}

struct Measure<'a> {
    document: &'a ExecutableDocument,
    variables: HashMap<&'a Name, Variable>,
    selections: usize,
    argument_bytes: usize,
    most_argument_bytes: usize,
}

impl Measure<'_> {
    /// A fragment is a level too, so a cycle of them ends here.
    fn cost(&mut self, selections: &SelectionSet, depth: usize) -> ServerResult<u64> {
        let mut total = 0_u64;
        for Positioned { node: selection, .. } in &selections.items {
            self.count_selection(selection, depth)?;
            let cost = match selection {
                Selection::Field(Positioned { node: field, .. }) => {
                    self.count_arguments(&field.arguments)?;
                    let each = self.cost(&field.selection_set.node, depth + 1)?;
                    each.saturating_mul(self.length(field)).saturating_add(own_cost(field))
                }
                Selection::InlineFragment(inline) => self.cost(&inline.node.selection_set.node, depth + 1)?,
                Selection::FragmentSpread(spread) => {
                    let fragment = self.document.fragments.get(&spread.node.fragment_name.node);
                    fragment
                        .map_or(Ok(0), |fragment| self.cost(&fragment.node.selection_set.node, depth + 1))?
                }
            };
            total = total.saturating_add(cost);
        }
        Ok(total)
    }

    /// How many times the field's own selections are resolved. A `limit` that is out of range is refused later, by the twin.
    fn length(&self, field: &Field) -> u64 {
        let limit = || match &field.get_argument("limit")?.node {
            Value::Number(number) => number.as_u64(),
            Value::Variable(name) => self.variables.get(name)?.number,
            _ => None,
        };
        match field.name.node.as_str() {
            "instances" | "messages" => {
                limit().unwrap_or(DEFAULT_LIMIT.into()).clamp(1, LARGEST_LIMIT.into())
            }
            "types" | "fields" | "args" => SCHEMA_LIST_LENGTH,
            _ => 1,
        }
    }

    fn count_selection(&mut self, selection: &Selection, depth: usize) -> ServerResult<()> {
        self.selections += 1 + selection.directives().len();
        if depth > DEEPEST_SELECTION {
            return Err(too_complex(format!(
                "Fields and fragments are nested more than {DEEPEST_SELECTION} deep."
            )));
        }
        if self.selections > MOST_SELECTIONS {
            return Err(too_complex(format!(
                "With its fragments spread, the query has more than {MOST_SELECTIONS} selections and directives."
            )));
        }
        self.count_arguments(selection.directives().iter().flat_map(|directive| &directive.node.arguments))
    }

    fn count_arguments<'a>(
        &mut self,
        arguments: impl IntoIterator<Item = &'a (Positioned<Name>, Positioned<Value>)>,
    ) -> ServerResult<()> {
        self.argument_bytes +=
            arguments.into_iter().map(|(_, value)| self.bytes_used(&value.node)).sum::<usize>();
        if self.argument_bytes > self.most_argument_bytes {
            let most = self.most_argument_bytes;
            return Err(too_complex(format!(
                "With each variable counted at each use, the arguments are over {most} bytes."
            )));
        }
        Ok(())
    }

    fn bytes_used(&self, value: &Value) -> usize {
        match value {
            Value::Variable(name) => self.variables.get(name).map_or(1, |variable| variable.bytes),
            Value::List(items) => 1 + items.iter().map(|item| self.bytes_used(item)).sum::<usize>(),
            Value::Object(members) => {
                1 + members.values().map(|member| self.bytes_used(member)).sum::<usize>()
            }
            _ => 1,
        }
    }
}

fn own_cost(field: &Field) -> u64 {
    match field.name.node.as_str() {
        "instance" | "instances" | "turn" | "state" | "messages" => DATABASE_COST,
        "startInstance" | "sendMessage" | "terminateInstance" => DATABASE_COST,
        _ => 1,
    }
}
