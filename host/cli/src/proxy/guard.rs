//! Limits on a client's request body. One that dawdles holds up its chat, and memory.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use reprise_host::BoxError;
use tokio::time::{Instant, Sleep, sleep};

/// A client may keep us waiting this long, and earns a second back with each [`SLOWEST`] bytes.
const PATIENCE: Duration = Duration::from_secs(10);
const SLOWEST: f64 = 8.0 * 1024.0;

/// Why the proxy does not forward a request.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the request must be for a path")]
    NoPath,
    #[error("the path must start with the name of an upstream")]
    NoUpstream,
    #[error("this upstream's calls use all of its share of the proxy's connections")]
    NoRoom,
    #[error("the request body is larger than {} MiB", .0 >> 20)]
    TooLarge(u64),
    #[error("the request body came too slowly")]
    TooSlow,
}

pub struct Guarded {
    body: Incoming,
    max_bytes: u64,
    received: u64,
    patience: Duration,
    /// Runs only while we wait for the client, not while the call waits its turn.
    waiting: Option<Pin<Box<Sleep>>>,
}

impl Guarded {
    pub fn new(body: Incoming, max_bytes: u64) -> Self {
        Self { body, max_bytes, received: 0, patience: PATIENCE, waiting: None }
    }
}

impl Body for Guarded {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) else {
            let patience = self.patience;
            ready!(
                self.waiting
                    .get_or_insert_with(|| Box::pin(sleep(patience)))
                    .as_mut()
                    .poll(context)
            );
            return Poll::Ready(Some(Err(Refusal::TooSlow.into())));
        };
        let size =
            frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()).map_or(0, Bytes::len);
        let left = self
            .waiting
            .take()
            .map_or(self.patience, |waiting| waiting.deadline() - Instant::now());
        self.patience = (left + Duration::from_secs_f64(size as f64 / SLOWEST)).min(PATIENCE);
        self.received += size as u64;
        if self.received > self.max_bytes {
            return Poll::Ready(Some(Err(Refusal::TooLarge(self.max_bytes).into())));
        }
        Poll::Ready(frame.map(|frame| frame.map_err(Into::into)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
