//! One body type for both directions: what was held back, then what is still to come.

use std::any::Any;
use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body as HttpBody, Frame, SizeHint};
use http_body_util::BodyExt;
use parking_lot::Mutex;

use crate::BoxError;

pub type Item = Result<Frame<Bytes>, BoxError>;
type Stream = Pin<Box<dyn HttpBody<Data = Bytes, Error = BoxError> + Send>>;

/// The body of a request that the policy sends, or of a response that it returns.
#[derive(Default)]
pub struct Body {
    held: VecDeque<Item>,
    /// The lock only makes the type `Sync`, as reqwest demands.
    rest: Option<Mutex<Stream>>,
}

impl Body {
    /// Wraps any other body.
    pub fn new<B>(body: B) -> Self
    where
        B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let mut slot = Some(body);
        if let Some(same) = (&mut slot as &mut dyn Any).downcast_mut::<Option<Self>>() {
            return same.take().unwrap_or_default();
        }
        let rest = slot.filter(|body| !body.is_end_stream());
        Self {
            held: VecDeque::new(),
            rest: rest.map(|body| Mutex::new(Box::pin(body.map_err(Into::into)) as Stream)),
        }
    }

    /// A body that breaks off at once.
    pub(crate) fn failing(error: BoxError) -> Self {
        Self { held: [Err(error)].into(), rest: None }
    }

    /// Puts what was read from the body back in front of it.
    pub(crate) fn unread(&mut self, items: impl DoubleEndedIterator<Item = Item>) {
        items.rev().for_each(|item| self.held.push_front(item));
    }

    /// How many bytes there are, if they are all here.
    pub fn held_size(&self) -> Option<u64> {
        self.rest.is_none().then(|| self.size_hint().lower())
    }

    /// The bytes, if they are all here.
    pub fn to_bytes(&self) -> Option<Bytes> {
        let chunks = self.held.iter().map(|item| item.as_ref().ok()?.data_ref().cloned());
        let mut chunks = chunks.collect::<Option<Vec<_>>>().filter(|_| self.rest.is_none())?;
        if chunks.len() == 1 { chunks.pop() } else { Some(chunks.concat().into()) }
    }
}

impl<T: Into<Bytes>> From<T> for Body {
    fn from(bytes: T) -> Self {
        let data = Some(bytes.into()).filter(|bytes| !bytes.is_empty());
        Self { held: data.map(Frame::data).map(Ok).into_iter().collect(), rest: None }
    }
}

impl HttpBody for Body {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Item>> {
        if let Some(item) = self.held.pop_front() {
            return Poll::Ready(Some(item));
        }
        let Some(rest) = &mut self.rest else { return Poll::Ready(None) };
        let polled = rest.get_mut().as_mut().poll_frame(context);
        if let Poll::Ready(None | Some(Err(_))) = polled {
            self.rest = None;
        }
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.held.is_empty() && self.rest.as_ref().is_none_or(|rest| rest.lock().is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        let data = self.held.iter().filter_map(|item| item.as_ref().ok()?.data_ref());
        let held: u64 = data.map(|data| data.len() as u64).sum();
        let rest =
            self.rest.as_ref().map_or(SizeHint::with_exact(0), |rest| rest.lock().size_hint());
        let mut hint = SizeHint::new();
        hint.set_lower(rest.lower().saturating_add(held));
        // A body that is going to break, or to end in trailers, must not look complete before then.
        let is_all_data = self.held.iter().all(|item| item.as_ref().is_ok_and(Frame::is_data));
        if let Some(upper) = rest.upper().filter(|_| is_all_data) {
            hint.set_upper(upper.saturating_add(held));
        }
        hint
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Body").finish_non_exhaustive()
    }
}
