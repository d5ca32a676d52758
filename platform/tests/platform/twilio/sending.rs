//! What goes out by Twilio, and what its statuses and errors lead to.

use super::*;

#[tokio::test]
async fn each_kind_of_sender_is_named_as_twilio_wants_it() -> Result<()> {
    for (from, field, value) in [
        ("+1 (202) 555-0100", "From", "+12025550100"),
        ("55501", "From", "55501"),
        ("MG1", "MessagingServiceSid", "MG1"),
    ] {
        let desk = Exchange::with(echo(), |config| config.replacen("+12025550100", from, 1)).await?;
        desk.write(ANA, "Hello").await?;
        assert_eq!(desk.sends(ANA)[0][field], value);
    }
    Ok(())
}

#[tokio::test]
async fn a_reply_is_formatted_for_its_channel_and_split_to_fit() -> Result<()> {
    let desk = Exchange::start(echo(), "").await?;
    for (address, formatted) in [(ANA, "re: Bold & more"), (ANA_ON_WHATSAPP, "re: *Bold* & more")] {
        desk.write(address, "**Bold** & more").await?;
        desk.write(address, &"🙂".repeat(1000)).await?;
        desk.write(address, &"a".repeat(1596)).await?;

        let sent = desk.sent(address);
        assert_eq!((sent.len(), &*sent[0], sent[3].len()), (4, formatted, 1600));
        assert_eq!(sent[1..3].concat().matches('🙂').count(), 1000);
    }
    assert_eq!(desk.twilio.account().refused, [0_u32; 0]);
    Ok(())
}

#[tokio::test]
async fn a_file_goes_as_an_address_that_needs_no_key() -> Result<()> {
    let reply = async |_: Turn| Ok(Reply::new("Here.").attach(File::new("a.png", "image/png", "bytes")));
    let desk = Exchange::start(App::new().agent(chat_agent("desk", reply)), "").await?;
    desk.write(ANA, "A map, please").await?;

    let url = desk.sends(ANA)[0]["MediaUrl"].clone();
    let file = desk.keyless(reqwest::Method::GET, url.strip_prefix(PUBLIC_URL).ok_or("it is not public")?);
    assert_eq!(file.send().await?.text().await?, "bytes");
    assert_eq!(desk.sent(ANA), ["Here."]);
    Ok(())
}

#[tokio::test]
async fn a_status_only_moves_forward_before_or_after_the_answer_to_its_send() -> Result<()> {
    let desk = Exchange::start(echo(), "").await?;
    let cases = [
        (vec![("sent", ""), ("queued", ""), ("sending", "")], "sent"),
        (vec![("delivered", ""), ("sent", ""), ("delivered", "")], "delivered"),
        (vec![("read", ""), ("delivered", ""), ("queued", "")], "read"),
        (vec![("undelivered", "30006"), ("sent", ""), ("undelivered", "30006")], "failed"),
        (vec![("failed", "")], "failed"),
        (vec![("delivered", ""), ("failed", "30007")], "delivered"),
    ];
    for (index, (statuses, end)) in cases.iter().enumerate() {
        for early in [0, 1, statuses.len()] {
            let before = desk.sends(ANA).len();
            desk.twilio.account().fates.push_back(Fate::Early(statuses[..early].to_vec()));
            let thread = desk.write_first("twilio.sms", ANA, json!({})).await?;
            let send = desk.sends(ANA).remove(before);
            for (status, code) in &statuses[early..] {
                desk.twilio.report(&send, status, code).await?;
            }
            assert_eq!(desk.delivery(&thread).await?, *end, "case {index}, {early} early");
            assert_eq!(desk.sends(ANA).len(), before + 1);
        }
    }
    assert_eq!(desk.notices().await?.len(), 6);
    Ok(())
}

#[tokio::test]
async fn an_error_is_tried_again_only_if_it_may_pass() -> Result<()> {
    let desk = Exchange::start(echo(), "").await?;
    let late = |code| Fate::Early(vec![("undelivered", code)]);
    let cases = [
        (Fate::Refused(429, 20_429), None),
        (Fate::Refused(400, 63_018), None),
        (Fate::Refused(500, 20_500), None),
        (late("30001"), None),
        (late("30003"), None),
        (Fate::Refused(400, 21_211), Some("21211")),
        (Fate::Refused(400, 21_408), Some("21408")),
        (Fate::Refused(400, 21_610), Some("21610")),
        (late("30006"), Some("landline")),
        (late("30007"), Some("filtered")),
        (late("30034"), Some("10DLC")),
    ];
    for (index, (fate, cause)) in cases.into_iter().enumerate() {
        desk.twilio.account().fates.push_back(fate);
        let thread = desk.write_first("twilio.sms", &format!("+12025550{}", 200 + index), json!({})).await?;
        desk.advance(HOUR).await?;

        assert_eq!(desk.delivery(&thread).await?, if cause.is_some() { "failed" } else { "sent" }, "{index}");
        let notice = desk.notices().await?.pop();
        assert_eq!(notice.is_some(), cause.is_some(), "{notice:?}");
        assert!(notice.iter().zip(cause).all(|(notice, cause)| notice.contains(cause)), "{notice:?}");
        let opted_out = &desk.user_of(&thread).await?["channels"][0]["opted_out"];
        assert_eq!(*opted_out == json!(["all"]), cause == Some("21610"));
    }
    Ok(())
}

