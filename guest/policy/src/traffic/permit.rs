//! An attempt's share of the limits.

use super::demand::{Cost, Demand};
use crate::Millis;
use crate::key::Key;

/// An attempt that is under way. It must be handed to [`super::Traffic::release`].
#[derive(Debug)]
pub struct Permit {
    pub(super) demand: Demand,
    pub(super) seq: u64,
    pub(super) sent_at: Millis,
    pub(super) lane: Key,
    pub(super) origin_attempt: u64,
    pub(super) lane_attempt: u64,
    pub(super) spent: Cost,
    pub(super) started_alone: bool,
    pub(super) was_blind: bool,
    pub(super) met_limit: bool,
    pub(super) is_refused: bool,
}
