use crate::store::StoreError;

/// Why something was not done for a member of staff.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Denial {
    #[error("the email, the password or the code is wrong")]
    WrongCredentials,
    #[error("this account also needs the code from its authenticator app")]
    CodeRequired,
    #[error("the password is wrong")]
    WrongPassword,
    #[error("the code is wrong")]
    WrongCode,
    #[error("there have been too many wrong tries; wait for a quarter of an hour")]
    TooManyTries,
    #[error("this link has been used or has expired; ask for a new one")]
    LinkUsed,
    #[error("the session has ended")]
    SignedOut,
    #[error("there is no such account")]
    NoSuchAccount,
    #[error("an account with this email exists")]
    EmailTaken,
    #[error("this is the last admin; another must be able to sign in first")]
    LastAdmin,
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Internal(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Of a write. A denial is committed like any outcome, so it must come before the first change.
pub(super) type Decided<T = ()> = crate::store::Result<Result<T, Denial>>;

impl Denial {
    pub(super) fn internal(cause: impl ToString) -> Self {
        Self::Internal(cause.to_string())
    }
}
