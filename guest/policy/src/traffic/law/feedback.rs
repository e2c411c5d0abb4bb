//! What a scope concludes from each reply.
//!
//! A refusal is put down to the slots if they can account for it, and otherwise to the rate
//! if noise cannot. Failures of any kind that keep coming are an outage.

use super::challenge;
use super::control::Control;
use super::history::Position;
use super::outage::Outage;
use super::pace::{Mark, Pace, SHORTEST_WINDOW};
use super::run::Sources;
use super::slots::Slots;
use super::{Failure, Stamp, Symptom, Tally};
use crate::{Millis, SECOND};

/// This many refusals in a row, or this many errors, mean that the server takes nothing.
const REFUSALS_IN_A_ROW: u32 = 3;
const ERRORS_IN_A_ROW: u32 = 5;
/// Refusals with fewer calls than this between them are close together.
const CLOSE: f64 = 4.0;
const FIRST_PROBE: Millis = 250.0;
const RAREST_TRIAL: Millis = 30.0 * SECOND;
/// Fewer calls than this in a second are a trickle, and fewer waiting can make no challenge.
const TRICKLE: f64 = 3.0;
const FEWEST_CHALLENGERS: usize = 3;
/// After an outage, calls go this much faster than they came, to clear the backlog.
const CATCH_UP: f64 = 2.0;

/// A failure, with all that is known about it.
struct Report<'a> {
    stamp: &'a Stamp,
    failure: &'a Failure,
    position: Position,
    waiting: usize,
    now: Millis,
}

