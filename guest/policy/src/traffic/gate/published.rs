//! Rates from a provider's documentation.

use super::window::Window;
use super::{Ask, Delay};
use crate::traffic::{Limit, Rate};
use crate::{MINUTE, Millis, SECOND};

/// A resource's rate is kept a little short, since the network bunches requests together.
const MARGIN: f64 = 1.005;
const LONGEST_INTERVAL: Millis = 5.0 * SECOND;
/// Timers run late, and the lateness must not add up.
const LATENESS: Millis = 2.0;
/// A second, and a margin for the same bunching.
const SPAN: Millis = SECOND + 15.0;
/// Bulk calls are spread over this share of the span, so a reply never waits long for its turn.
const BULK_SPREAD: f64 = 0.95;
/// How long a group's limit binds after it was last met.
const MEMORY: Millis = 10.0 * MINUTE;

/// The rate of a resource that has been throttled.
pub struct ResourceLimit {
    interval: Millis,
    next_at: Millis,
    /// How far `next_at` may lag, which is how large a burst may be.
    slack: Millis,
    sent: u32,
}

impl ResourceLimit {
    /// Keeps to the published rate, or to less if that too was refused straight away.
    pub fn after(earlier: Option<&Self>, rate: Rate, hint: Option<Millis>, now: Millis) -> Self {
        let interval = match earlier.filter(|earlier| now < earlier.forget_at()) {
            Some(earlier) if earlier.sent <= 3 && now < earlier.next_at => {
                (1.25 * earlier.interval).min(LONGEST_INTERVAL.max(earlier.interval))
            }
            Some(earlier) => earlier.interval,
            None => MARGIN * rate.interval,
        };
        let slack = ((rate.burst - 1.0) * rate.interval).max(LATENESS);
        Self { interval, next_at: now + hint.unwrap_or(interval).min(interval), slack, sent: 0 }
    }

    pub fn delay(&self, ask: &Ask) -> Option<Delay> {
        let until = self.next_at + f64::from(ask.count - 1) * self.interval;
        Some(Delay::pacing(until, Limit::requests(SECOND / self.interval, "profile")))
    }

    pub fn commit(&mut self, now: Millis) {
        self.next_at = self.next_at.max(now - self.slack) + self.interval;
        self.sent = self.sent.saturating_add(1);
    }

    pub fn forget_at(&self) -> Millis {
        self.next_at + MINUTE
    }
}

/// A limit on a group's calls in any one second.
#[derive(Default)]
pub struct GroupLimit {
    window: Window,
    /// When the next bulk call is due.
    bulk_at: Millis,
    /// Until when a limit that binds only once it is met does bind.
    met_until: Millis,
}

impl GroupLimit {
    pub fn delay(&self, ask: &Ask) -> Option<Delay> {
        let rate =
            ask.demand.rules.group_rate.filter(|rate| rate.always || ask.now < self.met_until)?;
        let limit = f64::from(rate.per_second);
        let free = self.window.ready_at(limit, ask.count.into());
        let until = match ask.is_bulk {
            true => ask.if_first(free.max(self.bulk_at)),
            false if ask.count > rate.per_second.max(1) => f64::INFINITY,
            false => free,
        };
        Some(Delay::pacing(until, Limit::requests(limit, "profile")))
    }

    pub fn commit(&mut self, ask: &Ask) {
        let Some(rate) = ask.demand.rules.group_rate else { return };
        self.window.commit(1.0, SPAN, ask.now);
        let spacing = BULK_SPREAD * SPAN / f64::from(rate.per_second.max(1));
        self.bulk_at = self.bulk_at.max(ask.now - spacing).min(ask.now) + spacing;
    }

    /// Notes a refusal. Returns whether the limit was being kept when its attempt was sent.
    pub fn meet(&mut self, sent_at: Millis, now: Millis) -> bool {
        let was_kept = sent_at > self.met_until - MEMORY && now < self.met_until;
        self.met_until = now + MEMORY;
        was_kept
    }

    pub fn forget_at(&self) -> Millis {
        self.window.forget_at().max(self.met_until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::key::Key;
    use crate::settings::Retry;
    use crate::traffic::{Demand, GroupRate, Rules};

    #[test]
    fn a_group_keeps_to_its_rate_when_that_binds() {
        let cases = [
            ("always", true, false, false, [0.0, 0.0, 1_015.0, 1_015.0]),
            ("not yet met", false, false, false, [0.0; 4]),
            ("met", false, true, false, [0.0, 0.0, 1_015.0, 1_015.0]),
            ("bulk is spread", true, false, true, [0.0, 482.0, 1_015.0, 1_497.0]),
        ];
        for (case, always, is_met, is_bulk, expected) in cases {
            let rules =
                Rules { group_rate: Some(GroupRate { per_second: 2, always }), ..Rules::default() };
            let (demand, settings) = (Demand::new(Key(1), Key(2), rules), Retry::default());
            let (mut limit, mut ask) =
                (GroupLimit::default(), Ask { is_bulk, ..Ask::new(&demand, &settings, 0.0) });
            if is_met {
                limit.meet(0.0, 0.0);
            }
            let times = [(); 4].map(|()| {
                ask.now = ask.longest([limit.delay(&ask)]).map_or(ask.now, |delay| delay.until);
                limit.commit(&ask);
                ask.now.round()
            });
            assert_eq!(times, expected, "{case}");
        }
    }

    #[test]
    fn a_resource_slows_further_only_if_its_published_rate_is_refused() {
        let rate = Rate { interval: SECOND, burst: 1.0 };
        for (sent, expected) in [(1, 1_256.0), (10, 1_005.0)] {
            let mut limit = ResourceLimit::after(None, rate, None, 0.0);
            (0..sent).for_each(|_| limit.commit(limit.next_at));
            let next = ResourceLimit::after(Some(&limit), rate, None, limit.next_at - 900.0);
            assert_eq!(next.interval.round(), expected, "after {sent} calls");
        }
    }
}
