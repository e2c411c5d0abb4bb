//! The policy under a guest's outbound `wasi:http` calls.

use std::time::Duration;

use futures_util::stream;
use http::{Request, Response};
use http_body_util::{BodyExt, StreamBody};
use tower::Service;
use wasmtime_wasi_http::{Error as WasiError, RequestOptions, WasiBody, WasiHttpHooks};

use crate::{Body, BoxError, Client, Error, Failure, Policy, Retry, Timeouts, failure};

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
    Retrying(Retry<Client>),
    Bare(Client),
}

impl WasiHooks {
    /// Hooks over `client`. With no policy each request is sent once, for a guest that has
    /// the middleware composed in.
    pub fn new(policy: Option<&Policy>, client: Client) -> Self {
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
        let answer = move |response: Response<Body>| {
            (
                response.map(|body| to_guest(body, between_bytes_timeout)),
                Box::new(async { Ok(()) }) as Io,
            )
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
                        .map_err(|error| code(&error))?;
                    Ok(answer(response.map(Body::new)))
                })
            }
        }
    }
}

fn to_guest(body: Body, between_bytes: Option<Duration>) -> WasiBody {
    let body = body.map_err(|_| WasiError::HttpResponseIncomplete);
    let Some(patience) = between_bytes else { return body.boxed_unsync() };
    let frames = stream::unfold(body, move |mut body| async move {
        let frame = tokio::time::timeout(patience, body.frame()).await;
        Some((frame.unwrap_or(Some(Err(WasiError::ConnectionReadTimeout)))?, body))
    });
    StreamBody::new(frames).boxed_unsync()
}

fn concluded_code(error: Error) -> WasiError {
    let is_doubted = error.outcome() == crate::Outcome::Unknown;
    match failure::name(&*error.cause) {
        Failure::Reset | Failure::Timeout if error.reason() != crate::Reason::PolicyFailed => {
            code(&error.cause)
        }
        _ if is_doubted || error.reason() == crate::Reason::PolicyFailed => {
            WasiError::InternalError(Some(format!("reprise: {error}")))
        }
        _ => code(&error.cause),
    }
}

fn code(error: &BoxError) -> WasiError {
    match failure::name(&**error) {
        Failure::Dns => WasiError::DnsError { rcode: None, info_code: None },
        Failure::Connect => WasiError::ConnectionRefused,
        // `TLS-protocol-error` can also come after a request has left, so it would prove nothing.
        Failure::Handshake | Failure::Unsent => WasiError::DestinationUnavailable,
        Failure::Certificate => WasiError::TlsCertificateError,
        Failure::InvalidRequest => WasiError::HttpRequestUriInvalid,
        Failure::Reset => WasiError::ConnectionTerminated,
        Failure::Timeout => WasiError::ConnectionReadTimeout,
        Failure::InvalidResponse => WasiError::HttpResponseHeaderSectionSize(None),
    }
}
