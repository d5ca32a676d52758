//! People on a web site, who have a token and no key.

mod bounds;
mod limits;
mod sight;
mod tokens;

use deskbell_sdk::*;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::*;

const SITE: &str = "https://clinic.example";
const WIDGET: &str = "[widgets.site]\nagent = 'desk'\norigins = ['https://clinic.example']\n";

async fn rig_with(app: App, more_keys: &str) -> Result<Rig> {
    Rig::with_config(app, &format!("{WIDGET}{more_keys}")).await
}

fn token_request(rig: &Rig, body: Value) -> RequestBuilder {
    rig.keyless(Method::POST, "/v1/widgets/site/tokens").header("origin", SITE).json(&body)
}

struct Visitor<'a> {
    rig: &'a Rig,
    token: String,
}

impl<'a> Visitor<'a> {
    async fn new(rig: &'a Rig) -> Result<Self> {
        Self::with(rig, json!({})).await
    }

    async fn with(rig: &'a Rig, request: Value) -> Result<Self> {
        Ok(Self { rig, token: text(&ok(token_request(rig, request)).await?["token"]).to_owned() })
    }

    fn get(&self, path: &str) -> RequestBuilder {
        self.rig.keyless(Method::GET, path).bearer_auth(&self.token)
    }

    fn post(&self, path: &str, body: Value) -> RequestBuilder {
        self.rig.keyless(Method::POST, path).bearer_auth(&self.token).json(&body)
    }

    fn message(&self, thread: &str, message: &str) -> RequestBuilder {
        self.post("/v1/agents/desk/chat", json!({ "thread_id": thread, "message": message }))
    }

    /// Gives the thread's full id.
    async fn say(&self, thread: &str, message: &str) -> Result<String> {
        Ok(text(&ok(self.message(thread, message)).await?["thread_id"]).to_owned())
    }
}

#[tokio::test]
async fn a_bad_table_is_refused_with_its_cause() {
    let plus = |keys: &str| format!("{WIDGET}{keys}");
    let other =
        |keys: &str| format!("{}[agents.other]\ninstructions = 'x'\n{keys}", WIDGET.replace("desk", "other"));
    for (config, cause) in [
        (
            WIDGET.replace("'desk'", "'dsek'"),
            "[widgets.site]: there is no agent `dsek`; the nearest is `desk`",
        ),
        (other("staff_only = true"), "is for staff only"),
        (other("output = { type = 'object' }"), "is typed"),
        (WIDGET.replace("'https://clinic.example'", ""), "`origins` is empty"),
        (WIDGET.replace("https://clinic.example", "*"), "expected an origin"),
        (WIDGET.replace("//clinic", "//*.clinic"), "expected an origin"),
        (WIDGET.replace("example", "example/chat"), "expected an origin"),
        (plus("anonymous = false"), "nobody could write"),
        (plus("secret = 'short'"), "32 characters"),
        (plus("words = { sned = 'Enviar' }"), "the nearest is `send`"),
        (plus("disclosure = { text = 'AI', privacy_url = 'javascript:1' }"), "http://"),
    ] {
        let refusal = Rig::with_config(echo(), &config).await.err().map(|error| error.to_string());
        assert!(refusal.as_ref().is_some_and(|refusal| refusal.contains(cause)), "{cause}: {refusal:?}");
    }
}

#[tokio::test]
async fn the_description_has_the_tables_words_and_not_its_secret() -> Result<()> {
    let secret = "s".repeat(32);
    let rig =
        rig_with(echo(), &format!("title = 'Maple'\nsecret = '{secret}'\nwords.send = 'Enviar'")).await?;
    let widget = ok(rig.keyless(Method::GET, "/v1/widgets/site")).await?;
    assert_eq!(
        [&widget["title"], &widget["words"]["send"], &widget["words"]["you"]],
        ["Maple", "Enviar", "You"]
    );
    assert!(!widget.to_string().contains(&secret));
    Ok(())
}

#[tokio::test]
async fn the_script_is_small_and_is_sent_again_only_when_it_has_changed() -> Result<()> {
    let rig = Rig::start(echo()).await?;
    let script = || rig.keyless(Method::GET, "/widget.js");
    let deflated = script().header("accept-encoding", "gzip, deflate").send().await?;
    assert_eq!(deflated.headers()["content-encoding"], "deflate");
    let (tag, bytes) = (deflated.headers()["etag"].clone(), deflated.bytes().await?);
    assert!(bytes.len() < 25_000, "{} bytes", bytes.len());
    let inflated = miniz_oxide::inflate::decompress_to_vec_zlib(&bytes).map_err(|error| error.to_string())?;
    assert_eq!(inflated, script().send().await?.bytes().await?);
    assert_eq!(script().header("if-none-match", tag).send().await?.status(), 304);
    assert_eq!(script().header("if-none-match", "W/\"older\"").send().await?.status(), 200);
    Ok(())
}
