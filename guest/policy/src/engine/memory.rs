//! One client's room for the request bodies that its host holds for replay.

use std::collections::BTreeMap;

use crate::CallId;

/// A larger body is streamed, and sent once.
pub const LARGEST_BODY: u32 = 128 << 20;
const ROOM: u64 = 512 << 20;

#[derive(Default)]
pub struct Memory {
    /// Bytes granted, by the order in which calls entered.
    grants: BTreeMap<u64, u32>,
    granted: u64,
    /// The calls that wait for room, in the same order.
    waiting: BTreeMap<u64, CallId>,
}

impl Memory {
    pub fn is_unused(&self) -> bool {
        self.grants.is_empty() && self.waiting.is_empty()
    }

    /// Whether call `seq` may hold `bytes` in all. If not, it is woken when that may have changed.
    ///
    /// One body's room is kept for the oldest call, since the others may be in line behind it.
    pub fn claim(&mut self, call: CallId, seq: u64, bytes: u32, wake: &mut Vec<CallId>) -> bool {
        let held = self.grants.get(&seq).copied().unwrap_or(0);
        let more = u64::from(bytes.saturating_sub(held));
        let is_oldest = self.grants.first_key_value().is_none_or(|(&oldest, _)| oldest >= seq);
        let has_room = is_oldest || self.granted + more <= ROOM - u64::from(LARGEST_BODY);
        let is_behind = self.waiting.keys().next().is_some_and(|&first| first < seq);
        if more > 0 && (is_behind || !has_room) {
            self.waiting.insert(seq, call);
            return false;
        }
        self.stop_waiting(seq, wake);
        self.grants.insert(seq, bytes.max(held));
        self.granted += more;
        true
    }

    /// Takes back what call `seq` was granted beyond `bytes`, and ends its wait for more.
    pub fn trim(&mut self, seq: u64, bytes: u32, wake: &mut Vec<CallId>) {
        self.stop_waiting(seq, wake);
        let Some(held) = self.grants.remove(&seq) else { return };
        if bytes > 0 {
            self.grants.insert(seq, bytes.min(held));
        }
        self.granted -= u64::from(held.saturating_sub(bytes));
        wake.extend(self.waiting.values().next());
    }

    fn stop_waiting(&mut self, seq: u64, wake: &mut Vec<CallId>) {
        if self.waiting.remove(&seq).is_some() {
            wake.extend(self.waiting.values().next());
        }
    }
}
