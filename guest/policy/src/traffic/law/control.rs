//! What a scope concludes from its failures.

use super::challenge::{self, Challenge};
use super::noise::Noise;
use super::outage::Outage;
use super::pace::{Mark, Pace, SHORTEST_WINDOW};
use super::run::{Run, Sources};
use super::slots::{Slots, Suspect};
use super::{Failure, Stamp, Symptom, Tally};
use crate::traffic::Limit;
use crate::traffic::gate::{Ask, Attempt, Delay};
use crate::traffic::waiting::Order;
use crate::{Millis, Reason, SECOND};

/// This many refusals in a row, or this many errors, mean that the server takes nothing.
const REFUSALS_IN_A_ROW: u32 = 3;
const ERRORS_IN_A_ROW: u32 = 5;
const FIRST_PROBE: Millis = 250.0;
/// Fewer calls than this in a second are a trickle.
const TRICKLE: f64 = 3.0;
const FEWEST_CHALLENGERS: usize = 3;
const RAREST_TRIAL: Millis = 30.0 * SECOND;
/// After an outage, calls go this much faster than they came, to clear the backlog.
const CATCH_UP: f64 = 2.0;
/// A failure that led to nothing is forgotten after this long.
const MEMORY: Millis = 10.0 * SECOND;

#[derive(Default)]
pub struct Control {
    pace: Option<Pace>,
    pub slots: Option<Slots>,
    outage: Option<Outage>,
    /// How long the last one was, and when it ended.
    last_outage: (Millis, Millis),
    noise: Noise,
    challenge: Challenge,
    run: Run,
    /// Who has failed in the current run, and in the current cluster of refusals.
    run_sources: Sources,
    sources: Sources,

    failed_at: Millis,
    /// How long the last few failures took, the latest first.
    times_to_fail: [Millis; 4],
    /// The rate of attempts when the current run began.
    rate_before: f64,
    /// Whether any attempt had been accepted by then.
    has_worked: bool,

    /// The number of the last attempt that was sent before the last cut.
    cut_after: u64,
    suspect: Suspect,
    /// Whether the slots were found from timeouts.
    is_queueing: bool,
}

impl Control {
    /// The usual time to fail: the second longest of the last few, so that one stray does not count.
    fn time_to_fail(&self) -> Millis {
        let [a, b, c, d] = self.times_to_fail;
        a.max(b).min(c.max(d)).max(a.min(b)).max(c.min(d))
    }

    /// An attempt that has not failed in this long has been accepted.
    fn patience(&self) -> Millis {
        1.5 * self.time_to_fail() + 10.0
    }

    fn reopens_at(&self, tally: &Tally) -> Option<Millis> {
        let is_probing = self.outage.is_some() && self.run.is_ended_by(tally.sent);
        is_probing.then(|| tally.sent_at + self.patience())
    }

    fn trial_ends_at(&self) -> Option<Millis> {
        Some(self.slots.as_ref()?.trial_began()? + self.patience())
    }

    fn challenge_ends_at(&self) -> Option<Millis> {
        Some(self.challenge.sent_at()? + self.patience())
    }

    pub fn next_change(&self, tally: &Tally) -> Millis {
        self.reopens_at(tally)
            .into_iter()
            .chain(self.trial_ends_at())
            .chain(self.challenge_ends_at())
            .fold(f64::INFINITY, f64::min)
    }

    pub fn advance(&mut self, tally: &Tally, in_flight: u32, waiting: usize, now: Millis) {
        if waiting == 0 {
            self.outage.take_if(|outage| outage.forget_at() <= now);
        }
        if self.reopens_at(tally).is_some_and(|at| at <= now) {
            self.reopen(waiting, now);
        }
        let is_limited = self.challenge.is_upheld();
        if self.challenge_ends_at().is_some_and(|at| at <= now)
            && let Some((refusals, attempts)) = self.challenge.judge()
        {
            // Noise beside a limit that has been upheld calls for less than noise in place of one.

            self.noise.count_many(refusals, attempts, is_limited);
            self.pace.iter_mut().for_each(if is_limited { Pace::embolden } else { Pace::search });
            self.slots.take_if(|slots| !slots.is_well_tried());
        }
        let has_passed = self.trial_ends_at().is_some_and(|at| at <= now);
        if let Some(slots) = self.slots.as_mut().filter(|_| has_passed) {
            slots.pass(in_flight, now);
        }
        self.slots.take_if(|slots| slots.is_refuted() && !self.is_queueing);
        if self.outage.is_none() && waiting == 0 {
            self.pace.take_if(|pace| pace.forget_at() <= now);
            self.slots.take_if(|slots| slots.forget_at() <= now && in_flight < slots.limit);
        }
    }

