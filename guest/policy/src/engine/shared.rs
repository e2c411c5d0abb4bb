//! What a call may touch besides itself.

use rand_core::Rng;
use rand_pcg::Pcg64;
use rustc_hash::FxHashMap;

use super::edits::Edits;
use super::hedge::Hedges;
use super::keys::Keys;
use super::memory::Memory;
use super::order::{Order, Place};
use crate::key::Key;
use crate::traffic::Traffic;
use crate::{CallId, ClientId, Millis};

/// Past this many waiting calls of one client, one more that would wait is deferred.
const MOST_WAITING: u32 = 100_000;

pub struct Shared {
    /// The latest time that the driver has given. It never runs backwards.
    pub now: Millis,
    pub rng: Pcg64,
    /// Its `wake` and `entries` are the whole engine's.
    pub traffic: Traffic,
    pub order: Order,
    pub edits: Edits,
    pub keys: Keys,
    pub hedges: Hedges,
    /// Until when each failover target that refused its key is passed over.
    pub sidelined: FxHashMap<Key, Millis>,
    /// Each client has its own room, so that one's backlog cannot use up another's.
    waiting: FxHashMap<ClientId, u32>,
    memory: FxHashMap<ClientId, Memory>,
    entered: u64,
    /// Whether the driver passes entries on to other engines.
    pub is_sharing: bool,
}

impl Shared {
    pub fn new(seed: u128) -> Self {
        // The seed is mixed first: a small one would give poor first numbers.
        let mut rng = Pcg64::new(seed, seed.rotate_left(64));
        rng.advance(4);
        let engine = rng.next_u64();
        Self {
            now: 0.0,
            rng,
            traffic: Traffic::new(engine),
            order: Order::default(),
            edits: Edits::default(),
            keys: Keys::new(engine),
            hedges: Hedges::default(),
            sidelined: FxHashMap::default(),
            waiting: FxHashMap::default(),
            memory: FxHashMap::default(),
            entered: 0,
            is_sharing: false,
        }
    }

    pub fn set_time(&mut self, now: Millis) {
        if now.is_finite() {
            self.now = self.now.max(now);
        }
    }

    /// Numbers a new call, and forgets a little for it, so that forgetting keeps up with any load.
    pub fn count_in(&mut self) -> u64 {
        self.traffic.sweep(self.now);
        self.entered += 1;
        if self.entered.is_multiple_of(256) {
            self.sweep();
        }
        self.entered
    }

    /// Forgets all that has expired, and counts what has not.
    pub fn count_scopes(&mut self) -> usize {
        self.sweep();
        let own = self.order.len() + self.hedges.len() + self.sidelined.len() + self.memory.len();
        self.traffic.count_scopes(self.now) + own
    }

    pub fn wake(&mut self, call: CallId) {
        self.traffic.wake.push(call);
    }

    /// Whether the driver has something to collect that only a turn can carry.
    pub fn has_news(&self) -> bool {
        !self.traffic.wake.is_empty() || !self.traffic.entries.is_empty()
    }

    pub fn waiting(&self) -> u32 {
        self.waiting.values().sum()
    }

    pub fn is_full(&self, client: ClientId) -> bool {
        self.waiting.get(&client).is_some_and(|&count| count >= MOST_WAITING)
    }

    pub fn count_waiting(&mut self, client: ClientId, change: i32) {
        let count = self.waiting.entry(client).or_default();
        *count = count.saturating_add_signed(change);
        if *count == 0 {
            self.waiting.remove(&client);
        }
    }

    /// Whether the call may hold `bytes` of its body. If not, it is woken when that may have changed.
    pub fn claim_memory(&mut self, client: ClientId, place: &Place, bytes: u32) -> bool {
        let memory = self.memory.entry(client).or_default();
        memory.claim(place.call, place.seq, bytes, &mut self.traffic.wake)
    }

    /// Gives back what was claimed beyond `bytes`.
    pub fn trim_memory(&mut self, client: ClientId, place: &Place, bytes: u32) {
        let Some(memory) = self.memory.get_mut(&client) else { return };
        memory.trim(place.seq, bytes, &mut self.traffic.wake);
        if memory.is_unused() {
            self.memory.remove(&client);
        }
    }

    fn sweep(&mut self) {
        self.keys.sweep(self.now);
        self.hedges.sweep(self.now);
        self.sidelined.retain(|_, until| self.now < *until + crate::MINUTE);
    }
}
