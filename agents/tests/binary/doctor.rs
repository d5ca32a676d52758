//! `deskbell doctor`, against stand-ins for the providers.

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::{Json, Router};
use deskbell_platform::testing::SimulatedWhatsApp;
use serde_json::json;

use crate::support::{Site, assert_contains};

const TEMPLATES: &str = "templates = { reminder = ['name', 'time'] }";
/// In every secret of these tests.
const SECRETS: [&str; 2] = ["simulated-", "s3cret"];
/// `AC1:twilio-s3cret`
const TWILIO_LOGIN: &str = "Basic QUMxOnR3aWxpby1zM2NyZXQ=";

/// Twilio, and a Meta with templates that the simulator would not have. It is also where `public_url` leads.
async fn providers() -> String {
    let answer = async |uri: Uri, headers: HeaderMap| {
        let login = headers.get("authorization").and_then(|login| login.to_str().ok()).unwrap_or_default();
        let template = |name, status, part| json!({ "name": name, "language": "en_US", "status": status, "components": [part] });
        let found = match uri.path() {
            "/meta/1" if login == "Bearer meta-s3cret" => {
                json!({ "display_phone_number": "+1 202-555-0100" })
            }
            // A provider may repeat what it was sent.
            "/meta/1" => {
                return (
                    StatusCode::UNAUTHORIZED,
                    Json(json!({ "error": { "code": 190, "message": login } })),
                );
            }
            "/meta/2/message_templates" => json!({ "data": [
                template("waiting", "PENDING", json!({ "type": "BODY", "text": "Hello." })),
                template("pictured", "APPROVED", json!({ "type": "HEADER", "format": "IMAGE" })),
                { "name": "offer", "language": "en_US", "status": "APPROVED", "category": "MARKETING" },
            ] }),
            _ if login != TWILIO_LOGIN => return (StatusCode::UNAUTHORIZED, Json(json!({ "code": 20003 }))),
            "/2010-04-01/Accounts/AC1.json" => json!({ "status": "active" }),
            "/v1/Content/HXoffer/ApprovalRequests" => {
                json!({ "whatsapp": { "status": "approved", "category": "MARKETING" } })
            }
            "/v1/Content/HXplain" | "/v1/Content/HXoffer" | "/v1/Content/HXrejected" => {
                json!({ "language": "en", "variables": {} })
            }
            "/v1/Content/HXnamed" => json!({ "language": "en", "variables": { "1": "Ana" } }),
            "/v1/Content/HXrejected/ApprovalRequests" => json!({ "whatsapp": { "status": "rejected" } }),
            path if path.ends_with("/ApprovalRequests") => json!({ "whatsapp": { "status": "approved" } }),
            _ => return (StatusCode::NOT_FOUND, Json(json!({ "code": 20404, "message": "Not found" }))),
        };
        (StatusCode::OK, Json(found))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.expect("a port");
    let url = format!("http://{}", listener.local_addr().expect("an address"));
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
    url
}

/// Gives the report, which must have one failure for each of `failures` and no secret.
async fn examine(public_url: &str, tables: &str, failures: &[&str]) -> String {
    let site = Site::empty();
    site.write("deskbell.toml", format!("public_url = '{public_url}'\nlog = 'debug'\n{tables}"));
    let (report, errors) = site.run(&["doctor"], i32::from(!failures.is_empty())).await;
    let failed: Vec<_> = report.lines().filter(|line| line.starts_with("FAIL")).collect();
    assert_eq!(failed.len(), failures.len(), "{report}");
    failed.iter().zip(failures).for_each(|(line, part)| assert_contains(line, part));
    assert!(!SECRETS.iter().any(|secret| report.contains(secret) || errors.contains(secret)));
    assert!(!site.path(".deskbell").exists());
    report
}

#[tokio::test]
async fn a_good_number_passes_and_its_running_server_is_found() {
    let (meta, table) = SimulatedWhatsApp::start("health-chat", TEMPLATES).await.unwrap();
    let site = Site::new("");
    site.add_tables(&table);
    let server = site.serve().await;

    let report = examine(&server.url, &table, &[]).await;
    assert_contains(&report, &format!("Webhook URL: {}/webhooks/whatsapp/main\n", server.url));
    for checked in ["`access_token`", "`app_secret`", "`verify_token`", "`new_message`", "`reminder`"] {
        assert!(report.lines().any(|line| line.starts_with("ok") && line.contains(checked)), "{report}");
    }
    assert_contains(&report, "warn  set `public_url` to the https://");
    assert_eq!(meta.requests(), []);

    let report = examine(&server.url, &table.replace("simulated-verify", "s3cret"), &[]).await;
    assert_contains(&report, "warn  the server at the webhook URL refuses this `verify_token`");
}

#[tokio::test]
async fn each_mistake_in_a_number_is_named() {
    let (_meta, table) = SimulatedWhatsApp::start("health-chat", TEMPLATES).await.unwrap();
    let public_url = providers().await;
    let mistakes: [(&str, &str, &[&str]); 7] = [
        ("simulated-access", "s3cret", &["renew `access_token`"]),
        ("simulated-app", "s3cret", &["`app_secret` is not that of the token's app"]),
        ("100000000000001", "7", &["`phone_number_id` do not work"]),
        ("200000000000001", "7", &["cannot be looked up"; 2]),
        ("new_message", "message", &["there is no template `message`"]),
        ("agent =", "language = 'pt_PT'\nagent =", &["is in en_US, and `language` is pt_PT"; 2]),
        ("'name', 'time'", "'name'", &["has the variables [name, time], and would be given [name]"]),
    ];
    for (right, wrong, failures) in mistakes {
        examine(&public_url, &table.replace(right, wrong), failures).await;
    }
}

#[tokio::test]
async fn templates_that_cannot_be_sent_fail_and_a_repeated_token_is_hidden() {
    let url = providers().await;
    let table = format!(
        "[whatsapp.main]\nagent = 'health-chat'\nbase_url = '{url}/meta'\nphone_number_id = '1'\n\
         business_account_id = '2'\naccess_token = 'meta-s3cret'\napp_secret = 'app-s3cret'\n\
         verify_token = 'verify-s3cret'\ntemplate = 'waiting'\ntemplates.pictured = []\ntemplates.offer = []"
    );
    let report =
        examine(&url, &table, &["`waiting` is not approved: it is pending", "`pictured` needs media"]).await;
    assert_contains(&report, "warn  the template `offer` is in the category MARKETING");
    examine(&url, &table.replace("meta-s3cret", "old-s3cret"), &["Meta's error 190: Bearer "]).await;
}

#[tokio::test]
async fn twilio_is_checked_too() {
    let url = providers().await;
    let table = format!(
        "[twilio.chat]\nagent = 'health-chat'\nbase_url = '{url}'\ncontent_url = '{url}'\naccount_sid = 'AC1'\n\
         auth_token = 'twilio-s3cret'\nfrom = 'whatsapp:+12025550100'\ntemplate = 'HXplain'\ntemplates.HXnamed = ['1']"
    );
    let report = examine(&url, &table, &[]).await;
    assert_contains(&report, &format!("Webhook URL: {url}/webhooks/twilio/chat#rc=3&rp=ct,rt,5xx\n"));
    for (right, wrong, failure) in [
        ("twilio-s3cret", "old-s3cret", "`auth_token` do not work"),
        ("HXplain", "HXgone", "`HXgone` cannot be looked up"),
        ("HXplain", "HXrejected", "not approved: it is rejected"),
        ("['1']", "['1', '2']", "has the variables [1], and would be given [1, 2]"),
    ] {
        examine(&url, &table.replace(right, wrong), &[failure]).await;
    }
    let report = examine(&url, &table.replace("template = 'HXplain'", ""), &[]).await;
    assert_contains(&report, "warn  with no `template` and no `fallback`");
    let report = examine(&url, &table.replace("HXplain", "HXoffer"), &[]).await;
    assert_contains(&report, "warn  the template `HXoffer (en)` is in the category MARKETING");
}

#[tokio::test]
async fn no_channel_is_no_failure_but_a_wrong_agent_is() {
    let (site, (_meta, table)) = (Site::empty(), SimulatedWhatsApp::start("helth-chat", "").await.unwrap());
    assert_contains(&site.run(&["doctor"], 0).await.0, "No channel is configured");
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&site.run(&["doctor", "--json"], 0).await.0).unwrap(),
        serde_json::json!([{ "channel": null, "status": "ok", "message": "the configuration fits the agents" }])
    );
    site.write("deskbell.toml", format!("public_url = '{}'\n{table}", providers().await));
    assert_contains(&site.run(&["doctor"], 1).await.1, "the nearest is `health-chat`");
}
