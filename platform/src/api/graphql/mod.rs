//! `/graphql`. Each field does the work of a route, its twin, by that route's functions and under its rule.

mod asker;
mod document;
mod errors;
mod instance;
mod limits;
mod mutation;
mod query;
mod sse;
mod subscription;

use std::sync::{Arc, LazyLock};

use async_graphql::parser::types::OperationType;
use async_graphql::{Request, Schema, Variables};
use axum::extract::State;
use axum::http::header::ALLOW;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;

use super::answers::{EventStream, OneOf};
use super::extract::Body;
use super::query::StrictQuery;
use super::{Answer, Problem, Shared, stream};
use crate::auth::Caller;
use asker::Asker;
pub(super) use errors::{GraphQlResult, refusal};

type Answered = OneOf<Json<GraphQlResult>, EventStream>;

static SCHEMA: LazyLock<Schema<query::Query, mutation::Mutation, subscription::Subscription>> =
    LazyLock::new(|| Schema::new(query::Query, mutation::Mutation, subscription::Subscription));

/// Other members are passed over, as GraphQL over HTTP demands.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct GraphQlRequest {
    query: String,
    operation_name: Option<String>,
    variables: Option<serde_json::Map<String, serde_json::Value>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct GraphQlQuery {
    query: String,
    operation_name: Option<String>,
    /// A JSON object.
    variables: Option<String>,
    /// Clients send it, and it means nothing here.
    #[serde(rename = "extensions")]
    _extensions: Option<String>,
}

pub(super) async fn post(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    Body(request): Body<GraphQlRequest>,
) -> Answer<Answered> {
    answer(Asker::new(runtime, caller, headers), request, true).await.map(OneOf::new)
}

pub(super) async fn get(
    State(runtime): Shared,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    StrictQuery(GraphQlQuery { query, operation_name, variables, .. }): StrictQuery<GraphQlQuery>,
) -> Answer<Answered> {
    let variables = variables.filter(|text| !text.is_empty());
    let variables = serde_json::from_str(variables.as_deref().unwrap_or("null"))
        .map_err(|error| Problem::invalid(format!("`variables` must be a JSON object: {error}.")))?;
    answer(Asker::new(runtime, caller, headers), GraphQlRequest { query, operation_name, variables }, false)
        .await
        .map(OneOf::new)
}

async fn answer(asker: Arc<Asker>, request: GraphQlRequest, may_mutate: bool) -> Answer<Response> {
    limits::check_length(&request.query)?;
    let mut request = Request::from(request).data(asker.clone());
    let is_stream = stream::is_asked_for(&asker.headers);
    let result = match document::prepare(&mut request, &asker.runtime.limits) {
        Err(error) => async_graphql::Response::from_errors(vec![error]),
        Ok(OperationType::Mutation) if !may_mutate => return Ok(needs_post()),
        // Whatever `Accept` says: there is no other way to answer it, and curl asks for nothing.
        Ok(OperationType::Subscription) => return Ok(sse::of_subscription(request, asker).await),
        Ok(_) if is_stream => return Ok(sse::of_result(SCHEMA.execute(request))),
        Ok(_) => SCHEMA.execute(request).await,
    };
    Ok(match is_stream {
        true => sse::of_result(std::future::ready(result)),
        false => Json(errors::with_codes(result)).into_response(),
    })
}

fn needs_post() -> Response {
    let problem =
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", "A mutation needs POST.");
    ([(ALLOW, "POST")], problem).into_response()
}

impl From<GraphQlRequest> for Request {
    fn from(GraphQlRequest { query, operation_name, variables }: GraphQlRequest) -> Self {
        let mut request =
            Self::new(query).variables(Variables::from_json(variables.unwrap_or_default().into()));
        request.operation_name = operation_name.filter(|name| !name.is_empty());
        request
    }
}
