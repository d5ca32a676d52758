//! `/widget.js`: the modules in `web/widget/` as one script, since a page loads it with one plain tag.

use std::sync::LazyLock;

use axum::http::header::{
    ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, ETAG, VARY,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use sha2::{Digest, Sha256};

use crate::api::answers::{Asset, OneOf};
use crate::api::header_lists;

/// They share one scope, so no two may declare the same name. Only the last does anything as it loads.
const MODULES: [&str; 10] = [
    include_str!("../../../web/widget/dom.js"),
    include_str!("../../../web/widget/markdown.js"),
    include_str!("../../../web/widget/session.js"),
    include_str!("../../../web/widget/feed.js"),
    include_str!("../../../web/widget/log.js"),
    include_str!("../../../web/widget/outgoing.js"),
    include_str!("../../../web/widget/conversation.js"),
    include_str!("../../../web/widget/composer.js"),
    include_str!("../../../web/widget/panel.js"),
    include_str!("../../../web/widget/main.js"),
];
const STYLES: &str = include_str!("../../../web/widget/widget.css");
/// How the lines start that are left out: imports, and comments.
const LEFT_OUT: [&str; 4] = ["import ", "//", "/*", "*"];

struct Script {
    text: String,
    deflated: Vec<u8>,
    tag: String,
}

static SCRIPT: LazyLock<Script> = LazyLock::new(|| {
    let lines = MODULES.iter().flat_map(|module| module.lines()).map(str::trim);
    let code: Vec<_> = (lines.filter(|line| !LEFT_OUT.iter().any(|start| line.starts_with(start))))
        .map(|line| line.strip_prefix("export ").unwrap_or(line))
        .collect();
    let text =
        format!("((STYLES) => {{\n'use strict';{}\n}})({});\n", code.join("\n"), serde_json::json!(STYLES));
    Script {
        deflated: miniz_oxide::deflate::compress_to_vec_zlib(text.as_bytes(), 9),
        // Weak, since it stands for both encodings.
        tag: format!("W/\"{}\"", hex::encode(&Sha256::digest(&text)[..12])),
        text,
    }
});

pub(in crate::api) async fn script(headers: HeaderMap) -> OneOf<Asset> {
    let Script { text, deflated, tag } = &*SCRIPT;
    let common = [
        (CONTENT_TYPE, "text/javascript; charset=utf-8"),
        (ETAG, tag.as_str()),
        // Its address never changes, so an upgrade reaches sites only as this runs out.
        (CACHE_CONTROL, "public, max-age=300"),
        (VARY, "accept-encoding"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // For pages that check its integrity, or isolate themselves.
        (ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
        (HeaderName::from_static("cross-origin-resource-policy"), "cross-origin"),
    ];
    if header_lists(&headers, "if-none-match", tag) {
        OneOf::new((StatusCode::NOT_MODIFIED, common))
    } else if header_lists(&headers, "accept-encoding", "deflate") {
        OneOf::new((common, [(CONTENT_ENCODING, "deflate")], deflated.as_slice()))
    } else {
        OneOf::new((common, text.as_str()))
    }
}
