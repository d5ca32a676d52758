use super::*;

const MAIL: &str =
    "[email.desk]\nagent = 'desk'\naddress = 'desk@clinic.example'\nsmtp_url = 'smtp://simulated'\n";

/// Gives the links in all that has been mailed to the address.
async fn ask(rig: &Rig, email: &str) -> Result<Vec<String>> {
    let request = rig.keyless(Method::POST, "/v1/password-resets").json(&json!({ "email": email }));
    assert_eq!(send(request).await?, (202, json!({})));
    rig.settle().await?;
    let mails = rig.email("desk")?.received(email);
    let words = mails.iter().flat_map(|mail| mail.text.split_whitespace());
    Ok(words.filter(|word| word.contains("/console#/reset/")).map(str::to_owned).collect())
}

#[tokio::test]
async fn a_mailed_link_sets_the_password_once_and_is_nowhere_that_staff_can_read() -> Result<()> {
    let rig = desk_with(MAIL).await?;
    let before = rig.member("Ana", "admin").await?;
    let link = ask(&rig, ANA).await?.remove(0);
    assert!(before.is_signed_in(&rig).await?);
    let mut readable = vec![rig.list("/v1/notices").await?, rig.list("/v1/audit").await?];
    for thread in rig.list("/v1/threads").await? {
        readable.push(rig.list(&format!("/v1/threads/{}/events", text(&thread["id"]))).await?);
    }
    assert!(!json!(readable).to_string().contains(&link[link.len() - 64..]));

    let after = Member::from_answer(rig.redeem(&link, NEW_PASSWORD, None)).await?;
    assert_eq!((before.is_signed_in(&rig).await?, after.is_signed_in(&rig).await?), (false, true));
    assert_eq!(refusal(rig.redeem(&link, PASSWORD, None)).await?, "410 link_used");
    ok(rig.sign_in(ANA, NEW_PASSWORD, None)).await.map(drop)
}

#[tokio::test]
async fn only_staff_get_mail_three_times_an_hour_and_its_link_lasts_for_one() -> Result<()> {
    let rig = desk_with(MAIL).await?;
    rig.member("Ana", "staff").await?;
    assert_eq!(ask(&rig, "nobody@clinic.example").await?.len(), 0);
    for count in [1, 2, 3, 3] {
        assert_eq!(ask(&rig, ANA).await?.len(), count);
    }
    rig.skip(HOUR);
    let links = ask(&rig, ANA).await?;
    assert_eq!(refusal(rig.redeem(&links[2], NEW_PASSWORD, None)).await?, "410 link_used");
    ok(rig.redeem(&links[3], NEW_PASSWORD, None)).await.map(drop)
}

#[tokio::test]
async fn an_answer_to_the_mail_ends_its_link_and_other_mail_does_not() -> Result<()> {
    let rig = desk_with(MAIL).await?;
    rig.member("Ana", "admin").await?;
    let link = ask(&rig, ANA).await?.remove(0);
    rig.email("desk")?.reply(ANA, "What is this?").await?;
    assert_eq!(refusal(rig.redeem(&link, NEW_PASSWORD, None)).await?, "410 link_used");

    let link = ask(&rig, ANA).await?.pop().ok_or("no mail has come")?;
    rig.email("desk")?.write(ANA, "Hello", "Something else.").await?;
    ok(rig.redeem(&link, NEW_PASSWORD, None)).await.map(drop)
}

#[tokio::test]
async fn with_no_mailbox_the_answer_is_the_same_and_an_admin_makes_the_link() -> Result<()> {
    let rig = desk_with("").await?;
    let ana = rig.member("Ana", "staff").await?;
    assert_eq!(
        send(rig.keyless(Method::POST, "/v1/password-resets").json(&json!({ "email": ANA }))).await?.0,
        202
    );
    let (first, second) = (rig.reset_link(&ana, json!({})).await?, rig.reset_link(&ana, json!({})).await?);
    assert_eq!(refusal(rig.redeem(&first, NEW_PASSWORD, None)).await?, "410 link_used");
    ok(rig.redeem(&second, NEW_PASSWORD, None)).await.map(drop)
}
