//! All that is known about one origin, account, pool or lane; and forgetting it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::ban::{Offences, Strikes};
use super::demand::Cost;
use super::health::Health;
use super::pace::Pace;
use super::quota::Quota;
use super::ramp::Ramp;
use super::window::Window;
use crate::key::Key;
use crate::queue::Queue;
use crate::{CallId, DAY, Millis, Reason};

/// A time before which nothing is sent.
#[derive(Clone, Copy)]
pub struct Hold {
    pub until: Millis,
    pub reason: Reason,
}

impl Default for Hold {
    fn default() -> Self {
        Self { until: 0.0, reason: Reason::CoolDown }
    }
}

impl Hold {
    pub fn later(self, other: Self) -> Self {
        if other.until > self.until { other } else { self }
    }
}

/// A scope of which nothing is known is the same as a default one, and takes no memory.
#[derive(Default)]
pub struct Scope {
    pub hold: Hold,
    /// The calls that wait for its hold or its pace.
    pub queue: Queue,
    pub in_flight: u32,
    /// Those of them whose head asked for a wait, and whose body has yet to say how long.
    pub unread_refusals: u32,
    /// Attempts sent, which numbers them.
    pub attempts: u64,
    pub spent: Cost,
    pub ramp: Ramp,
    pub pace: Pace,
    pub quotas: Vec<Quota>,
    pub window: Window,
    /// Until when a limit that binds only once it is met does bind.
    pub window_until: Millis,
    pub health: Health,
    pub strikes: Option<Strikes>,
    pub offences: Offences,
    /// For each of Discord's bucket ids, and each route that shares one, the route that names it.
    pub routes: FxHashMap<Key, Key>,
    pub keep_until: Millis,
    is_listed: bool,
}

impl Scope {
    /// Lengthens the hold, and never shortens it.
    pub fn hold_until(&mut self, until: Millis, reason: Reason, now: Millis) {
        self.hold = self.hold.later(Hold { until: until.min(now + DAY), reason });
    }

    /// Has the first in each queue look again.
    pub fn stir(&self, wake: &mut Vec<CallId>) {
        wake.extend(self.queue.first());
        wake.extend(self.health.held.first());
    }

    fn is_busy(&self) -> bool {
        self.in_flight > 0 || !self.queue.is_empty() || !self.health.held.is_empty()
    }

    fn forget_at(&self) -> Millis {
        let parts = [
            self.hold.until,
            self.keep_until,
            self.window_until,
            self.ramp.forget_at(),
            self.pace.forget_at(),
            self.window.forget_at(),
            self.health.forget_at(),
            self.offences.forget_at(),
            self.strikes.as_ref().map_or(0.0, Strikes::forget_at),
        ];
        self.quotas.iter().map(Quota::forget_at).chain(parts).fold(0.0, f64::max)
    }
}

#[derive(Default)]
pub struct Scopes {
    known: FxHashMap<Key, Box<Scope>>,
    /// Idle scopes, by the millisecond at which to look at them again.
    idle: BinaryHeap<Reverse<(u64, Key)>>,
}

impl Scopes {
    pub fn len(&self) -> usize {
        self.known.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key, &Scope)> {
        self.known.iter().map(|(&key, scope)| (key, &**scope))
    }

    pub fn get(&self, key: Key) -> Option<&Scope> {
        self.known.get(&key).map(|scope| &**scope)
    }

    pub fn get_mut(&mut self, key: Key) -> Option<&mut Scope> {
        self.known.get_mut(&key).map(|scope| &mut **scope)
    }

    /// The scope, made if need be. Follow with [`Self::tidy`] unless it is left busy.
    pub fn open(&mut self, key: Key) -> &mut Scope {
        self.known.entry(key).or_default()
    }

    /// Forgets a scope that nobody needs, now or when what it knows has expired.
    pub fn tidy(&mut self, key: Key, now: Millis) {
        let Some(scope) =
            self.known.get_mut(&key).filter(|scope| !scope.is_listed && !scope.is_busy())
        else {
            return;
        };
        let at = scope.forget_at();
        if at <= now {
            self.known.remove(&key);
        } else {
            scope.is_listed = true;
            self.idle.push(Reverse((at.min(now + DAY).ceil() as u64, key)));
        }
    }

    /// Looks at up to `most` idle scopes that are due.
    pub fn sweep(&mut self, now: Millis, most: usize) {
        for _ in 0..most {
            let Some(&Reverse((_, key))) =
                self.idle.peek().filter(|Reverse((at, _))| *at as f64 <= now)
            else {
                return;
            };
            self.idle.pop();
            if let Some(scope) = self.get_mut(key) {
                scope.is_listed = false;
            }
            self.tidy(key, now);
        }
    }
}
