//! A Dovecot and an Exim of one test's own.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, SystemTime};

use lettre::address::Envelope;
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use mail_parser::{Message, MessageParser};
use tempfile::TempDir;
use tokio::net::TcpStream;

use crate::support::{Process, wait_for, wait_until};

pub(super) const DESK: &str = "desk@clinic.example";
/// With characters that IMAP must escape, and that a URL cannot hold.
pub(super) const PASSWORD: &str = r#"open "sesame" \/#@?"#;
const NOBODY: u32 = 65534;

pub(super) struct MailServers {
    /// A loopback address of its own, so that fixed ports are free.
    pub(super) host: String,
    processes: Vec<Process>,
    folder: TempDir,
}

impl MailServers {
    pub(super) async fn start() -> Self {
        let host = format!("127.{}.{}.{}", fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
        let mut servers = Self { host, processes: Vec::new(), folder: TempDir::new().expect("a folder") };
        if servers.folder.path().metadata().expect("its owner").uid() == 0 {
            std::os::unix::fs::chown(&servers.folder, Some(NOBODY), Some(NOBODY)).expect("a new owner");
        }
        servers.run("mkdir -p desk/new desk/cur desk/tmp");
        servers.run(&format!(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out certificate.pem \
             -subj /CN=test -addext subjectAltName=IP:{} -addext basicConstraints=CA:FALSE",
            servers.host
        ));
        let (user, group, folder) =
            (servers.run("id -un"), servers.run("id -gn"), servers.folder.path().display().to_string());
        for (name, text) in
            [("dovecot.conf", include_str!("dovecot.conf")), ("exim.conf", include_str!("exim.conf"))]
        {
            let text = text.replace("{user}", &user).replace("{group}", &group);
            servers.write(name, &text.replace("{folder}", &folder).replace("{host}", &servers.host));
        }
        servers.write("passwords", &format!("{DESK}:{{PLAIN}}{PASSWORD}"));
        servers.write("oauth.conf", &format!(
            "introspection_url = http://{}:{}/introspect\nintrospection_mode = post\nusername_attribute = email\n\
             active_attribute = active\nactive_value = true\n",
            servers.host, super::provider::PORT
        ));
        for line in [
            format!("/usr/sbin/dovecot -F -c {folder}/dovecot.conf"),
            format!("/usr/sbin/exim4 -bdf -C {folder}/exim.conf"),
        ] {
            servers.processes.push(Process::spawn(&mut servers.command(&line)));
        }
        for port in [20143, 20993, 20025, 20465] {
            wait_until(&format!("the port {port}"), async || {
                TcpStream::connect((&*servers.host, port)).await.is_ok()
            })
            .await;
        }
        servers
    }

    /// `kind` is a scheme, and may end with `?tls=required`.
    pub(super) fn url(&self, kind: &str) -> String {
        let (scheme, query) = kind.split_at(kind.find('?').unwrap_or(kind.len()));
        let port = match scheme {
            "imap" => 20143,
            "imaps" => 20993,
            "smtp" => 20025,
            _ => 20465,
        };
        format!("{scheme}://{}:{port}{query}", self.host)
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// As the folder's owner, who is never root.
    fn command(&self, line: &str) -> Command {
        let (mut words, owner) = (line.split_whitespace(), self.folder.path().metadata().expect("its owner"));
        let mut command = Command::new(words.next().expect("a program"));
        command
            .args(words)
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .current_dir(&self.folder)
            .uid(owner.uid())
            .gid(owner.gid());
        command
    }

    pub(super) fn run(&self, line: &str) -> String {
        let output = self.command(line).output().expect(line);
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).expect(name);
    }

    pub(super) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Sends a mail through Exim, and waits until it is in the desk's mailbox.
    pub(super) async fn send(&self, to: &str, raw: &str) {
        let delivered = || self.read("exim-main.log").matches("=> desk").count();
        let (before, envelope) =
            (delivered(), Envelope::new("ana@people.example".parse().ok(), vec![to.parse().expect(to)]));
        let smtp = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(&self.host)
            .port(20025)
            .build::<Tokio1Executor>();
        smtp.send_raw(&envelope.expect("an envelope"), raw.as_bytes()).await.expect("Exim takes it");
        wait_until("Exim to deliver", async || delivered() > before).await;
    }

    /// Puts a mail straight into a folder, as if it had come `age` ago. Ids follow the order of these calls.
    pub(super) fn file(&self, folder: &str, raw: impl AsRef<[u8]>, age: Duration) -> PathBuf {
        let now = jiff::Timestamp::now();
        let (name, draft) =
            (format!("{}.M{}P1.test", now.as_second(), now.subsec_microsecond()), self.path("draft"));
        fs::write(&draft, raw).expect("a file");
        File::open(&draft).and_then(|file| file.set_modified(SystemTime::now() - age)).expect("its time");
        let path = self.path(&format!("{folder}/new/{name}"));
        fs::rename(draft, &path).expect("a delivery");
        path
    }

    pub(super) fn files_of(&self, person: &str) -> Vec<PathBuf> {
        let entries =
            ["new", "cur"].into_iter().filter_map(|part| fs::read_dir(self.path(person).join(part)).ok());
        let mut files: Vec<_> = entries.flatten().map(|entry| entry.expect("a file").path()).collect();
        files.sort_by_key(|file| file.metadata().and_then(|data| data.modified()).ok());
        files
    }

    /// Waits until Ana has `count` mails, and gives all, oldest first.
    pub(super) async fn anas_mails(&self, count: usize) -> Vec<Message<'static>> {
        let files = wait_for(&format!("Ana's mail {count}"), async || {
            Some(self.files_of("ana")).filter(|files| files.len() >= count)
        })
        .await;
        let parse = |file| {
            MessageParser::default().parse(&fs::read(file).expect("a file")).expect("a mail").into_owned()
        };
        files.into_iter().map(parse).collect()
    }

    /// As a move to another server, once nobody is signed in: the same mails under a new UIDVALIDITY, all dated now.
    pub(super) async fn renumber(&self, validity: u32) {
        wait_until("every session to end", async || {
            let log = self.read("dovecot.log");
            log.matches(" Login: ").count()
                == log.matches(": Info: Disconnected").count()
                    - log.matches("imap-login: Info: Disconnected").count()
        })
        .await;
        let mails: Vec<_> =
            self.files_of("desk").into_iter().map(|file| fs::read(file).expect("a mail")).collect();
        self.run("rm -r desk");
        self.run("mkdir -p desk/new desk/cur desk/tmp");
        self.write("desk/dovecot-uidlist", &format!("3 V{validity} N1\n"));
        mails.into_iter().rev().for_each(|raw| drop(self.file("desk", raw, Duration::ZERO)));
    }
}

impl Drop for MailServers {
    fn drop(&mut self) {
        // The harness shows this only if the test fails.
        println!("{}", ["dovecot.log", "exim-main.log", "exim-panic.log"].map(|log| self.read(log)).concat());
    }
}
