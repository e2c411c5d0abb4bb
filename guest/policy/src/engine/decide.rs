//! What follows each attempt: more reading, a hedge, a retry, another target, or the end.

use super::end::{End, InHand};
use super::exchange::{Context, Exchange, Side, Slot};
use super::response::{Filler, Progress};
use super::retry::{self, Means};
use super::targets::{Failure, is_of_key};
use crate::profile::{Effect, Kind, Verdict};
use crate::{
    DAY, DelaySource, Event, EventKind, Inspection, KeepAlive, Millis, Outcome, Reason, SECOND,
    Step,
};

/// How long a caller goes without a sign of life, once a stream has begun but has no content.
const KEEP_ALIVE_AFTER: Millis = 10.0 * SECOND;
const KEEP_ALIVE_EVERY: u32 = 3_000;
/// How soon a hedge that found a limit in its way looks again.
const HEDGE_RECHECK: Millis = 100.0;

/// What an exchange needs of its call.
pub enum Move {
    Step(Step),
    /// Take a turn in line, and then [`Exchange::admit`].
    Queue,
    /// Settle the request's effect from its whole body.
    ReadBody,
    Rewrite,
    Deliver,
    End(End),
}

pub fn advance(exchange: &mut Exchange, side: Side, cx: &mut Context) -> Move {
    let (request, now) = (cx.request, cx.shared.now);
    let Some((attempt, operation)) = exchange.attempt(side, request) else {
        return match &exchange.slot(side.other()).attempt {
            Some(_) => Move::Step(hedge(exchange, side, cx)),
            None if side == exchange.lead => Move::Queue,
            None => Move::Step(Step::Wait(None)),
        };
    };
    let progress = attempt.judge(operation, request.deadline(), &mut cx.shared.traffic, now);
    // Once a body is delivered the request can no longer be read, and a stream has time to spare.
    let is_stream = attempt.incoming.as_ref().is_some_and(|it| it.is_stream());
    let is_whole_success = attempt.is_success() && !attempt.is_open();
    let is_effect_wanted = is_stream
        || (attempt.verdict().is_some() && attempt.may_have_worked() && !is_whole_success);
    match progress {
        None => Move::Step(Step::Wait(None)),
        Some(_) if is_effect_wanted && request.is_effect_unsettled() => Move::ReadBody,
        Some(Progress::More(inspection)) => Move::Step(hold(exchange, side, inspection, cx)),
        Some(Progress::Done(())) if attempt.is_success() => succeed(exchange, side, cx),
        Some(Progress::Done(())) => fail(exchange, side, cx),
    }
}

/// Goes on reading a body that is held, and sees that its caller does not give up meanwhile.
fn hold(exchange: &mut Exchange, side: Side, inspection: Inspection, cx: &mut Context) -> Step {
    let incoming = exchange.slot(side).attempt.as_ref().and_then(|it| it.incoming.as_ref());
    let Some((head_at, filler)) =
        incoming.filter(|_| exchange.filler.is_none()).and_then(|it| it.filler())
    else {
        return Step::Inspect(inspection);
    };
    let due = (cx.request.entered + KEEP_ALIVE_AFTER).max(head_at + SECOND);
    if cx.shared.now < due {
        return Step::Inspect(Inspection { until: inspection.until.min(due), ..inspection });
    }
    exchange.filler = Some(filler);
    let text = if filler == Filler::Comment { ": keep-alive\n\n" } else { "\n" };
    Step::KeepAlive(KeepAlive { text: text.into(), every_ms: KEEP_ALIVE_EVERY })
}

/// The step of an idle slot while the other has an attempt.
fn hedge(exchange: &mut Exchange, side: Side, cx: &mut Context) -> Step {
    let (settings, now) = (exchange.settings(cx.request), cx.shared.now);
    let may_start = !exchange.has_hedged && exchange.counted(cx.request) < settings.attempts;
    let (Some(race), Some(busy), true) =
        (exchange.race, exchange.slot(side.other()).target, may_start)
    else {
        return Step::Wait(None);
    };
    let due = cx.shared.hedges.due(race, settings.hedge, now);
    if due > now {
        return Step::Wait(Some(due.min(now + DAY)));
    }
    let terms = exchange.terms(&settings, cx);
    let Some((at, permit)) = exchange.targets.admit_hedge(busy, cx.request, &terms, cx.shared)
    else {
        return Step::Wait(Some(now + HEDGE_RECHECK));
    };
    cx.shared.hedges.pay(race);
    (exchange.has_hedged, exchange.has_taken_over) = (true, true);
    let edits = exchange.send(side, at, permit, cx);
    let event = exchange.event(side, EventKind::Hedge, Reason::Stalled, cx);
    cx.log.events.push(event);
    Step::Send(edits)
}

fn succeed(exchange: &mut Exchange, side: Side, cx: &mut Context) -> Move {
    exchange.leave_race(true, cx.shared);
    if let Some(loser) = exchange.slot_mut(side.other()).attempt.take() {
        loser.close(&mut cx.shared.traffic, cx.shared.now);
    }
    exchange.lead = side;
    let slot = exchange.slot_mut(side);
    let Some(attempt) = &slot.attempt else { return Move::Queue };
    slot.in_hand = attempt.status().map_or(InHand::Nothing, InHand::Response);
    cx.log.rule = attempt.verdict().map(|verdict| verdict.rule.clone());
    let at = attempt.terms.target;
    exchange.targets.succeed(at, cx.shared);
    Move::Deliver
}

