//! The policy as tower middleware.

use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use http_body::Body as HttpBody;
use tokio::time::Instant;
use tower::{Layer, Service, ServiceExt};

use crate::call::{Call, Transport};
use crate::client::Deadline;
use crate::{Body, BoxError, Error, Policy};

impl<S> Layer<S> for Policy {
    type Service = Retry<S>;

    fn layer(&self, inner: S) -> Retry<S> {
        Retry { policy: self.clone(), inner }
    }
}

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
        Box::pin(
            Call::open(self.policy.clone(), request.map(Body::new)).run(Inner(self.inner.clone())),
        )
    }
}

struct Inner<S>(S);

impl<S, Out> Transport for Inner<S>
where
    S: Service<Request<Body>, Response = Response<Out>, Error: Into<BoxError>, Future: Send> + Send,
    Out: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    async fn send(
        &mut self,
        mut request: Request<Body>,
        deadline: Instant,
    ) -> Result<Response<Body>, BoxError> {
        if let Some(deadline) = Deadline::if_near(deadline) {
            request.extensions_mut().insert(deadline);
        }
        let service = self.0.ready().await.map_err(Into::into)?;
        Ok(service.call(request).await.map_err(Into::into)?.map(Body::new))
    }
}
