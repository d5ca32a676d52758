//! `deskbell db copy`

use base64::prelude::{BASE64_STANDARD, Engine};
use deskbell_platform::testing::SimulatedWhatsApp;
use serde_json::json;

use crate::support::{
    Hold, Model, Site, assert_contains, booking_request, model_and_site, postgres_url, serve, slot,
    wait_until,
};

const PHONE: &str = "+12025550101";

/// On SQLite, with the text that `deskbell.toml` is to have for PostgreSQL. It has no `api_keys`.
async fn before_the_move(tables: &str) -> (Model, Site, String) {
    let (model, site) = model_and_site().await;
    let after = site.read("deskbell.toml").replace("api_keys", "# api_keys") + tables;
    site.write("deskbell.toml", after.replace("\ndatabase", "\n# database"));
    (model, site, after)
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn all_that_was_stored_moves_and_what_was_waiting_carries_on() {
    let (meta, number) = SimulatedWhatsApp::start("health-chat", "").await.unwrap();
    let (model, site, after) = before_the_move(&number).await;
    let mut old = serve(&site, &meta).await;
    old.key = site.read(".deskbell/api_key");
    let run = old.book("ana", &slot(0)).await;
    let file = json!({ "name": "é.txt", "media_type": "text/plain", "data": BASE64_STANDARD.encode("A\tnote\\.\n") });
    let odd = json!({ "thread_id": "eva", "message": "Zebras 🦓 \0 \\N \t", "files": [file] });
    old.post("/v1/agents/health-chat/chat", &odd).send().await.unwrap().error_for_status().unwrap();
    let first = json!({ "to": PHONE, "message": "Your results are in." });
    old.post("/v1/channels/whatsapp.main/messages", &first).send().await.unwrap().error_for_status().unwrap();
    wait_until("the announcement", async || meta.received(PHONE).len() == 1).await;
    let paths =
        ["/v1/threads/ana/events", "/v1/threads/eva/messages", "/v1/runs", "/v1/inbox?q=zebras", "/v1/usage"];
    let mut lists = Vec::new();
    for path in paths {
        lists.push(old.list(path).await);
    }
    assert!(lists.iter().all(|list| !list.is_empty()));
    model.hold(Hold::Everything);
    let (asked, unanswered) =
        (model.script.requests().len(), [booking_request("Rui", &slot(1)), "thanks".into()]);
    old.queue("rui", &unanswered).await;
    model.has_been_asked(asked + 1).await;
    old.kill_under(&meta);

    site.write("deskbell.toml", after);
    let (report, _) = site.run(&["db", "copy"], 0).await;

    let report = report.split_whitespace().collect::<Vec<_>>().join(" ");
    ["threads 4 same", "runs 1 same", "files 1 same", "posts 0 same"]
        .iter()
        .for_each(|row| assert_contains(&report, row));
    let tables = "information_schema.tables WHERE table_schema = current_schema() AND table_name <> '_sqlx_migrations'";
    assert_eq!(site.database().await.count(tables).await, report.matches(" same").count() as i64);
    std::fs::remove_dir_all(site.path(".deskbell")).unwrap();
    let mut new = serve(&site, &meta).await;
    new.key = old.key;
    for (path, list) in paths.iter().zip(&lists) {
        assert_eq!(new.list(path).await, *list, "{path}");
    }
    let file = format!("/v1/files/{}", lists[1][0]["files"][0]["id"].as_str().unwrap());
    assert_eq!(new.get(&file).send().await.unwrap().text().await.unwrap(), "A\tnote\\.\n");
    model.hold(Hold::Nothing);
    new.assert_each_handled_once("rui", &unanswered).await;
    meta.tap(PHONE, "Show message").await.unwrap();
    wait_until("the held message", async || {
        meta.received(PHONE).iter().any(|it| it.text == first["message"])
    })
    .await;
    new.post(&format!("/v1/runs/{run}/cancel"), &json!({})).send().await.unwrap().error_for_status().unwrap();
    assert_contains(&new.settled_messages("ana").await.last().unwrap()["content"].to_string(), "ancelled");
    assert_eq!(new.chat("new", "hello").await, "Re: hello");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_copy_that_cannot_be_whole_says_why_and_copies_nothing() {
    let (_model, mut site, after) = before_the_move("").await;
    let refusal = async |site: &Site| site.run(&["db", "copy"], 1).await.1;
    assert_contains(&refusal(&site).await, "set `database`");
    let before = site.read("deskbell.toml");
    site.write("deskbell.toml", &after);
    assert_contains(&refusal(&site).await, "deskbell.db does not exist");

    site.write("deskbell.toml", before);
    let mut server = site.serve().await;
    server.key = site.read(".deskbell/api_key");
    server.chat("ana", "hello").await;
    site.write("deskbell.toml", after);
    assert_contains(&refusal(&site).await, "stop it");
    server.stop().await;

    site.postgres = None;
    let mut source = site.database().await;
    site.postgres = postgres_url();
    source.execute("CREATE TABLE mine (note TEXT)").await;
    assert_contains(&refusal(&site).await, "the table `mine` cannot be copied");
    source.execute("DROP TABLE mine").await;

    let mut target = site.database().await;
    let garble = "CREATE FUNCTION garble() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.data = upper(NEW.data); RETURN NEW; END';
                  CREATE TRIGGER garble BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION garble()";
    target.execute(garble).await;
    assert_contains(&refusal(&site).await, "the table `events` cannot be copied: it does not read back");
    assert_eq!(target.count("users").await, 0);

    target.execute("DROP FUNCTION garble CASCADE").await;
    site.run(&["db", "copy"], 0).await;
    assert_contains(&refusal(&site).await, "is in use: its table `users` has rows");
    assert_eq!(target.count("users").await, 1);
}
