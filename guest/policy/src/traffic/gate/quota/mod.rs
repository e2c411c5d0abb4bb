//! Staying under the limits that headers describe.
//!
//! A reading is out of date when it arrives: it knows nothing of the calls sent
//! since. So each limit is simulated here, and readings correct the simulation.

use super::{Ask, Delay};
use crate::traffic::{Cost, Limit, Reading, Unit};
use crate::{DAY, MINUTE, Millis, SECOND};

/// The request that a reading came back with, and what has happened in its lane since.
#[derive(Clone, Copy)]
pub struct Sample {
    pub sent_at: Millis,
    /// All that the lane had sent, up to and with this request.
    pub spent_then: Cost,
    pub spent_now: Cost,
    pub others_in_flight: f64,
    /// Whether no other request overlapped with it, so that the reading is exact.
    pub alone: bool,
}

pub struct Quota {
    pub unit: Unit,
    shape: Shape,
    /// The limit, as the headers state it.
    stated: Option<f64>,
    /// A limit that lets nothing out is never corrected, so like a hold it lasts a day at most.
    expires: Millis,
}

enum Shape {
    Fixed(Fixed),
    Refilling(Refilling),
}

impl Quota {
    pub fn new(reading: &Reading, sample: &Sample, now: Millis) -> Self {
        let shape = match reading.refill {
            Some(rate) => {
                Shape::Refilling(Refilling::new(rate, capacity(reading, rate), f64::INFINITY, now))
            }
            None => Shape::Fixed(Fixed::default()),
        };
        let mut quota = Self { unit: reading.unit, shape, stated: None, expires: now };
        quota.correct(reading, sample, now);
        quota
    }

    /// When `count` more calls of this cost may have gone.
    pub fn ready_at(&self, now: Millis, cost: &Cost, count: f64, spare: f64) -> Millis {
        let amount = self.unit.of(cost);
        let ready = match &self.shape {
            Shape::Fixed(window) if window.left(now) >= amount.min(window.limit) * count => now,
            Shape::Fixed(_) if count > 1.0 => f64::INFINITY,
            Shape::Fixed(window) => window.resets_at,
            Shape::Refilling(bucket) => {
                let price = bucket.price(self.unit, amount);
                let reserve = (bucket.rate * BUNCHING + bucket.caution + spare * price)
                    .min((bucket.capacity - price) / 2.0);
                let shortfall = price * count + reserve - bucket.level(now);
                // Less than a microsecond's worth is rounding.
                if shortfall > bucket.rate / SECOND { now + shortfall / bucket.rate } else { now }
            }
        };
        ready.min(self.expires)
    }

    pub fn commit(&mut self, cost: &Cost, now: Millis) {
        let amount = self.unit.of(cost);
        match &mut self.shape {
            Shape::Fixed(window) => window.spend(now, amount),
            Shape::Refilling(bucket) => {
                bucket.advance(now);
                bucket.stored -= bucket.price(self.unit, amount);
            }
        }
    }

    /// A refused request took nothing, and must not make the others look cheap.
    pub fn take_care(&mut self, cost: &Cost) {
        if let Shape::Refilling(bucket) = &mut self.shape {
            let price = bucket.price(self.unit, self.unit.of(cost));
            bucket.caution = (bucket.caution + price / 2.0)
                .min(bucket.rate * 3.0 * SECOND)
                .min(bucket.capacity / 4.0);
        }
    }

    pub fn refund(&mut self, cost: &Cost) {
        if let Shape::Refilling(bucket) = &mut self.shape {
            bucket.estimated = (bucket.estimated - self.unit.of(cost)).max(0.0);
        }
    }

    /// Undoes the spending of a request that never left.
    pub fn give_back(&mut self, sent_at: Millis, cost: &Cost) {
        let amount = self.unit.of(cost);
        match &mut self.shape {
            Shape::Fixed(window) if sent_at < window.opened_at => {}
            Shape::Fixed(window) => window.remaining = window.limit.min(window.remaining + amount),
            Shape::Refilling(bucket) => bucket.stored += bucket.price(self.unit, amount),
        }
        self.refund(cost);
    }

    /// A server that names a time to come back knows better than its spent window's reset.
    pub fn reopen_by(&mut self, time: Millis) {
        if let Shape::Fixed(window) = &mut self.shape
            && window.remaining < 1.0
        {
            window.resets_at = window.resets_at.min(time);
        }
    }

