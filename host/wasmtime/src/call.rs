//! One call: doing what the policy says, until it says that the call is over.

use std::fmt;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, Request, Response};
use reprise_bodies::{Incoming, Outgoing, Rest, header_lines, header_map, worded};
use tokio::time::{Instant, timeout_at};

use crate::engine::{Handle, Trapped};
use crate::wit::{Attempt, Flow, Part, Step};
use crate::{
    Body, BoxError, Conclusion, Error, Failure, Outcome, Policy, Reason, TransportError, failure,
};

/// A request extension: the caller's own timeouts, which apply to each attempt.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timeouts {
    /// Until there is a connection. Only [`Client`](crate::Client) can enforce it.
    pub connect: Option<Duration>,
    /// Until the response head.
    pub response: Option<Duration>,
}

/// A request extension: an earlier process may have sent this request, and never learnt the result.
#[derive(Clone, Debug)]
pub struct Resume {
    /// When it first did, in milliseconds since the Unix epoch.
    pub sent_at: f64,
    /// The nonce that its [`Journal`] was given.
    pub nonce: Option<String>,
}

/// A request extension: called before each attempt, with the request's nonce if the
/// policy gave it one. If it fails, nothing is sent and the call is cancelled.
#[derive(Clone)]
pub struct Journal(Arc<JournalFn>);
type JournalFn = dyn Fn(Option<&str>) -> io::Result<()> + Send + Sync;

impl Journal {
    /// Wraps the function that records an attempt.
    pub fn new(record: impl Fn(Option<&str>) -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self(Arc::new(record))
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Journal")
    }
}

/// What makes single attempts.
pub(crate) trait Transport {
    /// Sends a request, whose response head is wanted by `deadline`.
    fn send(
        &mut self,
        request: Request<Body>,
        deadline: Instant,
    ) -> impl Future<Output = Result<Response<Body>, BoxError>> + Send;

    /// Whether the last attempt followed a redirect.
    fn was_redirected(&self) -> bool {
        false
    }
}

/// A call that has its place in the engine. Dropping it cancels it.
pub(crate) struct Call {
    policy: Policy,
    outgoing: Outgoing,
    /// None once the engine has forgotten the call.
    handle: Option<Handle>,
    /// The timeout of a first attempt that has been cleared already, or why there is no handle.
    opening: Option<Result<u32, Trapped>>,
    attempts: u32,
    is_resumed: bool,
}

/// Why the loop stopped before the policy ended the call.
enum Interruption {
    Trapped(Trapped),
    /// The caller's body or journal failed.
    Caller(BoxError),
}

impl From<Trapped> for Interruption {
    fn from(trapped: Trapped) -> Self {
        Self::Trapped(trapped)
    }
}

impl Call {
    pub fn open(policy: Policy, request: Request<Body>) -> Self {
        let outgoing = Outgoing::new(request);
        let Outgoing { head, held, is_complete, .. } = &outgoing;
        let (method, url, headers) =
            (head.method.as_str(), outgoing.url(), header_lines(&head.headers));
        let (glimpse, size) = (held.glimpse(), held.size());
        let resume = head.extensions.get::<Resume>();
        let opened = policy.engine.open(|guest, store, id, now| {
            if *is_complete && resume.is_none() {
                return guest.call_begin(store, id, now, method, &url, &headers, &glimpse, size);
            }
            guest.call_enter(&mut *store, id, now, method, &url, &headers)?;
            if let Some(Resume { sent_at, nonce }) = resume {
                guest.call_resume(&mut *store, id, *sent_at, nonce.as_deref())?;
            }
            if size > 0 || *is_complete {
                guest.call_arrive(store, id, &glimpse, size, *is_complete)?;
            }
            Ok(0)
        });
        let (handle, is_resumed) =
            (opened.as_ref().ok().map(|&(handle, _)| handle), resume.is_some());
        Self {
            policy,
            outgoing,
            handle,
            opening: Some(opened.map(|(_, timeout)| timeout)),
            attempts: 0,
            is_resumed,
        }
    }

