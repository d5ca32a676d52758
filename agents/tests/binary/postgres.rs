//! What only a shared database brings: several servers, leases, and connections that break.

use std::cell::Cell;

use futures_util::future::join_all;
use reqwest::{StatusCode, Url};
use serde_json::json;

use crate::support::{
    Hold, Model, Number, Proxy, Server, Site, assert_contains, booking_request, model_and_site, postgres_url,
    slot, wait_for, wait_until,
};

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn servers_that_start_at_once_on_an_empty_schema_all_serve() {
    let (_model, site) = model_and_site().await;
    let servers = join_all([site.serve(), site.serve(), site.serve()]).await;
    let sent = ["one", "two", "three"].map(String::from);
    for (server, text) in servers.iter().zip(&sent) {
        server.chat("ana", text).await;
    }
    servers[0].assert_each_handled_once("ana", &sent).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn two_servers_take_the_turns_of_one_thread_one_at_a_time() {
    let (_model, site) = model_and_site().await;
    let servers = [site.serve().await, site.serve().await];
    let mut sent: Vec<_> = (0..12).map(|number| booking_request("Ana", &slot(number))).collect();
    let callers = sent.iter().zip(servers.iter().cycle());
    join_all(
        callers.map(async |(text, server)| assert_eq!(server.chat("ana", text).await, format!("Re: {text}"))),
    )
    .await;

    let log = servers[0].settled_messages("ana").await;
    sent.sort_by_key(|text| log.iter().position(|message| message["content"] == *text));
    servers[1].assert_each_handled_once("ana", &sent).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_server_takes_over_from_a_killed_one_but_not_from_a_slow_one() {
    let (model, site) = model_and_site().await;
    model.hold(Hold::Everything);
    let mut first = site.serve().await;
    let sent = [booking_request("Ana", &slot(0)), "thanks".into()];
    first.queue("ana", &sent).await;
    model.has_been_asked(1).await;

    let (second, mut database) = (site.serve().await, site.database().await);
    let well_past_one_lease = "nodes, threads WHERE lease_until > threads.updated_at + 5000";
    wait_until("both to renew their leases", async || database.count(well_past_one_lease).await == 2).await;
    assert_eq!(model.script.requests().len(), 1);

    first.process.kill();
    model.hold(Hold::Nothing);
    second.assert_each_handled_once("ana", &sent).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_server_frozen_past_its_lease_writes_nothing_when_it_wakes() {
    let (model, site) = model_and_site().await;
    let late_answer = model.dictate();
    model.hold(Hold::Everything);
    let frozen = site.serve().await;
    let sent = ["hello".to_owned()];
    frozen.queue("ana", &sent).await;
    model.has_been_asked(1).await;
    frozen.process.signal("STOP");

    // It wakes while its successor is still at work on the same turn, so only the fence stands in its way.
    let successor = site.serve().await;
    model.has_been_asked(2).await;
    let events = successor.list("/v1/threads/ana/events").await;
    late_answer.send("I am late.").unwrap();
    drop(late_answer);
    frozen.process.signal("CONT");
    // Draining waits until it has tried to store that answer.
    frozen.stop().await;
    assert_eq!(successor.list("/v1/threads/ana/events").await, events);

    model.hold(Hold::Nothing);
    successor.assert_each_handled_once("ana", &sent).await;
    assert_eq!(model.script.requests().len(), 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn dropped_connections_lose_and_double_nothing() {
    const DROPS: usize = 6;

    // A role of its own tells this server's connections from those of every other.
    let (model, mut site) = model_and_site().await;
    let (role, mut database) = (site.schema.clone(), site.database().await);
    let sql =
        format!("CREATE ROLE {role} LOGIN PASSWORD '{role}'; CREATE SCHEMA {role} AUTHORIZATION {role}");
    database.execute(&sql).await;
    let mut url = Url::parse(&postgres_url().unwrap()).unwrap();
    url.set_username(&role).and(url.set_password(Some(&role))).unwrap();
    site.postgres = Some(url.into());
    site.configure(&model.settings());
    let server = site.serve().await;

    let (numbers, is_over) = (Cell::new(0), Cell::new(false));
    let clients = ["ana", "rui", "eva"].map(async |thread| {
        let mut sent = Vec::new();
        while !is_over.get() {
            let text = booking_request("Ana", &slot(numbers.replace(numbers.get() + 1)));
            assert_eq!(chat_until_answered(&server, thread, &text).await, format!("Re: {text}"));
            sent.push(text);
        }
        (thread, sent)
    });
    let drops = async {
        let dropped = format!(
            "(SELECT pg_terminate_backend(pid) AS ended FROM pg_stat_activity WHERE usename = '{role}' OFFSET 0)
             AS connections WHERE ended"
        );
        for _ in 0..DROPS {
            model.has_been_asked(model.script.requests().len() + 5).await;
            assert!(database.count(&dropped).await > 0);
        }
        model.has_been_asked(model.script.requests().len() + 20).await;
        is_over.set(true);
    };
    for (thread, sent) in tokio::join!(join_all(clients), drops).0 {
        server.assert_each_handled_once(thread, &sent).await;
    }
}

async fn model_proxy_and_site() -> (Model, Proxy, Site) {
    let (model, mut site) = model_and_site().await;
    let proxy = Proxy::before(site.postgres.as_deref().expect("a URL")).await;
    site.postgres = Some(proxy.url.clone());
    site.configure(&format!("{}limits.database_time = '1s'", model.settings()));
    (model, proxy, site)
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_silent_database_is_an_outage_that_passes_without_a_restart() {
    let (model, proxy, site) = model_proxy_and_site().await;
    let server = site.serve().await;
    let sent = ["before".to_owned(), "during".into()];
    model.hold(Hold::Everything);
    server.queue("ana", &sent[..1]).await;
    model.has_been_asked(1).await;

    proxy.set_silent(true);
    model.hold(Hold::Nothing);
    // More than the pool holds, so that some wait for a statement and some for a connection.
    for answer in join_all((0..20).map(|_| server.try_chat("ana", "during"))).await {
        assert_contains(&answer.unwrap_err(), r#""code":"database_unavailable""#);
    }
    for path in ["/readyz", "/v1/threads"] {
        assert_eq!(server.status_of(path).await, StatusCode::SERVICE_UNAVAILABLE, "{path}");
    }
    assert_eq!(server.status_of("/healthz").await, StatusCode::OK);

    proxy.set_silent(false);
    wait_until("readiness", async || server.status_of("/readyz").await == StatusCode::OK).await;
    wait_until("every silent connection to be closed", async || proxy.swallowed() == 0).await;
    assert_eq!(chat_until_answered(&server, "ana", "during").await, "Re: during");
    server.assert_each_handled_once("ana", &sent).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_silent_connection_is_closed_even_if_its_caller_has_hung_up() {
    let (_model, proxy, site) = model_proxy_and_site().await;
    let server = site.serve().await;
    join_all((0..8).map(|_| server.list("/v1/threads"))).await;

    proxy.set_silent(true);
    wait_until("the silence to begin", async || proxy.swallowed() > 0).await;
    let reads = join_all((0..20).map(|_| server.status_of("/v1/threads")));
    let impatience = std::time::Duration::from_millis(300);
    assert!(tokio::time::timeout(impatience, reads).await.is_err());

    proxy.set_silent(false);
    wait_until("every silent connection to be closed", async || proxy.swallowed() == 0).await;
    assert_eq!(chat_until_answered(&server, "ana", "hello").await, "Re: hello");
}

async fn chat_until_answered(server: &Server, thread: &str, text: &str) -> String {
    wait_for("a reply", async || server.try_chat(thread, text).await.ok()).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_that_does_not_exist_is_named_with_no_line_of_postgresqls_source() {
    let (site, mut url) = (Site::empty(), Url::parse(&postgres_url().unwrap()).unwrap());
    url.set_path("no_such_desk");
    site.write("deskbell.toml", format!("database = '{url}'"));

    let (_, message) = site.run(&["serve"], 1).await;
    assert!(message.ends_with(": database \"no_such_desk\" does not exist\n"), "{message}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_thread_that_is_made_while_its_user_is_merged_into_another_survives() {
    let Number { meta, site, server: _server, model: _model } = Number::start("", "").await;
    let (mut database, mut other_node) = (site.database().await, site.database().await);
    let write = async |id: &str, number: Option<&str>, handle: Option<&str>| {
        let time = jiff::Timestamp::now().as_second().to_string();
        let message = json!({ "id": id, "from": number, "from_user_id": handle, "timestamp": time,
                              "type": "text", "text": { "body": "Hello" } });
        let body = meta.envelope(json!({ "messages": [message] }));
        assert_eq!(meta.post(body.as_bytes()).await.unwrap(), 200);
    };
    write("wamid.1", Some("12025550101"), None).await;
    write("wamid.2", None, Some("US.1")).await;
    database.settle().await;
    assert_eq!(database.count("users").await, 2);

    let begin = "BEGIN; INSERT INTO threads (id, agent, user_id, created_at, updated_at)
                 SELECT id, 'health-chat', id, 0, 0 FROM users";
    other_node.execute(begin).await;
    let holder = other_node.texts("SELECT pg_backend_pid()::text").await.remove(0);
    let commit_once_waited_for = async {
        let waiters = format!("pg_stat_activity WHERE {holder} = ANY (pg_blocking_pids(pid))");
        wait_until("the merge to wait", async || database.count(&waiters).await > 0).await;
        other_node.execute("COMMIT").await;
    };
    tokio::join!(write("wamid.3", Some("12025550101"), Some("US.1")), commit_once_waited_for);

    assert_eq!((database.count("users").await, database.count("threads").await), (1, 4));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_that_waits_for_a_lock_holds_up_none_that_shared_its_transaction() {
    let (_model, site) = model_and_site().await;
    let (server, mut other_node) = (site.serve().await, site.database().await);
    let locked = ["first", "second", "third"];
    join_all(locked.map(|thread| server.chat(thread, "hello"))).await;
    other_node.execute("BEGIN; SELECT FROM threads FOR UPDATE").await;

    let free: Vec<_> = (0..24).map(|number| format!("free-{number}")).collect();
    let answer_the_free = async {
        join_all(free.iter().map(|thread| server.chat(thread, "hello"))).await;
        other_node.execute("COMMIT").await;
    };
    tokio::join!(join_all(locked.map(|thread| server.chat(thread, "again"))), answer_the_free);

    for thread in locked {
        server.assert_each_handled_once(thread, &["hello", "again"].map(String::from)).await;
    }
    for thread in &free {
        server.assert_each_handled_once(thread, &["hello".to_owned()]).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn those_who_give_up_on_a_locked_thread_and_try_again_hold_one_connection_each() {
    let Number { meta, site, server, model: _model } = Number::start("", "").await;
    let (mut database, mut other_node) = (site.database().await, site.database().await);
    let on_whatsapp = async |number: usize| {
        let message = json!({ "id": format!("wamid.{number}"), "type": "text", "text": { "body": "Hello" } });
        meta.post_message("12025550101", message).await
    };
    server.chat("ana", "hello").await;
    on_whatsapp(0).await.unwrap();
    database.settle().await;
    other_node.execute("BEGIN; SELECT FROM contacts FOR UPDATE; SELECT FROM threads FOR UPDATE").await;
    let holder = other_node.texts("SELECT pg_backend_pid()::text").await.remove(0);
    // Later waiters for a row are blocked by the first.
    let first = format!("SELECT pid FROM pg_stat_activity WHERE {holder} = ANY (pg_blocking_pids(pid))");
    let waiters = format!("pg_stat_activity WHERE pg_blocking_pids(pid) && ({holder} || ARRAY({first}))");

    // More than the pool holds.
    for number in 1..=20 {
        let text = number.to_string();
        let both = async { tokio::join!(server.try_chat("ana", &text), on_whatsapp(number)) };
        assert!(tokio::time::timeout(std::time::Duration::from_millis(50), both).await.is_err());
    }

    assert_eq!(server.chat("rui", "hello").await, "Re: hello");
    wait_until("the first of each to wait", async || database.count(&waiters).await >= 2).await;
    assert_eq!(database.count(&waiters).await, 2);
    other_node.execute("COMMIT").await;
    assert_eq!(server.chat("ana", "at last").await, "Re: at last");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_graphql_querys_fields_wait_on_one_connection_and_fail_together_if_it_breaks() {
    let (_model, site) = model_and_site().await;
    let (server, mut database, mut other_node) =
        (site.serve().await, site.database().await, site.database().await);
    server.chat("ana", "hello").await;
    let turn = database.texts("SELECT id FROM turns").await.remove(0);
    let holder = other_node.texts("SELECT pg_backend_pid()::text").await.remove(0);
    let readers =
        format!("pg_stat_activity WHERE {holder} = ANY (pg_blocking_pids(pid)) AND query LIKE 'SELECT%'");
    // More than the pool holds.
    let fields: String = (0..40).map(|alias| format!(r#"t{alias}: turn(id: "{turn}") {{ id }} "#)).collect();

    for (breaks, answered) in [(false, 40), (true, 0)] {
        // A turn is read with its usage.
        other_node.execute("BEGIN; LOCK TABLE usage").await;
        let query = server.post("/graphql", &json!({ "query": format!("{{ {fields} }}") })).send();
        let meanwhile = async {
            wait_until("the first field to wait", async || database.count(&readers).await > 0).await;
            assert_eq!(server.list("/v1/threads").await.len(), 1);
            assert_eq!(database.count(&readers).await, 1);
            if breaks {
                database.execute(&format!("SELECT pg_terminate_backend(pid) FROM {readers}")).await;
                wait_until("its connection to end", async || database.count(&readers).await == 0).await;
            }
            other_node.execute("COMMIT").await;
        };
        let (answer, ()) = tokio::join!(query, meanwhile);

        let answer: serde_json::Value = answer.unwrap().json().await.unwrap();
        let turns = (0..40).filter(|alias| answer["data"][format!("t{alias}")]["id"] == turn).count();
        let errors = answer["errors"].as_array().into_iter().flatten();
        let outages = errors.filter(|error| error["extensions"]["code"] == "database_unavailable").count();
        assert_eq!((turns, outages), (answered, 40 - answered), "{answer}");
    }
}
