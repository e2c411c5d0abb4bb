//! What each attempt shows about its scopes.

use super::gate::{Ramp, ResourceLimit, Shortage, Strikes};
use super::law::{Failure, Symptom};
use super::permit::Grant;
use super::scope::Level;
use super::{Feedback, Permit, Reach, Traffic};
use crate::key::Key;
use crate::{DAY, Millis, Reason};

/// So many origins are remembered as having answered.
const MOST_ORIGINS: usize = 4_096;

/// A resource that has so many of its group's failures in a row has trouble of its own.
const STREAK: u32 = 8;

fn symptom(feedback: &Feedback) -> Option<Symptom> {
    Some(match (feedback.reason?, feedback.status) {
        (Reason::Throttled, _) => Symptom::Throttled,
        (Reason::Dns | Reason::Connect | Reason::Handshake, _) => Symptom::Unreachable,
        (_, Some(503 | 529)) | (Reason::Unavailable, None | Some(200)) => Symptom::Overloaded,
        (_, Some(504 | 524)) | (Reason::Timeout, _) => Symptom::TimedOut,
        (
            Reason::Unavailable
            | Reason::ServerError
            | Reason::StreamError
            | Reason::Reset
            | Reason::Unsent,
            _,
        ) => Symptom::Failed,
        _ => return None,
    })
}

impl Traffic {
    /// Learns from an attempt that has been judged. Returns whether it counts as one of its call's.
    pub fn report(
        &mut self,
        Permit(permit): &mut Permit,
        mut feedback: Feedback,
        now: Millis,
    ) -> bool {
        self.finish_reading(permit);
        let (demand, symptom) = (permit.demand, symptom(&feedback));
        let is_known = self.answered.contains(&demand.origin);
        if !is_known && feedback.status.is_some() {
            if self.answered.len() >= MOST_ORIGINS {
                self.answered.clear();
            }
            self.answered.insert(demand.origin);
        }
        if feedback.never_left || symptom == Some(Symptom::Throttled) {
            self.refund(permit, &feedback, now);
        }
        self.obey(permit, &feedback, now);
        self.count_strike(permit, &mut feedback, now);

        // An urgent call is not held, so nothing but its attempts would bound its tries.
        let is_held = permit.charge(Level::Origin).is_some();
        let is_down = symptom == Some(Symptom::Unreachable) && is_known && is_held;
        let is_shortage = feedback.reason == Some(Reason::Shortage);
        match symptom {
            _ if is_shortage => self.run_short(permit, now),
            Some(symptom) => self.fail(permit, &feedback, symptom, is_down && !permit.is_only, now),
            None if feedback.reason.is_some() && feedback.status.is_some() => {
                Level::ALL.into_iter().for_each(|level| self.succeed(permit, level, now));
            }
            None => {}
        }
        self.alert(permit);
        !(is_held && (is_shortage || (is_down && !permit.is_only)))
    }

    /// Frees an attempt's place in flight.
    pub fn release(&mut self, Permit(mut permit): Permit, now: Millis) {
        self.finish_reading(&mut permit);
        for charge in permit.charges.iter().flatten() {
            let scope = self.scopes.open(charge.key);
            scope.in_flight = scope.in_flight.saturating_sub(1);
            self.wake.extend(scope.alert(true));
            self.scopes.tidy(charge.key, now);
        }
    }

    /// Whether a limit on calls in flight is in force, or may be about to be found.
    pub fn counts_in_flight(&self, Permit(permit): &Permit) -> bool {
        let mut scopes =
            permit.charges.iter().flatten().filter_map(|charge| self.scopes.get(charge.key));
        permit.charge(Level::Ceiling).is_some()
            || scopes.any(|scope| scope.limiter.has_failed() || scope.shortage().is_some())
    }

    pub(super) fn alert(&mut self, permit: &Grant) {
        for charge in permit.charges.iter().flatten() {
            self.wake.extend(self.scopes.get_mut(charge.key).and_then(|scope| scope.alert(true)));
        }
    }

