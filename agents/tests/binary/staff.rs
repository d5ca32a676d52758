//! The first admin's link, and `deskbell staff`.

use serde_json::{Value, json};

use crate::support::*;

const ANA: &str = "ana@clinic.example";

fn setup_link(server: &Server) -> Option<String> {
    server
        .process
        .stdout()
        .split_whitespace()
        .find(|word| word.contains("/console#/setup/"))
        .map(str::to_owned)
}

async fn redeem(server: &Server, link: &str, email: &str) -> Value {
    let token = link.trim().rsplit('/').next();
    let body = json!({ "token": token, "name": "Ana", "email": email, "password": "a long password" });
    let response = server.post("/v1/password-resets/redeem", &body).send().await.expect("an answer");
    response.json().await.expect("JSON")
}

#[tokio::test]
async fn serve_prints_a_link_that_signs_the_first_admin_in_once() {
    let site = Site::new("");
    let first = site.serve().await;
    let earlier = setup_link(&first).unwrap();
    first.stop().await;
    let server = site.serve().await;
    let link = setup_link(&server).unwrap();
    assert!(link.starts_with(&server.url), "{link}");
    assert_eq!(redeem(&server, &link, "not an address").await["code"], "invalid_request");
    assert_eq!(redeem(&server, &link, ANA).await["role"], "admin");
    for link in [link, earlier] {
        assert_eq!(redeem(&server, &link, "bo@clinic.example").await["code"], "link_used");
    }
    server.stop().await;
    assert_eq!(setup_link(&site.serve().await), None);
}

#[tokio::test]
async fn a_locked_out_admin_gets_a_link_whether_a_server_runs_or_not() {
    let site = Site::new("");
    let server = site.serve().await;
    redeem(&server, &setup_link(&server).unwrap(), ANA).await;
    assert_contains(&site.run(&["staff"], 0).await.0, ANA);
    assert_contains(
        &site.run(&["staff", "link", "bo@clinic.example"], 1).await.1,
        "no account has the email",
    );
    let (link, _) = site.run(&["staff", "link", "Ana@clinic.example"], 0).await;
    assert_eq!(redeem(&server, &link, "").await["email"], ANA);
    server.stop().await;

    let (link, _) = site.run(&["staff", "link", ANA, "--remove-totp"], 0).await;
    assert!(link.starts_with("http://127.0.0.1:8080/console#/reset/"), "{link}");
    assert_eq!(redeem(&site.serve().await, &link, "").await["email"], ANA);
}
