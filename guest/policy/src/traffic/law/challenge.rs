//! Putting a rate limit to the test when slowing down does not seem to cure its refusals.
//!
//! Slowing further would be a slow way to find out. But a limit that has just refused a call
//! has no room, so it must refuse a few more that go at once. Noise lets most of them through.

use crate::Millis;

/// How many calls a challenge sends, and how many of them a limit cannot have room for.
pub const CALLS: u32 = 7;
const TOO_MANY: f64 = 2.0;
/// Refusals with fewer calls than this between them are closer than a pace that works allows.
const CLOSE: f64 = 10.0;

#[derive(Default)]
pub struct Challenge {
    /// The close refusals that have come one after another, and the calls between them.
    doubts: u32,
    accepted: f64,
    /// How often the limit has stood up to a test. Each time makes the next one rarer.
    upheld: u32,
    /// The best rate that has been measured since.
    best_rate: f64,
    unsent: u32,
    /// When the limit may have room again, so that later calls prove nothing.
    sends_until: Millis,
    /// When the last of the calls went, and the size of those that have not been refused.
    sent: Option<(Millis, f64)>,
}

impl Challenge {
    /// Notes a refusal that came `accepted` calls after the last. Returns whether a test is due.
    pub fn doubt(&mut self, accepted: f64) -> bool {
        (self.doubts, self.accepted) =
            if accepted < CLOSE { (self.doubts + 1, self.accepted + accepted) } else { (0, 0.0) };
        self.sent.is_none() && self.doubts >= 2 << self.upheld
    }

    pub fn uphold(&mut self) {
        *self = Self { upheld: (self.upheld + 1).min(4), ..Self::default() };
    }

    /// What was upheld is not the limit that keeps calls to half as much.
    pub fn note_rate(&mut self, rate: f64) {
        self.best_rate = self.best_rate.max(rate);
        if rate < self.best_rate / 2.0 {
            (self.upheld, self.best_rate) = (self.upheld / 2, rate);
        }
    }

    /// `allowance` is how many more calls may get through without counting against the limit.
    pub fn begin(&mut self, until: Millis, allowance: f64, now: Millis) {
        (self.unsent, self.sends_until, self.sent) = (CALLS, until, Some((now, -allowance)));
    }

    pub fn is_sending(&self) -> bool {
        self.unsent > 0
    }

    pub fn admits(&self, now: Millis) -> bool {
        self.is_sending() && now <= self.sends_until
    }

    /// Whether the limit has ever been shown to be one.
    pub fn is_upheld(&self) -> bool {
        self.upheld > 0
    }

    pub fn sent_at(&self) -> Option<Millis> {
        self.sent.map(|(at, _)| at)
    }

    /// Returns whether the call is one of a challenge's.
    pub fn commit(&mut self, size: f64, now: Millis) -> bool {
        let Some((at, sent)) =
            self.sent.as_mut().filter(|_| self.unsent > 0 && now <= self.sends_until)
        else {
            return false;
        };
        (*at, *sent, self.unsent) = (now, *sent + size, self.unsent - 1);
        true
    }

    pub fn refuse(&mut self, size: f64) {
        self.sent.iter_mut().for_each(|(_, sent)| *sent -= size);
    }

    /// Ends the test. If the refusals were noise, returns how many there were, and of how many calls.
    pub fn judge(&mut self) -> Option<(f64, f64)> {
        let (doubts, (_, through)) = (f64::from(self.doubts), self.sent?);
        let sent = f64::from(CALLS - self.unsent);
        if through < TOO_MANY {
            // A test that few calls took, or that one got through, settles nothing.
            if through < 0.5 && sent >= 4.0 {
                self.uphold();
            } else {
                *self = Self { upheld: self.upheld, best_rate: self.best_rate, ..Self::default() };
            }
            return None;
        }
        let noise = (doubts + (sent - through).max(0.0), doubts + self.accepted + sent);
        *self = Self {
            upheld: self.upheld.saturating_sub(1),
            best_rate: self.best_rate,
            ..Self::default()
        };
        Some(noise)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_are_noise_if_a_burst_gets_through_right_after_one() {
        for (refused, expected) in
            [(7, None), (6, None), (5, Some((7.0, 15.0))), (0, Some((2.0, 15.0)))]
        {
            let mut challenge = Challenge::default();
            assert_eq!(
                [3.0, 20.0, 3.0, 3.0].map(|gap| challenge.doubt(gap)),
                [false, false, false, true]
            );
            challenge.begin(1.0, 0.0, 0.0);
            assert_eq!((0..20).filter(|_| challenge.commit(1.0, 0.0)).count(), 7);
            (0..refused).for_each(|_| challenge.refuse(1.0));
            assert_eq!(challenge.judge(), expected, "{refused} refused");
            // A limit that has been upheld is given twice as long.
            let due = (1..).find(|_| challenge.doubt(1.0));
            assert_eq!(due, Some(if refused == 7 { 4 } else { 2 }));
        }
    }
}
