//! Tests that hold the code to the public surface in `platform/contract/`, and to its layers.

mod commands;
mod configuration;
mod http;
mod layers;
mod names;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use deskbell_sdk::Result;

fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

fn recorded(name: &str) -> Result<BTreeSet<String>> {
    Ok(std::fs::read_to_string(path(&format!("contract/{name}.txt")))?.lines().map(str::to_owned).collect())
}

/// Each line is one promise. Recording adds lines, and never takes one away.
fn assert_keeps(name: &str, present: BTreeSet<String>) -> Result<()> {
    let recorded = recorded(name)?;
    let broken: Vec<_> = recorded.difference(&present).collect();
    assert!(broken.is_empty(), "programs may rely on these lines of contract/{name}.txt: {broken:#?}");
    let new: Vec<_> = present.difference(&recorded).collect();
    if std::env::var_os("DESKBELL_RECORD").is_some() {
        let lines: String = present.iter().map(|line| format!("{line}\n")).collect();
        return Ok(std::fs::write(path(&format!("contract/{name}.txt")), lines)?);
    }
    assert!(new.is_empty(), "to promise these for good, run this with DESKBELL_RECORD=1: {new:#?}");
    Ok(())
}

/// Each Rust file under `folder` that is not a test, without its comments and its tests.
fn sources(folder: &Path) -> Result<Vec<(PathBuf, String)>> {
    let mut found = Vec::new();
    for entry in folder.read_dir()? {
        let file = entry?.path();
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        if name.ends_with("tests") || file == path("src/contract") {
            continue;
        }
        if file.is_dir() {
            found.extend(sources(&file)?);
        } else if file.extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(&file)?;
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default().lines();
            found.push((
                file,
                code.map(str::trim).filter(|line| !line.starts_with("//")).collect::<Vec<_>>().join(" "),
            ));
        }
    }
    Ok(found)
}
