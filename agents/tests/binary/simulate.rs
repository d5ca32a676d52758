//! `deskbell simulate`, with a script for its input.

use deskbell_platform::testing::SimulatedWhatsApp;
use jiff::{Timestamp, ToSpan};

use crate::support::{Model, Process, Site, assert_contains, booking_request, coming_monday, slot};

/// Gives the conversation and the notes.
async fn simulate(site: &Site, arguments: &[&str], script: &str, code: i32) -> (String, String) {
    let mut process = Process::spawn(site.command(&["simulate"]).args(arguments));
    process.input(script);
    assert_eq!(process.exit_code().await, Some(code));
    (process.stdout(), process.stderr())
}

/// Books, and waits until the reminder is due and the window has closed.
fn until_the_reminder() -> String {
    let noon = coming_monday().saturating_sub(1.day()).at(12, 0, 0, 0).in_tz("UTC").expect("a time");
    let hours = (noon.timestamp().as_second() - Timestamp::now().as_second()) / 3600;
    format!("{}\n/wait {hours}h\n", booking_request("Ana", &slot(0)))
}

#[tokio::test]
async fn with_no_set_up_it_shows_the_window_the_template_and_the_buttons() {
    let (site, script) = (Site::empty(), until_the_reminder() + "/tap Show message\n/tap yes\n");
    let (talk, _) = simulate(&site, &[], &script, 0).await;
    let mut rest = talk.as_str();
    for part in [
        "Confirmed: Ana",
        "template new_message",
        "[Show message]",
        "Reminder:",
        "[Yes]\n  [No]",
        "See you then.",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place:\n{talk}")).1;
    }
    assert_eq!(std::fs::read_dir(site.path("")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_channels_settings_apply_and_its_provider_is_left_alone() {
    let (meta, table) = SimulatedWhatsApp::start("health-chat", "stop_words = ['basta']").await.unwrap();
    let site = Site::new("");
    site.add_tables(&table.replace("template = \"new_message\"", ""));
    let (talk, notes) = simulate(&site, &["whatsapp.main"], &(until_the_reminder() + "basta\n"), 0).await;
    assert_contains(&notes, "there is no template");
    assert_contains(&talk, "no more messages");
    assert_eq!(meta.requests(), []);
    assert!(!site.path(".deskbell").exists());
}

#[tokio::test]
async fn what_goes_to_another_number_is_shown_and_can_be_answered_from_there() {
    let script = booking_request("Ana", &slot(0)) + " +351912345678\n/as +351912345678\n/tap Show message\n";
    let (talk, _) = simulate(&Site::empty(), &[], &script, 0).await;
    let (before, after) = talk.split_once("you> /as").unwrap();
    assert_contains(before, "health-chat> (to +351912345678) (the template new_message");
    assert_contains(after, "health-chat> Confirmed: Ana");
}

#[tokio::test]
async fn a_file_reaches_the_model_and_markdown_is_converted() {
    let model = Model::start().await;
    let site = Site::with(&model);
    site.write("my scan.pdf", "%PDF-1.4");
    let (talk, _) = simulate(&site, &["--from", "+351912345678"], "/file my scan.pdf\n**Hi**\n", 0).await;
    assert_contains(&talk, "health-chat> Re: [document: my scan.pdf]");
    assert_contains(&model.script.requests()[0].to_string(), "data:application/pdf;base64,JVBERi0xLjQ=");
    assert_contains(&talk, "health-chat> Re: *Hi*\n");
}

#[tokio::test]
async fn a_mistake_ends_a_script_and_says_why() {
    let site = Site::empty();
    for (line, why) in [
        ("/tap Yes", "no message has the button \"Yes\""),
        ("/wait soon", "such as"),
        ("/file gone.png", "cannot read gone.png"),
        ("/tap", "/tap needs more"),
        ("/new Hello", "/new is for mail"),
        ("/as ana@example.org\n/tap Yes", "a mail has no buttons"),
        ("/dance", "there is no command /dance"),
    ] {
        let (talk, notes) = simulate(&site, &[], &format!("{line}\nhello\n"), 1).await;
        assert_contains(notes.split_once("error: ").unwrap().1, why);
        assert!(!talk.contains("hello"));
    }
    assert_contains(&site.run(&["simulate", "nobody"], 1).await.1, "health-chat");
    assert_contains(&site.run(&["simulate", "--from", "912345678"], 2).await.1, "expected +");
}

#[tokio::test]
async fn no_webhook_is_called() {
    let (endpoint, site) = (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), Site::new(""));
    site.add_tables(&format!(
        "[webhooks.crm]\nurl = 'http://{}'\nevents = ['*']\nsecrets = ['whsec_{}']\n",
        endpoint.local_addr().unwrap(),
        "A".repeat(32)
    ));
    simulate(&site, &[], "Hello\n", 0).await;
    endpoint.set_nonblocking(true).unwrap();
    assert_eq!(endpoint.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}
