//! One call, from entry to its end: its place in line, its key, and the doubt that it carries.

use std::sync::Arc;

use super::edits::Fate;
use super::end::{Circumstances, End};
use super::exchange::{Context, Exchange, Move, Side};
use super::intake::{self, Intake, Need};
use super::keyed::{Finding, Keyed};
use super::log::Log;
use super::order::Place;
use super::reader::{MOST_TEXT, Reader};
use super::record::State;
use super::request::Request;
use super::response::Progress;
use super::retry;
use super::shared::Shared;
use super::targets::Choice;
use crate::profile::Effect;
use crate::settings::Client;
use crate::wire::{Body, Encoding, Headers};
use crate::{
    Attempt, CallId, ClientId, Conclusion, DAY, Event, EventKind, Flow, Millis, Outcome, Reason,
    SECOND, Step,
};

enum Phase {
    /// The request body is on its way, or has yet to be read.
    Intake(Intake),
    /// It is waiting for an attempt, or making one.
    Active,
    /// The next attempt waits for its record to be written.
    Recording(Box<Attempt>),
    /// The request body has been asked for: to settle its effect, or to take its markup off.
    Reading { reader: Box<Reader>, is_rewrite: bool },
    /// A later edit stands in for it.
    Superseded,
    /// The caller has the response, and is reading its body.
    Delivered,
    Ending(Box<End>),
}

pub struct Call {
    pub request: Request,
    pub exchange: Exchange,
    pub log: Log,
    place: Place,
    phase: Phase,
    keyed: Option<Box<Keyed>>,
    /// The nonce under which an earlier process may have sent it, if one may have.
    resumed: Option<Option<String>>,
    /// Whether its host has no use for the event of a first-try success.
    pub is_quiet: bool,
    is_waiting: bool,
}

impl Call {
    /// `body` is the text and size of one that is complete.
    pub fn new(
        id: CallId,
        client: (ClientId, Arc<Client>),
        head: [String; 3],
        body: Option<(String, u32)>,
        shared: &mut Shared,
    ) -> Self {
        let plain = body.as_ref().filter(|(text, size)| {
            text.len() == *size as usize && Encoding::of(&Headers::parse(&head[2])) == Encoding::Text
        });
        let fields = plain.map(|(text, size)| (Body::from_text(text, true), *size));
        let seen = fields.as_ref().map(|(fields, size)| (fields, *size));
        let (mut request, mistake) = Request::new(id, client, head, seen, shared.now);
        let (is_bulk, credential) = (request.options.is_bulk, request.operation.demand.credential);
        let mut place = Place::new(id, shared.count_in(), is_bulk, credential);
        let need = match (mistake, seen) {
            (Some(message), _) => {
                let end = End::new(Outcome::Rejected, Reason::InvalidRequest);
                Some(Need::End(end.saying(&request.operation.profile, 400, &message)))
            }
            (None, Some((fields, _))) => Some(intake::prepare(&mut request, Some(fields), shared)),
            (None, None) => None,
        };
        let mut intake = Intake::default();
        if need.is_none() {
            body.into_iter().for_each(|(text, size)| intake.arrive(&mut request, text, size, true));
            if request.operation.may_join_order {
                shared.order.reserve(&mut place);
            } else {
                shared.order.settle(&mut place, request.operation.order, &mut shared.traffic.wake);
            }
        }
        let mut call = Self {
            request,
            exchange: Exchange::new(Vec::new()),
            log: Log::default(),
            place,
            phase: Phase::Intake(intake),
            keyed: None,
            resumed: None,
            is_quiet: false,
            is_waiting: false,
        };
        need.into_iter().for_each(|need| _ = call.meet(need, shared));
        call
    }

    pub fn arrive(&mut self, text: String, size: u32, is_complete: bool) {
        if let Phase::Intake(intake) = &mut self.phase {
            intake.arrive(&mut self.request, text, size, is_complete);
        }
    }

    /// The reading of the request body that is under way.
    pub fn reader(&mut self) -> Option<&mut Reader> {
        match &mut self.phase {
            Phase::Intake(intake) => intake.reader.as_deref_mut(),
            Phase::Reading { reader, .. } => Some(reader),
            _ => None,
        }
    }

