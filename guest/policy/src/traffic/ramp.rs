//! Opening a cold burst.
//!
//! Three hundred calls sent at once have all failed before the first reply names
//! the limit. So a burst opens gradually. It widens with time and not with replies,
//! because a model may take a minute over a success but refuses in milliseconds.

use crate::{Millis, SECOND};

/// How long a burst's size vouches for the next one.
const MEMORY: Millis = 10.0 * SECOND;

#[derive(Clone, Copy)]
pub struct Slope {
    pub opening: f64,
    pub doubling: Millis,
    pub ends_at_reply: bool,
}

impl Slope {
    pub const COLD: Self = Self { opening: 10.0, doubling: 100.0, ends_at_reply: false };
}

#[derive(Default)]
pub struct Ramp {
    /// When counting began, or a call last had to wait.
    since: Millis,
    sent: f64,
    /// How many may go with no wait, beyond the slope's opening.
    credit: f64,
    /// When the opening ran out.
    widening_from: Option<Millis>,
    replied: bool,
}

impl Ramp {
    /// When `count` more calls may have gone.
    pub fn ready_at(&mut self, slope: Slope, now: Millis, count: f64, in_flight: f64) -> Millis {
        // Calls that are answered as fast as they are made are no burst.
        if in_flight + count <= slope.opening || (slope.ends_at_reply && self.replied) {
            return now;
        }
        self.age(now);
        let excess = self.sent + count - slope.opening - self.credit;
        if excess <= 0.0 {
            return now;
        }
        let doublings = (1.0 + excess / (2.0 * slope.opening)).log2();
        let ready = *self.widening_from.get_or_insert(now) + slope.doubling * doublings;
        if ready > now {
            self.since = now;
        }
        ready
    }

    pub fn spend(&mut self, slope: Slope, now: Millis, in_flight: f64) {
        self.age(now);
        if in_flight < slope.opening && self.sent >= slope.opening + self.credit {
            self.credit += 1.0;
        }
        self.sent += 1.0;
    }

    pub fn hear_reply(&mut self) {
        self.replied = true;
    }

    /// After a refusal or an outage, nothing is vouched for.
    pub fn cool(&mut self) {
        *self = Self { replied: self.replied, since: self.since, ..Self::default() };
    }

    pub fn forget_at(&self) -> Millis {
        if self.sent > 0.0 { self.since + MEMORY } else { 0.0 }
    }

    /// After a second with no wait, counting starts again, with room for twice the load.
    fn age(&mut self, now: Millis) {
        let quiet = now - self.since;
        if quiet >= SECOND {
            let credit = if quiet < MEMORY { 2.0 * self.sent } else { 0.0 };
            *self = Self { since: now, credit, replied: self.replied, ..Self::default() };
        }
    }
}
