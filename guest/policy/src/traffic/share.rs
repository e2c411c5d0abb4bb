//! What engines tell one another: holds, and who has calls under a ceiling.
//!
//! A hold's key is `h:SCOPE`, and its value the reason. A claim's key is `c:SCOPE:ENGINE`, and
//! its value the calls in flight. A new format takes a new letter, and unknown ones are ignored.

use super::Traffic;
use super::gate::{Ceiling, Claim, Hold};
use crate::key::Key;
use crate::{DAY, Entry, MINUTE, Millis, Reason};

const BANNED: &str = "banned";

fn hold_entry(key: Key, hold: Hold, now: Millis) -> Entry {
    let value = if hold.reason == Reason::Banned { BANNED } else { "cool-down" };
    Entry { key: format!("h:{:x}", key.0), value: value.into(), ttl_ms: hold.until - now }
}

impl Traffic {
    /// Turns on `entries`, and returns those to write now. With `all`, that is every one in force.
    pub fn share(&mut self, now: Millis, all: bool) -> Vec<Entry> {
        self.is_sharing = true;
        let mut entries = Vec::new();
        if all {
            let held = self.scopes.iter().filter(|(_, scope)| scope.hold.until > now);
            entries.extend(held.map(|(key, scope)| hold_entry(key, scope.hold, now)));
        }
        for key in std::mem::take(&mut self.claimed) {
            let Some(scope) = self.scopes.get_mut(key) else { continue };
            let (is_busy, in_flight) = (scope.is_busy(), scope.in_flight);
            let ceiling = scope.wide_mut().ceiling.get_or_insert_default();
            if is_busy || ceiling.is_paying(now) {
                ceiling.claim(self.engine, now);
            }
            if let Some(until) = ceiling.claimed_until(now) {
                self.claimed.push(key);
                entries.push(self.claim_entry(key, in_flight, until - now));
            }
        }
        entries
    }

    fn claim_entry(&self, key: Key, in_flight: u32, ttl_ms: Millis) -> Entry {
        Entry {
            key: format!("c:{:x}:{:x}", key.0, self.engine),
            value: in_flight.to_string(),
            ttl_ms,
        }
    }

    /// Opens a ceiling's scope, and tells the other engines that this one has a call for it.
    pub(super) fn claim(&mut self, key: Key, now: Millis) {
        let scope = self.scopes.open(key);
        let in_flight = scope.in_flight;
        let ceiling = scope.wide_mut().ceiling.get_or_insert_default();
        if self.is_sharing && ceiling.claim(self.engine, now) {
            self.claimed.retain(|&claimed| claimed != key);
            self.claimed.push(key);
            self.entries.push(self.claim_entry(key, in_flight, Ceiling::CLAIM_LIFE));
        }
    }

    pub(super) fn share_hold(&mut self, key: Key, now: Millis) {
        let hold = self.scopes.get(key).map(|scope| scope.hold);
        let hold = hold.filter(|hold| self.is_sharing && hold.until > now);
        self.entries.extend(hold.map(|hold| hold_entry(key, hold, now)));
    }

    /// A widened hold is an inference that others cannot take back, so they get a minute of it at most.
    pub(super) fn share_widened(&mut self, key: Key, now: Millis) {
        let Some(scope) = self.scopes.get(key).filter(|_| self.is_sharing) else { return };
        let ttl_ms = (scope.hold(now).until - now).min(MINUTE);
        self.entries.push(Entry {
            key: format!("w:{:x}:{:x}", key.0, self.engine),
            value: String::new(),
            ttl_ms,
        });
    }

    /// Takes in one entry. It has been through storage, so nothing in it is trusted.
    pub fn merge(&mut self, entry: &Entry, now: Millis) {
        let mut parts = entry.key.split(':');
        let kind = parts.next();
        let mut number = || u64::from_str_radix(parts.next()?, 16).ok();
        let (key, engine) = (number().map(Key), number());
        let Some(key) = key.filter(|_| entry.ttl_ms > 0.0 && engine != Some(self.engine)) else {
            return;
        };
        self.scopes.sweep(now, 2);
        let (scope, until) = (self.scopes.open(key), now + entry.ttl_ms.min(DAY));
        match (kind, engine, entry.value.parse()) {
            (Some("h" | "w"), ..) => {
                let reason = if entry.value == BANNED { Reason::Banned } else { Reason::CoolDown };
                // An engine's own hold comes back to it a little longer, by the time that it was in transit.
                if until > scope.hold.until + 50.0 || scope.hold.until <= now {
                    scope.hold_until(until, reason, now);
                    scope.failing_since.get_or_insert(now);
                }
            }
            (Some("c"), Some(engine), Ok(in_flight)) => {
                let until = until.min(now + Ceiling::CLAIM_LIFE);
                scope
                    .wide_mut()
                    .ceiling
                    .get_or_insert_default()
                    .merge(Claim { engine, in_flight, until }, now);
            }
            _ => {}
        }
        self.wake.extend(scope.alert(true));
        self.scopes.tidy(key, now);
    }
}
