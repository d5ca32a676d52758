use aws_lc_rs::hmac;

use super::*;

const STEP: Duration = Duration::from_secs(30);

/// An authenticator app, on another implementation of HMAC than the server's.
struct Phone(hmac::Key);

impl Phone {
    async fn scan(rig: &Rig, member: &Member) -> Result<Self> {
        let offer = ok(member.post(rig, "/v1/session/totp", json!({ "password": PASSWORD }))).await?;
        let secret = text(&offer["secret"]);
        assert_eq!(
            offer["uri"],
            format!("otpauth://totp/Deskbell:ana%40clinic%2Eexample?secret={secret}&issuer=Deskbell")
        );
        assert!(text(&offer["qr_svg"]).starts_with("<svg"));
        let secret = data_encoding::BASE32_NOPAD.decode(secret.as_bytes())?;
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &secret)))
    }

    fn code(&self, rig: &Rig) -> Result<String> {
        let step = rig.now().duration_since(std::time::UNIX_EPOCH)?.as_secs() / STEP.as_secs();
        let tag = hmac::sign(&self.0, &step.to_be_bytes());
        let start = usize::from(tag.as_ref()[19] % 16);
        Ok(format!(
            "{:06}",
            u32::from_be_bytes(tag.as_ref()[start..start + 4].try_into()?) % (1 << 31) % 1_000_000
        ))
    }
}

fn confirm(rig: &Rig, member: &Member, code: &str) -> RequestBuilder {
    member.post(rig, "/v1/session/totp/confirm", json!({ "code": code }))
}

async fn enrolled() -> Result<(Rig, Member, Phone)> {
    let rig = desk_with("").await?;
    let ana = rig.member("Ana", "staff").await?;
    let phone = Phone::scan(&rig, &ana).await?;
    assert_eq!(ok(confirm(&rig, &ana, &phone.code(&rig)?)).await?["has_totp"], true);
    rig.skip(STEP);
    Ok((rig, ana, phone))
}

#[tokio::test]
async fn it_counts_only_once_it_is_confirmed_and_until_it_is_removed() -> Result<()> {
    let rig = desk_with("").await?;
    let ana = rig.member("Ana", "staff").await?;
    let phone = Phone::scan(&rig, &ana).await?;
    assert_eq!(refusal(confirm(&rig, &ana, "abc")).await?, "403 wrong_code");
    let elsewhere = Member::from_answer(rig.sign_in(ANA, PASSWORD, None)).await?;
    ok(confirm(&rig, &ana, &phone.code(&rig)?)).await?;
    assert!(!elsewhere.is_signed_in(&rig).await?);
    assert_eq!(refusal(rig.sign_in(ANA, PASSWORD, None)).await?, "401 code_required");
    assert_eq!(refusal(rig.sign_in(ANA, "wrong", None)).await?, "401 wrong_credentials");

    let remove = |password| ana.post(&rig, "/v1/session/totp/remove", json!({ "password": password }));
    assert_eq!(refusal(remove("wrong")).await?, "403 wrong_password");
    ok(remove(PASSWORD)).await?;
    ok(rig.sign_in(ANA, PASSWORD, None)).await.map(drop)
}

#[tokio::test]
async fn a_code_works_once_and_not_for_long() -> Result<()> {
    let (rig, _, phone) = enrolled().await?;
    let sign_in = |code: &str| rig.sign_in(ANA, PASSWORD, Some(code));
    let code = phone.code(&rig)?;
    rig.skip(STEP);
    let (one, other) = tokio::try_join!(send(sign_in(&code)), send(sign_in(&code)))?;
    assert_eq!((one.0.min(other.0), one.0.max(other.0)), (200, 401));
    let code = phone.code(&rig)?;
    rig.skip(STEP * 2);
    assert_eq!(refusal(sign_in(&code)).await?, "401 wrong_credentials");
    Ok(())
}

#[tokio::test]
async fn a_reset_still_needs_a_code_unless_an_admin_removes_that() -> Result<()> {
    let (rig, ana, phone) = enrolled().await?;
    let link = rig.reset_link(&ana, json!({})).await?;
    assert_eq!(refusal(rig.redeem(&link, NEW_PASSWORD, None)).await?, "401 code_required");
    for _ in 0..10 {
        assert_eq!(refusal(rig.redeem(&link, NEW_PASSWORD, Some("0"))).await?, "401 wrong_credentials");
    }
    assert_eq!(refusal(rig.redeem(&link, NEW_PASSWORD, Some(&phone.code(&rig)?))).await?, "429 rate_limited");
    rig.skip(HOUR / 4);
    assert_eq!(ok(rig.redeem(&link, NEW_PASSWORD, Some(&phone.code(&rig)?))).await?["has_totp"], true);

    let link = rig.reset_link(&ana, json!({ "totp": true })).await?;
    assert_eq!(ok(rig.redeem(&link, PASSWORD, None)).await?["has_totp"], false);
    Ok(())
}
