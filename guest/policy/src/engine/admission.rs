//! All that stands before an attempt: the call's key, its line, and the limits.

use super::call::{Call, Phase, believable};
use super::end::End;
use super::exchange::Exchange;
use super::keyed::Finding;
use super::record::State;
use super::retry;
use super::shared::Shared;
use super::targets::Choice;
use crate::key::Key;
use crate::profile::Effect;
use crate::{Attempt, Outcome, Reason, Step};

/// Takes the call through all that stands before an attempt: its key, its line, and the limits.
pub fn queue(call: &mut Call, was_waiting: bool, shared: &mut Shared) -> Option<Step> {
    let (now, doubt_since) = (shared.now, call.exchange.doubt_since);
    if let Some(keyed) = &mut call.keyed {
        keyed.pause(&call.request, doubt_since, shared);
        match keyed.poll(&call.request, shared) {
            Finding::Clear => {}
            finding => return heed(call, finding, was_waiting, shared),
        }
    }
    if retry::ground(&call.request, doubt_since, now).is_none() {
        let reason = call.log.announced.unwrap_or(Reason::Interrupted);
        return call.finish(End::new(Outcome::Unknown, reason));
    }
    if now >= call.request.deadline() {
        return call.finish(End::exhausted(Reason::Deadline));
    }
    if !shared.order.is_first(&call.place) {
        call.exchange.targets.withdraw(&[], shared);
        let owed = call.exchange.targets.owed(&call.request, shared);
        if owed > call.request.settings.max_wait || now + owed >= call.request.deadline() {
            return call.finish(End::deferred(Reason::CoolDown, owed));
        }
        return call.wait(f64::INFINITY, Some(Reason::InLine), was_waiting, shared);
    }
    // The later edit may be waiting for this one's key.
    let holds_key = call.keyed.as_ref().is_some_and(|keyed| keyed.is_open);
    if !holds_key
        && shared
            .edits
            .step_aside(&mut call.place, &mut shared.order, &mut shared.traffic.wake)
            .is_some()
    {
        call.exchange.targets.withdraw(&[], shared);
        call.phase = Phase::Superseded;
        return None;
    }
    match call.with(shared, Exchange::admit) {
        Choice::Wait { until, reason } => call.wait(until, reason, was_waiting, shared),
        Choice::End(end) => call.finish(end),
        Choice::Go(at, permit) => {
            let attempt = call.with(shared, |it, cx| it.send(it.lead, at, permit, cx));
            let Some(keyed) = &mut call.keyed else { return Some(Step::Send(attempt)) };
            keyed.target = call.exchange.targets.detour(at).map(|detour| detour.id);
            keyed.announce(&call.request, doubt_since, shared);
            call.phase = Phase::Recording(Box::new(attempt));
            None
        }
    }
}

/// Sends the attempt once its record is written, and not otherwise.
pub fn record(call: &mut Call, attempt: Box<Attempt>, shared: &mut Shared) -> Option<Step> {
    match call.keyed.as_mut()?.poll(&call.request, shared) {
        Finding::Clear => Some(Step::Send(*attempt)),
        Finding::Ask(swap) => {
            call.phase = Phase::Recording(attempt);
            Some(Step::Store(swap))
        }
        finding => {
            call.exchange.take_back(call.exchange.lead, shared);
            heed(call, finding, false, shared)
        }
    }
}

fn heed(call: &mut Call, finding: Finding, was_waiting: bool, shared: &mut Shared) -> Option<Step> {
    match finding {
        Finding::Clear => {}
        Finding::Ask(swap) => return Some(Step::Store(swap)),
        Finding::Busy(_) if shared.now >= call.request.deadline() => {
            return call.finish(End::exhausted(Reason::Deadline));
        }
        Finding::Busy(until) => {
            call.exchange.targets.withdraw(&[], shared);
            return call.wait(until, Some(Reason::InLine), was_waiting, shared);
        }
        Finding::Settled(end) => return call.finish(end),
        Finding::Free(None) => return take_up_resumed(call),
        Finding::Free(Some(record)) => {
            // The record is later than anything that the call was resumed from.
            let own = call.exchange.doubt_since.filter(|_| call.resumed.take().is_none());
            let since = record.doubt_since.map(|since| believable(since, shared.now));
            call.exchange.doubt_since = since.or(own);
            if since.is_some() {
                call.request.repeat(record.nonce.as_deref());
                call.log.announced = match record.state {
                    State::Ended { reason, .. } => Some(reason),
                    State::Open { .. } => Some(Reason::Interrupted),
                };
                return stay_at(call, record.target);
            }
        }
    }
    None
}

/// What was resumed is the same request, so a nonce of the caller's own is the same too.
pub fn take_up_resumed(call: &mut Call) -> Option<Step> {
    let nonce = call.resumed.take()?;
    let own = call.request.operation.dedupe_id.and(call.request.nonce());
    call.request.repeat(nonce.or(own).as_deref());
    stay_at(call, None)
}

/// Keeps a call to where an earlier one may have taken effect: at a target, or as the caller wrote it.
fn stay_at(call: &mut Call, target: Option<Key>) -> Option<Step> {
    if matches!(call.request.operation.effect, Effect::None) {
        return None;
    }
    match call.exchange.targets.find(target, &call.request) {
        Some(at) => call.exchange.targets.pin(at),
        None => return call.finish(End::new(Outcome::Unknown, Reason::Interrupted)),
    }
    None
}
