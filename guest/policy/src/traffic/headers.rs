//! Taking in the limits that a response's headers describe.

use super::gate::{Quota, Sample};
use super::permit::Grant;
use super::scope::Level;
use super::{Feedback, Permit, Reach, Reading, Traffic, Unit};
use crate::key::Key;
use crate::{MINUTE, Millis};

/// How long it is remembered that two routes share a bucket.
const BUCKET_MEMORY: Millis = 10.0 * MINUTE;
/// Several times as many as any API has.
const MOST_ROUTES: usize = 2_048;
/// A resource that is called once in a while is remembered only if it has fewer calls left.
const PLENTY: f64 = 10.0;

impl Traffic {
    /// Reads a response's head. With `may_hold`, its resource is shut until the attempt is reported.
    pub fn observe(
        &mut self,
        Permit(permit): &mut Permit,
        readings: &[Reading],
        may_hold: bool,
        now: Millis,
    ) {
        if may_hold && !permit.is_unread {
            permit.is_unread = true;
            self.scopes.open(permit.resource()).unread_refusals += 1;
        }
        if readings.is_empty() {
            return;
        }
        let demand = permit.demand;
        permit.stated_rate = readings
            .iter()
            .find(|reading| reading.unit == Unit::Requests)
            .and_then(|reading| reading.refill);
        permit.met_limit =
            readings.iter().any(|reading| reading.time_to_afford(&demand.cost) > 0.0);
        if let Some((bucket, id)) =
            demand.bucket.zip(readings.iter().find_map(|reading| reading.bucket))
        {
            self.name_bucket(demand.credential, bucket.route, id, now);
        }
        for reading in readings {
            if let Some(key) = self.scope_of(permit, reading, now) {
                self.correct(key, permit, reading, now);
            }
        }
        self.alert(permit);
    }

    /// Opens the resource that `observe` shut.
    pub(super) fn finish_reading(&mut self, permit: &mut Grant) {
        if std::mem::take(&mut permit.is_unread) {
            let scope = self.scopes.open(permit.resource());
            scope.unread_refusals = scope.unread_refusals.saturating_sub(1);
        }
    }

    /// The scope that a reading describes, if it is worth remembering.
    fn scope_of(&mut self, permit: &Grant, reading: &Reading, now: Millis) -> Option<Key> {
        let (demand, resource) = (&permit.demand, self.resource(&permit.demand));
        match reading.reach {
            Reach::Group => return Some(demand.group),
            Reach::Credential => return Some(demand.credential),
            Reach::Origin => return Some(demand.origin),
            Reach::Item | Reach::Resource => {}
        }
        let has_own = self.scopes.get(resource).is_some_and(|scope| !scope.quotas.is_empty());
        if has_own || demand.rules.separate || demand.bucket.is_some() || permit.number == 0 {
            return Some(resource);
        }
        let group = self.scopes.get(demand.group)?;
        let is_shared = group.quotas.iter().any(|quota| quota.is_described_by(reading, now))
            || (!permit.is_busy
                && self
                    .scopes
                    .get_mut(demand.credential)?
                    .wide_mut()
                    .spread
                    .continues_count(reading, now));
        if is_shared {
            return Some(demand.group);
        }
        (permit.is_busy || reading.remaining < PLENTY * reading.unit.of(&demand.cost))
            .then_some(resource)
    }

    fn correct(&mut self, key: Key, permit: &Grant, reading: &Reading, now: Millis) {
        let scope = self.scopes.open(key);
        let charge =
            permit.charges.iter().flatten().find(|charge| charge.key == key && charge.in_quotas);
        let sample = Sample {
            sent_at: permit.sent_at,
            spent_then: charge.map_or(scope.spent, |charge| charge.spent),
            spent_now: scope.spent,
            others_in_flight: scope.in_flight.saturating_sub(charge.is_some().into()).into(),
            alone: charge.is_some_and(|charge| {
                charge.stamp.went_alone() && charge.stamp.number == scope.limiter.sent()
            }),
        };
        match scope.quotas.iter_mut().find(|quota| quota.unit == reading.unit) {
            Some(quota) => quota.correct(reading, &sample, now),
            None => scope.quotas.push(Quota::new(reading, &sample, now)),
        }
        self.scopes.tidy(key, now);
    }

    /// The first route that is seen in a bucket lends it its resource.
    fn name_bucket(&mut self, credential: Key, route: Key, id: Key, now: Millis) {
        let scope = self.scopes.open(credential);
        let routes = &mut scope.wide_mut().routes;
        if routes.len() < MOST_ROUTES {
            let first = *routes.entry(id).or_insert(route);
            if first != route {
                routes.insert(route, first);
                scope.keep_until = scope.keep_until.max(now + BUCKET_MEMORY);
            }
        }
        self.scopes.tidy(credential, now);
    }

    /// An attempt that was refused, or never left, took nothing from the quotas.
    pub(super) fn refund(&mut self, permit: &Grant, feedback: &Feedback, now: Millis) {
        let cost = &permit.demand.cost;
        for level in [Level::Resource, Level::Group, Level::Credential] {
            let Some(charge) = permit.charge(level).filter(|charge| charge.in_quotas) else {
                continue;
            };
            for quota in &mut self.scopes.open(charge.key).quotas {
                if feedback.never_left {
                    quota.give_back(permit.sent_at, cost);
                } else if feedback.reach != Reach::Item {
                    quota.refuse(cost, !permit.was_blind);
                    feedback.hint.into_iter().for_each(|hint| quota.reopen_by(now + hint));
                }
            }
        }
    }
}
