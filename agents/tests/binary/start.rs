//! Starts that work: what is printed, and where the settings come from.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use reqwest::StatusCode;
use serde_json::Value;

use crate::support::{KEY, Model, Process, Server, Site, assert_contains};

const PROVIDER_KEY: &str = "sk-provider-key";

async fn start(command: &mut Command) -> Server {
    Server::once_listening(Process::spawn(command)).await
}

async fn start_with_generated_key(site: &Site, command: &mut Command) -> Server {
    let mut server = start(command).await;
    server.key = site.read(".deskbell/api_key");
    server
}

/// The model that the provider is asked for when a message comes.
async fn model_asked_by(server: &Server, model: &Model) -> Value {
    assert_eq!(server.chat("ana", "hello").await, "Re: hello");
    model.script.requests().pop().expect("a request")["model"].take()
}

#[tokio::test]
#[ignore = "needs curl"]
async fn the_printed_curl_line_works_as_pasted_with_a_generated_or_a_configured_key() {
    for site in [Site::empty(), Site::new("")] {
        let server = site.serve().await;
        let output = server.process.stdout();
        let line = output.lines().find(|line| line.trim_start().starts_with("curl ")).unwrap();
        let mut shell = Command::new("/bin/sh");
        shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir("/").args(["-c", line]);
        let mut shell = Process::spawn(&mut shell);
        assert_eq!(shell.exit_code().await, Some(0));
        let answer: Value = serde_json::from_str(&shell.stdout()).unwrap();
        assert_contains(answer["reply"]["content"].as_str().unwrap(), "Welcome");
    }
}

