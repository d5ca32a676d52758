use std::io::Write;
use std::process::{Child, Command, ExitStatus, Stdio};

use tempfile::NamedTempFile;

use super::{wait_for, wait_until};

/// A child whose output can be read at any time. Dropping it kills it.
pub(crate) struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().expect("a file for output"));
        let handle = |file: &NamedTempFile| file.reopen().expect("a second handle");
        command.stdin(Stdio::piped()).stdout(handle(&stdout)).stderr(handle(&stderr));
        Self { child: command.spawn().expect("the program starts"), stdout, stderr }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn stdout(&self) -> String {
        read(&self.stdout)
    }

    pub(crate) fn stderr(&self) -> String {
        read(&self.stderr)
    }

    pub(crate) fn input(&mut self, text: &str) {
        let stdin = self.child.stdin.as_mut().expect("its input is open");
        stdin.write_all(text.as_bytes()).expect("it takes input");
    }

    /// Waits for `text` on either output.
    pub(crate) async fn prints(&mut self, text: &str) {
        wait_until(&format!("the output {text:?}"), async || {
            let status = self.status();
            let is_printed = self.stdout().contains(text) || self.stderr().contains(text);
            assert!(is_printed || status.is_none(), "it ended without printing {text:?}");
            is_printed
        })
        .await;
    }

    /// Closes its input, waits for it to end, and gives its exit code.
    pub(crate) async fn exit_code(&mut self) -> Option<i32> {
        self.child.stdin.take();
        wait_for("the process to end", async || self.status()).await.code()
    }

    /// `name` is such as `TERM`.
    pub(crate) fn signal(&self, name: &str) {
        let sent =
            Command::new("/bin/sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).status();
        assert!(sent.is_ok_and(|status| status.success()), "SIG{name} was not sent");
    }

    /// As `kill -9`.
    pub(crate) fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("it is our child")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        // The harness shows this only if the test fails.
        println!("--- process {}\n{}{}", self.child.id(), self.stdout(), self.stderr());
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned()
}
