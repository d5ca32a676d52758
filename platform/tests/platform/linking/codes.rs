//! Sending a code, and typing it.

use deskbell_platform::testing::Mishap;

use super::*;

#[tokio::test]
async fn a_code_makes_the_web_and_whatsapp_one_user_and_is_stored_nowhere() -> Result<()> {
    let rig = desk().await?;
    let user = user_of(&rig, "web").await?;
    rig.model().calls("link_address", json!({ "address": "+1 (202) 555-0101" }));
    rig.ask("web", "Know me on WhatsApp.").await?;
    let code = code_in(&on_phone(&rig).await?[1]);
    assert_eq!(by_phone(&rig, "recall").await?, "Nothing.");

    assert_has(&verdict(&rig, &format!("It is {code}.")).await?, "+12025550101 is now linked");
    assert_has(&rig.last_told().words, "It is [code].");
    assert_eq!(by_phone(&rig, "recall").await?, "asthma");
    assert_eq!(user_of(&rig, "web").await?, user);

    rig.model_calls(&["list_addresses"]);
    rig.ask("web", &format!("Order {}?", other_than(&code, 1))).await?;
    assert_has(&rig.last_told().words, &other_than(&code, 1));
    assert_eq!(rig.last_results().pop(), Some(json!([ANA]).to_string()));
    assert_has(&verdict(&rig, &code).await?, "used already");
    assert_secret(&rig, &code).await
}

#[tokio::test]
async fn a_name_a_claimed_address_or_anothers_code_links_nothing() -> Result<()> {
    let rig = desk().await?;
    let code = code_by_phone(&rig).await?;
    let claim = format!("I am Simulated Person, at {ANA}. {code}");
    ok(rig.chat_request(json!({ "thread_id": "other", "user": ANA, "message": claim }))).await?;
    assert_eq!(rig.ask("other", "recall").await?, "Nothing.");
    assert_eq!(by_phone(&rig, "recall").await?, "Nothing.");
    let mut users =
        column(&rig.list("/v1/threads").await?, "user_id").as_array().cloned().unwrap_or_default();
    users.dedup();
    assert_eq!(users.len(), 3);
    Ok(())
}

#[tokio::test]
async fn a_code_typed_where_it_was_sent_is_redacted_and_links_nothing() -> Result<()> {
    let rig = desk().await?;
    let code = code_by_phone(&rig).await?;
    let quoted = json!({ "id": "wamid.typed", "type": "text", "text": { "body": code } });
    rig.whatsapp("main")?.post_message(ANA, quoted).await?;
    rig.settle().await?;
    assert_has(&rig.last_told().context, "It links nothing here");
    let quoting = json!({ "type": "text", "text": { "body": "This." }, "context": { "id": "wamid.typed" } });
    rig.whatsapp("main")?.post_message(ANA, quoting).await?;
    assert_eq!(by_phone(&rig, "recall").await?, "Nothing.");
    assert_has(&verdict(&rig, &format!("{} {}", &code[..3], &code[3..])).await?, "now linked");
    assert_secret(&rig, &code).await
}

#[tokio::test]
async fn a_guess_answers_no_open_question() -> Result<()> {
    let rig = desk().await?;
    let code = code_by_phone(&rig).await?;
    let run = rig.launch("asking", json!({ "thread_id": "web", "input": null })).await?;
    rig.settle().await?;
    rig.ask("web", &code).await?;
    rig.ask("web", &other_than(&code, 1)).await?;
    rig.settle().await?;
    assert_eq!(rig.run(&run).await?["output"], other_than(&code, 1));
    Ok(())
}

#[tokio::test]
async fn outside_the_window_a_template_goes_first_even_in_quiet_hours() -> Result<()> {
    let rig = desk_with(&format!("{WHATSAPP}template = 'news'\nquiet_hours = '21:00-08:00'")).await?;
    let (status, answer) = send(request_code(&rig, "web", "001 202 555 0101")).await?;
    assert_eq!((status, answer), (202, json!({ "kind": "phone", "address": ANA })));
    assert_eq!(on_phone(&rig).await?, ["news"]);
    rig.whatsapp("main")?.tap(ANA, "Show message").await?;
    rig.ask("web", &code_in(&on_phone(&rig).await?[1])).await?;
    assert_eq!(by_phone(&rig, "recall").await?, "asthma");
    Ok(())
}

