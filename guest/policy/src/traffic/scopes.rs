//! The scopes of which something is known, and forgetting them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::scope::Scope;
use crate::key::Key;
use crate::{DAY, Millis};

/// Past this many idle scopes, another is kept only for a hold.
const MOST_IDLE: usize = 4_096;
/// Past this many, not even for that. Each call still obeys its own hint.
const MOST_HELD: usize = 65_536;
/// So many forgotten scopes are kept for use again, so that a healthy call allocates none.
const MOST_SPARE: usize = 64;

#[derive(Default)]
struct Kept {
    scope: Scope,
    /// Whether it is in `idle`.
    is_listed: bool,
}

#[derive(Default)]
pub struct Scopes {
    known: FxHashMap<Key, Box<Kept>>,
    /// Idle scopes, by the millisecond at which to look at them again.
    idle: BinaryHeap<Reverse<(u64, Key)>>,
    #[expect(clippy::vec_box, reason = "it is the allocations that are saved")]
    spare: Vec<Box<Kept>>,
}

impl Scopes {
    pub fn len(&self) -> usize {
        self.known.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key, &Scope)> {
        self.known.iter().map(|(&key, kept)| (key, &kept.scope))
    }

    pub fn get(&self, key: Key) -> Option<&Scope> {
        self.known.get(&key).map(|kept| &kept.scope)
    }

    pub fn get_mut(&mut self, key: Key) -> Option<&mut Scope> {
        self.known.get_mut(&key).map(|kept| &mut kept.scope)
    }

    /// The scope, made if need be. Follow with [`Self::tidy`] unless it is left busy.
    pub fn open(&mut self, key: Key) -> &mut Scope {
        &mut self.known.entry(key).or_insert_with(|| self.spare.pop().unwrap_or_default()).scope
    }

    /// Forgets a scope that nobody needs, now or when what it knows has expired.
    pub fn tidy(&mut self, key: Key, now: Millis) {
        let kept = self.known.get_mut(&key);
        let Some(kept) = kept.filter(|kept| !kept.is_listed && !kept.scope.is_busy()) else {
            return;
        };
        let (scope, at) = (&kept.scope, kept.scope.forget_at());
        let is_vital =
            scope.hold.until > now || scope.wide().is_some() || scope.limiter.is_limiting();
        if at > now && self.idle.len() < if is_vital { MOST_HELD } else { MOST_IDLE } {
            kept.is_listed = true;
            self.idle.push(Reverse((at.min(now + DAY).ceil() as u64, key)));
        } else if let Some(mut kept) = self.known.remove(&key)
            && self.spare.len() < MOST_SPARE
        {
            *kept = Kept::default();
            self.spare.push(kept);
        }
    }

    /// Looks at up to `most` idle scopes that are due.
    pub fn sweep(&mut self, now: Millis, most: usize) {
        for _ in 0..most {
            let due = self.idle.peek().filter(|Reverse((at, _))| *at as f64 <= now);
            let Some(&Reverse((_, key))) = due else { return };
            self.idle.pop();
            if let Some(kept) = self.known.get_mut(&key) {
                kept.is_listed = false;
            }
            self.tidy(key, now);
        }
    }
}
