//! Making a call and reading its reply to the end, as `send`, `flow` and `batch` all do.

use std::io::ErrorKind;
use std::pin::pin;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::{Request, Response};
use http_body_util::BodyExt;
use reprise_host::{Body, BoxError, Client, Error, Event, Outcome, Policy, Reason};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tower::util::BoxCloneService;
use tower::{Layer, Service, ServiceExt};

use crate::bounded::{Room, ask_for_timeouts};
use crate::progress::Progress;
use crate::report::{self, Report, bare_conclusion, causes};

/// What makes single attempts.
pub type Transport = BoxCloneService<Request<Body>, Response<Body>, BoxError>;

/// The pooled client.
pub fn network() -> Transport {
    BoxCloneService::new(Client::new().map_response(|response| response.map(Body::new)))
}

/// A policy over a transport.
pub struct Caller {
    pub policy: Policy,
    transport: Transport,
    room: Arc<Room>,
}

/// A call that has its place in line.
pub struct Call {
    result: BoxFuture<'static, Result<Response<Body>, Error>>,
    /// Gets the call's `outcome` event, unless the policy has trapped.
    last_event: mpsc::Receiver<Event>,
    room: Arc<Room>,
}

/// Where a reply's body goes.
pub enum Destination {
    /// The report, up to this many bytes. The transport must see that the reply ends.
    Memory(usize),
    /// Standard output, as it comes. The line of progress is cleared first.
    Stdout(Progress),
}

/// What a call came to in the end.
pub struct Ended {
    pub outcome: Outcome,
    pub reason: Reason,
    pub report: Report,
}

impl Caller {
    pub fn new(policy: Policy, transport: Transport) -> Self {
        Self { policy, transport, room: Arc::default() }
    }

    /// Starts a call, whose events go to `listen`.
    pub fn call(
        &self,
        mut request: Request<Body>,
        listen: impl Fn(&Event) + Send + Sync + 'static,
    ) -> Call {
        let (sender, last_event) = mpsc::channel(1);
        let policy = self.policy.on_event(move |event| {
            listen(event);
            if event.outcome.is_some() {
                let _ = sender.try_send(event.clone());
            }
        });
        ask_for_timeouts(&mut request);
        let result = policy.layer(self.transport.clone()).call(request);
        Call { result, last_event, room: self.room.clone() }
    }
}

impl Call {
    /// Waits for the reply and reads it, or cancels the call when `interrupt` ends.
    pub async fn finish(self, to: Destination, interrupt: impl Future<Output = ()>) -> Ended {
        let (Self { result, mut last_event, room }, mut interrupt) = (self, pin!(interrupt));
        let result = tokio::select! {
            biased;
            result = result => Some(result),
            () = &mut interrupt => None,
        };
        let cancelled = || bare_conclusion(Outcome::Unknown, Reason::Cancelled, 0);
        let mut end = result.as_ref().map_or_else(cancelled, report::conclusion);
        let mut is_final = result.as_ref().is_some_and(Result::is_err);
        let (mut report, body) = result.map(Report::from_head).unwrap_or_default();

        if let Some(body) = body {
            let mut bytes = Vec::new();
            let reading = async {
                match to {
                    Destination::Memory(most) => room.collect(body, &mut bytes, most).await,
                    Destination::Stdout(progress) => {
                        progress.finish();
                        write_out(body).await
                    }
                }
            };
            let read = tokio::select! {
                biased;
                read = reading => read,
                () = interrupt => Err("interrupted".into()),
            };
            report.set_body(bytes);
            // A clean end confirms what the head said.
            is_final = read.is_ok();
            if let Err(error) = read {
                let stated = Error::find(&*error);
                is_final = stated.is_some();
                end = stated.map_or(end, |error| error.conclusion().clone());
                let cause = stated.and_then(std::error::Error::source);
                report.error = Some(causes(cause.unwrap_or(&*error)));
            }
        }
        // Dropping the call or its body has cancelled it, and the policy says what is known.
        if !is_final && let Some(event) = last_event.recv().await {
            end.outcome = event.outcome.unwrap_or(end.outcome);
            (end.reason, end.attempts) = (event.reason, event.attempt);
        }
        if report.error.is_some() && end.outcome == Outcome::Ok {
            (end.outcome, end.reason) = (unread(end.outcome), Reason::Truncated);
        }
        Ended { outcome: end.outcome, reason: end.reason, report: report.concluded(&end) }
    }
}

/// The outcome for a user who did not get the whole reply. A script must not take half a
/// response for all of it, nor send the request again unchecked.
pub fn unread(outcome: Outcome) -> Outcome {
    if outcome == Outcome::Ok { Outcome::Unknown } else { outcome }
}

/// Copies a body to standard output. A reader that has gone is no error.
pub async fn write_out(mut body: Body) -> Result<(), BoxError> {
    let mut out = tokio::io::stdout();
    while let Some(frame) = body.frame().await {
        let data = frame?.into_data().unwrap_or_default();
        match async { out.write_all(&data).await.and(out.flush().await) }.await {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            written => written?,
        }
    }
    Ok(())
}
