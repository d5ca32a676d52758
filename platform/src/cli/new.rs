//! `deskbell new`

use std::path::{Path, PathBuf};

use deskbell_sdk::Result;
use serde_json::json;

use super::screen::print;

const MAIN: &str = include_str!("../../examples/starter/main.rs");
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Where this program was built from: a checkout, or an unpacked package.
const OWN_SOURCE: &str = env!("CARGO_MANIFEST_DIR");
const CRATES: [&str; 2] = ["platform", "sdk"];
/// Cargo's own folders, and the project's dependencies.
const TAKEN_NAMES: &str = "build deps examples incremental test std core alloc deskbell-platform deskbell-sdk mimalloc schemars serde serde_json tokio";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A folder that is empty, or does not exist yet
    dir: PathBuf,
    /// Depend on the Deskbell in this git repository [default: the source that this program was built from]
    #[arg(long, value_name = "URL")]
    git: Option<String>,
    /// Depend on the Deskbell that is checked out in this folder
    #[arg(long, value_name = "DIR", conflicts_with = "git")]
    path: Option<PathBuf>,
}

/// How the project depends on Deskbell.
struct Source {
    dependencies: String,
    /// A table for the manifest's end.
    patches: String,
    /// Gives the project the versions that Deskbell was tested with.
    lock: Option<String>,
}

pub(super) fn new(Arguments { dir, git, path }: Arguments) -> Result<()> {
    let failure =
        |cause: &dyn std::fmt::Display| format!("cannot make a project in {}: {cause}", dir.display());
    let is_new = !dir.exists();
    if !is_new && dir.read_dir().map_err(|error| failure(&error))?.next().is_some() {
        return Err(failure(&"the folder is not empty; choose a new one").into());
    }
    let source = match (git, path) {
        (Some(url), _) => Source::with(|_| format!("{{ git = {} }}", json!(url))),
        (_, Some(path)) => {
            Source::checkout(&path).ok_or(format!("{} is no checkout of Deskbell", path.display()))?
        }
        _ => (Source::fetched_by_cargo()
            .or_else(|| Source::checkout(&Path::new(OWN_SOURCE).join("..")))
            .or_else(Source::packages))
        .ok_or("the source that this program was built from is not here; name one with --git or --path")?,
    };
    let manifest = manifest(&package_name(&dir), &source);
    let files =
        [("Cargo.toml", &*manifest), ("src/main.rs", MAIN), (".gitignore", "/target\n/.deskbell\n/.env\n")];
    let files: Vec<_> =
        files.into_iter().chain(source.lock.as_deref().map(|lock| ("Cargo.lock", lock))).collect();
    let written = std::fs::create_dir_all(dir.join("src"))
        .and_then(|()| files.iter().try_for_each(|(name, text)| std::fs::write(dir.join(name), text)));
    if let Err(error) = written {
        files.iter().for_each(|(name, _)| drop(std::fs::remove_file(dir.join(name))));
        let _ = std::fs::remove_dir(dir.join("src"));
        if is_new {
            let _ = std::fs::remove_dir(&dir);
        }
        return Err(failure(&error).into());
    }
    print(&format!(
        "Made a project in {}. In that folder:\n  cargo test\n  cargo run -- chat\n",
        dir.display()
    ));
    Ok(())
}

impl Source {
    fn with(place: impl Fn(&str) -> String) -> Self {
        let dependencies = CRATES.iter().map(|name| format!("deskbell-{name} = {}\n", place(name))).collect();
        Self { dependencies, patches: String::new(), lock: None }
    }

    fn checkout(root: &Path) -> Option<Self> {
        let root =
            root.canonicalize().ok().filter(|root| CRATES.iter().all(|name| is_crate(&root.join(name))))?;
        let lock = std::fs::read_to_string(root.join("Cargo.lock")).ok();
        Some(Self { lock, ..Self::with(|name| by_path(&root.join(name))) })
    }

    /// After `cargo install --git`, the source is in `git/checkouts/NAME/COMMIT`, a cache that Cargo clears. Its origin lasts.
    fn fetched_by_cargo() -> Option<Self> {
        let [_, commit, name, checkouts, git] =
            *Path::new(OWN_SOURCE).ancestors().collect::<Vec<_>>().first_chunk()?;
        let fetched = git.join("db").join(name.file_name()?).join("FETCH_HEAD");
        let fetched = std::fs::read_to_string(fetched).ok().filter(|_| checkouts.ends_with("checkouts"))?;
        let (url, rev) = (fetched.lines().next()?.rsplit(['\t', ' ']).next()?, commit.file_name()?.to_str()?);
        let url = if url.starts_with('/') { format!("file://{url}") } else { url.to_owned() };
        let lock = std::fs::read_to_string(commit.join("Cargo.lock")).ok();
        Some(Self { lock, ..Self::with(|_| format!("{{ git = {}, rev = {} }}", json!(url), json!(rev))) })
    }

    /// By version. Packages that were unpacked by hand may be in no registry, so it names those.
    fn packages() -> Option<Self> {
        let by_version = Self::with(|_| json!(VERSION).to_string());
        if Path::new(OWN_SOURCE).ancestors().any(|folder| folder.ends_with("registry/src")) {
            return Some(by_version);
        }
        let patch = |name| {
            let folder = Path::new(OWN_SOURCE).with_file_name(format!("deskbell-{name}-{VERSION}"));
            is_crate(&folder).then(|| format!("deskbell-{name} = {}\n", by_path(&folder)))
        };
        let patches: String =
            ["migrations", "platform", "sdk"].into_iter().map(patch).collect::<Option<_>>()?;
        Some(Self { patches: format!("\n[patch.crates-io]\n{patches}"), ..by_version })
    }
}

fn is_crate(folder: &Path) -> bool {
    folder.join("Cargo.toml").is_file()
}

/// A JSON string is also one in TOML.
fn by_path(folder: &Path) -> String {
    format!("{{ path = {} }}", json!(folder.to_string_lossy()))
}

/// The folder's name, as far as Cargo allows.
fn package_name(dir: &Path) -> String {
    let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    let name = dir.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<_> = name
        .split(|sign: char| !sign.is_ascii_alphanumeric() && sign != '_')
        .filter(|word| !word.is_empty())
        .collect();
    match words.join("-") {
        name if name.is_empty() => "desk".into(),
        name if !name.starts_with(char::is_alphabetic)
            || TAKEN_NAMES.split(' ').any(|taken| taken == name) =>
        {
            format!("desk-{name}")
        }
        name => name,
    }
}

fn manifest(name: &str, Source { dependencies, patches, .. }: &Source) -> String {
    format!(
        r#"[package]
name = "{name}"
version = "0.1.0"
edition = "2024"
publish = false

[dependencies]
{dependencies}mimalloc = {{ version = "3", features = ["no_thp"] }}
schemars = "1"
serde = {{ version = "1", features = ["derive"] }}

[dev-dependencies]
serde_json = "1"
tokio = {{ version = "1", features = ["macros"] }}

# Builds are quicker without debug information. Unoptimised, hashing one password takes half a second.
[profile.dev]
debug = false
package.argon2.opt-level = 3

[profile.release]
codegen-units = 1
lto = "thin"

# It stands by itself, also in a folder of another workspace.
[workspace]
{patches}"#
    )
}
