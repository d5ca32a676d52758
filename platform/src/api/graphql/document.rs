//! Reading a request's document, and refusing what the library would get wrong.

use std::collections::HashSet;

use async_graphql::parser::parse_query;
use async_graphql::parser::types::{
    BaseType, ExecutableDocument, OperationDefinition, OperationType, Selection, SelectionSet,
};
use async_graphql::{Positioned, Request, ServerResult, Value, Variables};

use super::errors::invalid;
use super::limits;
use crate::config::Limits;

/// Gives the type of the operation that is to run.
pub(super) fn prepare(request: &mut Request, limits: &Limits) -> ServerResult<OperationType> {
    limits::check_nesting(&request.query)?;
    let document = parse_query(&request.query)?;
    let operation = chosen(&document, request.operation_name.as_deref())?;
    complete_variables(operation, &mut request.variables)?;
    limits::check_document(&document, operation, &request.variables, limits)?;
    document.operations.iter().try_for_each(|(_, operation)| check_variables(&operation.node))?;
    let (kind, fields) = (operation.ty, &operation.selection_set.node);
    match kind {
        OperationType::Query => {}
        OperationType::Mutation => check_distinct(&document, fields, &mut HashSet::new())?,
        OperationType::Subscription => check_single(fields)?,
    }
    request.set_parsed_query(document);
    Ok(kind)
}

fn chosen<'a>(
    document: &'a ExecutableDocument,
    wanted: Option<&str>,
) -> ServerResult<&'a OperationDefinition> {
    let mut fitting = document
        .operations
        .iter()
        .filter(|(name, _)| wanted.is_none() || name.map(|name| name.as_str()) == wanted);
    match (fitting.next(), fitting.next()) {
        (Some((_, operation)), None) => Ok(&operation.node),
        _ => Err(invalid("`operationName` must name one of the document's operations.")),
    }
}

/// The library's `@skip` and `@include` know no defaults, and it misses a variable only once earlier fields have run.
fn complete_variables(operation: &OperationDefinition, variables: &mut Variables) -> ServerResult<()> {
    for Positioned { node: variable, .. } in &operation.variable_definitions {
        let name = &variable.name.node;
        if let Some(default) = &variable.default_value {
            variables.entry(name.clone()).or_insert_with(|| default.node.clone());
        }
        if !variable.var_type.node.nullable && variables.get(name).is_none_or(|value| *value == Value::Null) {
            return Err(invalid(format!("The variable `${name}` needs a value.")));
        }
    }
    Ok(())
}

/// The library panics on a list of an unknown type that has a default.
fn check_variables(operation: &OperationDefinition) -> ServerResult<()> {
    let mut types = operation.variable_definitions.iter().map(|variable| &variable.node.var_type.node.base);
    if types.any(|base| matches!(base, BaseType::List(_))) {
        return Err(invalid("No argument is a list. Give such a variable the type `JSON`."));
    }
    Ok(())
}

/// Fields of one name are one field, but the library would run each, and so send a message twice.
fn check_distinct<'a>(
    document: &'a ExecutableDocument,
    fields: &'a SelectionSet,
    seen: &mut HashSet<&'a str>,
) -> ServerResult<()> {
    fields.items.iter().try_for_each(|selection| match &selection.node {
        Selection::Field(field) => {
            let key = field.node.response_key().node.as_str();
            let repeated =
                || invalid(format!("The mutation has `{key}` twice. Select it once, or use an alias."));
            (seen.insert(key) || field.node.name.node == "__typename").then_some(()).ok_or_else(repeated)
        }
        Selection::InlineFragment(inline) => check_distinct(document, &inline.node.selection_set.node, seen),
        Selection::FragmentSpread(spread) => (document.fragments.get(&spread.node.fragment_name.node))
            .map_or(Ok(()), |fragment| check_distinct(document, &fragment.node.selection_set.node, seen)),
    })
}

/// A stream has one cursor. The library would follow several fields, and pass over a fragment in silence.
fn check_single(fields: &SelectionSet) -> ServerResult<()> {
    match fields.items.as_slice() {
        [only] if matches!(only.node, Selection::Field(_)) => Ok(()),
        _ => Err(invalid("A subscription selects one field, and not through a fragment.")),
    }
}
