use deskbell_migrations::MIGRATIONS;
use sqlx::SqlSafeStr;
use sqlx::migrate::{Migrate, MigrateError, Migration, MigrationType, Migrator};

use super::OpenError;

/// Applies the migrations that are missing, each in a transaction, with other nodes locked out.
pub(super) async fn run(
    link: &mut impl Migrate,
    place: &str,
    schema_to_create: Option<String>,
    sql: fn(&deskbell_migrations::Migration) -> &'static str,
) -> Result<(), OpenError> {
    let migrations = MIGRATIONS.iter().map(|migration| {
        let sql = sql(migration).into_sql_str();
        Migration::new(migration.version, migration.name.into(), MigrationType::Simple, sql, false)
    });
    let mut migrator = Migrator::with_migrations(migrations.collect());
    if let Some(schema) = schema_to_create {
        migrator.create_schema(schema);
    }
    // `run` would do, but its future cannot be shown to be `Send`.
    migrator.run_direct(None, link, false).await.map_err(|error| match error {
        MigrateError::VersionMissing(found) => {
            let known = MIGRATIONS.last().map_or(0, |migration| migration.version);
            OpenError::Newer { place: place.to_owned(), found, known }
        }
        MigrateError::VersionMismatch(version) => {
            OpenError::unusable(place, format!("its schema version {version} differs from this program's"))
        }
        error => OpenError::unusable(place, error),
    })
}
