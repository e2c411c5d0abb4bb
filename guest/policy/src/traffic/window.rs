//! A published limit on calls in any one second.

use std::collections::VecDeque;

use crate::{Millis, SECOND};

/// A second, and a margin for requests that the network bunches together.
const SPAN: Millis = SECOND + 15.0;

/// Bulk calls are spread over this share of the span, so a reply never waits long for a slot.
const BULK_SPREAD: f64 = 0.95;

#[derive(Default)]
pub struct Window {
    sent: VecDeque<Millis>,
    /// When the next bulk call is due.
    bulk_at: Millis,
}

impl Window {
    /// When `count` more calls may have gone.
    pub fn ready_at(&self, limit: usize, now: Millis, count: usize, bulk: bool) -> Millis {
        let free = match (self.sent.len() + count).checked_sub(limit + 1) {
            Some(oldest) => self.sent.get(oldest).map_or(f64::INFINITY, |sent| sent + SPAN),
            None => now,
        };
        match (bulk, count) {
            (false, _) => free,
            (true, 1) => free.max(self.bulk_at),
            (true, _) => f64::INFINITY,
        }
    }

    pub fn spend(&mut self, limit: usize, now: Millis) {
        self.sent.push_back(now);
        if self.sent.len() > limit {
            self.sent.pop_front();
        }
        let spacing = BULK_SPREAD * SPAN / limit as f64;
        self.bulk_at = self.bulk_at.max(now - spacing).min(now) + spacing;
    }

    pub fn forget_at(&self) -> Millis {
        self.sent.back().map_or(0.0, |last| last + SPAN)
    }
}
