//! A response's body on its way to the client. One that fails must never look whole.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::Response;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, TRAILER};
use http_body::{Body as HttpBody, Frame, SizeHint};
use reprise_host::{Body, BoxError};

use super::socket::{Exchange, Phase};

pub struct Answer {
    body: Body,
    exchange: Arc<Exchange>,
    /// Whether closing the connection is how the client is told of the body's end.
    is_ended_by_close: bool,
    /// How much of a stated length is still to come.
    remaining: Option<u64>,
    /// The bytes that complete that length. They wait until the body has ended well.
    last: Option<Frame<Bytes>>,
    /// hyper drops what it has buffered on an error, so this waits until all is written. The
    /// client would otherwise see a request that was never answered, and send it again.
    error: Option<BoxError>,
}

impl Answer {
    /// `is_old` is for an HTTP/1.0 client, which knows no chunks.
    pub fn wrap(response: Response<Body>, exchange: Arc<Exchange>, is_old: bool) -> Response<Self> {
        let (mut head, body) = response.into_parts();
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        // Only chunks can carry trailers, or break off after a stream's last byte.
        let needs_chunks = !body.is_end_stream()
            && (head.headers.contains_key(TRAILER)
                || header(CONTENT_TYPE).is_some_and(|kind| kind.starts_with("text/event-stream")));
        let stated = header(CONTENT_LENGTH).and_then(|length| length.parse().ok());
        let remaining = stated.or(body.size_hint().exact()).filter(|_| !needs_chunks);
        if needs_chunks {
            head.headers.remove(CONTENT_LENGTH);
        }
        let is_ended_by_close = is_old && remaining.is_none();
        exchange.enter(Phase::Answering { is_chunked: !is_old && remaining.is_none() });
        let answer = Self { body, exchange, is_ended_by_close, remaining, last: None, error: None };
        Response::from_parts(head, answer)
    }
}

impl HttpBody for Answer {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let this = self.get_mut();
        while this.error.is_none() && this.exchange.phase() != Phase::Trailing {
            match ready!(Pin::new(&mut this.body).poll_frame(context)) {
                Some(Ok(frame)) if frame.is_trailers() => {
                    let is_chunked = this.exchange.phase() == Phase::Answering { is_chunked: true };
                    if let Some(trailers) = frame.trailers_ref().filter(|_| is_chunked) {
                        this.body = Body::default();
                        this.exchange.trail(trailers);
                        context.waker().wake_by_ref();
                    }
                }
                Some(Ok(frame)) => {
                    let size = frame.data_ref().map_or(0, Bytes::len) as u64;
                    this.remaining = this.remaining.map(|left| left.saturating_sub(size));
                    if this.remaining != Some(0) {
                        return Poll::Ready(Some(Ok(frame)));
                    }
                    this.last.get_or_insert(frame);
                }
                Some(Err(error)) => {
                    this.error = Some(error);
                    this.exchange.enter(Phase::Failing { reset: this.is_ended_by_close });
                    context.waker().wake_by_ref();
                }
                None => return Poll::Ready(this.last.take().map(Ok)),
            }
        }
        // The socket acts on the phase in hyper's next turn, and then wakes the task again.
        match this.exchange.phase() {
            Phase::Failed => Poll::Ready(this.error.take().map(Err)),
            _ => Poll::Pending,
        }
    }

    fn is_end_stream(&self) -> bool {
        let is_holding = self.error.is_some() || self.last.is_some();
        !is_holding && self.body.is_end_stream() && self.exchange.phase() != Phase::Trailing
    }

    fn size_hint(&self) -> SizeHint {
        self.remaining.map(SizeHint::with_exact).unwrap_or_default()
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        if let Phase::Answering { .. } = self.exchange.phase() {
            self.exchange.enter(Phase::Answered);
        }
    }
}
