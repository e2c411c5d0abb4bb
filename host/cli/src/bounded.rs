//! Ending replies that would never end.
//!
//! The policy ends a reply that falls silent, but one that goes on for ever is healthy to it.
//! The limits are applied below the policy, so that it sees the body break, and its outcome and
//! its record say so.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http::Request;
use http_body::{Body as HttpBody, Frame, SizeHint};
use reprise_host::{AttemptTimeout, Body, BoxError, Timeouts};
use tokio::time::Sleep;
use tower::ServiceExt;

use crate::caller::Transport;

/// A reply gets this many times the attempt's timeout in all.
const TIMEOUTS_FOR_A_REPLY: u32 = 10;

/// `transport`, with each reply's body failing past `max_bytes` or its time.
pub fn bounded(transport: Transport, max_bytes: usize) -> Transport {
    Transport::new(tower::service_fn(move |request: Request<Body>| {
        let timeout = request.extensions().get().map(|&AttemptTimeout(timeout)| timeout);
        let time = timeout.map_or(Duration::MAX, |timeout| timeout * TIMEOUTS_FOR_A_REPLY);
        let sending = transport.clone().oneshot(request);
        async move {
            let response = sending.await?;
            let timer = Box::pin(tokio::time::sleep(time));
            Ok(response.map(|body| Body::new(Bounded { body, read: 0, max_bytes, time, timer })))
        }
    }))
}

/// Has the policy tell the transport the timeout of each of this request's attempts.
pub fn ask_for_timeouts(request: &mut Request<Body>) {
    request.extensions_mut().insert(Timeouts::default());
}

struct Bounded {
    body: Body,
    read: usize,
    max_bytes: usize,
    time: Duration,
    timer: Pin<Box<Sleep>>,
}

impl HttpBody for Bounded {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let failed = |why: String| Poll::Ready(Some(Err(why.into())));
        let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) else {
            ready!(self.timer.as_mut().poll(context));
            return failed(format!("it had not ended after {:.0} s", self.time.as_secs_f64()));
        };
        self.read +=
            frame.iter().flatten().filter_map(Frame::data_ref).map(Bytes::len).sum::<usize>();
        if self.read > self.max_bytes {
            return failed(format!("it is larger than {} MiB", self.max_bytes >> 20));
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
