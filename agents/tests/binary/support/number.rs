use deskbell_platform::testing::SimulatedWhatsApp;

use super::{Database, Model, Server, Site, wait_until};

/// The clinic on a WhatsApp number, with a stand-in for Meta and a [`Model`].
pub(crate) struct Number {
    pub(crate) server: Server,
    pub(crate) meta: SimulatedWhatsApp,
    pub(crate) model: Model,
    pub(crate) site: Site,
}

impl Number {
    /// `settings` are as for [`Site::configure`], and `channel_keys` go into the channel's table.
    pub(crate) async fn start(settings: &str, channel_keys: &str) -> Self {
        let (meta, table) = SimulatedWhatsApp::start("health-chat", channel_keys).await.expect("a stand-in");
        let model = Model::start().await;
        let site = Site::new(&(model.settings() + settings));
        site.add_tables(&table);
        let server = serve(&site, &meta).await;
        Self { server, meta, model, site }
    }
}

impl Server {
    /// As `kill -9`. Meta reaches nobody from then on, since the port may go to another test.
    pub(crate) fn kill_under(&mut self, meta: &SimulatedWhatsApp) {
        self.process.kill();
        meta.set_webhook_url(String::new());
    }
}

/// Starts a server, and points Meta at it.
pub(crate) async fn serve(site: &Site, meta: &SimulatedWhatsApp) -> Server {
    let server = site.serve().await;
    meta.set_webhook_url(format!("{}/webhooks/whatsapp/main", server.url));
    server
}

impl Database {
    /// Waits until every turn has ended and every send has gone or is held.
    pub(crate) async fn settle(&mut self) {
        let unfinished = "(SELECT 1 FROM turns WHERE ended_at IS NULL \
                          UNION ALL SELECT 1 FROM outbox WHERE status = 'queued') AS unfinished";
        wait_until("turns and sends to end", async || self.count(unfinished).await == 0).await;
    }
}
