//! A request, kept so that it can be edited and sent more than once.

use std::future::poll_fn;
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderMap, Request, Uri};
use http_body::{Body as _, Frame};

use crate::{Body, BoxError, Held};

/// What is taken from a body that is ready at once, before the policy has been asked.
const TAKEN_UNASKED: u32 = 64 << 10;

/// A request, and as much of its body as has come.
pub struct Outgoing {
    /// All but the body.
    pub head: Parts,
    /// The body so far.
    pub held: Held,
    /// Whether that is all of it.
    pub is_complete: bool,
    /// Kept even when it has no more to give: a guest's last write fails if its reader has gone.
    source: Body,
    declared: Option<u64>,
    trailers: Option<HeaderMap>,
    /// Why the caller's body could not be read.
    error: Option<BoxError>,
}

impl Outgoing {
    /// Takes what the body has ready.
    pub fn new(request: Request<Body>) -> Self {
        let (head, source) = request.into_parts();
        let held = Held::new(head.headers.get(CONTENT_TYPE).map_or(b"", |value| value.as_bytes()));
        let declared =
            head.headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
        let mut outgoing =
            Self { head, held, is_complete: false, source, declared, trailers: None, error: None };
        let _ = outgoing.poll_collect(&mut Context::from_waker(Waker::noop()), TAKEN_UNASKED);
        outgoing
    }

    /// Reads until the body is complete, or more than `max_bytes` are held. It may be cancelled.
    pub async fn collect(&mut self, max_bytes: u32) -> Result<(), BoxError> {
        poll_fn(|context| self.poll_collect(context, max_bytes)).await;
        self.error.take().map_or(Ok(()), Err)
    }

    fn poll_collect(&mut self, context: &mut Context, max_bytes: u32) -> Poll<()> {
        while self.error.is_none() {
            let size = self.held.size();
            self.is_complete = self.source.is_end_stream() || self.declared == Some(size.into());
            if self.is_complete || size > max_bytes {
                break;
            }
            match ready!(Pin::new(&mut self.source).poll_frame(context))
                .map(|frame| frame.map(Frame::into_data))
            {
                Some(Ok(Ok(data))) => self.held.push(data),
                Some(Ok(Err(frame))) => self.trailers = frame.into_trailers().ok(),
                Some(Err(error)) => self.error = Some(error),
                None => {}
            }
        }
        Poll::Ready(())
    }

    /// The absolute URL.
    pub fn url(&self) -> String {
        let uri = &self.head.uri;
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        let rest = uri.path_and_query().map_or("", |rest| rest.as_str());
        [uri.scheme_str().unwrap_or_default(), "://", authority, rest].concat()
    }

    /// Makes an attempt's edits, for good.
    pub fn edit(
        &mut self,
        query: Option<String>,
        drop_headers: &[String],
        splices: impl ExactSizeIterator<Item = (Range<u32>, String)>,
    ) -> Result<(), http::Error> {
        for name in drop_headers {
            self.head.headers.remove(name);
        }
        if let Some(query) = query {
            let mut uri = self.head.uri.clone().into_parts();
            uri.path_and_query = Some(format!("{}?{query}", self.head.uri.path()).try_into()?);
            self.head.uri = Uri::from_parts(uri)?;
        }
        if splices.len() > 0 {
            self.held.splice(splices);
            if let Some(length) = self.head.headers.get_mut(CONTENT_LENGTH) {
                *length = self.held.size().into();
            }
        }
        Ok(())
    }

    /// The request for one attempt. A body that is not complete goes with it, for good.
    pub fn request(&mut self) -> Request<Body> {
        let mut body =
            if self.is_complete { Body::default() } else { std::mem::take(&mut self.source) };
        let data = self.held.chunks().iter().cloned().map(Frame::data);
        let frames = data.chain(self.trailers.clone().map(Frame::trailers)).map(Ok);
        body.unread(frames.chain(self.error.take().map(Err)));
        Request::from_parts(self.head.clone(), body)
    }
}
