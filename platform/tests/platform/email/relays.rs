//! Many people behind one `From`.

use super::*;

#[tokio::test]
async fn a_relay_that_names_nobody_is_set_aside_and_never_verified() -> Result<()> {
    let rig = desk(&format!("{TRUSTING}\nrelays = ['form@example.org']")).await?;
    for reply_to in ["", "Reply-To: cy at example\n", "Reply-To: Form@example.org\n"] {
        rig.deliver(mail("form@example.org", &format!("{VOUCHED}{reply_to}"), "remember")).await?;
        let thread = rig.newest_thread().await?;
        assert_eq!(column(&rig.log(&thread).await?, "unanswered"), json!(["automatic"]), "{reply_to}");
        let user = ok(rig.get(&format!("/v1/users/{}", text(&thread["user_id"])))).await?;
        assert_eq!(user["addresses"], json!([]));
    }
    Ok(())
}

#[tokio::test]
async fn people_whose_from_a_group_has_rewritten_share_nothing() -> Result<()> {
    for marks in [
        "From: info@example.org\nX-Original-From: Somebody <{}>\n",
        "From: info@example.org\nList-Id: Info <info.example.org>\nReply-To: {}\n",
        "From: info@example.org\nList-Post: <mailto:info@example.org>\nReply-To: info@example.org, {}\n",
        "From: \"Somebody via Info\" <info@example.org>\nTo: info@example.org\nReply-To: {}\n",
        "From: desk@clinic.example\nReply-To: {}\n",
    ] {
        let rig = desk(&format!("{TRUSTING}\ngroup = true")).await?;
        let group = if marks.contains(DESK) { DESK } else { "info@example.org" };
        let by = |author| format!("{VOUCHED}{}", marks.replace("{}", author));
        rig.exchange(ANA, &by(ANA), "remember").await?;
        for author in [ANA, BEN] {
            assert_eq!(
                rig.exchange(author, &by(author), "recall").await?.text,
                "0 earlier, nothing",
                "{marks}"
            );
        }
        rig.deliver(mail(BEN, &format!("Auto-Submitted: auto-replied\n{}", by(BEN)), "Away")).await?;
        rig.deliver(mail(group, &by(group), "For nobody")).await?;
        assert_eq!((rig.texts(BEN).await?.len(), rig.texts(group).await?.len()), (1, 0), "{marks}");
    }
    Ok(())
}
