//! A backup is a SQLite database, with the data folder's other files in a table, and then its SHA-256 and a mark.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use deskbell_migrations::MIGRATIONS;
use sha2::{Digest, Sha256};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use sqlx::{ConnectOptions, Connection as _, SqliteConnection};

use super::{OpenError, sqlite};

/// Its last byte is the number of the format.
const MARK: &[u8; 16] = b"Deskbell backup1";
const CHECKSUM_BYTES: usize = 32;
const SQLITE_HEADER: &[u8; 16] = b"SQLite format 3\0";

/// A file's name and its text.
pub(crate) type KeptFile = (String, String);

#[derive(Debug, thiserror::Error)]
pub(crate) enum BackupError {
    #[error("it was not written by `deskbell backup`")]
    Foreign,
    #[error("it is damaged: its end is missing, or it is a plain database and no backup")]
    Cut,
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("it was written by a newer Deskbell; upgrade this one")]
    Newer,
    #[error("{0}")]
    Database(String),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    File(#[from] io::Error),
}

impl From<sqlx::Error> for BackupError {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(
            error.as_database_error().map_or_else(|| error.to_string(), |error| error.message().to_owned()),
        )
    }
}

/// In bytes, without its log. An error if there is none.
pub(crate) fn database_size(data_dir: &Path) -> Result<u64, OpenError> {
    let (options, place) = sqlite::options_and_place(data_dir);
    options.get_filename().metadata().map(|file| file.len()).map_err(|_| OpenError::Missing(place))
}

/// Fills the empty file `target` from one moment of the database, beside a server or with none, and syncs it.
pub(crate) async fn write_backup(
    data_dir: &Path,
    files: &[KeptFile],
    target: &Path,
) -> Result<(), BackupError> {
    let mut source = sqlite::options_and_place(data_dir).0.read_only(true).connect().await?;
    let name = target.to_str().ok_or_else(|| io::Error::other("its path is not UTF-8"))?;
    sqlx::query("VACUUM INTO $1").bind(name).execute(&mut source).await?;
    source.close().await?;

    let mut copy = open_draft(target).await?;
    sqlx::raw_sql("CREATE TABLE backup_files (name TEXT NOT NULL, content TEXT NOT NULL)")
        .execute(&mut copy)
        .await?;
    for (name, content) in files {
        sqlx::query("INSERT INTO backup_files VALUES ($1, $2)")
            .bind(name)
            .bind(content)
            .execute(&mut copy)
            .await?;
    }
    copy.close().await?;

    let mut file = File::options().read(true).append(true).open(target)?;
    let checksum = pour(&mut file, io::sink(), |_| ())?;
    file.write_all(&[&checksum[..], MARK].concat())?;
    Ok(file.sync_all()?)
}

/// A draft is thrown away if anything fails, so it needs no journal.
async fn open_draft(path: &Path) -> sqlx::Result<SqliteConnection> {
    SqliteConnectOptions::new()
        .filename(path)
        .journal_mode(SqliteJournalMode::Off)
        .disable_statement_logging()
        .connect()
        .await
}

/// Gives the checksum of what has gone through.
fn pour(mut from: impl Read, mut to: impl Write, progress: impl Fn(u64)) -> io::Result<[u8; CHECKSUM_BYTES]> {
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 1 << 20]);
    while let count @ 1.. = from.read(&mut buffer)? {
        hash.update(&buffer[..count]);
        to.write_all(&buffer[..count])?;
        progress(count as u64);
    }
    Ok(hash.finalize().into())
}

/// A file that ends as a backup does.
pub(crate) struct Backup {
    path: PathBuf,
    /// Of its database.
    pub(crate) size: u64,
    checksum: [u8; CHECKSUM_BYTES],
}

impl Backup {
    pub(crate) fn open(path: &Path) -> Result<Self, BackupError> {
        let (metadata, mut start, mut checksum, mut mark) =
            (path.metadata()?, [0; 16], [0; CHECKSUM_BYTES], [0; 16]);
        let size =
            metadata.len().checked_sub((CHECKSUM_BYTES + MARK.len()) as u64).filter(|_| metadata.is_file());
        let (size, mut file) = (size.ok_or(BackupError::Foreign)?, File::open(path)?);
        file.read_exact(&mut start)?;
        file.seek(SeekFrom::Start(size))?;
        file.read_exact(&mut checksum)?;
        file.read_exact(&mut mark)?;
        match mark {
            _ if mark == *MARK => Ok(Self { path: path.to_owned(), size, checksum }),
            [words @ .., b'2'..=b'9'] if MARK.starts_with(&words) => Err(BackupError::Newer),
            _ if start == *SQLITE_HEADER => Err(BackupError::Cut),
            _ => Err(BackupError::Foreign),
        }
    }

    /// Checks it, makes the empty file `target` its database, and gives its other files. `progress` is told of the bytes.
    pub(crate) async fn unpack(
        &self,
        target: &Path,
        progress: impl Fn(u64) + Send + 'static,
    ) -> Result<Vec<KeptFile>, BackupError> {
        let (from, to) = (File::open(&self.path)?.take(self.size), File::options().write(true).open(target)?);
        let poured =
            tokio::task::spawn_blocking(move || pour(from, to, progress)).await.map_err(io::Error::other)?;
        if poured? != self.checksum {
            return Err(BackupError::Damaged("its checksum does not fit".into()));
        }
        let mut link = open_draft(target).await?;
        let version: i64 =
            sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations").fetch_one(&mut link).await?;
        if MIGRATIONS.iter().all(|known| known.version < version) {
            return Err(BackupError::Newer);
        }
        let verdict: String = sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(&mut link).await?;
        if verdict != "ok" {
            return Err(BackupError::Damaged(verdict));
        }
        let files = sqlx::query_as("SELECT name, content FROM backup_files").fetch_all(&mut link).await?;
        sqlx::raw_sql("PRAGMA secure_delete = ON; DROP TABLE backup_files").execute(&mut link).await?;
        link.close().await?;
        File::options().write(true).open(target)?.sync_all()?;
        Ok(files)
    }
}
