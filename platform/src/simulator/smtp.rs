//! Just enough of an SMTP server: one recipient for each mail, seven bits, and lines as the standard has them.

use std::io::Result;
use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufStream};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::mail::PostOffice;

const LONGEST_LINE: usize = 1000;

pub(super) async fn serve(listener: TcpListener, post: Arc<PostOffice>) {
    let mut sessions = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        while sessions.try_join_next().is_some() {}
        sessions.spawn(session(BufStream::new(stream), post.clone()));
    }
}

async fn session(mut stream: BufStream<TcpStream>, post: Arc<PostOffice>) -> Result<()> {
    let (mut code, mut has_sender, mut recipient) = (220, false, None);
    loop {
        say(&mut stream, code).await?;
        let line = read_line(&mut stream).await?.to_lowercase();
        code = match (line.get(..4).unwrap_or_default(), recipient.take()) {
            ("ehlo" | "helo" | "noop" | "rset", _) => 250,
            ("mail", None) => {
                has_sender = true;
                250
            }
            ("rcpt", None) if has_sender => {
                let address = line.split(['<', '>']).nth(1).unwrap_or_default().to_owned();
                let spoilt = post.state().answers.get_mut(&address).and_then(|answers| answers.pop_front());
                recipient = Some((address, spoilt)).filter(|_| spoilt.is_none_or(|code| code == 0));
                spoilt.filter(|code| *code != 0).unwrap_or(250)
            }
            ("data", Some((address, spoilt))) => {
                say(&mut stream, 354).await?;
                let Some(mail) = read_mail(&mut stream).await? else { return say(&mut stream, 554).await };
                post.state().mails.entry(address).or_default().push((mail, std::time::SystemTime::now()));
                post.changed.send_replace(());
                if spoilt.is_some() {
                    return Ok(());
                }
                250
            }
            ("quit", _) => return say(&mut stream, 221).await,
            _ => 503,
        };
    }
}

async fn say(stream: &mut BufStream<TcpStream>, code: u16) -> Result<()> {
    stream.write_all(format!("{code} simulated\r\n").as_bytes()).await?;
    stream.flush().await
}

async fn read_line(stream: &mut BufStream<TcpStream>) -> Result<String> {
    let mut line = String::new();
    if stream.read_line(&mut line).await? == 0 {
        Err(std::io::ErrorKind::UnexpectedEof.into())
    } else {
        Ok(line)
    }
}

/// `None` if it breaks a rule.
async fn read_mail(stream: &mut BufStream<TcpStream>) -> Result<Option<String>> {
    let (mut mail, mut is_good) = (String::new(), true);
    loop {
        let line = read_line(stream).await?;
        if line == ".\r\n" {
            return Ok(is_good.then_some(mail));
        }
        let is_plain = |text: &str| text.is_ascii() && !text.contains(['\r', '\0']);
        is_good &= line.len() <= LONGEST_LINE && line.strip_suffix("\r\n").is_some_and(is_plain);
        mail.push_str(line.strip_prefix('.').unwrap_or(&line));
    }
}
