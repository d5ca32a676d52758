//! Connections that can be cut, or fall silent.

use std::sync::Mutex;
use std::time::Duration;

use axum::serve::ListenerExt;
use deskbell_sdk::Result;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::lock;
use crate::seen::now;

/// Gives its port.
pub(crate) async fn serve(router: axum::Router) -> Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let port = listener.local_addr()?.port();
    tokio::spawn(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router).into_future());
    Ok(port)
}

pub(crate) struct Wire {
    pub(crate) port: u16,
    pub(crate) target: u16,
    pub(crate) hang_ups: Mutex<Vec<u64>>,
    is_silent: watch::Sender<bool>,
}

impl Wire {
    pub(crate) async fn to(target: u16) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let port = listener.local_addr()?.port();
        let wire = Self { port, target, hang_ups: Mutex::default(), is_silent: watch::Sender::new(false) };
        let is_silent = wire.is_silent.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(carry(stream, target, is_silent.subscribe()));
            }
        });
        Ok(wire)
    }

    /// Carries nothing for `time`, and then closes all its connections, with whatever was on its way.
    pub(crate) async fn cut_after(&self, time: Duration) {
        self.is_silent.send_replace(true);
        tokio::time::sleep(time).await;
        self.is_silent.send_replace(false);
        lock(&self.hang_ups).push(now());
    }
}

async fn carry(
    mut near: TcpStream,
    target: u16,
    mut is_silent: watch::Receiver<bool>,
) -> std::io::Result<()> {
    let mut far = TcpStream::connect(("127.0.0.1", target)).await?;
    near.set_nodelay(true).and(far.set_nodelay(true))?;
    if !*is_silent.borrow() {
        tokio::select! {
            biased;
            _ = is_silent.changed() => {}
            carried = tokio::io::copy_bidirectional(&mut near, &mut far) => return carried.map(drop),
        }
    }
    let _ = is_silent.wait_for(|is_silent| !is_silent).await;
    Ok(())
}
