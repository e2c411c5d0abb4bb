//! Lines: calls that must reach the server one at a time, in the order of submission.
//!
//! A call keeps its place through its retries. Its line may be named in a body that has
//! yet to arrive. Until then it is unplaced, and later calls under its credential cannot
//! be sure that they are first.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::CallId;
use crate::key::Key;

/// A call's standing among the others.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub call: CallId,
    /// Counts calls in the order of submission.
    pub seq: u64,
    is_bulk: bool,
    credential: Key,
    is_unplaced: bool,
    line: Option<Key>,
}

impl Place {
    pub fn new(call: CallId, seq: u64, is_bulk: bool, credential: Key) -> Self {
        Self { call, seq, is_bulk, credential, is_unplaced: false, line: None }
    }

    /// Whether its line is still unknown, so that it holds later calls up.
    pub fn is_unplaced(&self) -> bool {
        self.is_unplaced
    }
}

#[derive(Default)]
struct Line {
    calls: BTreeMap<u64, CallId>,
    /// How many of them are not bulk.
    pressing: u32,
}

/// One credential's unplaced calls, and the later ones that wait to see where they go.
#[derive(Default)]
struct Unplaced {
    calls: BTreeMap<u64, CallId>,
    blocked: BTreeMap<u64, CallId>,
}

impl Unplaced {
    fn earliest(&self) -> u64 {
        self.calls.keys().next().copied().unwrap_or(u64::MAX)
    }
}

#[derive(Default)]
pub struct Order {
    lines: FxHashMap<Key, Line>,
    unplaced: FxHashMap<Key, Unplaced>,
}

impl Order {
    pub fn len(&self) -> usize {
        self.lines.len() + self.unplaced.len()
    }

    /// Keeps the place of a call whose line is not known yet.
    pub fn reserve(&mut self, place: &mut Place) {
        place.is_unplaced = true;
        self.unplaced.entry(place.credential).or_default().calls.insert(place.seq, place.call);
    }

    /// Puts a call in its line, if it has one and is not there yet.
    pub fn settle(&mut self, place: &mut Place, line: Option<Key>, wake: &mut Vec<CallId>) {
        if place.line.is_none() {
            place.line = line;
            self.join(place, wake);
        }
        self.end_reservation(place, wake);
    }

    /// Puts a call into the line that its place names, ahead of all that came after it.
    pub fn join(&mut self, place: &Place, wake: &mut Vec<CallId>) {
        let Some(key) = place.line else { return };
        let line = self.lines.entry(key).or_default();
        if !place.is_bulk {
            // A bulk call at the front now has a reply behind it, and must hurry.
            wake.extend(line.calls.values().next().filter(|_| line.pressing == 0));
            line.pressing += 1;
        }
        line.calls.insert(place.seq, place.call);
    }

    /// Whether nothing stands before this call. If something does, it is woken when that may have changed.
    pub fn is_first(&mut self, place: &Place) -> bool {
        let Some(line) = self.line_of(place) else { return true };
        if line.calls.keys().next().is_some_and(|&first| first < place.seq) {
            return false;
        }
        match self.unplaced.get_mut(&place.credential) {
            Some(unplaced) if unplaced.earliest() < place.seq => {
                unplaced.blocked.insert(place.seq, place.call);
                false
            }
            _ => true,
        }
    }

    /// The call that is next in this one's line, unless an unplaced one may come between them.
    pub fn next_after(&self, place: &Place) -> Option<CallId> {
        let (&seq, &call) = self.line_of(place)?.calls.range(place.seq + 1..).next()?;
        let unplaced = self.unplaced.get(&place.credential);
        unplaced.is_none_or(|unplaced| unplaced.earliest() > seq).then_some(call)
    }

    /// Whether a call yields to others: it is bulk, and so is all that waits behind it.
    pub fn yields(&self, place: &Place) -> bool {
        place.is_bulk && self.line_of(place).is_none_or(|line| line.pressing == 0)
    }

    /// Takes a call out of its line, if it is there. It can [`join`](Self::join) again.
    pub fn leave(&mut self, place: &mut Place, wake: &mut Vec<CallId>) {
        self.end_reservation(place, wake);
        if let Some(unplaced) = self.unplaced.get_mut(&place.credential) {
            unplaced.blocked.remove(&place.seq);
        }
        let Some((key, line)) = place.line.and_then(|key| Some((key, self.lines.get_mut(&key)?)))
        else {
            return;
        };
        if line.calls.remove(&place.seq).is_some() {
            line.pressing = line.pressing.saturating_sub(u32::from(!place.is_bulk));
            match line.calls.first_key_value() {
                Some((&first, &call)) => wake.extend((first > place.seq).then_some(call)),
                None => drop(self.lines.remove(&key)),
            }
        }
    }

    fn line_of(&self, place: &Place) -> Option<&Line> {
        self.lines.get(&place.line?)
    }

    fn end_reservation(&mut self, place: &mut Place, wake: &mut Vec<CallId>) {
        if !std::mem::take(&mut place.is_unplaced) {
            return;
        }
        let Some(unplaced) = self.unplaced.get_mut(&place.credential) else { return };
        unplaced.calls.remove(&place.seq);
        let earliest = unplaced.earliest();
        while let Some(blocked) =
            unplaced.blocked.first_entry().filter(|blocked| *blocked.key() < earliest)
        {
            wake.push(blocked.remove());
        }
        if unplaced.calls.is_empty() {
            self.unplaced.remove(&place.credential);
        }
    }
}
