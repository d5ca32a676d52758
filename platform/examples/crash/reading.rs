//! Reading every thread and notice over HTTP at the end, as staff would.

use std::collections::{BTreeMap, HashSet};

use deskbell_sdk::Result;
use reqwest::Method;
use serde_json::Value;

use crate::nodes::Addresses;
use crate::seen::Logged;
use crate::site::KEY;

/// By the name in each thread's first message.
pub(crate) async fn threads_by_person(nodes: &Addresses) -> Result<BTreeMap<String, Vec<Vec<Logged>>>> {
    let (mut failed_turns, mut unknown_sends) = (HashSet::new(), HashSet::new());
    for notice in list(nodes, "/v1/notices").await? {
        if notice["name"] == "turn.failed" {
            failed_turns.insert(notice["turn_id"].clone());
        } else if notice["name"] == "delivery" && notice["data"]["error"]["kind"] == "unknown" {
            unknown_sends.insert((notice["thread_id"].clone(), notice["data"]["message_id"].clone()));
        }
    }
    let mut threads = BTreeMap::<_, Vec<_>>::new();
    for thread in list(nodes, "/v1/threads").await? {
        let messages =
            list(nodes, &format!("/v1/threads/{}/messages", thread["id"].as_str().ok_or("no id")?)).await?;
        let logged = messages.iter().map(|message| {
            let is_users = message["role"] == "user";
            let has_failed = failed_turns.contains(&message["turn_id"]);
            let is_given_up = unknown_sends.contains(&(thread["id"].clone(), message["id"].clone()));
            // A first mail's subject comes before its text.
            let text = message["content"].as_str().and_then(|content| content.lines().next_back());
            Logged { is_users, text: text.unwrap_or_default().to_owned(), has_failed, is_given_up }
        });
        let log: Vec<_> = logged.collect();
        let name = log.first().and_then(|first| first.text.split(' ').nth(1)).unwrap_or_default();
        threads.entry(name.to_owned()).or_default().push(log);
    }
    Ok(threads)
}

pub(crate) async fn ticks(nodes: &Addresses) -> Result<Vec<String>> {
    let minute = |run: &Value| Some(run["created_at"].as_str()?.rsplit_once(':')?.0.to_owned());
    Ok(list(nodes, "/v1/runs?workflow=tick")
        .await?
        .iter()
        .map(minute)
        .collect::<Option<_>>()
        .ok_or("no time")?)
}

async fn list(nodes: &Addresses, path: &str) -> Result<Vec<Value>> {
    let (mut items, mut query) = (Vec::new(), vec![("limit", "1000".to_owned())]);
    loop {
        let request = nodes.request(Method::GET, path).ok_or("no node is running")?;
        let mut page: Value =
            request.bearer_auth(KEY).query(&query).send().await?.error_for_status()?.json().await?;
        items.append(page["data"].as_array_mut().ok_or("no list")?);
        let Some(next) = page["next"].as_str() else { return Ok(items) };
        query.splice(1.., [("after", next.to_owned())]);
    }
}
