//! Three times as many messages as a server can answer, whatever it says to them. Half of the callers wait for their reply.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use deskbell_sdk::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::postgres::Database;
use crate::report;
use crate::server::Server;

const MODEL_TIME: Duration = Duration::from_secs(1);
const SLOTS: u32 = 200;
const SECONDS: usize = 300;
/// The run is cut into this many parts. The queue fills in the first, and the rest are compared with the second.
const PARTS: u32 = 5;
const TARGET_GROWTH: f64 = 1.1;

pub(crate) async fn measure(seconds: Option<usize>) -> Result<()> {
    let database = Database::if_configured().await?;
    let keys = format!(
        "{}limits.concurrent_turns = {SLOTS}",
        database.as_ref().map(Database::keys).unwrap_or_default()
    );
    let server = Server::start_with(MODEL_TIME, &keys).await?;
    let (time, gap) = (Duration::from_secs(seconds.unwrap_or(SECONDS) as u64), MODEL_TIME / (3 * SLOTS));
    let (start, refused, answered, pending) =
        (Instant::now(), Cell::new(0), Cell::new(0), RefCell::new(Vec::new()));

    let write = async |number: u32| -> Result<()> {
        let request = server.message(&json!({ "message": "Hello." }));
        let answer =
            if number.is_multiple_of(2) { request } else { request.header("prefer", "respond-async") }
                .send()
                .await?;
        let (status, may_retry) = (answer.status().as_u16(), answer.headers().contains_key("retry-after"));
        let body: Value = answer.json().await?;
        match status {
            200 if is_reply(&body) => answered.update(|count| count + 1),
            202 => pending.borrow_mut().push(body["turn_id"].as_str().ok_or("no turn")?.to_owned()),
            503 if may_retry && body["code"] == "overloaded" => refused.update(|count| count + 1),
            _ => return Err(format!("a wrong answer: {body}").into()),
        }
        Ok(())
    };
    let due = stream::iter((0..).take_while(|number| gap * *number < time)).then(async |number| {
        tokio::time::sleep_until((start + gap * number).into()).await;
        Ok(number)
    });
    let watch = async {
        let mut peaks = Vec::new();
        for part in 1..=PARTS {
            let peak = peaks.push_mut(0.0_f64);
            while start.elapsed() < time * part / PARTS {
                *peak = peak.max(server.memory()?);
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
        Ok(peaks)
    };
    let ((), peaks) = tokio::try_join!(due.try_for_each_concurrent(None, write), watch)?;

    // Turns go in order, so the last of these are about to end.
    tokio::time::sleep(3 * MODEL_TIME).await;
    let accepted = answered.get() + pending.borrow().len();
    for id in pending.take() {
        let turn = server.get(&format!("/v1/turns/{id}")).await?;
        answered.update(|count| count + usize::from(turn["status"] == "done" && is_reply(&turn)));
    }
    println!(
        "{accepted} messages accepted, {} answered, and {} refused with Retry-After",
        answered.get(),
        refused.get()
    );
    report("every accepted message is answered", answered.get() == accepted);
    println!("peak megabytes in each {:?}: {peaks:.1?}", time / PARTS);
    let is_flat = peaks[2..].iter().all(|peak| *peak <= peaks[1] * TARGET_GROWTH);
    report(&format!("no later peak is over {TARGET_GROWTH} times the second"), is_flat);
    drop(server);
    if let Some(database) = database { database.remove().await } else { Ok(()) }
}

fn is_reply(body: &Value) -> bool {
    body["reply"]["content"].as_str().is_some_and(|content| content.starts_with(crate::model::CHUNKS[0]))
}
