//! The calls that wait at one scope, and which of them goes next.

use std::collections::BTreeMap;
use std::iter::successors;
use std::ops::Bound::{Excluded, Unbounded};

use super::gate::Attempt;
use crate::CallId;

/// A call's place among those that wait. Calls of one class are next to one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub attempt: Attempt,
    pub is_unsafe: bool,
    pub is_bulk: bool,
    pub seq: u64,
}

/// Who goes first. Bulk calls yield to the others, except as probes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// There is room, so it is first come, first served.
    Oldest,
    /// The next call may well be refused.
    FewestAttempts,
    /// It will probably fail. The newest call is the least likely to share a fault with the last.
    BestProbe,
}

impl Order {
    fn rank(self, place: Place) -> (u8, u64) {
        let Place { attempt, is_unsafe, is_bulk, seq } = place;
        match self {
            Self::Oldest => (is_bulk.into(), seq),
            Self::FewestAttempts => (4 * u8::from(is_bulk) + attempt as u8, seq),
            Self::BestProbe => (2 * attempt as u8 + u8::from(is_unsafe), !seq),
        }
    }
}

/// Only the first call needs a timer, so no event costs more with a longer queue.
#[derive(Default)]
pub struct Waiting {
    calls: BTreeMap<Place, CallId>,
    /// The call that knows that it is first.
    alerted: Option<CallId>,
}

impl Waiting {
    pub fn len(&self) -> usize {
        self.calls.len()
    }

    fn first(&self, order: Order) -> Option<(Place, CallId)> {
        let last_of_class = |place: &Place| Place { seq: u64::MAX, ..*place };
        let oldest = successors(self.calls.first_key_value(), |(place, _)| {
            self.calls.range((Excluded(last_of_class(place)), Unbounded)).next()
        });
        let candidates = oldest.filter_map(|oldest| match order {
            Order::BestProbe => self.calls.range(..=last_of_class(oldest.0)).next_back(),
            _ => Some(oldest),
        });
        candidates.map(|(&place, &call)| (place, call)).min_by_key(|&(place, _)| order.rank(place))
    }

    /// How many calls there must be room for, if this one is to go: one if it is first, or else all.
    pub fn count_with(&self, place: Place, order: Order) -> u32 {
        match self.first(order) {
            Some((first, _)) if order.rank(first) < order.rank(place) => self.len() as u32 + 1,
            _ => 1,
        }
    }

    pub fn join(&mut self, place: Place, call: CallId) {
        self.calls.insert(place, call);
    }

    pub fn leave(&mut self, place: Place) {
        if self.calls.remove(&place) == self.alerted {
            self.alerted = None;
        }
    }

    /// The first call, if it has yet to be told that it is, or if there is `news` for it.
    pub fn alert(&mut self, order: Order, news: bool) -> Option<CallId> {
        let first = self.first(order).map(|(_, call)| call);
        let is_new = std::mem::replace(&mut self.alerted, first) != first;
        first.filter(|_| is_new || news)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_call_depends_on_how_likely_it_is_to_fail() {
        let calls = [
            (Attempt::First, false, true),
            (Attempt::Last, false, false),
            (Attempt::First, true, false),
            (Attempt::First, false, false),
            (Attempt::First, false, false),
            (Attempt::First, true, false),
        ];
        let mut waiting = Waiting::default();
        for ((attempt, is_unsafe, is_bulk), call) in calls.into_iter().zip(0..) {
            waiting.join(Place { attempt, is_unsafe, is_bulk, seq: call.into() }, call);
        }
        for (order, expected) in
            [(Order::Oldest, 1), (Order::FewestAttempts, 2), (Order::BestProbe, 4)]
        {
            assert_eq!(waiting.alert(order, false), Some(expected), "{order:?}");
            assert_eq!(waiting.alert(order, false), None, "{order:?} again");
        }
    }
}
