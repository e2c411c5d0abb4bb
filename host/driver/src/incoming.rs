//! A response whose body the policy may look into before the caller gets all of it.

use std::collections::VecDeque;

use bytes::Bytes;
use http::Response;
use http::header::CONTENT_ENCODING;
use http::response::Parts;
use http_body::{Body as _, Frame};
use http_body_util::BodyExt;
use reprise_policy::{CallId, Flow, Inspection, Millis};

use crate::decoder::Decoder;
use crate::timeout::{CATCH_UP, LATE, arrival_by, until};
use crate::{Body, BoxError, Host, Trapped, into_text};

/// With one more piece, this is within what `relay` takes.
const MOST_AT_ONCE: usize = 256 << 10;

/// A response, and what has been read of its body.
pub struct Incoming {
    pub response: Response<Body>,
    /// What has been read, and not yet passed on.
    pub frames: VecDeque<Frame<Bytes>>,
    /// Why the body broke off.
    error: Option<BoxError>,
    /// Whether the last wait for a chunk brought nothing.
    pub is_silent: bool,
    /// Whether the last frame has been read.
    pub has_ended: bool,
    /// Made for the first chunk that is shown.
    decoder: Option<Decoder>,
    /// Output that is decoded, and not shown yet.
    ahead: Bytes,
    /// The start of a character whose rest is still to come.
    partial: Vec<u8>,
}

/// What the policy says to a stretch of the body.
pub enum Answer {
    ReadOn(Inspection),
    AskAgain,
    /// A first-try success: the call is over.
    Succeeded,
}

impl Incoming {
    pub fn new(response: Response<Body>) -> Self {
        Self {
            response,
            frames: VecDeque::new(),
            error: None,
            is_silent: false,
            has_ended: false,
            decoder: None,
            ahead: Bytes::new(),
            partial: Vec::new(),
        }
    }

    /// Goes on with `body` after the head has gone to the caller.
    pub fn keep_reading(&mut self, head: &Parts, body: Body) {
        self.response = Response::new(body);
        *self.response.status_mut() = head.status;
        if let Some(encoding) = head.headers.get(CONTENT_ENCODING) {
            self.response.headers_mut().insert(CONTENT_ENCODING, encoding.clone());
        }
    }

    /// Reads one stretch of the body, and reports it.
    pub async fn inspect(
        &mut self,
        host: &impl Host,
        id: CallId,
        how: Inspection,
    ) -> Result<Answer, Trapped> {
        let asked = host.now();
        // A time that had passed already is no sign of a pause.
        let (due, most) = (how.until.max(asked), how.max_bytes as usize);
        let read = arrival_by(host, due, self.read(most)).await;
        self.is_silent = read.is_none();
        let (mut bytes, mut flow) = read.unwrap_or((Bytes::new(), Flow::Open));
        if due.is_finite() && !self.is_silent && host.now() > due + LATE {
            (bytes, flow) = Box::pin(self.catch_up(host, bytes.into(), flow, most)).await;
        }
        let text = self.text(&bytes, flow);
        host.report(|policy, now| {
            Ok(match policy.relay(id, now, now - asked, &text, flow)? {
                ..0 => Answer::Succeeded,
                0 => Answer::AskAgain,
                // Only a step can tell a spent allowance from a wish for no text.
                _ if how.max_bytes > 0 && bytes.len() >= how.max_bytes as usize => Answer::AskAgain,
                patience => Answer::ReadOn(Inspection {
                    max_bytes: how.max_bytes - bytes.len() as u32,
                    until: now + Millis::from(patience),
                }),
            })
        })
    }

    /// Adds all that came during a pause, since the policy takes a late report for the last.
    async fn catch_up(
        &mut self,
        host: &impl Host,
        mut bytes: Vec<u8>,
        mut flow: Flow,
        most: usize,
    ) -> (Bytes, Flow) {
        let time = host.now() + CATCH_UP.0;
        while flow == Flow::Open && bytes.len() < most.min(MOST_AT_ONCE) {
            let Some(read) = until(host, time, self.read(most - bytes.len())).await else { break };
            bytes.extend(read.0);
            flow = read.1;
        }
        (bytes.into(), flow)
    }

