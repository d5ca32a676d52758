//! Callers that are slow or many, and the limit on open files.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use reqwest::StatusCode;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{Hold, Model, PATIENCE, Server, Site, assert_contains};

/// Sends `text` and nothing more, and gives what came back before the server hung up.
async fn until_hung_up_on(server: &Server, text: &str) -> String {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).await.expect("it listens");
    stream.write_all(text.as_bytes()).await.expect("it takes bytes");
    let mut answer = String::new();
    let read = tokio::time::timeout(PATIENCE, stream.read_to_string(&mut answer)).await;
    read.expect("the server hangs up").expect("in good order");
    answer
}

#[tokio::test]
async fn a_connection_that_brings_no_whole_request_is_closed() {
    let site = Site::new("limits.header_time = '500ms'");
    let server = site.serve().await;
    let texts = ["", "GET /healthz HTTP/1.1\r\nHost: de", "GET /healthz HTTP/1.1\r\nHost: desk\r\n\r\n"];
    let answers = join_all(texts.map(|text| until_hung_up_on(&server, text))).await;
    assert_eq!(answers[..2], ["", ""]);
    assert_contains(&answers[2], "200 OK");
}

#[tokio::test]
#[ignore = "waits a minute by the real clock"]
async fn a_body_that_takes_over_a_minute_is_refused() {
    let site = Site::new("");
    let (server, start) = (site.serve().await, Instant::now());
    let begun = stream::iter([Ok::<_, std::io::Error>("{")]).chain(stream::pending());
    let request = server.post("/v1/agents/health-chat/chat", &().into()).timeout(Duration::from_mins(2));
    let answer = request.body(reqwest::Body::wrap_stream(begun)).send().await.unwrap();
    assert_eq!(answer.status(), StatusCode::REQUEST_TIMEOUT);
    assert!(start.elapsed() >= Duration::from_mins(1));
}

#[tokio::test]
async fn a_stream_and_a_slow_answer_outlast_the_time_for_headers() {
    let model = Model::start().await;
    let site = Site::new(&format!("{}limits.header_time = '500ms'", model.settings()));
    let server = site.serve().await;
    model.hold(Hold::Everything);
    let stream = server.message("ana", "hello").header("accept", "text/event-stream").send().await.unwrap();
    let (whole, ()) = tokio::join!(server.chat("rui", "hello"), async {
        model.has_been_asked(2).await;
        // Opened later than both, so their time has passed too when this ends.
        until_hung_up_on(&server, "").await;
        model.hold(Hold::Nothing);
    });
    assert_eq!(whole, "Re: hello");
    assert_contains(&stream.text().await.unwrap(), "event: turn.done");
}

#[tokio::test]
async fn a_low_soft_limit_on_open_files_is_raised() {
    const TURNS: usize = 80;

    let model = Model::start().await;
    let site = Site::with(&model);
    let server = site.serve_with_ulimit("-S -n 64").await;
    model.hold(Hold::Everything);
    for thread in 0..TURNS {
        server.queue(&format!("t{thread}"), &["hello".into()]).await;
    }
    model.has_been_asked(TURNS).await;
    assert_eq!(server.status_of("/readyz").await, StatusCode::OK);
}

#[tokio::test]
async fn a_burst_past_the_hard_limit_on_open_files_waits_and_is_answered() {
    let model = Model::start().await;
    // No retry hides a failure, and no idle connection makes room by timing out.
    let site = Site::new(&format!("{}limits.model_tries = 1\nlimits.header_time = '1h'", model.settings()));
    let server = site.serve_with_ulimit("-n 128").await;
    assert_contains(&server.process.stderr(), "128 open files allows 16 turns, 5 runs and 21 connections");

    model.hold(Hold::Everything);
    let threads: Vec<_> = (0..150).map(|number| format!("t{number}")).collect();
    let sent = ["hello".to_owned()];
    join_all(threads.iter().map(|thread| server.queue(thread, &sent))).await;
    // One slot is kept for the other agents.
    model.has_been_asked(15).await;
    assert_eq!(model.script.requests().len(), 15);

    model.hold(Hold::Nothing);
    for reply in join_all(threads.iter().map(|thread| server.chat(thread, "hello"))).await {
        assert_eq!(reply, "Re: hello");
    }
}
