//! `deskbell chat`, with piped input.

use std::process::Command;

use crate::support::{
    Hold, KEY, Model, Process, Server, Site, assert_contains, booking_request, coming_monday, slot,
};

/// Pipes `input` through the command, which must succeed.
async fn converse(command: &mut Command, input: &str) -> Process {
    let mut chat = Process::spawn(command);
    chat.input(input);
    assert_eq!(chat.exit_code().await, Some(0));
    chat
}

async fn assert_fails(command: &mut Command, cause: &str) {
    let mut chat = Process::spawn(command);
    assert_eq!(chat.exit_code().await, Some(1));
    assert_contains(&chat.stderr(), cause);
}

#[tokio::test]
async fn a_visit_is_booked_with_no_key_and_no_configuration() {
    let (site, monday) = (Site::empty(), coming_monday());
    let input = format!("hello\nA\nAna Silva\n{monday}\n10:30\n");
    let chat = converse(&mut site.command(&["chat"]), &input).await;
    let confirmation = format!("health-chat> Confirmed: Ana Silva is booked for Monday {monday} at 10:30.");
    assert_eq!(chat.stdout().lines().last(), Some(confirmation.as_str()));
    assert_contains(&chat.stderr(), "OPENAI_API_KEY");
}

#[tokio::test]
async fn commands_join_a_server_whose_model_is_named_only_by_its_flag() {
    let (model, site) = (Model::start().await, Site::empty());
    let provider: Vec<_> =
        model.settings().lines().filter(|line| line.starts_with("providers.")).map(str::to_owned).collect();
    site.configure(&format!("{}\nagents.helper.instructions = 'Help.'", provider.join("\n")));
    let flag = ["--model", "test/model"];
    let server = Server::once_listening(Process::spawn(site.serve_command().args(flag))).await;

    for command in ["runs", "usage", "staff"] {
        site.run(&[command], 0).await;
        site.run(&[command, flag[0], flag[1]], 0).await;
    }
    let chat =
        converse(&mut site.command(&["chat", "helper", "--thread", "t", "--user", "ana"]), "Hello").await;
    assert_contains(&chat.stdout(), "helper> Re: Hello");
    assert_fails(site.command(&["chat"]).args(flag), "has its own model; leave out --model").await;

    let read =
        async |path: &str| server.get(path).send().await.unwrap().json::<serde_json::Value>().await.unwrap();
    let user = format!("/v1/users/{}", read("/v1/threads/t").await["user_id"].as_str().unwrap());
    assert_eq!(read(&user).await["addresses"][0]["address"], "ana");
    assert_eq!(site.run(&["--version"], 0).await.0, format!("deskbell {}\n", env!("CARGO_PKG_VERSION")));
}

#[tokio::test]
async fn each_message_is_shown_once_and_a_confirmation_before_the_next_line() {
    let model = Model::start().await;
    let (site, request) = (Site::with(&model), booking_request("Ana", &slot(0)));
    let input = format!("\u{FEFF}{request}\r\n\r\nthanks");
    let chat = converse(&mut site.command(&["chat"]), &input).await;
    let expected = [
        format!("you> {request}"),
        format!("health-chat> Re: {request}"),
        format!("health-chat> Confirmed: Ana is booked for Monday {}.", slot(0)),
        "you> thanks".into(),
        "health-chat> Re: thanks".into(),
    ];
    assert_eq!(chat.stdout().lines().collect::<Vec<_>>(), expected);
    assert_contains(&chat.stderr(), "book_appointment");
}

#[tokio::test]
async fn an_answer_is_shown_while_the_model_is_still_writing() {
    let model = Model::start().await;
    let (site, answer) = (Site::with(&model), model.dictate());
    let mut chat = Process::spawn(&mut site.command(&["chat"]));
    chat.input("When do you open?\n");
    answer.send("We open ").unwrap();
    chat.prints("health-chat> We open ").await;
    answer.send("at nine.").unwrap();
    drop(answer);
    assert_eq!(chat.exit_code().await, Some(0));
    assert_eq!(chat.stdout(), "you> When do you open?\nhealth-chat> We open at nine.\n");
}

#[tokio::test]
async fn the_thread_that_is_printed_can_be_resumed() {
    let model = Model::start().await;
    let site = Site::with(&model);
    let notes = converse(&mut site.command(&["chat"]), "one\n").await.stderr();
    let thread = notes.split_whitespace().skip_while(|word| *word != "--thread").nth(1).unwrap();

    let chat = converse(&mut site.command(&["chat", "--thread", thread]), "two\n").await;
    assert_eq!(chat.stdout(), "you> one\nhealth-chat> Re: one\nyou> two\nhealth-chat> Re: two\n");
    assert_contains(&model.script.requests()[1]["messages"].to_string(), "Re: one");
}

