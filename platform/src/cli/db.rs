//! `deskbell db copy`

use deskbell_sdk::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::screen::print;
use super::settings::ConfigFile;
use super::table::print_table;
use crate::server::DataDir;
use crate::store::{CopyError, Copying, OpenError};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Copy the SQLite database in `data_dir` into the configured `database`, and check every table
    #[command(
        after_help = "Example, with the server stopped and `database` added to its configuration:\n  deskbell db copy && deskbell serve"
    )]
    Copy(ConfigFile),
}

pub(super) async fn db(Command::Copy(file): Command) -> Result<()> {
    let config = file.read()?;
    let url = config
        .database
        .as_ref()
        .ok_or("set `database` in the configuration to the PostgreSQL URL to copy to")?;
    let copying = match Copying::prepare(&config.data_dir, url.expose(), &config.database_schema).await {
        Err(CopyError::Open(OpenError::Locked(folder))) => {
            return Err(format!(
                "a server is using {}; stop it, so that the copy misses nothing",
                folder.display()
            )
            .into());
        }
        prepared => prepared?,
    };
    let data_dir = DataDir::at(&config.data_dir);
    let key = data_dir.file(DataDir::API_KEY).exists().then(|| data_dir.generated_key()).transpose()?;

    let tables = copying.tables();
    let rows: u64 = tables.iter().map(|(_, rows)| rows).sum();
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}% {eta:>4} {msg:<17}")?;
    let bar = ProgressBar::new(2 * rows).with_style(style).with_finish(ProgressFinish::AndClear);
    let progress = |table: &str| {
        if bar.message() != table {
            bar.set_message(table.to_owned());
        }
        bar.inc(1);
    };
    copying.run(key.map(|key| (DataDir::API_KEY, key)).as_slice(), progress).await?;
    drop(bar);

    let lines =
        tables.iter().map(|(name, rows)| [name.as_str(), &rows.to_string(), "same"].map(String::from).into());
    print_table([["TABLE", "ROWS", "CHECKSUM"].map(String::from).into()].into_iter().chain(lines).collect());
    print(&format!(
        "\nCopied {rows} rows. Start the server with this configuration.\nThe SQLite file is left as it was. Never serve from it \
         again, or what it has yet to send will go twice.\n"
    ));
    Ok(())
}
