//! Starts that fail, each with one plain message that names the cause.

use std::process::Command;

use crate::support::{Process, Site, assert_contains};

/// Gives the message, which has every one of `parts`.
async fn assert_refused(command: &mut Command, parts: &[&str]) -> String {
    let mut process = Process::spawn(command);
    assert_eq!(process.exit_code().await, Some(1));
    assert_eq!(process.stdout(), "");
    let message = process.stderr();
    assert!(message.starts_with("error: ") && message.lines().count() == 1, "not one message:\n{message}");
    parts.iter().for_each(|part| assert_contains(&message, part));
    message
}

/// A bad file is found before anything is made.
async fn assert_file_refused(name: &str, content: impl AsRef<[u8]>, parts: &[&str]) -> String {
    let site = Site::empty();
    site.write(name, content);
    let message = assert_refused(&mut site.serve_command(), parts).await;
    assert!(!site.path(".deskbell").exists());
    message
}

#[tokio::test]
async fn a_file_of_over_a_megabyte_is_refused() {
    for name in ["deskbell.toml", ".env"] {
        assert_file_refused(name, "#".repeat(1_000_001), &[name, "is larger than 1000000 bytes"]).await;
    }
}

#[tokio::test]
async fn an_unknown_key_is_named_with_its_line_and_the_nearest_valid_key() {
    let parts = ["deskbell.toml, line 2", "`time_zone`", "`timezone`"];
    assert_file_refused("deskbell.toml", "log = 'info'\ntime_zone = 'UTC'", &parts).await;
    let parts = ["line 4", "`providers.mine.baseurl`", "`base_url`"];
    assert_file_refused("deskbell.toml", "# Ours\r\n\r\n[providers.mine]\r\nbaseurl = 'x'", &parts).await;
}

#[tokio::test]
async fn a_malformed_line_is_named_but_never_quoted() {
    for (name, text) in [
        ("deskbell.toml", "\napi_keys = [\"hush-hush]"),
        ("deskbell.toml", "\napi_keys = hush-hush"),
        ("deskbell.toml", "\napi_keys = 'hush-hush'"),
        (".env", "\nOPENAI_API_KEY hush-hush"),
        (".env", "\nOPENAI_API_KEY=\"hush-hush\nOTHER=value"),
    ] {
        let message = assert_file_refused(name, text, &[&format!("{name}, line 2")]).await;
        assert!(!message.contains("hush"), "{message}");
    }
}

#[tokio::test]
async fn a_pasted_character_that_only_looks_right_is_named() {
    assert_file_refused("deskbell.toml", "log =\u{A0}'info'", &["line 1", "no-break space"]).await;
    assert_file_refused("deskbell.toml", "\nlog = “info”", &["line 2", "curly quotes"]).await;
}

#[tokio::test]
async fn a_limit_that_is_no_count_is_named() {
    for value in ["0", "-1", "1.5", "'many'", "100_000_001"] {
        let parts = ["line 1", "`limits.queued_messages`: expected a whole number"];
        assert_file_refused("deskbell.toml", format!("limits.queued_messages = {value}"), &parts).await;
    }
}

#[tokio::test]
async fn an_unset_variable_is_named() {
    assert_file_refused(
        "deskbell.toml",
        "\n\napi_keys = ['${ADMIN_KEY}']",
        &["line 3", "`ADMIN_KEY` is not set"],
    )
    .await;
}

#[tokio::test]
async fn an_unknown_time_zone_is_named() {
    assert_file_refused("deskbell.toml", "timezone = 'Europe/Lisboa'", &["line 1", "`Europe/Lisboa`"]).await;
}

#[tokio::test]
async fn a_file_in_a_legacy_encoding_is_refused_rather_than_misread() {
    assert_file_refused("deskbell.toml", b"env.CLINIC_NAME = 'Cl\xEDnica'", &["deskbell.toml", "UTF-8"])
        .await;
}

#[tokio::test]
async fn a_missing_configuration_file_is_named() {
    assert_refused(Site::empty().serve_command().args(["--config", "absent.toml"]), &["absent.toml"]).await;
}

#[tokio::test]
async fn a_model_that_cannot_be_used_says_what_it_lacks() {
    for (model, lack) in [("gpt-4o-mini", "OPENAI_API_KEY"), ("opnai/gpt-4o-mini", "no provider `opnai`")] {
        assert_refused(Site::empty().serve_command().args(["--model", model]), &[lack]).await;
    }
}

#[tokio::test]
async fn a_taken_port_is_named() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    assert_refused(&mut Site::empty().command(&["serve", "--listen", &address]), &[&address, "in use"]).await;
}

