//! Every new mail in a mailbox is taken once, whatever goes wrong.

use std::collections::BTreeSet;
use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use super::relay::Relay;
use super::servers::{DESK, MailServers};
use super::{clinic, mail, with_password};
use crate::support::{Site, assert_contains, booking_request, slot, wait_until};

const NOW: Duration = Duration::ZERO;
const A_MINUTE: Duration = Duration::from_mins(1);

async fn set_up() -> (MailServers, Relay, Site) {
    let servers = MailServers::start().await;
    let relay = Relay::before(&servers).await;
    let site = clinic(&with_password(&relay.url, &servers.url("smtp")));
    (servers, relay, site)
}

#[tokio::test]
#[ignore = "needs Dovecot and Exim"]
async fn a_mail_books_a_visit_and_a_reply_continues_the_thread() {
    let (servers, _relay, site) = set_up().await;
    let server = site.serve().await;
    servers
        .send(DESK, &mail("first").replace("\nfirst", &format!("\n{}", booking_request("Ana", &slot(0)))))
        .await;
    let mails = servers.anas_mails(2).await;
    let confirmation =
        mails.iter().find(|mail| mail.body_text(0).unwrap().contains("Confirmed: Ana")).unwrap();
    assert_eq!(
        (confirmation.subject(), confirmation.in_reply_to().as_text()),
        (Some("Re: Hello"), Some("first@people.example"))
    );

    let (to, id) = (
        confirmation.reply_to().unwrap().first().unwrap().address().unwrap(),
        confirmation.message_id().unwrap(),
    );
    let reply = format!(
        "From: ana@people.example\r\nTo: {to}\r\nSubject: Re: Hello\r\nMessage-ID: <second@people.example>\r\n\
         In-Reply-To: <{id}>\r\n\r\nmy visits\r\n\r\nOn 5 Jan 2027 at 10:00, <{DESK}> wrote:\r\n> Confirmed\r\n"
    );
    servers.send(to, &reply).await;
    let answer = servers.anas_mails(3).await.pop().unwrap();
    assert_contains(&answer.body_text(0).unwrap(), &slot(0));
    assert_eq!(answer.in_reply_to().as_text(), Some("second@people.example"));
    assert_eq!(server.heard_until("my visits").await.len(), 2);
    assert_eq!(server.list("/v1/threads").await.len(), 1);
    // A flag would be in the file's name.
    let files = servers.files_of("desk");
    assert!(
        files.len() == 2 && files.iter().all(|file| file.parent().unwrap().ends_with("new")),
        "{files:?}"
    );
}

#[tokio::test]
#[ignore = "needs Dovecot and Exim"]
async fn the_first_start_skips_old_mail_and_new_mail_is_not_polled_for() {
    let (servers, relay, site) = set_up().await;
    servers.file("desk", mail("old"), NOW);
    let server = site.serve().await;
    servers.file("desk", mail("at-once"), NOW);
    assert_eq!(server.heard_until("at-once").await, ["at-once"]);

    relay.is_idle().await;
    let began = Instant::now();
    servers.file("desk", mail("later"), NOW);
    assert_eq!(server.heard_until("later").await, ["at-once", "later"]);
    assert!(began.elapsed() < Duration::from_secs(15), "it took as long as a poll");
}

#[tokio::test]
#[ignore = "needs Dovecot and Exim"]
async fn mail_that_comes_while_a_first_start_cannot_reach_the_mailbox_is_new() {
    let (servers, relay, site) = set_up().await;
    servers.file("desk", mail("old"), NOW);
    relay.set_closed(true);
    let mut server = site.serve().await;
    servers.file("desk", mail("meanwhile"), NOW);
    server.process.kill();
    relay.set_closed(false);
    assert_eq!(site.serve().await.heard_until("meanwhile").await, ["meanwhile"]);
}

#[tokio::test]
#[ignore = "needs Dovecot and Exim"]
async fn a_dropped_connection_loses_and_repeats_nothing() {
    let (servers, relay, site) = set_up().await;
    let server = site.serve().await;
    relay.is_idle().await;
    relay.set_closed(true);
    for word in ["one", "three", "two"] {
        servers.file("desk", mail(word), NOW);
    }
    // Between two lines of a listing, and inside a mail.
    relay.cut_at(&["* 2 FETCH", "\r\n\r\nthree"]);
    relay.set_closed(false);
    relay.is_idle().await;
    assert_eq!(server.heard_until("two").await, ["one", "three", "two"]);
    assert_eq!(server.list("/v1/notices").await.len(), 0);
}

#[tokio::test]
#[ignore = "needs Dovecot and Exim"]
async fn after_a_change_of_uidvalidity_only_new_mail_is_taken() {
    let (servers, relay, site) = set_up().await;
    servers.file("desk", mail("old"), A_MINUTE);
    let server = site.serve().await;
    servers.file("desk", mail("taken"), NOW);
    server.heard_until("taken").await;
    relay.set_closed(true);
    // It gets the id 1, which is below the position.
    servers.file("desk", mail("unseen"), NOW);
    servers.renumber(77).await;
    relay.set_closed(false);
    relay.is_idle().await;
    assert_eq!(server.heard_until("unseen").await, ["taken", "unseen"]);
    assert!(servers.read("desk/dovecot-uidlist").starts_with("3 V77 "));
}

