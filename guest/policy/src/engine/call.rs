//! One call: its request, its attempts, its place in line, and the phase that it is in.

use super::edits::Fate;
use super::end::End;
use super::exchange::{Context, Exchange};
use super::intake::Intake;
use super::keyed::Keyed;
use super::log::Log;
use super::order::Place;
use super::reader::Reader;
use super::request::Request;
use super::shared::Shared;
use crate::{Attempt, DAY, Event, EventKind, Millis, Reason, SECOND, Step};

pub enum Phase {
    /// The request body is on its way, or has yet to be read.
    Intake(Intake),
    /// It is waiting for an attempt, or making one.
    Active,
    /// The next attempt waits for its record to be written.
    Recording(Box<Attempt>),
    /// The request body has been asked for: to settle its effect, or to take its markup off.
    Reading {
        reader: Box<Reader>,
        is_rewrite: bool,
    },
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
    pub place: Place,
    pub phase: Phase,
    pub keyed: Option<Box<Keyed>>,
    /// The nonce under which an earlier process may have sent it, if one may have.
    pub resumed: Option<Option<String>>,
    /// Whether its host has no use for the event of a first-try success.
    pub is_quiet: bool,
    pub is_waiting: bool,
}

impl Call {
    pub fn new(request: Request, place: Place, phase: Phase) -> Self {
        Self {
            request,
            exchange: Exchange::new(),
            log: Log::default(),
            place,
            phase,
            keyed: None,
            resumed: None,
            is_quiet: false,
            is_waiting: false,
        }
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

    pub fn resume(&mut self, sent_at: Millis, nonce: Option<String>, now: Millis) {
        if let Phase::Intake(_) = self.phase {
            self.exchange.doubt_since = Some(believable(sent_at, now));
            self.resumed = Some(nonce);
        }
    }

    /// Lends the parts of the call to its exchange.
    pub fn with<T>(
        &mut self,
        shared: &mut Shared,
        act: impl FnOnce(&mut Exchange, &mut Context) -> T,
    ) -> T {
        let rank = (shared.edits.rank(&self.place), shared.order.yields(&self.place));
        act(
            &mut self.exchange,
            &mut Context { request: &self.request, log: &mut self.log, shared, rank },
        )
    }

    /// Moves to a phase that has no step of its own.
    pub fn finish(&mut self, end: End) -> Option<Step> {
        self.phase = Phase::Ending(Box::new(end));
        None
    }

    /// Waits until `until`, which is infinity to wait for a wake. A new `reason` is announced.
    pub fn wait(
        &mut self,
        until: Millis,
        reason: Option<Reason>,
        was_waiting: bool,
        shared: &mut Shared,
    ) -> Option<Step> {
        let now = shared.now;
        let known = until.is_finite().then(|| (until - now).ceil());
        let is_closed = self.request.client.is_closed();
        if is_closed
            || (!was_waiting && self.exchange.sent == 0 && shared.is_full(self.request.client_id))
        {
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

    pub fn sleep(&mut self, until: Millis, reason: Reason, shared: &mut Shared) -> Step {
        self.set_waiting(Some(reason), shared);
        let until = until.min(self.request.deadline());
        Step::Wait(until.is_finite().then(|| until.min(shared.now + DAY)))
    }

    pub fn set_waiting(&mut self, reason: Option<Reason>, shared: &mut Shared) {
        if std::mem::replace(&mut self.is_waiting, reason.is_some()) != reason.is_some() {
            shared.count_waiting(self.request.client_id, if self.is_waiting { 1 } else { -1 });
        }
        match reason {
            Some(reason) => self.log.start_waiting(reason, shared.now),
            None => self.log.stop_waiting(shared.now),
        }
    }

    pub fn tell(
        &mut self,
        kind: EventKind,
        reason: Reason,
        delay_ms: Option<Millis>,
        shared: &mut Shared,
    ) {
        let event =
            self.with(shared, |exchange, cx| exchange.event(exchange.lead, kind, reason, cx));
        self.log.events.push(Event { delay_ms, ..event });
    }

    pub fn target_header(&self, target: Option<usize>) -> Option<(String, String)> {
        Some(("reprise-target".into(), self.exchange.targets.detour(target?)?.name.clone()))
    }

    pub fn leave_line(&mut self, fate: Fate, shared: &mut Shared) {
        shared.edits.remove(self.request.id, fate, &mut shared.order, &mut shared.traffic.wake);
        shared.order.leave(&mut self.place, &mut shared.traffic.wake);
        shared.trim_memory(self.request.client_id, &self.place, 0);
    }
}

/// If the clock has been set back, the age of what was sent at `time` is anyone's guess.
pub fn believable(time: Millis, now: Millis) -> Millis {
    if time <= now + SECOND { time } else { f64::NEG_INFINITY }
}
