//! What is particular to Temporal, against the server at `DESKBELL_TEST_TEMPORAL` and with its `temporal` command. The
//! platform's tests of workflows run under it too.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::{
    Process, Proxy, Server, Site, assert_contains, booking_request, slot, wait_for, wait_until,
};

const API_KEY: &str = "temporal-api-key";

fn address() -> String {
    std::env::var("DESKBELL_TEST_TEMPORAL")
        .expect("set DESKBELL_TEST_TEMPORAL to the address of a Temporal server")
}

/// Replaces the configuration.
fn use_temporal(site: &Site, address: &str, keys: &str) {
    site.configure("");
    site.add_tables(&format!("[temporal]\naddress = '{address}'\ntask_queue = '{}'\n{keys}\n", site.schema));
}

/// What `temporal workflow` says, or `null` if it fails.
fn ask_temporal(arguments: &[&str]) -> Value {
    let mut command = Command::new("temporal");
    command.arg("workflow").args(arguments).args([
        "--output",
        "json",
        "--address",
        &address().replace("http://", ""),
    ]);
    let output =
        command.env("TEMPORAL_VERSION_CHECK_DISABLED", "true").output().expect("`temporal` is on the PATH");
    serde_json::from_slice(&output.stdout).unwrap_or_default()
}

/// The history of the run's latest execution, once it has an event of this type.
async fn history_with(run: &str, event_type: &str) -> Value {
    wait_for(event_type, async || {
        let history = ask_temporal(&["show", "--workflow-id", run]);
        history.to_string().contains(&format!("\"EVENT_TYPE_{event_type}\"")).then_some(history)
    })
    .await
}

/// All the text in it, with payloads decoded.
fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => {
            format!("{text} {}", String::from_utf8_lossy(&BASE64_STANDARD.decode(text).unwrap_or_default()))
        }
        Value::Array(items) => items.iter().map(plain).collect(),
        Value::Object(fields) => fields.values().map(plain).collect(),
        _ => String::new(),
    }
}

impl Server {
    async fn tell_run(&self, run: &str, action: &str, body: Value) {
        let answer = self.post(&format!("/v1/runs/{run}/{action}"), &body).send().await.expect("an answer");
        answer.error_for_status().expect("it is taken");
    }

