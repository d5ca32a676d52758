//! One person stays one user, and two people never become one.

use std::collections::HashSet;

use super::*;

const OLD: &str = "12025550101 US.1";
const NEW: &str = "12025550102 US.2";

/// Answers with the keys of the user's memory. `keep x` adds one.
fn remembering() -> App {
    let keep = workflow("keep", async |run: Run, key: String| {
        run.step("keep", async move |step| {
            if key == "slowly" {
                step.resource::<Probe>()?.hold("keep").await;
            }
            step.user().set(&key, &true).await
        })
        .await
    });
    App::new().workflow(keep.clone()).agent(chat_agent("desk", async move |turn: Turn| {
        if let Some(key) = turn.input().text().strip_prefix("keep ") {
            turn.start("keep", keep, key.to_owned()).await?;
            return Ok(Reply::new("Kept."));
        }
        let keys: Vec<_> = turn.user().list::<bool>("").await?.into_iter().map(|(key, _)| key).collect();
        Ok(Reply::new(format!("I know: {}.", keys.join(", "))))
    }))
}

impl Line {
    /// What the agent knows of `sender`, as it arrives on the phone `at`.
    async fn knows(&self, sender: &str, at: &str) -> Result<Option<String>> {
        let before = self.phone(at).len();
        self.write(sender, "What do you know?").await?;
        Ok(self.phone(at).get(before).map(|reply| reply.replace("I know: ", "").replace('.', "")))
    }

    async fn count_users(&self) -> Result<usize> {
        Ok(self.threads("user_id").await?.into_iter().collect::<HashSet<_>>().len())
    }
}

fn changed_number() -> Value {
    let notice =
        json!({ "type": "user_changed_number", "wa_id": BEN, "user_id": "US.2", "previous_user_id": "US.1" });
    of_type("system", notice)
}

fn changed_id() -> Value {
    of_type(
        "system",
        json!({ "type": "user_changed_user_id", "user_id": "US.2", "previous_user_id": "US.1" }),
    )
}

#[tokio::test]
async fn a_number_may_be_hidden_and_appear_and_go_again() -> Result<()> {
    let line = Line::start(remembering(), "").await?;
    line.write("US.1", "keep a").await?;
    let request = line.meta().received("US.1").remove(0).request;
    assert_eq!((text(&request["recipient"]), request.get("to")), ("US.1", None));

    for (sender, phone) in [(OLD, ANA), (ANA, ANA), ("US.1", "US.1")] {
        assert_eq!(line.knows(sender, phone).await?.as_deref(), Some("a"), "{sender}");
    }
    assert_eq!(line.threads("id").await?.len(), 1);
    assert_eq!(
        line.user(0).await?["addresses"],
        json!([{ "kind": "phone", "address": "+12025550101" }, { "kind": "whatsapp", "address": "US.1" }])
    );
    Ok(())
}

#[tokio::test]
async fn two_users_become_one_with_both_memories_when_a_message_has_both_names() -> Result<()> {
    let line = Line::start(remembering(), "").await?;
    line.write("US.1", "keep a").await?;
    line.write(ANA, "keep b").await?;
    assert_eq!(line.count_users().await?, 2);

    assert_eq!(line.knows(OLD, ANA).await?.as_deref(), Some("a, b"));

    assert_eq!(line.count_users().await?, 1);
    assert_eq!(line.user(0).await?["channels"].as_array().map(Vec::len), Some(1));
    Ok(())
}

#[tokio::test]
async fn what_a_step_remembers_while_its_user_is_merged_is_not_lost() -> Result<()> {
    let line = Line::start(remembering(), "").await?;
    line.receive(OLD, 30, words("keep a")).await?;
    line.deliver(json!({ "messages": [line.item(NEW, 10, words("keep slowly"))] })).await?;
    line.probe.reached("keep", 1).await;

    line.deliver(json!({ "messages": [line.item(ANA, 20, changed_number())] })).await?;
    line.probe.release("keep");
    line.settle().await?;

    assert_eq!(line.knows(NEW, BEN).await?.as_deref(), Some("a, slowly"));
    Ok(())
}

