//! A call's attempts: starting them, and deciding what follows each.
//!
//! Attempts run in slots, one for each id that the host drives. The second slot is only
//! used by a hedge. Of the two, the lead is the one that makes the next ordinary attempt.

use super::attempt::{self, Attempt};
use super::end::{End, InHand, Kept};
use super::hedge::Race;
use super::log::Log;
use super::request::Request;
use super::response::{BYTES_PER_SECOND, Filler, Progress};
use super::retry::{self, Means};
use super::shared::Shared;
use super::targets::{Choice, Failure, Targets, is_of_key};
use crate::profile::{Effect, Kind, Operation, Verdict};
use crate::settings::{Hedge, Mode, Retry};
use crate::traffic::{Permit, Terms};
use crate::{
    DelaySource, Event, EventKind, Inspection, KeepAlive, Millis, Outcome, Reason, SECOND, Step,
};

/// How long a caller goes without a sign of life, once a stream has begun but has no content.
const KEEP_ALIVE_AFTER: Millis = 10.0 * SECOND;
const KEEP_ALIVE_EVERY: u32 = 3_000;
/// How soon a hedge that found a limit in its way looks again.
const HEDGE_RECHECK: Millis = 100.0;

/// Which of a call's ids is asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Side {
    #[default]
    First,
    Second,
}

impl Side {
    fn other(self) -> Self {
        if self == Self::First { Self::Second } else { Self::First }
    }
}

#[derive(Default)]
pub struct Slot {
    pub attempt: Option<Box<Attempt>>,
    /// What the host has under this id, and from which target.
    pub in_hand: InHand,
    pub target: Option<usize>,
    /// The last response that failed, if anyone may want it, and whether it takes the place of the host's.
    pub kept: Option<Box<(Kept, bool)>>,
}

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

/// What the parts of a call work with.
pub struct Context<'a> {
    pub request: &'a Request,
    pub log: &'a mut Log,
    pub shared: &'a mut Shared,
    /// Its rank among waiting calls, and whether it yields to others.
    pub rank: (u64, bool),
}

pub struct Exchange {
    pub targets: Targets,
    slots: (Slot, Slot),
    pub lead: Side,
    /// Attempts that count towards the cap, and requests of any kind.
    pub spent: u32,
    pub sent: u32,
    /// When the first attempt that may have been processed was sent.
    pub doubt_since: Option<Millis>,
    race: Option<Race>,
    has_hedged: bool,
    is_rewritten: bool,
    /// Whether it has made a request that the SDK above knows nothing of, and so must do all the retrying.
    has_taken_over: bool,
    /// What the caller's body has been begun with, to keep it alive.
    pub filler: Option<Filler>,
}

impl Exchange {
    pub fn new() -> Self {
        Self {
            targets: Targets::new(Vec::new()),
            slots: Default::default(),
            lead: Side::First,
            spent: 0,
            sent: 0,
            doubt_since: None,
            race: None,
            has_hedged: false,
            is_rewritten: false,
            has_taken_over: false,
            filler: None,
        }
    }

    pub fn slot(&self, side: Side) -> &Slot {
        if side == Side::First { &self.slots.0 } else { &self.slots.1 }
    }

