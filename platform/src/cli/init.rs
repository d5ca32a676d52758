//! `deskbell init`

use std::io::{ErrorKind, Write};

use deskbell_sdk::Result;

use super::screen::print;
use super::settings::DEFAULT_FILE;

const TEMPLATE: &str = include_str!("../../examples/starter/declared.toml");

pub(super) fn init() -> Result<()> {
    let mut file = std::fs::File::create_new(DEFAULT_FILE).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => format!("{DEFAULT_FILE} exists already, and was left as it is"),
        _ => format!("cannot write {DEFAULT_FILE}: {error}"),
    })?;
    // In an author's own program, what is written in Rust is wanted.
    let text = if super::program_name() == "deskbell" {
        TEMPLATE.into()
    } else {
        TEMPLATE.replace("\nserved_", "\n# served_")
    };
    if let Err(error) = file.write_all(text.as_bytes()) {
        let _ = std::fs::remove_file(DEFAULT_FILE);
        return Err(format!("cannot write {DEFAULT_FILE}: {error}").into());
    }
    print(&format!(
        "Wrote {DEFAULT_FILE}, which declares the agent `helper`. It needs a model: put a provider's key, such as\n\
         OPENAI_API_KEY, in .env, or name one in the file. Then:\n  {} chat helper\n",
        super::program_name()
    ));
    Ok(())
}
