use std::fmt;

type Source = Box<dyn std::error::Error + Send + Sync>;

/// The result of an `execute` function, a tool, a step or a workflow.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any failure. `?` makes one from a standard error, and `.into()` from a string.
///
/// ```
/// use deskbell_sdk::{Error, Permanent, Result};
///
/// fn age(text: &str) -> Result<u8> {
///     text.parse().permanent()
/// }
///
/// assert!(age("old").unwrap_err().is_permanent());
/// assert!(!Error::from("the diary is busy").is_permanent());
/// ```
pub struct Error {
    source: Source,
    kind: ErrorKind,
    permanent: bool,
}

/// Where an [`Error`] came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// Your own code, or a library that it called.
    Other,
    /// A name or a value that does not fit, such as a stored record of another type.
    Invalid,
    /// The model is not configured, or failed after every retry.
    Model,
    /// A [hook](crate::hooks) or `execute` [refused](Error::refusal).
    Refused,
    /// A budget is spent.
    Budget,
    /// A limit on size or count was passed.
    Limit,
    /// A limit on time was passed.
    Timeout,
    /// Code panicked.
    Panic,
    /// What was recorded before a restart does not fit today's code.
    Replay,
    /// The process died each time that it tried this work.
    Crash,
    /// The run that was waited for was cancelled.
    Cancelled,
    /// The database refused.
    Storage,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, source: impl Into<Source>) -> Self {
        Self { source: source.into(), kind, permanent: false }
    }

    /// An error that no retry can mend.
    pub(crate) fn invalid(message: String) -> Self {
        Self::new(ErrorKind::Invalid, message).permanent()
    }

    /// A no, in words for whoever asked. If it ends a turn, these words are the reply and staff get no notice.
    pub fn refusal(words: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, words.into()).permanent()
    }

    /// Marks the error as one that trying again cannot mend, so that its step is not retried.
    #[must_use]
    pub fn permanent(mut self) -> Self {
        self.permanent = true;
        self
    }

    /// Whether [`permanent`](Self::permanent) was called.
    pub fn is_permanent(&self) -> bool {
        self.permanent
    }

    /// Where the error came from.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl<E: Into<Source>> From<E> for Error {
    fn from(source: E) -> Self {
        Self::new(ErrorKind::Other, source)
    }
}

impl fmt::Display for Error {
    /// Writes the causes too, since only this text is stored.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.source.to_string();
        for cause in std::iter::successors(self.source.source(), |cause| cause.source()) {
            let cause = cause.to_string();
            if !text.contains(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        f.write_str(&text)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind)
    }
}

/// Adds [`permanent`](Error::permanent) to results.
pub trait Permanent<T> {
    /// Marks the error, if there is one, as permanent.
    fn permanent(self) -> Result<T>;
}

impl<T, E: Into<Error>> Permanent<T> for Result<T, E> {
    fn permanent(self) -> Result<T> {
        self.map_err(|error| error.into().permanent())
    }
}
