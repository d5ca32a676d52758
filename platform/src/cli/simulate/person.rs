//! What the person in the terminal does and sees.

use std::collections::{BTreeMap, BTreeSet};
use std::io::IsTerminal;
use std::path::Path;

use deskbell_sdk::{File, Result, Role};
use tokio::sync::mpsc;

use crate::cli::screen::{Screen, print};
use crate::config::Period;
use crate::runtime::Runtime;
use crate::simulator::{PhoneMessage, ReceivedMail, SimulatedEmail, SimulatedWhatsApp};
use crate::store::Page;

pub(super) const HELP: &str = "Type a message, or:\n  /tap TITLE     tap a button\n  /file PATH     send an image or a document\n  \
                               /wait TIME     let time pass, such as 25h or 3d\n  \
                               /as ADDRESS    go on from another number, or from a mail address\n  \
                               /new SUBJECT   have the next mail start a thread, instead of answering the last\nCtrl-D leaves.";

pub(super) fn address(text: &str) -> Result<String, &'static str> {
    let is_number = text
        .strip_prefix('+')
        .is_some_and(|digits| (7..=15).contains(&digits.len()) && digits.parse::<u64>().is_ok());
    (is_number || text.parse::<lettre::Address>().is_ok())
        .then(|| text.to_lowercase())
        .ok_or("expected + and 7 to 15 digits, or a mail address")
}

pub(super) struct Person<'a> {
    address: String,
    whatsapp: SimulatedWhatsApp,
    email: SimulatedEmail,
    screen: Screen,
    runtime: &'a Runtime,
    timezone: &'a str,
    next_subject: Option<String>,
    /// How many of each address's messages.
    shown: BTreeMap<String, usize>,
    last_notice: i64,
}

impl<'a> Person<'a> {
    pub(super) fn new(
        address: String,
        (whatsapp, email): (SimulatedWhatsApp, SimulatedEmail),
        screen: Screen,
        runtime: &'a Runtime,
        timezone: &'a str,
    ) -> Self {
        Self {
            address,
            whatsapp,
            email,
            screen,
            runtime,
            timezone,
            next_subject: None,
            shown: BTreeMap::new(),
            last_notice: 0,
        }
    }

    pub(super) async fn talk(&mut self) -> Result<()> {
        let (typed, mut lines) = mpsc::channel(1);
        // A thread of its own, since a read of the terminal cannot be cancelled.
        std::thread::spawn(move || {
            std::io::stdin().lines().try_for_each(|line| typed.blocking_send(line).map_err(drop))
        });
        let (mut texts, mut mails) = (self.whatsapp.changes(), self.email.changes());
        loop {
            self.show_news().await?;
            self.screen.prompt();
            let line = tokio::select! {
                line = lines.recv() => line,
                _ = texts.changed() => continue,
                _ = mails.changed() => continue,
            };
            let Some(line) = line.transpose()? else { return Ok(()) };
            self.screen.typed(&line);
            match self.obey(line.trim()).await {
                Err(error) if std::io::stdin().is_terminal() => Screen::note(&error.to_string()),
                obeyed => obeyed?,
            }
        }
    }

    async fn obey(&mut self, line: &str) -> Result<()> {
        match line.split_once(' ').map_or((line, ""), |(command, rest)| (command, rest.trim())) {
            ("", _) => {}
            ("/tap" | "/file" | "/wait" | "/as" | "/new", "") => {
                return Err(format!("{line} needs more. {HELP}").into());
            }
            ("/as", other) => self.address = address(other)?,
            ("/new", _) if !self.address.contains('@') => {
                return Err("/new is for mail; first type /as you@example.org".into());
            }
            ("/tap", _) if self.address.contains('@') => {
                return Err("a mail has no buttons; type the choice or its number".into());
            }
            ("/new", subject) => self.next_subject = Some(subject.to_owned()),
            ("/tap", title) => self.whatsapp.tap(&self.address, title).await?,
            ("/file", path) => self.send("", Some(read_file(Path::new(path))?)).await?,
            ("/wait", time) => {
                self.runtime.let_time_pass(Period::try_from(time.to_owned())?.0).await?;
                self.show_news().await?;
                let now = jiff::Timestamp::from_millisecond(self.runtime.clock.now().0)?;
                Screen::note(&format!(
                    "(It is now {}.)",
                    now.in_tz(self.timezone)?.strftime("%A %Y-%m-%d %H:%M")
                ));
            }
            (command, _) if line.starts_with('/') => {
                return Err(format!("there is no command {command}. {HELP}").into());
            }
            _ => self.send(line, None).await?,
        }
        Ok(self.runtime.settle().await?)
    }

    async fn send(&mut self, text: &str, file: Option<File>) -> Result<()> {
        match file {
            _ if self.address.contains('@') => {
                let subject = self.next_subject.take().or(self
                    .email
                    .received(&self.address)
                    .is_empty()
                    .then(|| "Hello".into()));
                self.email.send(&self.address, subject.as_deref(), text, file).await
            }
            Some(file) => self.whatsapp.attach(&self.address, file, text).await,
            None => self.whatsapp.write(&self.address, text).await,
        }
    }

    /// What goes to other addresses is shown too, or a workflow's `to` would seem to do nothing.
    fn show_messages(&mut self) {
        let numbers = self
            .whatsapp
            .requests()
            .into_iter()
            .filter_map(|(body, _)| Some(body["to"].as_str()?.to_owned()));
        let label =
            |file: &File| format!("({} {}, {} bytes) ", file.media_type(), file.name(), file.bytes().len());
        for to in numbers.chain(self.email.recipients()).collect::<BTreeSet<_>>() {
            let texts = self.whatsapp.received(&to).into_iter().map(
                |PhoneMessage { text, buttons, template, file, .. }| {
                    let template = template
                        .map(|name| format!("(the template {name}, since the 24-hour window is closed) "));
                    (template.or(file.as_ref().map(label)).unwrap_or_default() + &text, buttons)
                },
            );
            let mails =
                self.email.received(&to).into_iter().map(|ReceivedMail { subject, text, files, .. }| {
                    let heading =
                        format!("(Subject: {subject}) {}", files.iter().map(label).collect::<String>());
                    (format!("{}\n{text}", heading.trim_end()), Vec::new())
                });
            let whose = if to == self.address { String::new() } else { format!("(to {to}) ") };
            let shown = self.shown.entry(to).or_default();
            for (text, buttons) in texts.chain(mails).skip(*shown) {
                self.screen.message(Role::Assistant, format!("{whose}{text}").trim_end());
                buttons.iter().for_each(|title| print(&format!("  [{title}]\n")));
                *shown += 1;
            }
        }
    }

    async fn show_news(&mut self) -> Result<()> {
        self.show_messages();
        let page = Page { after: self.last_notice, limit: 100 };
        for notice in self.runtime.store.read().await?.notices(page).await? {
            let data: serde_json::Value = notice.data()?;
            let message = data["message"].as_str().or(data["error"]["message"].as_str());
            self.screen.end_line();
            Screen::note(&format!("(For staff: {})", message.unwrap_or(&notice.name)));
            self.last_notice = notice.id;
        }
        Ok(())
    }
}

fn read_file(path: &Path) -> Result<File> {
    let content = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let media_type = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("jpg" | "jpeg") => "image/jpeg",
        Some("png") => "image/png",
        Some("pdf") => "application/pdf",
        _ => "application/octet-stream",
    };
    Ok(File::new(path.file_name().unwrap_or_default().to_string_lossy(), media_type, content))
}
