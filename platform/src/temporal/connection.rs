//! Reaching Temporal's server.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{IntoRequest, Status};
use temporalio_client::{Client, ClientOptions, ClientTlsOptions, ConnectionOptions, TlsOptions, Url};
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeNamespaceRequest;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::config::{Limits, TemporalConfig};

const CONNECTING_TIME: Duration = Duration::from_secs(10);
const LARGEST_PEM: u64 = 1_000_000;
/// Temporal takes no time-out for a workflow's task outside these.
const PATIENCE: (Duration, Duration) = (Duration::from_secs(1), Duration::from_mins(2));

pub(super) struct Settings {
    pub(super) name: String,
    options: ConnectionOptions,
    namespace: String,
    pub(super) task_queue: String,
    /// How long Temporal waits on a silent node before it asks another.
    pub(super) patience: Duration,
}

impl Settings {
    pub(super) fn new(table: &TemporalConfig, limits: &Limits) -> Result<Self, String> {
        let address = Url::parse(&table.address.to_string()).map_err(|error| error.to_string())?;
        let tls = tls_options(table, address.scheme() == "https")?;
        let options = ConnectionOptions::new(address)
            .maybe_tls_options(tls)
            .maybe_api_key(table.api_key.as_ref().map(|key| key.expose().to_owned()))
            .connect_timeout(CONNECTING_TIME)
            .dns_load_balancing(None)
            .build();
        Ok(Self {
            name: format!("Temporal at {}", table.address),
            options,
            namespace: table.namespace.as_ref().map_or("default", |name| &name.0).to_owned(),
            task_queue: table.task_queue.as_ref().map_or("deskbell", |name| &name.0).to_owned(),
            patience: table.patience.unwrap_or(limits.lease_time / 2).clamp(PATIENCE.0, PATIENCE.1),
        })
    }

    /// Each workflow has a queue of its own, so that only nodes which have it are asked, and a busy one holds up no other.
    pub(super) fn queue_of(&self, workflow: &str) -> String {
        format!("{}/{workflow}", self.task_queue)
    }

    /// Also shows that the namespace is there, and the key good for it.
    pub(super) async fn connect(&self) -> Result<Client, String> {
        let connect = async {
            let client = Client::connect(self.options.clone(), ClientOptions::new(&self.namespace).build());
            let mut client = client.await.map_err(|error| match &error {
                temporalio_client::errors::ClientConnectError::SystemInfoCallError(status) => {
                    cause_of(status)
                }
                other => cause_of(other),
            })?;
            let request =
                DescribeNamespaceRequest { namespace: self.namespace.clone(), ..Default::default() };
            client.describe_namespace(request.into_request()).await.map_err(|status| cause_of(&status))?;
            Ok(client)
        };
        let too_slow = |_| Err(format!("it did not answer in {CONNECTING_TIME:?}"));
        tokio::time::timeout(CONNECTING_TIME, connect).await.unwrap_or_else(too_slow)
    }
}

/// The innermost, without the client's wrapping.
pub(super) fn cause_of(error: &(dyn Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    match innermost.downcast_ref::<Status>() {
        Some(status) if status.message().is_empty() => status.code().description().to_owned(),
        Some(status) => status.message().trim_end_matches('.').to_owned(),
        None => innermost.to_string(),
    }
}

fn tls_options(table: &TemporalConfig, is_https: bool) -> Result<Option<TlsOptions>, String> {
    let is_certificate = |pem: &[u8]| CertificateDer::from_pem_slice(pem).is_ok();
    let authority = read_pem("ca_file", table.ca_file.as_ref(), is_certificate)?;
    let certificate = read_pem("cert_file", table.cert_file.as_ref(), is_certificate)?;
    let key =
        read_pem("key_file", table.key_file.as_ref(), |pem| PrivateKeyDer::from_pem_slice(pem).is_ok())?;
    if certificate.is_some() != key.is_some() {
        return Err("`cert_file` and `key_file` go together".into());
    }
    if !is_https {
        let needs_tls = authority.is_some() || key.is_some() || table.api_key.is_some();
        return if needs_tls {
            Err("an `api_key` or a certificate needs an https:// `address`".into())
        } else {
            Ok(None)
        };
    }
    let identity = certificate.zip(key).map(|(certificate, key)| {
        ClientTlsOptions::builder().client_cert(certificate).client_private_key(key).build()
    });
    Ok(Some(
        TlsOptions::builder().maybe_server_root_ca_cert(authority).maybe_client_tls_options(identity).build(),
    ))
}

fn read_pem(
    key: &str,
    path: Option<&PathBuf>,
    is_good: impl Fn(&[u8]) -> bool,
) -> Result<Option<Vec<u8>>, String> {
    let Some(path) = path else { return Ok(None) };
    let mut pem = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| std::io::copy(&mut std::io::Read::take(file, LARGEST_PEM), &mut pem));
    read.map_err(|error| format!("`{key}`: cannot read {}: {error}", path.display()))?;
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
    if !is_good(pem) {
        let what = if key == "key_file" { "an unencrypted private key" } else { "a certificate" };
        return Err(format!("`{key}`: {} is not {what} in PEM form", path.display()));
    }
    Ok(Some(pem.to_vec()))
}
