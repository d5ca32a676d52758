use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum StoreError {
    /// The fence has been raised: the work was cancelled, or belongs to another worker now.
    #[error("this worker no longer holds its claim")]
    Stale,
    #[error("another write has removed what this one had read")]
    Overtaken,
    #[error("a backup or another program is reading the database")]
    StillRead,
    #[error("the database is closed")]
    Closed,
    #[error("the database did not answer within {0:?}")]
    Silent(Duration),
    #[error("stored data cannot be read: {0}")]
    Malformed(String),
    /// Shared, since one failed commit answers many writes.
    #[error("{}", plainly(.0))]
    Database(Arc<sqlx::Error>),
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(Arc::new(error))
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

/// A database that cannot be opened.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OpenError {
    #[error("another Deskbell is already serving from {0}; stop it, or give this one its own `data_dir`")]
    Locked(PathBuf),
    #[error(
        "{place} has schema version {found}, from a newer Deskbell than this one, which knows up to version \
         {known}; upgrade Deskbell. Nothing was changed"
    )]
    Newer { place: String, found: i64, known: i64 },
    #[error(
        "`database` must be a URL such as postgres://user:password@host/name; leave it out to use SQLite"
    )]
    BadUrl,
    #[error(
        "{0} does not exist yet; run this where the server runs, or give its configuration with --config"
    )]
    Missing(String),
    #[error("cannot use {place}: {cause}")]
    Unusable { place: String, cause: String },
}

impl OpenError {
    pub(super) fn unusable(place: &str, cause: impl std::fmt::Display) -> Self {
        let cause = plainly(&cause);
        let cause = ["error returned from database: ", "error communicating with database: "]
            .iter()
            .fold(cause.as_str(), |cause, prefix| cause.rsplit(prefix).next().unwrap_or(cause));
        Self::Unusable { place: place.to_owned(), cause: cause.to_owned() }
    }
}

/// sqlx ends PostgreSQL's messages with a line of PostgreSQL's own source, which reads like one of the user's file.
fn plainly(error: &impl std::fmt::Display) -> String {
    let text = error.to_string();
    match text.rsplit_once(" at line ") {
        Some((message, line)) if line.parse::<u32>().is_ok() => message.to_owned(),
        _ => text,
    }
}