    pub fn keyed(&mut self) -> Option<&mut Keyed> {
        self.keyed.as_deref_mut()
    }

    pub fn resume(&mut self, sent_at: Millis, nonce: Option<String>, now: Millis) {
        if let Phase::Intake(_) = self.phase {
            self.exchange.doubt_since = Some(believable(sent_at, now));
            self.resumed = Some(nonce);
        }
    }

    pub fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    /// Whether its one attempt has been judged a success, with no need to see the rest of it.
    pub fn can_end_unwatched(&self, shared: &Shared) -> bool {
        let mut attempts = self.exchange.attempts();
        self.is_quiet && attempts.any(|it| it.is_success() && it.can_go_unwatched(&shared.traffic))
    }

    pub fn step(&mut self, side: Side, shared: &mut Shared) -> Step {
        let is_lead = side == self.exchange.lead;
        let was_waiting = self.is_waiting && is_lead;
        if is_lead {
            self.set_waiting(None, shared);
        }
        loop {
            let step = match std::mem::replace(&mut self.phase, Phase::Active) {
                Phase::Active => self.advance(side, was_waiting, shared),
                Phase::Ending(end) => Some(self.end(side, *end, shared)),
                // Only an attempt can be made by the other id.
                phase if side != self.exchange.lead => {
                    self.phase = phase;
                    Some(Step::Wait(None))
                }
                Phase::Intake(mut intake) => {
                    let need = intake.advance(&mut self.request, &mut self.place, was_waiting, shared);
                    self.phase = Phase::Intake(intake);
                    self.meet(need, shared)
                }
                Phase::Recording(attempt) => self.record(attempt, shared),
                Phase::Reading { reader, is_rewrite } => self.read(reader, is_rewrite, shared),
                Phase::Superseded => self.follow_later_edit(shared),
                Phase::Delivered => self.watch(shared),
            };
            if let Some(step) = step {
                return step;
            }
        }
    }

    /// `is_told` is false if the host never heard of the attempt that was started last.
    pub fn cancel(&mut self, is_told: bool, shared: &mut Shared) -> Step {
        let (side, now) = (self.exchange.lead, shared.now);
        self.set_waiting(None, shared);
        match std::mem::replace(&mut self.phase, Phase::Active) {
            Phase::Ending(end) => return self.end(side, *end, shared),
            Phase::Delivered => return self.drop_body(shared),
            Phase::Recording(_) => self.exchange.take_back(side, shared),
            Phase::Reading { reader, is_rewrite: false } if reader.step().is_none() => {
                self.read(reader, false, shared);
            }
            _ if !is_told => self.exchange.take_back(side, shared),
            _ => {}
        }
        // A hint holds the other calls, whether or not this one stays to hear it all.
        if let Some((attempt, operation)) = self.exchange.attempt(side, &self.request) {
            let error = attempt.incoming.as_mut().filter(|incoming| incoming.status >= 400);
            error.into_iter().for_each(|error| error.push("", Flow::Cut, None));
            attempt.judge(operation, f64::INFINITY, &mut shared.traffic, now);
        }
        let doubtful = self.exchange.attempts().find(|attempt| attempt.may_have_worked());
        let sent_at = doubtful.map(|attempt| attempt.terms.sent_at);
        self.exchange.doubt_since = self.exchange.doubt_since.or(sent_at);
        if sent_at.is_some() && self.request.is_effect_unsettled() {
            // The host may never come back, so nothing that others need is kept meanwhile.
            self.exchange.close(shared);
            self.leave_line(Fate::InDoubt, shared);
            self.start_reading(false);
            if let Some(step) = self.reader().and_then(|reader| reader.step()) {
                return step;
            }
        }
        self.end(side, End::exhausted(Reason::Cancelled), shared)
    }

    /// Lends the parts of the call to its exchange.
    fn with<T>(&mut self, shared: &mut Shared, act: impl FnOnce(&mut Exchange, &mut Context) -> T) -> T {
        let rank = (shared.edits.rank(&self.place), shared.order.yields(&self.place));
        act(&mut self.exchange, &mut Context { request: &self.request, log: &mut self.log, shared, rank })
    }

