//! What the hot paths cost the database, in counts and in plans, which need no clock.

use std::collections::BTreeMap;
use std::time::Duration;

use deskbell_sdk::{App, Result, Run, Turn, chat_agent, workflow};
use serde_json::json;

use super::connection::{Arg, args};
use super::{Connection, Store};
use crate::testing::{Desk, ScriptedModel};

/// The safety polls add to a count now and then, and never take away.
const TRIES: usize = 7;
/// They have a row for each node, or none of their own.
const SMALL: [&str; 7] = ["VALUES", "nodes", "posts", "known", "chosen", "latest", "CONSTANT"];
/// These indexes hold only what is unfinished, so they may be read whole.
const UNFINISHED: [&str; 16] = [
    "outbox_claimed",
    "outbox_due",
    "outbox_heads",
    "outbox_held",
    "outbox_held_questions",
    "outbox_queued",
    "runs_claimed",
    "runs_due",
    "runs_interrupted",
    "threads_at_work",
    "threads_due",
    "threads_to_remind",
    "turns_awaited",
    "turns_queued",
    "usage_reserved",
    "work_to_alert",
];
/// Each sorts only the rows of one turn, run, person or send.
const MAY_SORT: [&str; 5] = [
    "FROM journal WHERE owner",
    "FROM turns WHERE caller_id",
    "FROM contacts WHERE channel",
    "FROM tries WHERE send_id",
    "FROM opt_outs WHERE key",
];
/// Of a server's start, and of the test kit's wait for it to settle.
const NOT_HOT: [&str; 2] =
    ["SELECT 'agent' AS kind", "SELECT id FROM threads WHERE turn_id IS NOT NULL AND agent IN"];

async fn desk(config: &str) -> Result<Desk> {
    let steps = workflow("steps", async |run: Run, pause: Option<u64>| {
        for number in 1..=5 {
            run.step(format!("step-{number}"), async move |_| Ok(number)).await?;
        }
        if let Some(seconds) = pause {
            run.sleep("pause", Duration::from_secs(seconds)).await?;
            run.say("done", "It is done.").await?;
        }
        Ok(())
    });
    let agent = chat_agent("desk", async |turn: Turn| turn.submit(turn.messages()).await);
    let app = App::new().agent(agent).workflow(steps);
    let desk = Desk::builder(app).config(config).whatsapp("desk", "").start().await?;
    desk.model().otherwise(async |_, _| ScriptedModel::text_response("Noted."));
    Ok(desk)
}

/// The commits, the other statements that are no part of a transaction's frame, and the trips.
async fn least_cost(store: &Store, work: impl AsyncFn() -> Result<()>) -> Result<[usize; 3]> {
    let mut least = [usize::MAX; 3];
    for _ in 0..TRIES {
        store.hub.ledger.turn_page();
        work().await?;
        let page = store.hub.ledger.turn_page();
        let commits = page.statements.iter().filter(|(sql, _)| sql == "COMMIT").count();
        let statements = page.statements.iter().filter(|(sql, _)| !is_frame(sql)).count();
        for (least, count) in least.iter_mut().zip([commits, statements, page.trips]) {
            *least = count.min(*least);
        }
    }
    Ok(least)
}

fn is_frame(sql: &str) -> bool {
    ["BEGIN", "SET LOCAL", "COMMIT", "ROLLBACK"].iter().any(|start| sql.starts_with(start))
}

#[tokio::test]
async fn a_turn_takes_two_commits_and_ten_statements() -> Result<()> {
    let desk = desk("").await?;
    let store = &desk.runtime()?.store;
    let cost = least_cost(store, async || desk.chat("desk", "ana", "Hello").await.map(drop)).await?;

    assert_eq!(cost, [2, 10, if store.is_shared() { 9 } else { 5 }]);
    Ok(())
}

#[tokio::test]
async fn a_threads_first_turn_takes_two_statements_more() -> Result<()> {
    let desk = desk("").await?;
    let store = &desk.runtime()?.store;
    let first = async || desk.chat("desk", &fastrand::u64(..).to_string(), "Hello").await.map(drop);

    assert_eq!(least_cost(store, first).await?, [2, 12, if store.is_shared() { 11 } else { 6 }]);
    Ok(())
}

