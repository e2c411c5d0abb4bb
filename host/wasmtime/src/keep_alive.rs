//! Answering a caller early, while a stream that has no content yet may still be retried.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use http::Response;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http_body::Frame;
use http_body_util::{BodyStream, StreamBody};
use parking_lot::Mutex;
use reprise_policy::KeepAlive;
use tokio::sync::oneshot;

use crate::{Body, BoxError, Conclusion, Error, Outcome};

/// Tells [`answer`] of a stream that has no content yet.
#[derive(Clone)]
pub struct Notifier(Arc<Mutex<Option<oneshot::Sender<Box<Early>>>>>);

/// The head to answer with, and what to write until the call has a response.
type Early = (Response<()>, KeepAlive);

type Call = BoxFuture<'static, Result<Response<Body>, Error>>;

pub fn channel() -> (Notifier, oneshot::Receiver<Box<Early>>) {
    let (sender, receiver) = oneshot::channel();
    (Notifier(Arc::new(Mutex::new(Some(sender)))), receiver)
}

impl Notifier {
    pub fn notify(&self, response: &Response<Body>, how: KeepAlive) {
        let mut head = Response::new(());
        *head.status_mut() = response.status();
        *head.version_mut() = response.version();
        *head.headers_mut() = response.headers().clone();
        // Another response may continue this body.
        head.headers_mut().remove(CONTENT_LENGTH);
        head.headers_mut().remove(CONTENT_ENCODING);
        if let Some(sender) = self.0.lock().take() {
            let _ = sender.send(Box::new((head, how)));
        }
    }
}

/// The call's response, or one that is made when `early` says so.
pub async fn answer(
    mut call: Call,
    early: oneshot::Receiver<Box<Early>>,
) -> Result<Response<Body>, Error> {
    let (head, how) = tokio::select! {
        biased;
        result = &mut call => return result,
        Ok(early) = early => *early,
    };
    let (text, every) = (Bytes::from(how.text), Duration::from_millis(how.every_ms.into()));
    let waiting = stream::unfold(Some((call, Duration::ZERO)), move |state| {
        let text = text.clone();
        async move {
            let (mut call, pause) = state?;
            Some(match tokio::time::timeout(pause, &mut call).await {
                Ok(result) => (continuation(result), None),
                Err(_) => (Ok(text.into()), Some((call, every))),
            })
        }
    });
    let frames = waiting.flat_map(|body| match body {
        Ok(body) => BodyStream::new(body).left_stream(),
        Err(error) => stream::iter([Err(error.into())]).right_stream(),
    });
    let frames = frames.flat_map(|frame: Result<_, BoxError>| {
        let error = frame.as_ref().err().and_then(|error| Error::find(&**error));
        let last_words = error.and_then(|error| error.conclusion().last_words.clone());
        stream::iter(last_words.map(|text| Ok(Frame::data(text.into()))).into_iter().chain([frame]))
    });
    Ok(head.map(|()| Body::new(StreamBody::new(frames))))
}

/// What follows the comments.
fn continuation(result: Result<Response<Body>, Error>) -> Result<Body, Error> {
    let mut response = result?;
    if let Some(end) = response.extensions_mut().remove::<Conclusion>()
        && end.outcome != Outcome::Ok
    {
        return Err(Error::new(end, format!("the last response was {}", response.status())));
    }
    let undecodable = || {
        let error = BoxError::from("the stream's content encoding is not known");
        Body::new(StreamBody::new(stream::iter([Err::<Frame<Bytes>, _>(error)])))
    };
    Ok(reprise_driver::decompress(response).map_or_else(undecodable, Response::into_body))
}
