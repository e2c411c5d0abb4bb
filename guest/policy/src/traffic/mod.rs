//! Many calls at once: who may go, and when.

mod admit;
mod ban;
mod demand;
mod health;
mod learn;
mod pace;
mod permit;
mod quota;
mod ramp;
mod reading;
mod scope;
mod share;
mod terms;
mod window;

pub use demand::{Ban, Bucket, Cost, Demand, GroupRate, Rate, Reach, Rest, Rules, Urgency};
pub use permit::Permit;
pub use reading::{Reading, Unit};
pub use terms::{Admission, Bound, Feedback, Limit, Standing, Terms};

use self::scope::Scopes;
use crate::key::Key;
use crate::queue::Rank;
use crate::{CallId, Entry, Millis};

/// A call opens fewer scopes than this, so forgetting keeps up with any load.
const SWEPT_PER_CALL: usize = 6;

/// The state that calls share.
#[derive(Default)]
pub struct Traffic {
    scopes: Scopes,
    is_sharing: bool,
    /// Calls that should ask again, until the driver collects them.
    pub wake: Vec<CallId>,
    /// The same for what other engines should hear.
    pub entries: Vec<Entry>,
}

/// A call's place in the queues for one demand.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ticket {
    call: CallId,
    outage: Option<(Key, Rank)>,
    lane: Option<(Key, Rank)>,
    pool: Option<(Key, Rank)>,
}

impl Traffic {
    pub fn new(_engine_id: u64) -> Self {
        Self::default()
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

    /// The demand's resource, or that of the route whose bucket it turned out to share.
    fn lane(&self, path: &Demand) -> Key {
        let shared = path.bucket.and_then(|bucket| {
            let &route = self.scopes.get(path.credential)?.routes.get(&bucket.route)?;
            Some(Bucket { route, ..bucket }.resource())
        });
        shared.unwrap_or(path.resource)
    }
}
