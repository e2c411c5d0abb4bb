//! What an engine knows of keyed operations: whose are under way, and the records of those
//! clients that have no store.

use rustc_hash::FxHashMap;

use super::end::Kept;
use super::record::{Record, State};
use super::records::Records;
use crate::key::Key;
use crate::{CallId, Doubt, Entry, Millis, Outcome, Reason, SECOND};

/// The room in memory for records with their responses, and again for older ones without.
const MEMORY_BYTES: usize = 32 << 20;
/// A result that is on its way to a store is kept this long, for calls that read the store first.
const RECENT_BYTES: usize = 4 << 20;
const RECENT_LIFE: Millis = 10.0 * SECOND;

/// An engine with operations under way says so this often, and is believed for this long.
const HEARTBEAT_PREFIX: &str = "p:";
const HEARTBEAT_INTERVAL: Millis = 700.0;
const HEARTBEAT_LIFE: Millis = 3.0 * SECOND;
/// How long another engine's first heartbeat may take to reach us.
const HEARTBEAT_DELAY: Millis = SECOND;

pub struct Keys {
    pub engine: u64,
    /// The operations that calls of ours have in hand, and the calls that wait for their results.
    open: FxHashMap<String, Vec<CallId>>,
    pub memory: Records,
    recent: Records,
    /// Until when each other engine counts as alive.
    peers: FxHashMap<Key, Millis>,
    beat_at: Millis,
}

impl Keys {
    pub fn new(engine: u64) -> Self {
        Self {
            engine,
            open: FxHashMap::default(),
            memory: Records::new(MEMORY_BYTES).then(Records::new(MEMORY_BYTES)),
            recent: Records::new(RECENT_BYTES),
            peers: FxHashMap::default(),
            beat_at: f64::NEG_INFINITY,
        }
    }

    pub fn open(&mut self, id: &str) {
        self.open.entry(id.into()).or_default();
    }

    /// Ends an operation of ours. `result` is its record, if that is on its way to a store.
    pub fn close(&mut self, id: &str, result: Option<&str>, now: Millis, wake: &mut Vec<CallId>) {
        wake.extend(self.open.remove(id).unwrap_or_default());
        if let Some(result) = result {
            self.recent.insert(id, result, now + RECENT_LIFE, now);
        }
    }

    /// The later result of ours, if `record` is one that we have closed since it was read.
    pub fn freshen(&self, id: &str, record: Record, now: Millis) -> Record {
        let is_closed = matches!(record.state, State::Open { owner, .. } if owner == self.engine)
            && !self.open.contains_key(id);
        let result = self.recent.get(id, now).filter(|_| is_closed);
        result.and_then(|result| Record::from_json(result).ok()).unwrap_or(record)
    }

    /// Has `call` woken when our own call is done with the operation. False if none has it.
    pub fn follow(&mut self, id: &str, call: CallId) -> bool {
        self.open.get_mut(id).map(|followers| followers.push(call)).is_some()
    }

    /// Whether another engine may still have the record's operation in hand.
    pub fn is_open_elsewhere(&self, record: &Record, now: Millis) -> bool {
        let State::Open { owner, lease } = record.state else { return false };
        let may_be_alive = self.is_alive(owner, now) || (now - record.at).abs() < HEARTBEAT_DELAY;
        owner != self.engine && may_be_alive && now < lease
    }

    fn is_alive(&self, engine: u64, now: Millis) -> bool {
        self.peers.get(&Key(engine)).is_some_and(|&until| now < until)
    }

    /// The entry that tells other engines that this one is alive, if one is due.
    pub fn heartbeat(&mut self, is_forced: bool, now: Millis) -> Option<Entry> {
        let is_due = is_forced || now >= self.beat_at + HEARTBEAT_INTERVAL;
        (is_due && !self.open.is_empty()).then(|| {
            self.beat_at = now;
            let key = format!("{HEARTBEAT_PREFIX}{:016x}", self.engine);
            Entry { key, value: String::new(), ttl_ms: HEARTBEAT_LIFE }
        })
    }

    /// Takes in the entry if it is a heartbeat.
    pub fn merge(&mut self, entry: &Entry, now: Millis) -> bool {
        let Some(engine) = entry.key.strip_prefix(HEARTBEAT_PREFIX) else { return false };
        self.peers.retain(|_, until| now < *until);
        let until = now + entry.ttl_ms.min(HEARTBEAT_LIFE);
        self.peers.extend(u64::from_str_radix(engine, 16).map(|engine| (Key(engine), until)));
        true
    }

    pub fn sweep(&mut self, now: Millis) {
        self.memory.trim(now);
        self.recent.trim(now);
    }

    /// The operation in a record, if it is one that the user has to check.
    pub fn doubt_in(&self, value: &str, now: Millis) -> Option<Doubt> {
        let record = Record::from_json(value).ok()?;
        let sent_at = record.doubt_since?;
        let is_settled = match record.state {
            State::Ended { outcome, .. } => outcome != Outcome::Unknown,
            State::Open { owner, .. } if owner == self.engine => !self.open.is_empty(),
            State::Open { owner, lease } => self.is_alive(owner, now) && now < lease,
        };
        let settled = |outcome, reason, response| {
            let state = State::Ended { outcome, reason, wait: None, response };
            Record { at: now, doubt_since: None, state, ..record.clone() }.to_json()
        };
        let (if_done, if_free) = (
            settled(
                Outcome::Ok,
                Reason::AlreadyApplied,
                Some(Kept { status: 200, ..Kept::default() }),
            ),
            settled(Outcome::Exhausted, Reason::Cancelled, None),
        );
        let Record { key, tag, provider, route, .. } = record;
        (!is_settled).then_some(Doubt { key, tag, provider, route, sent_at, if_done, if_free })
    }
}
