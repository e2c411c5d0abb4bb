//! One call, from its place in line to what the caller gets.

use std::pin::pin;
use std::sync::OnceLock;

use futures_util::future::{Either, select};
use http::{Request, Response, StatusCode};
use reprise_policy::{Attempt, CallId, Conclusion, Millis, Outcome, Reason, Step, Swapped, Turn};

use crate::branch::{Branch, Stop};
use crate::held::Held;
use crate::incoming::Incoming;
use crate::outgoing::Outgoing;
use crate::{
    Body, BoxError, Error, Exports, Host, Transport, Trapped, header_lines, relay, set_headers,
};

/// A request extension: an earlier process may have sent this request, and never learnt the result.
#[derive(Clone, Debug)]
pub struct Resume {
    /// When it first did, in milliseconds since the Unix epoch.
    pub sent_at: f64,
    /// The nonce that the request had then.
    pub nonce: Option<String>,
}

/// A call that has its place in the engine. Dropping it cancels it.
pub struct Call<H: Host> {
    entered: Entered<H>,
    outgoing: Outgoing,
    /// The timeout of a first attempt that may be made at once, or else 0.
    opening: Result<u32, Trapped>,
}

/// The engine's side of a call.
pub(crate) struct Entered<H: Host> {
    pub host: H,
    pub id: CallId,
    /// The request body as it was sent. The policy may read it to judge a cancelled call.
    pub sent: OnceLock<Held>,
    pub is_live: bool,
}

impl<H: Host> Call<H> {
    /// Gives the request its place in line.
    pub fn open(mut host: H, request: Request<Body>) -> Self {
        let outgoing = Outgoing::new(request);
        let Outgoing { head, held, is_complete, .. } = &outgoing;
        let (method, url) = (head.method.as_str(), outgoing.url());
        let (headers, text, size) = (header_lines(&head.headers), held.text(), held.size());
        let resume = head.extensions.get::<Resume>();
        let opened = host.open(|policy, id, client, now| {
            if *is_complete && resume.is_none() {
                return policy.begin(id, now, method, &url, &headers, &text, size, client);
            }
            policy.enter(id, now, method, &url, &headers, client)?;
            if let Some(Resume { sent_at, nonce }) = resume {
                policy.resume(id, *sent_at, nonce.clone())?;
            }
            if size > 0 || *is_complete {
                policy.arrive(id, &text, size, *is_complete)?;
            }
            Ok(0)
        });
        let id = opened.as_ref().map_or(0, |&(id, _)| id);
        let entered = Entered { host, id, sent: OnceLock::new(), is_live: opened.is_ok() };
        Self { entered, outgoing, opening: opened.map(|(_, timeout)| timeout) }
    }

    /// Makes the call's attempts through `transport`, until the caller is to get something.
    ///
    /// A response that carries outcome headers has the [`Conclusion`] as an extension too,
    /// unless the policy is still watching its body.
    pub async fn run(self, transport: impl Transport) -> Result<Response<Body>, Error> {
        let Self { mut entered, outgoing, opening } = self;
        let is_resumed = outgoing.head.extensions.get::<Resume>().is_some();
        let mut branch = Branch::new(entered.id, outgoing, transport);
        let mut stop = match opening {
            Ok(timeout_ms) => {
                let send = || Step::Send(Attempt { timeout_ms, ..Attempt::default() });
                branch.drive(&entered, (timeout_ms > 0).then(send)).await
            }
            Err(trapped) => Err(trapped),
        };
        if let Ok(Stop::Fork) = stop {
            stop = Box::pin(hedge(&entered, &mut branch)).await;
            entered.id = branch.id;
        }

        let trapped = match (stop, branch.last.take()) {
            (Ok(Stop::Succeeded), Some(Ok(incoming))) => {
                entered.is_live = false;
                return Ok(incoming.into_response(None));
            }
            (Ok(Stop::Deliver(headers)), Some(Ok(mut incoming))) => {
                set_headers(incoming.response.headers_mut(), &headers);
                return Ok(relay::deliver(entered, incoming));
            }
            (Ok(Stop::Done(mut end)), last) => {
                entered.conclude(&mut end).await;
                return answer(end, last);
            }
            (Ok(Stop::Unreadable(cause)), _) => match entered.cancel() {
                Ok(end) => return Err(Error::new(end, cause)),
                Err(trapped) => trapped,
            },
            (Ok(_), _) => Trapped("it chose a response that did not come".into()),
            (Err(trapped), _) => trapped,
        };
        let end = policy_failed(branch.attempts, is_resumed);
        entered.host.log_error(&format!("outcome {}: {trapped}", end.outcome));
        Err(Error::new(end, trapped))
    }
}

