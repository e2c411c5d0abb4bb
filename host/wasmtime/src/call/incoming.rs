//! A response whose body the policy may look into before the caller gets all of it.

use bytes::Bytes;
use http::Response;
use http::header::CONTENT_ENCODING;
use http_body::{Body as _, Frame};
use http_body_util::BodyExt;
use reprise_bodies::{Decoded, Decoder};
use tokio::time::{Instant, timeout_at};

use crate::wit::Flow;
use crate::{Body, BoxError};

pub struct Incoming {
    response: Response<Body>,
    decoder: Option<Decoder>,
    read: Vec<Result<Frame<Bytes>, BoxError>>,
}

impl Incoming {
    pub fn new(response: Response<Body>) -> Self {
        Self { response, decoder: None, read: Vec::new() }
    }

    /// Reads one chunk.
    pub async fn inspect(&mut self, max_bytes: u32, until: Instant) -> (String, Flow) {
        let item = match timeout_at(until, self.response.body_mut().frame()).await {
            Ok(Some(item)) => item,
            Ok(None) => return (String::new(), Flow::Ended),
            Err(_) => return (String::new(), Flow::Cut),
        };
        let encoding = self
            .response
            .headers()
            .get(CONTENT_ENCODING)
            .map_or(&b""[..], |value| value.as_bytes());
        let decoder = self.decoder.get_or_insert_with(|| Decoder::new(encoding));
        let seen = match item.as_ref().map(Frame::data_ref) {
            Ok(Some(data)) => match decoder.push(data, max_bytes) {
                Decoded { text, is_cut: true } => (text, Flow::Cut),
                Decoded { text, .. } if self.response.body().is_end_stream() => (text, Flow::Ended),
                Decoded { text, .. } => (text, Flow::Open),
            },
            Ok(None) => (String::new(), Flow::Ended),
            Err(_) => (String::new(), Flow::Broken),
        };
        self.read.push(item);
        seen
    }

    pub fn into_response(mut self) -> Response<Body> {
        self.response.body_mut().unread(self.read.into_iter());
        self.response
    }
}
