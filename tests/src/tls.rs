//! Serving a fake over TLS.

use std::sync::Arc;

use reprise_host::Client;
use rustls::RootCertStore;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::socket::{Handler, serve};

/// A test authority, and a certificate from it for `localhost`.
pub struct Tls {
    /// The server's side.
    pub acceptor: TlsAcceptor,
    /// What a client must trust.
    pub authority: rcgen::Certificate,
}

impl Tls {
    /// `protocol` is the one that the server offers: `h2` or `http/1.1`.
    pub fn new(protocol: &str) -> Self {
        let mut params = rcgen::CertificateParams::default();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, "test authority");
        let (authority_key, key) = (
            rcgen::KeyPair::generate().expect("a certificate can be made"),
            rcgen::KeyPair::generate().expect("a certificate can be made"),
        );
        let authority = params.self_signed(&authority_key).expect("a certificate can be made");
        let leaf =
            rcgen::CertificateParams::new(["localhost".into()]).expect("a certificate can be made");
        let leaf = leaf
            .signed_by(&key, &rcgen::Issuer::new(params, authority_key))
            .expect("a certificate can be made");
        let config = rustls::ServerConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        );
        let config = config
            .with_safe_default_protocol_versions()
            .expect("a certificate can be made")
            .with_no_client_auth();
        let mut config = config
            .with_single_cert(
                vec![leaf.der().clone()],
                key.serialize_der().try_into().expect("a certificate can be made"),
            )
            .expect("a certificate can be made");
        config.alpn_protocols = vec![protocol.into()];
        Self { acceptor: Arc::new(config).into(), authority }
    }

    /// A store with the authority alone.
    pub fn roots(&self) -> RootCertStore {
        let mut roots = RootCertStore::empty();
        roots.add(self.authority.der().clone()).expect("the authority is valid");
        roots
    }

    /// A client that trusts the authority.
    pub fn client(&self) -> Client {
        Client::with_roots(self.roots())
    }

    /// Answers with `handler` for as long as the runtime lasts. Returns `https://localhost:PORT`.
    pub async fn serve(&self, handler: Handler) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("loopback can be bound");
        let url =
            format!("https://localhost:{}", listener.local_addr().expect("it is bound").port());
        let acceptor = self.acceptor.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let _ = stream.set_nodelay(true);
                let (accepting, handler) = (acceptor.accept(stream), handler.clone());
                tokio::spawn(async {
                    if let Ok(stream) = accepting.await {
                        serve(stream, handler).await;
                    }
                });
            }
        });
        url
    }
}
