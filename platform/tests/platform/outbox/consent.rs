//! Nothing goes to somebody who has opted out of it.

use super::*;

#[tokio::test]
async fn a_stop_ends_what_was_held_and_all_but_its_confirmation_until_a_start() -> Result<()> {
    let rig = desk(ANNOUNCED).await?;
    let thread = rig.write_to(ANA, "Held.").await?;
    rig.meta().write(ANA, "Stop").await?;
    rig.advance(2 * DAY).await?;
    rig.write_to(ANA, "Not even a template.").await?;
    rig.meta().write(ANA, "START").await?;
    rig.write_to(ANA, "Welcome back.").await?;

    let farewell = "You will get no more messages from us. Send START to get them again.";
    assert_eq!(
        rig.seen(ANA).await?,
        ["<news>", farewell, "You will get our messages again.", "Welcome back."]
    );
    assert_eq!(rig.deliveries(&thread).await?[..3], ["failed opted_out", "delivered", "failed opted_out"]);
    Ok(())
}

#[tokio::test]
async fn an_opt_out_of_marketing_blocks_only_marketing_until_it_is_taken_back() -> Result<()> {
    for mishap in [None, Some(Mishap::Refused(131_050)), Some(Mishap::Failed(131_050))] {
        let rig = desk("").await?;
        let thread = rig.greet(ANA).await?;
        let offer = async || rig.speak(Some(&thread), json!({ "text": "Offer!", "marketing": true })).await;
        let prefer = async |value: &str| {
            let (category, timestamp) = ("marketing_messages", seconds(rig.now())?);
            let item =
                json!({ "wa_id": ANA[1..], "category": category, "value": value, "timestamp": timestamp });
            rig.meta().post(rig.meta().envelope(json!({ "user_preferences": [item] })).as_bytes()).await
        };
        match mishap {
            Some(mishap) => rig.spoil(ANA, &[mishap]),
            None => assert_eq!(prefer("stop").await?, 200),
        }
        offer().await?;
        offer().await?;
        rig.write_to(ANA, "Your visit.").await?;
        rig.advance(MINUTE).await?;
        prefer("resume").await?;
        offer().await?;

        assert_eq!(rig.seen(ANA).await?[1..], ["Your visit.", "Offer!"]);
        assert_eq!(rig.deliveries(&thread).await?[1..3], ["failed marketing_opted_out"; 2]);
        assert_eq!(rig.notices().await?[0], "info: The user has opted out of marketing on whatsapp.main.");
    }
    Ok(())
}
