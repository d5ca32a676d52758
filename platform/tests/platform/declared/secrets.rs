//! A service repeats a secret in a spelling of its own.

use axum::http::StatusCode;

use super::*;

/// Has a tool with these keys answer each text, as a result and as an error, and expects what the model is told.
async fn assert_told(address: &str, keys: &str, cases: &[(&str, &str)]) -> Result<()> {
    let answers: Vec<_> = cases.iter().map(|(answer, _)| (*answer).to_owned()).collect();
    let answer = async move |axum::Json(body): axum::Json<Value>| {
        let status = if body["fails"] == true { StatusCode::FORBIDDEN } else { StatusCode::OK };
        (status, answers[body["case"].as_u64().expect("a case") as usize].clone())
    };
    let shop = Outside::start(Router::new().fallback(answer)).await?;
    let url = address.replace("HOST", shop.url.trim_start_matches("http://"));
    let tool = format!("[tools.shop]\ndescription = 'Shop.'\nurl = 'http://{url}'\n{keys}");
    let rig = Rig::with_config(App::new(), &(desk_with("tools = ['shop']") + &tool)).await?;
    for (case, (_, told)) in cases.iter().enumerate() {
        assert_eq!(result_of(&rig, "shop", json!({ "case": case })).await?, *told);
        assert_contains(&result_of(&rig, "shop", json!({ "case": case, "fails": true })).await?, told);
    }
    Ok(())
}

#[tokio::test]
async fn a_secret_is_removed_however_it_is_escaped() -> Result<()> {
    let cases = [
        (r#"{"key":"ab\/c+\"dé😀="}"#, r#"{"key":"[redacted]"}"#),
        (r"<ab/c\u002B\u0022d\u00e9\ud83d\ude00\u003d>", "<[redacted]>"),
        ("?k=ab%2Fc%2b%22d%C3%A9%F0%9F%98%80%3D&n=1%20", "?k=[redacted]&n=1%20"),
        (r#"ab\\\/c%252B\\\"dé😀=."#, "[redacted]."),
        ("ab&#x2F;c&#43;&quot;dé😀= &amp;", "[redacted] &amp;"),
        (r"100% é\ &#xD800; %E9 \ud83d \u12é %", r"100% é\ &#xD800; %E9 \ud83d \u12é %"),
    ];
    assert_told("HOST", "[secrets]\nKEY = 'ab/c+\"dé😀='", &cases).await
}

#[tokio::test]
async fn a_secret_is_removed_without_what_surrounds_it_in_its_header() -> Result<()> {
    let keys =
        "headers = { Cookie = 'id=first-one; sid=second-one', Authorization = 'Basic YW5hOm15LXBhc3N3b3Jk' }
        [secrets]\nSHOP = 'Bearer bare-token'";
    let cases = [
        ("bare-token, first-one, second-one", "[redacted], [redacted], [redacted]"),
        ("ana:my-password", "ana:[redacted]"),
    ];
    assert_told("HOST", keys, &cases).await
}

#[tokio::test]
async fn the_secrets_in_an_address_are_removed_and_its_plain_words_are_not() -> Result<()> {
    let cases = [
        ("short/key, 0123456789abcdef", "[redacted], [redacted]"),
        ("my-password, Basic YW5hOm15LXBhc3N3b3Jk", "[redacted], Basic [redacted]"),
        ("12 in Porto", "12 in Porto"),
    ];
    assert_told("ana:my-password@HOST/?api_key=short%2Fkey&app=0123456789abcdef&city=Porto", "", &cases).await
}
