//! Many calls at once: who may go, and when.
//!
//! A request draws on a few nested [`scope`]s. Before each attempt it must pass their
//! [`gate`]s ([`admit`]), and it waits for that only so long ([`patience`]). What comes back
//! sets the gates ([`headers`], [`report`]). Where the server does not say what its limits
//! are, the [`law`] finds their size, and [`spread`] their scope.
//!
//! The calling order is `admit` until it gives a permit, then `observe` at the response's head,
//! `report` once the attempt is judged, and `release` when its body has ended.

mod admit;
mod demand;
mod gate;
mod headers;
mod law;
mod patience;
mod permit;
mod reading;
mod report;
mod scope;
mod scopes;
mod share;
#[cfg(test)]
mod simulation;
mod spread;
mod standing;
mod terms;
mod waiting;

pub use demand::{Ban, Bucket, Cost, Demand, GroupRate, Rate, Reach, Rest, Rules, Urgency};
pub use permit::{Permit, Ticket};
pub use reading::{Reading, Unit};
use rustc_hash::FxHashSet;
pub use terms::{Admission, Bound, Feedback, Limit, Standing, Terms};

use self::scopes::Scopes;
use crate::key::Key;
use crate::{CallId, Entry, Millis};

/// A call opens fewer scopes than this, so forgetting keeps up with any load.
const SWEPT_PER_CALL: usize = 8;

/// The state that calls share.
#[derive(Default)]
pub struct Traffic {
    scopes: Scopes,
    /// The origins that have answered, and so are down if they take no connection.
    answered: FxHashSet<Key>,
    /// This engine's name among others.
    engine: u64,
    is_sharing: bool,
    /// The ceilings under which the other engines have been told that this one has calls.
    claimed: Vec<Key>,
    /// Calls that should ask again, until the driver collects them.
    pub wake: Vec<CallId>,
    /// The same for what other engines should hear.
    pub entries: Vec<Entry>,
}

impl Traffic {
    pub fn new(engine: u64) -> Self {
        Self { engine, ..Self::default() }
    }

    /// Forgets a little of what has expired.
    pub fn sweep(&mut self, now: Millis) {
        self.scopes.sweep(now, SWEPT_PER_CALL);
    }

    /// Forgets all that has expired, and counts what has not.
    pub fn count_scopes(&mut self, now: Millis) -> usize {
        self.scopes.sweep(now, self.scopes.len());
        self.scopes.len()
    }
}
