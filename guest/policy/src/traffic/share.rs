//! Telling other engines of holds, and taking in theirs.

use super::Traffic;
use super::scope::Hold;
use crate::key::Key;
use crate::{Entry, Millis, Reason};

fn entry(key: Key, hold: Hold, now: Millis) -> Entry {
    let value = if hold.reason == Reason::Banned { "banned" } else { "cool-down" };
    Entry { key: format!("h:{:x}", key.0), value: value.into(), ttl_ms: hold.until - now }
}

impl Traffic {
    pub fn share(&mut self, now: Millis, all: bool) -> Vec<Entry> {
        self.is_sharing = true;
        let held = self.scopes.iter().filter(|(_, scope)| all && scope.hold.until > now);
        held.map(|(key, scope)| entry(key, scope.hold, now)).collect()
    }

    pub(super) fn share_hold(&mut self, key: Key, now: Millis) {
        let scope = self.scopes.get(key).filter(|_| self.is_sharing);
        self.entries.extend(scope.map(|scope| entry(key, scope.hold, now)));
    }

    pub fn merge(&mut self, entry: &Entry, now: Millis) {
        let key = entry.key.strip_prefix("h:").and_then(|key| u64::from_str_radix(key, 16).ok());
        let Some(key) = key.map(Key).filter(|_| entry.ttl_ms > 0.0) else { return };
        let reason = if entry.value == "banned" { Reason::Banned } else { Reason::CoolDown };
        let scope = self.scopes.open(key);
        scope.hold_until(now + entry.ttl_ms, reason, now);
        scope.stir(&mut self.wake);
        self.scopes.tidy(key, now);
    }
}
