//! What WhatsApp cannot carry goes by SMS.

use deskbell_platform::testing::Mishap;

use super::*;

const WHATSAPP: &str = "whatsapp.main";

/// With Meta's WhatsApp too, which has no template.
async fn start(app: App) -> Result<Exchange> {
    let table = "[whatsapp.main]\nagent = 'desk'\nphone_number_id = '1'\napp_secret = 'app-secret'
verify_token = 'verify-token'\naccess_token = 'access-token'\nfallback = 'twilio.sms'";
    Exchange::start(app, &format!("fallback = 'twilio.sms'\n{table}")).await
}

#[tokio::test]
async fn a_closed_window_with_no_template_leads_to_sms_and_the_answer_reaches_the_question() -> Result<()> {
    for channel in [WHATSAPP, "twilio.chat"] {
        let desk = start(echo()).await?;
        let run = desk.launch("asking", json!({ "input": channel })).await?;
        desk.settle().await?;
        assert!(desk.sent(ANA)[0].contains("1. Confirm\n2. Cancel"), "{:?}", desk.sent(ANA));

        desk.write(ANA, "1").await?;

        assert_eq!(desk.run(&run).await?["output"], "Confirm");
        assert_eq!(desk.sent(ANA)[1..], ["Thank you."]);
        assert_eq!((desk.whatsapp("main")?.requests(), desk.sends(ANA_ON_WHATSAPP)), (vec![], vec![]));
        let threads = desk.list("/v1/threads").await?;
        assert_eq!((threads.len(), &threads[0]["user_id"]), (2, &threads[1]["user_id"]));
        assert_eq!(desk.delivery(text(&threads[0]["id"])).await?, "forwarded");
        assert_eq!(desk.notices().await?, [""; 0]);
    }
    Ok(())
}

#[tokio::test]
async fn what_whatsapp_cannot_deliver_goes_by_sms_once_and_a_waiting_run_learns_how_that_ends() -> Result<()>
{
    let tell = workflow("tell", async |run: Run, (): ()| {
        let delivery = run.say("say", "**News**").to(ANA).via(WHATSAPP).delivered(DAY).await?;
        Ok(matches!(delivery, Delivery::Delivered))
    });
    for (mishap, status) in
        [(Mishap::Refused(131_026), "delivered"), (Mishap::Failed(131_026), "undelivered")]
    {
        let desk = start(echo().workflow(tell.clone())).await?;
        desk.whatsapp("main")?.write(ANA, "Hello").await?;
        desk.settle().await?;
        desk.whatsapp("main")?.spoil_next(ANA, mishap);

        let run = desk.launch("tell", json!({})).await?;
        assert_eq!(desk.run(&run).await?["status"], "parked");
        let send = desk.sends(ANA).remove(0);
        desk.twilio.report(&send, status, "30006").await?;
        desk.advance(HOUR).await?;

        assert_eq!(desk.run(&run).await?["output"], status == "delivered");
        assert_eq!(desk.sent(ANA), ["News"]);
        assert_eq!(desk.notices().await?.len(), usize::from(status != "delivered"));
    }
    Ok(())
}

#[tokio::test]
async fn an_opt_out_on_either_channel_keeps_the_message_from_going_by_sms() -> Result<()> {
    let desk = start(echo()).await?;
    let meta = desk.whatsapp("main")?;
    let [stopped, refusing, stopped_sms] = ["+12025550201", "+12025550202", "+12025550203"];
    meta.write(stopped, "STOP").await?;
    meta.write(refusing, "Hello").await?;
    desk.write(stopped_sms, "STOP").await?;
    meta.spoil_next(refusing, Mishap::Failed(131_050));

    // With the window open, and then closed.
    for _ in 0..2 {
        for (to, marketing) in [(stopped, false), (refusing, true), (stopped_sms, false)] {
            desk.write_first(WHATSAPP, to, json!({ "marketing": marketing })).await?;
        }
        desk.advance(2 * DAY).await?;
    }

    assert_eq!(desk.twilio.account().taken, []);
    let notices = desk.notices().await?;
    assert_eq!(notices.iter().filter(|notice| notice.contains("not delivered")).count(), 6, "{notices:?}");
    Ok(())
}

#[tokio::test]
async fn the_default_channel_is_where_the_person_last_wrote_and_else_whatsapp_if_it_can_begin() -> Result<()>
{
    let tell = workflow("tell", async |run: Run, to: String| run.say("say", "News").to(to).await);
    let table = "[whatsapp.main]\nagent = 'desk'\nphone_number_id = '1'\napp_secret = 'app-secret'
verify_token = 'verify-token'\naccess_token = 'access-token'\n";
    for (keys, stranger) in
        [("template = 'news'", (1, 0)), ("template = 'news'\nfallback = 'twilio.sms'", (1, 0)), ("", (0, 1))]
    {
        let desk = Exchange::start(echo().workflow(tell.clone()), &format!("{table}{keys}")).await?;
        let meta = desk.whatsapp("main")?;
        // How many more go by WhatsApp and by SMS.
        let tell = async |to: &str| -> Result<_> {
            desk.advance(HOUR).await?;
            let before = (meta.received(to).len(), desk.sent(to).len());
            desk.launch("tell", json!({ "input": to })).await?;
            desk.settle().await?;
            Ok((meta.received(to).len() - before.0, desk.sent(to).len() - before.1))
        };
        assert_eq!(tell("+12025550201").await?, stranger, "{keys}");
        desk.write(ANA, "Hello").await?;
        assert_eq!(tell(ANA).await?, (0, 1), "{keys}");
        meta.write(ANA, "Hello").await?;
        assert_eq!(tell(ANA).await?, (1, 0), "{keys}");
        desk.write(ANA, "STOP").await?;
        assert_eq!(tell(ANA).await?, (0, 0), "{keys}");
    }
    Ok(())
}
