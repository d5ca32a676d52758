//! What handlers answer with. Each type also tells OpenAPI its status and shape.

use std::marker::PhantomData;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

/// JSON, with the status 201.
pub(super) struct Created<T>(pub(super) T);

/// JSON, with the status 202.
pub(super) struct Accepted<T>(pub(super) T);

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Empty {}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct WithId<T = String> {
    pub(super) id: T,
}

/// A response that is put together by hand, and the shapes that it may have.
pub(super) struct OneOf<A, B = (), C = ()>(Response, PhantomData<fn(A, B, C)>);

impl<A, B, C> OneOf<A, B, C> {
    pub(super) fn new(answer: impl IntoResponse) -> Self {
        Self(answer.into_response(), PhantomData)
    }
}

impl<A, B, C> IntoResponse for OneOf<A, B, C> {
    fn into_response(self) -> Response {
        self.0
    }
}

impl<T: Serialize> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, Json(self.0)).into_response()
    }
}

impl<T: Serialize> IntoResponse for Accepted<T> {
    fn into_response(self) -> Response {
        (StatusCode::ACCEPTED, Json(self.0)).into_response()
    }
}

/// Shapes for [`OneOf`] that are not JSON.
pub(super) enum EventStream {}
pub(super) enum Text {}
pub(super) enum AnyMedia {}
/// A file of the binary's own, or 304.
pub(super) enum Asset {}
