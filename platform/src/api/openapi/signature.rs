//! Reads an operation off a handler's signature: each argument says what it takes, and the answer what it gives.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{NoContent, Redirect};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde_json::Value;

use super::Operation;
use super::headers::IDEMPOTENCY_KEY;
use crate::api::Answer;
use crate::api::answers::{Accepted, AnyMedia, Asset, Created, EventStream, OneOf, Text};
use crate::api::client_address::ClientAddress;
use crate::api::context::Adder;
use crate::api::extract::{AnyJson, Body, BodyWithFiles, Document, Id};
use crate::api::list::Paging;
use crate::api::query::{ListQuery, StrictQuery};
use crate::api::sessions::SignedIn;
use crate::auth::{Caller, Entrance};
use crate::runtime::Runtime;

/// An argument of a handler, or its answer.
pub(in crate::api) trait Part {
    fn describe(_: &mut Operation) {}
}

/// A handler, whose `Arguments` are a tuple.
pub(in crate::api) trait Signature<Arguments> {
    fn describe(operation: &mut Operation);
}

macro_rules! signatures {
    ($(($($argument:ident)*))*) => {$(
        impl<Handler, Answer, $($argument: Part),*> Signature<($($argument,)*)> for Handler
        where
            Handler: FnOnce($($argument),*) -> Answer,
            Answer: Future<Output: Part>,
        {
            fn describe(operation: &mut Operation) {
                $($argument::describe(operation);)*
                Answer::Output::describe(operation);
            }
        }
    )*};
}
signatures!(() (A) (A B) (A B C) (A B C D) (A B C D E));

macro_rules! parts {
    ($(impl[$($generic:tt)*] $part:ty => |$operation:ident| $description:expr;)*) => {$(
        impl<$($generic)*> Part for $part {
            fn describe($operation: &mut Operation) {
                $description;
            }
        }
    )*};
}

impl Part for () {}
impl Part for State<Arc<Runtime>> {}
impl Part for Extension<Caller> {}
impl Part for ClientAddress {}
impl Part for Entrance {}
impl Part for SignedIn {}
/// The route names the headers that count.
impl Part for HeaderMap {}
/// The path names its parameters.
impl<T> Part for Id<T> {}

parts! {
    impl[] Adder => |operation| operation.header(&IDEMPOTENCY_KEY);
    impl[T: JsonSchema] Body<T> => |operation| operation.takes::<T>();
    impl[T: JsonSchema] BodyWithFiles<T> => |operation| operation.takes::<T>();
    impl[T: JsonSchema, const LIMIT: usize] Document<T, LIMIT> => |operation| operation.takes::<T>();
    impl[] AnyJson => |operation| operation.takes::<Value>();
    impl[] Request => |operation| operation.takes::<Value>();
    impl[T: JsonSchema] StrictQuery<T> => |operation| operation.query::<T>();
    impl[T: JsonSchema] ListQuery<T> => |operation| (operation.query::<T>(), operation.query::<Paging>());

    impl[T: JsonSchema] Json<T> => |operation| operation.gives::<T>(StatusCode::OK);
    impl[T: JsonSchema] Created<T> => |operation| operation.gives::<T>(StatusCode::CREATED);
    impl[T: JsonSchema] Accepted<T> => |operation| operation.gives::<T>(StatusCode::ACCEPTED);
    impl[] EventStream => |operation| operation.gives_text("text/event-stream");
    impl[] Text => |operation| operation.gives_text("text/plain");
    impl[] AnyMedia => |operation| operation.gives_text("*/*");
    impl[] Asset => |operation| (AnyMedia::describe(operation), operation.gives_nothing(StatusCode::NOT_MODIFIED));
    impl[] NoContent => |operation| operation.gives_nothing(StatusCode::NO_CONTENT);
    impl[] Redirect => |operation| operation.gives_nothing(StatusCode::PERMANENT_REDIRECT);
    impl[T: Part] Answer<T> => |operation| T::describe(operation);
    impl[Headers, T: Part] (Headers, T) => |operation| T::describe(operation);
    impl[A: Part, B: Part, C: Part] OneOf<A, B, C> => |operation| (A::describe(operation), B::describe(operation), C::describe(operation));
}
