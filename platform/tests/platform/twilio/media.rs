use super::*;

#[tokio::test]
async fn a_picture_reaches_the_model_by_mms_and_by_whatsapp() -> Result<()> {
    let desk = Exchange::start(assistant([]), "").await?;
    let url = format!("{}/photo", desk.twilio.url);
    for from in [ANA, ANA_ON_WHATSAPP] {
        desk.model().says("Nice.");
        desk.receive(from, &[("Body", "Look"), ("MediaUrl0", &url), ("MediaContentType0", "image/png")])
            .await?;

        assert_eq!(desk.sent(from), ["Nice."]);
        assert_eq!(desk.last_told().files, [("image/png".to_owned(), PNG.to_vec())]);
    }
    Ok(())
}
