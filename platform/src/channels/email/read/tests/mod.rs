//! The mails in these tests are model-written.

mod generated;
mod limits;
mod parts;
mod replies;
mod third_parties;

use super::Mail;

const LONGEST_TEXT: usize = 100_000;

fn read(raw: &[u8]) -> Mail<'_> {
    Mail::read(raw, LONGEST_TEXT, &["desk@example.org".into()]).unwrap()
}

fn text_of(subject: &str, body: &str) -> String {
    let kind = if body.starts_with('<') { "html" } else { "plain" };
    read(format!("Subject: {subject}\nContent-Type: text/{kind}; charset=utf-8\n\n{body}").as_bytes()).text
}

fn multipart(kind: &str, parts: &[&str]) -> String {
    let parts: String = parts.iter().map(|part| format!("--{kind}\r\n{part}\r\n")).collect();
    format!("Content-Type: multipart/{kind}; boundary={kind}\r\n\r\n{parts}--{kind}--\r\n")
}
