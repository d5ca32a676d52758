//! Pictures, documents and voice, on their way to a model.

mod channels;
mod chat;
mod refused;
mod voice;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use deskbell_platform::testing::ScriptedModel;
use deskbell_sdk::*;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::support::*;

const ANA: &str = "12025550101";
const CHANNELS: &str = "
[whatsapp.main]\nagent = 'desk'\nphone_number_id = '1'\napp_secret = 'app-secret'
verify_token = 'verify-token'\naccess_token = 'access-token'
[email.desk]\nagent = 'desk'\naddress = 'desk@clinic.example'\nsmtp_url = 'smtp://simulated'\nwebhook_secret = 'the-secret'";

/// Has a number and a mailbox, and a model that says `Noted.`.
async fn desk(config: &str) -> Result<Rig> {
    let rig = Rig::with_config(assistant([]), &format!("{config}{CHANNELS}")).await?;
    rig.model().otherwise(async |_, _| ScriptedModel::text_response("Noted."));
    Ok(rig)
}

fn able_to(capabilities: &str) -> String {
    format!("[models.default]\nid = 'scripted/model'\ncapabilities = [{capabilities}]\n")
}

fn upload(name: &str, media_type: &str, bytes: &[u8]) -> Value {
    json!({ "name": name, "media_type": media_type, "data": STANDARD.encode(bytes) })
}

fn with_files(rig: &Rig, message: &str, files: &[Value]) -> RequestBuilder {
    rig.chat_request(json!({ "thread_id": "t", "user": "ana", "message": message, "files": files }))
}

async fn by_whatsapp(rig: &Rig, name: &str, media_type: &str, bytes: &[u8]) -> Result<()> {
    rig.whatsapp("main")?.attach(ANA, File::new(name, media_type, bytes), "").await?;
    rig.settle().await
}

async fn by_mail(rig: &Rig, name: &str, media_type: &str, bytes: &[u8]) -> Result<()> {
    let mail = format!(
        "From: ana@example.org\nTo: desk@clinic.example\nSubject: A file\nMessage-ID: <{}@example.org>
Content-Type: multipart/mixed; boundary=part\n\n--part\n\nHere it is.\n--part\nContent-Type: {media_type}
Content-Disposition: attachment; filename={name}\nContent-Transfer-Encoding: base64\n\n{}\n--part--\n",
        fastrand::u64(..),
        STANDARD.encode(bytes)
    );
    assert_eq!(rig.email("desk")?.post(mail.replace('\n', "\r\n").as_bytes()).await?, 200);
    rig.settle().await
}

fn sent(media_type: &str, bytes: &[u8]) -> (String, Vec<u8>) {
    (media_type.to_owned(), bytes.to_vec())
}
