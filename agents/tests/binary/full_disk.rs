//! A database that answers reads, and has no room for writes.

use std::process::Command;

use reqwest::StatusCode;

use crate::support::{Hold, Model, Server, Site, assert_contains, model_and_site, wait_until};

/// `fill` and `free` take the room away and give it back, while a turn is in hand.
async fn assert_outlasts(server: &Server, model: &Model, fill: impl AsyncFnOnce(), free: impl AsyncFnOnce()) {
    let sent = ["before".to_owned(), "during".into()];
    model.hold(Hold::Everything);
    server.queue("ana", &sent[..1]).await;
    model.has_been_asked(1).await;
    assert_eq!(server.status_of("/readyz").await, StatusCode::OK);

    fill().await;
    model.hold(Hold::Nothing);
    let refused = server.message("ana", "during").send().await.expect("an answer");
    assert!(refused.headers().contains_key("retry-after"));
    assert_contains(&refused.text().await.expect("a body"), r#""code":"database_unavailable""#);
    for (path, status) in [("/readyz", 503), ("/readyz", 503), ("/healthz", 200), ("/v1/threads", 200)] {
        assert_eq!(server.status_of(path).await, status, "{path}");
    }

    free().await;
    wait_until("readiness", async || server.status_of("/readyz").await == StatusCode::OK).await;
    assert_eq!(server.chat("ana", "during").await, "Re: during");
    server.assert_each_handled_once("ana", &sent).await;
    assert_eq!(model.script.requests().len(), 2);
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs prlimit")]
async fn a_full_disk_refuses_messages_until_there_is_room() {
    let (model, site) = (Model::start().await, Site::empty());
    site.configure(&model.settings());
    let server = site.serve_with_ulimit("-S -f unlimited").await;
    // The log is on the same disk.
    let limit_files = async |bytes| {
        let limit = [format!("--pid={}", server.process.id()), format!("--fsize={bytes}:")];
        assert!(Command::new("prlimit").args(limit).status().unwrap().success());
    };
    assert_outlasts(
        &server,
        &model,
        async || limit_files("0").await,
        async || limit_files("unlimited").await,
    )
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn so_does_a_full_disk_of_postgresqls() {
    let (model, site) = model_and_site().await;
    let server = site.serve().await;
    let mut full =
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';"
            .to_owned();
    for table in ["turns", "events", "files"] {
        full += &format!("CREATE TRIGGER no_room BEFORE INSERT ON {table} EXECUTE FUNCTION no_room();");
    }
    let fill = async || site.database().await.execute(&full).await;
    let free = async || site.database().await.execute("DROP FUNCTION no_room CASCADE").await;
    assert_outlasts(&server, &model, fill, free).await;
}
