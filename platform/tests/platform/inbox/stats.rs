use std::time::{Duration, UNIX_EPOCH};

use super::*;
use crate::support::answers::metered;

/// 2027-01-06 at midnight in UTC, and so at nine in Tokyo.
const START: Duration = Duration::from_secs(1_799_193_600);
const CONFIG: &str = "timezone = 'Asia/Tokyo'\n[models.default]\nid = 'scripted/model'\nprice = { input = 1000, output = 1000 }\n";

#[tokio::test]
async fn days_are_those_of_the_time_zone_and_read_the_same_once_they_are_kept() -> Result<()> {
    let broken = chat_agent("broken", async |_: Turn| Err::<Reply, _>("no".into()));
    let rig = Rig::with_config(assistant([]).agent(broken), CONFIG).await?;
    rig.model()
        .otherwise(async |_, _| metered("Noted.", json!({ "prompt_tokens": 90, "completion_tokens": 10 })));
    let figures = async |query: &str| -> Result<Value> {
        let days = ok(rig.get(&format!("/v1/stats?from=2027-01-06&to=2027-01-08{query}"))).await?;
        let fields = ["messages", "turns", "failures", "tokens", "cost"];
        Ok(days["data"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|day| json!(fields.map(|field| &day[field])))
            .collect())
    };
    rig.set_time(UNIX_EPOCH + START + 14 * HOUR);
    rig.ask("t", "One.").await?;
    assert_eq!(figures("").await?[0], json!([2, 1, 0, 100, 0.1]));
    rig.ask("t", "Two.").await?;
    rig.set_time(UNIX_EPOCH + START + 16 * HOUR);
    rig.ask("t", "Three.").await?;
    assert!(rig.chat("broken", "b", "Four.").await.is_err());

    rig.set_time(UNIX_EPOCH + START + 9 * DAY);
    for _ in 0..2 {
        assert_eq!(figures("").await?, json!([[4, 2, 0, 200, 0.2], [4, 2, 1, 100, 0.1], [0, 0, 0, 0, 0.0]]));
    }
    assert_eq!(figures("&agent=broken").await?[1], json!([2, 1, 1, 0, 0.0]));
    let days = ok(rig.get("/v1/stats")).await?["data"].take();
    assert_eq!([&days[0]["id"], &days[29]["id"]], ["2026-12-17", "2027-01-15"]);
    assert!(days[20]["response_ms"].is_i64() && days[29]["response_ms"].is_null(), "{days}");
    Ok(())
}

#[tokio::test]
async fn a_range_is_1_to_366_days() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    for query in
        ["from=2027-01-02&to=2027-01-01", "from=2020-01-01&to=2021-01-01", "to=-009999-01-01", "from=soon"]
    {
        assert_eq!(refusal(rig.get(&format!("/v1/stats?{query}"))).await?, "400 invalid_request", "{query}");
    }
    assert_eq!(ok(rig.get("/v1/stats?to=9999-12-31")).await?["data"][29]["turns"], 0);
    Ok(())
}
