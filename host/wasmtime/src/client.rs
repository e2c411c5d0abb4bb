//! The pooled HTTP client.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderValue, Request, Response};
use http_body::Body as _;
use hyper::body::Incoming;
use hyper_util::client::legacy::{self, connect::capture_connection};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::RootCertStore;
use tokio::time::{Instant, timeout_at};
use tower::Service;

use crate::connect::{self, Connector};
use crate::{Body, BoxError, Failure, Timeouts, TransportError};

/// Shorter than servers keep an idle connection. A send that races a server's
/// close cannot be told from one that was processed, and would end `unknown`.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// A request extension: when the layer above stops waiting for the response head.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(Instant);

impl Deadline {
    /// None if any connection is made or has failed well before `time`, so that it need not be watched.
    pub fn if_near(time: Instant) -> Option<Self> {
        (time < Instant::now() + 2 * connect::CONNECT_TIMEOUT).then_some(Self(time))
    }
}

/// A pooled client for HTTP/1.1 and 2 that tells "never left" from "may have arrived".
///
/// It trusts the system's roots (or `SSL_CERT_FILE`), and keeps to `HTTPS_PROXY` and
/// `NO_PROXY`. It follows no redirect, and never sends a request twice.
#[derive(Clone, Debug)]
pub struct Client(Arc<legacy::Client<Connector, Body>>);

impl Client {
    /// A client with an empty pool. Clones share the pool.
    pub fn new() -> Self {
        Self::with_connector(Connector::new(None))
    }

    /// A client that trusts only these roots.
    pub fn with_roots(roots: RootCertStore) -> Self {
        Self::with_connector(Connector::new(Some(connect::tls_config(roots))))
    }

    fn with_connector(connector: Connector) -> Self {
        // hyper moves a request to a new connection only if no byte of it was written to the old.
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        builder
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT);
        Self(builder.build(connector).into())
    }
}

impl Default for Client {
    fn default() -> Self {
        Self::new()
    }
}

impl Service<Request<Body>> for Client {
    type Response = Response<Incoming>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        // hyper takes a GET with a body of unknown length for one with none.
        if request.method().is_safe()
            && request.body().size_hint().exact().is_none()
            && !request.body().is_end_stream()
            && !request.headers().contains_key(CONTENT_LENGTH)
        {
            request.headers_mut().insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }
        let own = request
            .extensions()
            .get::<Timeouts>()
            .and_then(|timeouts| Instant::now().checked_add(timeouts.connect?));
        let connect_by = own
            .into_iter()
            .chain(request.extensions().get().map(|&Deadline(deadline)| deadline))
            .min();
        let watch = connect_by.map(|deadline| (deadline, capture_connection(&mut request)));
        let mut sending = self.0.request(request);
        Box::pin(async move {
            let result = match watch {
                Some((deadline, connection)) => match timeout_at(deadline, &mut sending).await {
                    Ok(result) => result,
                    Err(_) if connection.connection_metadata().is_some() => sending.await,
                    Err(_) => return Err(connect::timed_out()),
                },
                None => sending.await,
            };
            result.map_err(|error| {
                if error.connect_info().is_some() || error.is_connect() {
                    error.into()
                } else {
                    TransportError::new(Failure::Unsent, error).into()
                }
            })
        })
    }
}
