//! A server that gives a case's replies in turn.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body::Frame;
use http_body_util::StreamBody;
use reprise_host::{Body, BoxError, Failure, TransportError};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

use super::{LATEST_MS, Seen};
use crate::request::{self, Members, text_of};

/// A way of not answering.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Fault {
    /// The connection breaks after the request was read.
    Reset,
    /// Nothing more comes after the request was read.
    Stall,
    /// Nothing listens.
    Refuse,
}

/// What one request gets.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Reply {
    /// The response's status.
    pub status: Option<u16>,
    /// Its headers.
    pub headers: Members,
    /// Its body, as JSON.
    pub json: Option<Box<RawValue>>,
    /// Its body, as text.
    pub body: Option<String>,
    /// Its body, in pieces over time.
    pub chunks: Vec<Chunk>,
    /// How long the server takes.
    pub delay_ms: u64,
    /// What happens in place of a response or, with a status, after its chunks.
    pub fault: Option<Fault>,
}

/// A piece of a streamed body.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Chunk {
    /// The time since the piece before.
    #[serde(default)]
    pub after_ms: u64,
    /// Its text.
    pub body: String,
}

impl Reply {
    pub(super) fn validate(&self) -> Result<()> {
        let bodies = usize::from(self.json.is_some())
            + usize::from(self.body.is_some())
            + usize::from(!self.chunks.is_empty());
        ensure!(bodies <= 1, "give only one of json, body and chunks");
        let longest = self.chunks.iter().map(|chunk| chunk.after_ms).fold(self.delay_ms, u64::max);
        ensure!(longest <= LATEST_MS, "a delay is more than three years");
        match (self.status, self.fault) {
            (None, None) => bail!("give a status or a fault"),
            (Some(_), Some(fault)) if fault == Fault::Refuse || self.chunks.is_empty() => {
                bail!("give a status or a fault, not both")
            }
            (Some(status), _) => {
                ensure!((200..600).contains(&status), "the status must be from 200 to 599")
            }
            (None, Some(_)) => {}
        }
        self.headers
            .0
            .iter()
            .try_for_each(|(name, value)| request::header(name, &text_of(value)).map(drop))
    }

    /// Takes as long as the reply does, and gives its response or its failure.
    pub async fn give(self) -> Result<Response<Body>, BoxError> {
        pause(self.delay_ms).await;
        let fault = self.fault;
        let Some(status) = self.status else { return Err(strike(fault).await) };
        let whole =
            self.json.as_ref().map(|json| json.get().to_owned()).or(self.body).unwrap_or_default();
        let mut response = Response::new(if self.chunks.is_empty() {
            whole.into()
        } else {
            let chunks = stream::iter(self.chunks).then(|chunk| async move {
                pause(chunk.after_ms).await;
                Ok(Frame::data(Bytes::from(chunk.body)))
            });
            let end = stream::iter(fault).then(|fault| async move {
                // A server that fails at once would not have flushed what came before.
                pause(5).await;
                Err(strike(Some(fault)).await)
            });
            Body::new(StreamBody::new(chunks.chain(end)))
        });
        *response.status_mut() = StatusCode::from_u16(status)?;
        for (name, value) in &self.headers.0 {
            let (name, value) = request::header(name, &text_of(value))?;
            response.headers_mut().append(name, value);
        }
        if self.json.is_some() {
            response
                .headers_mut()
                .entry(CONTENT_TYPE)
                .or_insert(HeaderValue::from_static(request::JSON));
        }
        Ok(response)
    }
}

/// Even a sleep of no time ends on a timer's next tick.
async fn pause(ms: u64) {
    if ms > 0 {
        sleep(Duration::from_millis(ms)).await;
    }
}

async fn strike(fault: Option<Fault>) -> BoxError {
    match fault {
        Some(Fault::Stall) => std::future::pending().await,
        Some(Fault::Refuse) => TransportError::new(Failure::Connect, "connection refused").into(),
        Some(Fault::Reset) | None => TransportError::new(Failure::Reset, "connection reset").into(),
    }
}

/// Gives replies in turn, and keeps the requests. Clones are the same server.
#[derive(Clone)]
pub struct Script {
    replies: Arc<[Reply]>,
    started: Instant,
    /// How many replies have been used, and the requests that arrived.
    state: Arc<Mutex<(usize, Vec<Seen>)>>,
}

impl Script {
    /// A server whose last reply repeats.
    pub fn new(replies: &[Reply]) -> Self {
        Self { replies: replies.into(), started: Instant::now(), state: Arc::default() }
    }

    /// The requests so far.
    pub fn seen(&self) -> Vec<Seen> {
        self.state().1.clone()
    }

    /// Reads a request, and picks its reply.
    pub async fn receive(&self, request: Request<Body>) -> Result<Reply, BoxError> {
        Ok(self.answer(Seen::read(request).await?))
    }

    /// Picks the reply to a request that has been read.
    pub fn answer(&self, seen: Seen) -> Reply {
        let (turn, all) = &mut *self.state();
        let reply = self.replies.get(*turn).or(self.replies.last()).cloned().unwrap_or_default();
        *turn += 1;
        if reply.fault != Some(Fault::Refuse) {
            all.push(Seen { at_ms: self.started.elapsed().as_secs_f64() * 1e3, ..seen });
        }
        reply
    }

    fn state(&self) -> MutexGuard<'_, (usize, Vec<Seen>)> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
