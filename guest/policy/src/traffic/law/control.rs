//! The limits that a scope has found, as a gate. [`super::feedback`] is what sets them.

use super::challenge::Challenge;
use super::history::History;
use super::noise::Noise;
use super::outage::Outage;
use super::pace::Pace;
use super::run::Sources;
use super::slots::{Slots, Suspect};
use super::{Stamp, Symptom, Tally};
use crate::traffic::Limit;
use crate::traffic::gate::{Ask, Attempt, Delay};
use crate::traffic::waiting::Order;
use crate::{Millis, Reason, SECOND};

#[derive(Default)]
pub struct Control {
    pub pace: Option<Pace>,
    pub slots: Option<Slots>,
    pub outage: Option<Outage>,

    pub history: History,
    pub noise: Noise,
    pub challenge: Challenge,
    pub suspect: Suspect,
    /// Who has been refused in the current cluster of refusals.
    pub sources: Sources,
    /// The number of the last attempt that was sent before the pace was last cut.
    pub cut_after: u64,
    /// How long the last outage was, and when it ended.
    pub last_outage: (Millis, Millis),
    /// Whether the slots were found from timeouts.
    pub is_queueing: bool,
}

impl Control {
    /// When the latest probe, trial and challenge will have lasted too long to fail.
    fn verdicts_at(&self, tally: &Tally) -> [Millis; 3] {
        let is_probing = self.outage.is_some() && self.history.run.is_ended_by(tally.sent);
        let sent = [
            is_probing.then_some(tally.sent_at),
            self.slots.as_ref().and_then(Slots::trial_began),
            self.challenge.sent_at(),
        ];
        sent.map(|at| at.map_or(f64::INFINITY, |at| at + self.history.patience()))
    }

    pub fn next_change(&self, tally: &Tally) -> Millis {
        self.verdicts_at(tally).into_iter().fold(f64::INFINITY, f64::min)
    }

    pub fn advance(&mut self, tally: &Tally, in_flight: u32, waiting: usize, now: Millis) {
        if waiting == 0 {
            self.outage.take_if(|outage| outage.forget_at().max(self.history.forget_at()) <= now);
        }
        let [probe, trial, challenge] = self.verdicts_at(tally).map(|at| at <= now);
        if probe {
            self.reopen(waiting, now);
        }
        if challenge {
            self.judge_challenge();
        }
        if let Some(slots) = self.slots.as_mut().filter(|_| trial) {
            slots.pass(in_flight, now);
        }
        self.slots.take_if(|slots| slots.is_refuted() && !self.is_queueing);
        if self.outage.is_none() && waiting == 0 {
            self.pace.take_if(|pace| pace.forget_at() <= now);
            self.slots.take_if(|slots| slots.forget_at() <= now && in_flight < slots.limit);
        }
    }

    pub fn order(&self, in_flight: u32) -> Order {
        let is_bold = self.pace.as_ref().is_some_and(|pace| !pace.is_proved() && !pace.is_calm());
        let is_risky = is_bold || self.history.is_failing;
        if self.outage.is_some() {
            Order::BestProbe
        } else if is_risky || self.is_full(in_flight) || self.challenge.is_sending() {
            Order::FewestAttempts
        } else {
            Order::Oldest
        }
    }

    pub fn is_full(&self, in_flight: u32) -> bool {
        self.slots.as_ref().is_some_and(|slots| in_flight >= slots.limit)
    }

    pub fn is_limiting(&self) -> bool {
        self.pace.is_some() || self.slots.is_some() || self.outage.is_some()
    }

    /// `size` is the request's, in usual requests.
    pub fn delay(&self, tally: &Tally, ask: &Ask, size: f64) -> Option<Delay> {
        let is_last = ask.attempt == Attempt::Last;
        let is_challenge = !is_last && self.challenge.admits(ask.now);
        let outage = self.outage.map(|outage| {
            // A probe that cannot connect spends no attempt, or else there is no server to spare.
            let is_dear = is_last && outage.symptom != Symptom::Unreachable;
            let is_throttled = outage.symptom == Symptom::Throttled;
            let reason = if is_throttled { Reason::Pacing } else { Reason::Outage };
            Delay { until: ask.if_first(outage.ready_at(is_dear)), reason, limit: None }
        });
        let slots = self.slots.as_ref().filter(|slots| !is_challenge || slots.is_well_tried());
        let slots = slots.map(|slots| {
            // After some quiet a rate limit has room, so a trial that fails has met a limit on slots.
            // Replies that come evenly never leave that quiet, so it is waited for only so long.
            let quiet = 1.5 * SECOND / tally.recent.max(1.0);
            let quiet_at = tally.sent_at.min(slots.trial_at + quiet) + quiet;
            let trial_at = if is_last { f64::INFINITY } else { quiet_at };
            let until = slots.ready_at(ask.in_flight.saturating_add(ask.count), trial_at);
            Delay::pacing(until, Limit::in_flight(slots.limit.into(), "learnt"))
        });
        let pace = self.pace.as_ref().filter(|_| !is_challenge).map(|pace| {
            // The quiet before a retry is what makes room for it.
            let room = match ask.attempt {
                Attempt::First => 1.0,
                Attempt::Retry => size.max(1.0),
                Attempt::Last => size.max(1.0) * (2.0 - 2.0 * self.noise.share()).max(1.0),
            };
            Delay::pacing(
                ask.if_first(pace.ready_at(room)),
                Limit::requests(pace.per_second(), "learnt"),
            )
        });
        ask.longest([outage, slots, pace])
    }

    pub fn commit(&mut self, stamp: &mut Stamp, ask: &Ask) {
        let (in_flight, now) = (ask.in_flight + 1, ask.now);
        stamp.is_challenge = self.challenge.commit(stamp.size, now);
        if stamp.is_challenge {
            return;
        }
        let has_slot = !self.is_full(in_flight);
        stamp.is_trial = self.slots.as_mut().is_some_and(|slots| slots.commit(in_flight, now));
        self.suspect.count_attempt(ask.in_flight);
        self.outage.iter_mut().for_each(|outage| outage.commit(now));
        let Some(pace) = &mut self.pace else { return };
        // A pace that is far from being used says little about how fast attempts are going.
        stamp.rate = (pace.per_second() / SECOND).min(4.0 * stamp.rate);
        if self.outage.is_none() {
            stamp.is_proved = pace.is_proved() && !stamp.is_large() && !stamp.is_trial;
            pace.excuse(now);
        }
        pace.commit(self.history.time_to_fail(), self.noise.share(), has_slot, now);
        if stamp.is_proved {
            self.noise.count_attempt();
        }
    }

    pub fn forget_at(&self) -> Millis {
        let parts = [
            self.pace.as_ref().map(Pace::forget_at),
            self.slots.as_ref().map(Slots::forget_at),
            self.outage.as_ref().map(Outage::forget_at),
        ];
        parts.into_iter().flatten().fold(self.history.forget_at(), f64::max)
    }
}
