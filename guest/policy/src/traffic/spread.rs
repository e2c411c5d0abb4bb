//! Finding that what looks like one resource's limit is the whole credential's.
//!
//! A resource that has had no other call lately cannot have used up a limit of its own.
//! So if several such resources are told to wait, or show a count that keeps falling,
//! the limit is wider than any of them.

use super::Reading;
use super::law::Run;
use crate::key::Key;
use crate::{MINUTE, Millis, SECOND};

/// How many of a credential's latest attempts count as "lately".
const RECENT: usize = 64;
/// Hints and resets come in whole seconds, so two that name one instant can differ by this.
const SAME_INSTANT: Millis = 1.5 * SECOND;
/// This many idle resources, refused one after another, widen a hold.
const SEVERAL: f64 = 3.0;
/// What a busy resource counts for, since it may well have met its own limit.
const BUSY_WEIGHT: f64 = 0.25;
/// A widened hold is only an inference, so one call in this long puts it to the test.
const RETEST: Millis = MINUTE;

pub struct Spread {
    recent: [u32; RECENT],
    sent: u64,
    refused: Run,
    /// The resources in the current run of hints, with their weights and the ends of their holds.
    hints: Vec<(Key, f64, Millis)>,
    /// The end of the widened hold, and when it was last found to be true.
    widened: (Millis, Millis),
    /// The last count that an idle resource showed: its limit, what remained, and its reset.
    count: Option<(Option<f64>, f64, Millis)>,
}

impl Default for Spread {
    fn default() -> Self {
        Self {
            recent: [0; RECENT],
            sent: 0,
            refused: Run::default(),
            hints: Vec::new(),
            widened: (0.0, 0.0),
            count: None,
        }
    }
}

impl Spread {
    /// Returns the attempt's number, and whether its resource has had another lately.
    pub fn commit(&mut self, resource: Key, now: Millis) -> (u64, bool) {
        let is_busy = self.recent.contains(&(resource.0 as u32));
        self.sent += 1;
        if let Some(slot) = self.recent.get_mut(self.sent as usize % RECENT) {
            *slot = resource.0 as u32;
        }
        self.widened.1 = now;
        (self.sent, is_busy)
    }

    /// The end of the hold on all of the credential's resources.
    pub fn held_until(&self, now: Millis) -> Millis {
        let (until, tested_at) = self.widened;
        if now < tested_at + RETEST { until } else { 0.0 }
    }

    /// Notes that a resource was told to wait. Returns whether the hold has widened.
    pub fn hint(
        &mut self,
        number: u64,
        resource: Key,
        is_busy: bool,
        until: Millis,
        now: Millis,
    ) -> bool {
        let run = self.refused.add(number);
        self.hints.retain(|&(other, _, end)| other != resource && end > now);
        if self.hints.len() >= (SEVERAL / BUSY_WEIGHT) as usize {
            self.hints.remove(0);
        }
        self.hints.push((resource, if is_busy { BUSY_WEIGHT } else { 1.0 }, until));
        let in_run = || self.hints.iter().rev().take(run as usize);
        // Waits of very different lengths have different causes.
        let tolerance = SAME_INSTANT.max((until - now) / 4.0);
        let alike = || in_run().filter(|&&(.., end)| (end - until).abs() <= tolerance);
        let is_wide = alike().map(|&(_, weight, _)| weight).sum::<f64>() >= SEVERAL;
        if is_wide {
            let end = alike().map(|&(.., end)| end).fold(until, f64::min);
            self.widened = (self.widened.0.max(end), now);
        }
        is_wide
    }

    /// A success that was sent after the refusals shows that not every resource is held.
    pub fn succeed(&mut self, number: u64) {
        if self.refused.is_ended_by(number) {
            self.widened.0 = 0.0;
        }
    }

    /// Whether an idle resource's reading goes on from the count that another one showed.
    pub fn continues_count(&mut self, reading: &Reading, now: Millis) -> bool {
        let resets_at = now + reading.reset;
        let last = self.count.replace((reading.limit, reading.remaining, resets_at));
        last.is_some_and(|(limit, remaining, last_reset)| {
            // Each resource with a limit of its own would show one call used, and so the same count.
            let has_moved = remaining != reading.remaining
                || (remaining == 0.0 && limit.is_some_and(|limit| limit > 1.0));
            limit == reading.limit && has_moved && (resets_at - last_reset).abs() <= SAME_INSTANT
        })
    }

    pub fn forget_at(&self) -> Millis {
        self.widened.0.min(self.widened.1 + RETEST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hold_widens_when_several_idle_resources_are_refused_together() {
        // Each attempt is a resource, and the seconds that it is told to wait.
        let cases: [(_, &[(u64, u32)], _); 5] = [
            ("three idle ones", &[(1, 30), (2, 31), (3, 30)], 30e3),
            ("two", &[(1, 30), (2, 30), (2, 30)], 0.0),
            ("one got through", &[(1, 30), (2, 30), (9, 0), (3, 30)], 0.0),
            ("unlike waits", &[(1, 30), (2, 5), (3, 900)], 0.0),
            ("busy ones", &[(1, 0), (2, 0), (3, 0), (1, 30), (2, 30), (3, 30)], 0.0),
        ];
        for (case, attempts, expected) in cases {
            let mut spread = Spread::default();
            for &(resource, seconds) in attempts {
                let (number, is_busy) = spread.commit(Key(resource), 0.0);
                if seconds > 0 {
                    spread.hint(number, Key(resource), is_busy, f64::from(seconds) * SECOND, 0.0);
                }
            }
            assert_eq!(spread.held_until(0.0), expected, "{case}");
            spread.succeed(99);
            assert_eq!(spread.held_until(0.0), 0.0, "{case}, after a success");
        }
    }

    #[test]
    fn a_count_is_shared_when_it_moves_from_one_resource_to_the_next() {
        let cases = [
            ("falling", (100.0, 98.0, 30e3), true),
            ("a limit for each", (100.0, 99.0, 30e3), false),
            ("another limit", (30.0, 29.0, 30e3), false),
            ("another window", (100.0, 98.0, 50e3), false),
        ];
        for (case, (limit, remaining, reset), expected) in cases {
            let mut spread = Spread::default();
            spread.continues_count(&Reading::window(Some(100.0), 99.0, 30e3), 0.0);
            let reading = Reading::window(Some(limit), remaining, reset);
            assert_eq!(spread.continues_count(&reading, 0.0), expected, "{case}");
        }
    }
}
