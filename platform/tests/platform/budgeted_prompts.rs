//! Prompts that are large for their budget.

use std::time::{Duration, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use deskbell_sdk::*;
use serde_json::json;

use crate::support::answers::metered;
use crate::support::*;

const CONFIG: &str = "
[models.default]\nid = 'scripted/model'\nmax_tokens = 1024\nprice = { input = 100, output = 100 }
[models.summary]\nid = 'scripted/brief'\nmax_tokens = 1024\nprice = { input = 100, output = 100 }\n";
/// The same limit, in either unit.
const BUDGETS: [&str; 2] = ["[budgets.user]\ntokens = 30000", "[budgets.overall]\ncost = 3"];

/// Its model uses next to nothing.
async fn desk(app: App, budget: &str) -> Result<Rig> {
    let rig = Rig::with_config(app, &format!("{CONFIG}{budget}")).await?;
    rig.model().otherwise(async |_, request| {
        let words = if request["model"] == "brief" { "In short." } else { "Noted." };
        metered(words, json!({ "prompt_tokens": 1, "completion_tokens": 1 }))
    });
    rig.set_time(UNIX_EPOCH + Duration::from_secs(1_799_193_600));
    Ok(rig)
}

fn message(number: usize) -> String {
    format!("Message {number}: {}", "a".repeat(3000))
}

/// Has the thread's next message use that many tokens.
async fn spend(rig: &Rig, tokens: u32) -> Result<()> {
    rig.model().responds(metered("Noted.", json!({ "prompt_tokens": tokens, "completion_tokens": 1 })));
    rig.ask("t", "Dear.").await.map(drop)
}

#[tokio::test]
async fn a_thread_is_summed_up_before_it_outgrows_its_budget() -> Result<()> {
    for budget in BUDGETS {
        let rig = desk(assistant([]), budget).await?;
        for number in 0..20 {
            assert_eq!(rig.ask("t", &message(number)).await?, "Noted.");
        }

        let asked = json!(rig.model().requests()).to_string();
        assert!(rig.last_prompt()[0].contains("In short.") && !asked.contains("left out"));
        assert_eq!(rig.notices().await?, [""; 0]);
    }
    Ok(())
}

#[tokio::test]
async fn what_is_left_of_a_budget_pays_for_the_latest_messages_and_the_others_come_back() -> Result<()> {
    for budget in BUDGETS {
        let rig = desk(assistant([]), budget).await?;
        for number in 0..3 {
            rig.ask("t", &message(number)).await?;
        }
        spend(&rig, 25_000).await?;

        assert_eq!(rig.ask("t", "Well?").await?, "Noted.");
        let prompt = rig.last_prompt().concat();
        assert!(
            prompt.contains("left out") && prompt.contains("Message 2:") && !prompt.contains("Message 1:")
        );
        assert_eq!(rig.notices().await?, [""; 0]);

        rig.advance(DAY).await?;
        rig.ask("t", "And now?").await?;
        assert!(rig.last_prompt()[0].contains("Message 0:"));
    }
    Ok(())
}

#[tokio::test]
async fn a_summary_covers_only_as_much_as_the_budget_pays_for() -> Result<()> {
    let rig = desk(assistant([]), BUDGETS[0]).await?;
    for number in 0..4 {
        rig.ask("t", &message(number)).await?;
    }
    spend(&rig, 24_000).await?;
    rig.ask("t", &message(4)).await?;

    rig.advance(DAY).await?;
    rig.ask("t", "And now?").await?;
    let prompt = rig.last_prompt();
    assert!(prompt[0].contains("In short.") && prompt[1].contains("Message 1:"), "{prompt:?}");
    Ok(())
}

#[tokio::test]
async fn a_message_larger_than_the_budget_is_cut_for_a_reply_but_not_for_a_type() -> Result<()> {
    let long = format!("Start {} end", "a".repeat(50_000));
    let rig = desk(assistant([]), BUDGETS[0]).await?;
    assert_eq!(rig.ask("t", &long).await?, "Noted.");
    assert!(rig.last_told().words.contains("bytes are left out"));
    assert_eq!(rig.ask("t", "Well?").await?, "Noted.");

    let typed = chat_agent("desk", async |turn: Turn| {
        turn.submit(turn.messages()).typed::<String>().await.map(Reply::new)
    });
    let rig = desk(App::new().agent(typed), BUDGETS[0]).await?;
    assert_eq!(rig.failure("t", &long).await?.1["kind"], "budget");
    Ok(())
}

#[tokio::test]
async fn a_pdf_reserves_by_its_pages_however_small_it_is() -> Result<()> {
    let pages = |count| "<</Type /Page/Parent 1 0 R>>\n".repeat(count).into_bytes();
    let packed = |objects: Vec<u8>| {
        let stream = miniz_oxide::deflate::compress_to_vec_zlib(&objects, 6);
        [b"<</Type/ObjStm/Filter/FlateDecode>>stream\r\n", &*stream, b"\nendstream"].concat()
    };
    let rig = desk(assistant([]), BUDGETS[1]).await?;
    for (number, (objects, fits)) in [
        (pages(2), true),
        (packed(pages(2)), true),
        ([pages(2), b"<</Type/Outlines/Count 40>>".into(), vec![0; 900_000]].concat(), true),
        (pages(10), false),
        (packed(pages(10)), false),
        ([pages(1), b"<</Count 10/Kids[2 0 R]/Type/Pages>>".into()].concat(), false),
        ([pages(1), b"<</Type/ObjStm>>stream".into(), vec![7; 60_000]].concat(), false),
    ]
    .into_iter()
    .enumerate()
    {
        let data = STANDARD.encode([b"%PDF-1.7\n", &*objects].concat());
        let files = json!([{ "name": "a.pdf", "media_type": "application/pdf", "data": data }]);
        let thread = number.to_string();

        let (status, _) =
            send(rig.chat_request(json!({ "thread_id": thread, "message": "", "files": files }))).await?;

        assert_eq!(status == 200, fits, "{number}");
        assert_eq!(rig.ask(&thread, "Well?").await?, "Noted.", "{number}");
    }

    spend(&rig, 29_000).await?;
    rig.failure("t", "Hi.").await?;
    let notices = rig.notices().await?;
    assert!(
        notices.len() == 2 && notices[0].contains("too small") && notices[1].contains("is spent"),
        "{notices:?}"
    );
    Ok(())
}
