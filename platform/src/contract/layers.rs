use deskbell_sdk::Result;

use super::{path, sources};

/// A module imports only those of later lines.
const LAYERS: [&[&str]; 10] = [
    &["cli", "testing"],
    &["server", "client"],
    &["api", "channels", "simulator", "temporal"],
    &["auth", "console"],
    &["runtime"],
    &["models", "store", "tools"],
    &["telemetry"],
    &["usage"],
    &["config", "outbound"],
    &["clock"],
];

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|modules| modules.contains(&module))
}

/// The modules that follow each `crate::`, also those in braces.
fn imports(code: &str) -> Vec<&str> {
    fn first_word(text: &str) -> &str {
        text.trim_start()
            .split(|sign: char| !sign.is_alphanumeric() && sign != '_')
            .next()
            .unwrap_or_default()
    }
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap_or_default().split(',').collect(),
        None => vec![rest],
    });
    paths.map(first_word).filter(|word| layer(word).is_some()).collect()
}

#[test]
fn imports_run_only_downward() -> Result<()> {
    assert_eq!(imports("use crate::{api, store::{A, B}}; crate::cli::run()"), ["api", "store", "cli"]);
    for (file, code) in sources(&path("src"))? {
        let parts: Vec<_> = file
            .strip_prefix(path("src"))?
            .with_extension("")
            .iter()
            .map(|part| part.display().to_string())
            .collect();
        if parts[0] == "lib" {
            continue;
        }
        let own = layer(&parts[0]).ok_or(format!("give `{}` a layer", parts[0]))?;
        let depth = parts.iter().filter(|part| *part != "mod").count();
        let code = code.replace(&"super::".repeat(depth), "crate::");
        for other in imports(&code).into_iter().filter(|other| *other != parts[0]) {
            assert!(layer(other) > Some(own), "{} imports `{other}`", file.display());
        }
    }
    Ok(())
}

#[test]
fn the_sdk_brings_no_server_along() -> Result<()> {
    let manifest = std::fs::read_to_string(path("../sdk/Cargo.toml"))?;
    for heavy in ["axum", "sqlx", "reqwest", "deskbell-platform"] {
        assert!(!manifest.contains(heavy), "{heavy}");
    }
    Ok(())
}