    /// Whether an outage comes so soon after the last that it is a limit, opening and shutting.
    fn is_relapse(&self, since: Millis) -> bool {
        let (length, ended_at) = self.last_outage;
        since < ended_at + length / 2.0
    }

    fn reopen(&mut self, waiting: usize, now: Millis) {
        let Some(outage) = self.outage.take() else { return };
        let length = now - outage.since;
        let is_relapse = self.is_relapse(outage.since);
        self.last_outage = (length, now);
        if outage.symptom == Symptom::Throttled
            || length <= SECOND
            || (is_relapse && outage.symptom == Symptom::Overloaded)
        {
            self.pace
                .iter_mut()
                .filter(|_| length >= SHORTEST_WINDOW)
                .for_each(|pace| pace.wait_out(length, now));
            return;
        }
        if !self.has_worked {
            self.pace = None;
            return;
        }
        // Unless a limit is known, the load that last worked is all there is to go by.
        let arrivals = waiting.saturating_sub(outage.waiting) as f64 / length;
        let rate = CATCH_UP * self.rate_before.max(arrivals);
        let pace = self.pace.get_or_insert_with(|| Pace::guess(rate, now));
        pace.resume((!pace.is_measured()).then_some(rate), length, now);
    }

    pub fn order(&self, in_flight: u32) -> Order {
        match &self.pace {
            _ if self.outage.is_some() => Order::BestProbe,
            _ if self.is_full(in_flight) || self.challenge.is_sending() => Order::FewestAttempts,
            Some(pace) if !pace.is_proved() && !pace.is_calm() => Order::FewestAttempts,
            _ => Order::Oldest,
        }
    }

    pub fn outage(&self, in_flight: u32) -> Option<Symptom> {
        // A server whose slots are all at work is busy, not down.

        self.outage.filter(|_| !self.is_full(in_flight)).map(|outage| outage.symptom)
    }

    fn is_full(&self, in_flight: u32) -> bool {
        self.slots.as_ref().is_some_and(|slots| in_flight >= slots.limit)
    }

    pub fn is_limiting(&self) -> bool {
        self.pace.is_some() || self.slots.is_some() || self.outage.is_some()
    }

    pub fn delay(&self, tally: &Tally, ask: &Ask, size: f64) -> Option<Delay> {
        let is_last = ask.attempt == Attempt::Last;
        let outage = self.outage.map(|outage| {
            // A probe that cannot connect spends no attempt, or else there is no server to spare.
            let is_dear = is_last && outage.symptom != Symptom::Unreachable;
            let is_throttled = outage.symptom == Symptom::Throttled;
            let reason = if is_throttled { Reason::Pacing } else { Reason::Outage };
            Delay { until: ask.if_first(outage.ready_at(is_dear)), reason, limit: None }
        });
        let is_challenge = !is_last && self.challenge.admits(ask.now);
        let slots = self.slots.as_ref().filter(|slots| !is_challenge || slots.is_well_tried()).map(
            |slots| {
                // After some quiet a rate limit has room, so a trial that fails has met a limit on slots.
                let quiet_at = tally.sent_at + 1.5 * SECOND / tally.recent.max(1.0);
                let until = slots.ready_at(
                    ask.in_flight.saturating_add(ask.count),
                    if is_last { f64::INFINITY } else { quiet_at },
                );
                Delay::pacing(until, Limit::in_flight(slots.limit.into(), "learnt"))
            },
        );
        let pace = self.pace.as_ref().filter(|_| !is_challenge).map(|pace| {
            // The quiet before a retry is what makes room for it.
            let room = match ask.attempt {
                Attempt::First => 1.0,
                Attempt::Retry => size.max(1.0),
                Attempt::Last => size.max(1.0) * (2.0 - 2.0 * self.noise.share()).max(1.0),
            };
            let until = ask.if_first(pace.ready_at(room));
            Delay::pacing(until, Limit::requests(pace.per_second(), "learnt"))
        });
        ask.longest([outage, slots, pace])
    }