#[tokio::test]
async fn refused_credentials_are_urgent_and_are_not_shown() -> Result<()> {
    let desk = Exchange::with(echo(), |config| config.replace(TOKEN, "wrong-token")).await?;
    let thread = desk.write_first("twilio.sms", ANA, json!({})).await?;

    assert_eq!(desk.delivery(&thread).await?, "failed");
    assert_eq!(
        desk.notices().await?,
        [
            "urgent: A message on twilio.sms was not delivered: Twilio's error 20003: `account_sid` and `auth_token` are refused."
        ]
    );
    Ok(())
}

#[tokio::test]
async fn choices_are_numbered_so_that_nobody_is_asked_to_type_cancel() -> Result<()> {
    let desk = Exchange::start(echo(), "").await?;
    desk.write(ANA_ON_WHATSAPP, "Hello").await?;
    for (channel, address) in [("twilio.sms", ANA), ("twilio.chat", ANA_ON_WHATSAPP)] {
        let run = desk.launch("asking", json!({ "input": channel })).await?;
        desk.settle().await?;
        let question = "Will you come?\n\n1. Confirm\n2. Cancel\n\nPlease reply with a number.";
        assert_eq!(desk.sent(address).pop().as_deref(), Some(question));

        desk.write(address, "2").await?;
        assert_eq!(desk.run(&run).await?["output"], "Cancel");
    }
    Ok(())
}

#[tokio::test]
async fn a_word_among_choices_that_are_numbers_gets_a_number_too() -> Result<()> {
    let hour = workflow("hour", async |run: Run, (): ()| {
        run.ask("ask", "When?", DAY).choices(["9", "10", "Cancel"]).to(ANA).via("twilio.sms").await
    });
    let desk = Exchange::start(echo().workflow(hour), "").await?;
    for (typed, answer) in [("1", "Cancel"), ("10", "10")] {
        let run = desk.launch("hour", json!({})).await?;
        desk.settle().await?;
        let question = "When?\n\n- 9\n- 10\n1. Cancel\n\nPlease reply with a number.";
        assert_eq!(desk.sent(ANA).pop().as_deref(), Some(question));

        desk.write(ANA, typed).await?;
        assert_eq!(desk.run(&run).await?["output"], answer);
    }
    Ok(())
}

#[tokio::test]
async fn outside_the_window_a_template_announces_what_is_held_until_the_person_answers() -> Result<()> {
    let desk = Exchange::start(echo(), "template = 'HX1'").await?;
    let own = json!({ "template": { "name": "HX2", "parameters": { "1": "Monday\nat nine" } } });
    for (body, template, variables) in [(json!({}), "HX1", "{}"), (own, "HX2", r#"{"1":"Monday at nine"}"#)] {
        desk.write(ANA_ON_WHATSAPP, "Hello").await?;
        desk.advance(DAY).await?;
        *desk.twilio.account() = stand_in::Account { desk_url: desk.url()?, ..Default::default() };

        let thread = desk.write_first("twilio.chat", ANA, body).await?;
        assert_eq!(desk.delivery(&thread).await?, "held");
        assert_eq!(desk.sends(ANA_ON_WHATSAPP)[0]["ContentVariables"], variables);
        desk.receive(ANA_ON_WHATSAPP, &[("Body", "Show me"), ("ButtonText", "Show me")]).await?;

        assert_eq!(desk.sent(ANA_ON_WHATSAPP), [template, "News", "re: Show me"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_window_that_twilio_finds_closed_leads_to_the_template_too() -> Result<()> {
    let desk = Exchange::start(echo(), "template = 'HX1'").await?;
    desk.write(ANA_ON_WHATSAPP, "Hello").await?;
    desk.advance(HOUR).await?;
    desk.twilio.account().windows.clear();

    let thread = desk.write_first("twilio.chat", ANA, json!({})).await?;
    desk.advance(HOUR).await?;
    assert_eq!(desk.delivery(&thread).await?, "held");
    desk.write(ANA_ON_WHATSAPP, "Yes?").await?;

    assert_eq!(desk.sent(ANA_ON_WHATSAPP), ["re: Hello", "News", "HX1", "News", "re: Yes?"]);
    Ok(())
}