#[tokio::test]
async fn a_reply_that_is_on_its_way_while_its_contact_is_merged_goes_once_and_holds_up_no_other() -> Result<()>
{
    let line = Line::start(remembering(), "").await?;
    line.receive(OLD, 30, words("keep a")).await?;
    line.meta().spoil_next(BEN, deskbell_platform::testing::Mishap::AnswerWaits);
    line.deliver(json!({ "messages": [line.item(NEW, 10, words("keep b"))] })).await?;
    until(&line, || !line.phone(BEN).is_empty()).await?;

    line.deliver(json!({ "messages": [line.item(ANA, 20, changed_number())] })).await?;
    // The send has lost its claim, and now waits for a status that will never come.
    line.settle().await?;
    line.meta().let_answer_go();
    line.write(NEW, "What do you know?").await?;
    until(&line, || line.phone(BEN).len() >= 2).await?;

    assert_eq!(line.phone(BEN), ["Kept.", "I know: a, b."]);
    Ok(())
}

#[tokio::test]
async fn a_notice_of_change_is_followed_before_or_after_the_first_new_message() -> Result<()> {
    let without_previous = of_type("system", json!({ "type": "user_changed_user_id", "user_id": "US.2" }));
    for (old, notices, new) in [
        (OLD, vec![(ANA, changed_number())], NEW),
        (ANA, vec![(ANA, of_type("system", json!({ "type": "user_changed_number", "wa_id": BEN })))], BEN),
        ("US.1", vec![("", changed_id())], "US.2"),
        (OLD, vec![(ANA, changed_id())], "12025550101 US.2"),
        (OLD, vec![(ANA, changed_number()), (ANA, changed_id())], NEW),
        (OLD, vec![(ANA, changed_id()), (ANA, changed_number())], NEW),
        (ANA, vec![(ANA, without_previous)], "US.2"),
    ] {
        for is_late in [false, true] {
            let (line, case) = (Line::start(remembering(), "").await?, format!("{old} to {new}, {is_late}"));
            let phone = new.split(' ').next().unwrap_or_default();
            line.receive(old, 30, words("keep a")).await?;
            if is_late {
                line.receive(new, 10, words("keep b")).await?;
            }
            for (from, notice) in &notices {
                line.receive(from, 20, notice.clone()).await?;
            }
            if !phone.contains('.') {
                assert_eq!(line.user(0).await?["channels"][0]["address"], format!("+{phone}"), "{case}");
            }
            let known = if is_late { "a, b" } else { "a" };
            assert_eq!(line.knows(new, phone).await?.as_deref(), Some(known), "{case}");
            if old.contains('.') {
                // Written before the change, and delivered after it.
                line.receive(old, 25, words("keep c")).await?;
                assert_eq!(line.phone(phone).pop().as_deref(), Some("Kept."), "{case}");
            }
            assert_eq!((line.count_users().await?, line.notices().await?), (1, vec![]), "{case}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn nothing_that_is_delivered_late_leads_back_to_the_old_number() -> Result<()> {
    let line = Line::start(remembering(), "").await?;
    line.receive(OLD, 30, words("keep a")).await?;
    line.receive(NEW, 10, words("keep b")).await?;

    line.receive(ANA, 20, changed_id()).await?;
    line.receive("12025550101 US.2", 15, words("What do you know?")).await?;

    assert_eq!(line.phone(BEN), ["Kept.", "I know: a, b."]);
    assert_eq!(line.knows(ANA, ANA).await?.as_deref(), Some(""));
    Ok(())
}

#[tokio::test]
async fn an_opt_out_follows_its_person_and_does_not_stay_with_their_old_number() -> Result<()> {
    for has_notice in [true, false] {
        let line = Line::start(remembering(), "").await?;
        line.receive(ANA, 40, words("STOP")).await?;
        line.receive(OLD, 30, words("Hello")).await?;
        match has_notice {
            true => line.receive(ANA, 20, changed_number()).await?,
            false => line.receive("12025550102 US.1", 20, words("Hello")).await?,
        }

        assert_eq!(line.knows(BEN, BEN).await?, None, "{has_notice}");
        assert_eq!(line.knows("12025550101 US.3", ANA).await?.as_deref(), Some(""), "{has_notice}");
    }
    Ok(())
}

#[tokio::test]
async fn a_recycled_number_starts_an_empty_user_who_gets_nothing_of_the_last() -> Result<()> {
    let remind = workflow("remind", async |run: Run, (): ()| {
        run.sleep("wait", HOUR).await?;
        run.say("remind", "Your result is in.").await
    });
    let line = Line::start(remembering().workflow(remind), "").await?;
    line.receive(OLD, 30, with(words("keep a"), "id", "wamid.old")).await?;
    line.launch("remind", json!({ "thread_id": line.threads("id").await?[0] })).await?;

    assert_eq!(line.knows("12025550101 US.2", ANA).await?.as_deref(), Some(""));
    line.receive(OLD, 20, words("What do you know?")).await?;
    line.advance(2 * HOUR).await?;

    assert_eq!(line.phone(ANA), ["Kept.", "I know: ."]);
    assert_eq!(line.phone("US.1"), ["I know: a.", "Your result is in."]);
    assert_eq!(line.knows(ANA, ANA).await?.as_deref(), Some(""));
    assert_eq!(line.user(0).await?["addresses"], json!([{ "kind": "whatsapp", "address": "US.1" }]));
    assert_eq!(line.user(1).await?["channels"][0]["address"], "+12025550101");
    Ok(())
}

#[tokio::test]
async fn each_form_of_a_number_is_one_user_and_is_answered_as_it_came() -> Result<()> {
    let line = Line::start(remembering(), "").await?;
    for (first, second, known) in [
        ("5531985550124", "553185550124", "a"),
        ("5215555500124", "525555500124", "a"),
        ("541155550124", "5491155550124", "a"),
        // A mobile and a landline.
        ("5531935550124", "553135550124", ""),
    ] {
        line.write(first, "keep a").await?;
        assert_eq!(line.knows(second, second).await?.as_deref(), Some(known), "{second}");
    }
    assert_eq!(line.threads("id").await?.len(), 5);
    Ok(())
}

#[tokio::test]
async fn first_messages_at_once_make_one_user_and_one_thread() -> Result<()> {
    let line = Line::start(echo(), &table("second", 2)).await?;
    let second = line.whatsapp("second")?;
    for person in 1..=8 {
        let (number, id) = (format!("1202555020{person}"), format!("US.{person}"));
        let both = format!("{number} {id}");
        let items = [&both, &both, &both, &both].map(|sender| line.item(sender, 0, words("Hello")));
        let elsewhere = second.envelope(json!({ "messages": [line.item(&both, 0, words("Hello"))] }));
        let writes = items.iter().map(|item| line.deliver(json!({ "messages": [item] })));
        tokio::try_join!(futures_util::future::try_join_all(writes), second.post(elsewhere.as_bytes()))?;

        assert_eq!(line.notices().await?, [""; 0]);
        assert_eq!((line.count_users().await?, line.threads("id").await?.len()), (person, 2 * person));
        assert_eq!((line.phone(&number).len(), second.received(&number).len()), (4, 1));
    }
    Ok(())
}

#[tokio::test]
async fn the_chat_route_can_neither_name_a_channels_user_nor_write_in_their_thread() -> Result<()> {
    let line = Line::start(remembering(), "").await?;
    line.write(OLD, "keep a").await?;
    let (thread, user) = (line.threads("id").await?.remove(0), line.threads("user_id").await?.remove(0));

    assert_eq!(refusal(line.message(&thread, "Hello")).await?, "409 wrong_channel");
    for name in [ANA, "+12025550101", "phone:+12025550101", "US.1", &user] {
        let request = json!({ "user": name, "message": "Hello" });
        assert_eq!(ok(line.chat_request(request.clone())).await?["reply"]["content"], "I know: .");
        assert_eq!(
            refusal(line.chat_request(with(request, "thread_id", &*thread))).await?,
            "404 thread_not_found"
        );
    }
    assert_eq!(line.transcript(&thread).await?.len(), 2);
    assert_eq!(refusal(line.get("/v1/users/+12025550101")).await?, "404 user_not_found");
    Ok(())
}
