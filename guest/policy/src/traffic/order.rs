//! Lines: calls that must reach the server one at a time, in the order of submission.
//!
//! A call keeps its place through its retries. Its line may be named in a body that
//! has yet to arrive, so until then it stands at its account's door, and later
//! calls cannot be sure that they are first.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::queue::{Queue, Rank};
use crate::CallId;
use crate::key::Key;

/// A call's standing among the others.
#[derive(Debug)]
pub struct Place {
    pub call: CallId,
    pub seq: u64,
    pub bulk: bool,
    account: Key,
    at_door: bool,
    line: Option<Key>,
}

impl Place {
    pub fn new(call: CallId, seq: u64, bulk: bool, account: Key) -> Self {
        Self { call, seq, bulk, account, at_door: false, line: None }
    }

    pub fn is_at_door(&self) -> bool {
        self.at_door
    }

    fn rank(&self) -> Rank {
        Rank { class: 0, seq: self.seq }
    }
}

#[derive(Default)]
struct Line {
    calls: Queue,
    /// How many of them are not bulk.
    pressing: u32,
}

#[derive(Default)]
struct Door {
    unplaced: BTreeSet<u64>,
    blocked: BTreeMap<u64, CallId>,
}

#[derive(Default)]
pub struct Order {
    lines: FxHashMap<Key, Line>,
    doors: FxHashMap<Key, Door>,
}

impl Order {
    pub fn len(&self) -> usize {
        self.lines.len() + self.doors.len()
    }

    pub fn stand_at_door(&mut self, place: &mut Place) {
        place.at_door = true;
        self.doors.entry(place.account).or_default().unplaced.insert(place.seq);
    }

    /// Moves a call from the door to its line, if it has one and is not there yet.
    pub fn settle(&mut self, place: &mut Place, line: Option<Key>, wake: &mut Vec<CallId>) {
        if let (None, Some(key)) = (place.line, line) {
            place.line = line;
            let line = self.lines.entry(key).or_default();
            if !place.bulk {
                // A bulk call at the front now has a reply behind it, and must hurry.
                wake.extend(line.calls.first().filter(|_| line.pressing == 0));
                line.pressing += 1;
            }
            line.calls.join(place.rank(), place.call);
        }
        self.leave_door(place, wake);
    }

    /// Whether nothing stands before this call. If something does, it is woken when that may have changed.
    pub fn is_first(&mut self, place: &Place) -> bool {
        let Some(line) = place.line.and_then(|key| self.lines.get(&key)) else { return true };
        if line.calls.ahead_of(place.rank()) > 0 {
            return false;
        }
        match self.doors.get_mut(&place.account) {
            Some(door) if door.unplaced.first().is_some_and(|&earlier| earlier < place.seq) => {
                door.blocked.insert(place.seq, place.call);
                false
            }
            _ => true,
        }
    }

    /// Whether a call yields to others: it is bulk, and so is all that waits behind it.
    pub fn yields(&self, place: &Place) -> bool {
        place.bulk
            && place.line.and_then(|key| self.lines.get(&key)).is_none_or(|line| line.pressing == 0)
    }

    pub fn leave(&mut self, place: &mut Place, wake: &mut Vec<CallId>) {
        self.leave_door(place, wake);
        if let Some(door) = self.doors.get_mut(&place.account) {
            door.blocked.remove(&place.seq);
        }
        let Some(key) = place.line.take() else { return };
        let Some(line) = self.lines.get_mut(&key) else { return };
        line.pressing = line.pressing.saturating_sub(u32::from(!place.bulk));
        line.calls.leave(place.rank(), wake);
        if line.calls.is_empty() {
            self.lines.remove(&key);
        }
    }

    fn leave_door(&mut self, place: &mut Place, wake: &mut Vec<CallId>) {
        if !std::mem::take(&mut place.at_door) {
            return;
        }
        let Some(door) = self.doors.get_mut(&place.account) else { return };
        door.unplaced.remove(&place.seq);
        let earliest = door.unplaced.first().copied().unwrap_or(u64::MAX);
        while let Some(blocked) =
            door.blocked.first_entry().filter(|blocked| *blocked.key() < earliest)
        {
            wake.push(blocked.remove());
        }
        if door.unplaced.is_empty() {
            self.doors.remove(&place.account);
        }
    }
}
