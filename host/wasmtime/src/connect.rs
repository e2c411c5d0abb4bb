//! Making connections: directly or through `HTTPS_PROXY`, and with TLS.

use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::Uri;
use http::uri::Scheme;
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tower::{Service, ServiceExt, service_fn};

use crate::{BoxError, Failure, TransportError};

/// For the name, the socket, the proxy and the handshake together.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Notices a peer that has vanished while a model thinks, and keeps NATs from forgetting us.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// To the server or to the proxy.
type Hop = MaybeHttpsStream<TokioIo<TcpStream>>;

/// Read at the first TLS connection, since plain HTTP should not wait for them.
static SYSTEM_TLS: LazyLock<Arc<ClientConfig>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    tls_config(roots)
});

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

    async fn connect(self, server: Uri) -> Result<MaybeHttpsStream<Hop>, BoxError> {
        let direct = self.tcp.clone().map_response(MaybeHttpsStream::Http);
        if server.scheme() != Some(&Scheme::HTTPS) {
            return Ok(MaybeHttpsStream::Http(direct.oneshot(server).await?));
        }
        let tls = self.tls.unwrap_or_else(|| SYSTEM_TLS.clone());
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

impl Service<Uri> for Connector {
    type Response = MaybeHttpsStream<Hop>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, server: Uri) -> Self::Future {
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, self.clone().connect(server));
        Box::pin(async { connecting.await.unwrap_or_else(|_| Err(timed_out())) })
    }
}

pub fn timed_out() -> BoxError {
    TransportError::new(Failure::Connect, "no connection in time").into()
}