    /// At most `most` decompressed bytes. It may be cancelled.
    async fn read(&mut self, most: usize) -> (Bytes, Flow) {
        if self.ahead.is_empty() && !self.has_ended && self.error.is_none() {
            let chunk = self.next_chunk().await;
            if most > 0 && self.decode(chunk).is_none() {
                return (Bytes::new(), Flow::Cut);
            }
        }
        let mut piece = std::mem::take(&mut self.ahead);
        if most == 0 {
            piece.clear();
        } else if piece.len() > most {
            return (piece.split_to(most), Flow::Cut);
        } else if !piece.is_empty() && self.decode(None).is_none() {
            return (piece, Flow::Cut);
        }
        let flow = match self.error {
            _ if !self.ahead.is_empty() => Flow::Open,
            Some(_) => Flow::Broken,
            None if self.has_ended => Flow::Ended,
            None => Flow::Open,
        };
        (piece, flow)
    }

    async fn next_chunk(&mut self) -> Option<Bytes> {
        let body = self.response.body_mut();
        let frame =
            body.frame().await.transpose().map_err(|error| self.error = Some(error)).ok()?;
        let chunk = frame.as_ref().and_then(Frame::data_ref).cloned();
        self.has_ended = chunk.is_none() || body.is_end_stream();
        self.frames.extend(frame);
        chunk
    }

    /// Puts the next piece in `ahead`. None if the body cannot be decoded.
    fn decode(&mut self, chunk: Option<Bytes>) -> Option<()> {
        if let Some(chunk) = chunk {
            if self.decoder.is_none() {
                self.decoder = Some(Decoder::new(&self.response)?);
            }
            self.decoder.as_mut()?.push(chunk);
        }
        let Some(decoder) = &mut self.decoder else { return Some(()) };
        if self.has_ended {
            decoder.end();
        }
        self.ahead = match decoder.pull() {
            // The policy sees for itself that the text stops short.
            Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => Bytes::new(),
            pulled => pulled.ok()?,
        };
        Some(())
    }

    /// The bytes as text, but for a last character that the next ones will complete.
    fn text(&mut self, bytes: &[u8], flow: Flow) -> String {
        let mut joined = std::mem::take(&mut self.partial);
        joined.extend_from_slice(bytes);
        if flow == Flow::Open {
            let tail = &joined[joined.len().saturating_sub(3)..];
            let invalid = tail.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
            if str::from_utf8(invalid).is_err_and(|error| error.error_len().is_none()) {
                self.partial = joined.split_off(joined.len() - invalid.len());
            }
        }
        into_text(joined)
    }

    /// Why the body broke off, if it did. Without it, the body ends where it broke.
    pub fn take_error(&mut self) -> Option<BoxError> {
        self.error.take().inspect(|_| self.has_ended = true)
    }

    /// The response with its whole body, or with what has been read of it and then `error`.
    pub fn into_response(mut self, error: Option<BoxError>) -> Response<Body> {
        let error = error.or(self.error);
        if error.is_some() || self.has_ended {
            *self.response.body_mut() = Body::default();
        }
        self.response.body_mut().unread(self.frames.into_iter().map(Ok).chain(error.map(Err)));
        self.response
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, stream};
    use http_body_util::StreamBody;

    use super::*;

    fn shown(bytes: &[u8], chunk_size: usize, mut most: usize) -> (String, Flow, Bytes) {
        let frames = bytes.chunks(chunk_size).map(|it| Frame::data(Bytes::copy_from_slice(it)));
        let frames: Vec<Result<_, BoxError>> = frames.map(Ok).collect();
        let mut incoming =
            Incoming::new(Response::new(Body::new(StreamBody::new(stream::iter(frames)))));
        let mut text = String::new();
        loop {
            let (piece, flow) = incoming.read(most).now_or_never().unwrap();
            most -= piece.len();
            text += &incoming.text(&piece, flow);
            if flow != Flow::Open {
                let body = incoming.into_response(None).collect().now_or_never().unwrap();
                return (text, flow, body.unwrap().to_bytes());
            }
        }
    }

    #[test]
    fn a_character_may_be_split_between_chunks() {
        let bytes = ["aé€😀".as_bytes(), b"\xff\xe2\x82", "😀".as_bytes(), b"\xf0\x9f"].concat();
        for chunk_size in 1..=bytes.len() {
            let whole = String::from_utf8_lossy(&bytes).into_owned();
            assert_eq!(shown(&bytes, chunk_size, 99), (whole, Flow::Ended, bytes.clone().into()));
        }
    }

    #[test]
    fn the_caller_gets_what_the_policy_is_not_shown() {
        assert_eq!(shown(b"0123456789", 3, 4), ("0123".into(), Flow::Cut, "0123456789".into()));
        let large = vec![b'a'; 200_000];
        let (text, flow, body) = shown(&large, usize::MAX, 1 << 20);
        assert_eq!((text.len(), flow, body.len()), (200_000, Flow::Ended, 200_000));
    }
}
