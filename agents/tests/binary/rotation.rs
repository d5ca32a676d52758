//! Replacing secrets in a server that goes on serving.

use std::cell::Cell;

use deskbell_platform::testing::{SimulatedEmail, SimulatedWhatsApp};
use reqwest::StatusCode;

use crate::support::*;

const PHONE: &str = "12025550101";

/// Gives the log's line.
async fn reload(server: &Server, site: &Site, changes: &[(&str, &str)]) -> String {
    let lines = || {
        server
            .process
            .stderr()
            .lines()
            .filter(|line| line.contains("the secrets "))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let before = lines().len();
    site.write(
        "deskbell.toml",
        changes.iter().fold(site.read("deskbell.toml"), |text, (old, new)| text.replace(old, new)),
    );
    server.process.signal("HUP");
    wait_for("the reload", async || lines().into_iter().nth(before)).await
}

#[tokio::test]
async fn a_key_is_replaced_while_requests_go_on_and_a_bad_file_changes_nothing() {
    let model = Model::start().await;
    let site = Site::with(&model);
    let mut server = site.serve().await;
    let (status_with, is_over) = (
        async |server: &Server, key| {
            let request = reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only([])
                .build()
                .unwrap()
                .get(format!("{}/v1/threads", server.url));
            request.bearer_auth(key).send().await.unwrap().status()
        },
        Cell::new(false),
    );
    let load = async {
        for number in (0..).take_while(|_| !is_over.get()) {
            server.chat("ana", &format!("message {number}")).await;
        }
    };
    let add_the_new = async {
        site.write(".env", "NEW_KEY=the-new-admin-key");
        assert_contains(
            &reload(&server, &site, &[("api_keys = [", "api_keys = ['${NEW_KEY}', ")]).await,
            "replaced: api_keys",
        );
        assert_contains(
            &reload(&server, &site, &[("api_keys", "api_kes")]).await,
            "stay as they were: deskbell.toml, line",
        );
        is_over.set(true);
    };
    tokio::join!(load, add_the_new);
    assert_eq!(
        [status_with(&server, KEY).await, status_with(&server, "the-new-admin-key").await],
        [StatusCode::OK; 2]
    );

    let follow =
        server.get("/v1/threads/ana/events").header("accept", "text/event-stream").send().await.unwrap();
    let whole = site.read("deskbell.toml");
    assert_contains(&reload(&server, &site, &[(&whole, "")]).await, "stay as they were: no admin key");
    site.write("deskbell.toml", whole);

    reload(&server, &site, &[("api_kes", "api_keys"), (&format!(", '{KEY}'"), "")]).await;

    assert_eq!(status_with(&server, KEY).await, StatusCode::UNAUTHORIZED);
    assert_contains(&follow.text().await.expect("the stream ends"), "event: message");
    server.key = "the-new-admin-key".into();
    assert_eq!(server.chat("ana", "still there").await, "Re: still there");
}

#[tokio::test]
async fn a_generated_key_that_has_been_replaced_does_not_come_back() {
    let (site, keys) = (Site::new(""), format!("api_keys = ['{KEY}']"));
    let without: Vec<_> = site
        .read("deskbell.toml")
        .lines()
        .filter(|line| !line.starts_with("api_keys"))
        .map(str::to_owned)
        .collect();
    site.write("deskbell.toml", format!("#KEYS\n{}", without.join("\n")));
    let server = site.serve().await;

    assert_contains(&reload(&server, &site, &[("#KEYS", &keys)]).await, "replaced: api_keys");
    assert_contains(&reload(&server, &site, &[(&keys, "")]).await, "stay as they were: no admin key");
}

#[tokio::test]
async fn a_channel_takes_both_secrets_while_both_are_listed_and_sends_with_its_new_token() {
    let (model, (meta, number), (mail, mailbox)) = (
        Model::start().await,
        SimulatedWhatsApp::start("health-chat", "").await.unwrap(),
        SimulatedEmail::start("health-chat", "").await.unwrap(),
    );
    let site = Site::with(&model);
    // The stand-ins keep their secrets, which are the new ones.
    site.add_tables(&(number + &mailbox).replace("\"simulated-", "\"earlier-"));
    let server = serve(&site, &meta).await;
    mail.set_webhook_url(format!("{}/webhooks/email/desk", server.url));
    let are_taken = async || {
        [meta.write(PHONE, "hello").await.is_ok(), mail.write("ana@example.org", "Hi", "hello").await.is_ok()]
    };
    assert_eq!(are_taken().await, [false; 2]);

    let both = ["app-secret", "webhook-secret"]
        .map(|name| (format!("\"earlier-{name}\""), format!("['another-{name}', 'simulated-{name}']")));
    let changes =
        [(&*both[0].0, &*both[0].1), (&both[1].0, &both[1].1), ("earlier-access", "simulated-access")];
    let line = reload(&server, &site, &changes).await;

    assert_contains(&line, "whatsapp.main.app_secret, whatsapp.main.access_token, email.desk.webhook_secret");
    assert_eq!(are_taken().await, [true; 2]);
    wait_until("the reply", async || meta.received(PHONE).len() == 1).await;
    reload(&server, &site, &[(", 'simulated-app-secret'", ""), ("webhook_secret", "mailgun_signing_key")])
        .await;
    assert!(meta.write(PHONE, "hello").await.is_err());
    assert_contains(
        &server.process.stderr(),
        "takes a restart: email.desk.webhook_secret, email.desk.mailgun_signing_key",
    );
}
