//! Writing to the number that a patient gave.

use deskbell_sdk::{ErrorKind, Result, Run};

/// Says `news` in the run's thread, and texts it to `phone` as well.
pub(super) async fn tell(run: &Run, name: &str, news: &str, phone: Option<&str>) -> Result<()> {
    run.say(name, news).await?;
    if let Some(phone) = phone {
        if_reachable(run.say(format!("{name}-text"), news).to(phone).await)?;
    }
    Ok(())
}

/// `None` if no channel takes the number, which must not cost the patient their visit.
pub(super) fn if_reachable<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Invalid => Ok(None),
        outcome => outcome.map(Some),
    }
}
