//! A request, kept so that it can be edited and sent more than once.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use http::header::{CONTENT_LENGTH, HOST};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Uri};
use http_body::{Body as _, Frame};
use reprise_policy::Attempt;

use crate::held::Held;
use crate::{Body, BoxError};

/// What is taken from a body that is ready at once, before the policy has been asked.
const TAKEN_UNASKED: u32 = 64 << 10;
/// A header map panics when it outgrows about 24,000 names, and each layer below adds some.
const MOST_HEADERS: usize = 16_000;

/// Refuses a request to which no more headers could safely be added.
pub fn check_header_count(headers: &HeaderMap) -> Result<(), BoxError> {
    if headers.keys_len() > MOST_HEADERS {
        return Err(format!("a request can have at most {MOST_HEADERS} headers").into());
    }
    Ok(())
}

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
        let held = Held::default();
        let declared =
            head.headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
        let mut outgoing =
            Self { head, held, is_complete: false, source, declared, trailers: None, error: None };
        let _ = outgoing.poll_collect(&mut Context::from_waker(Waker::noop()), TAKEN_UNASKED);
        outgoing
    }

    /// A copy for a second attempt. The policy forks only a call whose body is complete.
    pub fn fork(&self) -> Self {
        Self {
            head: self.head.clone(),
            held: self.held.clone(),
            trailers: self.trailers.clone(),
            source: Body::default(),
            error: None,
            ..*self
        }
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

    /// The request for one attempt. A body that is not complete goes with it, for good.
    pub fn request(&mut self, attempt: Attempt) -> Result<Request<Body>, BoxError> {
        check_header_count(&self.head.headers)?;
        let mut head = self.head.clone();
        if let Some(url) = attempt.url {
            head.uri = Uri::try_from(url)?;
            if head.uri.authority() != self.head.uri.authority() {
                head.headers.remove(HOST);
            }
        }
        for name in attempt.drop_headers {
            head.headers.remove(name);
        }
        for (name, value) in attempt.set_headers {
            let mut value = HeaderValue::try_from(value)?;
            // It may be a key, which must stay out of debug output.
            value.set_sensitive(true);
            head.headers.try_insert(HeaderName::try_from(name)?, value)?;
        }
        let held = self.held.spliced(attempt.splices);
        if let Some(declared) = self.declared.filter(|_| held.size() != self.held.size()) {
            let rest = declared.saturating_sub(self.held.size().into());
            head.headers
                .try_insert(CONTENT_LENGTH, rest.saturating_add(held.size().into()).into())?;
        }

        let mut body =
            if self.is_complete { Body::default() } else { std::mem::take(&mut self.source) };
        let data = held.into_chunks().into_iter().map(Frame::data);
        let frames = data.chain(self.trailers.clone().map(Frame::trailers)).map(Ok);
        body.unread(frames.chain(self.error.take().map(Err)));
        Ok(Request::from_parts(head, body))
    }
}