fn fail(exchange: &mut Exchange, side: Side, cx: &mut Context) -> Move {
    let had_doubt = exchange.doubt_since.is_some();
    let Some((verdict, at, is_counted)) = retire(exchange, side, cx) else { return Move::Queue };
    let (request, now, reason) = (cx.request, cx.shared.now, verdict.reason);
    let status = exchange.slot(side).in_hand.status();
    let is_elsewhere = exchange.targets.detour(at).is_some_and(|detour| detour.is_elsewhere);
    let is_of_target = is_of_key(reason)
        || reason == Reason::Certificate
        || status == Some(403)
        || (is_elsewhere && matches!(status, Some(300..400 | 404)));
    let means = Means {
        spent: exchange.spent,
        can_resend: request.upload.is_complete
            && exchange.counted(request) < exchange.settings(request).attempts,
        sdk_retries: exchange.sdk_retries(request),
        doubt_since: exchange.doubt_since,
    };
    let delay = match verdict.kind {
        Kind::Redundant if had_doubt => {
            return Move::End(End::new(Outcome::Ok, Reason::AlreadyApplied));
        }
        Kind::Markup if !exchange.is_rewritten && request.upload.is_complete => {
            exchange.is_rewritten = true;
            return Move::Rewrite;
        }
        // The traffic that kept it from counting also says when to try again.
        Kind::Unprocessed if !is_counted && request.upload.is_complete => Ok(0.0),
        Kind::Unprocessed | Kind::Doubtful => {
            retry::delay(request, &verdict, means, &mut cx.shared.rng, now)
        }
        kind => Err(End {
            is_redundant: kind == Kind::Redundant,
            ..End::new(Outcome::Rejected, reason)
        }),
    };
    let end = delay.clone().err().unwrap_or(End::exhausted(reason));
    let response = exchange.slot(side).kept.as_ref().map(|kept| kept.0.clone());
    let not_before = delay.as_ref().ok().map(|delay| now + delay);
    let is_unstated_limit = reason == Reason::Throttled && verdict.hint.is_none();
    let failure = Failure { end: end.clone(), response, is_unstated_limit };
    exchange.targets.fail(at, failure, not_before, cx.shared);

    if exchange.slot(side.other()).attempt.is_some() {
        exchange.lead = side.other();
        return Move::Step(Step::Wait(None));
    }
    exchange.lead = side;
    exchange.leave_race(false, cx.shared);
    let is_of_request = end.outcome == Outcome::Rejected && !is_of_target;
    let can_move = means.can_resend && exchange.targets.has_any() && !is_of_request;
    let delay = match delay {
        _ if can_move && exchange.targets.has_fresh() && exchange.targets.len() > 1 => 0.0,
        Ok(delay) => delay,
        Err(_) if exchange.targets.len() == 1 || is_of_request => return Move::End(end),
        Err(_) if can_move => 0.0,
        Err(_) => return Move::End(exchange.targets.best_failure(request, Some(at), cx.shared)),
    };
    cx.log.announced = Some(reason);
    let source = verdict.hint.map_or(DelaySource::Backoff, |hint| hint.source);
    let event = Event {
        delay_ms: Some(delay).filter(|_| is_counted),
        delay_source: Some(source).filter(|_| delay > 0.0),
        ground: retry::ground(request, exchange.doubt_since, now + delay),
        ..exchange.event(side, EventKind::Retry, reason, cx)
    };
    cx.log.events.push(event);
    Move::Queue
}

/// Ends a failed attempt. Gives its verdict, its target, and whether it counted.
fn retire(exchange: &mut Exchange, side: Side, cx: &mut Context) -> Option<(Verdict, usize, bool)> {
    let attempt = exchange.slot_mut(side).attempt.take()?;
    let (verdict, at) = (attempt.verdict()?.clone(), attempt.terms.target);
    if attempt.may_have_worked() {
        exchange.doubt_since.get_or_insert(attempt.terms.sent_at);
        if !matches!(cx.request.operation.effect, Effect::None) {
            exchange.targets.pin(at);
        }
    }
    let is_counted = attempt.is_counted();
    exchange.spent = exchange.spent.saturating_sub((!is_counted).into());

    let is_hidden = attempt.status().is_some_and(|status| status < 300);
    exchange.has_taken_over |= is_hidden;
    let in_hand = match &attempt.incoming {
        None => InHand::TransportError,
        Some(incoming) if incoming.would_mislead(&verdict) => InHand::Misleading(incoming.status),
        Some(incoming) => InHand::Response(incoming.status),
    };
    let is_wanted = attempt.terms.is_kept || exchange.targets.len() > 1;
    let under_sdk = cx.request.operation.sdk_retry_count.is_some();
    let incoming = attempt.incoming.as_ref().filter(|_| matches!(in_hand, InHand::Response(_)));
    let kept = incoming.and_then(|incoming| match (incoming.is_stream(), is_hidden && under_sdk) {
        (true, _) => is_wanted.then(|| Box::new((incoming.restated(verdict.reason), false))),
        // An SDK reads the errors in a stream, but takes any other 200 for an answer.
        (_, true) => Some(Box::new((incoming.restated(verdict.reason), true))),
        _ => is_wanted.then(|| Box::new((incoming.kept(), false))),
    });
    *exchange.slot_mut(side) = Slot { attempt: None, in_hand, target: Some(at), kept };
    cx.log.rule = Some(verdict.rule.clone());
    attempt.close(&mut cx.shared.traffic, cx.shared.now);
    Some((verdict, at, is_counted))
}
