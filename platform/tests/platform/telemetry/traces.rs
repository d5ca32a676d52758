use tokio::net::TcpListener;

use super::collector::{Collector, attribute};
use super::*;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER: &str = "00f067aa0ba902b7";
const CHAT: &str = "POST /v1/agents/{agent}/chat";

#[tokio::test]
async fn a_booking_on_whatsapp_is_one_trace_across_a_restart_and_holds_no_words() -> Result<()> {
    let collector = Collector::start().await?;
    let mut rig = booked(&collector.table()).await?;
    rig.restart().await?;
    rig.advance(HOUR).await?;
    rig.restart().await?;

    let turn = &collector.named("invoke_agent desk")[0];
    assert_eq!(
        collector.tree(text(&turn["traceId"]), ""),
        [
            "POST /webhooks/{kind}/{name}",
            "  invoke_agent desk",
            "    chat model",
            "    chat model",
            "    execute_tool book",
            "      run booking",
            "        step reserve",
            "        send whatsapp.main",
            "      run booking",
            "        send whatsapp.main",
            "    chat model",
            "    send whatsapp.main",
        ]
    );
    let chats = collector.named("chat model");
    assert_eq!(
        (&chats[0]["status"]["code"], attribute(&chats[0], "error.type")),
        (&json!(2), Some("temporary"))
    );
    let keys = ["gen_ai.operation.name", "gen_ai.provider.name", "gen_ai.request.model"];
    assert_eq!(keys.map(|key| attribute(&chats[1], key)), ["chat", "scripted", "model"].map(Some));
    assert_eq!((&chats[1]["kind"], &chats[1]["status"]), (&json!(3), &json!({})));
    assert_ne!(attribute(&chats[1], "gen_ai.usage.input_tokens").unwrap_or("0"), "0");
    assert_eq!(
        attribute(&chats[1], "gen_ai.conversation.id"),
        rig.list("/v1/threads").await?[0]["id"].as_str()
    );

    let all = json!(collector.spans()).to_string();
    assert!(!all.contains("rash") && !all.contains(ANA), "{all}");
    Ok(())
}

#[tokio::test]
async fn content_is_traced_if_asked_for_but_no_secret() -> Result<()> {
    let collector = Collector::start().await?;
    booked(&format!("{}content = true", collector.table())).await?.restart().await?;
    let (turn, tool) = (&collector.named("invoke_agent desk")[0], &collector.named("execute_tool book")[0]);
    let words = |key| -> Result<Value> {
        Ok(serde_json::from_str::<Value>(attribute(turn, key).ok_or(key)?)?[0]["parts"][0]["content"].take())
    };
    assert_eq!(words("gen_ai.input.messages")?, "I have a rash, and my [redacted]");
    assert_eq!(words("gen_ai.output.messages")?, "I am booking for your rash.");
    assert_eq!(attribute(tool, "gen_ai.tool.call.result"), Some("Started for the rash."));
    Ok(())
}

#[tokio::test]
async fn a_queued_message_keeps_its_callers_trace_through_a_crash() -> Result<()> {
    let collector = Collector::start().await?;
    let mut rig = Rig::with_config(echo(), &collector.table()).await?;
    rig.enqueue("t", "hold").await?;
    let queued = rig.message("t", "next").header("prefer", "respond-async");
    let (_, accepted) = send(queued.header("traceparent", format!("00-{TRACE}-{CALLER}-01"))).await?;
    rig.crash_and_restart().await?;
    rig.probe.release("hold");
    rig.settle().await?;
    rig.restart().await?;
    let turns = collector.named("invoke_agent desk");
    let traced: Vec<_> = turns.iter().filter(|turn| turn["traceId"] == TRACE).collect();
    assert_eq!(traced.len(), 1, "{turns:?}");
    assert_eq!(attribute(traced[0], "deskbell.turn.id"), accepted["turn_id"].as_str());
    Ok(())
}

#[tokio::test]
async fn a_traceparent_is_followed_unless_it_is_malformed() -> Result<()> {
    let collector = Collector::start().await?;
    let mut rig = Rig::with_config(echo(), &collector.table()).await?;
    let malformed = [
        format!("00-{TRACE}-{:016}-01", 0),
        format!("00-{:032}-{CALLER}-01", 0),
        format!("ff-{TRACE}-{CALLER}-01"),
        format!("00-{TRACE}-{CALLER}-01-more"),
        format!("00-{TRACE}-+{}-01", &CALLER[1..]),
        "-".repeat(5000),
    ];
    let (sampled, unsampled) = (format!("00-{TRACE}-{CALLER}-01"), format!("00-{TRACE}-{CALLER}-00"));
    for traceparent in malformed.iter().chain([&sampled, &unsampled]) {
        ok(rig.message("t", "Hello.").header("traceparent", traceparent)).await?;
    }
    rig.restart().await?;
    assert_eq!(collector.tree(TRACE, CALLER), [CHAT, "  invoke_agent desk"]);
    let roots = collector.named(CHAT).into_iter().filter(|span| span["parentSpanId"] == "");
    assert_eq!(roots.filter(|span| span["traceId"] != TRACE).count(), malformed.len());
    assert_eq!(collector.spans().len(), 2 * (malformed.len() + 1));
    Ok(())
}

#[tokio::test]
async fn a_collector_that_never_answers_costs_only_spans() -> Result<()> {
    let silent = TcpListener::bind("127.0.0.1:0").await?;
    let table = format!("[telemetry]\nendpoint = 'http://{}/v1/traces'", silent.local_addr()?);
    let mut rig = Rig::with_config(echo(), &table).await?;
    let mut requests = 0;
    while value(&scrape(&rig).await?, "dropped_spans_total{reason='queue_full'}") == 0.0 {
        assert!(requests < 10_000, "the queue has no bound");
        for _ in 0..200 {
            ok(rig.get("/v1/agents")).await?;
        }
        requests += 200;
    }
    assert_eq!(rig.ask("t", "Hello.").await?, "re: Hello.");
    // A flush that waited for each request's time limit would take over a minute.
    tokio::time::timeout(PATIENCE, rig.restart()).await?
}
