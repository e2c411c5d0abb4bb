//! Making connections: directly or through `HTTPS_PROXY`, and with TLS.

use std::sync::Arc;
use std::time::Duration;

use http::Uri;
use http::uri::Scheme;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tower::{ServiceExt, service_fn};

use crate::{BoxError, Failure, TransportError, failure};

/// Notices a peer that has vanished while a model thinks, and keeps NATs from forgetting us.
const KEEPALIVE: Duration = Duration::from_secs(30);

pub type Stream = MaybeHttpsStream<Hop>;
/// To the server or to the proxy.
type Hop = MaybeHttpsStream<TokioIo<TcpStream>>;

/// Read at the first TLS connection, since plain HTTP should not wait for them.
fn system_tls() -> Result<Arc<ClientConfig>, BoxError> {
    static LOADED: Mutex<Option<Arc<ClientConfig>>> = Mutex::new(None);
    let mut loaded = LOADED.lock();
    if let Some(config) = &*loaded {
        return Ok(config.clone());
    }
    let found = rustls_native_certs::load_native_certs();
    // Roots that were missed for want of a descriptor would be missing for good.
    for error in found.errors {
        if let rustls_native_certs::ErrorKind::Io { inner, .. } = error.kind
            && failure::is_shortage(&inner)
        {
            return Err(inner.into());
        }
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    Ok(loaded.insert(tls_config(roots)).clone())
}

pub fn tls_config(roots: RootCertStore) -> Arc<ClientConfig> {
    let mut config =
        ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("aws-lc supports the default TLS versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    config.into()
}

#[derive(Clone)]
pub struct Connector {
    tcp: HttpConnector,
    /// None for the system's roots.
    tls: Option<Arc<ClientConfig>>,
    proxies: Arc<Matcher>,
}

impl Connector {
    pub fn new(tls: Option<Arc<ClientConfig>>) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        Self { tcp, tls, proxies: Matcher::from_env().into() }
    }

    pub async fn connect(self, server: Uri) -> Result<Stream, BoxError> {
        let direct = self.tcp.clone().map_response(MaybeHttpsStream::Http);
        if server.scheme() != Some(&Scheme::HTTPS) {
            return Ok(MaybeHttpsStream::Http(direct.oneshot(server).await?));
        }
        let tls = self.tls.map_or_else(system_tls, Ok)?;
        let Some(proxy) = self.proxies.intercept(&server) else {
            return HttpsConnector::from((direct, tls)).oneshot(server).await;
        };
        if !matches!(proxy.uri().scheme_str(), Some("http" | "https")) {
            return Err(TransportError::new(
                Failure::InvalidRequest,
                "the proxy must be an http or https URL",
            )
            .into());
        }
        // A tunnel is opened in HTTP/1.1.
        let mut to_proxy = ClientConfig::clone(&tls);
        to_proxy.alpn_protocols.clear();
        let mut tunnel =
            Tunnel::new(proxy.uri().clone(), HttpsConnector::from((self.tcp, to_proxy)));
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        let through = service_fn(move |server| tunnel.clone().oneshot(server));
        HttpsConnector::from((through, tls)).oneshot(server).await
    }
}