#[tokio::test]
async fn the_generated_key_is_private_and_survives_a_restart() {
    let site = Site::empty();
    let first = start_with_generated_key(&site, &mut site.serve_command()).await;
    let key = first.key.clone();
    first.chat("ana", "hello").await;
    assert!(!(first.process.stdout() + &first.process.stderr()).contains(&key));
    for name in [".deskbell", ".deskbell/api_key", ".deskbell/local_key"] {
        assert_eq!(site.path(name).metadata().unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
    first.stop().await;

    let mut second = site.serve().await;
    assert_eq!(second.status_of("/v1/threads/ana").await, StatusCode::UNAUTHORIZED);
    second.key = key;
    assert_eq!(second.status_of("/v1/threads/ana").await, StatusCode::OK);
}

#[tokio::test]
async fn the_local_key_is_new_at_each_start_but_its_idempotency_keys_hold() {
    let site = Site::new("");
    let mut first = site.serve().await;
    let first_key = site.read(".deskbell/local_key");
    first.key = first_key.clone();
    first.chat("ana", "hello").await;
    first.stop().await;

    let mut second = site.serve().await;
    second.key = first_key;
    assert_eq!(second.status_of("/v1/agents").await, StatusCode::UNAUTHORIZED);
    second.key = site.read(".deskbell/local_key");
    second.chat("ana", "hello").await;
    assert_eq!(second.settled_messages("ana").await.len(), 2);
}

#[tokio::test]
async fn no_secret_is_printed_even_when_the_provider_quotes_its_key() {
    let model = Model::start().await;
    let refusal = serde_json::json!({ "error": { "message": format!("Wrong key: {PROVIDER_KEY}") } });
    model.script.responds(axum::response::IntoResponse::into_response((
        StatusCode::UNAUTHORIZED,
        axum::Json(refusal),
    )));
    let site =
        Site::new(&format!("{}providers.test.api_key = '{PROVIDER_KEY}'\nlog = 'debug'", model.settings()));
    let mut server = site.serve().await;
    assert_contains(&server.chat("ana", "hello").await, "Sorry");
    server.process.prints("a turn failed").await;

    let output = server.process.stdout() + &server.process.stderr();
    assert_contains(&output, "Wrong key: [redacted]");
    for secret in [KEY, PROVIDER_KEY, &site.read(".deskbell/local_key")] {
        assert!(!output.contains(secret), "{secret} was printed");
    }
}

#[tokio::test]
async fn only_a_start_with_no_model_says_how_to_add_one() {
    assert_contains(&Site::new("").serve().await.process.stdout(), "OPENAI_API_KEY");

    let output = Site::with(&Model::start().await).serve().await.process.stdout();
    assert_contains(&output, "agent health-chat: test/model");
    assert!(!output.contains("OPENAI_API_KEY"));
}

#[tokio::test]
async fn a_providers_variables_are_enough_from_the_environment_or_from_dotenv() {
    for is_in_file in [false, true] {
        let (model, site) = (Model::start().await, Site::empty());
        model.script.otherwise(async |headers, _| {
            deskbell_platform::testing::ScriptedModel::text_response(
                headers["authorization"].to_str().unwrap(),
            )
        });
        let variables = [("OPENAI_API_KEY", PROVIDER_KEY), ("OPENAI_BASE_URL", model.script.url())];
        let mut command = site.serve_command();
        if is_in_file {
            site.write(".env", variables.map(|(name, value)| format!("{name}={value}\n")).concat());
        } else {
            command.envs(variables);
        }
        let server = start_with_generated_key(&site, &mut command).await;
        assert_eq!(server.chat("ana", "hello").await, format!("Bearer {PROVIDER_KEY}"));
        assert_eq!(model.script.requests()[0]["model"], "gpt-4o-mini");
    }
}

#[tokio::test]
async fn the_environment_wins_over_dotenv() {
    let site = Site::new("env.CLINIC_NAME = '${FIRST} ${SECOND}'");
    site.write(".env", "FIRST=Elm\nSECOND=Surgery\n");
    let server = start(site.serve_command().env("FIRST", "Oak")).await;
    assert_contains(&server.chat("ana", "hello").await, "Oak Surgery");
}

#[tokio::test]
async fn a_quoted_value_in_dotenv_may_span_lines() {
    let site = Site::new("env.CLINIC_NAME = '${NAME}'");
    site.write(".env", "SIGNING_KEY=\"-----BEGIN KEY-----\nabc=\n-----END KEY-----\"\nNAME=Oak Surgery\n");
    assert_contains(&site.serve().await.chat("ana", "hello").await, "Welcome to Oak Surgery.");
}

#[tokio::test]
async fn a_limit_can_come_from_a_variable() {
    let site = Site::new("limits.message_bytes = '${BYTES}'\nlimits.model_tries = 2");
    let server = start(site.serve_command().env("BYTES", "5")).await;
    for (text, status) in [("hello", StatusCode::OK), ("hello!", StatusCode::PAYLOAD_TOO_LARGE)] {
        assert_eq!(server.message("ana", text).send().await.unwrap().status(), status);
    }
}

#[tokio::test]
async fn the_model_flag_wins_over_the_configuration() {
    let model = Model::start().await;
    let site = Site::with(&model);
    let server = start(site.serve_command().args(["--model", "test/another"])).await;
    assert_eq!(model_asked_by(&server, &model).await, "another");
}

#[tokio::test]
async fn the_listen_flag_wins_over_the_configuration() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let site = Site::new(&format!("listen = '{}'", taken.local_addr().unwrap()));
    let server = start(&mut site.command(&["serve", "--listen", "localhost:0"])).await;
    assert_eq!(server.status_of("/healthz").await, StatusCode::OK);
}

#[tokio::test]
async fn a_configuration_elsewhere_has_its_dotenv_and_its_data_beside_it() {
    let site = Site::empty();
    site.write("deskbell.toml", "this one must not be read");
    site.write("etc/clinic.toml", "listen = '127.0.0.1:0'\napi_keys = ['${ADMIN_KEY}']");
    site.write("etc/.env", format!("ADMIN_KEY={KEY}"));
    let server = start(&mut site.command(&["serve", "--config", "etc/clinic.toml"])).await;
    assert_eq!(server.status_of("/v1/agents").await, StatusCode::OK);
    assert!(site.path("etc/.deskbell/deskbell.db").exists() && !site.path(".deskbell").exists());
}

#[tokio::test]
async fn files_saved_on_windows_are_read_right() {
    let encodings: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.into(),
        |text| format!("\u{FEFF}{text}").into(),
        |text| format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        let site = Site::empty();
        site.write("deskbell.toml", encode("[env]\r\nCLINIC_NAME = \"Clínica ${SAINT}\"\r\n"));
        site.write(".env", encode(&format!("SAINT=São João\r\nDESKBELL_API_KEY=\"{KEY}\"\r\n")));
        assert_contains(&site.serve().await.chat("ana", "hello").await, "Welcome to Clínica São João.");
    }
}
