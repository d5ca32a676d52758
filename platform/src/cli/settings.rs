//! Gathering the configuration from the flags, the file and the environment.

use std::path::{Path, PathBuf};

use crate::config::{Config, ConfigError, Environment};

pub(super) const DEFAULT_FILE: &str = "deskbell.toml";

/// For a command that asks no model.
#[derive(clap::Args, Clone)]
pub(super) struct ConfigFile {
    /// The configuration file [default: deskbell.toml, if there is one]
    #[arg(long = "config", id = "config", global = true, value_name = "FILE")]
    path: Option<PathBuf>,
}

impl ConfigFile {
    pub(super) fn settings(&self) -> Settings {
        Settings { file: self.clone(), model: None }
    }

    pub(super) fn read(&self) -> Result<Config, ConfigError> {
        let settings = self.settings();
        settings.config(&settings.environment()?)
    }
}

#[derive(clap::Args)]
pub(super) struct Settings {
    #[command(flatten)]
    file: ConfigFile,
    /// The default model: an alias, provider/model, @cf/... or a bare id
    #[arg(long, global = true, value_name = "ID")]
    pub(super) model: Option<String>,
}

impl Settings {
    /// The process's variables win over the `.env` beside the configuration, and that over the one here.
    pub(super) fn environment(&self) -> Result<Environment, ConfigError> {
        self.environment_with([])
    }

    /// `fixed` win over all others.
    pub(super) fn environment_with(
        &self,
        fixed: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Environment, ConfigError> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        let mut environment: Environment = std::env::vars_os().filter_map(text).chain(fixed).collect();
        if let Some(file) = &self.file.path {
            environment.add_file(&file.with_file_name(".env"))?;
        }
        environment.add_file(Path::new(".env"))?;
        Ok(environment)
    }

    /// Of the configuration file, or empty if that cannot be read as UTF-8.
    pub(super) fn text(&self) -> String {
        std::fs::read_to_string(self.file.path.as_deref().unwrap_or(Path::new(DEFAULT_FILE)))
            .unwrap_or_default()
    }

    pub(super) fn config(&self, environment: &Environment) -> Result<Config, ConfigError> {
        let file = self.file.path.as_deref().or(Some(Path::new(DEFAULT_FILE)).filter(|file| file.exists()));
        let mut config = file.map(|file| Config::read(file, environment)).transpose()?.unwrap_or_default();
        if let Some(model) = &self.model {
            config.set_default_model(model.clone());
        }
        Ok(config)
    }
}
