//! Staying under the limits that headers describe.
//!
//! A reading is out of date when it arrives: it knows nothing of the calls sent
//! since. So each limit is simulated here, and readings correct the simulation.

mod fixed;
mod refilling;

use self::fixed::Fixed;
use self::refilling::Refilling;
use super::{Ask, Delay};
use crate::traffic::{Cost, Limit, Reading, Unit};
use crate::{DAY, Millis, SECOND};

/// The request that a reading came back with, and what has happened in its scope since.
#[derive(Clone, Copy)]
pub struct Sample {
    pub sent_at: Millis,
    /// All that the scope had sent, up to and with this request.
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
            Some(rate) => Shape::Refilling(Refilling::full(reading, rate, now)),
            None => Shape::Fixed(Fixed::default()),
        };
        let mut quota = Self { unit: reading.unit, shape, stated: None, expires: now };
        quota.correct(reading, sample, now);
        quota
    }

    pub fn delay(&self, ask: &Ask) -> Delay {
        let (amount, count, now) = (self.unit.of(&ask.demand.cost), f64::from(ask.count), ask.now);
        let (until, rate) = match &self.shape {
            Shape::Fixed(window) => {
                let fits = window.left(now) >= amount.min(window.limit) * count;
                (
                    if fits { now } else { ask.if_first(window.resets_at) },
                    window.limit / window.length.max(1.0),
                )
            }
            Shape::Refilling(bucket) => {
                // Among other calls the level is only an estimate, which a retry can less afford to trust.
                let spare = ask.is_crowded.then_some(f64::from(ask.attempt as u8));
                (bucket.ready_at(self.unit, amount, count, spare, now), bucket.rate)
            }
        };
        let limit = if self.unit == Unit::Requests { Limit::requests } else { Limit::tokens };
        Delay::pacing(until.min(self.expires), limit(rate * SECOND, "headers"))
    }

    pub fn commit(&mut self, cost: &Cost, now: Millis) {
        let amount = self.unit.of(cost);
        match &mut self.shape {
            Shape::Fixed(window) => window.spend(now, amount),
            Shape::Refilling(bucket) => bucket.spend(self.unit, amount, now),
        }
    }

    /// Notes that a request was refused. `was_admitted` is whether this quota had let it go.
    pub fn refuse(&mut self, cost: &Cost, was_admitted: bool) {
        if let Shape::Refilling(bucket) = &mut self.shape {
            bucket.discount(self.unit.of(cost));
            if was_admitted {
                bucket.take_care(self.unit, self.unit.of(cost));
            }
        }
    }

    /// Undoes the spending of a request that never left.
    pub fn give_back(&mut self, sent_at: Millis, cost: &Cost) {
        let amount = self.unit.of(cost);
        match &mut self.shape {
            Shape::Fixed(window) if sent_at < window.opened_at => {}
            Shape::Fixed(window) => window.remaining = window.limit.min(window.remaining + amount),
            Shape::Refilling(bucket) => {
                bucket.give_back(self.unit, amount);
                bucket.discount(amount);
            }
        }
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

    /// How many calls of this cost it has room for.
    pub fn calls_left(&self, cost: &Cost, now: Millis) -> f64 {
        let amount = self.unit.of(cost);
        match &self.shape {
            Shape::Fixed(window) => window.left(now) / amount,
            Shape::Refilling(bucket) => bucket.calls_left(self.unit, amount, now),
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
            Shape::Refilling(bucket) => bucket.forget_at(),
        };
        whole.min(self.expires)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::key::Key;
    use crate::settings::Retry;
    use crate::traffic::gate::Attempt;
    use crate::traffic::{Demand, Rules};

    const ONE: Cost = Cost { requests: 1.0, input: 1_000.0, output: 0.0 };

    /// When the next four calls go, after a first one has brought back `reading`.
    fn times(reading: Option<Reading>, attempt: Attempt, is_crowded: bool) -> [Millis; 4] {
        let sample = Sample {
            sent_at: 0.0,
            spent_then: ONE,
            spent_now: ONE,
            others_in_flight: 0.0,
            alone: true,
        };
        let mut quota = Quota::new(&reading.unwrap(), &sample, 0.0);
        let (demand, settings) = (
            Demand { cost: ONE, ..Demand::new(Key(1), Key(2), Rules::default()) },
            Retry::default(),
        );
        let mut ask = Ask { attempt, is_crowded, ..Ask::new(&demand, &settings, 0.0) };
        [(); 4].map(|()| {
            ask.now = quota.delay(&ask).until.max(ask.now);
            quota.commit(&ONE, ask.now);
            ask.now.round()
        })
    }

    #[test]
    fn calls_keep_to_what_the_headers_say() {
        let window = |left| Some(Reading::window(Some(3.0), left, 2e3));
        let bucket = |left| Reading::per_minute(Unit::Requests, Some(60.0), left, None);
        let cases = [
            ("a window", window(2.0), Attempt::First, true, [0.0, 0.0, 2e3, 2e3]),
            ("a spent window", window(0.0), Attempt::First, true, [2e3, 2e3, 2e3, 4e3]),
            ("a bucket", bucket(2.0), Attempt::First, true, [0.0, 50.0, 1_050.0, 2_050.0]),
            (
                "retries leave a margin",
                bucket(2.0),
                Attempt::Retry,
                true,
                [50.0, 1_050.0, 2_050.0, 3_050.0],
            ),
            (
                "unless they are alone",
                bucket(2.0),
                Attempt::Retry,
                false,
                [0.0, 50.0, 1_050.0, 2_050.0],
            ),
        ];
        for (case, reading, attempt, is_crowded, expected) in cases {
            assert_eq!(times(reading, attempt, is_crowded), expected, "{case}");
        }
    }

    #[test]
    fn a_request_costs_what_the_headers_show_and_not_what_was_estimated() {
        for (really, expected) in [(100.0, 599.0), (1_000.0, 59.0), (1_500.0, 39.0), (40e3, 10.0)] {
            let reading =
                Reading::per_minute(Unit::Tokens, Some(60e3), 60e3 - really, None).unwrap();
            let sample = Sample {
                sent_at: 0.0,
                spent_then: ONE,
                spent_now: ONE,
                others_in_flight: 0.0,
                alone: true,
            };
            assert_eq!(Quota::new(&reading, &sample, 0.0).calls_left(&ONE, 0.0).round(), expected);
        }
    }
}
