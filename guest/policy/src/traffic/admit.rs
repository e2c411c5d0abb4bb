//! Whether a call may make an attempt now.

use super::gate::{Ask, Attempt, Ceiling, Hold};
use super::permit::{Charge, Grant};
use super::scope::{Level, Levels};
use super::waiting::Place;
use super::{Admission, Bucket, Demand, Permit, Terms, Ticket, Traffic, Urgency};
use crate::key::Key;
use crate::settings::Retry;
use crate::{CallId, Millis, Reason, Reply, SECOND};

/// How long a scope that has many calls is remembered after its last.
const BUSY_MEMORY: Millis = 10.0 * SECOND;

/// The scopes that a demand passes through.
#[derive(Clone, Copy)]
pub(super) struct Route {
    keys: Levels<Key>,
    pub resource: Key,
    ceiling: Option<Key>,
    /// A resource with limit headers of its own is not counted by those that widened to its group.
    has_own_quota: bool,
}

impl Route {
    pub fn levels(self) -> impl Iterator<Item = (Level, Key)> {
        Level::ALL.into_iter().zip(self.keys).filter_map(|(level, key)| Some((level, key?)))
    }

    pub fn in_quotas(self, level: Level) -> bool {
        level == Level::Resource || !self.has_own_quota
    }
}

impl Traffic {
    /// Asking again is harmless. With any answer but a wait, the call has left the queues.
    pub fn admit(
        &mut self,
        ticket: &mut Ticket,
        demand: &Demand,
        terms: &Terms,
        now: Millis,
    ) -> Admission {
        let route = self.route(demand, terms.settings);
        let attempt = match terms.attempts {
            0 => Attempt::First,
            spent if spent + 1 < terms.settings.attempts => Attempt::Retry,
            _ => Attempt::Last,
        };
        let ask = Ask { attempt, is_bulk: terms.is_bulk, ..Ask::new(demand, terms.settings, now) };
        if let Some(key) = route.ceiling {
            self.claim(key, now);
        }
        for (_, key) in route.levels() {
            self.scopes.get_mut(key).into_iter().for_each(|scope| scope.advance(now));
        }

        let mut places = Levels::default();
        let admission = self
            .check_holds(route, demand, terms, now)
            .or_else(|| self.check_gates(ticket, &mut places, route, &ask, terms))
            .unwrap_or_else(|| Admission::Go(self.commit(route, &ask, terms)));
        self.queue(ticket, places, terms.call, now);
        for (_, key) in route.levels() {
            let first = self.scopes.get_mut(key).and_then(|scope| scope.alert(false));
            self.wake.extend(first.filter(|&first| first != terms.call));
        }
        if let Some(key) = route.ceiling {
            self.scopes.tidy(key, now);
        }
        admission
    }

    /// Leaves the queues.
    pub fn withdraw(&mut self, ticket: &mut Ticket, now: Millis) {
        self.queue(ticket, Levels::default(), 0, now);
    }

    /// The demand's resource, or that of the route whose bucket it turned out to share.
    pub(super) fn resource(&self, demand: &Demand) -> Key {
        let shared = demand.bucket.and_then(|bucket| {
            let &route = self.scopes.get(demand.credential)?.wide()?.routes.get(&bucket.route)?;
            Some(Bucket { route, ..bucket }.resource())
        });
        shared.unwrap_or(demand.resource)
    }

    pub(super) fn route(&self, demand: &Demand, settings: &Retry) -> Route {
        let resource = self.resource(demand);
        // A long poll would keep a place under the ceiling from the calls that do the work.
        let has_ceiling = Ceiling::is_set(settings) && demand.rules.urgency == Urgency::Normal;
        let ceiling = has_ceiling
            .then(|| demand.credential.child("ceiling").join(demand.model.unwrap_or_default()));
        let group = Some(demand.group).filter(|&group| group != resource);
        let credential =
            Some(demand.credential).filter(|&key| key != demand.group && key != resource);
        let has_own_quota = self.scopes.get(resource).is_some_and(|scope| !scope.quotas.is_empty());
        Route {
            keys: [Some(resource), ceiling, group, credential, Some(demand.origin)],
            resource,
            ceiling,
            has_own_quota,
        }
    }

