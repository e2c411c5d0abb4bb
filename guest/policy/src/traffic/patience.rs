//! How long a call waits for a scope that takes nothing.

use super::admit::Route;
use super::gate::Hold;
use super::law::Symptom;
use super::{Admission, Terms, Traffic};
use crate::{Millis, Reason, SECOND};

/// A call that has seen its scope succeed is part of a backlog, and waits this many times longer.
const BACKLOG: f64 = 10.0;
/// When to suggest coming back to a server that has named no time.
const RETURN: Millis = 5.0 * SECOND;

impl Traffic {
    /// Defers a call that has waited long enough, or says when it next might have.
    pub(super) fn check_patience(
        &self,
        route: Route,
        hold: Hold,
        terms: &Terms,
        now: Millis,
    ) -> Result<Millis, Admission> {
        let settings = terms.settings;
        let through_failures = settings.outage_wait;
        // As long as the call could have waited alone. One with a single attempt still sits out a hold.
        let through_refusals = f64::from(settings.attempts.max(2) - 1) * settings.max_wait;
        let mut look_again_at = f64::INFINITY;
        let mut has_moved = false;
        for scope in route.levels().filter_map(|(_, key)| self.scopes.get(key)) {
            let moved_at = scope.succeeded_at.filter(|&at| at > terms.entered);
            has_moved |= moved_at.is_some();
            let give_up_at = |patience: Millis, since: Millis| match moved_at {
                Some(at) => (at + BACKLOG * patience).max(since + patience),
                None => terms.entered.max(since) + patience,
            };
            let failing_since = scope.failing_since.unwrap_or(now);
            let shortage = scope.shortage().filter(|_| scope.in_flight == 0);
            let (at, reason) = match scope.limiter.outage(scope.in_flight) {
                _ if let Some(shortage) = shortage => {
                    (terms.entered.max(shortage.since) + through_failures, Reason::Shortage)
                }
                _ if scope.hold(now).until > now => {
                    (give_up_at(through_refusals, failing_since), hold.reason)
                }
                // With no patience at all, a call may still wait for a pace to be found.
                Some(Symptom::Throttled) => {
                    (give_up_at(through_refusals.max(RETURN), failing_since), Reason::Pacing)
                }
                Some(_) => {
                    // Calls that have sat out a hint get a probe before they give up.
                    let probed_by = if scope.hold.until > failing_since {
                        scope.hold.until + RETURN
                    } else {
                        0.0
                    };
                    let probed_by = probed_by.min(give_up_at(through_refusals, failing_since));
                    (give_up_at(through_failures, failing_since).max(probed_by), Reason::Outage)
                }
                None => continue,
            };
            if at <= now || (reason == hold.reason && at < hold.until) {
                return Err(Admission::Defer {
                    wait: if hold.until > now { hold.until - now } else { RETURN },
                    reason,
                });
            }
            look_again_at = look_again_at.min(at);
        }
        // Trouble may begin, or change its kind, while the call sleeps. It is then bound to wake in time.
        let shortest = through_failures.min(through_refusals).max(SECOND);
        Ok(look_again_at.min(now + shortest * if has_moved { BACKLOG } else { 1.0 }))
    }
}
