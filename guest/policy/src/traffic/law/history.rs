//! A scope's recent failures, and how long a failure takes to come.

use super::run::{Run, Sources};
use super::{Failure, Stamp};
use crate::{DAY, Millis, SECOND};

/// A failure that led to nothing is forgotten after this long.
const MEMORY: Millis = 10.0 * SECOND;

/// Where a failure falls among the others, in the order of sending.
#[derive(Clone, Copy)]
pub struct Position {
    /// How many attempts were accepted since the failure before. It is −1 for a failure that was
    /// overtaken, which takes back an attempt that had been counted as accepted.
    pub accepted: f64,
    /// The length of the unbroken run of failures that it is in.
    pub run: u32,
}

#[derive(Default)]
pub struct History {
    pub run: Run,
    /// Who has failed in the current run.
    pub run_sources: Sources,
    /// The rate of attempts when it began, and whether any had been accepted by then.
    pub rate_before: f64,
    pub has_worked: bool,
    /// Whether several have failed in a row, and none that was sent later has succeeded.
    pub is_failing: bool,
    /// How long the last few failures took, the latest first.
    times: Option<[Millis; 4]>,
    /// When the last failure came, or its hint ends.
    until: Millis,
}

impl History {
    /// `earlier` is how many attempts have failed before this one.
    pub fn add(&mut self, stamp: &Stamp, failure: &Failure, earlier: u64, now: Millis) -> Position {
        let took = now - failure.sent_at;
        let [a, b, c, _] = self.times.unwrap_or([took; 4]);
        self.times = Some([took, a, b, c]);
        self.until = self.until.max(now + failure.hint.unwrap_or(0.0).min(DAY - MEMORY));

        let accepted = (stamp.number as f64 - self.run.latest as f64 - 1.0).max(-1.0);
        let run = self.run.add(stamp.number);
        if run == 1 && accepted >= 0.0 {
            self.run_sources = Sources::default();
            (self.rate_before, self.has_worked) = (stamp.rate, stamp.number > earlier + 1);
        }
        self.run_sources.add(failure.source);
        self.is_failing = run > 1;
        Position { accepted, run }
    }

    /// The second longest of the last few times, so that one stray does not count.
    pub fn time_to_fail(&self) -> Millis {
        let [a, b, c, d] = self.times.unwrap_or_default();
        a.max(b).min(c.max(d)).max(a.min(b)).max(c.min(d))
    }

    /// An attempt that has not failed in this long has been accepted.
    pub fn patience(&self) -> Millis {
        1.5 * self.time_to_fail() + 10.0
    }

    pub fn forget_at(&self) -> Millis {
        self.until + MEMORY
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::traffic::law::Symptom;

    #[test]
    fn one_slow_failure_does_not_change_the_usual_time_to_fail() {
        let cases: [(&[Millis], _); 4] = [
            (&[40.0], 40.0),
            (&[40.0, 60e3, 42.0], 42.0),
            (&[40.0, 60e3, 42.0, 59e3], 59e3),
            (&[60e3, 40.0, 41.0, 42.0], 42.0),
        ];
        for (times, expected) in cases {
            let mut history = History::default();
            let failure = Failure {
                symptom: Symptom::Failed,
                sent_at: 0.0,
                source: 0,
                hint: None,
                is_explained: false,
                stated_rate: None,
                is_conclusive: false,
            };
            times.iter().for_each(|&took| _ = history.add(&Stamp::default(), &failure, 0, took));
            assert_eq!(history.time_to_fail(), expected, "{times:?}");
        }
    }
}