    pub fn commit(&mut self, stamp: &mut Stamp, ask: &Ask, size: f64) {
        if self.challenge.commit(size, ask.now) {
            stamp.is_challenge = true;
            return;
        }
        let (delay, is_full) = (self.time_to_fail(), self.is_full(ask.in_flight + 1));
        if let Some(slots) = &mut self.slots {
            stamp.is_trial = slots.commit(ask.in_flight + 1, ask.now);
        }
        self.suspect.count_attempt(ask.in_flight);
        if let Some(outage) = &mut self.outage {
            outage.commit(ask.now);
        }
        if let Some(pace) = &mut self.pace {
            stamp.rate = (pace.per_second() / SECOND).min(4.0 * stamp.rate);
            stamp.is_proved =
                pace.is_proved() && size <= 1.1 && !stamp.is_trial && self.outage.is_none();
            if self.outage.is_none() {
                pace.excuse(ask.now);
            }
            pace.commit(delay, self.noise.share(), !is_full, ask.now);
        }
        if stamp.is_proved {
            self.noise.count_attempt();
        }
    }

    pub fn succeed(&mut self, stamp: &Stamp, took: Millis, waiting: usize, now: Millis) {
        if self.run.is_ended_by(stamp.number) {
            self.reopen(waiting, now);
        }
        // At a server that queues, more calls only wait longer. They must stay well short of failing.
        let is_slow = self.is_queueing && took > self.time_to_fail() / 2.0;
        if let Some(slots) = &mut self.slots {
            slots.count_reply(now);
            if is_slow {
                slots.fail(slots.limit, now);
            } else if stamp.is_trial && slots.trial_began().is_some_and(|began| now - took >= began)
            {
                slots.pass(0, now);
            }
        }
    }

    pub fn fail(
        &mut self,
        tally: &mut Tally,
        stamp: &Stamp,
        failure: &Failure,
        waiting: usize,
        now: Millis,
    ) {
        let took = now - failure.sent_at;
        if tally.failures == 0 {
            self.times_to_fail.fill(took);
        }
        self.times_to_fail.rotate_right(1);
        self.times_to_fail[0] = took;
        self.failed_at = now;

        // A negative gap takes back an attempt that was counted as accepted.
        let accepted = (stamp.number as f64 - self.run.latest as f64 - 1.0).max(-1.0);
        let run = self.run.add(stamp.number);
        if stamp.is_challenge {
            return self.challenge.refuse(stamp.size);
        }
        if run == 1 && accepted >= 0.0 {
            self.run_sources = Sources::default();
            (self.rate_before, self.has_worked) = (stamp.rate, stamp.number > tally.failures + 1);
        }
        if self.noise.is_quiet_after(accepted) {
            self.sources = Sources::default();
        }
        self.run_sources.add(failure.source);
        self.sources.add(failure.source);

        let is_load = !matches!(failure.symptom, Symptom::Failed | Symptom::Unreachable);
        if is_load && !failure.is_explained {
            // That a large request was refused does not show that a small one would be.
            if self.count_slots(tally, stamp, failure, accepted, now) {
                return;
            }
            if accepted > 0.0 {
                self.noise.count_gap(accepted);
            }
            // That a large request was refused does not show that a small one would be.
            if accepted > 0.0 && stamp.size <= 1.1 {
                self.doubt(failure, accepted, waiting, now);
            }
            self.slow_down(tally, stamp, failure, accepted, waiting, now);
            if stamp.is_proved {
                self.noise.count_refusal(run == 1 && accepted > 0.0);
            }
            if run == challenge::CALLS.max(self.noise.improbable_run()) {
                self.challenge.uphold();
                self.pace.iter_mut().for_each(Pace::confirm);
                self.noise.discard_prior();
            }
        }
        let least = if is_load { REFUSALS_IN_A_ROW } else { ERRORS_IN_A_ROW };
        let is_down =
            run >= least.max(self.noise.improbable_run()) && self.run_sources.are_several();
        match &mut self.outage {
            Some(outage) => outage.symptom = failure.symptom,
            None if is_down || failure.is_conclusive => {
                let gap = self
                    .pace
                    .as_ref()
                    .map_or(FIRST_PROBE, |pace| (2.0 * pace.interval()).max(100.0));
                let gap =
                    if self.is_relapse(now) { gap.max(self.last_outage.0 / 12.0) } else { gap };
                self.outage = Some(Outage::new(failure.symptom, gap, waiting, now));
            }
            None => {}
        }
    }

