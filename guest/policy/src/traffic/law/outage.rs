//! Probing a server that takes nothing.
//!
//! Calls that retry alone triple the load on such a server, and spend their attempts
//! before it is back. Here they wait, and one at a time finds out.

use super::Symptom;
use crate::{Millis, SECOND};

/// When nobody has probed for this long, the evidence is stale.
const MEMORY: Millis = 10.0 * SECOND;

#[derive(Clone, Copy)]
pub struct Outage {
    pub since: Millis,
    pub symptom: Symptom,
    /// How many calls were waiting when it began.
    pub waiting: usize,
    shortest_gap: Millis,
    probed_at: Millis,
}

impl Outage {
    pub fn new(symptom: Symptom, shortest_gap: Millis, waiting: usize, now: Millis) -> Self {
        Self { since: now, symptom, waiting, shortest_gap, probed_at: now }
    }

    /// The gap between probes is a share of the time so far, so that the delay it adds is too.
    fn gap(&self) -> Millis {
        let (share, longest) = match self.symptom {
            // Refused requests may count against the limit, and windows last a minute.
            Symptom::Throttled => (1.5, 9.5 * SECOND),
            // A connection that is refused costs the server nothing.
            Symptom::Unreachable => (0.22, SECOND),
            _ => (0.22, 5.0 * SECOND),
        };
        (share * (self.probed_at - self.since)).max(self.shortest_gap).min(longest)
    }

    /// A call on its last attempt lets others probe first, if any come.
    pub fn ready_at(&self, is_last_attempt: bool) -> Millis {
        let patient = (self.probed_at - self.since).clamp(SECOND, 8.0 * SECOND);
        self.probed_at + if is_last_attempt { patient.max(self.gap()) } else { self.gap() }
    }

    pub fn commit(&mut self, now: Millis) {
        self.probed_at = now;
    }

    pub fn forget_at(&self) -> Millis {
        self.ready_at(true) + MEMORY
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probes_are_few_and_never_far_apart() {
        let cases = [
            // Probes in the first 20 s, and the longest gap in ten minutes.
            (Symptom::Throttled, 7, 9_500.0),
            (Symptom::Failed, 19, 5_000.0),
            (Symptom::Unreachable, 27, 1_000.0),
        ];
        for (symptom, early, longest) in cases {
            let mut outage = Outage::new(symptom, 250.0, 0, 0.0);
            let mut times = vec![0.0];
            while outage.probed_at < 600_000.0 {
                outage.commit(outage.ready_at(false));
                times.push(outage.probed_at);
            }
            let gap = times.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max);
            let count = times.iter().filter(|&&at| at < 20_000.0).count();
            assert_eq!((count, gap.round()), (early, longest), "{symptom:?}");
        }
    }
}