    /// Moves to a phase that has no step of its own.
    fn finish(&mut self, end: End) -> Option<Step> {
        self.phase = Phase::Ending(Box::new(end));
        None
    }

    fn meet(&mut self, need: Need, shared: &mut Shared) -> Option<Step> {
        let detours = match need {
            Need::Step(step) => return Some(step),
            Need::Memory => return self.wait(f64::INFINITY, Some(Reason::Memory), false, shared),
            Need::End(end) => return self.finish(end),
            Need::Ready(detours) => detours,
        };
        let request = &mut self.request;
        if !detours.is_empty() {
            self.exchange.targets = super::targets::Targets::new(detours);
        }
        shared.trim_memory(request.client_id, &self.place, request.upload.size);
        shared.order.settle(&mut self.place, request.operation.order, &mut shared.traffic.wake);
        if let Some(fields) = request.operation.overwrites.take() {
            shared.edits.add(&self.place, fields);
        }
        self.keyed = Keyed::new(request);
        if self.keyed.is_none() {
            self.take_up_resumed();
        }
        self.phase = Phase::Active;
        None
    }

    /// What was resumed is the same request, so a nonce of the caller's own is the same too.
    fn take_up_resumed(&mut self) {
        if let Some(nonce) = self.resumed.take() {
            let own = self.request.operation.dedupe_id.and(self.request.nonce());
            self.request.repeat(nonce.or(own).as_deref());
        }
    }

    fn advance(&mut self, side: Side, was_waiting: bool, shared: &mut Shared) -> Option<Step> {
        match self.with(shared, |exchange, cx| exchange.advance(side, cx)) {
            Move::Step(step) => Some(step),
            Move::Queue => self.queue(was_waiting, shared),
            Move::ReadBody => self.start_reading(false),
            Move::Rewrite => self.start_reading(true),
            Move::Deliver => self.deliver(shared),
            Move::End(end) => self.finish(end),
        }
    }

    /// Takes the call through all that stands before an attempt: its key, its line, and the limits.
    fn queue(&mut self, was_waiting: bool, shared: &mut Shared) -> Option<Step> {
        let (now, doubt_since) = (shared.now, self.exchange.doubt_since);
        if let Some(keyed) = &mut self.keyed {
            keyed.pause(&self.request, doubt_since, shared);
            match keyed.poll(&self.request, shared) {
                Finding::Clear => {}
                finding => return self.heed(finding, was_waiting, shared),
            }
        }
        if retry::ground(&self.request, doubt_since, now).is_none() {
            let reason = self.log.announced.unwrap_or(Reason::Interrupted);
            return self.finish(End::new(Outcome::Unknown, reason));
        }
        if now >= self.request.deadline() {
            return self.finish(End::exhausted(Reason::Deadline));
        }
        if !shared.order.is_first(&self.place) {
            self.exchange.targets.withdraw(&[], shared);
            let owed = self.exchange.targets.owed(&self.request, shared);
            if owed > self.request.settings.max_wait || now + owed >= self.request.deadline() {
                return self.finish(End::deferred(Reason::CoolDown, owed));
            }
            return self.wait(f64::INFINITY, Some(Reason::InLine), was_waiting, shared);
        }
        if shared.edits.step_aside(&mut self.place, &mut shared.order, &mut shared.traffic.wake).is_some() {
            self.exchange.targets.withdraw(&[], shared);
            self.phase = Phase::Superseded;
            return None;
        }
        match self.with(shared, Exchange::admit) {
            Choice::Wait { until, reason } => self.wait(until, reason, was_waiting, shared),
            Choice::End(end) => self.finish(end),
            Choice::Go(at, permit) => {
                let attempt = self.with(shared, |it, cx| it.send(it.lead, at, permit, cx));
                let Some(keyed) = &mut self.keyed else { return Some(Step::Send(attempt)) };
                keyed.announce(&self.request, doubt_since, shared);
                self.phase = Phase::Recording(Box::new(attempt));
                None
            }
        }
    }

