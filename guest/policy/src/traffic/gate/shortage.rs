//! A lack of descriptors, ports or buffers on this machine.
//!
//! It is a limit on calls in flight like any other, except that the server is not to blame.

use super::{Ask, Delay};
use crate::traffic::Limit;
use crate::traffic::law::Slots;
use crate::{Millis, Reason, SECOND};

/// The operating system refuses at once, so an attempt that lasts this long got what it needed.
const PATIENCE: Millis = 50.0;

pub struct Shortage {
    slots: Slots,
    /// When it began, or an attempt last got through.
    pub since: Millis,
}

impl Shortage {
    pub fn new(others_in_flight: u32, now: Millis) -> Self {
        Self { slots: Slots::new(others_in_flight, SECOND, now), since: now }
    }

    pub fn fail(&mut self, others_in_flight: u32, now: Millis) {
        self.slots.fail(others_in_flight, now);
    }

    pub fn next_change(&self) -> Millis {
        self.slots.trial_began().map_or(f64::INFINITY, |began| began + PATIENCE)
    }

    pub fn advance(&mut self, in_flight: u32, now: Millis) {
        if self.next_change() <= now {
            self.slots.pass(in_flight, now);
        }
    }

    pub fn delay(&self, ask: &Ask) -> Option<Delay> {
        let until = self.slots.ready_at(ask.in_flight.saturating_add(ask.count), 0.0);
        let limit = Limit::in_flight(self.slots.limit.into(), "learnt");
        Some(Delay { until, reason: Reason::Shortage, limit: Some(limit) })
    }

    pub fn commit(&mut self, ask: &Ask) {
        self.slots.commit(ask.in_flight + 1, ask.now);
    }

    /// An attempt had all that it needed.
    pub fn succeed(&mut self, now: Millis) {
        self.slots.limit = self.slots.limit.max(1);
        self.since = now;
    }

    pub fn forget_at(&self) -> Millis {
        self.slots.forget_at()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::key::Key;
    use crate::settings::Retry;
    use crate::traffic::{Demand, Rules};

    #[test]
    fn a_call_goes_when_another_ends_or_after_a_growing_pause() {
        let (demand, settings) = (Demand::new(Key(1), Key(2), Rules::default()), Retry::default());
        let mut shortage = Shortage::new(4, 0.0);
        let ready = |shortage: &Shortage, in_flight| {
            shortage.delay(&Ask { in_flight, ..Ask::new(&demand, &settings, 0.0) }).unwrap().until
        };
        for expected in [100.0, 500.0, 1_500.0, 2_500.0] {
            assert_eq!((ready(&shortage, 3), ready(&shortage, 4)), (0.0, expected));
            shortage.fail(4, expected);
        }
    }
}
