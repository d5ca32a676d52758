use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{
    CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use deskbell_sdk::File;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::answers::{AnyMedia, OneOf};
use super::extract::Id;
use super::{Answer, Problem, Shared};
use crate::runtime::true_type;
use crate::store::FileData;

const MOST_UPLOADS: usize = 10;

/// A file of a chat request.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Upload {
    pub(super) name: String,
    pub(super) media_type: String,
    /// In base64.
    pub(super) data: String,
}

/// `limit` is for all of them together.
pub(super) fn decode(uploads: Vec<Upload>, limit: usize) -> Answer<Vec<File>> {
    let too_large = |detail| Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail);
    if uploads.len() > MOST_UPLOADS {
        return Err(too_large(format!("A message has at most {MOST_UPLOADS} files.")));
    }
    let (mut files, mut size) = (Vec::new(), 0);
    for Upload { name, media_type, data } in uploads {
        let FileData { name, media_type, .. } = FileData::new(&name, &media_type);
        let bytes = STANDARD.decode(data.replace(['\r', '\n'], "")).ok().filter(|bytes| !bytes.is_empty());
        let bytes = bytes.ok_or_else(|| {
            Problem::invalid(format!("The `data` of the file {name:?} is empty, or is not base64."))
        })?;
        size += bytes.len();
        if size > limit {
            return Err(too_large(format!(
                "The file {name:?} is too large: a message's files may have {limit} bytes in all."
            )));
        }
        let misfit = |why| {
            Problem::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "wrong_file_type",
                format!("The file {name:?} is refused: {why}."),
            )
        };
        files.push(File::new(&name, true_type(&media_type, &bytes).map_err(misfit)?, bytes));
    }
    Ok(files)
}

/// Anybody may have sent it, so it is never shown as a page.
pub(super) async fn download(State(runtime): Shared, Id(id): Id) -> Answer<OneOf<AnyMedia>> {
    if let Some(cause) = runtime.fetch_for_staff(&id).await? {
        let detail = format!("The file could not be fetched from its channel: {cause}.");
        return Err(Problem::new(StatusCode::BAD_GATEWAY, "file_not_fetched", detail));
    }
    let file = runtime.store.read().await?.file(&id).await?;
    let (data, content) = file.ok_or_else(|| Problem::not_found("file_not_found", "fetched file", &id))?;
    let name = form_urlencoded::byte_serialize(data.name.replace(['/', '\\', '*'], "_").as_bytes())
        .collect::<String>()
        .replace('+', "%20");
    let headers = [
        (CONTENT_TYPE, data.media_type),
        (CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}")),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (CONTENT_SECURITY_POLICY, "sandbox".into()),
    ];
    Ok(OneOf::new((headers, content)))
}

/// For the provider that is to send it.
pub(super) async fn with_token(
    runtime: Shared,
    Id((id, token)): Id<(String, String)>,
) -> Answer<OneOf<AnyMedia>> {
    if !runtime.is_file_token(&id, &token) {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "invalid_signature",
            "This address is not ours, or has lapsed.",
        ));
    }
    download(runtime, Id(id)).await
}