    /// Sends the attempt once its record is written, and not otherwise.
    fn record(&mut self, attempt: Box<Attempt>, shared: &mut Shared) -> Option<Step> {
        match self.keyed.as_mut()?.poll(&self.request, shared) {
            Finding::Clear => Some(Step::Send(*attempt)),
            Finding::Ask(swap) => {
                self.phase = Phase::Recording(attempt);
                Some(Step::Store(swap))
            }
            finding => {
                self.exchange.take_back(self.exchange.lead, shared);
                self.heed(finding, false, shared)
            }
        }
    }

    fn heed(&mut self, finding: Finding, was_waiting: bool, shared: &mut Shared) -> Option<Step> {
        match finding {
            Finding::Clear => {}
            Finding::Ask(swap) => return Some(Step::Store(swap)),
            Finding::Busy(_) if shared.now >= self.request.deadline() => {
                return self.finish(End::exhausted(Reason::Deadline));
            }
            Finding::Busy(until) => {
                self.exchange.targets.withdraw(&[], shared);
                return self.wait(until, Some(Reason::InLine), was_waiting, shared);
            }
            Finding::Settled(end) => return self.finish(end),
            Finding::Free(None) => self.take_up_resumed(),
            Finding::Free(Some(record)) => {
                // The record is later than anything that the call was resumed from.
                let own = self.exchange.doubt_since.filter(|_| self.resumed.take().is_none());
                let since = record.doubt_since.map(|since| believable(since, shared.now));
                self.exchange.doubt_since = since.or(own);
                if since.is_some() {
                    self.request.repeat(record.nonce.as_deref());
                    self.log.announced = match record.state {
                        State::Ended { reason, .. } => Some(reason),
                        State::Open { .. } => Some(Reason::Interrupted),
                    };
                }
            }
        }
        None
    }

    /// Waits until `until`, which is infinity to wait for a wake. A new `reason` is announced.
    fn wait(
        &mut self,
        until: Millis,
        reason: Option<Reason>,
        was_waiting: bool,
        shared: &mut Shared,
    ) -> Option<Step> {
        let now = shared.now;
        let known = until.is_finite().then(|| (until - now).ceil());
        let is_closed = self.request.client.is_closed();
        if is_closed || (!was_waiting && self.exchange.sent == 0 && shared.is_full(self.request.client_id)) {
            // A call that is not first in line knows no time of its own, but the hold is its too.
            let wait = self.exchange.targets.owed(&self.request, shared).max(known.unwrap_or(0.0));
            let reason = if is_closed { Reason::Shutdown } else { Reason::QueueFull };
            return self.finish(End::deferred(reason, wait.max(SECOND)));
        }
        if let Some(reason) = reason.filter(|&reason| self.log.announced != Some(reason)) {
            self.log.announced = Some(reason);
            self.tell(EventKind::Wait, reason, known, shared);
        }
        Some(self.sleep(until, self.log.announced.unwrap_or(Reason::Pacing), shared))
    }

    fn sleep(&mut self, until: Millis, reason: Reason, shared: &mut Shared) -> Step {
        self.set_waiting(Some(reason), shared);
        let until = until.min(self.request.deadline());
        Step::Wait(until.is_finite().then(|| until.min(shared.now + DAY)))
    }

    fn set_waiting(&mut self, reason: Option<Reason>, shared: &mut Shared) {
        if std::mem::replace(&mut self.is_waiting, reason.is_some()) != reason.is_some() {
            shared.count_waiting(self.request.client_id, if self.is_waiting { 1 } else { -1 });
        }
        match reason {
            Some(reason) => self.log.start_waiting(reason, shared.now),
            None => self.log.stop_waiting(shared.now),
        }
    }

    fn tell(&mut self, kind: EventKind, reason: Reason, delay_ms: Option<Millis>, shared: &mut Shared) {
        let event = self.with(shared, |exchange, cx| exchange.event(exchange.lead, kind, reason, cx));
        self.log.events.push(Event { delay_ms, ..event });
    }

    fn start_reading(&mut self, is_rewrite: bool) -> Option<Step> {
        let reader = Reader::fields(&self.request.head().headers, self.request.upload.size, MOST_TEXT);
        self.phase = Phase::Reading { reader: Box::new(reader), is_rewrite };
        None
    }