    /// Holds the scope that a hint names, and the origin if a ban is near.
    fn obey(&mut self, permit: &Grant, feedback: &Feedback, now: Millis) {
        let demand = &permit.demand;
        if let Some(wait) = feedback.hint {
            let (resource, until) = (self.resource(demand), (now + wait).min(now + DAY));
            let key = match feedback.reach {
                Reach::Item => demand.item.unwrap_or(resource),
                Reach::Resource => resource,
                Reach::Group => demand.group,
                Reach::Credential => demand.credential,
                Reach::Origin => demand.origin,
            };
            let is_ban = feedback.reason == Some(Reason::Banned);
            self.hold(key, until, if is_ban { Reason::Banned } else { Reason::CoolDown }, now);
            if let Some(credential) = self.scopes.get_mut(demand.credential) {
                if demand.bucket.is_some() {
                    // Which routes share the bucket must be remembered for as long as it is held.
                    credential.keep_until = credential.keep_until.max(until);
                } else if feedback.reach == Reach::Resource
                    && permit.number > 0
                    && credential.wide_mut().spread.hint(
                        permit.number,
                        resource,
                        permit.is_busy,
                        until,
                        now,
                    )
                {
                    credential.failing_since.get_or_insert(now);
                    self.share_widened(demand.credential, now);
                }
            }
        }
        if let Some(ban) = demand.rules.ban.filter(|_| feedback.offence) {
            if let Some(until) = self.scopes.open(demand.origin).wide_mut().offences.add(ban, now) {
                self.hold(demand.origin, until, Reason::Banned, now);
            }
            self.scopes.tidy(demand.origin, now);
        }
    }

    fn hold(&mut self, key: Key, until: Millis, reason: Reason, now: Millis) {
        let scope = self.scopes.open(key);
        scope.hold_until(until, reason, now);
        scope.failing_since.get_or_insert(now);
        // The calls that it holds are to come out as a cold burst.
        scope.ramp = Ramp::default();
        self.wake.extend(scope.alert(true));
        self.share_hold(key, now);
        self.scopes.tidy(key, now);
    }

    fn count_strike(&mut self, permit: &Grant, feedback: &mut Feedback, now: Millis) {
        let Some(rest) = permit.demand.rules.rest else { return };
        let (credential, resource) = (permit.demand.credential, permit.resource());
        if let Some(refusal) = feedback.refusal.take() {
            // One model's quota may be spent while the key's others are not.
            let is_narrow = feedback.reason == Some(Reason::QuotaSpent)
                && permit.demand.rules.separate
                && matches!(feedback.reach, Reach::Item | Reach::Resource);
            let key = if is_narrow { resource } else { credential };
            let strikes = &mut self.scopes.open(key).strikes;
            *strikes = Some(Box::new(Strikes::after(strikes.as_deref(), rest, refusal, now)));
            self.scopes.tidy(key, now);
        } else if feedback.status.is_some_and(|status| status < 500) {
            for key in [credential, resource] {
                self.scopes.get_mut(key).into_iter().for_each(|scope| scope.strikes = None);
            }
        }
    }

    fn run_short(&mut self, permit: &Grant, now: Millis) {
        let Some(charge) = permit.charge(Level::Origin) else { return };
        let origin = self.scopes.open(charge.key);
        let others = origin.in_flight.saturating_sub(1);
        let shortage = &mut origin.wide_mut().shortage;
        shortage.get_or_insert_with(|| Shortage::new(others, now)).fail(others, now);
    }

    fn succeed(&mut self, permit: &Grant, level: Level, now: Millis) {
        let Some(charge) = permit.charge(level) else { return };
        let scope = self.scopes.open(charge.key);
        scope.limiter.succeed(&charge.stamp, permit.sent_at, scope.waiting.len(), now);
        (scope.succeeded_at, scope.failing_since, scope.has_replied) = (Some(now), None, true);
        if scope.wide().is_some() {
            let wide = scope.wide_mut();
            wide.spread.succeed(permit.number);
            wide.shortage.iter_mut().for_each(|shortage| shortage.succeed(now));
        }
    }

