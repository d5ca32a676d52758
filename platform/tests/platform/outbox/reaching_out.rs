//! Writing to an address first, from a run or by the route.

use reqwest::Method;

use super::*;

const ROUTE: &str = "/v1/channels/whatsapp.main/messages";

#[tokio::test]
async fn the_recipient_sees_nothing_of_the_origin_and_the_run_gets_their_answer() -> Result<()> {
    let rig = desk(ANNOUNCED).await?;
    rig.ask("t", "My secret.").await?;
    let input = json!({ "text": "Coming?", "choices": ["Yes", "No"], "to": "+1 (202) 555-0101" });
    let run = rig.speak(Some("t"), input).await?;
    rig.next_prompt(ANA).await?;
    rig.meta().tap(ANA, "Yes").await?;

    assert_eq!(rig.output(&run).await?, json!({ "answer": "Yes" }));
    assert_eq!(rig.seen(ANA).await?, ["<news>", "Coming? [Yes|No]", "I see.", "Thank you."]);
    assert!(
        rig.last_prompt().concat().contains("Coming?") && !rig.last_request().to_string().contains("secret")
    );
    assert_eq!(rig.said().await?, [""; 0]);
    let threads = rig.list("/v1/threads").await?;
    assert_eq!(column(&threads, "channel"), json!([null, "whatsapp.main"]));
    assert_ne!(threads[0]["user_id"], threads[1]["user_id"]);
    Ok(())
}

#[tokio::test]
async fn the_channel_is_the_named_one_or_the_threads_own_or_one_that_is_no_fallback() -> Result<()> {
    let main = table("main", 1, "fallback = 'whatsapp.extra'\ntemplate = 'news'");
    let rig = desk_with(&(main + &table("extra", 2, "template = 'news'"))).await?;
    rig.whatsapp("extra")?.write(ANA, "hi").await?;
    let on_extra = text(&rig.list("/v1/threads").await?[0]["id"]).to_owned();
    for (thread, to, via, table) in [
        (None, "+12025550111", None, "main"),
        (None, "+12025550112", Some("whatsapp.extra"), "extra"),
        (Some(on_extra.as_str()), "+12025550113", None, "extra"),
        (Some(on_extra.as_str()), "US.114", Some("whatsapp.main"), "main"),
    ] {
        let mut input = json!({ "text": "Hello.", "to": to });
        via.into_iter().for_each(|via| input["via"] = json!(via));
        rig.speak(thread, input).await?;
        assert_eq!(rig.whatsapp(table)?.received(to).len(), 1, "{to}");
    }
    Ok(())
}

#[tokio::test]
async fn an_address_that_no_channel_takes_is_an_error_that_a_replay_meets_again() -> Result<()> {
    let careful = workflow("careful", async |run: Run, (): ()| {
        let error = run.say("text", "Hello.").to(ANA).await.err().map(|error| error.to_string());
        run.sleep("wait", HOUR).await.map(|()| error)
    });
    let rig = Rig::start(echo().workflow(careful)).await?;
    let run = rig.launch("careful", json!({})).await?;
    rig.advance(2 * HOUR).await?;
    assert_eq!(rig.output(&run).await?, "no channel is configured that could reach \"+12025550101\"");
    assert_eq!(rig.list(&format!("/v1/runs/{run}/operations")).await?[0]["status"], "failed");

    let rig = desk(ANNOUNCED).await?;
    for (input, cause) in [
        (json!({ "text": "Hi.", "to": "555-0101" }), "no channel takes the address"),
        (json!({ "text": "Hi.", "to": ANA, "via": "main" }), "there is no channel `main`"),
        (json!({ "text": "Hi.", "via": "whatsapp.main" }), "has `via` and no `to`"),
        (json!({ "text": " ", "to": ANA }), "is empty"),
    ] {
        let run = rig.run(&rig.speak(None, input).await?).await?;
        assert!(text(&run["error"]["message"]).contains(cause), "{run}");
    }
    assert_eq!(rig.list("/v1/threads").await?.len(), 0);
    Ok(())
}