    /// The latest of the holds that bind a demand.
    pub(super) fn hold_over(&self, demand: &Demand, resource: Key, now: Millis) -> Hold {
        let keys: &[Key] = match demand.rules.urgency {
            Urgency::Normal => {
                &[resource, demand.resource, demand.group, demand.credential, demand.origin]
            }
            Urgency::OwnHints => &[resource],
            Urgency::Immediate => return Hold::default(),
        };
        let scopes = keys.iter().chain(&demand.item).filter_map(|&key| self.scopes.get(key));
        scopes.map(|scope| scope.hold(now)).fold(Hold::default(), Hold::later)
    }

    /// The reply to give in place of a real try.
    pub(super) fn resting(&self, demand: &Demand, resource: Key, now: Millis) -> Option<&Reply> {
        demand.rules.rest.filter(|_| demand.rules.urgency != Urgency::Immediate)?;
        let mut scopes =
            [demand.credential, resource].into_iter().filter_map(|key| self.scopes.get(key));
        scopes.find_map(|scope| scope.strikes.as_ref()?.resting(now))
    }

    /// What keeps a call back without a queue.
    fn check_holds(
        &self,
        route: Route,
        demand: &Demand,
        terms: &Terms,
        now: Millis,
    ) -> Option<Admission> {
        let hold = self.hold_over(demand, route.resource, now);
        if !terms.can_wait(hold.until, now) {
            return Some(Admission::Defer { wait: hold.until - now, reason: hold.reason });
        }
        if terms.not_before > now {
            // A call that fails alone is bounded by its attempts. Among others it may have waited its turn too.
            let mut scopes = route.levels().filter_map(|(_, key)| self.scopes.get(key));
            let is_shared = demand.rules.urgency == Urgency::Normal
                && scopes.any(|scope| scope.limiter.outage(scope.in_flight).is_some());
            let look_again_at = if is_shared {
                self.check_patience(route, hold, terms, now)
            } else {
                Ok(f64::INFINITY)
            };
            return Some(look_again_at.map_or_else(
                |deferral| deferral,
                |at| Admission::Wait { until: terms.not_before.min(at), reason: None },
            ));
        }
        if let Some(refusal) = self.resting(demand, route.resource, now) {
            return Some(Admission::Rested(refusal.clone()));
        }
        // An item has no queue, nor has a resource that turned out to share another's bucket.
        let renamed = Some(demand.resource).filter(|&key| key != route.resource);
        let mut apart =
            demand.item.into_iter().chain(renamed).filter_map(|key| self.scopes.get(key));
        let is_apart =
            demand.rules.urgency != Urgency::Normal || apart.any(|scope| scope.hold.until > now);
        (is_apart && hold.until > now)
            .then_some(Admission::Wait { until: hold.until, reason: Some(hold.reason) })
    }

