//! Many calls at once: who may go, and when.
//!
//! Before each attempt a call must be first in its line ([`order`]), clear of any
//! outage ([`health`]), and through the gates of its lane and its pool ([`admit`]).
//! What comes back is learnt from ([`learn`]), and told to other engines ([`share`]).

mod admit;
mod ban;
mod budget;
mod demand;
mod health;
mod learn;
mod memory;
mod order;
mod pace;

mod queue;
mod quota;
mod ramp;
mod reading;
mod scope;
mod share;
mod window;

pub use admit::{Admission, Plea};
pub use learn::{Landing, Sign};
pub use memory::LARGEST_BODY;
pub use demand::{Ban, Bucket, Cost, Demand, GroupRate, Rate, Reach, Rest, Rules, Urgency};
pub use reading::{Reading, Unit};

use self::memory::Memory;
use self::order::{Order, Place};
use self::queue::Rank;
use self::scope::Scopes;
use crate::key::Key;
use crate::{CallId, Lesson, Millis};

/// A call opens fewer scopes than this, so forgetting keeps up with any load.
const SWEPT_PER_CALL: usize = 6;

/// The state that calls share.
#[derive(Default)]
pub struct Traffic {
    order: Order,
    scopes: Scopes,
    memory: Memory,
    entered: u64,
    /// This engine's name among others, if it shares what it learns.
    teacher: Option<u32>,
    /// Calls that should ask again, until the driver collects them.
    pub wake: Vec<CallId>,
    /// The same for lessons.
    pub lessons: Vec<Lesson>,
}

/// One call's hold on the shared state. It must be handed to [`Traffic::leave`].
#[derive(Debug)]
pub struct Ticket {
    place: Place,
    seats: Seats,
    flight: Option<Flight>,
    holds_memory: bool,
}

/// Where a call is queued. While it waits at its pool it stays first in its lane, so
/// that the pool's queue has one call from each lane, and nobody is moved twice.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Seats {
    outage: Option<(Key, Rank)>,
    lane: Option<(Key, Rank)>,
    pool: Option<(Key, Rank)>,
}

/// An attempt that is under way.
#[derive(Clone, Copy, Debug)]
struct Flight {
    sent_at: Millis,
    lane: Key,
    /// Its number among the origin's attempts, and among the lane's.
    origin_attempt: u64,
    lane_attempt: u64,
    /// All that the lane had sent, up to and with this attempt.
    spent: Cost,
    started_alone: bool,
    /// Whether it went before any of the lane's limits was known.
    was_blind: bool,
    /// Whether the response's headers showed a limit that it did not fit into.
    met_limit: bool,
    /// Whether it counts among its lane's unread refusals.
    is_refused: bool,
}

impl Ticket {
    /// Whether its line is still unknown, and holds later calls up.
    pub fn is_at_door(&self) -> bool {
        self.place.is_at_door()
    }
}

impl Traffic {
    pub fn new(teacher: Option<u32>) -> Self {
        Self { teacher, ..Self::default() }
    }

    pub fn enter(&mut self, call: CallId, path: &Path, bulk: bool, now: Millis) -> Ticket {
        self.scopes.sweep(now, SWEPT_PER_CALL);
        self.entered += 1;
        let place = Place::new(call, self.entered, bulk, path.account);
        Ticket { place, seats: Seats::default(), flight: None, holds_memory: false }
    }

    /// Keeps the place of a call whose line is not known yet.
    pub fn stand_at_door(&mut self, ticket: &mut Ticket) {
        self.order.stand_at_door(&mut ticket.place);
    }

    /// Puts a call in its line, or notes that it has none.
    pub fn settle(&mut self, ticket: &mut Ticket, path: &Path) {
        self.order.settle(&mut ticket.place, path.line, &mut self.wake);
    }

    /// Whether the call may hold `bytes` of its body. If not, it is woken when that may have changed.
    pub fn claim_memory(&mut self, ticket: &mut Ticket, bytes: u32) -> bool {
        ticket.holds_memory = true;
        self.memory.claim(ticket.place.call, ticket.place.seq, bytes, &mut self.wake)
    }

    /// Gives back what was claimed beyond `bytes`.
    pub fn trim_memory(&mut self, ticket: &Ticket, bytes: u32) {
        if ticket.holds_memory {
            self.memory.trim(ticket.place.seq, bytes, &mut self.wake);
        }
    }

    /// Frees all that a call holds.
    pub fn leave(&mut self, ticket: &mut Ticket, path: &Path, now: Millis) {
        self.land(ticket, path, Landing::default(), now);
        self.seat(ticket, Seats::default(), now);
        self.order.leave(&mut ticket.place, &mut self.wake);
        self.trim_memory(ticket, 0);
    }

    /// Forgets all that has expired, and counts what has not.
    pub fn count_scopes(&mut self, now: Millis) -> usize {
        self.scopes.sweep(now, self.scopes.len());
        self.scopes.len() + self.order.len()
    }

    /// The call's lane, or that of the route whose bucket it turned out to share.
    fn lane(&self, path: &Path) -> Key {
        let shared = path.bucket.and_then(|bucket| {
            let &route = self.scopes.get(path.account)?.routes.get(&bucket.route)?;
            Some(Bucket { route, ..bucket }.lane())
        });
        shared.unwrap_or(path.lane)
    }
}
