//! A limit, as one response's headers describe it.

use super::demand::{Cost, Reach};
use crate::key::Key;
use crate::{MINUTE, Millis, SECOND};

/// What a limit counts. A scope has at most one limit of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Requests,
    Tokens,
    ProjectTokens,
    InputTokens,
    OutputTokens,
}

impl Unit {
    pub fn of(self, cost: &Cost) -> f64 {
        match self {
            Self::Requests => cost.requests,
            Self::Tokens | Self::ProjectTokens => cost.input + cost.output,
            Self::InputTokens => cost.input,
            Self::OutputTokens => cost.output,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub unit: Unit,
    pub limit: Option<f64>,
    pub remaining: f64,
    /// The time until the limit is whole again.
    pub reset: Millis,
    /// By how much `reset` may overstate it.
    pub rounding: Millis,
    /// Units a millisecond, for a limit that refills steadily and not all at once.
    pub refill: Option<f64>,
    /// The provider's own name for the limit.
    pub bucket: Option<Key>,
    pub reach: Reach,
}

impl Reading {
    /// A number of requests that comes back all at once.
    pub fn window(limit: Option<f64>, remaining: f64, reset: Millis) -> Self {
        Self {
            unit: Unit::Requests,
            limit,
            remaining,
            reset: reset.max(0.0),
            rounding: 0.0,
            refill: None,
            bucket: None,
            reach: Reach::Resource,
        }
    }

    /// A model provider's limit, whose reset means "full again".
    pub fn per_minute(
        unit: Unit,
        limit: Option<f64>,
        remaining: f64,
        reset: Option<Millis>,
    ) -> Option<Self> {
        let Some(limit) = limit.filter(|&limit| limit >= 1.0) else {
            return Some(Self { unit, ..Self::window(None, remaining, reset?) });
        };
        let used = (limit - remaining).max(0.0);
        let reset = reset.unwrap_or(MINUTE * used / limit).max(0.0);
        // No limit per minute takes longer than that to fill: this one is per hour, or per day.
        let refill =
            if reset > MINUTE + 2.0 * SECOND { used.max(1.0) / reset } else { limit / MINUTE };
        Some(Self {
            unit,
            limit: Some(limit),
            remaining,
            reset,
            rounding: 0.0,
            refill: Some(refill),
            bucket: None,
            reach: Reach::Resource,
        })
    }

    /// The time to the next free slot for `cost`, which is zero if there is one now.
    pub fn time_to_afford(&self, cost: &Cost) -> Millis {
        let shortfall = self.unit.of(cost).max(1.0) - self.remaining;
        if shortfall <= 0.0 {
            return 0.0;
        }
        self.refill.map_or(self.reset, |refill| (shortfall / refill).min(self.reset))
    }
}
