//! The data folder's small files, which only their owner may read.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::auth;
use crate::config::{ApiKey, Secret};
use crate::store::KeptFile;

pub(crate) struct DataDir(PathBuf);

impl DataDir {
    /// The admin key that was made on the first start.
    pub(crate) const API_KEY: &str = "api_key";
    /// These two tell commands on this machine how to reach the server that is running.
    pub(crate) const LOCAL_KEY: &str = "local_key";
    const LOCAL_URL: &str = "local_url";

    pub(crate) fn at(path: &Path) -> Self {
        Self(std::path::absolute(path).unwrap_or_else(|_| path.to_owned()))
    }

    pub(crate) fn create(path: &Path) -> Result<Self, String> {
        let (folder, is_new) = (Self::at(path), !path.exists());
        let mut builder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder.0).map_err(|error| folder.unwritable(error))?;
        // Also shows, before anything depends on it, that the folder takes files.
        let ignore_all = folder.draft("*\n")?;
        if is_new {
            ignore_all.persist(folder.file(".gitignore")).map_err(|error| folder.unwritable(error.error))?;
        }
        Ok(folder)
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Whether a backup has the file of this name: the admin key, or an MCP server's list of tools.
    pub(crate) fn is_kept(name: &str) -> bool {
        let hash = name.strip_prefix("mcp-").and_then(|rest| rest.strip_suffix(".json"));
        name == Self::API_KEY
            || hash.is_some_and(|hash| hash.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    }

    pub(crate) fn kept_files(&self) -> Result<Vec<KeptFile>, String> {
        let entries = std::fs::read_dir(&self.0)
            .map_err(|error| format!("cannot read {}: {error}", self.0.display()))?;
        let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        names
            .filter(|name| Self::is_kept(name))
            .map(|name| self.read(&name).map(|text| (name, text)))
            .collect()
    }

    /// Makes the key if there is none yet.
    pub(crate) fn generated_key(&self) -> Result<Secret, String> {
        let path = self.file(Self::API_KEY);
        if !path.exists() {
            let draft = self.draft(auth::generate_key().map_err(|error| self.unwritable(error))?.expose())?;
            // Of two servers that start at once, both use the first one's key.
            let saved = draft.as_file().sync_all().and_then(|()| Ok(draft.persist_noclobber(&path)?));
            if let Some(error) = saved.err().filter(|error| error.kind() != io::ErrorKind::AlreadyExists) {
                return Err(self.unwritable(error));
            }
        }
        let key = ApiKey::try_from(self.read(Self::API_KEY)?);
        let key = key.map_err(|cause| {
            format!("{}: {cause}; delete the file to have a new key made", path.display())
        })?;
        Ok(Secret::new(key.expose()))
    }

    pub(crate) fn announce(&self, url: &str, key: &Secret) -> Result<(), String> {
        self.write(Self::LOCAL_URL, url)?;
        self.write(Self::LOCAL_KEY, key.expose())
    }

    pub(crate) fn write(&self, name: &str, text: &str) -> Result<(), String> {
        let draft = self.draft(text)?;
        draft.as_file().sync_all().map_err(|error| self.unwritable(error))?;
        draft.persist(self.file(name)).map(drop).map_err(|error| self.unwritable(error.error))
    }

    /// The address and the key that were last announced.
    pub(crate) fn announced(&self) -> Result<(String, Secret), String> {
        Ok((self.read(Self::LOCAL_URL)?, Secret::new(self.read(Self::LOCAL_KEY)?)))
    }

    fn read(&self, name: &str) -> Result<String, String> {
        let path = self.file(name);
        std::fs::read_to_string(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))
    }

    /// A file that gets its name only once it is whole.
    fn draft(&self, text: &str) -> Result<NamedTempFile, String> {
        let mut file =
            NamedTempFile::new_in(&self.0).map_err(|error| self.unwritable(error.kind().into()))?;
        file.write_all(text.as_bytes()).map_err(|error| self.unwritable(error))?;
        Ok(file)
    }

    fn unwritable(&self, error: io::Error) -> String {
        format!("cannot write to the data folder {}: {error}; mend it, or set `data_dir`", self.0.display())
    }
}