/// Drives `first` and a second branch at once, and leaves the winner in `first`. The loser is
/// dropped, which closes its connection or resets its stream.
async fn hedge<T: Transport>(
    call: &Entered<impl Host>,
    first: &mut Branch<T>,
) -> Result<Stop, Trapped> {
    async fn drive(
        call: &Entered<impl Host>,
        branch: &mut Branch<impl Transport>,
    ) -> Result<Stop, Trapped> {
        loop {
            match branch.drive(call, None).await? {
                Stop::Fork => {}
                stop => return Ok(stop),
            }
        }
    }

    let mut second = first.fork(call.host.second_id());
    call.host.report(|policy, _| policy.fork(first.id, second.id))?;
    let (stop, has_second_won) =
        match select(pin!(drive(call, first)), pin!(drive(call, &mut second))).await {
            Either::Left((stop, _)) => (stop, false),
            Either::Right((stop, _)) => (stop, true),
        };
    if has_second_won {
        std::mem::swap(first, &mut second);
    }
    first.attempts += second.attempts;
    stop
}

impl<H: Host> Entered<H> {
    /// The next step of a call that has been delivered.
    pub fn next(&self) -> Result<Step, Trapped> {
        self.ask(|policy, now| policy.next(self.id, now))
    }

    /// Asks for a step, and again after each `read`.
    fn ask(
        &self,
        ask: impl Fn(&mut dyn Exports, Millis) -> Result<Turn, Trapped>,
    ) -> Result<Step, Trapped> {
        loop {
            match self.host.turn(self.id, &ask)?.0 {
                Step::Read(spans) => {
                    let texts = self.sent.get_or_init(Held::default).read(&spans);
                    self.host.report(|policy, _| policy.supply(self.id, &texts))?;
                }
                step => return Ok(step),
            }
        }
    }

    /// Records the result of a call that is done.
    pub async fn conclude(&mut self, end: &mut Conclusion) {
        self.is_live = false;
        if let Some(swap) = end.swap.take()
            && let Swapped::Failed(why) = self.host.swap(swap).await
        {
            self.host.log_error(&format!("a call's result could not be stored: {why}"));
        }
    }

    fn cancel(&mut self) -> Result<Conclusion, Trapped> {
        self.is_live = false;
        let step = self.ask(|policy, now| policy.cancel(self.id, now))?;
        let Step::Done(mut end) = step else {
            return Err(Trapped("it did not end a cancelled call".into()));
        };
        if let Some(swap) = end.swap.take() {
            drop(self.host.swap(swap));
        }
        Ok(end)
    }
}

impl<H: Host> Drop for Entered<H> {
    fn drop(&mut self) {
        if self.is_live {
            let _ = self.cancel();
        }
    }
}

/// What the caller of a call that is done gets.
fn answer(
    mut end: Conclusion,
    last: Option<Result<Incoming, BoxError>>,
) -> Result<Response<Body>, Error> {
    let mut response = match (end.reply.take(), last) {
        (Some(reply), _) => {
            let mut response = Response::new(reply.body.into());
            *response.status_mut() = reply.status.try_into().unwrap_or(StatusCode::BAD_GATEWAY);
            response
        }
        (None, Some(Ok(mut incoming))) => {
            // A success that was given up on for its silence would keep its reader waiting too.
            let has_stalled = incoming.is_silent
                && incoming.response.status().is_success()
                && end.outcome != Outcome::Ok;
            let cause = incoming.take_error().or(has_stalled.then(|| "no content in time".into()));
            incoming.into_response(cause.map(|cause| Error::new(end.clone(), cause).into()))
        }
        (None, Some(Err(cause))) => return Err(Error::new(end, cause)),
        (None, None) => return Err(Error::new(end, "the request was not sent")),
    };
    if !end.headers.is_empty() {
        set_headers(response.headers_mut(), &end.headers);
        response.extensions_mut().insert(end);
    }
    Ok(response)
}

/// The end of a call whose engine is gone, as `wit/policy.wit` lays it down.
fn policy_failed(attempts: u32, is_resumed: bool) -> Conclusion {
    let outcome = if attempts > 0 || is_resumed { Outcome::Unknown } else { Outcome::Exhausted };
    let reason = Reason::PolicyFailed;
    let headers = [
        ("reprise-outcome".into(), outcome.to_string()),
        ("reprise-reason".into(), reason.to_string()),
        ("reprise-attempts".into(), attempts.to_string()),
    ];
    Conclusion {
        outcome,
        reason,
        attempts,
        wait_ms: None,
        headers: headers.into(),
        reply: None,
        last_words: None,
        swap: None,
    }
}
