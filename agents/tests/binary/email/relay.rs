//! A way to Dovecot that can be closed, or cut in the middle of an answer.

use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::servers::MailServers;
use crate::support::wait_until;

pub(super) struct Relay {
    pub(super) url: String,
    state: Arc<watch::Sender<State>>,
}

#[derive(Default)]
struct State {
    is_closed: bool,
    is_idle: bool,
    connections: usize,
    cut_at: Vec<&'static str>,
}

impl Relay {
    pub(super) async fn before(servers: &MailServers) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
        let relay = Self {
            url: format!("imap://{}", listener.local_addr().expect("an address")),
            state: Arc::default(),
        };
        let (state, target) = (relay.state.clone(), servers.url("imap").replace("imap://", ""));
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                state.send_modify(|state| state.connections += 1);
                tokio::spawn(carry(client, target.clone(), state.clone()));
            }
        });
        relay
    }

    /// How many have been made in all.
    pub(super) fn connections(&self) -> usize {
        self.state.borrow().connections
    }

    /// Closing it also drops every connection.
    pub(super) fn set_closed(&self, is_closed: bool) {
        self.state.send_modify(|state| (state.is_closed, state.is_idle) = (is_closed, false));
    }

    /// Drops a connection just before the server says the first of these, and then one before the next.
    pub(super) fn cut_at(&self, words: &[&'static str]) {
        self.state.send_modify(|state| state.cut_at = words.to_vec());
    }

    /// Waits until every cut is made, and the client has nothing left to fetch.
    pub(super) async fn is_idle(&self) {
        wait_until("IDLE", async || self.state.borrow().is_idle && self.state.borrow().cut_at.is_empty())
            .await;
    }
}

async fn carry(client: TcpStream, target: String, state: Arc<watch::Sender<State>>) -> std::io::Result<()> {
    let server = TcpStream::connect(target).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((mut commands, mut to_client), (mut answers, mut to_server)) =
        (client.into_split(), server.into_split());
    let answer = async {
        let mut buffer = vec![0; 65536];
        while let count @ 1.. = answers.read(&mut buffer).await? {
            let (piece, mut cut) = (&buffer[..count], None);
            let find = |word: &str| piece.windows(word.len()).position(|window| window == word.as_bytes());
            state.send_modify(|state| {
                cut = state.cut_at.first().and_then(|word| find(word));
                state.cut_at.drain(..usize::from(cut.is_some()));
                state.is_idle = piece.ends_with(b"+ idling\r\n");
            });
            to_client.write_all(&piece[..cut.unwrap_or(count)]).await?;
            if cut.is_some() {
                break;
            }
        }
        Ok(())
    };
    let mut changes = state.subscribe();
    tokio::select! {
        biased;
        _ = changes.wait_for(|state| state.is_closed) => Ok(()),
        _ = tokio::io::copy(&mut commands, &mut to_server) => Ok(()),
        ended = answer => ended,
    }
}
