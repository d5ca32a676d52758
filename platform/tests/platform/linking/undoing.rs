//! Links that an app makes, and undoing links.

use reqwest::Method;

use super::*;

async fn linked() -> Result<Rig> {
    let rig = desk().await?;
    rig.ask("web", &code_by_phone(&rig).await?).await?;
    assert_eq!(by_phone(&rig, "recall").await?, "asthma");
    Ok(rig)
}

fn unlink(rig: &Rig, user: &str, address: &str) -> RequestBuilder {
    rig.keyless(Method::DELETE, &format!("/v1/users/{user}/addresses/{address}")).bearer_auth(rig.api_key())
}

#[tokio::test]
async fn an_unlinked_number_starts_empty_also_by_the_providers_id() -> Result<()> {
    for by in ["turn", "number", "id"] {
        let rig = linked().await?;
        let with_id = |body| json!({ "from_user_id": "US.1", "type": "text", "text": { "body": body } });
        rig.whatsapp("main")?.post_message(ANA, with_id("Something private.")).await?;
        assert_has(&by_phone(&rig, &format!("unlink {ANA}")).await?, "can only be unlinked from another");
        let user = ok(rig.get(&format!("/v1/users/{}", user_of(&rig, "web").await?))).await?;
        let id = user["addresses"].as_array().into_iter().flatten().find(|own| own["address"] == "US.1");
        let by_id = format!("{}/US.1", text(&id.ok_or("the id is not theirs")?["kind"]));
        match by {
            "turn" => assert_eq!(rig.ask("web", &format!("unlink {ANA}")).await?, "Done."),
            "number" => drop(ok(unlink(&rig, text(&user["id"]), "phone/+1-202-555-0101")).await?),
            _ => drop(ok(unlink(&rig, text(&user["id"]), &by_id)).await?),
        }

        assert_eq!(addresses(&rig).await?, json!([]), "{by}");
        rig.whatsapp("main")?.post_message(ANA, with_id("Who am I?")).await?;
        assert_eq!(by_phone(&rig, "recall").await?, "Nothing.");
        assert!(!rig.last_request().to_string().contains("private"));
        assert_eq!(rig.ask("web", "recall").await?, "asthma");
        assert_has(&rig.ask("web", &format!("unlink {ANA}")).await?, "not linked");
    }
    Ok(())
}

#[tokio::test]
async fn what_was_held_for_an_unlinked_number_never_arrives() -> Result<()> {
    let rig = linked().await?;
    rig.advance(2 * DAY).await?;
    let thread = rig.thread_ids("").await?.remove(1);
    rig.launch("asking", json!({ "thread_id": thread, "input": null })).await?;
    let message = json!({ "to": ANA, "message": "Your results." });
    assert_eq!(send(rig.post("/v1/channels/whatsapp.main/messages").json(&message)).await?.0, 202);
    let before = on_phone(&rig).await?.len();
    rig.ask("web", &format!("unlink {ANA}")).await?;
    by_phone(&rig, "recall").await?;
    assert_eq!(on_phone(&rig).await?[before..], ["Nothing."]);
    Ok(())
}

#[tokio::test]
async fn an_opt_out_outlives_the_link() -> Result<()> {
    let rig = linked().await?;
    let confirmation = by_phone(&rig, "STOP").await?;
    rig.ask("web", &format!("unlink {ANA}")).await?;
    assert_eq!(by_phone(&rig, "recall").await?, confirmation);
    Ok(())
}

#[tokio::test]
async fn an_app_links_and_unlinks_its_own_id() -> Result<()> {
    let rig = linked().await?;
    let user = user_of(&rig, "web").await?;
    let link = |body: Value| rig.post(&format!("/v1/users/{user}/addresses")).json(&body);
    ok(link(json!({ "kind": "app", "address": ANA }))).await?;
    assert_eq!(rig.chat_as("desk", "second", ANA, "recall").await?, "asthma");

    let left = ok(unlink(&rig, &user, &format!("app/{ANA}"))).await?;
    assert_eq!(left["addresses"], json!([{ "kind": "phone", "address": ANA }]));
    assert_eq!(rig.chat_as("desk", "third", ANA, "recall").await?, "Nothing.");
    assert_eq!(refusal(unlink(&rig, &user, &format!("app/{ANA}"))).await?, "404 address_not_found");
    assert_eq!(refusal(unlink(&rig, "nobody", "app/ana")).await?, "404 user_not_found");
    for body in [json!({ "kind": "app", "address": " " }), json!({ "kind": "email", "address": ANA })] {
        assert_eq!(refusal(link(body)).await?, "400 invalid_request");
    }
    Ok(())
}