    /// A call passes a scope if it is first and there is room, or if there is room for all.
    fn check_gates(
        &self,
        ticket: &Ticket,
        places: &mut Levels<(Key, Place)>,
        route: Route,
        ask: &Ask,
        terms: &Terms,
    ) -> Option<Admission> {
        if ask.demand.rules.urgency != Urgency::Normal {
            return None;
        }
        let (now, hold) = (ask.now, self.hold_over(ask.demand, route.resource, ask.now));
        let look_again_at = match self.check_patience(route, hold, terms, now) {
            Ok(at) => at,
            Err(deferral) => return Some(deferral),
        };
        let place = Place {
            attempt: ask.attempt,
            is_unsafe: !terms.is_safe,
            is_bulk: terms.is_bulk,
            seq: terms.seq,
        };
        let mut kept = Levels::default();
        let levels = Level::ALL.into_iter().zip(route.keys).zip(ticket.places).enumerate();
        for (index, ((level, key), held)) in levels {
            let Some((key, scope)) = key.and_then(|key| Some((key, self.scopes.get(key)?))) else {
                continue;
            };
            let count = scope.waiting.count_with(place, scope.limiter.order(scope.in_flight));
            let ask = Ask { count, ..*ask };
            let delay = scope.delay(level, &ask, route.in_quotas(level));
            if let Some(slot) = kept.get_mut(index).filter(|_| held.is_some() || delay.is_some()) {
                *slot = Some((key, place));
            }
            let Some(delay) = delay else { continue };
            // A limit that is spent for long is a hold in all but name.
            let quota = scope.quota_delay(&ask).filter(|_| count == 1 && route.in_quotas(level));
            if let Some(quota) = quota.filter(|quota| {
                quota.until > now + SECOND && !terms.can_wait_for_reset(quota.until, now)
            }) {
                return Some(Admission::Defer { wait: quota.until - now, reason: Reason::Pacing });
            }
            *places = kept;
            let ready =
                if count == 1 { delay.until.min(scope.next_change()) } else { f64::INFINITY };
            let reason = if hold.until > now { hold.reason } else { delay.reason };
            return Some(Admission::Wait { until: ready.min(look_again_at), reason: Some(reason) });
        }
        None
    }

    /// Charges an attempt to every scope on its route.
    fn commit(&mut self, route: Route, ask: &Ask, terms: &Terms) -> Permit {
        let (demand, now) = (ask.demand, ask.now);
        let (mut charges, mut was_blind) = (Levels::default(), true);
        let (mut number, mut is_busy) = (0, true);
        let is_urgent = demand.rules.urgency != Urgency::Normal;
        if !is_urgent {
            (number, is_busy) =
                self.scopes.open(demand.credential).wide_mut().spread.commit(route.resource, now);
        }
        for ((level, key), charge) in Level::ALL.into_iter().zip(route.keys).zip(&mut charges) {
            // An urgent call passes the wider gates unasked, so it is no probe and no sample there.
            let Some(key) = key.filter(|_| !is_urgent || level == Level::Resource) else {
                continue;
            };
            let (scope, in_quotas) = (self.scopes.open(key), route.in_quotas(level));
            let stamp = scope.commit(level, ask, in_quotas);
            if is_busy || level != Level::Resource {
                scope.keep_until = scope.keep_until.max(now + BUSY_MEMORY);
            }
            was_blind &= scope.quotas.is_empty();
            *charge = Some(Charge { key, stamp, spent: scope.spent, in_quotas });
        }
        if is_urgent && let Some(credential) = self.scopes.get_mut(demand.credential) {
            credential.strikes.iter_mut().for_each(|strikes| strikes.commit(now));
        }
        Permit(Box::new(Grant {
            demand: *demand,
            seq: terms.seq,
            sent_at: now,
            charges,
            number,
            is_busy,
            is_only: terms.settings.attempts == 1,
            was_blind,
            met_limit: false,
            stated_rate: None,
            is_unread: false,
        }))
    }

    /// Moves a call to exactly these queues.
    fn queue(
        &mut self,
        ticket: &mut Ticket,
        places: Levels<(Key, Place)>,
        call: CallId,
        now: Millis,
    ) {
        let old = std::mem::replace(&mut ticket.places, places);
        for (from, to) in old.into_iter().zip(places).filter(|(from, to)| from != to) {
            if let Some((key, place)) = to {
                self.scopes.open(key).waiting.join(place, call);
            }
            if let Some((key, place)) = from {
                let scope = self.scopes.open(key);
                scope.waiting.leave(place);
                self.wake.extend(scope.alert(false));
                self.scopes.tidy(key, now);
            }
        }
    }
}