    async fn moves_visit(&self, thread: &str, run: &str, slot: &str) {
        let (date, time) = slot.split_once(" at ").expect("a slot");
        self.tell_run(run, "signals/move", json!({ "date": date, "time": time })).await;
        assert_contains(
            &self.settled_messages(thread).await.last().expect("a message")["content"].to_string(),
            slot,
        );
    }
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn temporal_keeps_a_runs_timer_hears_of_its_signal_and_its_end_and_learns_nothing_of_the_user() {
    let site = Site::new("");
    use_temporal(&site, &address(), "");
    let server = site.serve().await;
    let run = server.book("ana-secret-thread", &slot(0)).await;
    history_with(&run, "TIMER_STARTED").await;

    server.moves_visit("ana-secret-thread", &run, &slot(1)).await;
    history_with(&run, "TIMER_CANCELED").await;
    server.tell_run(&run, "cancel", json!({})).await;

    let history = plain(&history_with(&run, "WORKFLOW_EXECUTION_COMPLETED").await);
    assert_contains(&history, &format!("\"run_id\":\"{run}\""));
    for private in ["Ana ", "Ana\"", "secret", "\"move\"", "Confirmed", "user_", &slot(0)[..10]] {
        assert!(!history.contains(private), "{private:?} is in {history}");
    }
    assert_eq!(server.list("/v1/runs").await[0]["status"], "cancelled");
    wait_until("the outbox to empty", async || site.database().await.count("outbox").await == 0).await;
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_run_that_is_woken_often_continues_as_new() {
    let site = Site::new("");
    use_temporal(&site, &address(), "");
    let server = site.serve().await;
    let run = server.book("ana", &slot(0)).await;

    for number in 1..15 {
        server.moves_visit("ana", &run, &slot(number)).await;
    }

    let history = history_with(&run, "TIMER_STARTED").await;
    let start = &history["events"][0]["workflowExecutionStartedEventAttributes"];
    assert!(start["continuedExecutionRunId"].is_string(), "{start}");
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn parked_runs_carry_on_when_temporal_is_switched_on_loses_them_and_is_switched_off() {
    let site = Site::new("");
    let server = site.serve().await;
    let (signalled, due) = (server.book("ana", &slot(0)).await, server.book("rui", &slot(1)).await);
    server.stop().await;
    let (mut database, bring_forward) =
        (site.database().await, format!("UPDATE runs SET wake_at = 1, relayed_at = NULL WHERE id = '{due}'"));
    let has_gone_on =
        async |database: &mut crate::support::Database| database.count("runs WHERE wake_at = 1").await == 0;

    use_temporal(&site, &address(), "");
    let server = site.serve().await;
    server.moves_visit("ana", &signalled, &slot(2)).await;
    history_with(&signalled, "TIMER_STARTED").await;
    for _ in ["parked before", "terminated in Temporal"] {
        database.execute(&bring_forward).await;
        wait_until("the run that is due", async || has_gone_on(&mut database).await).await;
        history_with(&due, "TIMER_STARTED").await;
        ask_temporal(&["terminate", "--workflow-id", &due]);
        history_with(&due, "WORKFLOW_EXECUTION_TERMINATED").await;
    }
    server.stop().await;

    site.configure("");
    let server = site.serve().await;
    server.moves_visit("ana", &signalled, &slot(3)).await;
    database.execute(&bring_forward).await;
    wait_until("the run that is due", async || has_gone_on(&mut database).await).await;
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn while_temporal_is_away_messages_are_answered_runs_wait_and_staff_are_told() {
    let (site, proxy) = (Site::new(""), Proxy::before(&address()).await);
    use_temporal(&site, &proxy.url, "");
    proxy.set_silent(true);
    let (mut server, mut database) = (site.serve().await, site.database().await);

    server.chat("ana", &booking_request("Ana", &slot(0))).await;
    server.process.kill();
    database.execute("UPDATE outbox SET created_at = created_at - 60000").await;
    let server = site.serve().await;

    let is_told = async || {
        json!(server.list("/v1/notices").await).to_string().contains("Runs are waiting for Temporal")
    };
    wait_until("the notice", is_told).await;
    assert_eq!(database.count("journal").await, 0);
    proxy.set_silent(false);
    assert_contains(
        &server.settled_messages("ana").await.last().unwrap()["content"].to_string(),
        "Confirmed: Ana",
    );
}

#[tokio::test]
async fn temporals_crates_put_no_colours_in_the_log() {
    let site = Site::new("");
    let mut server = site.serve().await;

    server.process.signal("TERM");
    assert_eq!(server.process.exit_code().await, Some(0));
    assert_contains(&server.process.stderr(), "Z  INFO stopping");
}

/// nginx, which lets only TLS with the site's certificate and the key through to Temporal. Also gives its address.
async fn guard(site: &Site) -> (Process, String) {
    let host = format!("127.{}.{}.{}", fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
    for name in ["server", "client"] {
        let line = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -out {name}.pem \
             -subj /CN={name} -addext subjectAltName=IP:{host} -addext basicConstraints=CA:FALSE"
        );
        let made = Command::new("openssl").args(line.split(' ')).current_dir(site.path("")).output();
        assert!(made.expect("openssl").status.success());
    }
    let folders =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};"));
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
         http {{ access_log off; {}
             server {{
                 listen {host}:20443 ssl http2; ssl_protocols TLSv1.2 TLSv1.3;
                 ssl_certificate server.pem; ssl_certificate_key server.key; ssl_client_certificate client.pem; ssl_verify_client on;
                 location / {{ if ($http_authorization != 'Bearer {API_KEY}') {{ return 401; }} grpc_pass {}; }}
             }}
         }}",
        folders.concat(),
        address().replace("http://", "grpc://"),
    );
    site.write("nginx.conf", config);
    let mut nginx = Command::new("/usr/sbin/nginx");
    let nginx = Process::spawn(nginx.arg("-p").arg(site.path("")).args(["-c", "nginx.conf", "-e", "stderr"]));
    wait_until("nginx", async || tokio::net::TcpStream::connect((&*host, 20443)).await.is_ok()).await;
    (nginx, format!("https://{host}:20443"))
}

#[tokio::test]
#[ignore = "needs Temporal and nginx"]
async fn tls_a_client_certificate_and_an_api_key_all_count() {
    let site = Site::new("");
    let (_nginx, guarded) = guard(&site).await;
    let (trust, identity) =
        ("ca_file = 'server.pem'\n", "cert_file = 'client.pem'\nkey_file = 'client.key'\n");
    let key = format!("api_key = '{API_KEY}'\n");
    for (keys, cause) in [
        ([identity, &key, ""], "certificate"),
        ([trust, &key, ""], "400"),
        ([trust, identity, "api_key = 'another-key'"], "401"),
        ([trust, identity, &format!("{key}namespace = 'nowhere'")], "nowhere is not found"),
    ] {
        use_temporal(&site, &guarded, &keys.concat());
        let (report, _) = site.run(&["doctor"], 1).await;
        assert_contains(report.lines().find(|line| line.starts_with("FAIL  Temporal")).unwrap(), cause);
    }

    use_temporal(&site, &guarded, &[trust, identity, &key].concat());
    site.run(&["doctor"], 0).await;
    let server = site.serve().await;
    history_with(&server.book("ana", &slot(0)).await, "TIMER_STARTED").await;
    assert!(!(server.process.stdout() + &server.process.stderr()).contains(API_KEY));
}