#[tokio::test]
async fn a_running_server_is_reached_by_its_url_and_its_key() {
    let model = Model::start().await;
    let (site, elsewhere) = (Site::with(&model), Site::empty());
    let server = site.serve().await;
    let command = || elsewhere.command(&["chat", "--url", &server.url, "--thread", "ana"]);
    assert_fails(&mut command(), "set DESKBELL_API_KEY").await;
    assert_fails(command().env("DESKBELL_API_KEY", "wrong"), "401").await;

    let chat = converse(command().env("DESKBELL_API_KEY", KEY), "hello\n").await;
    assert_eq!(chat.stdout(), "you> hello\nhealth-chat> Re: hello\n");
    server.assert_each_handled_once("ana", &["hello".into()]).await;
    assert!(!elsewhere.path(".deskbell").exists());
}

#[tokio::test]
async fn the_key_in_the_data_folder_goes_only_to_the_server_that_put_it_there() {
    let (site, other_site) = (Site::empty(), Site::empty());
    let (server, other_server) = (site.serve().await, other_site.serve().await);
    let chat = converse(&mut site.command(&["chat", "--url", &server.url]), "hello\n").await;
    assert_contains(&chat.stdout(), "Welcome");
    assert_fails(&mut site.command(&["chat", "--url", &other_server.url]), "set DESKBELL_API_KEY").await;
}

#[tokio::test]
async fn the_server_that_runs_in_the_same_folder_is_joined_and_left_running() {
    let site = Site::empty();
    let mut server = site.serve().await;
    let chat = converse(&mut site.command(&["chat", "--thread", "ana"]), "hello\n").await;
    assert_contains(&chat.stderr(), &server.url);
    server.key = site.read(".deskbell/api_key");
    assert_eq!(server.settled_messages("ana").await.len(), 2);
}

#[tokio::test]
async fn an_unknown_agent_is_refused_with_the_known_ones() {
    assert_fails(&mut Site::new("").command(&["chat", "health"]), "the agents are: health-chat, monitor")
        .await;
}

#[tokio::test]
async fn a_models_control_characters_do_not_reach_the_terminal() {
    let model = Model::start().await;
    let site = Site::with(&model);
    model.script.calls("book_appointment", serde_json::json!({ "name": "\u{9b}2J" }));
    model.script.says("Plain \u{1b}[2J\u{1b}]0;title\u{7}\u{9b}31m\r\u{8}words");
    // Live, and then from the log.
    for input in ["hello\n", ""] {
        let chat = converse(&mut site.command(&["chat", "--thread", "ana"]), input).await;
        assert_contains(&chat.stdout(), "Plain [2J]0;title31mwords");
        let output = chat.stdout() + &chat.stderr();
        assert!(
            !output.contains(|character: char| character.is_control() && character != '\n'),
            "{output:?}"
        );
    }
}

#[tokio::test]
async fn a_failed_turn_shows_its_cause_and_the_conversation_goes_on() {
    let model = Model::start().await;
    let site = Site::with(&model);
    model.script.fails();
    let chat = converse(&mut site.command(&["chat"]), "one\ntwo\n").await;
    assert_contains(&chat.stdout(), "Sorry, something went wrong");
    assert_contains(&chat.stdout(), "Re: two");
    assert_contains(&chat.stderr(), "told to fail");
}

#[tokio::test]
async fn a_signal_ends_a_script_without_sending_its_other_lines() {
    for signal in ["INT", "TERM"] {
        let model = Model::start().await;
        model.hold(Hold::Everything);
        let site = Site::new(&format!("{}limits.drain_time = '100ms'", model.settings()));
        let mut chat = Process::spawn(&mut site.command(&["chat"]));
        chat.input("one\ntwo\n");
        model.has_been_asked(1).await;
        chat.signal(signal);
        assert_eq!(chat.exit_code().await, Some(1));
        assert_eq!(site.database().await.count("turns").await, 1);
    }
}

#[tokio::test]
async fn ctrl_c_ends_the_wait_for_a_server_that_does_not_answer() {
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (site, url) = (Site::empty(), format!("http://{}", silent.local_addr().unwrap()));
    let mut chat = Process::spawn(site.command(&["chat", "--url", &url]).env("DESKBELL_API_KEY", KEY));
    let _connection = silent.accept().await.unwrap();
    chat.signal("INT");
    assert_eq!(chat.exit_code().await, Some(1));
}

#[tokio::test]
async fn a_script_fails_if_the_server_dies_before_it_has_answered() {
    let model = Model::start().await;
    let (site, answer) = (Site::with(&model), model.dictate());
    let mut server = site.serve().await;
    let mut chat = Process::spawn(&mut site.command(&["chat", "--url", &server.url]));
    chat.input("hello\n");
    answer.send("Good ").unwrap();
    chat.prints("Good ").await;
    server.process.kill();
    assert_eq!(chat.exit_code().await, Some(1));
    assert_contains(&chat.stderr(), "connection was lost");
}