    pub fn correct(&mut self, reading: &Reading, sample: &Sample, now: Millis) {
        (self.stated, self.expires) = (reading.limit, now + DAY);
        match (&mut self.shape, reading.refill) {
            (Shape::Fixed(window), None) => window.correct(reading, sample, now),
            (Shape::Refilling(bucket), Some(rate)) => bucket.correct(reading, rate, sample, now),
            _ => *self = Self::new(reading, sample, now),
        }
    }

    pub fn delay(&self, ask: &Ask) -> Delay {
        let per_second = SECOND
            * match &self.shape {
                Shape::Fixed(window) => window.limit / window.length.max(1.0),
                Shape::Refilling(bucket) => bucket.rate,
            };
        let limit = if self.unit == Unit::Requests { Limit::requests } else { Limit::tokens };
        Delay::pacing(
            self.ready_at(
                ask.now,
                &ask.demand.cost,
                ask.count.into(),
                f64::from(ask.attempt as u8),
            ),
            limit(per_second, "headers"),
        )
    }

    /// How many calls of this cost it has room for.
    pub fn calls_left(&self, cost: &Cost, now: Millis) -> f64 {
        let amount = self.unit.of(cost);
        match &self.shape {
            Shape::Fixed(window) => window.left(now) / amount,
            Shape::Refilling(bucket) => bucket.level(now) / bucket.price(self.unit, amount),
        }
        .max(0.0)
    }

    /// Whether a reading from some resource is of this same limit.
    pub fn is_described_by(&self, reading: &Reading, now: Millis) -> bool {
        self.unit == reading.unit && self.stated == reading.limit && now < self.forget_at()
    }

    pub fn forget_at(&self) -> Millis {
        let whole = match &self.shape {
            Shape::Fixed(window) => window.resets_at + 10.0 * SECOND,
            Shape::Refilling(bucket) => {
                bucket.at + (bucket.capacity - bucket.stored) / bucket.rate + 5.0 * MINUTE
            }
        };
        whole.min(self.expires)
    }
}

/// A limit that comes back all at once.
#[derive(Default)]
struct Fixed {
    limit: f64,
    remaining: f64,
    opened_at: Millis,
    resets_at: Millis,
    length: Millis,
    /// Whether `resets_at` is a guess, until a reply from the new window says.
    is_guessed: bool,
}

impl Fixed {
    fn left(&self, now: Millis) -> f64 {
        if now >= self.resets_at { self.limit } else { self.remaining }
    }

    fn spend(&mut self, now: Millis, amount: f64) {
        self.remaining = self.left(now) - amount;
        if now >= self.resets_at {
            (self.opened_at, self.resets_at, self.is_guessed) =
                (now, now + self.length.min(5.0 * SECOND), true);
        }
    }

    fn correct(&mut self, reading: &Reading, sample: &Sample, now: Millis) {
        if sample.sent_at < self.opened_at {
            return;
        }
        let resets_at = now + reading.reset;
        let is_new_window = !self.is_guessed && resets_at > self.resets_at + self.length / 2.0;
        self.remaining = if sample.alone || is_new_window {
            reading.remaining - sample.others_in_flight
        } else {
            self.remaining.min(reading.remaining)
        };
        self.limit = reading.limit.unwrap_or(self.limit).max(reading.remaining + 1.0);
        self.length = self.length.max(reading.reset);
        (self.resets_at, self.is_guessed) = (resets_at, false);
    }
}

/// Requests sent this close together may reach the server in either order.
const SIMULTANEOUS: Millis = 25.0;
/// This much refill is left in a bucket, for requests that the network bunches together.
const BUNCHING: Millis = 50.0;
/// How much of the past each new reading leaves in the estimate of what calls really cost.
const RETENTION: f64 = 0.9;

/// A token bucket.
struct Refilling {
    /// Units a millisecond.
    rate: f64,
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
    fn new(rate: f64, capacity: f64, level: f64, now: Millis) -> Self {
        let stored = level.min(capacity);
        Self {
            rate,
            capacity,
            stored,
            at: now,
            last_full_at: 0.0,
            latest: None,
            consumed: 0.0,
            estimated: 0.0,
            caution: 0.0,
        }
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

    fn correct(&mut self, reading: &Reading, rate: f64, sample: &Sample, now: Millis) {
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
        }
    }
}
