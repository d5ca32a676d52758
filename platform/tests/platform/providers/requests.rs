//! What goes on the wire besides the history: parameters, files, schemas, and the same prefix each time.

use super::*;

#[tokio::test]
async fn each_request_starts_with_the_whole_of_the_one_before() -> Result<()> {
    let mut bench = Bench::start("").await?;
    for api in APIS {
        for turn in 0..3 {
            bench.at(api).answers(&[Call("again", "f", r#"{ "z": 1.50, "x": 1 }"#), Call("", "f", "")]);
            bench.at(api).answers(&[Thought(&format!("hm {turn}")), Text("Done.")]);
            bench.ask_of(api).await?;
            bench.set_time(bench.now() + HOUR);
            if turn == 1 {
                bench.restart().await?;
            }
        }

        // As text, since the order of keys counts.
        let prefix = |request: &Value| {
            let fixed = ["tools", "system", "instructions"].map(|field| &request[field]);
            fixed.into_iter().chain(told::history(api, request)).map(Value::to_string).collect::<String>()
        };
        let prefixes: Vec<_> = bench.at(api).requests().iter().map(prefix).collect();
        assert!(
            prefixes.len() == 6 && prefixes.is_sorted_by(|earlier, later| later.starts_with(earlier)),
            "{prefixes:#?}"
        );
    }
    assert_eq!(bench.at(Api::Messages).last_request()["cache_control"], json!({ "type": "ephemeral" }));
    Ok(())
}

/// All of a request that is a parameter.
fn parameters(mut request: Value) -> Value {
    let others = "model messages input stream stream_options store include cache_control";
    request
        .as_object_mut()
        .expect("an object")
        .retain(|name, _| others.split(' ').all(|other| other != name));
    request
}

#[tokio::test]
async fn an_aliass_defaults_are_sent_and_submit_overrides_them() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        let submit = turn.submit(turn.messages());
        match turn.input().text().strip_suffix('!') {
            Some(model) => {
                submit
                    .model(model)
                    .temperature(0.0)
                    .max_tokens(77)
                    .presence_penalty(1.0)
                    .reasoning_effort("high")
                    .await
            }
            None => submit.model(turn.input().text()).await,
        }
    });
    let defaults = "temperature = 0.5, top_p = 0.9, max_tokens = 300, frequency_penalty = 0.1, \
                    presence_penalty = 0.2, reasoning_effort = 'low'";
    let aliases = APIS.map(|api| format!("models.tuned-{0} = {{ id = '{0}', {defaults} }}\n", api.name()));
    let bench = Bench::with_app(App::new().agent(agent), &aliases.concat()).await?;
    for api in APIS {
        let expected = |temperature: f64, tokens: u32, penalty: f64, effort: &str| match api {
            Api::Chat => {
                json!({
                    "temperature": temperature, "top_p": 0.9, "max_tokens": tokens,
                    "frequency_penalty": 0.1, "presence_penalty": penalty, "reasoning_effort": effort,
                })
            }
            Api::Responses => {
                json!({
                    "temperature": temperature, "top_p": 0.9, "max_output_tokens": tokens,
                    "reasoning": { "effort": effort },
                })
            }
            Api::Messages => {
                json!({
                    "temperature": temperature, "top_p": 0.9, "max_tokens": tokens,
                    "thinking": { "type": "adaptive" }, "output_config": { "effort": effort },
                })
            }
        };
        let (name, bare) =
            (api.name(), if api == Api::Messages { json!({ "max_tokens": 8192 }) } else { json!({}) });
        for (message, expected) in [
            (name.to_owned(), bare),
            (format!("tuned-{name}"), expected(0.5, 300, 0.2, "low")),
            (format!("tuned-{name}!"), expected(0.0, 77, 1.0, "high")),
        ] {
            bench.at(api).says("Hello.");
            bench.ask(name, &message).await?;
            assert_eq!(parameters(bench.at(api).last_request()), expected, "{message}");
        }
    }
    Ok(())
}

/// With `typed ` before the model's id, it asks for an [`Optional`], under other instructions and with no tools.
fn sometimes_typed() -> App {
    let agent = chat_agent("desk", async |turn: Turn| match turn.input().text().strip_prefix("typed ") {
        Some(model) => {
            let Optional { x } = turn.submit(turn.messages()).model(model).tools([]).typed().await?;
            Ok(Reply::new(format!("{x:?}")))
        }
        None => turn.submit(turn.messages()).model(turn.input().text()).await,
    });
    App::new().agent(agent.tools([note()]))
}

