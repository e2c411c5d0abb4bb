//! Giving the caller a response, and seeing its body to the end.

use super::call::{Call, Phase};
use super::conclude::conclude;
use super::end::End;
use super::response::Progress;
use super::shared::Shared;
use crate::{Outcome, Reason, Step};

/// Gives the caller a response that is a success so far.
pub fn deliver(call: &mut Call, shared: &mut Shared) -> Option<Step> {
    let ok = End::new(Outcome::Ok, Reason::Succeeded);
    let side = call.exchange.lead;
    let (attempt, _) = call.exchange.attempt(side, &call.request)?;
    if let Some(inspection) = attempt.incoming.as_ref()?.gather(shared.now) {
        return Some(Step::Inspect(inspection));
    }
    let idle_timeout = call.request.settings.idle_timeout();
    let progress = attempt.incoming.as_mut()?.watch(idle_timeout, shared.now);
    if matches!(progress, Progress::Done(None)) || can_end_unwatched(call, shared) {
        return call.finish(ok);
    }
    // The server has acted on the request, so the next in line need not wait for the body.
    shared.order.leave(&mut call.place, &mut shared.traffic.wake);
    call.phase = Phase::Delivered;
    let mut headers = Vec::new();
    if !call.exchange.is_first_try() {
        headers = ok.headers(call.exchange.spent);
    }
    headers.extend(call.target_header(call.exchange.slot(side).target));
    Some(Step::Deliver(headers))
}

pub fn watch(call: &mut Call, shared: &mut Shared) -> Option<Step> {
    call.phase = Phase::Delivered;
    let (idle_timeout, side) = (call.request.settings.idle_timeout(), call.exchange.lead);
    let attempt = call.exchange.attempt(side, &call.request).map(|(attempt, _)| attempt);
    let incoming = attempt.and_then(|attempt| attempt.incoming.as_mut());
    Some(match incoming.map_or(Progress::Done(None), |it| it.watch(idle_timeout, shared.now)) {
        Progress::More(inspection) => Step::Inspect(inspection),
        Progress::Done(fault) => end_body(call, fault, shared),
    })
}

/// Ends a call whose caller has let go of the body.
pub fn drop_body(call: &mut Call, shared: &mut Shared) -> Step {
    let attempt = call.exchange.attempts().next();
    let is_cut =
        attempt.and_then(|it| it.incoming.as_ref()).is_some_and(|it| it.is_unfinished_stream());
    match watch(call, shared) {
        Some(done @ Step::Done(_)) => done,
        _ => end_body(call, is_cut.then_some((Reason::Cancelled, "stream.dropped")), shared),
    }
}

fn end_body(call: &mut Call, fault: Option<(Reason, &'static str)>, shared: &mut Shared) -> Step {
    let side = call.exchange.lead;
    let Some((reason, rule)) = fault else {
        return conclude(call, side, End::new(Outcome::Ok, Reason::Succeeded), shared);
    };
    let sent_at = call.exchange.attempts().next().map(|attempt| attempt.terms.sent_at);
    call.exchange.doubt_since = call.exchange.doubt_since.or(sent_at);
    call.log.rule = Some(rule.into());
    conclude(call, side, End::exhausted(reason), shared)
}

/// Whether its one attempt has been judged a success, with no need to see the rest of it.
fn can_end_unwatched(call: &Call, shared: &Shared) -> bool {
    let mut attempts = call.exchange.attempts();
    call.is_quiet && attempts.any(|it| it.is_success() && it.can_go_unwatched(&shared.traffic))
}
