//! Webhooks as Meta delivers them at its worst, to a server that keeps being killed.

use std::cell::Cell;
use std::collections::HashSet;

use deskbell_platform::testing::{Mishap, SimulatedWhatsApp};
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::json;

use crate::support::{Database, Number, serve, wait_until};

const SEED: u64 = 4;
const MESSAGES: usize = 1000;
const SENDERS: usize = 100;
const KILLS: usize = 5;
const AT_ONCE: usize = 8;
/// A try's id goes to Meta with its request.
const TRIES_IN_DOUBT: &str = "SELECT id FROM tries WHERE status IN ('begun', 'unknown')";

fn sender(number: usize) -> String {
    format!("1202555{:04}", number % SENDERS)
}

fn text(number: usize) -> String {
    format!("message {number}.")
}

fn webhook(meta: &SimulatedWhatsApp, number: usize) -> String {
    meta.envelope(json!({ "messages": [{
        "id": format!("wamid.{number}"),
        "from": sender(number),
        "timestamp": Timestamp::now().as_second().to_string(),
        "type": "text",
        "text": { "body": text(number) },
    }] }))
}

#[tokio::test]
async fn a_thousand_webhooks_twice_shuffled_and_through_kills_get_one_turn_and_a_reply_each() {
    let Number { mut server, meta, site, model: _model } =
        Number::start("limits.status_time = '500ms'", "sends_per_second = 1000").await;
    let (mut database, mut random) = (site.database().await, fastrand::Rng::with_seed(SEED));
    let webhooks: Vec<_> = (0..MESSAGES).map(|number| webhook(&meta, number)).collect();
    let mut deliveries: Vec<_> = webhooks.iter().chain(&webhooks).collect();
    random.shuffle(&mut deliveries);
    // So that some outcomes are unknown wherever the kills fall.
    for number in 0..3 {
        meta.spoil_next(&sender(number), Mishap::Unanswered { arrives: true, has_status: false });
    }

    let mut in_doubt = HashSet::new();
    for round in deliveries.chunks(deliveries.len() / KILLS) {
        let (taken, kill_at) = (Cell::new(0), random.usize(round.len() / 4..round.len() * 3 / 4));
        let deliver = stream::iter(round).for_each_concurrent(AT_ONCE, async |body| {
            wait_until("a 200", async || matches!(meta.post(body.as_bytes()).await, Ok(200))).await;
            taken.set(taken.get() + 1);
        });
        let kill = async {
            wait_until("the moment to kill", async || taken.get() >= kill_at).await;
            server.kill_under(&meta);
            in_doubt.extend(database.texts(TRIES_IN_DOUBT).await);
            server = serve(&site, &meta).await;
        };
        tokio::join!(deliver, kill);
        // A send that two kills catch is rightly given up and reported, which is not what is tested here.
        database.settle().await;
    }
    in_doubt.extend(database.texts(TRIES_IN_DOUBT).await);

    for rows in ["turns", "turns WHERE status = 'done'", "outbox"] {
        assert_eq!(database.count(rows).await, MESSAGES as i64, "{rows}");
    }
    assert_eq!(database.count("threads").await, SENDERS as i64);
    let mut sent_twice = 0;
    for number in 0..MESSAGES {
        let mut replies = meta.received(&sender(number));
        replies.retain(|reply| reply.text.contains(&text(number)));
        match replies.as_slice() {
            [_] => {}
            [first, _] => {
                let id = first.request["biz_opaque_callback_data"].as_str().unwrap();
                assert!(in_doubt.contains(id), "sent again for no reason: {first:?}");
                sent_twice += 1;
            }
            _ => panic!("{} got {replies:?}", text(number)),
        }
    }
    assert!(sent_twice > 0);
}

#[tokio::test]
async fn an_update_that_the_database_refuses_costs_none_that_share_its_commit() {
    let Number { server, meta, site, model: _model } = Number::start("", "").await;
    let mut database = site.database().await;
    let refuse = match database {
        Database::Sqlite(_) => {
            "CREATE TRIGGER refuse BEFORE INSERT ON inbox WHEN NEW.provider_id = 'wamid.1' BEGIN SELECT RAISE(ABORT, 'no'); END"
        }
        Database::Postgres(_) => "ALTER TABLE inbox ADD CHECK (provider_id <> 'wamid.1')",
    };
    database.execute(refuse).await;
    let now = Timestamp::now().as_second().to_string();
    let messages = [0, 1, 2].map(|number| {
        json!({ "id": format!("wamid.{number}"), "from": sender(number), "timestamp": now, "type": "text", "text": { "body": "Hi" } })
    });

    assert_eq!(meta.post(meta.envelope(json!({ "messages": messages })).as_bytes()).await.unwrap(), 200);

    database.settle().await;
    assert_eq!([0, 1, 2].map(|number| meta.received(&sender(number)).len()), [1, 0, 1]);
    assert!(json!(server.list("/v1/notices").await).to_string().contains("could not be stored"));
}
