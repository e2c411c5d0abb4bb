//! A response whose body the policy may look into before the caller gets all of it.

use bytes::Bytes;
use http::Response;
use http::header::CONTENT_ENCODING;
use http_body::{Body as _, Frame};
use http_body_util::BodyExt;

use crate::decoder::{Decoded, Decoder};
use crate::{Body, BoxError};

/// Where a body stands after a chunk: the `flow` of `wit/policy.wit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Rest {
    Open,
    Ended,
    Broken,
    Cut,
}

/// A response, and what has been read of its body.
pub struct Incoming {
    response: Response<Body>,
    decoder: Option<Decoder>,
    read: Vec<Result<Frame<Bytes>, BoxError>>,
}

impl Incoming {
    /// A response of which nothing has been read.
    pub fn new(response: Response<Body>) -> Self {
        Self { response, decoder: None, read: Vec::new() }
    }

    /// Reads one chunk. It may be cancelled.
    pub async fn inspect(&mut self, max_bytes: u32) -> (String, Rest) {
        let Some(item) = self.response.body_mut().frame().await else {
            return (String::new(), Rest::Ended);
        };
        let encoding = self
            .response
            .headers()
            .get(CONTENT_ENCODING)
            .map_or(&b""[..], |value| value.as_bytes());
        let decoder = self.decoder.get_or_insert_with(|| Decoder::new(encoding));
        let seen = match item.as_ref().map(Frame::data_ref) {
            Ok(Some(data)) => match decoder.push(data, max_bytes) {
                Decoded { text, is_cut: true } => (text, Rest::Cut),
                Decoded { text, .. } if self.response.body().is_end_stream() => (text, Rest::Ended),
                Decoded { text, .. } => (text, Rest::Open),
            },
            Ok(None) => (String::new(), Rest::Ended),
            Err(_) => (String::new(), Rest::Broken),
        };
        self.read.push(item);
        seen
    }

    /// The response, with its whole body.
    pub fn into_response(mut self) -> Response<Body> {
        self.response.body_mut().unread(self.read.into_iter());
        self.response
    }
}
