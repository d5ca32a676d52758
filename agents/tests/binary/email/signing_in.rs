//! Passwords, TLS and OAuth, in a server and in `deskbell doctor`.

use serde_json::json;

use super::provider::{PORT, Provider};
use super::relay::Relay;
use super::servers::{DESK, MailServers, PASSWORD};
use super::{clinic, mail, with_password};
use crate::support::{Process, Server, assert_contains};

const ENCRYPTED: [(&str, &str); 2] = [("imaps", "smtps"), ("imap?tls=required", "smtp?tls=required")];

async fn write_to_ana(server: &Server) {
    let request = server
        .post("/v1/channels/email.desk/messages", &json!({ "to": "ana@people.example", "message": "Hello" }));
    assert_eq!(request.send().await.expect("an answer").status(), 202);
}

#[tokio::test]
#[ignore = "needs Dovecot and Exim"]
async fn doctor_tries_both_servers_and_warns_while_no_results_are_trusted() {
    let servers = MailServers::start().await;
    let site = clinic(&with_password(&servers.url("imap"), &servers.url("smtp")));
    let (report, _) = site.run(&["doctor"], 0).await;
    for line in ["ok    SMTP at", "ok    IMAP at", "warn  no Authentication-Results"] {
        assert_contains(&report, line);
    }
    site.add_tables("trusted_authserv_id = 'mail.clinic.example'\n");
    assert!(!site.run(&["doctor"], 0).await.0.contains("warn"));
    site.add_tables("mailgun_signing_key = 'a-signing-key-of-some-length'");
    assert_contains(&site.run(&["doctor"], 0).await.0, "/webhooks/email/desk/mailgun/mime\n");
    assert!(!site.path(".deskbell").exists() && servers.files_of("ana").is_empty());

    let site = clinic(&with_password(
        &(servers.url("imap") + "/Nowhere"),
        &format!("smtp://{}:20026", servers.host),
    ));
    let (report, error) = site.run(&["doctor"], 1).await;
    assert_contains(&report, "the folder Nowhere cannot be opened");
    assert_contains(&error, "2 of the checks failed");
}

#[tokio::test]
#[ignore = "needs Dovecot and Exim"]
async fn a_wrong_password_alerts_staff_and_is_never_shown() {
    let servers = MailServers::start().await;
    let site =
        clinic(&with_password(&servers.url("imap"), &servers.url("smtp")).replace(PASSWORD, "wrong-horse"));
    let doctor = site.run(&["doctor"], 1);
    let ((report, error), server) = tokio::join!(doctor, site.serve());
    assert_contains(
        &report,
        &format!("signing in as {DESK} was refused: [AUTHENTICATIONFAILED] Authentication failed\n"),
    );
    assert_contains(&error, "2 of the checks failed");
    write_to_ana(&server).await;
    for words in ["cannot fetch messages", "cannot send"] {
        assert_eq!(server.notice(words).await["severity"], "urgent");
    }
    let shown = format!(
        "{report}{}{}{}",
        json!(server.list("/v1/notices").await),
        server.process.stdout(),
        server.process.stderr()
    );
    assert!(!shown.contains("wrong-horse"), "{shown}");
}

#[tokio::test]
#[ignore = "needs Dovecot and Exim"]
async fn mail_comes_and_goes_by_tls_and_by_starttls() {
    for (imap, smtp) in ENCRYPTED {
        let servers = MailServers::start().await;
        let site = clinic(&with_password(&servers.url(imap), &servers.url(smtp)));
        let process =
            Process::spawn(site.serve_command().env("SSL_CERT_FILE", servers.path("certificate.pem")));
        let _server = Server::once_listening(process).await;
        servers.send(DESK, &mail("private")).await;
        assert_contains(servers.anas_mails(1).await[0].header_raw("Received").unwrap(), "esmtpsa");
        assert_contains(&servers.read("dovecot.log"), ", TLS, session");
    }
}

#[tokio::test]
#[ignore = "needs Dovecot and Exim"]
async fn an_untrusted_certificate_is_refused_before_any_password_is_sent() {
    let servers = MailServers::start().await;
    for (imap, smtp) in ENCRYPTED {
        let site = clinic(&with_password(&servers.url(imap), &servers.url(smtp)));
        let (report, _) = site.run(&["doctor"], 1).await;
        assert_eq!(
            report.lines().filter(|line| line.starts_with("FAIL") && line.contains("certificate")).count(),
            2,
            "{report}"
        );
        assert_eq!(site.serve().await.notice("certificate").await["severity"], "urgent");
    }
    assert!(!servers.read("dovecot.log").contains(DESK));
}

#[tokio::test]
#[ignore = "needs Dovecot and Exim"]
async fn oauth_signs_in_to_both_and_keeps_an_access_token_until_it_is_refused() {
    let servers = MailServers::start().await;
    let (provider, relay) = (Provider::start(&servers.host, PORT).await, Relay::before(&servers).await);
    provider.grants().expires_in = 3600;
    let keys = format!("imap_url = '{}'\nsmtp_url = '{}'\n", relay.url, servers.url("smtp"));
    let site = clinic(&(keys + &provider.keys("google", "refresh-0")));
    let server = site.serve().await;
    servers.send(DESK, &mail("one")).await;
    servers.anas_mails(1).await;
    assert_eq!(provider.grants().issued, 1);

    relay.set_closed(true);
    provider.grants().oldest_access_token = 2;
    servers.send(DESK, &mail("two")).await;
    relay.set_closed(false);
    assert_eq!(server.heard_until("two").await, ["one", "two"]);
    assert_eq!(provider.grants().issued, 2);
    assert_eq!(server.list("/v1/notices").await.len(), 0);
    assert!(
        !["access-", "refresh-", "client-secret"]
            .iter()
            .any(|secret| server.process.stderr().contains(secret))
    );
}

#[tokio::test]
#[ignore = "needs Dovecot and Exim"]
async fn a_renewed_refresh_token_survives_a_restart_with_or_without_imap() {
    for has_imap in [true, false] {
        let servers = MailServers::start().await;
        let provider = Provider::start(&servers.host, PORT).await;
        let imap = if has_imap { format!("imap_url = '{}'\n", servers.url("imap")) } else { String::new() };
        let keys = format!(
            "{imap}smtp_url = '{}'\n{}",
            servers.url("smtp"),
            provider.keys("microsoft", "refresh-0")
        );
        let site = clinic(&keys);
        for count in [1, 2] {
            let server = site.serve().await;
            write_to_ana(&server).await;
            servers.anas_mails(count).await;
            server.stop().await;
            let mut grants = provider.grants();
            grants.oldest_refresh_token = grants.issued;
        }
        assert_contains(&site.run(&["doctor"], 0).await.0, "ok    SMTP");
        assert_contains(&clinic(&keys).run(&["doctor"], 1).await.0, "run `deskbell authorize` again");
    }
}

#[tokio::test]
#[ignore = "needs Dovecot and Exim"]
async fn an_access_token_that_smtp_refuses_is_replaced_without_a_notice() {
    let servers = MailServers::start().await;
    let provider = Provider::start(&servers.host, PORT).await;
    provider.grants().expires_in = 3600;
    let site =
        clinic(&format!("smtp_url = '{}'\n{}", servers.url("smtp"), provider.keys("google", "refresh-0")));
    let server = site.serve().await;
    for count in [1, 2] {
        write_to_ana(&server).await;
        servers.anas_mails(count).await;
        std::fs::write(servers.path("revoked"), "").expect("a file");
    }
    assert_eq!(server.list("/v1/notices").await.len(), 0);
    assert_eq!(provider.grants().issued, 2);
}
