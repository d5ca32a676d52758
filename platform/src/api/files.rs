use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::{
    CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Response};

use super::extract::Id;
use super::{Answer, Problem, Shared};

/// Anybody may have sent it, so it is never shown as a page.
pub(super) async fn download(State(runtime): Shared, Id(id): Id) -> Answer<Response> {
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
    Ok((headers, content).into_response())
}

/// For the provider that is to send it.
pub(super) async fn with_token(runtime: Shared, Id((id, token)): Id<(String, String)>) -> Answer<Response> {
    if !runtime.is_file_token(&id, &token) {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "invalid_signature",
            "This address is not ours, or has lapsed.",
        ));
    }
    download(runtime, Id(id)).await
}
