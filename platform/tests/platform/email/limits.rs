//! Mail that is past a limit, or is no mail.

use super::providers::{Courier, PROVIDERS};
use super::*;

fn multipart(boundary: usize) -> String {
    format!("Content-Type: multipart/mixed; boundary=b{boundary}\n")
}

#[tokio::test]
async fn a_mail_past_a_limit_is_refused_for_good_and_staff_are_told_once() -> Result<()> {
    let nested: String = (0..30)
        .map(|depth| ["--b", &depth.to_string(), "\n", &multipart(depth + 1), "\n"].concat())
        .collect();
    let cases = [
        (mail(ANA, "", &"word ".repeat(5000)), "over 20000 bytes"),
        (mail(ANA, "", &"more ".repeat(250_000)), "over 20000 bytes"),
        (mail(ANA, &multipart(0), &"--b0\n\nx\n".repeat(600)), "over 500 parts"),
        (mail(ANA, &multipart(0), &nested), "nested over 20 deep"),
    ];
    for (provider, status) in PROVIDERS.into_iter().zip([413, 403, 200, 200, 406, 406]) {
        let courier = Courier::new(provider)?;
        let rig = desk(&format!("{}[limits]\nfile_bytes = 20000", courier.keys()?)).await?;
        for (index, (raw, cause)) in cases.iter().enumerate() {
            let statuses = [courier.bring(&rig, raw).await?, courier.bring(&rig, raw).await?];
            assert_eq!(statuses, [status; 2], "{provider:?} {index}");
            let notices = rig.notices().await?;
            assert!(notices.len() == index + 1 && notices[index].contains(cause), "{provider:?} {notices:?}");
        }
        assert_eq!(rig.list("/v1/threads").await?.len(), 0);
    }
    Ok(())
}

#[tokio::test]
async fn what_cannot_be_answered_is_kept_for_staff() -> Result<()> {
    let rig = desk("").await?;
    for (path, body, cause) in [
        ("", "Subject: Hi\n\nWho am I?", "no sender"),
        ("", "From: \"a b\"@example.org\n\nHi", "no sender"),
        ("", "\0\u{1}", "no sender"),
        ("/postmark", r#"{"TextBody":"Hi"}"#, "have Postmark include the raw email"),
        ("/sendgrid", "text=Hi", "have SendGrid post the raw"),
    ] {
        let request = rig.keyless(Method::POST, &format!("/webhooks/email/desk{path}"));
        assert_eq!(request.basic_auth("", Some(SECRET)).body(body).send().await?.status(), 200);
        let notice = rig.notices().await?.pop().ok_or("no notice")?;
        assert!(notice.contains(cause), "{notice}");
        let id = notice.trim_end_matches('.').rsplit('/').next().unwrap_or_default();
        assert_eq!(rig.download(id).await?, body.as_bytes());
    }
    assert_eq!(rig.list("/v1/threads").await?.len(), 0);
    Ok(())
}
