//! The gates that a call must pass.
//!
//! Each has a pure estimate of when a call may go, and a `commit` that charges one that does.
//! [`Scope::delay`](super::scope::Scope::delay) is the list of them.

mod ceiling;
mod published;
mod quota;
mod ramp;
mod rest;
mod shortage;
mod window;

pub use ceiling::{Ceiling, Claim};
pub use published::{GroupLimit, ResourceLimit};
pub use quota::{Quota, Sample};
pub use ramp::{Ramp, Slope};
pub use rest::{Offences, Strikes};
pub use shortage::Shortage;

use super::{Demand, Limit};
use crate::settings::Retry;
use crate::{Millis, Reason};

/// How well a call can afford to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Attempt {
    First,
    Retry,
    Last,
}

/// The question that is put to each gate of a scope.
#[derive(Clone, Copy)]
pub struct Ask<'a> {
    pub demand: &'a Demand,
    pub settings: &'a Retry,
    pub attempt: Attempt,
    pub is_bulk: bool,
    /// How many calls there must be room for: this one, and those that it would overtake.
    pub count: u32,
    /// How many of the scope's calls are in flight.
    pub in_flight: u32,
    /// Whether the scope has other calls at all.
    pub is_crowded: bool,
    pub now: Millis,
}

impl<'a> Ask<'a> {
    /// For a new call that has nobody before it.
    pub fn new(demand: &'a Demand, settings: &'a Retry, now: Millis) -> Self {
        Self {
            demand,
            settings,
            attempt: Attempt::First,
            is_bulk: false,
            count: 1,
            in_flight: 0,
            is_crowded: false,
            now,
        }
    }

    pub fn tokens(&self) -> f64 {
        self.demand.cost.input + self.demand.cost.output
    }

    /// `time` for the first call in the queue, at a gate that lets one through at a time.
    pub fn if_first(&self, time: Millis) -> Millis {
        if self.count == 1 { time } else { f64::INFINITY }
    }

    /// The longest of the delays that have yet to pass, and the first of equals.
    pub fn longest(&self, delays: impl IntoIterator<Item = Option<Delay>>) -> Option<Delay> {
        let pending = delays.into_iter().flatten().filter(|delay| delay.until > self.now);
        pending.reduce(|longest, delay| if delay.until > longest.until { delay } else { longest })
    }
}

/// A gate's answer.
#[derive(Clone, Copy, Debug)]
pub struct Delay {
    /// It is infinity if only another call can make room.
    pub until: Millis,
    pub reason: Reason,
    pub limit: Option<Limit>,
}

impl Delay {
    pub fn pacing(until: Millis, limit: Limit) -> Self {
        Self { until, reason: Reason::Pacing, limit: Some(limit) }
    }
}

/// A time before which the server has asked that nothing be sent.
#[derive(Clone, Copy)]
pub struct Hold {
    pub until: Millis,
    pub reason: Reason,
}

impl Default for Hold {
    fn default() -> Self {
        Self { until: 0.0, reason: Reason::CoolDown }
    }
}

impl Hold {
    pub fn later(self, other: Self) -> Self {
        if other.until > self.until { other } else { self }
    }

    pub fn delay(self) -> Delay {
        Delay { until: self.until, reason: self.reason, limit: None }
    }
}
