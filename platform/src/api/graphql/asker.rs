//! Whose request a field is part of, what they may do, and what the audit trail keeps of it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use async_graphql::{Context, Json};
use axum::http::{HeaderMap, Method, StatusCode};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::Mutex;

use super::errors::Fallible;
use super::limits::LARGEST_RESULT;
use crate::api::{Answer, Problem, audit, guard, routes};
use crate::auth::{Caller, Rule};
use crate::runtime::Runtime;

type MethodAndPath = (Method, &'static str);

/// Each route's rule and summary. Fields take them from here, so that the two doors cannot drift apart.
static TWINS: LazyLock<HashMap<MethodAndPath, (Rule, &str)>> = LazyLock::new(|| {
    routes::all().into_iter().map(|route| ((route.method, route.path), (route.rule, route.summary))).collect()
});

pub(super) struct Asker {
    pub(super) runtime: Arc<Runtime>,
    pub(super) caller: Caller,
    pub(super) headers: HeaderMap,
    /// Of the values that the result in hand has read or copied.
    bytes: AtomicUsize,
    /// Locked for each read, since the library resolves all fields at once, and they could take every connection. The first
    /// to find the database away says so here, or each of the rest would wait out a time limit of its own.
    outage: Mutex<Option<Problem>>,
}

impl Asker {
    pub(super) fn new(runtime: Arc<Runtime>, caller: Caller, headers: HeaderMap) -> Arc<Self> {
        Arc::new(Self { runtime, caller, headers, bytes: AtomicUsize::new(0), outage: Mutex::default() })
    }

    pub(super) fn of<'a>(context: &Context<'a>) -> Answer<&'a Arc<Self>> {
        context.data().map_err(|error| Problem::internal(error.message))
    }

    /// Gives the twin's rule and summary, if the caller may use it.
    pub(super) fn admit(&self, method: Method, twin: &'static str) -> Answer<(Rule, &'static str)> {
        let is_reading = method.is_safe();
        let found = TWINS.get(&(method, twin)).copied();
        let (rule, summary) = found.ok_or_else(|| Problem::internal(format!("there is no route {twin}")))?;
        match self.caller.may(rule, is_reading) {
            true => Ok((rule, summary)),
            false => Err(guard::lacking(rule, "field")),
        }
    }

    /// Cost counts fields, and a field may hold a megabyte that aliases then copy. So bytes are counted as they come.
    pub(super) fn count(&self, bytes: usize) -> Answer<()> {
        if self.bytes.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes) > LARGEST_RESULT {
            let detail = format!("The result needs over {LARGEST_RESULT} bytes. Ask for less at a time.");
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail));
        }
        Ok(())
    }

    /// For a subscription, which has many.
    pub(super) fn begin_result(&self) {
        self.bytes.store(0, Ordering::Relaxed);
    }
}

/// Resolves a field whose twin is a GET.
pub(super) async fn read<'a, T, Work: Future<Output = Answer<T>>>(
    context: &Context<'a>,
    twin: &'static str,
    work: impl FnOnce(&'a Asker) -> Work,
) -> Fallible<T> {
    let admitted = async {
        let asker = Asker::of(context)?;
        asker.admit(Method::GET, twin)?;
        let mut outage = asker.outage.lock().await;
        if let Some(problem) = outage.clone() {
            return Err(problem);
        }
        work(asker).await.inspect_err(|problem| {
            *outage = (problem.status() == StatusCode::SERVICE_UNAVAILABLE).then(|| problem.clone());
        })
    };
    Some(admitted.await.map_err(Into::into))
}

/// Resolves a field whose twin is a POST, with `id` in its path. `work` also gives the status that the twin would answer with.
pub(super) async fn change<T: Send + 'static, Work>(
    context: &Context<'_>,
    (twin, id): (&'static str, String),
    work: impl FnOnce(Arc<Asker>, String) -> Work,
) -> Fallible<T>
where
    Work: Future<Output = Answer<(StatusCode, T)>> + Send + 'static,
{
    let admitted = async {
        let asker = Asker::of(context)?;
        let (rule, summary) = asker.admit(Method::POST, twin)?;
        let id = plain(id)?;
        let path = twin.replace("{agent}", "{id}").replace("{id}", &id);
        let work = work(asker.clone(), id);
        if !guard::is_recorded(&asker.caller, rule, false) {
            return work.await;
        }
        let work = async move {
            let outcome = work.await;
            let status = outcome.as_ref().map_or_else(Problem::status, |(status, _)| *status);
            (status, Some("through GraphQL".to_owned()), outcome)
        };
        audit::record_work(asker.runtime.clone(), &asker.caller, summary, (&Method::POST, &path), work)
            .await?
    };
    Some(admitted.await.map(|(_, value)| value).map_err(Into::into))
}

/// Resolves a field that copies a value of any size.
pub(super) fn copy<T>(context: &Context<'_>, bytes: usize, value: impl FnOnce() -> Answer<T>) -> Fallible<T> {
    Some(Asker::of(context).and_then(|asker| asker.count(bytes)).and_then(|()| value()).map_err(Into::into))
}

pub(super) fn copy_json(context: &Context<'_>, json: &RawValue) -> Fallible<Json<Value>> {
    copy(context, json.get().len(), || serde_json::from_str(json.get()).map(Json).map_err(Problem::internal))
}

/// For what a twin takes in its path or query, where a NUL never gets as far as the database.
pub(super) fn plain(id: impl Into<String>) -> Answer<String> {
    let id = id.into();
    if id.contains(char::is_control) {
        return Err(Problem::invalid("An id cannot hold control characters."));
    }
    Ok(id)
}
