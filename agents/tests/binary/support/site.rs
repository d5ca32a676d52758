use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Database, Model, Process, Server, postgres_url};

/// The admin key of a [configured](Site::configure) site.
pub(crate) const KEY: &str = "configured-admin-key";

/// A folder of its own for one test and, on PostgreSQL, a schema.
pub(crate) struct Site {
    folder: TempDir,
    pub(crate) schema: String,
    /// The URL that the binary is given, if it is to use PostgreSQL.
    pub(crate) postgres: Option<String>,
}

impl Site {
    /// Has no configuration, as on a first start, and so uses SQLite.
    pub(crate) fn empty() -> Self {
        // Every test then also shows that an awkward path does no harm.
        let folder = TempDir::with_prefix("Ana's desk ").expect("a temporary folder");
        Self { folder, schema: format!("test_{:016x}", fastrand::u64(..)), postgres: None }
    }

    /// Uses the database under test.
    pub(crate) fn new(settings: &str) -> Self {
        let mut site = Self::empty();
        site.postgres = postgres_url();
        site.configure(settings);
        site
    }

    pub(crate) fn with(model: &Model) -> Self {
        Self::new(&model.settings())
    }

    /// Writes `deskbell.toml`, with `settings` at its start. They must use dotted keys, and no `[table]`.
    pub(crate) fn configure(&self, settings: &str) {
        let mut text = format!("{settings}\napi_keys = ['{KEY}']\nlimits.lease_time = '2s'\n");
        if let Some(url) = &self.postgres {
            text += &format!("database = '{url}'\ndatabase_schema = '{}'\n", self.schema);
        }
        self.write("deskbell.toml", text);
    }

    /// Adds to the end of `deskbell.toml`.
    pub(crate) fn add_tables(&self, tables: &str) {
        self.write("deskbell.toml", self.read("deskbell.toml") + tables);
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap_or(Path::new(""))).expect("a folder");
        std::fs::write(path, content).expect("the file is written");
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).expect("the file is there")
    }

    /// The binary, with no variables, so that it can never find a real provider's key.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_deskbell"));
        command.env_clear().current_dir(&self.folder).args(arguments);
        command
    }

    /// Runs a command that must end with `code`, and gives its standard output and its standard error.
    pub(crate) async fn run(&self, arguments: &[&str], code: i32) -> (String, String) {
        let mut process = Process::spawn(&mut self.command(arguments));
        assert_eq!(process.exit_code().await, Some(code), "{arguments:?}");
        (process.stdout(), process.stderr())
    }

    pub(crate) fn serve_command(&self) -> Command {
        self.command(&["serve", "--listen", "127.0.0.1:0"])
    }

    pub(crate) async fn serve(&self) -> Server {
        Server::once_listening(Process::spawn(&mut self.serve_command())).await
    }

    /// `what` is `serve` or `work`.
    pub(crate) async fn only(&self, what: &str) -> Server {
        Server::once_listening(Process::spawn(self.serve_command().args(["--only", what]))).await
    }

    /// `options` are those of the shell's `ulimit`. A file that grows past its limit gives an error, as on a full disk.
    pub(crate) fn with_ulimit(&self, options: &str, command: &Command) -> Command {
        let mut shell = Command::new("/bin/sh");
        let script = format!(r#"trap '' XFSZ; ulimit {options} && exec "$0" "$@""#);
        shell
            .env_clear()
            .current_dir(&self.folder)
            .args(["-c", &script])
            .arg(command.get_program())
            .args(command.get_args());
        shell
    }

    pub(crate) async fn serve_with_ulimit(&self, options: &str) -> Server {
        Server::once_listening(Process::spawn(&mut self.with_ulimit(options, &self.serve_command()))).await
    }

    /// The names in a folder, in order.
    pub(crate) fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().expect("a folder").flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.file_name().display().to_string()).collect();
        names.sort();
        names
    }

    pub(crate) async fn database(&self) -> Database {
        match postgres_url().filter(|_| self.postgres.is_some()) {
            Some(url) => Database::postgres(&url, &self.schema).await,
            None => Database::sqlite(&self.path(".deskbell/deskbell.db")).await,
        }
    }
}

impl Drop for Site {
    /// Removes the schema, and the role of that name if the test made one.
    fn drop(&mut self) {
        let Some(url) = postgres_url().filter(|_| self.postgres.is_some()) else { return };
        let name = self.schema.clone();
        // On another thread, since this one is a runtime's, which must not block on a future.
        let clean_up = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.expect("a runtime").block_on(async {
                let sql = format!("DROP SCHEMA IF EXISTS {name} CASCADE; DROP ROLE IF EXISTS {name}");
                Database::postgres(&url, &name).await.execute(&sql).await;
            });
        });
        let _ = clean_up.join();
    }
}
