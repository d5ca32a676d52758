//! Backing up, and restoring.

use std::cell::{Cell, RefCell};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use futures_util::future::join_all;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::*;

/// On SQLite, and with the key that the first start makes.
fn site_with(model: &Model) -> Site {
    let site = Site::empty();
    site.write("deskbell.toml", model.settings());
    site
}

async fn serve(site: &Site) -> Server {
    let mut server = site.serve().await;
    server.key = site.read(".deskbell/api_key");
    server
}

/// Gives its bytes.
async fn backup_of_one_message(model: &Model) -> (Site, Vec<u8>) {
    let site = site_with(model);
    let mut server = serve(&site).await;
    server.chat("ana", "a needle").await;
    server.process.kill();
    site.run(&["backup", "desk.db"], 0).await;
    let bytes = std::fs::read(site.path("desk.db")).expect("the backup");
    (site, bytes)
}

#[tokio::test]
async fn a_backup_under_load_restores_with_every_message_that_was_acknowledged_before_it() {
    let model = Model::start().await;
    let (site, elsewhere) = (site_with(&model), site_with(&model));
    let server = serve(&site).await;
    let file = json!({ "name": "note.txt", "media_type": "text/plain", "data": "QSBub3RlLg==" });
    let upload = json!({ "thread_id": "file", "message": "Here.", "files": [file] });
    server.post("/v1/agents/health-chat/chat", &upload).send().await.unwrap().error_for_status().unwrap();
    let run_id = server.book("booked", &slot(0)).await;

    let (threads, is_over) = (["ana", "rui", "eva", "ben"], Cell::new(false));
    let acknowledged = RefCell::new(vec![Vec::new(); threads.len()]);
    let load = join_all(threads.iter().enumerate().map(async |(index, thread)| {
        for number in (0..).take_while(|_| !is_over.get()) {
            let text = format!("message {number}");
            server.chat(thread, &text).await;
            acknowledged.borrow_mut()[index].push(text);
        }
    }));
    let back_up = async {
        wait_until("some load", async || acknowledged.borrow().iter().all(|sent| sent.len() >= 5)).await;
        let before = acknowledged.borrow().clone();
        site.run(&["backup", elsewhere.path("desk.db").to_str().unwrap()], 0).await;
        is_over.set(true);
        before
    };
    let (_, before) = tokio::join!(load, back_up);
    assert_eq!(elsewhere.path("desk.db").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    elsewhere.run(&["restore", "desk.db"], 0).await;

    let restored = serve(&elsewhere).await;
    assert_eq!(restored.key, server.key);
    for ((thread, before), all) in threads.iter().zip(before).zip(acknowledged.take()) {
        let count = restored.settled_messages(thread).await.len() / 2;
        assert!(count >= before.len(), "{count} of {before:?}");
        restored.assert_each_handled_once(thread, &all[..count]).await;
    }
    let file_id = restored.list("/v1/threads/file/messages").await[0]["files"][0]["id"].clone();
    let content = restored.get(&format!("/v1/files/{}", file_id.as_str().unwrap())).send().await.unwrap();
    assert_eq!(content.text().await.unwrap(), "A note.");
    let run: Value = restored.get(&format!("/v1/runs/{run_id}")).send().await.unwrap().json().await.unwrap();
    assert_eq!(run["status"], "parked");
    assert_eq!(restored.chat("ana", "after").await, "Re: after");
}

#[tokio::test]
async fn a_damaged_or_newer_backup_is_refused_and_leaves_nothing() {
    let model = Model::start().await;
    let ((site, whole), elsewhere) = (backup_of_one_message(&model).await, site_with(&model));
    let changed = |index: usize, byte: u8| [&whole[..index], &[byte], &whole[index + 1..]].concat();
    let in_a_message = whole.windows(8).position(|bytes| bytes == b"a needle").unwrap();
    site.write(".deskbell/deskbell.db", &whole[..whole.len() - 48]);
    ["wal", "shm"]
        .iter()
        .for_each(|end| drop(std::fs::remove_file(site.path(&format!(".deskbell/deskbell.db-{end}")))));
    let mut database = site.database().await;
    database.execute("UPDATE _sqlx_migrations SET version = 999 WHERE version = 2").await;
    database.close().await;
    let newer = std::fs::read(site.path(".deskbell/deskbell.db")).unwrap();

    for (bytes, cause) in [
        (Vec::new(), "not written by `deskbell backup`"),
        (b"some words ".repeat(100), "not written by `deskbell backup`"),
        (whole[..whole.len() / 2].to_vec(), "its end is missing"),
        (whole[..whole.len() - 1].to_vec(), "its end is missing"),
        (changed(in_a_message, b'A'), "its checksum does not fit"),
        (changed(whole.len() - 1, b'2'), "newer Deskbell"),
        ([&newer[..], &Sha256::digest(&newer)[..], b"Deskbell backup1"].concat(), "newer Deskbell"),
    ] {
        elsewhere.write("desk.db", bytes);
        assert_contains(&elsewhere.run(&["restore", "desk.db"], 1).await.1, cause);
        assert_eq!(elsewhere.names_in(""), ["desk.db", "deskbell.toml"], "{cause}");
    }
    std::fs::create_dir(elsewhere.path(".deskbell")).unwrap();
    elsewhere.write("desk.db", changed(in_a_message, b'A'));
    elsewhere.run(&["restore", "desk.db"], 1).await;
    assert_eq!(elsewhere.names_in(".deskbell"), [""; 0]);
    assert_contains(&elsewhere.run(&["restore", "missing.db"], 1).await.1, "missing.db: No such file");
}

#[tokio::test]
async fn neither_command_overwrites_anything_nor_leaves_half_of_its_work_on_a_full_disk() {
    let model = Model::start().await;
    let ((site, whole), elsewhere) = (backup_of_one_message(&model).await, site_with(&model));
    let database = std::fs::read(site.path(".deskbell/deskbell.db")).unwrap();
    elsewhere.write("desk.db", &whole);

    assert_contains(&site.run(&["backup", "desk.db"], 1).await.1, "it exists already");
    assert_contains(&site.run(&["restore", "desk.db"], 1).await.1, "deskbell.db exists already");
    assert_contains(&site.run(&["backup", "no/such/folder.db"], 1).await.1, "cannot write to");
    assert_contains(&elsewhere.run(&["backup", "other.db"], 1).await.1, "does not exist yet");
    for (site, arguments) in [(&site, ["backup", "other.db"]), (&elsewhere, ["restore", "desk.db"])] {
        let before = site.names_in("");
        let mut process = Process::spawn(&mut site.with_ulimit("-f 200", &site.command(&arguments)));
        assert_eq!(process.exit_code().await, Some(1));
        assert_contains(&process.stderr(), "Nothing was changed");
        assert_eq!(site.names_in(""), before);
    }

    assert!(std::fs::read(site.path("desk.db")).unwrap() == whole);
    assert!(std::fs::read(site.path(".deskbell/deskbell.db")).unwrap() == database);
    elsewhere.write("deskbell.toml", "database = 'postgres://127.0.0.1:1/desk'");
    assert_contains(&elsewhere.run(&["backup", "other.db"], 1).await.1, "pg_dump");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_manuals_steps_for_postgresql_bring_a_lost_schema_back() {
    let (_model, site) = model_and_site().await;
    let mut server = site.serve().await;
    let sent = [booking_request("Ana", &slot(0)), "thanks".into()];
    server.queue("ana", &sent).await;
    server.settled_messages("ana").await;
    let run_step = |program: &str| {
        let step = include_str!("../../../docs/operating.md")
            .lines()
            .find(|line| line.starts_with(program))
            .expect(program);
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", &step.replace("=deskbell ", &format!("={} ", site.schema))])
            .current_dir(site.path(""));
        assert!(
            shell
                .env("DATABASE", site.postgres.as_ref().expect("a URL"))
                .status()
                .expect("a shell")
                .success(),
            "{step}"
        );
    };

    run_step("pg_dump ");
    server.process.kill();
    site.database().await.execute(&format!("DROP SCHEMA {} CASCADE", site.schema)).await;
    run_step("pg_restore ");

    let restored = site.serve().await;
    restored.assert_each_handled_once("ana", &sent).await;
    assert_eq!(restored.chat("rui", "hello").await, "Re: hello");
}
