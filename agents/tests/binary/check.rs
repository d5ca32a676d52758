//! `deskbell check`, and a start with runs that the code no longer knows.

use crate::support::{Site, assert_contains, slot};

/// Leaves a parked booking for each thread, and no server.
async fn site_with_runs<const N: usize>(threads: [&str; N]) -> (Site, Vec<String>) {
    let (site, mut ids) = (Site::new(""), Vec::new());
    let server = site.serve().await;
    for (number, thread) in threads.into_iter().enumerate() {
        ids.push(server.book(thread, &slot(number)).await);
    }
    server.stop().await;
    (site, ids)
}

async fn edit(site: &Site, sql: &str) {
    let mut database = site.database().await;
    database.execute(sql).await;
    database.close().await;
}

#[tokio::test]
async fn runs_that_fit_pass_alone_and_beside_a_server_and_are_left_as_they_were() {
    let (site, _) = site_with_runs(["ana", "rui"]).await;
    let passed = ("All unfinished runs (2) fit this code.\n".to_owned(), String::new());
    assert_eq!(site.run(&["check"], 0).await, passed);

    let server = site.serve().await;
    let state = async || (server.list("/v1/runs").await, server.list("/v1/threads/ana/events").await);
    let before = state().await;
    assert_eq!(site.run(&["check"], 0).await, passed);
    assert_eq!(state().await, before);
}

#[tokio::test]
async fn each_run_that_no_longer_fits_is_named_with_the_reason() {
    let (site, ids) = site_with_runs(["fits", "workflow", "input", "name"]).await;
    edit(&site, "UPDATE runs SET workflow = 'retired' WHERE thread_id = 'workflow'").await;
    edit(&site, r#"UPDATE runs SET input = '{"name": "Ana"}' WHERE thread_id = 'input'"#).await;
    edit(&site, &format!("UPDATE journal SET name = 'tell' WHERE name = 'confirm' AND owner = '{}'", ids[3]))
        .await;

    let (report, message) = site.run(&["check"], 1).await;
    assert_eq!(message, "error: 3 of 4 unfinished runs no longer fit this code\n");
    assert_eq!(report.lines().count(), 3, "{report}");
    for ((line, id), reason) in report.lines().zip(&ids[1..]).zip(["`retired`", "`date`", "`tell`"]) {
        assert_contains(line, id);
        assert_contains(line, reason);
    }
}

#[tokio::test]
async fn with_no_database_neither_check_nor_runs_passes_or_makes_one() {
    for site in [Site::empty(), Site::new("")] {
        for command in ["runs", "check"] {
            let (output, message) = site.run(&[command], 1).await;
            assert_eq!(output, "");
            assert_contains(&message, "does not exist yet; run this where the server runs");
            assert!(!site.path(".deskbell").exists());
        }
    }
}

#[tokio::test]
async fn a_start_warns_of_an_unknown_workflow_and_leaves_its_runs_alone() {
    let (site, ids) = site_with_runs(["ana"]).await;
    edit(&site, "UPDATE runs SET workflow = 'retired', wake_at = 0").await;

    let mut server = site.serve().await;
    server
        .process
        .prints("the workflow `retired` is not registered, so its unfinished runs (1) are left alone")
        .await;
    // A run that was due later has been through the dispatcher.
    server.book("rui", &slot(1)).await;
    let runs = server.list("/v1/runs?workflow=retired").await;
    assert_eq!([&runs[0]["id"], &runs[0]["status"]], [&ids[0], "parked"]);
}