    pub async fn run(mut self, mut transport: impl Transport) -> Result<Response<Body>, Error> {
        let (end, cause) = match self.drive(&mut transport).await {
            Ok(result) => return result,
            Err(Interruption::Caller(cause)) => (self.cancel(), cause),
            Err(Interruption::Trapped(trapped)) => (None, trapped.into()),
        };
        let end = end.unwrap_or_else(|| {
            let outcome = if self.attempts > 0 || self.is_resumed {
                Outcome::Unknown
            } else {
                Outcome::Exhausted
            };
            let (reason, attempts) = (Reason::PolicyFailed, self.attempts);
            let headers = [
                ("outcome", outcome.to_string()),
                ("reason", reason.to_string()),
                ("attempts", attempts.to_string()),
            ];
            let headers = headers.map(|(name, value)| (format!("reprise-{name}"), value)).into();
            tracing::error!(target: "reprise", %outcome, %reason, "{cause}");
            Conclusion { outcome, reason, attempts, wait_ms: None, headers, reply: None }
        });
        Err(Error { end: Box::new(end), cause })
    }

    async fn drive(
        &mut self,
        transport: &mut impl Transport,
    ) -> Result<Result<Response<Body>, Error>, Interruption> {
        let timeout_ms = self.opening.take().transpose()?.unwrap_or(0);
        let Some(handle) = self.handle else {
            unreachable!("a call with no handle has an error for its opening")
        };
        let mut cleared = (timeout_ms > 0).then(|| {
            Step::Send(Attempt {
                timeout_ms,
                query: None,
                drop_headers: Vec::new(),
                splices: Vec::new(),
                nonce: None,
            })
        });
        let mut last: Result<Incoming, BoxError> = Err(Box::from(""));
        loop {
            let engine = &self.policy.engine;
            let (step, woken) = match cleared.take() {
                Some(step) => (step, None),
                None => {
                    let (turn, woken) = engine
                        .turn(handle, |guest, store, id, now| guest.call_next(store, id, now))?;
                    turn.events.iter().for_each(|event| self.policy.emit(event));
                    (turn.step, woken)
                }
            };
            match step {
                Step::Collect(how) => {
                    let collected =
                        timeout_at(engine.instant(how.until), self.outgoing.collect(how.max_bytes))
                            .await;
                    collected.unwrap_or(Ok(())).map_err(Interruption::Caller)?;
                    let Outgoing { held, is_complete, .. } = &self.outgoing;
                    let glimpse = held.glimpse();
                    engine.report(handle, |guest, store, id, _| {
                        guest.call_arrive(store, id, &glimpse, held.size(), *is_complete)
                    })?;
                }
                Step::Read(max_bytes) => {
                    let parts = self.outgoing.held.parts(max_bytes).into_iter();
                    let parts: Vec<_> = parts
                        .map(|part| Part { offset: part.offset, size: part.size, text: part.text })
                        .collect();
                    engine.report(handle, |guest, store, id, _| {
                        guest.call_supply(store, id, &parts)
                    })?;
                }
                Step::Wait(until) => match (woken, until) {
                    (Some(woken), Some(until)) => {
                        drop(timeout_at(engine.instant(until), woken).await)
                    }
                    (Some(woken), None) => drop(woken.await),
                    (None, _) => {}
                },
                Step::Send(attempt) => {
                    drop(last);
                    last = match self.attempt(handle, attempt, transport).await? {
                        Ok(response) if self.handle.is_none() => return Ok(Ok(response)),
                        result => result.map(Incoming::new),
                    };
                }
                Step::Inspect(how) => {
                    if let Ok(incoming) = &mut last {
                        let read =
                            timeout_at(engine.instant(how.until), incoming.inspect(how.max_bytes))
                                .await;
                        let (text, rest) = read.unwrap_or((String::new(), Rest::Cut));
                        let flow = match rest {
                            Rest::Open => Flow::Open,
                            Rest::Ended => Flow::Ended,
                            Rest::Broken => Flow::Broken,
                            Rest::Cut => Flow::Cut,
                        };
                        engine.report(handle, |guest, store, id, _| {
                            guest.call_inspect(store, id, &text, flow)
                        })?;
                    }
                }
                Step::Done(end) => {
                    self.handle = None;
                    return Ok(answer(end, last.map(Incoming::into_response)));
                }
            }
        }
    }

