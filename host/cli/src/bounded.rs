//! Bounding the time and the memory that replies take.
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
use http_body_util::BodyExt;
use reprise_host::{AttemptTimeout, Body, BoxError, Timeouts};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::Sleep;
use tower::ServiceExt;

use crate::caller::Transport;

/// The largest reply that is kept in memory. It has room for the largest batch of embeddings.
pub const MAX_REPLY: usize = 64 << 20;
/// What the replies that are being read may come to, beyond one of them.
const ROOM: usize = 32 << 20;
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

/// The memory that replies share while they are read.
pub struct Room {
    bytes: Semaphore,
    /// Lets one reply finish when the others have taken all the room.
    overflow: Mutex<()>,
}

impl Default for Room {
    fn default() -> Self {
        Self { bytes: Semaphore::new(ROOM), overflow: Mutex::new(()) }
    }
}

impl Room {
    /// Reads `body` to its end, and keeps its first `most` bytes, even if it fails.
    pub async fn collect(
        &self,
        mut body: Body,
        kept: &mut Vec<u8>,
        most: usize,
    ) -> Result<(), BoxError> {
        let (mut taken, mut overflow) = (self.bytes.try_acquire_many(0)?, None);
        while let Some(frame) = body.frame().await {
            let data = frame?.into_data().unwrap_or_default();
            let data = &data[..data.len().min(most - kept.len())];
            match self.bytes.try_acquire_many(data.len() as u32) {
                Ok(more) => taken.merge(more),
                Err(_) if overflow.is_none() => overflow = Some(self.overflow.lock().await),
                Err(_) => {}
            }
            kept.extend_from_slice(data);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, StreamExt, stream};
    use http_body_util::StreamBody;

    use super::*;

    #[test]
    fn when_the_room_is_taken_only_one_reply_reads_on() {
        let unfinished = || {
            let frames = stream::repeat(Bytes::from(vec![0; ROOM / 4])).take(6);
            let frames = frames.map(|data| Ok::<_, BoxError>(Frame::data(data)));
            Body::new(StreamBody::new(frames.chain(stream::pending())))
        };
        let (room, mut first, mut second) = (Room::default(), Vec::new(), Vec::new());
        let reading = futures_util::future::join(
            room.collect(unfinished(), &mut first, MAX_REPLY),
            room.collect(unfinished(), &mut second, MAX_REPLY),
        );
        assert!(reading.now_or_never().is_none());
        assert_eq!((first.len(), second.len()), (ROOM / 4 * 6, 0));
        assert_eq!(room.bytes.available_permits(), ROOM);
    }
}
