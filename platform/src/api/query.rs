//! Reading a list's query.

use axum::extract::{FromRequestParts, Query};
use axum::http::Uri;
use axum::http::request::Parts;
use schemars::JsonSchema;
use serde::de::{self, DeserializeOwned, Visitor};
use serde::{Deserialize, Deserializer};

use super::list::Paging;
use super::{Answer, Problem};

/// The paging and a `Filter`, which is a plain struct. Any other key is refused: a misspelt filter would
/// quietly list everything.
pub(super) struct ListQuery<Filter = NoFilter>(pub(super) Paging, pub(super) Filter);

#[derive(Deserialize, JsonSchema)]
pub(super) struct NoFilter {}

impl<S: Send + Sync, Filter: DeserializeOwned> FromRequestParts<S> for ListQuery<Filter> {
    type Rejection = Problem;

    async fn from_request_parts(Parts { uri, .. }: &mut Parts, _: &S) -> Answer<Self> {
        check_keys(uri, &[field_names::<Filter>(), field_names::<Paging>()].concat())?;
        Ok(Self(parse(uri)?, parse(uri)?))
    }
}

/// The same with no paging.
pub(super) struct StrictQuery<T>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for StrictQuery<T> {
    type Rejection = Problem;

    async fn from_request_parts(Parts { uri, .. }: &mut Parts, _: &S) -> Answer<Self> {
        check_keys(uri, field_names::<T>())?;
        parse(uri).map(Self)
    }
}

fn check_keys(uri: &Uri, known: &[&str]) -> Answer<()> {
    if uri.query().is_some_and(|query| query.contains("%00")) {
        return Err(Problem::invalid("The query cannot hold a NUL character."));
    }
    let pairs: Vec<(String, String)> = parse(uri)?;
    if let Some((key, _)) = pairs.iter().find(|(key, _)| !known.contains(&key.as_str())) {
        let known = known.join("`, `");
        return Err(Problem::invalid(format!("Unknown query key `{key}`. This route takes `{known}`.")));
    }
    Ok(())
}

fn parse<T: DeserializeOwned>(uri: &Uri) -> Answer<T> {
    Query::try_from_uri(uri).map(|query| query.0).map_err(|error| Problem::invalid(error.body_text()))
}

/// `deny_unknown_fields` cannot serve two structs that share one query.
fn field_names<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut names = FieldNames(&[]);
    let _ = T::deserialize(&mut names);
    names.0
}

/// Gives no value, and keeps the fields that it was asked for.
struct FieldNames(&'static [&'static str]);

impl<'de> Deserializer<'de> for &mut FieldNames {
    type Error = de::value::Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        self.0 = fields;
        self.deserialize_any(visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is no value"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
