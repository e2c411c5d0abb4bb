//! How things stand for a demand, for failover and the status. Nothing here changes any state.

use super::gate::Ask;
use super::law::Symptom;
use super::scope::Level;
use super::{Bound, Demand, Standing, Traffic};
use crate::settings::Retry;
use crate::{Millis, Reason, SECOND};

/// The room that a scope is taken to have while no limit is known.
const UNKNOWN_ROOM: f64 = 1_000.0;

impl Traffic {
    /// What is left of the holds on a demand.
    pub fn owed(&self, demand: &Demand, now: Millis) -> Millis {
        (self.hold_over(demand, self.resource(demand), now).until - now).max(0.0)
    }

    pub fn standing(&self, demand: &Demand, settings: &Retry, now: Millis) -> Standing {
        let (route, ask) = (self.route(demand, settings), Ask::new(demand, settings, now));
        let mut standing = Standing {
            held_for: self.owed(demand, now),
            is_down: self.resting(demand, route.resource, now).is_some(),
            load: 0.0,
            bound: None,
        };
        for (level, key) in route.levels() {
            let Some(scope) = self.scopes.get(key) else { continue };
            let (in_quotas, waiting) = (route.in_quotas(level), scope.waiting.len());
            let own = Ask { in_flight: scope.in_flight, ..ask };
            // With calls waiting, the gate that lets the first go at this instant still binds the rest.
            let delay = scope.delay(level, &ask, in_quotas).or_else(|| {
                scope.delay(level, &Ask { count: waiting as u32 + 1, ..ask }, in_quotas)
            });

            let probe = scope.limiter.delay(&own).filter(|_| scope.limiter.next_change() > now);
            match scope.limiter.outage(scope.in_flight).zip(probe) {
                // Refusals that have gone on for long are a hold whose length the server does not say.
                Some((Symptom::Throttled, _)) => {
                    standing.held_for =
                        standing.held_for.max(now - scope.failing_since.unwrap_or(now));
                }
                Some((_, probe)) => standing.is_down |= probe.reason == Reason::Outage,
                None => {}
            }
            if let Some(quota) =
                scope.quota_delay(&ask).filter(|quota| in_quotas && quota.until > now + SECOND)
            {
                standing.held_for = standing.held_for.max(quota.until - now);
            }

            let in_flight = f64::from(scope.in_flight);
            let stated =
                if level == Level::Ceiling { settings.max_in_flight } else { UNKNOWN_ROOM };
            let learnt = scope.limiter.slots().map(f64::from);
            let quotas =
                scope.quotas.iter().map(|quota| in_flight + quota.calls_left(&demand.cost, now));
            let room = quotas.chain(learnt).chain(delay.map(|_| in_flight)).fold(stated, f64::min);
            // An origin's calls include those of its other credentials, and a credential's its other models.
            if level == Level::Resource
                || room < UNKNOWN_ROOM
                || (level == Level::Group && !demand.rules.separate)
            {
                standing.load = standing.load.max(
                    (in_flight + waiting as f64 + f64::from(u8::from(delay.is_some())))
                        / room.max(1.0),
                );
            }
            if let Some(delay) = delay.filter(|_| standing.bound.is_none()) {
                let is_stopped =
                    matches!(delay.reason, Reason::Outage | Reason::CoolDown | Reason::Banned);
                let stated = delay
                    .limit
                    .filter(|limit| limit.unit == "requests/s")
                    .map(|limit| limit.amount);
                let seen =
                    Some(scope.limiter.per_second(now)).filter(|&rate| rate > 0.0 && !is_stopped);
                standing.bound = Some(Bound {
                    scope: key,
                    reason: delay.reason,
                    limit: delay.limit,
                    per_second: stated.or(seen),
                });
            }
        }
        standing
    }
}
