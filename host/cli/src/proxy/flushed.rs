//! Getting a response's head to the client, though its body breaks at once.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body as HttpBody, Frame, SizeHint};
use reprise_host::{Body, BoxError};

/// A body that pauses before its error.
///
/// hyper writes only when a body pauses or ends, and drops what it has buffered on an error.
/// The client would see a request that was never answered, and send it again.
pub struct Flushed {
    body: Body,
    error: Option<BoxError>,
}

impl From<Body> for Flushed {
    fn from(body: Body) -> Self {
        Self { body, error: None }
    }
}

impl HttpBody for Flushed {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if let Some(error) = self.error.take() {
            return Poll::Ready(Some(Err(error)));
        }
        match ready!(Pin::new(&mut self.body).poll_frame(context)) {
            Some(Err(error)) => {
                self.error = Some(error);
                context.waker().wake_by_ref();
                Poll::Pending
            }
            frame => Poll::Ready(frame),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.error.is_none() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
