//! What a call holds: a place in the queues, and then an attempt's share of the limits.

use super::demand::{Cost, Demand};
use super::law::Stamp;
use super::scope::{Level, Levels};
use super::waiting::Place;
use crate::Millis;
use crate::key::Key;

/// A call's place in the queues for one demand. It must be withdrawn unless it led to a permit.
#[derive(Debug, Default)]
pub struct Ticket {
    /// While a call waits at one scope it stays first at the narrower ones that it had to
    /// wait for, so that those behind it are not moved from queue to queue.
    pub(super) places: Levels<(Key, Place)>,
}

/// An attempt that is under way. It must be handed to [`super::Traffic::release`].
#[derive(Debug)]
pub struct Permit(pub(super) Box<Grant>);

#[derive(Debug)]
pub(super) struct Grant {
    pub demand: Demand,
    pub seq: u64,
    pub sent_at: Millis,
    pub charges: Levels<Charge>,
    /// Its number among the credential's attempts, and whether its resource had another lately.
    pub number: u64,
    pub is_busy: bool,
    /// Whether its call has only the one attempt.
    pub is_only: bool,
    /// Whether it went before any limit was known from headers.
    pub was_blind: bool,
    /// Whether the response's headers showed a limit that it did not fit into.
    pub met_limit: bool,
    /// The calls a millisecond that they allow.
    pub stated_rate: Option<f64>,
    /// Whether it counts among its resource's unread refusals.
    pub is_unread: bool,
}

/// An attempt, as one scope counted it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Charge {
    pub key: Key,
    pub stamp: Stamp,
    /// All that the scope had sent, up to and with this attempt.
    pub spent: Cost,
    pub in_quotas: bool,
}

impl Grant {
    pub fn charge(&self, level: Level) -> Option<&Charge> {
        self.charges.get(level as usize)?.as_ref()
    }

    pub fn resource(&self) -> Key {
        self.charge(Level::Resource).map_or(self.demand.resource, |charge| charge.key)
    }
}
