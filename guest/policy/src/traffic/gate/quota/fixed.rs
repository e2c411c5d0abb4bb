//! A limit that comes back all at once.

use super::Sample;
use crate::traffic::Reading;
use crate::{Millis, SECOND};

#[derive(Default)]
pub struct Fixed {
    pub limit: f64,
    pub remaining: f64,
    pub opened_at: Millis,
    pub resets_at: Millis,
    pub length: Millis,
    /// Whether `resets_at` is a guess, until a reply from the new window says.
    is_guessed: bool,
}

impl Fixed {
    pub fn left(&self, now: Millis) -> f64 {
        if now >= self.resets_at { self.limit } else { self.remaining }
    }

    pub fn spend(&mut self, now: Millis, amount: f64) {
        self.remaining = self.left(now) - amount;
        if now >= self.resets_at {
            (self.opened_at, self.resets_at, self.is_guessed) =
                (now, now + self.length.min(5.0 * SECOND), true);
        }
    }

    pub fn correct(&mut self, reading: &Reading, sample: &Sample, now: Millis) {
        if sample.sent_at < self.opened_at {
            return;
        }
        let resets_at = now + reading.reset;
        let is_new_window = !self.is_guessed && resets_at > self.resets_at + self.length / 2.0;
        self.remaining = if sample.alone || is_new_window {
            reading.remaining - sample.others_in_flight
        } else {
            self.remaining.min(reading.remaining)
        };
        self.limit = reading.limit.unwrap_or(self.limit).max(reading.remaining + 1.0);
        self.length = self.length.max(reading.reset);
        (self.resets_at, self.is_guessed) = (resets_at, false);
    }
}
