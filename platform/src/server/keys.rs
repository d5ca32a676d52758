//! Where the admin keys come from.

use super::{DataDir, KEY_VARIABLE};
use crate::config::{Config, Environment, Secret};
use crate::store::{self, Connection, Store};

pub(super) async fn or_generated_key(
    configured: Vec<Secret>,
    data_dir: &DataDir,
    store: &Store,
) -> Result<Vec<Secret>, String> {
    Ok(if configured.is_empty() { vec![generated_key(data_dir, store).await?] } else { configured })
}

/// The key of the node that started first, so that every node takes it.
async fn generated_key(data_dir: &DataDir, store: &Store) -> Result<Secret, String> {
    async fn share(connection: &mut Connection, own: &Secret) -> store::Result<String> {
        connection.secret(DataDir::API_KEY, own.expose()).await
    }
    let own = data_dir.generated_key()?;
    if !store.is_shared() {
        return Ok(own);
    }
    let shared =
        store.write(share, own).await.map_err(|error| format!("cannot write to the database: {error}"))?;
    data_dir.write(DataDir::API_KEY, &shared).map(|()| Secret::new(shared))
}

pub(super) fn configured_keys(config: &Config, environment: &Environment) -> Result<Vec<Secret>, String> {
    match &config.api_keys {
        Some(keys) if keys.is_empty() => {
            Err("`api_keys` is empty; list a key, or leave it out to have one made".into())
        }
        Some(keys) => Ok(keys.iter().map(|key| Secret::new(key.expose())).collect()),
        None => Ok(environment.filled(KEY_VARIABLE).map(Secret::new).into_iter().collect()),
    }
}
