//! The pooled HTTP client.

mod connect;
mod pool;

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::uri::Scheme;
use http::{HeaderValue, Method, Request, Response, Uri, Version};
use http_body::Body as _;
use hyper::body::Incoming;
use reprise_policy::Millis;
use rustls::RootCertStore;
use tokio::time::{Instant, timeout_at};
use tower::Service;

use self::connect::Connector;
#[cfg(feature = "reqwest")]
pub(crate) use self::pool::stated_idle_timeout;
use self::pool::{Connection, Origin, Pool};
use crate::{Body, BoxError, Failure, TransportError, failure};

/// For the name, the socket, the proxy and the handshake together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A request extension: the caller's own timeouts, which apply to each attempt.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timeouts {
    /// Until there is a connection. Only [`Client`] can enforce it.
    pub connect: Option<Duration>,
    /// Until the response head.
    pub response: Option<Duration>,
}

/// A request extension: when to stop connecting, so that the layer above hears that the request
/// never left before it stops waiting.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(Instant);

impl Deadline {
    /// None if any connection is made or has failed well within `timeout`.
    pub fn if_near(timeout: Millis) -> Option<Self> {
        let timeout = Duration::from_secs_f64(timeout * 0.95e-3);
        (timeout < CONNECT_TIMEOUT).then(|| Self(Instant::now() + timeout))
    }
}

/// A pooled client for HTTP/1.1 and 2 that tells "never left" from "may have arrived".
///
/// It trusts the system's roots (or `SSL_CERT_FILE`), and keeps to `HTTPS_PROXY` and
/// `NO_PROXY`. It follows no redirect, and never sends a request twice.
#[derive(Clone)]
pub struct Client(Arc<Pool>);

impl Client {
    /// A client with an empty pool. Clones share the pool.
    pub fn new() -> Self {
        Self(Pool::new(Connector::new(None)))
    }

    /// A client that trusts only these roots.
    pub fn with_roots(roots: RootCertStore) -> Self {
        Self(Pool::new(Connector::new(Some(connect::tls_config(roots)))))
    }

    async fn send(self, mut request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        let invalid = |error: BoxError| TransportError::new(Failure::InvalidRequest, error);
        let origin = origin_of(&request).map_err(invalid)?;
        let uri = request.uri().clone();
        loop {
            let (connection, is_reused) = match self.0.take(&origin) {
                Some(connection) => (connection, true),
                // Boxed, since a handshake's state is large and seldom needed.
                None => (Box::pin(self.connect(&origin, connect_by(&request))).await?, false),
            };
            if !connection.is_http2() {
                address_in_http1(&mut request, &origin).map_err(invalid)?;
            }
            let mut error = match connection.send(request).await {
                Ok(response) => return Ok(response),
                Err(error) => error,
            };
            // hyper gives a request back only if no byte of it was written.
            match error.take_message() {
                Some(unsent) if is_reused => request = unsent,
                Some(_) => {
                    return Err(TransportError::new(Failure::Unsent, error.into_error()).into());
                }
                None => return Err(error.into_error().into()),
            }
            *request.uri_mut() = uri.clone();
        }
    }

    async fn connect(
        &self,
        origin: &Origin,
        deadline: Instant,
    ) -> Result<Connection, TransportError> {
        let connected = timeout_at(deadline, self.0.connect(origin)).await;
        let connected = connected
            .map_err(|_| TransportError::new(Failure::Connect, "no connection in time"))?;
        connected.map_err(|error| {
            let failure = failure::name_connect(&*error);
            if failure == Failure::Shortage {
                self.0.close_idle();
            }
            TransportError::new(failure, error)
        })
    }
}

fn origin_of(request: &Request<Body>) -> Result<Origin, BoxError> {
    reprise_driver::check_header_count(request.headers())?;
    match (request.uri().scheme(), request.uri().authority()) {
        (Some(scheme), Some(authority)) if [Scheme::HTTP, Scheme::HTTPS].contains(scheme) => {
            Ok((scheme.clone(), authority.clone()))
        }
        _ => Err("the URL must start with http:// or https://".into()),
    }
}

fn connect_by(request: &Request<Body>) -> Instant {
    let own = request.extensions().get().and_then(|own: &Timeouts| own.connect);
    let deadline = Instant::now() + own.unwrap_or(Duration::MAX).min(CONNECT_TIMEOUT);
    request.extensions().get().map_or(deadline, |&Deadline(near)| near.min(deadline))
}

/// Moves the server's name from the URL to `Host`, and says how the body is framed.
fn address_in_http1(
    request: &mut Request<Body>,
    (scheme, authority): &Origin,
) -> Result<(), BoxError> {
    if !request.headers().contains_key(HOST) {
        let usual = if *scheme == Scheme::HTTPS { ":443" } else { ":80" };
        let host = authority.as_str().rsplit('@').next().unwrap_or_default();
        request.headers_mut().insert(HOST, host.strip_suffix(usual).unwrap_or(host).try_into()?);
    }
    // hyper takes a GET with a body of unknown length for one with none.
    if request.method().is_safe()
        && request.body().size_hint().exact().is_none()
        && !request.body().is_end_stream()
        && !request.headers().contains_key(CONTENT_LENGTH)
    {
        request.headers_mut().insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    if request.version() > Version::HTTP_11 {
        *request.version_mut() = Version::HTTP_11;
    }
    *request.uri_mut() = match request.uri().path_and_query() {
        _ if request.method() == Method::CONNECT => authority.clone().into(),
        Some(path) => path.clone().into(),
        None => Uri::default(),
    };
    Ok(())
}

impl Default for Client {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Client").finish_non_exhaustive()
    }
}

impl Service<Request<Body>> for Client {
    type Response = Response<Incoming>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        Box::pin(self.clone().send(request))
    }
}
