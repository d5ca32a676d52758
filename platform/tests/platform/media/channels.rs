use super::*;

#[tokio::test]
async fn a_picture_and_a_document_reach_the_model_from_whatsapp_and_by_mail() -> Result<()> {
    let rig = desk("").await?;
    for (name, media_type, bytes) in [("card.png", "image/png", PNG), ("letter.pdf", "application/pdf", PDF)]
    {
        by_whatsapp(&rig, name, media_type, bytes).await?;
        assert_eq!(rig.last_told().files, [sent(media_type, bytes)]);
        for claimed in [media_type, "application/octet-stream"] {
            by_mail(&rig, name, claimed, bytes).await?;
            assert_eq!(rig.last_told().files, [sent(media_type, bytes)]);
        }
    }
    assert_eq!((rig.model().requests().len(), rig.notices().await?), (6, vec![]));
    Ok(())
}

#[tokio::test]
async fn a_text_only_model_is_told_that_a_file_came() -> Result<()> {
    let rig = desk(&able_to("'text'")).await?;
    by_whatsapp(&rig, "letter.pdf", "application/pdf", PDF).await?;

    let told = rig.last_told();
    assert!(
        told.files.is_empty() && told.words.contains("(application/pdf) came with this message"),
        "{told:?}"
    );
    Ok(())
}

#[tokio::test]
async fn a_file_that_is_too_large_or_not_what_it_claims_is_kept_from_the_model_which_is_told_why()
-> Result<()> {
    let rig = desk("limits.file_bytes = 2000").await?;
    let assert_refused = |why: &str| {
        let told = rig.last_told();
        assert!(told.files.is_empty() && told.context.contains(why), "{told:?}");
        assert!(told.context.contains("Tell the user so."), "{told:?}");
    };

    by_whatsapp(&rig, "big.pdf", "application/pdf", &PDF.repeat(101)).await?;
    assert_refused("over the limit of 2000 bytes");
    by_mail(&rig, "card.png", "image/png", PDF).await?;
    assert_refused("it claims to be image/png, and is not");
    by_whatsapp(&rig, "letter.pdf", "application/pdf", PNG).await?;
    assert_refused("it claims to be application/pdf, and is not");
    Ok(())
}
