//! A body that one task writes while the caller reads it.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use futures_util::future::AbortHandle;
use http_body::{Body as HttpBody, Frame, SizeHint};
use parking_lot::Mutex;

use crate::body::Item;
use crate::{Body, BoxError};

/// How far the writer may run ahead of the reader. A reply that fits ends, and frees its place
/// in flight, though the caller reads it only after making other calls.
const READ_AHEAD: usize = 1 << 20;

#[derive(Default)]
struct Shared {
    frames: VecDeque<Frame<Bytes>>,
    size: usize,
    /// What follows the frames, once that is known.
    rest: Option<Body>,
    reader: Option<Waker>,
    writer: Option<Waker>,
}

pub struct Writer(Arc<Mutex<Shared>>);

pub struct Reader {
    shared: Arc<Mutex<Shared>>,
    /// How many bytes are still to be read, if that is known.
    pub remaining: Option<u64>,
    /// Stops the writer when the reader is dropped.
    writing: AbortHandle,
}

pub fn pipe(writing: AbortHandle) -> (Writer, Reader) {
    let shared = Arc::<Mutex<Shared>>::default();
    (Writer(shared.clone()), Reader { shared, remaining: None, writing })
}

fn size(frame: &Frame<Bytes>) -> usize {
    frame.data_ref().map_or(0, Bytes::len)
}

impl Writer {
    pub fn write(&self, frames: &mut VecDeque<Frame<Bytes>>) {
        self.change(|shared| {
            shared.size += frames.iter().map(size).sum::<usize>();
            shared.frames.append(frames);
        });
    }

    /// Waits until the reader is not too far behind.
    pub async fn room(&self) {
        poll_fn(|context| {
            let mut shared = self.0.lock();
            if shared.size < READ_AHEAD {
                return Poll::Ready(());
            }
            shared.writer = Some(context.waker().clone());
            Poll::Pending
        })
        .await;
    }

    /// Leaves the reader to read `rest` by itself.
    pub fn finish(self, rest: Body) {
        self.change(|shared| shared.rest = Some(rest));
    }

    fn change(&self, change: impl FnOnce(&mut Shared)) {
        let mut shared = self.0.lock();
        change(&mut shared);
        let reader = shared.reader.take();
        drop(shared);
        reader.into_iter().for_each(Waker::wake);
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.change(|shared| {
            shared.rest.get_or_insert_with(|| Body::failing("the runtime has shut down".into()));
        });
    }
}

impl HttpBody for Reader {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Item>> {
        let Self { shared, remaining, .. } = self.get_mut();
        let mut shared = shared.lock();
        let polled = if let Some(frame) = shared.frames.pop_front() {
            shared.size -= size(&frame);
            shared.writer.take().into_iter().for_each(Waker::wake);
            Poll::Ready(Some(Ok(frame)))
        } else if let Some(rest) = &mut shared.rest {
            Pin::new(rest).poll_frame(context)
        } else {
            shared.reader = Some(context.waker().clone());
            Poll::Pending
        };
        if let (Poll::Ready(Some(Ok(frame))), Some(remaining)) = (&polled, remaining) {
            *remaining = remaining.saturating_sub(size(frame) as u64);
        }
        polled
    }

    fn is_end_stream(&self) -> bool {
        let shared = self.shared.lock();
        shared.frames.is_empty() && shared.rest.as_ref().is_some_and(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.remaining.map(SizeHint::with_exact).unwrap_or_default()
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.writing.abort();
    }
}
