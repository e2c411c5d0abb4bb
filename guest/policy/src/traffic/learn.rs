//! What each attempt teaches about its scopes.

use super::ban::Strikes;
use super::pace::Refusal;
use super::quota::{Quota, Sample};
use super::reading::Reading;
use super::scope::Scope;
use super::{Demand, Feedback, Permit, Reach, Traffic};
use crate::key::Key;
use crate::{DAY, MINUTE, Millis, Reason};

/// How long a published limit binds after it was last met, and a shared bucket is remembered.
const LIMIT_MEMORY: Millis = 10.0 * MINUTE;
/// Several times as many as Discord has.
const MOST_ROUTES: usize = 2048;

/// What an attempt says about the server's health.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sign {
    #[default]
    Nothing,
    /// It answered, if only to refuse.
    Healthy,
    /// It answered with an error of its own, or not in time.
    Failing,
    Unreachable,
}

impl Traffic {
    pub fn observe(
        &mut self,
        flight: &mut Permit,
        readings: &[Reading],
        may_hold: bool,
        now: Millis,
    ) {
        if may_hold && !flight.is_refused {
            flight.is_refused = true;
            self.scopes.open(flight.lane).unread_refusals += 1;
        }
        if readings.is_empty() {
            return;
        }
        let path = &flight.demand;
        flight.met_limit = readings.iter().any(|reading| reading.time_to_afford(&path.cost) > 0.0);
        if let Some((bucket, id)) =
            path.bucket.zip(readings.iter().find_map(|reading| reading.bucket))
        {
            self.name_bucket(path.credential, bucket.route, id, now);
        }
        let key = self.lane(path);
        let lane = self.scopes.open(key);
        let is_own = key == flight.lane;
        let sample = Sample {
            sent_at: flight.sent_at,
            spent_then: if is_own { flight.spent } else { lane.spent },
            spent_now: lane.spent,
            others_in_flight: lane.in_flight.saturating_sub(is_own.into()).into(),
            alone: is_own && flight.started_alone && lane.attempts == flight.lane_attempt,
        };
        for reading in readings {
            match lane.quotas.iter_mut().find(|quota| quota.unit == reading.unit) {
                Some(quota) => quota.correct(reading, &sample, now),
                None => lane.quotas.push(Quota::new(reading, &sample, now)),
            }
        }
        self.scopes.tidy(key, now);
    }

    /// The first route that is seen in a bucket lends it its lane.
    fn name_bucket(&mut self, account: Key, route: Key, id: Key, now: Millis) {
        let scope = self.scopes.open(account);
        if scope.routes.len() < MOST_ROUTES {
            let first = *scope.routes.entry(id).or_insert(route);
            if first != route {
                scope.routes.insert(route, first);
                scope.keep_until = scope.keep_until.max(now + LIMIT_MEMORY);
            }
        }
        self.scopes.tidy(account, now);
    }

    pub fn report(&mut self, flight: &mut Permit, landing: Feedback, now: Millis) -> bool {
        if std::mem::take(&mut flight.is_refused) {
            self.scopes.open(flight.lane).unread_refusals -= 1;
        }
        let (path, lane) = (&flight.demand, self.lane(&flight.demand));
        let sign = match landing.reason {
            None | Some(Reason::Shortage) => Sign::Nothing,
            _ if landing.never_left => Sign::Unreachable,
            Some(Reason::Reset) => Sign::Unreachable,
            Some(
                Reason::Timeout | Reason::Unavailable | Reason::ServerError | Reason::StreamError,
            ) => Sign::Failing,
            _ => Sign::Healthy,
        };
        if landing.never_left {
            let quotas = &mut self.scopes.open(flight.lane).quotas;
            quotas.iter_mut().for_each(|quota| quota.give_back(flight.sent_at, &path.cost, now));
        }
        if let Some(wait) = landing.hint {
            let reason = landing
                .reason
                .filter(|&reason| reason == Reason::Banned)
                .unwrap_or(Reason::CoolDown);
            match landing.reach {
                Reach::Item | Reach::Resource => self.hold_lane(path, now + wait, reason, now),
                Reach::Group | Reach::Credential => self.hold(path.group, now + wait, reason, now),
                Reach::Origin => self.hold(path.origin, now + wait, reason, now),
            }
        }
        if landing.offence
            && let Some(until) = self.scopes.open(path.origin).offences.add(now)
        {
            self.hold(path.origin, until, Reason::Banned, now);
        }
        if landing.reason == Some(Reason::Throttled) {
            self.slow_down(landing.reach, landing.hint, flight.seq, path, flight, now);
        }
        self.track_health(sign, flight.seq, path, flight, now);
        match landing.refusal {
            Some(refusal) if path.rules.rest.is_some() => {
                Strikes::add(&mut self.scopes.open(path.credential).strikes, refusal, now)
            }
            _ if sign == Sign::Healthy => {
                self.scopes
                    .get_mut(path.credential)
                    .into_iter()
                    .for_each(|account| account.strikes = None);
            }
            _ => {}
        }

        for key in [flight.lane, path.group, path.origin] {
            self.scopes.open(key).stir(&mut self.wake);
        }
        self.scopes.tidy(lane, now);
        true
    }

