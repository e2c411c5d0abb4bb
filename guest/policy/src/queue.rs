//! Waiting calls, of which only the first needs a timer.

use std::collections::BTreeMap;

use crate::CallId;

/// A call's place in a queue: its class, then the order in which it entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub class: u32,
    pub seq: u64,
}

/// Whoever leaves the front wakes the next, so no event costs more with a longer queue.
#[derive(Default)]
pub struct Queue(BTreeMap<Rank, CallId>);

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first(&self) -> Option<CallId> {
        self.0.first_key_value().map(|(_, &call)| call)
    }

    /// None if nobody comes before `rank`. Otherwise all of them, which is at least enough.
    pub fn ahead_of(&self, rank: Rank) -> usize {
        if self.0.first_key_value().is_some_and(|(&first, _)| first < rank) {
            self.0.len()
        } else {
            0
        }
    }

    pub fn join(&mut self, rank: Rank, call: CallId) {
        self.0.insert(rank, call);
    }

    pub fn leave(&mut self, rank: Rank, wake: &mut Vec<CallId>) {
        let was_first = self.ahead_of(rank) == 0;
        if self.0.remove(&rank).is_some() && was_first {
            wake.extend(self.first());
        }
    }
}
