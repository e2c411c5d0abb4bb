//! A limit that refills steadily.

use super::Sample;
use crate::traffic::{Reading, Unit};
use crate::{MINUTE, Millis, SECOND};

/// Requests sent this close together may reach the server in either order.
const SIMULTANEOUS: Millis = 25.0;
/// This much refill is left in a bucket, for requests that the network bunches together.
const BUNCHING: Millis = 50.0;
/// How much of the past each new reading leaves in the estimate of what calls really cost.
const RETENTION: f64 = 0.9;

/// A token bucket.
pub struct Refilling {
    /// Units a millisecond.
    pub rate: f64,
    capacity: f64,
    /// The level at the time `at`.
    stored: f64,
    at: Millis,
    last_full_at: Millis,
    /// The reading from the latest request that has had one.
    latest: Option<Mark>,
    /// What has left the bucket, against what we reckoned that we took. They differ when
    /// token estimates are off, when the rate is overstated, and when others share the key.
    consumed: f64,
    estimated: f64,
    /// What is left in it because the estimates have proved rough.
    caution: f64,
}

#[derive(Clone, Copy)]
struct Mark {
    sent_at: Millis,
    spent: f64,
    remaining: f64,
}

/// The least that the bucket holds. The stated limit is per minute, and it can be far less.
fn capacity(reading: &Reading, rate: f64) -> f64 {
    let missing = rate * (reading.reset - reading.rounding);
    (reading.remaining + missing)
        .min(reading.limit.unwrap_or(f64::INFINITY))
        .max(reading.remaining + 1.0)
}

impl Refilling {
    pub fn full(reading: &Reading, rate: f64, now: Millis) -> Self {
        let capacity = capacity(reading, rate);
        Self {
            rate,
            capacity,
            stored: capacity,
            at: now,
            last_full_at: 0.0,
            latest: None,
            consumed: 0.0,
            estimated: 0.0,
            caution: 0.0,
        }
    }

    /// When `count` requests of this estimated `amount` fit. With `spare` they leave a margin of so many more.
    pub fn ready_at(
        &self,
        unit: Unit,
        amount: f64,
        count: f64,
        spare: Option<f64>,
        now: Millis,
    ) -> Millis {
        let price = self.price(unit, amount);
        let margin = self.rate * BUNCHING + spare.map_or(0.0, |spare| self.caution + spare * price);
        let shortfall = price * count + margin.min((self.capacity - price) / 2.0) - self.level(now);
        // Less than a microsecond's worth is rounding.
        if shortfall > self.rate / SECOND { now + shortfall / self.rate } else { now }
    }

    pub fn calls_left(&self, unit: Unit, amount: f64, now: Millis) -> f64 {
        self.level(now) / self.price(unit, amount)
    }

    pub fn spend(&mut self, unit: Unit, amount: f64, now: Millis) {
        self.advance(now);
        self.stored -= self.price(unit, amount);
    }

    pub fn give_back(&mut self, unit: Unit, amount: f64) {
        self.stored += self.price(unit, amount);
    }

    /// A request that took nothing must not make the others look cheap.
    pub fn discount(&mut self, amount: f64) {
        self.estimated = (self.estimated - amount).max(0.0);
    }

    /// Widens the margin, though never to more than a few seconds' refill.
    pub fn take_care(&mut self, unit: Unit, amount: f64) {
        let most = (self.rate * 3.0 * SECOND).min(self.capacity / 4.0);
        self.caution = (self.caution + self.price(unit, amount) / 2.0).min(most);
    }

    pub fn forget_at(&self) -> Millis {
        self.at + (self.capacity - self.stored) / self.rate + 5.0 * MINUTE
    }

    fn level(&self, now: Millis) -> f64 {
        (self.stored + self.rate * (now - self.at)).min(self.capacity)
    }

    fn advance(&mut self, now: Millis) {
        (self.stored, self.at) = (self.level(now), now);
        if self.stored >= self.capacity {
            self.last_full_at = now;
        }
    }

    /// What an estimated `amount` takes from the bucket, which is never more than it holds.
    fn price(&self, unit: Unit, amount: f64) -> f64 {
        (amount * self.scale(unit)).min(self.capacity)
    }

    /// What one estimated unit really costs.
    fn scale(&self, unit: Unit) -> f64 {
        if unit != Unit::Requests {
            return if self.estimated > 0.0 {
                (self.consumed / self.estimated).clamp(0.001, 16.0)
            } else {
                1.0
            };
        }
        // `remaining` is rounded down, so a small excess is noise.
        let found = (self.consumed + 2.0) / (self.estimated + 2.0);
        if found > 1.25 { found.min(16.0) } else { 1.0 }
    }

    pub fn correct(&mut self, reading: &Reading, rate: f64, sample: &Sample, now: Millis) {
        let unit = reading.unit;
        let mark = Mark {
            sent_at: sample.sent_at,
            spent: unit.of(&sample.spent_then),
            remaining: reading.remaining,
        };
        let newest = match self.latest {
            Some(latest) if latest.sent_at - mark.sent_at > SIMULTANEOUS => return,
            // Of requests that raced, the one that came last saw the least remaining.
            Some(latest) if latest.spent >= mark.spent && latest.sent_at >= mark.sent_at => {
                Mark { remaining: latest.remaining.min(mark.remaining), ..latest }
            }
            _ => mark,
        };
        self.advance(now);
        let is_same_limit = (rate / self.rate - 1.0).abs() < 0.05;
        let bound = capacity(reading, rate);
        self.capacity = if is_same_limit { self.capacity.max(bound) } else { bound };
        self.rate = rate;
        self.calibrate(unit, newest);

        let since = (unit.of(&sample.spent_now) - newest.spent) * self.scale(unit);
        let observed =
            (newest.remaining + rate * (now - newest.sent_at) - since).min(self.capacity);
        // Requests that find the bucket empty are refused, and leave no debt.
        let observed = observed.max(0.0);
        let trust = match self.latest.replace(newest) {
            None => 1.0,
            Some(_) if sample.alone || observed < self.stored => 1.0,
            // The bucket has overflowed since, and the reading does not know by how much.
            Some(_) if self.last_full_at > newest.sent_at => 0.0,
            Some(_) => 0.3,
        };
        self.stored += trust * (observed - self.stored);
    }

    fn calibrate(&mut self, unit: Unit, newest: Mark) {
        let (refilled, spent_before) = self.latest.map_or((f64::INFINITY, 0.0), |latest| {
            (latest.remaining + self.rate * (newest.sent_at - latest.sent_at), latest.spent)
        });
        // Across an overflow the sums rest on the capacity, which is too rough for single requests.
        if unit != Unit::Requests || refilled <= self.capacity {
            self.consumed = (self.consumed * RETENTION + refilled.min(self.capacity)
                - newest.remaining)
                .max(0.0);
            self.estimated = self.estimated * RETENTION + newest.spent - spent_before;
            if self.latest.is_none() {
                // What is missing at the first reading may have been taken by others, long before.
                self.consumed = self.consumed.min(2.0 * self.estimated);
            }
        }
    }
}