    /// Tells the law, at each scope that the failure may be about.
    fn fail(
        &mut self,
        permit: &Grant,
        feedback: &Feedback,
        symptom: Symptom,
        is_conclusive: bool,
        now: Millis,
    ) {
        let (demand, resource) = (&permit.demand, permit.resource());
        let (rules, is_throttled) = (&demand.rules, symptom == Symptom::Throttled);
        let of_call = Failure {
            symptom,
            sent_at: permit.sent_at,
            source: permit.seq,
            hint: feedback.hint,
            is_explained: permit.met_limit,
            stated_rate: permit.stated_rate,
            is_conclusive,
        };
        if symptom == Symptom::Unreachable {
            return self.fail_at(permit, Level::Origin, &of_call, now);
        }
        if is_throttled || (rules.separate && feedback.status.is_some()) {
            // Whatever is wrong, the origin is there.
            self.succeed(permit, Level::Origin, now);
            self.scopes.open(resource).has_replied = true;
        } else {
            let of_group = Failure { symptom: Symptom::Failed, source: demand.group.0, ..of_call };
            self.fail_at(permit, Level::Origin, &of_group, now);
        }

        let is_wide = !matches!(feedback.reach, Reach::Item | Reach::Resource);
        if is_throttled && is_wide {
            let is_published =
                rules.group_rate.is_some_and(|rate| !rate.always) && permit.number > 0;
            // If it was refused while keeping to the published limit, others are using the credential too.
            if !is_published
                || self.scopes.open(demand.group).wide_mut().group_limit.meet(permit.sent_at, now)
            {
                self.fail_at(permit, Level::Group, &of_call, now);
            }
            return;
        }
        // Headers that were not known yet would have prevented it.
        if (is_throttled && feedback.reach == Reach::Item) || (permit.was_blind && permit.met_limit)
        {
            return;
        }
        let published = rules.resource_rate.filter(|_| is_throttled);
        if let Some(rate) = published {
            let limit = &mut self.scopes.open(resource).resource_limit;
            *limit = Some(ResourceLimit::after(limit.as_ref(), rate, feedback.hint, now));
        }
        let is_own = rules.separate
            || (is_throttled
                && (demand.bucket.is_some() || (published.is_some() && permit.is_busy)));
        let (at_resource, at_group) = if is_own { (true, false) } else { self.blame(permit) };
        if at_resource && published.is_none() {
            self.fail_at(permit, Level::Resource, &of_call, now);
        }
        if at_group {
            self.fail_at(permit, Level::Group, &Failure { source: resource.0, ..of_call }, now);
        }
    }

    /// Whether a failure counts against its resource, and whether against its group. It counts
    /// against both until one of them turns out to be the scope of the trouble.
    fn blame(&mut self, permit: &Grant) -> (bool, bool) {
        let key = permit.resource();
        let Some(charge) = permit.charge(Level::Group) else { return (true, false) };
        let group = self.scopes.open(charge.key);
        let (is_limiting, is_down) =
            (group.limiter.is_limiting(), group.limiter.outage(0).is_some());
        let streak = &mut group.wide_mut().streak;
        *streak = (key, if streak.0 == key { streak.1.saturating_add(1) } else { 1 });
        let (is_alone, resource) = (streak.1 >= STREAK, self.scopes.open(key));
        resource.fails_alone |= is_alone;
        if is_limiting && !resource.fails_alone {
            resource.limiter.acquit();
        }
        // A probe's failure must reach the group, or it would pass for a success.
        (resource.fails_alone || !is_limiting, !resource.fails_alone || !is_limiting || is_down)
    }

    fn fail_at(&mut self, permit: &Grant, level: Level, failure: &Failure, now: Millis) {
        let Some(charge) = permit.charge(level) else { return };
        let scope = self.scopes.open(charge.key);
        scope.limiter.fail(&charge.stamp, failure, scope.waiting.len(), now);
        scope.failing_since.get_or_insert(now);
    }
}