impl Control {
    pub fn succeed(&mut self, stamp: &Stamp, sent_at: Millis, waiting: usize, now: Millis) {
        if self.history.run.is_ended_by(stamp.number) {
            self.history.is_failing = false;
            self.reopen(waiting, now);
        }
        let Some(slots) = &mut self.slots else { return };
        slots.count_reply(now);
        // At a server that queues, more calls only wait longer. They must stay well short of failing.
        if self.is_queueing && now - sent_at > self.history.time_to_fail() / 2.0 {
            slots.fail(slots.limit, now);
        } else if stamp.is_trial && slots.trial_began().is_some_and(|began| sent_at >= began) {
            slots.pass(0, now);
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
        let position = self.history.add(stamp, failure, tally.failures, now);
        if stamp.is_challenge {
            return self.challenge.refuse(stamp.size);
        }
        if self.noise.is_quiet_after(position.accepted) {
            self.sources = Sources::default();
        }
        self.sources.add(failure.source);

        let report = Report { stamp, failure, position, waiting, now };
        // Headers that account for a refusal may still be wrong about how to avoid the next.
        let is_left_to_headers =
            failure.is_explained && position.accepted >= CLOSE && self.pace.is_none();
        if failure.symptom.may_be_load() && !is_left_to_headers {
            if self.count_slots(tally, &report) {
                return;
            }
            self.doubt_limit(&report);
            self.slow_down(tally, &report);
            self.count_noise(&report);
        }
        self.count_run(&report);
    }

    /// Looks for a limit on calls in flight. Returns whether a known one accounts for the refusal.
    fn count_slots(&mut self, tally: &mut Tally, report: &Report) -> bool {
        let Report { stamp, failure, position, now, .. } = *report;
        // Those that have failed since it was sent were taking up no slot.
        let failed_since = u32::try_from(tally.failures - stamp.failures).unwrap_or(u32::MAX);
        let others = stamp.in_flight.saturating_sub(failed_since);
        if others == 0 {
            return false;
        }
        // What a queue cannot finish in time is more than it should be given.
        let is_timeout = failure.symptom == Symptom::TimedOut;
        let limit = if is_timeout { others.div_ceil(2) } else { others };
        let is_probe = self.outage.is_some_and(|outage| outage.since < failure.sent_at);
        let improbable_run = self.noise.improbable_run();
        if let Some(slots) = &mut self.slots {
            slots.improbable_run = improbable_run;
            if stamp.is_trial && others + 1 >= slots.limit {
                slots.refuse_trial(limit, now);
                failure.hint.into_iter().for_each(|hint| slots.postpone(hint, now));
                return true;
            }
            if !is_probe && slots.yield_last(others, now) {
                return true;
            }
        }
        if is_probe || !stamp.is_peak {
            return false;
        }
        tally.peak = tally.peak.min(others);
        let refusals = self.suspect.count_refusal(others, position.accepted as u32);
        // Every level is under suspicion in turn, so noise must be ruled out twice over.
        let is_certain = refusals >= (2 * improbable_run).saturating_sub(4).max(REFUSALS_IN_A_ROW);
        // Where half of all calls fail, short runs at any one level are common.
        let is_drowned = self.noise.is_loud() && refusals < 10;
        let margin = u32::from(position.accepted > 0.0 || self.noise.is_loud());
        let is_lower = self.slots.as_ref().is_none_or(|slots| limit + margin < slots.limit);
        if is_certain
            && is_lower
            && !is_drowned
            && (self.pace.is_some() || self.sources.are_several())
        {
            (self.slots, self.is_queueing) =
                (Some(Slots::new(limit, RAREST_TRIAL, now)), is_timeout);
        }
        false
    }

    /// Challenges the rate limit, if refusals keep coming in spite of the pace.
    fn doubt_limit(&mut self, report: &Report) {
        let Report { stamp, failure, position, waiting, now } = *report;
        if position.accepted <= 0.0 {
            return;
        }
        self.noise.count_gap(position.accepted);
        // That a large request was refused does not show that a small one would be.
        let is_due = !stamp.is_large() && self.challenge.doubt(position.accepted);
        // A hint would hold the calls back, and a slow refusal gives the limit time to refill.
        let can_send =
            self.outage.is_none() && waiting >= FEWEST_CHALLENGERS && failure.hint.is_none();
        let Some(interval) = self.pace.as_ref().map(Pace::interval).filter(|_| is_due && can_send)
        else {
            return;
        };
        if now < failure.sent_at + interval {
            // An uneven network spreads the calls out, and the limit refills a little meanwhile.
            let refilled = (self.history.patience() / interval).floor();
            self.challenge.begin(failure.sent_at + interval, 1.5 * refilled.min(1.0), now);
        }
    }

    pub fn judge_challenge(&mut self) {
        // Noise beside a limit that has been upheld calls for less than noise in place of one.
        let is_limited = self.challenge.is_upheld();
        if let Some((refusals, attempts)) = self.challenge.judge() {
            self.noise.count_many(refusals, attempts, is_limited);
            self.pace.iter_mut().for_each(if is_limited { Pace::embolden } else { Pace::search });
            self.slots.take_if(|slots| !slots.is_well_tried());
        }
    }

    /// Cuts the pace to what got through, if refusals exceed the noise.
    fn slow_down(&mut self, tally: &mut Tally, report: &Report) {
        let Report { stamp, failure, position, waiting, now } = *report;
        let accepted = stamp.number as f64 - tally.failures as f64;
        let (mark, noise) = (Mark { at: failure.sent_at, accepted }, self.noise.share());
        if let Some(pace) = self.pace.as_mut().filter(|_| stamp.number <= self.cut_after) {
            return pace.refine(mark, noise);
        }
        // A limit with no depth is sure to refuse the next call too.
        let is_past =
            self.outage.is_some() || self.pace.as_ref().is_some_and(|pace| pace.is_shallow);
        let is_exceeded = self.noise.is_exceeded(position.accepted) || is_past;
        // The calls after a cut are what measure the noise, and with a backlog they cost little.
        let is_stale =
            self.noise.is_stale() && waiting >= challenge::CALLS as usize && self.pace.is_some();
        let is_certain = failure.hint.is_some() || self.challenge.is_upheld();
        // A trickle could not put a limit to the test, and would be slow to recover from a false one.
        let is_trickle =
            tally.recent < TRICKLE && waiting < FEWEST_CHALLENGERS && self.outage.is_none();
        let is_shared = self.pace.is_some() || self.sources.are_several();
        if !((is_exceeded || is_stale) && (is_certain || !is_trickle) && is_shared) {
            return;
        }
        let pace = self.pace.get_or_insert_with(|| Pace::guess(self.history.rate_before, now));
        pace.cut(mark, stamp.rate, noise, is_certain);
        if let Some(rate) = failure.stated_rate.filter(|_| is_certain) {
            pace.keep_to(rate);
        }
        pace.pause(tally.sent_at, position.run > 1);
        if let Some(hint) = failure.hint {
            pace.wait_out(hint, now + hint);
        }
        self.challenge.note_rate(pace.measured_rate());
        self.noise.reset_excess();
        (self.cut_after, tally.peak) = (tally.sent, 0);
    }

    fn count_noise(&mut self, report: &Report) {
        let Position { accepted, run } = report.position;
        if report.stamp.is_proved {
            self.noise.count_refusal(run == 1 && accepted > 0.0);
        }
        // So long a run is as good as a challenge.
        let improbable_run = self.noise.improbable_run() * if self.noise.is_loud() { 2 } else { 1 };
        let long = challenge::CALLS.max(improbable_run);
        // Replies that overtake one another make a run grow by several at once.
        if run == long || (run > long && !self.challenge.is_upheld()) {
            self.challenge.uphold();
            self.pace.iter_mut().for_each(Pace::confirm);
            self.noise.discard_prior();
        }
    }

    /// Begins an outage, if the run of failures is too long for bad luck or for one bad call.
    fn count_run(&mut self, report: &Report) {
        let Report { failure, position, waiting, now, .. } = *report;
        if let Some(outage) = &mut self.outage {
            outage.symptom = failure.symptom;
            return;
        }
        let least = if failure.symptom.may_be_load() { REFUSALS_IN_A_ROW } else { ERRORS_IN_A_ROW };
        let is_long = position.run >= least.max(self.noise.improbable_run());
        if failure.is_conclusive || (is_long && self.history.run_sources.are_several()) {
            let gap =
                self.pace.as_ref().map_or(FIRST_PROBE, |pace| (2.0 * pace.interval()).max(100.0));
            let gap = gap.max(if self.is_relapse(now) { self.last_outage.0 / 12.0 } else { 0.0 });
            self.outage = Some(Outage::new(failure.symptom, gap, waiting, now));
        }
    }

    /// Whether an outage comes so soon after the last that it is a limit, opening and shutting.
    fn is_relapse(&self, since: Millis) -> bool {
        let (length, ended_at) = self.last_outage;
        since < ended_at + length / 2.0
    }

    /// Ends an outage, if there is one.
    pub fn reopen(&mut self, waiting: usize, now: Millis) {
        let Some(outage) = self.outage.take() else { return };
        let length = now - outage.since;
        let was_limit = match outage.symptom {
            Symptom::Overloaded => self.is_relapse(outage.since),
            symptom => symptom == Symptom::Throttled,
        };
        (self.last_outage, self.history.is_failing) = ((length, now), false);
        if was_limit || length <= SECOND {
            if let Some(pace) = self.pace.as_mut().filter(|_| length >= SHORTEST_WINDOW) {
                pace.wait_out(length, now);
            }
        } else if self.history.has_worked {
            // Unless a limit is known, the load that last worked is all there is to go by.
            let arrivals = waiting.saturating_sub(outage.waiting) as f64 / length;
            let rate = CATCH_UP * self.history.rate_before.max(arrivals);
            let pace = self.pace.get_or_insert_with(|| Pace::guess(rate, now));
            pace.resume((!pace.is_measured()).then_some(rate), length, now);
        } else {
            self.pace = None;
        }
    }
}
