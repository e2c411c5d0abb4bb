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
    /// How many calls go at once.
    opening: f64,
    doubling: Millis,
}

impl Slope {
    /// 300 calls are out in 0.4 s, yet only a few more are on their way when a first 429 returns.
    pub const COLD: Self = Self { opening: 10.0, doubling: 100.0 };
    /// For limits as small as one request, until the first reply says how small.
    pub const SINGLE: Self = Self { opening: 1.0, doubling: 250.0 };
}

#[derive(Clone, Copy, Default)]
pub struct Ramp {
    /// When counting began, or a call last had to wait.
    since: Millis,
    sent: f64,
    /// How many may go with no wait, beyond the slope's opening.
    credit: f64,
    /// When the last of those went.
    widens_from: Millis,
}

impl Ramp {
    /// When `count` more calls may have gone.
    pub fn ready_at(&self, slope: Slope, count: u32, in_flight: u32, now: Millis) -> Millis {
        let ramp = self.aged(now);
        let excess = ramp.sent + f64::from(count) - slope.opening - ramp.credit;
        // Calls that are answered as fast as they are made are no burst.
        if excess <= 0.0 || f64::from(in_flight) + f64::from(count) <= slope.opening {
            return now;
        }
        ramp.widens_from + slope.doubling * (1.0 + excess / (2.0 * slope.opening)).log2()
    }

    pub fn commit(&mut self, slope: Slope, in_flight: u32, now: Millis) {
        *self = self.aged(now);
        let is_spent = self.sent >= slope.opening + self.credit;
        if !is_spent {
            self.widens_from = now;
        } else if f64::from(in_flight) < slope.opening {
            self.credit += 1.0;
        } else {
            // Time that was spent at another gate, or with nothing to send, widens nothing.
            let unused = now - self.ready_at(slope, 1, in_flight, now) - slope.doubling / 4.0;
            if unused > 0.0 {
                self.widens_from += unused;
            } else {
                self.since = now;
            }
        }
        self.sent += 1.0;
    }

    /// After a second with no wait, counting starts again, with room for twice the load.
    fn aged(self, now: Millis) -> Self {
        let quiet = now - self.since;
        let credit = if quiet < MEMORY { 2.0 * self.sent } else { 0.0 };
        if quiet < SECOND { self } else { Self { since: now, sent: 0.0, credit, widens_from: now } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends a burst that gets no reply, and returns how long it took.
    fn burst(ramp: &mut Ramp, count: u32, start: Millis) -> Millis {
        let mut now = start;
        for in_flight in 0..count {
            now = ramp.ready_at(Slope::COLD, 1, in_flight, now).max(now);
            ramp.commit(Slope::COLD, in_flight, now);
        }
        (now - start).round()
    }

    #[test]
    fn a_cold_burst_doubles_every_tenth_of_a_second() {
        for (count, expected) in [(10, 0.0), (30, 100.0), (310, 400.0), (10_230, 900.0)] {
            assert_eq!(burst(&mut Ramp::default(), count, 5_000.0), expected, "{count} calls");
        }
    }

    #[test]
    fn a_burst_vouches_for_twice_its_size_for_a_while() {
        for (start, expected) in [(7_000.0, 0.0), (20_000.0, 346.0)] {
            let mut ramp = Ramp::default();
            burst(&mut ramp, 100, 5_000.0);
            assert_eq!(burst(&mut ramp, 210, start), expected, "at {start}");
        }
    }
}