    /// Challenges the limit, if refusals keep coming in spite of it.
    fn doubt(&mut self, failure: &Failure, accepted: f64, waiting: usize, now: Millis) {
        let is_due = self.challenge.doubt(accepted)
            && self.outage.is_none()
            && waiting >= FEWEST_CHALLENGERS;
        // A hint would hold the calls back, and a slow refusal gives the limit time to refill.
        let Some(pace) = self.pace.as_ref().filter(|_| is_due && failure.hint.is_none()) else {
            return;
        };
        let refills_at = failure.sent_at + pace.interval();
        if now < refills_at {
            self.challenge.begin(refills_at, now);
        }
    }

    /// Looks for a limit on calls in flight. Returns whether a known one accounts for the refusal.
    fn count_slots(
        &mut self,
        tally: &mut Tally,
        stamp: &Stamp,
        failure: &Failure,
        accepted: f64,
        now: Millis,
    ) -> bool {
        // Those that have failed since it was sent were taking up no slot.
        let failed_since = u32::try_from(tally.failures - stamp.failures).unwrap_or(u32::MAX);
        let others = stamp.in_flight.saturating_sub(failed_since);
        self.slots.iter_mut().for_each(|slots| slots.improbable_run = self.noise.improbable_run());
        let is_timeout = failure.symptom == Symptom::TimedOut;
        let limit = if is_timeout { others.div_ceil(2) } else { others };
        if let Some(slots) = self
            .slots
            .as_mut()
            .filter(|slots| stamp.is_trial && others > 0 && others + 1 >= slots.limit)
        {
            slots.refuse_trial(limit, now);
            return true;
        }
        // That a probe was refused says nothing about slots.
        if self.outage.is_some_and(|outage| outage.since < failure.sent_at) {
            return false;
        }
        if others > 0 && self.slots.as_mut().is_some_and(|slots| slots.yield_last(others, now)) {
            return true;
        }
        if stamp.is_peak && others > 0 {
            tally.peak = tally.peak.min(others);
            let refusals = self.suspect.count_refusal(others, accepted as u32);
            let is_new = self.slots.as_ref().is_none_or(|slots| {
                limit + 1 < slots.limit
                    || (limit < slots.limit && accepted <= 0.0 && self.noise.share() < 0.2)
            });
            // Every level is under suspicion in turn, so noise must be ruled out twice over.
            let is_certain = refusals
                >= (2 * self.noise.improbable_run()).saturating_sub(4).max(REFUSALS_IN_A_ROW);
            if is_new && is_certain && (self.pace.is_some() || self.sources.are_several()) {
                self.slots = Some(Slots::new(limit, RAREST_TRIAL, now));
                self.is_queueing = is_timeout;
            }
        }
        false
    }

    fn slow_down(
        &mut self,
        tally: &mut Tally,
        stamp: &Stamp,
        failure: &Failure,
        accepted: f64,
        waiting: usize,
        now: Millis,
    ) {
        let mark =
            Mark { at: failure.sent_at, accepted: stamp.number as f64 - tally.failures as f64 };
        let noise = self.noise.share();
        if let Some(pace) = self.pace.as_mut().filter(|_| stamp.number <= self.cut_after) {
            pace.refine(mark, noise);
            return;
        }
        let is_exceeded = self.noise.is_exceeded(accepted)
            || self.outage.is_some()
            || (self.noise.is_stale()
                && waiting >= challenge::CALLS as usize
                && self.pace.is_some());
        let is_certain = failure.hint.is_some() || self.challenge.is_upheld();
        // A trickle could not put a limit to the test, and would be slow to recover from a false one.
        let is_trickle = !is_certain
            && self.outage.is_none()
            && tally.recent < TRICKLE
            && waiting < FEWEST_CHALLENGERS;
        if !is_exceeded || is_trickle || (self.pace.is_none() && !self.sources.are_several()) {
            return;
        }
        let pace = self.pace.get_or_insert_with(|| Pace::guess(self.rate_before, now));

        pace.cut(mark, stamp.rate, noise, is_certain);
        pace.pause(tally.sent_at);
        if let Some(hint) = failure.hint {
            pace.wait_out(hint, now + hint);
        }
        self.challenge.note_rate(pace.measured_rate());
        self.noise.reset_excess();
        (self.cut_after, tally.peak) = (tally.sent, 0);
    }

    pub fn forget_at(&self) -> Millis {
        let parts = [
            self.pace.as_ref().map(Pace::forget_at),
            self.slots.as_ref().map(Slots::forget_at),
            self.outage.as_ref().map(Outage::forget_at),
        ];
        parts.into_iter().flatten().fold(self.failed_at + MEMORY, f64::max)
    }
}
