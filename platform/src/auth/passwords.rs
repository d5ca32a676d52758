//! Argon2id, away from the threads that serve requests.

use argon2::Argon2;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use tokio::sync::Semaphore;

use super::Denial;
use crate::config::Secret;

const LENGTH: std::ops::RangeInclusive<usize> = 10..=256;

/// Each hash takes a core and 19 MB, and anybody can ask for one.
static PLACES: Semaphore = Semaphore::const_new(2);

pub(super) async fn hash(password: Secret) -> Result<String, Denial> {
    if !LENGTH.contains(&password.expose().chars().count()) {
        return Err(Denial::Invalid(format!(
            "a password has {} to {} characters",
            LENGTH.start(),
            LENGTH.end()
        )));
    }
    let work =
        move || Argon2::default().hash_password(password.expose().as_bytes()).map(|hash| hash.to_string());
    in_turn(work).await?.map_err(Denial::internal)
}

/// It takes as long with no hash, so that the time does not tell who has an account.
pub(super) async fn fits(password: Secret, hash: Option<String>) -> Result<bool, Denial> {
    in_turn(move || {
        let (argon2, password) = (Argon2::default(), password.expose().as_bytes());
        match hash {
            Some(hash) => argon2.verify_password(password, hash.as_str()).is_ok(),
            None => {
                let _ = std::hint::black_box(argon2.hash_password(password));
                false
            }
        }
    })
    .await
}

async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Denial> {
    let place = PLACES.acquire().await.map_err(Denial::internal)?;
    // The place goes with the work, which a caller who hangs up does not stop.
    let work = tokio::task::spawn_blocking(move || {
        let _place = place;
        work()
    });
    work.await.map_err(Denial::internal)
}
