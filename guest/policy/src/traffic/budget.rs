//! A bound on the load that retries add.
//!
//! When half of all calls fail, three attempts each nearly double the load on a server
//! that is already struggling. Retries are paid for: by time, and by first attempts.

use crate::{Millis, SECOND};

const PER_SECOND: f64 = 10.0;
const PER_CALL: f64 = 0.2;
/// How far ahead the budget can be saved up, or borrowed.
const HORIZON: Millis = 10.0 * SECOND;
const RESERVE: f64 = PER_SECOND * HORIZON / SECOND;

#[derive(Default)]
pub struct Budget {
    /// Retries in hand, counted from the full reserve of a quiet client.
    balance: f64,
    at: Millis,
}

impl Budget {
    pub fn deposit(&mut self, now: Millis) {
        self.advance(now);
        self.balance += PER_CALL;
    }

    /// Pays for a retry, and returns how long it must wait to be covered. `None` if too long.
    pub fn withdraw(&mut self, now: Millis) -> Option<Millis> {
        self.advance(now);
        let wait = (1.0 - RESERVE - self.balance).max(0.0) * SECOND / PER_SECOND;
        (wait <= HORIZON).then(|| {
            self.balance -= 1.0;
            wait
        })
    }

    pub fn forget_at(&self) -> Millis {
        if self.balance < 0.0 { self.at - self.balance * SECOND / PER_SECOND } else { 0.0 }
    }

    /// A debt is paid off steadily. Savings fade, so that yesterday's calls fund no storm today.
    fn advance(&mut self, now: Millis) {
        let elapsed = now - std::mem::replace(&mut self.at, now);
        self.balance = if self.balance < 0.0 {
            (self.balance + PER_SECOND * elapsed / SECOND).min(0.0)
        } else {
            self.balance * (1.0 - elapsed / HORIZON).max(0.0)
        };
    }
}
