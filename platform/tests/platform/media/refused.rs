//! Files that a provider will not take.

use axum::http::StatusCode;
use axum::response::Response;

use super::*;
use crate::support::answers::refused;

fn bad_request(message: &str) -> Response {
    refused(StatusCode::BAD_REQUEST, json!({ "error": { "message": message } }))
}

/// How many files each request had.
fn files_sent(rig: &Rig) -> Vec<usize> {
    let count = |request| told(request).iter().map(|told| told.files.len()).sum();
    rig.model().requests().iter().map(count).collect()
}

#[tokio::test]
async fn files_are_left_out_only_for_an_error_about_files() -> Result<()> {
    for (error, sent) in [
        ("The PDF specified was not valid.", vec![1, 0]),
        ("unknown variant `image_url`", vec![1, 0]),
        ("messages[0].content must be a string", vec![1, 0]),
        ("Bad profile: see the documentation immediately.", vec![1]),
    ] {
        let rig = desk("").await?;
        rig.model().responds(bad_request(error));

        send(with_files(&rig, "Look.", &[upload("a.png", "image/png", PNG)])).await?;

        assert_eq!(files_sent(&rig), sent, "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn a_typed_call_fails_without_its_file_but_not_without_an_older_one() -> Result<()> {
    let agent = chat_agent("desk", async |turn: Turn| {
        turn.submit(turn.messages()).typed::<String>().await.map(Reply::new)
    });
    let rig = Rig::start(App::new().agent(agent)).await?;
    let damaged = || bad_request("Could not process image");
    rig.model().says(r#""One.""#).responds(damaged()).says(r#""Two.""#).responds(damaged());
    let look = || with_files(&rig, "Look.", &[upload("a.png", "image/png", PNG)]);

    ok(look()).await?;
    assert_eq!(rig.ask("t", "Well?").await?, "Two.");
    assert_eq!(refusal(look()).await?, "502 turn_failed");
    assert_eq!(files_sent(&rig), [1, 1, 0, 1]);
    Ok(())
}

#[tokio::test]
async fn a_step_fails_rather_than_ask_without_its_file() -> Result<()> {
    let blind = "[models.blind]\nid = 'scripted/blind'\ncapabilities = ['text']";
    let with_fallback = format!("{}fallbacks = ['blind']\n{blind}", able_to("'image'"));
    for (config, sent) in [(with_fallback, vec![1]), (able_to("'text'"), vec![])] {
        let reading = workflow("main", async |run: Run, (): ()| {
            run.step("read", async |step| {
                step.submit([Message::user("Read.").attach(File::new("a", "image/png", PNG))]).await.map(drop)
            })
            .await
        });
        let rig = Rig::with_config(starter(reading), &config).await?;
        rig.model().responds(bad_request("Could not process image")).says("Made up.");

        rig.ask("t", "Go.").await?;

        assert_eq!(rig.run_of("t").await?["error"]["kind"], "model");
        assert_eq!(files_sent(&rig), sent);
    }
    Ok(())
}