#[tokio::test]
async fn an_unwritable_data_folder_is_named() {
    // Below a file, since no permission would stop root.
    let site = Site::new("data_dir = 'a-file/data'");
    site.write("a-file", "");
    assert_refused(&mut site.serve_command(), &["cannot write to the data folder", "a-file/data"]).await;
}

#[tokio::test]
async fn an_unreachable_database_is_named_without_its_password() {
    // Bound, so that nobody else has the port, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = closed.local_addr().unwrap().to_string();
    for (scheme, cause) in [("postgres", address.as_str()), ("mysql", "`database` must be a URL")] {
        let site = Site::empty();
        site.write("deskbell.toml", format!("database = '{scheme}://desk:hush-hush@{address}/desk'"));
        let message = assert_refused(&mut site.serve_command(), &[cause]).await;
        assert!(!message.contains("hush"), "{message}");
    }
}

#[tokio::test]
async fn a_second_server_on_one_sqlite_folder_is_refused_and_leaves_the_first_alone() {
    let site = Site::empty();
    let mut first = site.serve().await;
    assert_refused(&mut site.serve_command(), &["already serving", ".deskbell"]).await;
    first.key = site.read(".deskbell/local_key");
    assert_contains(&first.chat("ana", "hello").await, "Welcome");
}

#[tokio::test]
async fn a_damaged_database_file_is_named_and_left_untouched() {
    let site = Site::empty();
    site.serve().await.stop().await;
    let file = site.path(".deskbell/deskbell.db");
    let whole = std::fs::read(&file).unwrap();
    for damaged in [b"not a database\n".repeat(100), whole[..whole.len() / 2].to_vec()] {
        std::fs::write(&file, &damaged).unwrap();
        assert_refused(&mut site.serve_command(), &["cannot use the database", "deskbell.db"]).await;
        assert!(std::fs::read(&file).unwrap() == damaged);
    }
}

#[tokio::test]
async fn a_damaged_key_file_says_how_to_get_a_new_key() {
    let site = Site::empty();
    site.write(".deskbell/api_key", "");
    assert_refused(&mut site.serve_command(), &["api_key", "delete the file"]).await;
}

#[tokio::test]
async fn a_newer_schema_is_refused_and_left_untouched() {
    let site = Site::new("");
    site.serve().await.stop().await;
    let mut database = site.database().await;
    let from_the_future =
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
                           SELECT 9999, 'future', success, checksum, 0 FROM _sqlx_migrations LIMIT 1;
                           INSERT INTO nodes VALUES ('swept away by any start', 0, 0, '[]')";
    database.execute(from_the_future).await;
    database.close().await;
    let sqlite_file = || std::fs::read(site.path(".deskbell/deskbell.db")).ok();
    let before = sqlite_file();
    assert_eq!(before.is_some(), site.postgres.is_none());

    assert_refused(&mut site.serve_command(), &["version 9999", "newer"]).await;
    assert!(sqlite_file() == before);
    assert_eq!(site.database().await.count("nodes WHERE lease_until = 0").await, 1);
}

#[tokio::test]
async fn a_node_on_sqlite_cannot_leave_half_of_the_job_to_others() {
    assert_file_refused("deskbell.toml", "only = 'serve'", &["needs others beside it", "PostgreSQL"]).await;
    assert_file_refused("deskbell.toml", "only = 'serving'", &["line 1", "`serve`", "`work`"]).await;
}

#[tokio::test]
#[cfg(not(feature = "temporal"))]
async fn a_program_without_temporal_says_so_when_it_meets_the_table() {
    let parts = ["deskbell.toml: [temporal]", "built without Temporal", "--features temporal"];
    assert_file_refused("deskbell.toml", "[temporal]\naddress = 'http://127.0.0.1:7233'", &parts).await;
}

#[tokio::test]
#[cfg(feature = "temporal")]
async fn a_temporal_table_that_cannot_work_is_refused() {
    for (keys, cause) in [
        ("address = '127.0.0.1:7233'", "starts with http:// or https://"),
        ("address = 'http://127.0.0.1:7233'\napi_key = 'hush-hush'", "needs an https:// `address`"),
        ("address = 'https://127.0.0.1:7233'\nca_file = 'gone.pem'", "`ca_file`: cannot read"),
        (
            "address = 'https://127.0.0.1:7233'\nkey_file = 'deskbell.toml'",
            "is not an unencrypted private key",
        ),
        ("address = 'https://127.0.0.1:7233'\nnamespace = 'a b'", "`temporal.namespace`"),
    ] {
        let message = assert_file_refused("deskbell.toml", format!("[temporal]\n{keys}"), &[cause]).await;
        assert!(!message.contains("hush"), "{message}");
    }
}
