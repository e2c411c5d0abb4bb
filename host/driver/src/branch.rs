//! The steps of one id, from a call's start until the caller is to get something.

use http::Response;
use reprise_policy::{Attempt, CallId, Conclusion, Failure, Millis, Step};

use crate::call::Entered;
use crate::incoming::{Answer, Incoming};
use crate::outgoing::Outgoing;
use crate::timeout::{arrival_by, until};
use crate::{Body, BoxError, Host, Sent, Transport, TransportError, Trapped, header_lines};

/// A series of attempts under one id. A call has one, and a second while it is hedged.
pub struct Branch<T> {
    pub id: CallId,
    pub attempts: u32,
    /// What the last attempt came to.
    pub last: Option<Result<Incoming, BoxError>>,
    outgoing: Outgoing,
    transport: T,
}

/// Why a branch stopped taking steps.
pub enum Stop {
    Fork,
    Deliver(Vec<(String, String)>),
    Done(Conclusion),
    /// A first-try success, which the engine has forgotten already.
    Succeeded,
    /// The caller's own body could not be read.
    Unreadable(BoxError),
}

impl<T: Transport> Branch<T> {
    pub fn new(id: CallId, outgoing: Outgoing, transport: T) -> Self {
        Self { id, attempts: 0, last: None, outgoing, transport }
    }

    /// A branch for a hedge.
    pub fn fork(&self, id: CallId) -> Self {
        Self::new(id, self.outgoing.fork(), self.transport.clone())
    }

    /// Takes steps, from `known` if the first is known already.
    pub async fn drive(
        &mut self,
        call: &Entered<impl Host>,
        mut known: Option<Step>,
    ) -> Result<Stop, Trapped> {
        let (host, id) = (&call.host, self.id);
        loop {
            let (step, woken) = match known.take() {
                Some(step) => (step, None),
                None => host.turn(id, |policy, now| policy.next(id, now))?,
            };
            match step {
                Step::Collect(how) => {
                    let collecting = self.outgoing.collect(how.max_bytes);
                    if let Some(Err(error)) = arrival_by(host, how.until, collecting).await {
                        return Ok(Stop::Unreadable(error));
                    }
                    let Outgoing { held, is_complete, .. } = &self.outgoing;
                    let text = held.text();
                    host.report(|policy, _| policy.arrive(id, &text, held.size(), *is_complete))?;
                }
                Step::Search(search) => {
                    let offsets = self.outgoing.held.search(&search);
                    host.report(|policy, _| policy.found(id, &offsets))?;
                }
                Step::Read(spans) => {
                    let texts = self.outgoing.held.read(&spans);
                    host.report(|policy, _| policy.supply(id, &texts))?;
                }
                Step::Wait(time) => {
                    if let Some(woken) = woken {
                        until(host, time.unwrap_or(Millis::INFINITY), woken).await;
                    }
                }
                Step::Store(swap) => {
                    let swapped = host.swap(swap).await;
                    host.report(|policy, _| policy.stored(id, swapped))?;
                }
                Step::Send(attempt) => {
                    call.sent.get_or_init(|| self.outgoing.held.clone());
                    if self.attempt(host, attempt).await? {
                        return Ok(Stop::Succeeded);
                    }
                }
                Step::Inspect(how) => match self.incoming()?.inspect(host, id, how).await? {
                    Answer::ReadOn(how) => known = Some(Step::Inspect(how)),
                    Answer::AskAgain => {}
                    Answer::Succeeded => return Ok(Stop::Succeeded),
                },
                Step::KeepAlive(how) => {
                    if let Some(Ok(incoming)) = &self.last {
                        self.transport.keep_alive(&incoming.response, how);
                    }
                }
                Step::Fork => return Ok(Stop::Fork),
                Step::Deliver(headers) => return Ok(Stop::Deliver(headers)),
                Step::Done(end) => return Ok(Stop::Done(end)),
            }
        }
    }

    /// The last attempt's response.
    pub fn incoming(&mut self) -> Result<&mut Incoming, Trapped> {
        let incoming = self.last.as_mut().and_then(|last| last.as_mut().ok());
        incoming.ok_or_else(|| Trapped("it asked for a response that did not come".into()))
    }

    /// Makes one attempt, and reports on it. True if that ends the call.
    async fn attempt(&mut self, host: &impl Host, attempt: Attempt) -> Result<bool, Trapped> {
        self.last = None;
        let (id, sent) = (self.id, self.send(host, attempt).await);
        if self.transport.was_redirected() {
            host.report(|policy, _| policy.redirected(id))?;
        }
        match sent {
            Ok(response) => {
                let is_over = report_head(host, id, &response);
                self.last = Some(Ok(Incoming::new(response)));
                is_over
            }
            Err((failure, error)) => {
                self.last = Some(Err(error));
                host.report(|policy, _| policy.fail(id, failure)).map(|()| false)
            }
        }
    }

    async fn send(&mut self, host: &impl Host, attempt: Attempt) -> Sent {
        let failed =
            |failure, error: BoxError| (failure, TransportError::new(failure, error).into());
        let timeout = self.transport.timeout().min(attempt.timeout_ms.into());
        until(host, host.now() + timeout, self.transport.ready())
            .await
            .ok_or_else(|| failed(Failure::Shortage, "the client had no room for it".into()))?
            .map_err(|error| failed(Failure::Unsent, error))?;
        let request = self.outgoing.request(attempt);
        let request = request.map_err(|error| failed(Failure::InvalidRequest, error))?;
        self.attempts += 1;
        arrival_by(host, host.now() + timeout, self.transport.send(request, timeout))
            .await
            .unwrap_or_else(|| Err(failed(Failure::Timeout, "no response in time".into())))
    }
}

fn report_head(host: &impl Host, id: CallId, response: &Response<Body>) -> Result<bool, Trapped> {
    let (status, headers) = (response.status().as_u16(), header_lines(response.headers()));
    if host.is_listening() {
        host.report(|policy, now| policy.observe(id, now, status, &headers)).map(|()| false)
    } else {
        host.report(|policy, now| policy.finish(id, now, status, &headers))
    }
}
