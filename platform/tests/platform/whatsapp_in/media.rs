//! Fetching what people attach.

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use axum::{Json, Router};
use tokio::net::TcpListener;

use super::*;

async fn serve(router: impl FnOnce(String) -> Router) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, router(url.clone())).into_future());
    Ok(url)
}

/// A line whose Graph API treats each file as its id says. It marks each download, and so does another host.
async fn unruly_line() -> Result<(Line, Probe)> {
    let probe = Probe::default();
    let (of_other, of_graph) = (probe.clone(), probe.clone());
    let other = serve(|_| Router::new().fallback(async move || of_other.mark("other host"))).await?;
    let graph = serve(|own| {
        let redirect = Redirect::temporary(&other);
        let describe = async move |Path(id): Path<String>| {
            let url = format!("{}/media/{id}", if id == "elsewhere" { other } else { own });
            Json(json!({ "url": url, "file_size": if id == "large" { 11 } else { 5 } }))
        };
        let download = async move |Path(id): Path<String>, headers: HeaderMap| {
            assert_eq!(headers["authorization"], "Bearer access-token");
            of_graph.mark(format!("download {id}"));
            match id.as_str() {
                "slow" => of_graph.hold("slow").await,
                "lapsed" if of_graph.count("download lapsed") == 1 => {
                    return StatusCode::NOT_FOUND.into_response();
                }
                "redirected" => return redirect.into_response(),
                "understated" => return "more than ten bytes".into_response(),
                _ => {}
            }
            "bytes".into_response()
        };
        let accept = async || Json(json!({ "messages": [{ "id": format!("wamid.{}", fastrand::u64(..)) }] }));
        Router::new()
            .route("/{id}", get(describe))
            .route("/media/{id}", get(download))
            .route("/1/messages", post(accept))
    });
    let keys = format!("base_url = '{}'\n[limits]\nfile_bytes = 10", graph.await?);
    Ok((Line::start(echo(), &keys).await?, probe))
}

async fn post_image(line: &Line, id: &str) -> Result<()> {
    let item = line.item(ANA, 0, of_type("image", json!({ "id": id, "mime_type": "image/png" })));
    assert_eq!(line.signed(envelope(&[json!({ "messages": [item] })])).send().await?.status(), 200);
    Ok(())
}

/// The path of the file that came last.
async fn last_file(line: &Line) -> Result<String> {
    let messages = line.log("messages").await?;
    let id = messages.iter().rev().find_map(|message| message["files"][0]["id"].as_str());
    Ok(format!("/v1/files/{}", id.ok_or("no message has a file")?))
}

#[tokio::test]
async fn a_file_is_stored_and_served_to_staff_only_as_a_download() -> Result<()> {
    let line = Line::start(echo(), "").await?;
    for (name, media_type, served_name, served_type) in [
        ("lease (é).pdf", "application/pdf", "lease%20%28%C3%A9%29.pdf", "application/pdf"),
        ("../a\r\nb\0\".html", "text/html\r\nx: y", ".._ab%22.html", "application/octet-stream"),
        ("note", "audio/ogg; codecs=opus", "note", "audio/ogg"),
    ] {
        line.meta().attach(ANA, File::new(name, media_type, *b"\0\xff"), "").await?;
        line.settle().await?;

        let path = last_file(&line).await?;
        let file = line.get(&path).send().await?;
        assert_eq!(file.headers()["content-type"], served_type);
        assert_eq!(
            file.headers()["content-disposition"],
            format!("attachment; filename*=UTF-8''{served_name}")
        );
        assert_eq!(*file.bytes().await?, *b"\0\xff");
        assert_eq!(refusal(line.keyless(Method::GET, &path)).await?, "401 unauthorized");
        let guessed = format!("{}/guess", path.replace("/v1", "/webhooks"));
        assert_eq!(refusal(line.keyless(Method::GET, &guessed)).await?, "403 invalid_signature");
    }
    Ok(())
}

#[tokio::test]
async fn a_file_is_fetched_after_the_200_and_again_after_a_crash() -> Result<()> {
    let (mut line, graph) = unruly_line().await?;
    post_image(&line, "slow").await?;
    graph.reached("slow", 1).await;

    line.crash_and_restart().await?;
    graph.reached("slow", 2).await;
    graph.release("slow");

    assert_eq!(line.notices().await?, [""; 0]);
    assert_eq!(line.get(&last_file(&line).await?).send().await?.text().await?, "bytes");
    assert_eq!(column(&line.log("messages").await?, "content"), json!(["[image]", "re: [image]"]));
    assert_eq!(graph.count("slow"), 2);
    Ok(())
}

#[tokio::test]
async fn a_file_that_cannot_be_had_is_told_to_staff_and_the_turn_goes_on() -> Result<()> {
    let (line, graph) = unruly_line().await?;
    let cases = [
        ("large", "over the limit of 10 bytes"),
        ("understated", "over the limit of 10 bytes"),
        ("elsewhere", "not among `media_hosts`"),
        ("redirected", "307"),
        ("../1/messages", "its id is not one of Meta's"),
    ];
    for (index, (id, cause)) in cases.into_iter().enumerate() {
        post_image(&line, id).await?;

        let notices = line.notices().await?;
        assert!(notices.len() == index + 1 && notices[index].contains(cause), "{id}: {notices:?}");
        assert_eq!(line.log("messages").await?[2 * index + 1]["content"], "re: [image]");
        assert_eq!(refusal(line.get(&last_file(&line).await?)).await?, "404 file_not_found");
    }
    assert_eq!(graph.marks(""), ["download understated", "download redirected"]);
    Ok(())
}

#[tokio::test]
async fn an_address_that_has_lapsed_is_asked_for_again() -> Result<()> {
    let (line, graph) = unruly_line().await?;
    post_image(&line, "lapsed").await?;

    assert_eq!((line.notices().await?, graph.count("download lapsed")), (vec![], 2));
    assert_eq!(line.get(&last_file(&line).await?).send().await?.text().await?, "bytes");
    Ok(())
}

#[tokio::test]
async fn the_file_of_a_message_with_no_turn_is_fetched_when_staff_ask_for_it() -> Result<()> {
    let (line, graph) = unruly_line().await?;
    let stop = envelope(&[json!({ "messages": [line.item(ANA, 0, words("STOP"))] })]);
    line.signed(stop).send().await?.error_for_status()?;

    post_image(&line, "large").await?;
    assert_eq!(refusal(line.get(&last_file(&line).await?)).await?, "502 file_not_fetched");
    post_image(&line, "fine").await?;
    line.settle().await?;
    assert_eq!(graph.marks(""), [""; 0]);
    for _ in 0..2 {
        assert_eq!(line.get(&last_file(&line).await?).send().await?.text().await?, "bytes");
    }
    assert_eq!(graph.marks(""), ["download fine"]);
    Ok(())
}
