//! `deskbell authorize`, `deskbell simulate` by mail, and mistakes in a mailbox's table. They need no mail server.

use reqwest::redirect::Policy;
use reqwest::{Client, Url};

use super::clinic;
use super::provider::Provider;
use crate::support::{Process, Site, assert_contains, booking_request, slot};

/// The command, waiting, and the address to which the provider sends the browser on.
async fn authorize(kind: &str) -> (Site, Provider, Process, String) {
    let provider = Provider::start("127.0.0.1", 0).await;
    let site =
        clinic(&format!("smtp_url = 'smtp://127.0.0.1'\n{}", provider.keys(kind, "${DESK_REFRESH_TOKEN}")));
    let mut process = Process::spawn(&mut site.command(&["authorize"]));
    process.prints("Paste that page's address here").await;
    let url = process.stderr().lines().find(|line| line.starts_with("http")).expect("an address").to_owned();
    let redirect = browser().get(url).send().await.expect("an answer").headers()["location"]
        .to_str()
        .expect("text")
        .to_owned();
    (site, provider, process, redirect)
}

fn browser() -> Client {
    Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none()).build().expect("a client")
}

#[tokio::test]
async fn authorize_takes_the_browsers_redirect_but_only_with_its_own_state() {
    let (_site, provider, mut process, redirect) = authorize("google").await;
    let forged = browser().get(redirect.replace("state=", "state=x")).send().await.unwrap();
    assert_eq!((forged.status().as_u16(), provider.grants().issued), (400, 0));
    assert_contains(&browser().get(redirect).send().await.unwrap().text().await.unwrap(), "close this page");
    assert_eq!(process.exit_code().await, Some(0));
    assert_eq!(process.stdout(), "\nDESK_REFRESH_TOKEN='refresh-1'\n");
    assert_eq!(provider.grants().consent["access_type"], "offline");
}

#[tokio::test]
async fn authorize_takes_a_pasted_address() {
    let (_site, provider, mut process, redirect) = authorize("microsoft").await;
    process.input(&format!("something else\n {redirect}# \n"));
    assert_eq!(process.exit_code().await, Some(0));
    assert_contains(&process.stderr(), "Still waiting");
    assert_contains(&process.stdout(), "refresh-1");
    assert_eq!(Url::parse(&redirect).unwrap().host_str(), Some("localhost"));
    assert_contains(&provider.grants().consent["scope"], "offline_access");
}

#[tokio::test]
async fn authorize_sends_the_browser_to_the_tenant() {
    let keys = "provider = 'microsoft', client_id = 'id', refresh_token = '${DESK_REFRESH_TOKEN}', tenant = 'clinic.example'";
    let site = clinic(&format!("smtp_url = 'smtp://127.0.0.1'\noauth = {{ {keys} }}"));
    let mut process = Process::spawn(&mut site.command(&["authorize"]));
    process.prints("https://login.microsoftonline.com/clinic.example/oauth2/v2.0/authorize?").await;
}

#[tokio::test]
async fn authorize_says_why_it_failed() {
    for (instead, why) in [("error=access_denied", "access_denied"), ("code=stale", "invalid_grant")] {
        let (_site, _provider, mut process, redirect) = authorize("google").await;
        process.input(&(redirect.replace("code=the%2Fcode", instead) + "\n"));
        assert_eq!((process.exit_code().await, process.stdout()), (Some(1), String::new()));
        assert_contains(&process.stderr(), why);
    }
    assert_contains(&Site::empty().run(&["authorize"], 1).await.1, "[email.desk.oauth]");
}

#[tokio::test]
async fn the_simulator_shows_mail_and_its_threads() {
    let site =
        clinic("smtp_url = 'smtp://127.0.0.1:9'\nimap_url = 'imap://127.0.0.1:9'\npassword = 'made-up'");
    let mut process = Process::spawn(&mut site.command(&["simulate"]));
    process
        .input(&format!("{}\nmy visits\n/new Another matter\nmy visits\n", booking_request("Ana", &slot(0))));
    assert_eq!(process.exit_code().await, Some(0));
    let talk = process.stdout();
    let [booking, in_thread, unverified] = talk.split("you> my visits").collect::<Vec<_>>()[..] else {
        panic!("{talk}")
    };
    assert_contains(booking, "(Subject: Re: Hello)\nConfirmed: Ana");
    assert_contains(in_thread, &slot(0));
    assert_contains(unverified, "(Subject: Re: Another matter)");
    assert!(!unverified.contains(&slot(0)), "{talk}");
}

#[tokio::test]
async fn a_password_that_breaks_its_url_is_refused_and_not_shown() {
    for password in ["123/horse", "horse?1", "horse#1"] {
        let (report, error) =
            clinic(&format!("smtp_url = 'smtp://localhost:{password}@127.0.0.1'")).run(&["doctor"], 1).await;
        assert_contains(&error, "special characters in `password`");
        assert!(!(report + &error).contains("horse"));
    }
}
