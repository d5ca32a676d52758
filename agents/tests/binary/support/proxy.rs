use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use reqwest::Url;
use tokio::io::{copy, copy_bidirectional, sink};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

/// A way to the database under test, or to Temporal, that can fall silent without closing anything.
pub(crate) struct Proxy {
    pub(crate) url: String,
    is_silent: watch::Sender<bool>,
    swallowed: Arc<AtomicUsize>,
}

impl Proxy {
    pub(crate) async fn before(database: &str) -> Self {
        let mut url = Url::parse(database).expect("a URL");
        let target = format!("{}:{}", url.host_str().expect("a host"), url.port().unwrap_or(5432));
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
        url.set_host(Some("127.0.0.1")).expect("a host");
        url.set_port(Some(listener.local_addr().expect("an address").port())).expect("a port");

        let proxy = Self { url: url.into(), is_silent: watch::Sender::new(false), swallowed: Arc::default() };
        let (is_silent, swallowed) = (proxy.is_silent.subscribe(), proxy.swallowed.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(carry(client, target.clone(), is_silent.clone(), swallowed.clone()));
            }
        });
        proxy
    }

    /// A connection that meets the silence never carries anything again, as after a failover.
    pub(crate) fn set_silent(&self, is_silent: bool) {
        self.is_silent.send_replace(is_silent);
    }

    /// How many connections that have met the silence are still kept open by their client.
    pub(crate) fn swallowed(&self) -> usize {
        self.swallowed.load(Ordering::SeqCst)
    }
}

async fn carry(
    mut client: TcpStream,
    target: String,
    mut is_silent: watch::Receiver<bool>,
    swallowed: Arc<AtomicUsize>,
) {
    let carrying = async {
        let mut database = TcpStream::connect(target).await?;
        client.set_nodelay(true).and(database.set_nodelay(true))?;
        copy_bidirectional(&mut client, &mut database).await
    };
    tokio::select! {
        biased;
        _ = is_silent.wait_for(|is_silent| *is_silent) => {}
        _ = carrying => return,
    }
    swallowed.fetch_add(1, Ordering::SeqCst);
    let _ = copy(&mut client, &mut sink()).await;
    swallowed.fetch_sub(1, Ordering::SeqCst);
}
