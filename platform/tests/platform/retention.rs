//! What is forgotten with age, and what is not.

use deskbell_sdk::*;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_providers_id_is_known_for_ninety_days_and_an_idempotency_key_for_good() -> Result<()> {
    let rig = Rig::with_config(echo(), WHATSAPP).await?;
    let deliver = async || -> Result<usize> {
        rig.meta()
            .post_message(PHONE, json!({ "id": "wamid.1", "type": "text", "text": { "body": "hi" } }))
            .await?;
        rig.settle().await.map(|()| rig.meta().received(PHONE).len())
    };
    let chat = async || ok(rig.message("t", "hi").header("idempotency-key", "once")).await;
    let first = chat().await?;
    assert_eq!(deliver().await?, 1);

    rig.advance(89 * DAY).await?;
    assert_eq!(deliver().await?, 1);
    rig.advance(DAY + 2 * HOUR).await?;

    let forgotten = async {
        while deliver().await? < 2 {}
        Ok::<_, Error>(())
    };
    tokio::time::timeout(PATIENCE, forgotten).await??;
    assert_eq!(chat().await?, first);
    Ok(())
}
