//! Names that the code spells out where it uses them.

use std::collections::BTreeSet;

use deskbell_sdk::Result;

use super::{assert_keeps, path, recorded, sources};

/// Those that follow one of `leads`, and the recorded ones that are still anywhere in the code. The manual's `page` has each.
fn assert_keeps_names(name: &str, leads: &[&str], page: &str) -> Result<()> {
    let files = [sources(&path("src"))?, sources(&path("../sdk/src"))?].concat();
    let code: String = files.into_iter().map(|(_, code)| code).collect();
    let mut names: BTreeSet<_> = recorded(name)?
        .into_iter()
        .filter(|name| code.contains(&format!("\"{name}\"")) || code.contains(&format!("'{name}'")))
        .collect();
    for rest in leads.iter().flat_map(|lead| code.split(lead).skip(1)) {
        let rest = rest.trim_start_matches(|sign: char| sign.is_ascii_uppercase() || "_, ".contains(sign));
        let literal = rest.strip_prefix('"').and_then(|rest| rest.split('"').next());
        names.extend(
            literal
                .filter(|name| name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_' | b'.')))
                .map(str::to_owned),
        );
    }
    let manual = std::fs::read_to_string(path(&format!("../docs/{page}")))?;
    let missing: Vec<_> = names.iter().filter(|name| !manual.contains(&format!("`{name}`"))).collect();
    assert!(missing.is_empty(), "docs/{page} lacks {missing:?}");
    assert_keeps(name, names)
}

#[test]
fn every_error_code_stays() -> Result<()> {
    assert_keeps_names(
        "errors",
        &["(StatusCode::", "( StatusCode::", "not_found(", "not_here(&runtime", "not_here(runtime"],
        "errors.md",
    )
}

#[test]
fn every_events_name_stays() -> Result<()> {
    assert_keeps_names("events", &["NewEvent::new(", "live_event("], "http.md")
}

#[test]
fn every_error_code_keeps_its_status() -> Result<()> {
    let code: String = sources(&path("src/api"))?.into_iter().map(|(_, code)| code).collect();
    let pair = |rest: &str| {
        let (status, rest) = rest.split_once(", \"")?;
        let is_status = status.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        rest.split('"')
            .next()
            .filter(|code| is_status && !code.contains(' '))
            .map(|code| format!("{code} {status}"))
    };
    assert_keeps("statuses", code.split("StatusCode::").skip(1).filter_map(pair).collect())
}
