//! One client's room for the request bodies that its host holds for replay.

use std::collections::BTreeMap;

use crate::CallId;
use crate::queue::{Queue, Rank};

/// A larger body is streamed, and sent once.
pub const LARGEST_BODY: u32 = 128 << 20;
const ROOM: u64 = 512 << 20;

#[derive(Default)]
pub struct Memory {
    /// Bytes granted, by the order in which calls entered.
    grants: BTreeMap<u64, u32>,
    granted: u64,
    waiting: Queue,
}

impl Memory {
    pub fn is_unused(&self) -> bool {
        self.grants.is_empty() && self.waiting.is_empty()
    }

    /// Whether call `seq` may hold `bytes` in all. If not, it is woken when that may have changed.
    ///
    /// One body's room is kept for the oldest call, since the others may be in line behind it.
    pub fn claim(&mut self, call: CallId, seq: u64, bytes: u32, wake: &mut Vec<CallId>) -> bool {
        let rank = Rank { class: 0, seq };
        let held = self.grants.get(&seq).copied().unwrap_or(0);
        let more = u64::from(bytes.saturating_sub(held));
        let is_oldest = self.grants.first_key_value().is_none_or(|(&oldest, _)| oldest >= seq);
        let has_room = is_oldest || self.granted + more <= ROOM - u64::from(LARGEST_BODY);
        if more > 0 && (self.waiting.ahead_of(rank) > 0 || !has_room) {
            self.waiting.join(rank, call);
            return false;
        }
        self.waiting.leave(rank, wake);
        self.grants.insert(seq, bytes.max(held));
        self.granted += more;
        true
    }

    /// Takes back what call `seq` was granted beyond `bytes`, and ends its wait for more.
    pub fn trim(&mut self, seq: u64, bytes: u32, wake: &mut Vec<CallId>) {
        self.waiting.leave(Rank { class: 0, seq }, wake);
        let Some(held) = self.grants.remove(&seq) else { return };
        if bytes > 0 {
            self.grants.insert(seq, bytes.min(held));
        }
        self.granted -= u64::from(held.saturating_sub(bytes));
        wake.extend(self.waiting.first());
    }
}