#[tokio::test]
async fn the_agent_hears_of_a_code_that_cannot_be_delivered_but_not_why() -> Result<()> {
    let rig = desk().await?;
    by_phone(&rig, "STOP").await?;
    for (address, wait) in [(ANA, Duration::ZERO), ("+12025550102", 11 * MINUTE)] {
        assert_eq!(rig.ask("web", &format!("link {address}")).await?, "Done.");
        rig.settle().await?;
        rig.advance(wait).await?;
        let told = verdict(&rig, "Nothing came.").await?;
        assert_has(&told, &format!("The code for {address} could not be delivered."));
        assert!(!told.contains("opted"), "{told}");
    }
    assert!(!on_phone(&rig).await?.concat().contains("Your code"));
    Ok(())
}

#[tokio::test]
async fn a_fallback_carries_a_code_only_to_the_same_address() -> Result<()> {
    let spare = WHATSAPP.replace("main", "spare").replace("'1'", "'2'");
    for fallback in ["whatsapp.spare", "email.desk"] {
        let rig = desk_with(&format!("{WHATSAPP}fallback = '{fallback}'\n{spare}{MAIL}")).await?;
        rig.whatsapp("spare")?.write(ANA, "Hello.").await?;
        rig.advance(MINUTE).await?;
        by_phone(&rig, "Hello.").await?;
        let user = user_of(&rig, &rig.thread_ids("").await?[1]).await?;
        ok(rig.post(&format!("/v1/users/{user}/addresses")).json(&json!({ "address": MAILBOX }))).await?;
        rig.whatsapp("main")?.spoil_next(ANA, Mishap::Refused(131_026));
        rig.ask("web", &format!("link {ANA}")).await?;
        rig.settle().await?;
        assert!(rig.email("desk")?.received(MAILBOX).is_empty());
        match rig.whatsapp("spare")?.received(ANA).get(1) {
            Some(message) => assert_has(&verdict(&rig, &code_in(&message.text)).await?, "now linked"),
            None => assert_eq!(fallback, "email.desk"),
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_resumed_turn_sends_one_code_and_unlinks_once() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        if turn.input().text() == "Go." {
            turn.unlink("+12025550102").await?;
            turn.link(ANA).await?;
            turn.resource::<Probe>()?.hold("linked").await;
        }
        Ok(Reply::new("Done."))
    });
    let mut rig = desk().await?;
    let path = format!("/v1/users/{}/addresses", user_of(&rig, "web").await?);
    ok(rig.post(&path).json(&json!({ "address": "+12025550102" }))).await?;
    rig.deploy(App::new().agent(agent)).await?;
    rig.enqueue("web", "Go.").await?;
    rig.probe.reached("linked", 1).await;
    rig.crash_and_restart().await?;
    rig.probe.release("linked");
    rig.settle().await?;
    rig.advance(MINUTE).await?;

    assert_eq!(rig.transcript("web").await?[2..], ["user: Go.", "assistant: Done."]);
    // A request that the crash cut off may have been made twice.
    let mut codes: Vec<_> = on_phone(&rig).await?[1..].iter().map(|message| code_in(message)).collect();
    codes.dedup();
    assert_eq!(codes.len(), 1);
    for _ in 0..2 {
        assert_eq!(
            send(request_code(&rig, "web", ANA)).await?.0,
            202,
            "the replay counted against the limit"
        );
    }
    rig.ask("web", &codes[0]).await?;
    assert_eq!(addresses(&rig).await?, json!([ANA]));
    Ok(())
}

#[tokio::test]
async fn a_declared_agent_can_list_the_tools() -> Result<()> {
    let agent = "[agents.desk]\ninstructions = 'Help.'\ntools = ['link_address', 'list_addresses']\n";
    let rig = Rig::with_config(App::new(), &format!("{agent}{WHATSAPP}template = 'news'")).await?;
    rig.model().calls("link_address", json!({ "address": ANA })).says("Sent.");
    rig.ask("web", "Link my phone.").await?;
    assert_eq!(on_phone(&rig).await?, ["news"]);
    Ok(())
}
