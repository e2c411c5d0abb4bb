//! The control law: what a server takes, found from its replies alone.
//!
//! A scope that has never failed only counts its attempts. Once refusals exceed the
//! server's [`noise`], it keeps to what got through: a rate ([`pace`]), a number of
//! calls at once ([`slots`]), or nothing but probes ([`outage`]). Each of these
//! then tests for more room, with the calls that can best afford a refusal. If refusals go on
//! in spite of the pace, a [`challenge`] shows whether there is a limit at all.

mod challenge;
mod control;
mod feedback;
mod history;
mod noise;
mod outage;
mod pace;
mod run;
mod slots;

pub use run::Run;
pub use slots::Slots;

use self::control::Control;
use super::gate::{Ask, Delay};
use super::waiting::Order;
use crate::{Millis, SECOND};

/// How an attempt failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    Throttled,
    /// The server turned it away as too busy.
    Overloaded,
    /// The server or its gateway ran out of time, as one that queues does.
    TimedOut,
    /// It failed in a way that says nothing about load.
    Failed,
    Unreachable,
}

impl Symptom {
    fn may_be_load(self) -> bool {
        !matches!(self, Self::Failed | Self::Unreachable)
    }
}

/// What a scope knew when an attempt was sent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stamp {
    /// The attempt's place in the order of sending, from 1.
    pub number: u64,
    /// How many others were in flight, and how many had failed before.
    in_flight: u32,
    failures: u64,
    /// The rate at which attempts were going, in calls a millisecond.
    rate: f64,
    /// Whether as many were in flight as at any attempt since the last cut.
    is_peak: bool,
    /// Whether it stayed within what had been proved, or else went above the slots.
    is_proved: bool,
    is_trial: bool,
    is_challenge: bool,
    /// Its size in usual requests.
    size: f64,
}

impl Stamp {
    /// Whether a limit on tokens might have refused it where it would take a usual request.
    fn is_large(&self) -> bool {
        self.size > 1.1
    }

    pub fn went_alone(&self) -> bool {
        self.in_flight == 0
    }
}

/// A failed attempt.
#[derive(Clone, Copy)]
pub struct Failure {
    pub symptom: Symptom,
    pub sent_at: Millis,
    /// The call, resource or credential. One that fails again and again says nothing of the rest.
    pub source: u64,
    pub hint: Option<Millis>,
    /// Whether a limit that the headers describe accounts for it.
    pub is_explained: bool,
    /// The calls a millisecond that they allow.
    pub stated_rate: Option<f64>,
    /// Whether it proves an outage by itself.
    pub is_conclusive: bool,
}

/// What every scope counts, healthy or not.
#[derive(Default)]
struct Tally {
    sent: u64,
    sent_at: Millis,
    failures: u64,
    /// Attempts, fading over a second.
    recent: f64,
    /// The most in flight since the last cut.
    peak: u32,
    /// The size of recent requests.
    usual_size: f64,
}

#[derive(Default)]
pub struct Limiter {
    tally: Tally,
    control: Option<Box<Control>>,
}

impl Limiter {
    /// Draws the conclusions that time alone brings.
    pub fn advance(&mut self, in_flight: u32, waiting: usize, now: Millis) {
        if let Some(control) = &mut self.control {
            control.advance(&self.tally, in_flight, waiting, now);
        }
        self.control.take_if(|control| !control.is_limiting() && control.forget_at() <= now);
    }

    /// When `advance` will next have something to conclude.
    pub fn next_change(&self) -> Millis {
        self.control.as_ref().map_or(f64::INFINITY, |control| control.next_change(&self.tally))
    }

    pub fn delay(&self, ask: &Ask) -> Option<Delay> {
        self.control.as_ref()?.delay(&self.tally, ask, self.size_of(ask))
    }

    pub fn commit(&mut self, ask: &Ask) -> Stamp {
        let (size, tally) = (self.size_of(ask), &mut self.tally);
        if tally.recent > 0.0 {
            tally.recent *= ((tally.sent_at - ask.now) / SECOND).exp();
        }
        (tally.sent, tally.sent_at, tally.recent) = (tally.sent + 1, ask.now, tally.recent + 1.0);
        tally.usual_size += (ask.tokens() - tally.usual_size) / tally.sent.min(32) as f64;
        let mut stamp = Stamp {
            number: tally.sent,
            in_flight: ask.in_flight,
            failures: tally.failures,
            rate: tally.recent / SECOND,
            is_peak: ask.in_flight + 1 >= tally.peak,
            is_proved: false,
            is_trial: false,
            is_challenge: false,
            size,
        };
        tally.peak = tally.peak.max(ask.in_flight + 1);
        if let Some(control) = &mut self.control {
            control.commit(&mut stamp, ask);
        }
        stamp
    }

    /// A request's size in usual requests, for limits that count tokens and do not say so.
    fn size_of(&self, ask: &Ask) -> f64 {
        let usual = self.tally.usual_size;
        if usual > 0.0 { (ask.tokens() / usual).min(10.0) } else { 1.0 }
    }

    pub fn succeed(&mut self, stamp: &Stamp, sent_at: Millis, waiting: usize, now: Millis) {
        if let Some(control) = &mut self.control {
            control.succeed(stamp, sent_at, waiting, now);
        }
    }

    pub fn fail(&mut self, stamp: &Stamp, failure: &Failure, waiting: usize, now: Millis) {
        self.control.get_or_insert_default().fail(&mut self.tally, stamp, failure, waiting, now);
        self.tally.failures += 1;
    }

    /// Which of the waiting calls should go next.
    pub fn order(&self, in_flight: u32) -> Order {
        self.control.as_ref().map_or(Order::Oldest, |control| control.order(in_flight))
    }

    /// Why the scope takes nothing, if it does not.
    pub fn outage(&self, in_flight: u32) -> Option<Symptom> {
        // A server whose slots are all at work is busy, not down.
        let control = self.control.as_ref().filter(|control| !control.is_full(in_flight))?;
        Some(control.outage?.symptom)
    }

    /// Whether it has found a limit, and is keeping to it.
    pub fn is_limiting(&self) -> bool {
        self.control.as_ref().is_some_and(|control| control.is_limiting())
    }

    pub fn has_failed(&self) -> bool {
        self.control.is_some()
    }

    /// Forgets its failures, which have turned out to be about a wider scope.
    pub fn acquit(&mut self) {
        self.control = None;
    }

    pub fn slots(&self) -> Option<u32> {
        self.control.as_ref()?.slots.as_ref().map(|slots| slots.limit)
    }

    /// How many attempts have gone in about the last second.
    pub fn per_second(&self, now: Millis) -> f64 {
        self.tally.recent * ((self.tally.sent_at - now) / SECOND).exp()
    }

    pub fn sent(&self) -> u64 {
        self.tally.sent
    }

    pub fn forget_at(&self) -> Millis {
        self.control.as_ref().map_or(0.0, |control| control.forget_at())
    }
}