    pub fn release(&mut self, flight: Permit, now: Millis) {
        let (path, lane) = (&flight.demand, self.lane(&flight.demand));
        if flight.is_refused {
            self.scopes.open(flight.lane).unread_refusals -= 1;
        }
        for key in [flight.lane, path.group, path.origin] {
            let scope = self.scopes.open(key);
            scope.in_flight = scope.in_flight.saturating_sub(1);
            scope.stir(&mut self.wake);
            self.scopes.tidy(key, now);
        }
        // The lane may have changed under the attempt, and the account may have been opened.
        self.scopes.tidy(lane, now);
        self.scopes.tidy(path.credential, now);
    }

    pub(super) fn is_down(&self, path: &Demand, now: Millis) -> bool {
        let is_down = |scope: &Scope| scope.health.outage(now).is_some();
        [path.origin, path.resource]
            .into_iter()
            .any(|key| self.scopes.get(key).is_some_and(is_down))
    }

    fn hold(&mut self, key: Key, until: Millis, reason: Reason, now: Millis) {
        self.scopes.open(key).hold_until(until, reason, now);
        self.share_hold(key, now);
    }

    fn hold_lane(&mut self, path: &Demand, until: Millis, reason: Reason, now: Millis) {
        let lane = self.lane(path);
        self.hold(lane, until, reason, now);
        // Which routes share the lane must be remembered for as long as it is held.
        if let Some(account) =
            self.scopes.get_mut(path.credential).filter(|_| path.bucket.is_some())
        {
            account.keep_until = account.keep_until.max(until.min(now + DAY));
        }
    }

    fn slow_down(
        &mut self,
        reach: Reach,
        hint: Option<Millis>,
        call: u64,
        path: &Demand,
        flight: &Permit,
        now: Millis,
    ) {
        let refusal = Refusal {
            sent_at: flight.sent_at,
            source: call,
            crowded: false,
            declared: None,
            saved: 0.0,
        };
        if reach == Reach::Resource {
            let lane = self.scopes.open(flight.lane);
            lane.ramp.cool();
            for quota in &mut lane.quotas {
                quota.refund(&path.cost);
                hint.into_iter().for_each(|hint| quota.reopen_by(now + hint));
            }
            if let Some(published) = path.rules.resource_rate {
                lane.pace.keep_to(published, hint, now);
            } else if !(flight.was_blind && flight.met_limit) {
                // Either no header explains the refusal, or keeping to the headers did not prevent it.
                let crowded = lane.in_flight > 1 || !lane.queue.is_empty();
                let declared = lane.quotas.iter().find_map(Quota::declared_rate);
                // Headers that show the refusal's cause can be trusted to bound the burst after it.
                let saved = hint.filter(|_| flight.met_limit).unwrap_or(0.0);
                lane.pace.find_from(Refusal { crowded, declared, saved, ..refusal }, now);
            }
        }
        let pool = self.scopes.open(path.group);
        match (path.rules.group_rate, reach) {
            (None, _) if !path.rules.separate && path.rules.resource_rate.is_none() => {
                pool.pace.find_from(Refusal { source: flight.lane.0, ..refusal }, now)
            }
            (Some(rate), Reach::Group | Reach::Credential) if !rate.always => {
                // Refused while keeping to the limit: others are using the token too.
                if flight.sent_at > pool.window_until - LIMIT_MEMORY && now < pool.window_until {
                    pool.pace.find_from(refusal, now);
                }
                pool.window_until = now + LIMIT_MEMORY;
            }
            _ => {}
        }
    }

    fn track_health(&mut self, sign: Sign, call: u64, path: &Demand, flight: &Permit, now: Millis) {
        let (at_origin, in_lane) = match sign {
            Sign::Nothing => return,
            Sign::Healthy => (sign, sign),
            Sign::Failing if path.rules.separate => (Sign::Healthy, sign),
            Sign::Failing | Sign::Unreachable => (sign, Sign::Nothing),
        };
        for (key, attempt, sign) in [
            (path.origin, flight.origin_attempt, at_origin),
            (flight.lane, flight.lane_attempt, in_lane),
        ] {
            let scope = self.scopes.open(key);
            match sign {
                Sign::Nothing => {}
                Sign::Healthy => {
                    scope.health.succeed(attempt);
                    scope.ramp.hear_reply();
                }
                Sign::Failing | Sign::Unreachable => scope.health.fail(attempt, call, now),
            }
        }
        // The held calls are to come out as a cold burst.
        if sign != Sign::Healthy && self.is_down(path, now) {
            [flight.lane, path.group].into_iter().for_each(|key| self.scopes.open(key).ramp.cool());
        }
    }
}
