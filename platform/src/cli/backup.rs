//! `deskbell backup` and `deskbell restore`. Each writes a draft, which gets its name only once it is whole.

use std::path::{Path, PathBuf};
use std::time::Duration;

use deskbell_sdk::Result;
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use tempfile::NamedTempFile;

use super::screen::print;
use super::settings::ConfigFile;
use super::signals::StopRequests;
use crate::server::DataDir;
use crate::store::{self, Backup, SQLITE_FILE, SQLITE_LOCK};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The backup
    file: PathBuf,
    #[command(flatten)]
    config: ConfigFile,
}

impl Arguments {
    fn data_dir(&self) -> Result<PathBuf> {
        let config = self.config.read()?;
        match config.database {
            Some(_) => Err("the configuration has a PostgreSQL `database`: use pg_dump and pg_restore, as the manual's page on operating says".into()),
            None => Ok(config.data_dir),
        }
    }
}

pub(super) async fn back_up(arguments: Arguments) -> Result<()> {
    let (data_dir, file) = (arguments.data_dir()?, &arguments.file);
    let written = unless_stopped(write(&data_dir, file)).await;
    written.map_err(|cause| format!("cannot back up to {}: {cause}. Nothing was changed", file.display()))?;
    let size = HumanBytes(file.metadata()?.len());
    print(&format!(
        "Wrote {} ({size}). It holds every message and the server's own keys, so keep it private.\n",
        file.display()
    ));
    Ok(())
}

async fn write(data_dir: &Path, file: &Path) -> Result<()> {
    let bar = progress_bar(store::database_size(data_dir)?)?;
    if file.exists() {
        return Err("it exists already; choose another name".into());
    }
    let folder = std::path::absolute(file)?.parent().ok_or("it is no file's name")?.to_owned();
    let (files, draft) = (DataDir::at(data_dir).kept_files()?, draft_in(&folder)?);
    let watch = async {
        loop {
            tokio::time::sleep(Duration::from_millis(200)).await;
            bar.set_position(draft.path().metadata().map_or(0, |file| file.len()));
        }
    };
    tokio::select! {
        written = store::write_backup(data_dir, &files, draft.path()) => written?,
        never = watch => never,
    }
    name(draft, file, &folder)
}

pub(super) async fn restore(arguments: Arguments) -> Result<()> {
    let (data_dir, file) = (arguments.data_dir()?, &arguments.file);
    let restored = unless_stopped(unpack(file, &data_dir)).await;
    restored.map_err(|cause| format!("cannot restore {}: {cause}. Nothing was changed", file.display()))?;
    print(&format!(
        "Restored into {}. Once started, the server carries on from the time of the backup, so it may send again what has gone \
         out since.\n",
        data_dir.display()
    ));
    Ok(())
}

async fn unpack(file: &Path, data_dir: &Path) -> Result<()> {
    let (backup, mut made) =
        (Backup::open(file)?, vec![data_dir.join(".gitignore"), data_dir.join(SQLITE_LOCK), data_dir.into()]);
    made.retain(|path| !path.exists());
    let folder = DataDir::create(data_dir)?;
    let lock = store::keep_servers_out(data_dir);
    // A log that was left behind would be played into the new database.
    let names = [SQLITE_FILE, &format!("{SQLITE_FILE}-wal"), DataDir::API_KEY];
    if let Some(path) = names.map(|name| data_dir.join(name)).into_iter().find(|path| path.exists()) {
        return Err(format!(
            "{} exists already; move that folder away, or choose another `data_dir`",
            path.display()
        )
        .into());
    }
    let (_lock, _scaffold) = (lock?, Scaffold { made, database: data_dir.join(SQLITE_FILE) });
    let (bar, draft) = (progress_bar(backup.size)?, draft_in(data_dir)?);
    let mut files = backup.unpack(draft.path(), move |bytes| bar.inc(bytes)).await?;
    files.retain(|(name, _)| DataDir::is_kept(name));
    let written = files.iter().try_for_each(|(name, text)| folder.write(name, text));
    let named = written.map_err(Into::into).and_then(|()| name(draft, &folder.file(SQLITE_FILE), data_dir));
    if named.is_err() {
        files.iter().for_each(|(name, _)| drop(std::fs::remove_file(folder.file(name))));
    }
    named
}

/// Removes what was made for a database which never came.
struct Scaffold {
    made: Vec<PathBuf>,
    database: PathBuf,
}

impl Drop for Scaffold {
    fn drop(&mut self) {
        for path in self.made.iter().filter(|_| !self.database.exists()) {
            let _ = std::fs::remove_file(path).or_else(|_| std::fs::remove_dir(path));
        }
    }
}

/// Only its owner can read it.
fn draft_in(folder: &Path) -> Result<NamedTempFile> {
    let draft = tempfile::Builder::new().prefix(".deskbell-draft-").tempfile_in(folder);
    Ok(draft.map_err(|error| format!("cannot write to {}: {}", folder.display(), error.kind()))?)
}

fn name(draft: NamedTempFile, file: &Path, folder: &Path) -> Result<()> {
    draft.persist_noclobber(file).map_err(|error| error.error)?;
    // Not every system can sync a folder.
    let _ = std::fs::File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// Dropping the work removes its draft.
async fn unless_stopped(work: impl Future<Output = Result<()>>) -> Result<()> {
    let mut stop_requests = StopRequests::listen()?;
    tokio::select! {
        done = work => done,
        () = stop_requests.next() => Err("it was interrupted".into()),
    }
}

fn progress_bar(bytes: u64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}% {eta:>4}")?;
    Ok(ProgressBar::new(bytes).with_style(style).with_finish(ProgressFinish::AndClear))
}
