//! Which `Authentication-Results` verify a sender.

use super::*;

/// `MX` stands for the trusted name. A verified sender's user has an address.
async fn check(keys: &str, cases: &[(&str, bool)]) -> Result<()> {
    let rig = desk(keys).await?;
    for (value, is_verified) in cases {
        let value = value.replace("MX", "mx.clinic.example");
        rig.deliver(mail(ANA, &format!("Authentication-Results: {value}\n"), "Hi")).await?;
        let user =
            ok(rig.get(&format!("/v1/users/{}", text(&rig.newest_thread().await?["user_id"])))).await?;
        assert_eq!(user["addresses"] != json!([]), *is_verified, "{value}");
    }
    assert_eq!(rig.list("/v1/threads").await?.len(), cases.len());
    Ok(())
}

#[tokio::test]
async fn an_aligned_pass_under_the_trusted_name_verifies() -> Result<()> {
    let values = [
        "MX; dmarc=pass (p=NONE sp=NONE dis=NONE) header.from=example.org",
        "MX 1;\n\tDKIM=Pass (2048-bit key; unprotected) header.d=Example.ORG header.b=\"a/b=\"",
        "MX;\n dkim=fail header.d=evil.example;\n dkim=pass header.i=@example.org header.s=k1",
        "MX; spf=pass (MX: domain of ana@example.org (really) designates 192.0.2.1) smtp.mailfrom=ana@example.org",
        "MX; spf=pass smtp.mailfrom=\"a=b@example.org\"; dmarc=none header.from=example.org",
    ];
    check(TRUSTING, &values.map(|value| (value, true))).await
}

#[tokio::test]
async fn nothing_that_a_sender_can_write_verifies() -> Result<()> {
    let values = [
        "MX; dmarc=none\nAuthentication-Results: MX; dmarc=pass header.from=example.org",
        "other.example; none\nAuthentication-Results: MX; dmarc=pass header.from=example.org",
        "MX.evil.example; dmarc=pass header.from=example.org",
        "(MX) evil.example; dmarc=pass header.from=example.org",
        "spf=pass smtp.mailfrom=example.org; dmarc=pass header.from=example.org",
        "MX; spf=fail (; dmarc=pass header.from=example.org ) smtp.mailfrom=evil.example",
        "MX; spf=fail (\\); dmarc=pass header.from=example.org ) smtp.mailfrom=evil.example",
        "MX; spf=pass (domain of \"a); dmarc=pass header.from=example.org (\"@evil.example) smtp.mailfrom=evil.example",
        "MX; spf=pass smtp.mailfrom=\"a; dmarc=pass header.from=example.org \"@evil.example",
        "MX; spf=pass smtp.mailfrom=\"ana@example.org\"@evil.example",
        "MX; spf=pass smtp.mailfrom=example.org\u{a0}a@evil.example",
        "MX; spf=pass smtp.helo=example.org smtp.mailfrom=evil.example",
        "MX; dkim=pass header.d=evil.example; dkim=fail header.d=example.org",
        "MX; dkim=pass header.d=ample.org; dkim=pass header.d=org; dkim=pass header.d=example.org.evil.example",
        "MX; dmarc=pass header.from=evil.example",
        "MX; dkim=pass header.d=example.org; dmarc=fail header.from=example.org",
        "MX; dmarc=pass header.from=example.org\nFrom: ana@example.org\nFrom: eve@evil.example",
        "MX; dmarc=pass header.from=example.org\nFrom: ana@example.org, eve@example.org",
        "MX; dmarc=pass header.from=example.org\nFrom: \"ana@example.org\" <eve@evil.example>",
    ];
    check(TRUSTING, &values.map(|value| (value, false))).await?;
    check("", &[("MX; dmarc=pass header.from=example.org", false)]).await
}

#[tokio::test]
async fn microsofts_nameless_form_counts_only_when_it_is_asked_for() -> Result<()> {
    let cases = [
        (
            "spf=pass (sender IP is 192.0.2.1)\n smtp.mailfrom=example.org; clinic.example; dkim=none (message not signed)
 header.d=none;dmarc=bestguesspass action=none header.from=example.org;compauth=pass reason=109",
            true,
        ),
        ("spf=none smtp.mailfrom=other.example;dmarc=pass action=none header.from=example.org;", true),
        ("spf=pass smtp.mailfrom=evil.example;dmarc=bestguesspass header.from=example.org", false),
        ("microsoft-365; dmarc=pass header.from=example.org", false),
    ];
    check("trusted_authserv_id = 'microsoft-365'", &cases).await
}

#[tokio::test]
async fn an_address_that_only_unicode_would_equate_is_somebody_elses() -> Result<()> {
    let rig = desk(TRUSTING).await?;
    let first = rig.exchange("kate@example.org", VOUCHED, "remember").await?;
    rig.deliver(mail("\u{212A}ate@example.org", &format!("{VOUCHED}{}", citing(&first)), "recall")).await?;
    assert_eq!(rig.log(&rig.newest_thread().await?).await?[1]["content"], "0 earlier, nothing");
    Ok(())
}