#[tokio::test]
async fn the_route_sends_once_for_one_key() -> Result<()> {
    let rig = desk(ANNOUNCED).await?;
    let template = json!({ "name": "visit", "parameters": { "2": "nine", "1": "Monday" } });
    let request = |message: &str| {
        let body = json!({ "to": ANA, "message": message, "template": template, "deadline": "2040-01-11T00:00:00Z" });
        rig.post(ROUTE).header("idempotency-key", "k").json(&body)
    };
    let answers = futures_util::future::try_join_all((0..6).map(|_| send(request("Hello.")))).await?;

    assert!(answers.iter().all(|answer| answer.0 == 202 && *answer == answers[0]), "{answers:?}");
    assert_eq!(refusal(request("Other.")).await?, "422 idempotency_key_reused");
    rig.advance(DAY).await?;
    assert_eq!(rig.seen(ANA).await?, ["<visit: Monday, nine>"]);
    assert_eq!(rig.deliveries(text(&answers[0].1["thread_id"])).await?, ["failed expired"]);
    Ok(())
}

#[tokio::test]
async fn many_who_write_to_many_at_once_lose_nothing() -> Result<()> {
    let rig = desk(&format!("{ANNOUNCED}\nsends_per_second = 1000")).await?;
    let people: Vec<_> = (10..18).map(|number| format!("+120255501{number}")).collect();
    let converse = async |person: &String| -> Result<()> {
        let reach_out = async {
            for number in 0..4 {
                let body = json!({ "to": person, "message": format!("Note {number}") });
                assert_eq!(send(rig.post(ROUTE).json(&body)).await?.0, 202);
            }
            Ok(())
        };
        tokio::try_join!(reach_out, rig.meta().write(person, "hi")).map(drop)
    };
    futures_util::future::try_join_all(people.iter().map(converse)).await?;

    for person in &people {
        let mut seen = rig.seen(person).await?;
        assert!(seen.contains(&"re: hi".into()), "{seen:?}");
        seen.retain(|line| line.starts_with("Note"));
        assert_eq!(seen, ["Note 0", "Note 1", "Note 2", "Note 3"]);
    }
    assert_eq!((rig.list("/v1/threads").await?.len(), rig.notices().await?.len()), (8, 0));
    Ok(())
}

#[tokio::test]
async fn bad_input_and_callers_without_a_key_store_nothing() -> Result<()> {
    let rig = desk(ANNOUNCED).await?;
    let good = json!({ "to": ANA, "message": "Hello." });
    for (field, value) in [
        ("to", json!("2025550101")),
        ("to", json!("+1202555\u{0}0101")),
        ("to", json!(12_025_550_101_u64)),
        ("message", json!(" \n")),
        ("message", json!(null)),
        ("deadline", json!("tomorrow")),
        ("template", json!({ "name": "" })),
        ("template", json!({ "name": "hello", "parameters": { "name": " " } })),
        ("template", json!({ "name": "hello", "parameters": { "name": "x".repeat(1025) } })),
        ("text", json!("Hello.")),
    ] {
        let mut body = good.clone();
        body[field] = value;
        assert_eq!(refusal(rig.post(ROUTE).json(&body)).await?, "400 invalid_request", "{body}");
    }
    let huge = json!({ "to": ANA, "message": "x".repeat(1_000_001) });
    assert!(refusal(rig.post(ROUTE).json(&huge)).await?.starts_with("413"));
    assert_eq!(refusal(rig.post("/v1/channels/main/messages").json(&good)).await?, "404 channel_not_found");
    for (method, path) in [
        (Method::POST, ROUTE),
        (Method::GET, "/v1/channels"),
        (Method::GET, "/v1/users/u"),
        (Method::GET, "/v1/files/f"),
    ] {
        assert_eq!(refusal(rig.keyless(method, path).json(&good)).await?, "401 unauthorized", "{path}");
    }
    assert_eq!(rig.list("/v1/threads").await?.len(), 0);
    assert_eq!(column(&rig.list("/v1/channels").await?, "id"), json!(["whatsapp.main"]));
    Ok(())
}
