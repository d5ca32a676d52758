/// Requests to stop: Ctrl-C and, on Unix, SIGTERM. From the moment this is made, they no longer kill.
pub(super) struct StopRequests {
    #[cfg(unix)]
    signals: [tokio::signal::unix::Signal; 2],
    #[cfg(windows)]
    signals: (tokio::signal::windows::CtrlC, tokio::signal::windows::CtrlClose),
}

impl StopRequests {
    #[cfg(unix)]
    pub(super) fn listen() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self { signals: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?] })
    }

    #[cfg(windows)]
    pub(super) fn listen() -> std::io::Result<Self> {
        Ok(Self { signals: (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_close()?) })
    }

    pub(super) async fn next(&mut self) {
        self.next_is_ctrl_c().await;
    }

    pub(super) async fn next_is_ctrl_c(&mut self) -> bool {
        #[cfg(unix)]
        let [interrupt, terminate] = &mut self.signals;
        #[cfg(windows)]
        let (interrupt, terminate) = &mut self.signals;
        tokio::select! {
            _ = interrupt.recv() => true,
            _ = terminate.recv() => false,
        }
    }
}

/// Requests to read the secrets again: SIGHUP, on Unix.
pub(super) struct ReloadRequests(#[cfg(unix)] tokio::signal::unix::Signal);

impl ReloadRequests {
    pub(super) fn listen() -> std::io::Result<Self> {
        Ok(Self(
            #[cfg(unix)]
            tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?,
        ))
    }

    pub(super) async fn next(&mut self) {
        #[cfg(unix)]
        if self.0.recv().await.is_some() {
            return;
        }
        std::future::pending().await
    }
}
