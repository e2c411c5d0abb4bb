//! A limit that holds in any span of time, wherever the span starts.

use std::collections::VecDeque;

use crate::Millis;

/// What has been sent lately: when each amount leaves the window, and the running total.
#[derive(Default)]
pub struct Window {
    sent: VecDeque<(Millis, f64)>,
    total: f64,
    /// The part of the total that has left.
    expired: f64,
}

impl Window {
    /// When `amount` more fits. More than the limit needs the whole window to itself.
    pub fn ready_at(&self, limit: f64, amount: f64) -> Millis {
        let must_expire = self.total + amount.min(limit) - limit;
        if must_expire <= self.expired {
            return 0.0;
        }
        let last = self.sent.partition_point(|&(_, total)| total < must_expire);
        self.sent.get(last).or(self.sent.back()).map_or(0.0, |&(leaves_at, _)| leaves_at)
    }

    pub fn commit(&mut self, amount: f64, span: Millis, now: Millis) {
        while let Some((_, total)) = self.sent.pop_front_if(|(leaves_at, _)| *leaves_at <= now) {
            self.expired = total;
        }
        self.total += amount;
        self.sent.push_back((now + span, self.total));
    }

    pub fn forget_at(&self) -> Millis {
        self.sent.back().map_or(0.0, |&(leaves_at, _)| leaves_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_fits_once_enough_has_left() {
        let mut window = Window::default();
        for (now, amount) in [(0.0, 50.0), (2_000.0, 4.0), (2_100.0, 3.0), (2_200.0, 1.0)] {
            window.commit(amount, 1_000.0, now);
        }
        let cases = [(2.0, 0.0), (3.0, 3_000.0), (6.0, 3_000.0), (7.0, 3_100.0), (99.0, 3_200.0)];
        for (amount, expected) in cases {
            assert_eq!(window.ready_at(10.0, amount), expected, "{amount}");
        }
    }
}