#[tokio::test]
async fn typed_output_is_asked_for_on_a_thread_with_calls_and_thoughts() -> Result<()> {
    let bench = Bench::with_app(sometimes_typed(), "").await?;
    for (api, schema) in APIS.into_iter().zip([
        "/response_format/json_schema/schema",
        "/text/format/schema",
        "/output_config/format/schema",
    ]) {
        bench.at(api).answers(&[Thought("hm"), Call("a", "f", "{}")]).says("Done.").says(r#"{"x":7}"#);
        bench.ask_of(api).await?;

        assert_eq!(bench.ask(api.name(), &format!("typed {}", api.name())).await?, "Some(7)");
        assert!(bench.at(api).last_request().pointer(&format!("{schema}/properties/x")).is_some(), "{api:?}");
    }
    assert_eq!(bench.at(Api::Messages).last_request()["tool_choice"], json!({ "type": "none" }));
    Ok(())
}

#[tokio::test]
async fn a_schema_that_the_provider_refuses_is_given_only_in_words() -> Result<()> {
    let bench = Bench::with_app(sometimes_typed(), "").await?;
    for (api, message) in APIS.into_iter().zip([
        "This response_format type is unavailable now",
        "Invalid schema",
        "output_config.format: not supported",
    ]) {
        bench.at(api).responds(error(400, json!({ "message": message }))).says(r#"{"x":7}"#);

        assert_eq!(bench.ask(api.name(), &format!("typed {}", api.name())).await?, "Some(7)");
        assert!(!bench.at(api).last_request().to_string().contains("json_schema"));
    }
    Ok(())
}

#[tokio::test]
async fn a_history_that_an_author_made_up_suits_every_provider() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        let messages = [
            Message::assistant("Welcome."),
            Message::user("Hi."),
            Message::assistant(""),
            Message::user("Well?"),
            Message::assistant("So."),
        ];
        turn.submit(messages).model(turn.input().text()).await
    });
    let bench = Bench::with_app(App::new().agent(agent.tools([note()])), "").await?;
    for api in APIS {
        bench.at(api).answers(&[Thought("hm"), Text(" "), Call("a", "f", "{}")]).says("Done.");

        assert_eq!(bench.ask_of(api).await?, "Done.");
    }
    Ok(())
}

fn with_files(bench: &Bench, api: Api) -> reqwest::RequestBuilder {
    let files = json!([
        { "name": "a.gif", "media_type": "image/gif", "data": "R0lGODlh" },
        { "name": "b.pdf", "media_type": "application/pdf", "data": "JVBERi0x" },
    ]);
    bench.chat_request(json!({ "thread_id": api.name(), "message": api.name(), "files": files }))
}

#[tokio::test]
async fn files_go_in_each_apis_own_form() -> Result<()> {
    let bench = Bench::start("").await?;
    let (gif, pdf) = ("data:image/gif;base64,R0lGODlh", "data:application/pdf;base64,JVBERi0x");
    let source = |kind, media_type, data| {
        json!({
            "type": kind, "source": { "type": "base64", "media_type": media_type, "data": data },
        })
    };
    let forms = [
        [
            json!({ "type": "image_url", "image_url": { "url": gif } }),
            json!({ "type": "file", "file": { "filename": "b.pdf", "file_data": pdf } }),
        ],
        [
            json!({ "type": "input_image", "image_url": gif }),
            json!({ "type": "input_file", "filename": "b.pdf", "file_data": pdf }),
        ],
        [source("image", "image/gif", "R0lGODlh"), source("document", "application/pdf", "JVBERi0x")],
    ];
    for (api, forms) in APIS.into_iter().zip(forms) {
        bench.at(api).says("Seen.");

        ok(with_files(&bench, api)).await?;

        let request = bench.at(api).last_request();
        let parts = items(&told::history(api, &request).last().expect("a message")["content"]);
        assert!(forms.iter().all(|form| parts.contains(form)), "{parts:?}");
    }
    Ok(())
}

#[tokio::test]
async fn files_are_left_out_when_they_are_refused_but_not_when_the_provider_is_busy() -> Result<()> {
    let bench = Bench::start("").await?;
    for api in APIS {
        let busy = ([("retry-after", "0")], error(429, json!({ "message": "Too many images per minute." })));
        let damaged = error(400, json!({ "message": "Could not process image" }));
        bench.at(api).responds(busy.into_response()).responds(damaged).says("One.").says("Two.");

        ok(with_files(&bench, api)).await?;
        bench.ask_of(api).await?;

        let has_file: Vec<_> =
            bench.at(api).requests().iter().map(|request| request.to_string().contains("R0lGODlh")).collect();
        assert_eq!(has_file, [true, true, false, false]);
    }
    Ok(())
}
