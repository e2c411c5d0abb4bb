//! The policy under a guest's outbound `wasi:http` calls.

use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream;
use http::{Request, Response};
use http_body_util::{BodyExt, StreamBody};
use tower::Service;
use wasmtime_wasi_http::{Error as WasiError, RequestOptions, WasiBody, WasiHttpHooks};

use crate::{
    Body, BoxError, Client, Error, Failure, Outcome, Policy, Reason, Retry, Timeouts,
    TransportError, failure,
};

type Io = Box<dyn Future<Output = Result<(), WasiError>> + Send>;

impl Policy {
    /// Hooks that put the policy, and a pooled client, under a guest's outbound calls.
    /// Hand them to wasmtime as `WasiHttpCtxView::hooks`. Clones share the pool.
    pub fn wasi_hooks(&self) -> WasiHooks {
        WasiHooks::new(Some(self), Client::new())
    }
}

/// See [`Policy::wasi_hooks`].
///
/// A guest's timeouts apply to each attempt, and a guest that drops its future cancels
/// the call. A call that ends with no response gives the guest the `error-code` of its
/// last attempt, unless that would hide the outcome `unknown`.
#[derive(Clone, Debug)]
pub struct WasiHooks(Sender);

#[derive(Clone, Debug)]
enum Sender {
    Retrying(Retry<ReadTimeout>),
    Bare(ReadTimeout),
}

impl WasiHooks {
    /// Hooks over `client`. With no policy each request is sent once, for a guest that has
    /// the middleware composed in.
    pub fn new(policy: Option<&Policy>, client: Client) -> Self {
        let client = ReadTimeout(client);
        Self(match policy {
            Some(policy) => Sender::Retrying(tower::Layer::layer(policy, client)),
            None => Sender::Bare(client),
        })
    }
}

impl WasiHttpHooks for WasiHooks {
    /// The client sets it for HTTP/1.1, and HTTP/2 must not have it.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        mut request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Io,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Io), WasiError>> + Send> {
        let RequestOptions { connect_timeout, first_byte_timeout, between_bytes_timeout } =
            options.unwrap_or_default();
        if options.is_some() {
            let timeouts = Timeouts { connect: connect_timeout, response: first_byte_timeout };
            request.extensions_mut().insert(timeouts);
        }
        if let Some(timeout) = between_bytes_timeout {
            request.extensions_mut().insert(BetweenBytes(timeout));
        }
        let answer = |response: Response<Body>| {
            let response = response.map(|body| body.map_err(body_code).boxed_unsync());
            (response, Box::new(async { Ok(()) }) as Io)
        };
        match &mut self.0 {
            Sender::Retrying(service) => {
                let call = service.call(request);
                Box::new(async move { call.await.map(answer).map_err(concluded_code) })
            }
            Sender::Bare(client) => {
                let sending = client.call(request.map(Body::new));
                Box::new(async move {
                    let sent =
                        tokio::time::timeout(first_byte_timeout.unwrap_or(Duration::MAX), sending)
                            .await;
                    let response = sent
                        .map_err(|_| WasiError::ConnectionReadTimeout)?
                        .map_err(|error| code(&*error))?;
                    Ok(answer(response))
                })
            }
        }
    }
}

/// A request extension: how long the guest waits for each chunk of a response body.
#[derive(Clone, Copy)]
struct BetweenBytes(Duration);

/// A client that keeps to [`BetweenBytes`], whether the guest or the policy is reading.
#[derive(Clone, Debug)]
struct ReadTimeout(Client);

impl Service<Request<Body>> for ReadTimeout {
    type Response = Response<Body>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Response<Body>, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), BoxError>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let patience = request.extensions().get().map(|&BetweenBytes(patience)| patience);
        let sending = self.0.call(request);
        Box::pin(async move {
            Ok(sending.await?.map(|body| match patience {
                Some(patience) => with_read_timeout(Body::new(body), patience),
                None => Body::new(body),
            }))
        })
    }
}

fn with_read_timeout(body: Body, patience: Duration) -> Body {
    let frames = stream::unfold(body, move |mut body| async move {
        let frame = tokio::time::timeout(patience, body.frame()).await.unwrap_or_else(|elapsed| {
            Some(Err(TransportError::new(Failure::Timeout, elapsed).into()))
        });
        Some((frame?, body))
    });
    Body::new(StreamBody::new(frames))
}

fn body_code(error: BoxError) -> WasiError {
    let has_stalled = Error::find(&*error).is_some_and(|error| error.reason() == Reason::Stalled);
    if has_stalled || failure::name(&*error) == Failure::Timeout {
        WasiError::ConnectionReadTimeout
    } else {
        WasiError::HttpResponseIncomplete
    }
}

fn concluded_code(error: Error) -> WasiError {
    let shows_doubt = matches!(failure::name(&error), Failure::Reset | Failure::Timeout);
    if error.reason() == Reason::PolicyFailed
        || (error.outcome() == Outcome::Unknown && !shows_doubt)
    {
        return WasiError::InternalError(Some(format!("reprise: {error}")));
    }
    code(&error)
}

fn code(error: &(dyn std::error::Error + 'static)) -> WasiError {
    match failure::name(error) {
        Failure::Dns => WasiError::DnsError { rcode: None, info_code: None },
        Failure::Connect => WasiError::ConnectionRefused,
        // `TLS-protocol-error` can also come after a request has left, so it would prove nothing.
        Failure::Handshake | Failure::Unsent => WasiError::DestinationUnavailable,
        Failure::Shortage => WasiError::ConnectionLimitReached,
        Failure::Certificate => WasiError::TlsCertificateError,
        Failure::InvalidRequest => WasiError::HttpRequestUriInvalid,
        Failure::Reset => WasiError::ConnectionTerminated,
        Failure::Timeout => WasiError::ConnectionReadTimeout,
        Failure::InvalidResponse => WasiError::HttpResponseHeaderSectionSize(None),
    }
}