    fn read(&mut self, reader: Box<Reader>, is_rewrite: bool, shared: &mut Shared) -> Option<Step> {
        if let Some(step) = reader.step() {
            self.phase = Phase::Reading { reader, is_rewrite };
            return Some(step);
        }
        let view = reader.into_view();
        let body = view.body(&self.request);
        if !is_rewrite {
            self.request.settle_effect(&body);
            return None;
        }
        let Some(reason) = self.request.rewrite(&body) else {
            return self.finish(End::new(Outcome::Rejected, Reason::Markup));
        };
        self.tell(EventKind::Fallback, reason, Some(0.0), shared);
        self.exchange.spent = self.exchange.spent.saturating_sub(1);
        None
    }

    fn follow_later_edit(&mut self, shared: &mut Shared) -> Option<Step> {
        match shared.edits.take_fate(self.request.id) {
            Some(Fate::Applied(kept)) => self.finish(End::new(Outcome::Ok, Reason::Superseded).with(kept)),
            Some(Fate::InDoubt) => self.finish(End::new(Outcome::Unknown, Reason::Superseded)),
            Some(Fate::NotApplied) => None,
            None if shared.now >= self.request.deadline() => self.finish(End::exhausted(Reason::Deadline)),
            None => {
                self.phase = Phase::Superseded;
                Some(self.sleep(f64::INFINITY, Reason::InLine, shared))
            }
        }
    }

    /// Gives the caller a response that is a success so far.
    fn deliver(&mut self, shared: &mut Shared) -> Option<Step> {
        let ok = End::new(Outcome::Ok, Reason::Succeeded);
        let side = self.exchange.lead;
        let (attempt, _) = self.exchange.attempt(side, &self.request)?;
        let idle_timeout = self.request.settings.idle_timeout();
        let progress = attempt.incoming.as_mut()?.watch(idle_timeout, shared.now);
        if matches!(progress, Progress::Done(None)) || self.can_end_unwatched(shared) {
            return self.finish(ok);
        }
        // The server has acted on the request, so the next in line need not wait for the body.
        shared.order.leave(&mut self.place, &mut shared.traffic.wake);
        self.phase = Phase::Delivered;
        let mut headers = Vec::new();
        if !self.exchange.is_first_try() {
            headers = ok.headers(self.exchange.spent);
        }
        headers.extend(self.target_header(self.exchange.slot(side).target));
        Some(Step::Deliver(headers))
    }

    fn watch(&mut self, shared: &mut Shared) -> Option<Step> {
        self.phase = Phase::Delivered;
        let (idle_timeout, side) = (self.request.settings.idle_timeout(), self.exchange.lead);
        let attempt = self.exchange.attempt(side, &self.request).map(|(attempt, _)| attempt);
        let incoming = attempt.and_then(|attempt| attempt.incoming.as_mut());
        Some(match incoming.map_or(Progress::Done(None), |it| it.watch(idle_timeout, shared.now)) {
            Progress::More(inspection) => Step::Inspect(inspection),
            Progress::Done(fault) => self.end_body(fault, shared),
        })
    }

    /// Ends a call whose caller has let go of the body.
    fn drop_body(&mut self, shared: &mut Shared) -> Step {
        let attempt = self.exchange.attempts().next();
        let is_cut = attempt.and_then(|it| it.incoming.as_ref()).is_some_and(|it| it.is_unfinished_stream());
        match self.watch(shared) {
            Some(done @ Step::Done(_)) => done,
            _ => self.end_body(is_cut.then_some((Reason::Cancelled, "stream.dropped")), shared),
        }
    }

