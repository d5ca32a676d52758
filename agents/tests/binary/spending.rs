//! `deskbell usage`, and budgets across `kill -9`.

use serde_json::{Value, json};

use crate::support::{Hold, Model, Site, assert_contains};

#[tokio::test]
async fn usage_prints_totals_with_or_without_a_running_server() {
    let model = Model::start().await;
    let site =
        Site::new(&format!("{}models.default.price = {{ input = 100, output = 200 }}", model.settings()));
    let server = site.serve().await;
    assert_contains(&site.run(&["usage"], 0).await.1, "There are no such calls.");
    for (thread, text) in [("ana", "one"), ("ana", "two"), ("ben", "one")] {
        server.chat(thread, text).await;
    }

    let (table, _) = site.run(&["usage", "--by", "thread"], 0).await;
    let ana = table.lines().nth(1).expect("a row").split_whitespace().collect::<Vec<_>>();
    assert_eq!((&ana[..3], ana[4], ana[5]), (&["ana", "2", "20"][..], "10", "0.004000"), "{table}");

    server.stop().await;
    let (totals, _) = site.run(&["usage", "--by", "agent", "--thread", "ben", "--json"], 0).await;
    assert_eq!(
        serde_json::from_str::<Value>(&totals).expect("JSON"),
        json!([{ "id": "health-chat", "calls": 1, "input_tokens": 10, "output_tokens": 5, "cost": 0.002 }])
    );
    let (totals, _) = site.run(&["usage", "--by", "user", "--thread", "ana", "--json"], 0).await;
    let ana = serde_json::from_str::<Value>(&totals).expect("JSON")[0]["id"].take();
    for (flag, value, calls) in [
        ("--user-id", ana.as_str().expect("an id"), json!(2)),
        ("--agent", "health-chat", json!(3)),
        ("--agent", "another", Value::Null),
        ("--to", "2999-01-01", json!(3)),
        ("--to", "2020-01-01", Value::Null),
    ] {
        let (totals, _) = site.run(&["usage", "--by", "agent", flag, value, "--json"], 0).await;
        assert_eq!(
            serde_json::from_str::<Value>(&totals).expect("JSON")[0]["calls"],
            calls,
            "{flag} {value}"
        );
    }
    site.run(&["usage", "--from", "yesterday"], 2).await;
}

#[tokio::test]
async fn reservations_are_released_after_a_kill_and_what_was_spent_is_not() {
    let model = Model::start().await;
    model.hold(Hold::Everything);
    // Room for two reservations at a time.
    let settings = |tokens: u64| {
        format!("{}models.default.max_tokens = 100000\nbudgets.overall.tokens = {tokens}", model.settings())
    };
    let site = Site::new(&settings(290_000));
    let (mut server, threads) = (site.serve().await, (0..50).map(|number| format!("thread-{number}")));
    for thread in threads.clone() {
        server.queue(&thread, &["hello".into()]).await;
    }
    model.has_been_asked(2).await;

    server.process.kill();
    assert_eq!(site.database().await.count("usage WHERE node IS NOT NULL").await, 2);
    model.hold(Hold::Nothing);
    let mut server = site.serve().await;

    for thread in threads {
        server.assert_each_handled_once(&thread, &["hello".into()]).await;
    }
    assert_eq!(site.database().await.count("usage WHERE node IS NOT NULL").await, 0);
    let total = server.list("/v1/usage?by=agent").await.remove(0);
    assert_eq!((&total["calls"], &total["is_estimate"]), (&json!(52), &json!(true)));

    server.process.kill();
    let spent =
        ["input_tokens", "output_tokens"].iter().filter_map(|count| total[count].as_u64()).sum::<u64>();
    // The two calls that were cut off count for half of a prompt's reservation, so one more fits only if they are forgotten.
    site.configure(&settings(2 * spent + 100_000));
    let server = site.serve().await;
    assert_contains(&server.chat("late", "hello").await, "I have reached my limit");
    assert_contains(
        &json!(server.list("/v1/notices").await).to_string(),
        &format!("is spent: {spent} tokens of"),
    );
}
