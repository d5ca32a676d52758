//! `deskbell runs`

use serde_json::Value;

use crate::support::{KEY, Process, Server, Site, assert_contains, slot, wait_until};

/// The ids in the table that is printed.
async fn listed(site: &Site, arguments: &[&str]) -> Vec<String> {
    let (table, _) = site.run(arguments, 0).await;
    table.lines().skip(1).filter_map(|row| row.split(' ').next()).map(str::to_owned).collect()
}

async fn json(site: &Site, arguments: &[&str]) -> Value {
    serde_json::from_str(&site.run(arguments, 0).await.0).expect("nothing but JSON")
}

/// Stops the server, unless the test wants one running.
async fn kept_if(is_wanted: bool, server: Server) -> Option<Server> {
    if is_wanted {
        return Some(server);
    }
    server.stop().await;
    None
}

/// Waits for a server, which is started if none is `running`, to have said `words` last to Ana.
async fn ana_is_told(site: &Site, running: Option<Server>, words: &str) {
    let server = match running {
        Some(server) => server,
        None => site.serve().await,
    };
    wait_until(words, async || {
        server
            .settled_messages("ana")
            .await
            .last()
            .is_some_and(|last| last["content"].to_string().contains(words))
    })
    .await;
}

#[tokio::test]
async fn runs_are_listed_filtered_and_shown_with_a_server_and_with_none() {
    for has_server in [true, false] {
        let site = Site::new("");
        let server = site.serve().await;
        // The second finds the slot taken, and is done.
        let (parked, done) = (server.book("ana", &slot(0)).await, server.book("rui", &slot(0)).await);
        let (parked, done) = (parked.as_str(), done.as_str());
        let _server = kept_if(has_server, server).await;

        assert_eq!(listed(&site, &["runs"]).await, [parked, done]);
        assert_eq!(listed(&site, &["runs", "--status", "parked"]).await, [parked]);
        assert_eq!(
            listed(&site, &["runs", "list", "--workflow", "booking", "--thread", "rui"]).await,
            [done]
        );
        let (table, note) = site.run(&["runs", "--workflow", "red-flag"], 0).await;
        assert_eq!(table, "");
        assert_contains(&note, "There are no such runs.");
        assert_eq!(json(&site, &["runs", "--json"]).await[1]["id"], done);

        let (shown, _) = site.run(&["runs", "show", parked], 0).await;
        let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
        for part in ["status parked", "thread_id ana", "reserve step done", "day-before-1 sleep waiting"] {
            assert_contains(&shown, part);
        }
        let run = json(&site, &["runs", "--json", "--config", "deskbell.toml", "show", parked]).await;
        assert_eq!([&run["id"], &run["operations"][0]["id"]], [parked, "reserve"]);
    }
}

#[tokio::test]
async fn a_cancelled_run_is_cleaned_up_by_the_running_server_or_the_next() {
    for has_server in [true, false] {
        let site = Site::new("");
        let server = site.serve().await;
        let id = server.book("ana", &slot(0)).await;
        let server = kept_if(has_server, server).await;

        let (shown, note) = site.run(&["runs", "cancel", &id], 0).await;
        assert_contains(&shown, "cancelled_at");
        assert_eq!(note.contains("What is left of this run"), !has_server || site.postgres.is_some());

        ana_is_told(&site, server, "Cancelled: Ana").await;
        assert_eq!(listed(&site, &["runs", "--status", "cancelled"]).await, [id]);
    }
}

#[tokio::test]
async fn a_failed_run_is_retried_by_the_running_server_or_the_next() {
    for has_server in [true, false] {
        let site = Site::new("");
        let server = site.serve().await;
        server.book("rui", &slot(0)).await;
        // A diary that cannot be read fails the step for good.
        let mut database = site.database().await;
        database.execute("UPDATE records SET value = '[' || value || ']' WHERE scope = 'app'").await;
        let id = server.book("ana", &slot(0)).await;
        wait_until("the run to fail", async || server.list("/v1/runs?status=failed").await.len() == 1).await;
        database.execute("DELETE FROM records WHERE scope = 'app'").await;
        database.close().await;
        let server = kept_if(has_server, server).await;
        assert_contains(&site.run(&["runs", "--status", "failed"], 0).await.0, "the step `reserve` failed");

        assert_contains(&site.run(&["runs", "retry", &id], 0).await.0, &id);

        ana_is_told(&site, server, "Confirmed: Ana").await;
    }
}

#[tokio::test]
async fn what_cannot_be_done_is_said_and_shows_in_the_exit_code() {
    for has_server in [true, false] {
        let site = Site::new("");
        let server = site.serve().await;
        let (parked, done) = (server.book("ana", &slot(0)).await, server.book("rui", &slot(0)).await);
        let _server = kept_if(has_server, server).await;

        let refusals: [(&[&str], _, _); 9] = [
            (&["show", "run_0"], 1, "no run `run_0`"),
            (&["retry", "run_0"], 1, "no such run"),
            (&["cancel", "run_0"], 1, "no such run"),
            (&["retry", &parked], 1, "this one is parked"),
            (&["cancel", &done], 1, "already ended"),
            (&["--thread", "rui", "cancel", &parked], 1, "--thread"),
            (&["cancel", "../turns/x"], 2, "not a run's id"),
            (&["cancel"], 2, "<ID>"),
            (&["--status", "asleep"], 2, "parked"),
        ];
        for (arguments, code, cause) in refusals {
            let (output, message) = site.run(&[&["runs"], arguments].concat(), code).await;
            assert_eq!(output, "");
            assert_contains(&message, cause);
        }
        assert_eq!(listed(&site, &["runs", "--status", "parked"]).await, [parked]);
    }
}

#[tokio::test]
async fn a_server_elsewhere_is_reached_with_its_address_and_key() {
    let (site, elsewhere) = (Site::new(""), Site::empty());
    let server = site.serve().await;
    let id = server.book("ana", &slot(0)).await;
    let arguments = ["runs", "--url", &server.url];
    assert_contains(&elsewhere.run(&arguments, 1).await.1, "set DESKBELL_API_KEY");

    let mut process = Process::spawn(elsewhere.command(&arguments).env("DESKBELL_API_KEY", KEY));
    assert_eq!(process.exit_code().await, Some(0));
    assert_contains(&process.stdout(), &id);
}
