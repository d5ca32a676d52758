use axum::body::Bytes;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};

use super::*;

const OGG: &[u8] = b"OggS a voice";
const WAV: &[u8] = b"RIFF1234WAVE a voice";
const SAID: &str = "I need a visit.";

/// A desk whose alias `transcription` hears [`SAID`], and marks each request. It refuses noise.
async fn listening_desk() -> Result<(Rig, Probe)> {
    let (listener, heard) = (tokio::net::TcpListener::bind("127.0.0.1:0").await?, Probe::default());
    let config = format!(
        "[providers.ears]\nbase_url = 'http://{}'\n[models.transcription]\nid = 'ears/whisper'",
        listener.local_addr()?
    );
    let probe = heard.clone();
    let transcribe = async move |form: Bytes| {
        let form = String::from_utf8_lossy(&form);
        probe.mark(&*form);
        if form.contains("noise") { Err(StatusCode::BAD_REQUEST) } else { Ok(Json(json!({ "text": SAID }))) }
    };
    tokio::spawn(
        axum::serve(listener, Router::new().route("/audio/transcriptions", post(transcribe))).into_future(),
    );
    Ok((desk(&config).await?, heard))
}

#[tokio::test]
async fn voice_is_transcribed_whichever_way_it_comes() -> Result<()> {
    let (rig, heard) = listening_desk().await?;

    by_whatsapp(&rig, "note", "audio/ogg; codecs=opus", OGG).await?;
    by_mail(&rig, "note.ogg", "audio/ogg", OGG).await?;
    ok(with_files(&rig, "", &[upload("note", "audio/ogg", OGG)])).await?;

    let forms = heard.marks("");
    assert_eq!((forms.len(), rig.model().requests().len()), (3, 3));
    assert!(
        forms
            .iter()
            .all(|form| ["whisper", "audio.ogg", "OggS a voice"].iter().all(|part| form.contains(part)))
    );
    for told in rig.model().requests().iter().flat_map(told) {
        assert!(told.words.ends_with(SAID) && told.files.is_empty(), "{told:?}");
    }
    assert_eq!(
        column(&rig.list("/v1/usage?by=model").await?, "id"),
        json!(["ears/whisper", "scripted/model"])
    );
    Ok(())
}

#[tokio::test]
async fn a_transcript_is_kept_across_a_crash_and_for_later_turns() -> Result<()> {
    let (mut rig, heard) = listening_desk().await?;
    rig.hold_model("Noted.");
    send(with_files(&rig, "", &[upload("note", "audio/ogg", OGG)]).header("prefer", "respond-async")).await?;
    rig.probe.reached("model", 1).await;

    rig.crash_and_restart().await?;
    rig.probe.release("model");
    rig.ask("t", "Well?").await?;

    assert!(told(&rig.last_request())[0].words.ends_with(SAID));
    assert_eq!(rig.list("/v1/threads/t/messages").await?[0]["files"][0]["transcript"], SAID);
    assert_eq!(heard.marks("").len(), 1);
    Ok(())
}

#[tokio::test]
async fn voice_that_cannot_be_transcribed_is_told_to_the_model_and_to_staff() -> Result<()> {
    let (rig, _) = listening_desk().await?;
    by_whatsapp(&rig, "note", "audio/ogg", b"OggS noise").await?;

    assert!(rig.last_told().words.contains("(audio/ogg) came with this message"));
    let notices = rig.notices().await?;
    assert!(notices.len() == 1 && notices[0].contains("could not be transcribed"), "{notices:?}");
    Ok(())
}

#[tokio::test]
async fn only_a_model_that_lists_audio_hears_it() -> Result<()> {
    for (config, files) in [(able_to("'audio'"), vec![sent("wav", WAV)]), (String::new(), vec![])] {
        let rig = desk(&config).await?;
        ok(with_files(&rig, "", &[upload("note", "audio/x-wav", WAV)])).await?;
        assert_eq!(rig.last_told().files, files);
    }
    Ok(())
}