    /// Makes one attempt, and reports on it. A first-try success ends the call.
    async fn attempt(
        &mut self,
        handle: Handle,
        attempt: Attempt,
        transport: &mut impl Transport,
    ) -> Result<Result<Response<Body>, BoxError>, Interruption> {
        let extensions = &self.outgoing.head.extensions;
        if let Some(Err(error)) =
            extensions.get().map(|Journal(record)| record(attempt.nonce.as_deref()))
        {
            self.policy.engine.report(handle, |guest, store, id, _| {
                guest.call_fail(store, id, Failure::Unsent)
            })?;
            return Err(Interruption::Caller(error.into()));
        }
        let own = extensions
            .get::<Timeouts>()
            .and_then(|timeouts| timeouts.response)
            .unwrap_or(Duration::MAX);
        let deadline = Instant::now() + own.min(Duration::from_millis(attempt.timeout_ms.into()));
        self.attempts += 1;
        let splices =
            attempt.splices.into_iter().map(|splice| (splice.start..splice.end, splice.text));
        let result = match self.outgoing.edit(attempt.query, &attempt.drop_headers, splices) {
            Ok(()) => timeout_at(deadline, transport.send(self.outgoing.request(), deadline))
                .await
                .unwrap_or_else(|_| {
                    Err(TransportError::new(Failure::Timeout, "no response in time").into())
                }),
            Err(error) => Err(TransportError::new(Failure::InvalidRequest, error).into()),
        };

        let engine = &self.policy.engine;
        if transport.was_redirected() {
            engine.report(handle, |guest, store, id, _| guest.call_redirected(store, id))?;
        }
        match &result {
            Ok(response) => {
                let (status, headers) =
                    (response.status().as_u16(), header_lines(response.headers()));
                if self.policy.is_listening() {
                    engine.report(handle, |guest, store, id, now| {
                        guest.call_observe(store, id, now, status, &headers)
                    })?;
                } else if engine.report(handle, |guest, store, id, now| {
                    guest.call_finish(store, id, now, status, &headers)
                })? {
                    self.handle = None;
                }
            }
            Err(error) => engine.report(handle, |guest, store, id, _| {
                guest.call_fail(store, id, failure::name(&**error))
            })?,
        }
        Ok(result)
    }

    fn cancel(&mut self) -> Option<Conclusion> {
        let cancelled = self
            .policy
            .engine
            .turn(self.handle.take()?, |guest, store, id, now| guest.call_cancel(store, id, now));
        let (turn, _) = cancelled.ok()?;
        turn.events.iter().for_each(|event| self.policy.emit(event));
        if let Step::Done(end) = turn.step { Some(end) } else { None }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.cancel();
    }
}

/// What the caller gets. A response that carries outcome headers has the [`Conclusion`] as an extension too.
fn answer(
    mut end: Conclusion,
    last: Result<Response<Body>, BoxError>,
) -> Result<Response<Body>, Error> {
    let mut response = match (end.reply.take(), last) {
        (Some(reply), _) => worded(reply.status, reply.body),
        (None, Ok(response)) => response,
        (None, Err(cause)) => return Err(Error { end: Box::new(end), cause }),
    };
    if !end.headers.is_empty() {
        response.headers_mut().extend(end.header_map());
        response.extensions_mut().insert(end);
    }
    Ok(response)
}

impl Conclusion {
    /// The headers that report this conclusion.
    pub fn header_map(&self) -> HeaderMap {
        header_map(&self.headers)
    }
}