#[tokio::test]
#[ignore = "needs Dovecot and Exim"]
async fn kill_9_loses_and_repeats_nothing() {
    let (servers, _relay, site) = set_up().await;
    let (mut server, mut database) = (site.serve().await, site.database().await);
    let words: Vec<_> = (10..40).map(|number| format!("mail-{number}")).collect();
    words[..29].iter().for_each(|word| drop(servers.file("desk", mail(word), NOW)));
    wait_until("some turns", async || database.count("turns").await >= 5).await;
    server.process.kill();
    servers.file("desk", mail(&words[29]), NOW);

    let server = site.serve().await;
    server.heard_until(&words[29]).await;
    database.settle().await;
    assert_eq!(server.heard_until(&words[29]).await, words);
    // A mail that was on its way may go twice, under one id.
    let ids = async || -> BTreeSet<_> {
        servers.anas_mails(0).await.iter().map(|mail| mail.message_id().map(str::to_owned)).collect()
    };
    wait_until("every answer", async || ids().await.len() >= words.len()).await;
    assert_eq!((ids().await.len(), database.count("outbox").await), (30, 30));
}

#[tokio::test]
#[ignore = "needs Dovecot and Exim"]
async fn an_oversized_or_broken_mail_goes_to_staff_and_blocks_nothing() {
    let (servers, _relay, site) = set_up().await;
    let server = site.serve().await;
    let nested: String = (0..100)
        .map(|level| format!("Content-Type: multipart/mixed; boundary=b{level}x\r\n\r\n--b{level}x\r\n"))
        .collect();
    servers.file("desk", mail("large") + &"filler\r\n".repeat(30_000), NOW);
    servers.file("desk", format!("From: ana@people.example\r\n{nested}"), NOW);
    servers.file("desk", b"\xff\x00 no headers", NOW);
    servers.file("desk", b"", NOW);
    servers.file("desk", mail("good"), NOW);
    assert_eq!(server.heard_until("good").await, ["good"]);
    for words in ["over 200000 bytes", "nested", "no sender"] {
        assert_contains(server.notice(words).await["message"].as_str().unwrap(), "/v1/files/");
    }
}

#[tokio::test]
#[ignore = "needs Dovecot and Exim"]
async fn a_mail_that_the_server_cannot_give_blocks_nothing_and_is_taken_later() {
    let (servers, relay, site) = set_up().await;
    let lock = |word| {
        let file = servers.file("desk", mail(word), NOW);
        set_permissions(&file, Permissions::from_mode(0o000)).map(|()| file).unwrap()
    };
    lock("old");
    let server = site.serve().await;
    relay.is_idle().await;
    relay.set_closed(true);
    let locked = lock("locked");
    servers.file("desk", mail("good"), NOW);
    relay.set_closed(false);
    assert_eq!(server.heard_until("good").await, ["good"]);
    server.notice("the mail with the UID 2 has to wait").await;
    server.stop().await;

    set_permissions(locked, Permissions::from_mode(0o644)).unwrap();
    assert_eq!(site.serve().await.heard_until("locked").await, ["good", "locked"]);
}

#[tokio::test]
#[ignore = "needs Dovecot and Exim"]
async fn another_folder_may_have_any_name() {
    let servers = MailServers::start().await;
    let folder = "desk/.Rece&AOcA4w-o&-Co";
    servers.run(&format!("mkdir -p {folder}/new {folder}/cur {folder}/tmp"));
    let site = clinic(&with_password(&(servers.url("imap") + "/Receção&Co"), &servers.url("smtp")));
    let server = site.serve().await;
    servers.file("desk", mail("elsewhere"), NOW);
    servers.file(folder, mail("here"), NOW);
    assert_eq!(server.heard_until("here").await, ["here"]);
}

#[tokio::test]
#[ignore = "needs Dovecot and Exim"]
async fn old_or_answered_mail_that_is_moved_into_the_folder_is_set_aside() {
    let (servers, relay, site) = set_up().await;
    let server = site.serve().await;
    relay.is_idle().await;
    servers.file("desk", mail("archived"), A_MINUTE * 10);
    servers.run("mkdir -p elsewhere/new");
    let answered = servers.file("elsewhere", mail("answered"), NOW);
    std::fs::rename(answered, servers.path("desk/cur/answered:2,RS")).unwrap();
    server.notice("before the mailbox was first watched").await;
    server.notice("flagged as answered").await;
    servers.file("desk", mail("new"), NOW);
    assert_eq!(servers.anas_mails(1).await[0].in_reply_to().as_text(), Some("new@people.example"));
    assert_eq!(site.database().await.count("turns").await, 1);
}

#[tokio::test]
#[ignore = "needs Dovecot, Exim and PostgreSQL"]
async fn one_node_watches_the_mailbox_and_another_when_that_one_dies() {
    let (servers, relay, site) = set_up().await;
    let mut first = site.serve().await;
    relay.is_idle().await;
    let (connections, second) = (relay.connections(), site.serve().await);
    servers.file("desk", mail("one"), NOW);
    second.heard_until("one").await;
    assert_eq!(relay.connections(), connections);

    first.process.kill();
    servers.file("desk", mail("two"), NOW);

    assert_eq!(second.heard_until("two").await, ["one", "two"]);
    assert_eq!(relay.connections(), connections + 1);
}