#[tokio::test]
async fn a_run_takes_a_commit_to_start_one_for_each_step_and_one_to_end() -> Result<()> {
    let desk = desk("").await?;
    let (store, http) =
        (&desk.runtime()?.store, reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?);
    let run = async || {
        let request = http.post(desk.url()? + "/v1/workflows/steps/runs").bearer_auth(desk.api_key());
        let answer = request.header("prefer", "wait=60").json(&json!({})).send().await?;
        assert_eq!(answer.status(), 200);
        Ok(())
    };

    assert_eq!(least_cost(store, run).await?, if store.is_shared() { [7, 12, 26] } else { [7, 18, 18] });
    Ok(())
}

#[tokio::test]
async fn no_statement_of_a_turn_a_send_or_a_run_reads_a_whole_table_or_sorts_a_queue() -> Result<()> {
    // With one slot, some turns wait for the dispatcher.
    let desk = desk("limits.concurrent_turns = 1").await?;
    let threads = ["ana", "ana", "ben", "eva"].map(|user| desk.chat_as("desk", user, user, "Hello"));
    futures_util::future::try_join_all(threads).await?;
    for _ in 0..2 {
        desk.whatsapp("main")?.write("12025550101", "Hello").await?;
    }
    let run = json!({ "thread_id": "ana", "key": "once", "input": 60 });
    desk.post("/v1/workflows/steps/runs", run).await?;
    desk.advance(Duration::from_mins(2)).await?;

    let store = &desk.runtime()?.store;
    let mut connection = store.read().await?;
    connection.claims_of("node").await?;
    let statements: BTreeMap<_, _> = store.hub.ledger.turn_page().statements.into_iter().collect();
    for table in ["threads", "turns", "events", "usage", "outbox", "contacts", "runs", "journal"] {
        assert!(statements.keys().any(|sql| sql.starts_with(&format!("INSERT INTO {table} "))), "{table}");
    }
    let mut faults = Vec::new();
    for (sql, values) in statements
        .iter()
        .filter(|(sql, _)| !is_frame(sql) && !NOT_HOT.iter().any(|start| sql.starts_with(start)))
    {
        let found = connection.faults_of_plan(sql, &values.iter().map(Arg::from).collect::<Vec<_>>()).await?;
        faults.extend(found.into_iter().map(|fault| format!("{fault}: {sql}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));

    for sql in
        ["SELECT id FROM turns WHERE trace = ''", "SELECT id FROM turns WHERE thread_pk = 1 ORDER BY trace"]
    {
        assert_eq!(connection.faults_of_plan(sql, args![]).await?.len(), 1, "{sql}");
    }
    Ok(())
}

impl Connection {
    async fn faults_of_plan(&mut self, sql: &str, args: &[Arg<'_>]) -> Result<Vec<String>> {
        let may_sort = MAY_SORT.iter().any(|part| sql.contains(part));
        let (explain, column) = if self.is_postgres() {
            // The tables are all but empty, so it would not care otherwise.
            for way in ["seqscan", "hashjoin", "mergejoin", "bitmapscan", "sort"] {
                let is_on = may_sort && ["bitmapscan", "sort"].contains(&way);
                self.execute(format!("SET enable_{way} = {is_on}"), args![]).await?;
            }
            ("EXPLAIN", "QUERY PLAN")
        } else {
            ("EXPLAIN QUERY PLAN", "detail")
        };
        let plan: Vec<String> = self.all(format!("{explain} {sql}"), args, |row| row.get(column)).await?;
        let is_fault = |(index, line): &(usize, &String)| {
            let has_condition = plan.get(index + 1).is_some_and(|next| next.contains("Index Cond"));
            let is_scan = line.starts_with("SCAN ")
                || line.contains(" AUTOMATIC ")
                || line.contains("Seq Scan")
                || (line.contains("Index ") && line.contains(" Scan ") && !has_condition);
            let is_small = |word: &str| SMALL.contains(&word) || UNFINISHED.contains(&word);
            let is_sort = line.contains("TEMP B-TREE") || line.contains("Sort  (");
            (is_scan && !line.split(' ').any(is_small)) || (is_sort && !may_sort)
        };
        Ok(plan.iter().enumerate().filter(is_fault).map(|(_, line)| line.trim().to_owned()).collect())
    }
}
