use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use deskbell_sdk::{File, Reply, Turn, chat_agent};

use super::*;

const PHOTO: (&str, &[u8]) = ("image/jpeg", b"\xff\xd8\xff a card");
const PDF: (&str, &[u8]) = ("application/pdf", b"%PDF-1.7 a letter");
const CARD: &str =
    r#"{"insurance_card": {"member": "Ana Silva", "insurer": "Acme", "member_number": "A-17"}}"#;
const LETTER: &str =
    r#"{"referral": {"patient": "Ana Silva", "referred_by": "Dr Reis", "reason": "knee pain"}}"#;

/// The clinic, and an agent that tells what user memory holds. With no `tools`, the only model call is the scan's.
fn clinic_with(capabilities: &str) -> DeskBuilder {
    let memory = chat_agent("memory", async |turn: Turn| {
        Ok(Reply::new(json!(turn.user().list::<Value>("").await?).to_string()))
    });
    let config = format!("[models.default]\nid = 'scripted/model'\ncapabilities = [{capabilities}]");
    Desk::builder(crate::app().agent(memory)).config(config)
}

async fn memory(desk: &Desk) -> Result<Value> {
    desk.settle().await?;
    Ok(serde_json::from_str(&desk.chat_as("memory", "another", "ana", "?").await?)?)
}

/// Gives the last thing said.
async fn send(desk: &Desk, (media_type, bytes): (&str, &[u8])) -> Result<String> {
    let files = json!([{ "name": "page", "media_type": media_type, "data": STANDARD.encode(bytes) }]);
    let request = json!({ "thread_id": "ana", "user": "ana", "message": "", "files": files });
    desk.post(&format!("/v1/agents/{AGENT}/chat"), request).await?;
    last_said(desk, "ana").await
}

async fn answer(desk: &Desk, words: &str) -> Result<String> {
    desk.chat(AGENT, "ana", words).await?;
    last_said(desk, "ana").await
}

#[tokio::test]
async fn a_card_is_saved_only_once_the_patient_confirms_it() -> Result<()> {
    let mut desk = clinic_with("'image'").start().await?;
    desk.model().says(CARD);

    assert_contains(
        send(&desk, PHOTO).await?,
        "- Member: Ana Silva\n- Insurer: Acme\n- Member number: A-17\n\nIs that",
    );
    assert_contains(desk.model().requests()[0].to_string(), &STANDARD.encode(PHOTO.1));
    assert_eq!(memory(&desk).await?, json!([]));
    desk.crash().await?;
    desk.restart().await?;

    assert_contains(answer(&desk, "yes").await?, "I have saved it");
    let card = json!({
        "kind": "insurance_card", "member": "Ana Silva", "insurer": "Acme", "member_number": "A-17", "valid_until": null,
    });
    assert_eq!(memory(&desk).await?, json!([["document/insurance-card", card]]));
    Ok(())
}

#[tokio::test]
async fn the_model_has_a_letter_scanned_also_in_a_later_turn() -> Result<()> {
    let desk = clinic_with("").start().await?;
    use_tool(&desk, "ana", "scan", json!({})).await?;
    assert_contains(tool_result(&desk), "no photo or PDF");
    desk.model().says("What is this?");
    send(&desk, PDF).await?;
    assert_eq!(run_statuses(&desk).await?.len(), 0);

    // The turn and the run ask at the same time.
    desk.model().calls("scan", json!({})).says(LETTER).says(LETTER);
    assert_contains(answer(&desk, "My referral.").await?, "- Referred by: Dr Reis\n- Reason: knee pain");
    answer(&desk, "Yes").await?;
    assert_eq!(memory(&desk).await?[0][0], "document/referral");
    Ok(())
}

#[tokio::test]
async fn a_no_or_silence_saves_nothing() -> Result<()> {
    let desk = clinic_with("'pdf'").start().await?;
    desk.model().says(LETTER).says(LETTER);
    send(&desk, PDF).await?;
    assert_contains(answer(&desk, "No").await?, "I have not saved it");

    send(&desk, PDF).await?;
    desk.advance(Duration::from_hours(25)).await?;
    assert_contains(last_said(&desk, "ana").await?, "not confirmed");
    answer(&desk, "Yes").await?;
    assert_eq!(memory(&desk).await?, json!([]));
    Ok(())
}

#[tokio::test]
async fn what_is_no_document_or_cannot_be_read_is_said_so() -> Result<()> {
    let desk = clinic_with("'image'").start().await?;
    desk.model().says("{}");
    assert_contains(send(&desk, PHOTO).await?, "no referral letter or insurance card");
    desk.model().fails();
    assert_contains(send(&desk, PHOTO).await?, "I cannot read that file");
    desk.model()
        .says(&CARD.replace("Acme", r"Acme\n- Valid until: 2099"))
        .says(&CARD.replace("A-17", ""))
        .says("No.");
    assert_contains(send(&desk, PHOTO).await?, "I cannot read that file");
    Ok(())
}

#[tokio::test]
async fn with_no_model_or_a_text_only_one_the_clinic_is_a_menu_that_reads_no_file() -> Result<()> {
    for clinic in [clinic()?.without_model(), clinic_with("'text'")] {
        let desk = clinic.start().await?;
        assert_contains(desk.chat_as(AGENT, "ana", "ana", "hello").await?, "Welcome to Maple Clinic");
        for file in [PHOTO, PDF] {
            assert_contains(send(&desk, file).await?, "I cannot read that file");
        }
        assert_eq!(desk.model().requests().len(), 0);
    }
    Ok(())
}

#[tokio::test]
async fn on_whatsapp_the_patient_confirms_with_a_button() -> Result<()> {
    let (desk, phone) = (clinic_with("'image'").whatsapp(AGENT, "").start().await?, "+351912345678");
    let whatsapp = desk.whatsapp("main")?;
    desk.model().says(CARD);
    whatsapp.attach(phone, File::new("card", PHOTO.0, PHOTO.1), "My card").await?;
    desk.settle().await?;
    whatsapp.tap(phone, "Yes").await?;

    assert_eq!(list(&desk, "/v1/runs").await?[0]["output"], "saved");
    assert_contains(&whatsapp.received(phone).pop().unwrap().text, "I have saved it");
    Ok(())
}
