//! Passwords, and the mails that reset them.

use super::*;

/// Gives the token of their link.
async fn invite(rig: &Rig, email: &str) -> Result<String> {
    let account = json!({ "name": "Ana", "email": email, "role": "staff" });
    let (_, invited) = send(rig.post("/v1/staff").json(&account)).await?;
    Ok(text(&invited["link"]).rsplit('/').next().unwrap_or_default().to_owned())
}

#[tokio::test]
async fn a_password_has_10_to_256_characters() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    for (email, past, at) in [("ana@clinic.example", 9, 10), ("bo@clinic.example", 257, 256)] {
        let token = invite(&rig, email).await?;
        let redeem = |length: usize| {
            let body = json!({ "token": token, "password": "é".repeat(length) });
            rig.keyless(Method::POST, "/v1/password-resets/redeem").json(&body)
        };
        assert_has(&detail(400, redeem(past)).await?, "has 10 to 256 characters");
        ok(redeem(at)).await?;
    }
    Ok(())
}

#[tokio::test]
async fn one_address_asks_for_ten_reset_mails_in_an_hour() -> Result<()> {
    let (rig, ana) = (at_midnight(MAILBOX).await?, "ana@clinic.example");
    invite(&rig, ana).await?;
    let ask = |email: &str| rig.keyless(Method::POST, "/v1/password-resets").json(&json!({ "email": email }));
    for number in 1..10 {
        send(ask(&format!("nobody-{number}@clinic.example"))).await?;
    }

    for (wait, mails) in [(MINUTE, 1), (MINUTE, 1), (HOUR, 2)] {
        rig.advance(wait).await?;
        assert_eq!(send(ask(ana)).await?.0, 202);
        rig.settle().await?;
        assert_eq!(rig.email("desk")?.received(ana).len(), mails);
    }
    Ok(())
}