    fn end_body(&mut self, fault: Option<(Reason, &'static str)>, shared: &mut Shared) -> Step {
        let side = self.exchange.lead;
        let Some((reason, rule)) = fault else {
            return self.end(side, End::new(Outcome::Ok, Reason::Succeeded), shared);
        };
        let sent_at = self.exchange.attempts().next().map(|attempt| attempt.terms.sent_at);
        self.exchange.doubt_since = self.exchange.doubt_since.or(sent_at);
        self.log.rule = Some(rule.into());
        self.end(side, End::exhausted(reason), shared)
    }

    fn target_header(&self, target: Option<usize>) -> Option<(String, String)> {
        Some(("reprise-target".into(), self.exchange.targets.detour(target?)?.name.clone()))
    }

    fn leave_line(&mut self, fate: Fate, shared: &mut Shared) {
        shared.edits.remove(self.request.id, fate, &mut shared.order, &mut shared.traffic.wake);
        shared.order.leave(&mut self.place, &mut shared.traffic.wake);
        shared.trim_memory(self.request.client_id, &self.place, 0);
    }

    fn end(&mut self, side: Side, mut end: End, shared: &mut Shared) -> Step {
        let (now, doubt_since) = (shared.now, self.exchange.doubt_since);
        let is_delivered = matches!(self.phase, Phase::Delivered);
        let asked = end.wait.unwrap_or(0.0);
        let slot = self.exchange.slot(side);
        let has_effect = !matches!(self.request.operation.effect, Effect::None);
        if end.outcome != Outcome::Ok && doubt_since.is_some() && has_effect {
            // An SDK may repeat only what we would have repeated ourselves.
            let sdk_may_retry = end.sdk_may_retry && retry::ground(&self.request, doubt_since, now).is_some();
            end = End { sdk_may_retry, ..End::new(Outcome::Unknown, end.reason) };
        } else if let Some((restated, true)) = slot.kept.as_deref().filter(|_| !end.is_from_elsewhere) {
            end.reply.get_or_insert_with(|| restated.clone());
        }
        let is_wanted = self.keyed.is_some() || shared.edits.is_awaited(self.request.id);
        let response = is_wanted.then(|| {
            let own = slot.attempt.as_ref().and_then(|attempt| attempt.kept());
            end.reply.clone().or(own).or(slot.kept.as_ref().map(|kept| kept.0.clone()))
        });
        let (response, in_hand, target) = (response.flatten(), slot.in_hand, end.target.or(slot.target));

        let is_untouched = end.outcome == Outcome::Ok && end.reply.is_none() && self.exchange.is_first_try();
        if !(is_untouched && self.is_quiet && self.log.events.is_empty()) {
            let event = self.with(shared, |it, cx| it.event(side, EventKind::Outcome, end.reason, cx));
            self.log.events.push(Event {
                delay_ms: end.wait,
                delay_source: end.source,
                outcome: Some(end.outcome),
                waited_ms: self.log.take_waited(),
                ..event
            });
        }
        self.exchange.close(shared);
        let fate = match (end.outcome, &response) {
            // An answer from a record says nothing of what the message holds now.
            (Outcome::Ok, Some(kept)) if self.exchange.sent > 0 || end.reason == Reason::Superseded => {
                Fate::Applied(kept.clone())
            }
            (Outcome::Unknown, _) => Fate::InDoubt,
            _ => Fate::NotApplied,
        };
        self.leave_line(fate, shared);
        let keyed = self.keyed.as_mut();
        let swap = keyed.and_then(|it| it.close(&self.request, &end, (doubt_since, response), shared));

        let (operation, attempts) = (&self.request.operation, self.exchange.spent);
        let last_words = (self.exchange.is_kept_alive && !is_delivered && end.outcome != Outcome::Ok)
            .then(|| operation.stream_error(&format!("reprise: {} ({})", end.outcome, end.reason)));
        let mut conclusion = match (is_untouched, is_delivered) {
            (true, _) => end.bare(attempts),
            (_, true) => Conclusion { headers: end.headers(attempts), ..end.bare(attempts) },
            _ => end.word(&Circumstances {
                profile: &operation.profile,
                in_hand,
                attempts,
                owed: asked.max(self.exchange.targets.owed(&self.request, shared)),
                under_sdk: operation.sdk_retry_count.is_some(),
                sdk_retries: self.exchange.sdk_retries(&self.request),
            }),
        };
        conclusion.headers.extend(self.target_header(target));
        Step::Done(Conclusion { last_words, swap, ..conclusion })
    }
}

/// If the clock has been set back, the age of what was sent at `time` is anyone's guess.
fn believable(time: Millis, now: Millis) -> Millis {
    if time <= now + SECOND { time } else { f64::NEG_INFINITY }
}
