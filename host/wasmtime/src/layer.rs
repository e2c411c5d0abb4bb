//! The policy as tower middleware.

use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use http_body::Body as HttpBody;
use reprise_driver::{Sent, Transport};
use reprise_policy::{KeepAlive, Millis};
use tower::{Layer, Service, ServiceExt};

use crate::client::Deadline;
use crate::keep_alive::{self, Notifier};
use crate::{Body, BoxError, Error, Policy, Timeouts, failure};

impl<S> Layer<S> for Policy {
    type Service = Retry<S>;

    fn layer(&self, inner: S) -> Retry<S> {
        Retry { policy: self.clone(), inner, keeps_alive: false }
    }
}

/// How long the policy waits for an attempt's response head. The inner service finds it among
/// the extensions of any request that has [`Timeouts`].
#[derive(Clone, Copy, Debug)]
pub struct AttemptTimeout(pub Duration);

/// A service under the policy.
///
/// The inner service must neither follow redirects nor retry. Its errors count as "may
/// have arrived", unless they are hyper-util's or a [`TransportError`](crate::TransportError).
///
/// A request takes its place in line in `call`, so poll or drop each future that it
/// returns: one that is only kept holds up the later messages to its chat.
#[derive(Clone, Debug)]
pub struct Retry<S> {
    policy: Policy,
    inner: S,
    keeps_alive: bool,
}

impl<S> Retry<S> {
    /// For a server that passes responses on to clients that have read timeouts.
    ///
    /// If a stream is slow to bring its first content, the response comes early, and its body has
    /// comments until that content arrives. A failure after that is an error event in the body.
    #[must_use]
    pub fn keep_alive(self) -> Self {
        Self { keeps_alive: true, ..self }
    }
}

impl<S, In, Out> Service<Request<In>> for Retry<S>
where
    S: Service<Request<Body>, Response = Response<Out>, Error: Into<BoxError>, Future: Send>
        + Clone
        + Send
        + 'static,
    In: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    Out: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = Error;
    type Future = BoxFuture<'static, Result<Response<Body>, Error>>;

    /// Always ready: the inner service is waited for before each attempt.
    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let timeout = request.extensions().get().and_then(|own: &Timeouts| own.response);
        let timeout = timeout.map_or(Millis::INFINITY, |timeout| timeout.as_secs_f64() * 1e3);
        let (early, receiver) = self.keeps_alive.then(keep_alive::channel).unzip();
        let inner = Inner { service: self.inner.clone(), timeout, early };
        let call = Box::pin(self.policy.call(request.map(Body::new), inner));
        match receiver {
            Some(receiver) => Box::pin(keep_alive::answer(call, receiver)),
            None => call,
        }
    }
}

#[derive(Clone)]
struct Inner<S> {
    service: S,
    timeout: Millis,
    early: Option<Notifier>,
}

impl<S, Out> Transport for Inner<S>
where
    S: Service<Request<Body>, Response = Response<Out>, Error: Into<BoxError>, Future: Send>
        + Clone
        + Send,
    Out: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    async fn ready(&mut self) -> Result<(), BoxError> {
        self.service.ready().await.map(drop).map_err(Into::into)
    }

    fn timeout(&self) -> Millis {
        self.timeout
    }

    async fn send(&mut self, mut request: Request<Body>, timeout: Millis) -> Sent {
        if let Some(deadline) = Deadline::if_near(timeout) {
            request.extensions_mut().insert(deadline);
        }
        if request.extensions().get::<Timeouts>().is_some() {
            request.extensions_mut().insert(AttemptTimeout(Duration::from_millis(timeout as u64)));
        }
        Ok(self.service.call(request).await.map_err(failure::named)?.map(Body::new))
    }

    fn keep_alive(&mut self, response: &Response<Body>, how: KeepAlive) {
        if let Some(early) = &self.early {
            early.notify(response, how);
        }
    }
}