    /// The attempt in a slot, and the operation that judges it.
    pub fn attempt<'a>(
        &'a mut self,
        side: Side,
        request: &'a Request,
    ) -> Option<(&'a mut Attempt, &'a Operation)> {
        let slot = if side == Side::First { &mut self.slots.0 } else { &mut self.slots.1 };
        let attempt = slot.attempt.as_deref_mut()?;
        let operation = self.targets.operation(attempt.terms.target, request);
        Some((attempt, operation))
    }

    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.slots.0.attempt.as_deref().into_iter().chain(self.slots.1.attempt.as_deref())
    }

    pub fn is_first_try(&self) -> bool {
        self.sent == 1 && self.doubt_since.is_none()
    }

    pub fn may_hedge(request: &Request) -> bool {
        request.settings.hedge != Hedge::Never
            && matches!(request.operation.effect, Effect::None)
            && request.operation.long_poll == 0.0
            && request.upload.is_complete
            && request.options.key.is_none()
    }

    /// Whether the SDK above does the retrying.
    pub fn sdk_retries(&self, request: &Request) -> bool {
        let is_left_to_it = match request.settings.mode {
            Mode::Auto => request.operation.sdk_retry_count.is_some(),
            Mode::Sdk => request.operation.profile.is_model(),
            Mode::Own => false,
        };
        is_left_to_it && !self.has_taken_over && self.targets.len() == 1
    }

    pub fn event(&self, side: Side, kind: EventKind, reason: Reason, cx: &Context) -> Event {
        let slot = self.slot(side);
        let detour = slot.target.and_then(|at| self.targets.detour(at));
        let event = cx.request.event(kind, reason);
        Event {
            attempt: self.spent,
            status: slot.attempt.as_ref().map_or(slot.in_hand.status(), |it| it.status()),
            target: detour.map(|detour| detour.name.clone()),
            model: detour.and_then(|detour| detour.operation.model.clone()).or(event.model),
            rule: cx.log.rule.as_ref().map(ToString::to_string),
            ..event
        }
    }

    pub fn advance(&mut self, side: Side, cx: &mut Context) -> Move {
        let (request, now) = (cx.request, cx.shared.now);
        let Some((attempt, operation)) = self.attempt(side, request) else {
            return match &self.slot(side.other()).attempt {
                Some(_) => Move::Step(self.hedge(side, cx)),
                None if side == self.lead => Move::Queue,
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
            Some(Progress::More(inspection)) => Move::Step(self.hold(side, inspection, cx)),
            Some(Progress::Done(())) if attempt.is_success() => self.succeed(side, cx),
            Some(Progress::Done(())) => self.fail(side, cx),
        }
    }

    /// Asks for room for the lead's next attempt.
    pub fn admit(&mut self, cx: &mut Context) -> Choice {
        let settings = self.settings(cx.request);
        let (terms, last) = (self.terms(&settings, cx), self.slot(self.lead).target);
        self.targets.admit(cx.request, &terms, last, cx.shared)
    }

    /// Starts an attempt with the room that was given, and says what to send.
    pub fn send(
        &mut self,
        side: Side,
        at: usize,
        permit: Permit,
        cx: &mut Context,
    ) -> crate::Attempt {
        let (request, now) = (cx.request, cx.shared.now);
        let (settings, operation) = (&request.settings, &request.operation);
        let upload = (request.upload.expected_size() as usize / BYTES_PER_SECOND) as f64 * SECOND;
        let terms = attempt::Terms {
            target: at,
            sent_at: now,
            reply_due: now + upload + settings.attempt_timeout + operation.long_poll,
            content_due: now + upload + settings.first_content_timeout(),
            is_kept: request.options.key.is_some() || cx.shared.edits.is_awaited(request.id),
            is_head: request.is_head(),
            speaks_for_account: self.targets.detour(at).is_none_or(|detour| !detour.has_account),
        };
        let head_due = terms.reply_due.min(request.deadline());
        let head_due =
            if operation.is_streaming { head_due.min(terms.content_due) } else { head_due };
        // The longest that every host's timer can count.
        let timeout_ms = (head_due - now - 1e-3).ceil().clamp(1.0, i32::MAX.into()) as u32;
        let mut edits = crate::Attempt { timeout_ms, ..request.edits() };
        self.targets.detour(at).into_iter().for_each(|detour| detour.edit(request, &mut edits));
        if self.filler.is_some() {
            // Its body will continue one that has begun as plain text.
            edits.set_headers.push(("accept-encoding".into(), "identity".into()));
        }

        if side == self.lead && Self::may_hedge(request) {
            let kind = [&operation.route, &operation.model].into_iter().flatten();
            let kind = kind.fold(operation.demand.credential, |key, name| key.child(name));
            self.race = cx.shared.hedges.enter(kind, now);
            cx.shared.wake(request.id);
        }
        (self.spent, self.sent) = (self.spent + 1, self.sent + 1);
        (cx.log.announced, cx.log.rule) = (None, None);
        let attempt = Some(Box::new(Attempt::new(terms, permit)));
        *self.slot_mut(side) = Slot { attempt, target: Some(at), ..Slot::default() };
        edits
    }

    /// Undoes [`send`](Self::send), for an attempt that the host was never told to make.
    pub fn take_back(&mut self, side: Side, shared: &mut Shared) {
        if let Some(attempt) = self.slot_mut(side).attempt.take() {
            (self.spent, self.sent) = (self.spent.saturating_sub(1), self.sent.saturating_sub(1));
            attempt.close(&mut shared.traffic, shared.now);
        }
    }

    /// Frees all that its attempts hold.
    pub fn close(&mut self, shared: &mut Shared) {
        self.leave_race(false, shared);
        self.targets.withdraw(&[], shared);
        for slot in [&mut self.slots.0, &mut self.slots.1] {
            slot.attempt
                .take()
                .into_iter()
                .for_each(|it| it.close(&mut shared.traffic, shared.now));
        }
    }

    fn slot_mut(&mut self, side: Side) -> &mut Slot {
        if side == Side::First { &mut self.slots.0 } else { &mut self.slots.1 }
    }

    /// The call's settings, with an attempt for each target.
    fn settings(&self, request: &Request) -> Retry {
        Retry { attempts: request.settings.attempts.max(self.targets.len()), ..request.settings }
    }

    /// The attempts that count towards the cap, an SDK's earlier ones included.
    fn counted(&self, request: &Request) -> u32 {
        let is_own = request.settings.mode == Mode::Own || self.targets.len() > 1;
        self.spent
            .saturating_add(request.operation.sdk_retry_count.filter(|_| !is_own).unwrap_or(0))
    }

    fn terms<'a>(&self, settings: &'a Retry, cx: &Context) -> Terms<'a> {
        Terms {
            call: cx.request.id,
            seq: cx.rank.0,
            is_bulk: cx.rank.1,
            settings,
            entered: cx.request.entered,
            deadline: cx.request.deadline(),
            not_before: 0.0,
            attempts: self.counted(cx.request).min(settings.attempts.saturating_sub(1)),
            is_safe: !matches!(cx.request.operation.effect, Effect::Creates),
        }
    }

    /// Goes on reading a body that is held, and sees that its caller does not give up meanwhile.
    fn hold(&mut self, side: Side, inspection: Inspection, cx: &mut Context) -> Step {
        let incoming = self.slot(side).attempt.as_ref().and_then(|it| it.incoming.as_ref());
        let Some((head_at, filler)) =
            incoming.filter(|_| self.filler.is_none()).and_then(|it| it.filler())
        else {
            return Step::Inspect(inspection);
        };
        let due = (cx.request.entered + KEEP_ALIVE_AFTER).max(head_at + SECOND);
        if cx.shared.now < due {
            return Step::Inspect(Inspection { until: inspection.until.min(due), ..inspection });
        }
        self.filler = Some(filler);
        let text = if filler == Filler::Comment { ": keep-alive\n\n" } else { "\n" };
        Step::KeepAlive(KeepAlive { text: text.into(), every_ms: KEEP_ALIVE_EVERY })
    }

    /// The step of an idle slot while the other has an attempt.
    fn hedge(&mut self, side: Side, cx: &mut Context) -> Step {
        let (settings, now) = (self.settings(cx.request), cx.shared.now);
        let may_start = !self.has_hedged && self.counted(cx.request) < settings.attempts;
        let (Some(race), Some(busy), true) = (self.race, self.slot(side.other()).target, may_start)
        else {
            return Step::Wait(None);
        };
        let due = cx.shared.hedges.due(race, settings.hedge, now);
        if due > now {
            return Step::Wait(Some(due.min(now + crate::DAY)));
        }
        let terms = self.terms(&settings, cx);
        let Some((at, permit)) = self.targets.admit_hedge(busy, cx.request, &terms, cx.shared)
        else {
            return Step::Wait(Some(now + HEDGE_RECHECK));
        };
        cx.shared.hedges.pay(race);
        (self.has_hedged, self.has_taken_over) = (true, true);
        let edits = self.send(side, at, permit, cx);
        let event = self.event(side, EventKind::Hedge, Reason::Stalled, cx);
        cx.log.events.push(event);
        Step::Send(edits)
    }

    fn leave_race(&mut self, has_content: bool, shared: &mut Shared) {
        self.race
            .take()
            .into_iter()
            .for_each(|it| shared.hedges.leave(it, has_content, shared.now));
    }

    fn succeed(&mut self, side: Side, cx: &mut Context) -> Move {
        self.leave_race(true, cx.shared);
        if let Some(loser) = self.slot_mut(side.other()).attempt.take() {
            loser.close(&mut cx.shared.traffic, cx.shared.now);
        }
        self.lead = side;
        let slot = self.slot_mut(side);
        let Some(attempt) = &slot.attempt else { return Move::Queue };
        slot.in_hand = attempt.status().map_or(InHand::Nothing, InHand::Response);
        cx.log.rule = attempt.verdict().map(|verdict| verdict.rule.clone());
        let at = attempt.terms.target;
        self.targets.succeed(at, cx.shared);
        Move::Deliver
    }

    fn fail(&mut self, side: Side, cx: &mut Context) -> Move {
        let had_doubt = self.doubt_since.is_some();
        let Some((verdict, at, is_counted)) = self.retire(side, cx) else { return Move::Queue };
        let (request, now, reason) = (cx.request, cx.shared.now, verdict.reason);
        let status = self.slot(side).in_hand.status();
        let is_elsewhere = self.targets.detour(at).is_some_and(|detour| detour.is_elsewhere);
        let is_of_target = is_of_key(reason)
            || reason == Reason::Certificate
            || status == Some(403)
            || (is_elsewhere && matches!(status, Some(300..400 | 404)));
        let means = Means {
            spent: self.spent,
            can_resend: request.upload.is_complete
                && self.counted(request) < self.settings(request).attempts,
            sdk_retries: self.sdk_retries(request),
            doubt_since: self.doubt_since,
        };
        let delay = match verdict.kind {
            Kind::Redundant if had_doubt => {
                return Move::End(End::new(Outcome::Ok, Reason::AlreadyApplied));
            }
            Kind::Markup if !self.is_rewritten && request.upload.is_complete => {
                self.is_rewritten = true;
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
        let response = self.slot(side).kept.as_ref().map(|kept| kept.0.clone());
        let not_before = delay.as_ref().ok().map(|delay| now + delay);
        self.targets.fail(at, Failure { end: end.clone(), response }, not_before, cx.shared);

        if self.slot(side.other()).attempt.is_some() {
            self.lead = side.other();
            return Move::Step(Step::Wait(None));
        }
        self.lead = side;
        self.leave_race(false, cx.shared);
        let is_of_request = end.outcome == Outcome::Rejected && !is_of_target;
        let can_move = means.can_resend && self.targets.has_any() && !is_of_request;
        let delay = match delay {
            _ if can_move && self.targets.has_fresh() && self.targets.len() > 1 => 0.0,
            Ok(delay) => delay,
            Err(_) if self.targets.len() == 1 || is_of_request => return Move::End(end),
            Err(_) if can_move => 0.0,
            Err(_) => return Move::End(self.targets.best_failure(request, Some(at), cx.shared)),
        };
        cx.log.announced = Some(reason);
        let source = verdict.hint.map_or(DelaySource::Backoff, |hint| hint.source);
        let event = Event {
            delay_ms: Some(delay).filter(|_| is_counted),
            delay_source: Some(source).filter(|_| delay > 0.0),
            ground: retry::ground(request, self.doubt_since, now + delay),
            ..self.event(side, EventKind::Retry, reason, cx)
        };
        cx.log.events.push(event);
        Move::Queue
    }

    /// Ends a failed attempt. Gives its verdict, its target, and whether it counted.
    fn retire(&mut self, side: Side, cx: &mut Context) -> Option<(Verdict, usize, bool)> {
        let attempt = self.slot_mut(side).attempt.take()?;
        let (verdict, at) = (attempt.verdict()?.clone(), attempt.terms.target);
        if attempt.may_have_worked() {
            self.doubt_since.get_or_insert(attempt.terms.sent_at);
            if !matches!(cx.request.operation.effect, Effect::None) {
                self.targets.pin(at);
            }
        }
        let is_counted = attempt.is_counted();
        self.spent = self.spent.saturating_sub((!is_counted).into());

        let is_hidden = attempt.status().is_some_and(|status| status < 300);
        self.has_taken_over |= is_hidden;
        let in_hand = match &attempt.incoming {
            None => InHand::TransportError,
            Some(incoming) if incoming.would_mislead(&verdict) => {
                InHand::Misleading(incoming.status)
            }
            Some(incoming) => InHand::Response(incoming.status),
        };
        let is_wanted = attempt.terms.is_kept || self.targets.len() > 1;
        let under_sdk = cx.request.operation.sdk_retry_count.is_some();
        let incoming = attempt.incoming.as_ref().filter(|_| matches!(in_hand, InHand::Response(_)));
        let kept =
            incoming.and_then(|incoming| match (incoming.is_stream(), is_hidden && under_sdk) {
                (true, _) => {
                    is_wanted.then(|| Box::new((incoming.restated(verdict.reason), false)))
                }
                // An SDK reads the errors in a stream, but takes any other 200 for an answer.
                (_, true) => Some(Box::new((incoming.restated(verdict.reason), true))),
                _ => is_wanted.then(|| Box::new((incoming.kept(), false))),
            });
        *self.slot_mut(side) = Slot { attempt: None, in_hand, target: Some(at), kept };
        cx.log.rule = Some(verdict.rule.clone());
        attempt.close(&mut cx.shared.traffic, cx.shared.now);
        Some((verdict, at, is_counted))
    }
}
