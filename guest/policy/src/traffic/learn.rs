//! What each attempt teaches about its scopes.

use super::ban::Strikes;
use super::pace::Refusal;
use super::path::{Path, Pool, Reach};
use super::quota::{Quota, Sample};
use super::reading::Reading;
use super::scope::Scope;
use super::{Flight, Ticket, Traffic};
use crate::key::Key;
use crate::{DAY, MINUTE, Millis, Reason, Reply};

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

/// How an attempt ended, as far as other calls are concerned.
#[derive(Default)]
pub struct Landing {
    pub sign: Sign,
    pub throttled: Option<Reach>,
    pub hold: Option<(Reach, Millis, Reason)>,
    /// The response that refused the credential.
    pub unauthorized: Option<Reply>,
    pub offence: bool,
    /// Whether the server never saw it.
    pub never_left: bool,
}

impl Traffic {
    /// Learns the limits in a response's headers.
    pub fn read_limits(
        &mut self,
        ticket: &mut Ticket,
        path: &Path,
        readings: &[Reading],
        now: Millis,
    ) {
        let Some(flight) = ticket.flight.as_mut().filter(|_| !readings.is_empty()) else { return };
        flight.met_limit = readings.iter().any(|reading| reading.time_to_afford(&path.cost) > 0.0);
        if let Some((bucket, id)) =
            path.bucket.zip(readings.iter().find_map(|reading| reading.bucket))
        {
            self.name_bucket(path.account, bucket.route, id, now);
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
        self.teach_quotas(key, now);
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

    /// Shuts the lane until the call's attempt lands.
    pub fn expect_hold(&mut self, ticket: &mut Ticket) {
        if let Some(flight) = ticket.flight.as_mut().filter(|flight| !flight.is_refused) {
            flight.is_refused = true;
            self.scopes.open(flight.lane).unread_refusals += 1;
        }
    }

    /// Ends the call's attempt, if it has one under way.
    pub fn land(&mut self, ticket: &mut Ticket, path: &Path, landing: Landing, now: Millis) {
        let Some(flight) = ticket.flight.take() else { return };
        let lane = self.lane(path);
        if flight.is_refused {
            self.scopes.open(flight.lane).unread_refusals -= 1;
        }
        if landing.never_left {
            let quotas = &mut self.scopes.open(flight.lane).quotas;
            quotas.iter_mut().for_each(|quota| quota.give_back(flight.sent_at, &path.cost, now));
        }
        match landing.hold {
            Some((Reach::Lane, wait, reason)) => self.hold_lane(path, now + wait, reason, now),
            Some((Reach::Pool, wait, reason)) => self.hold(path.pool, now + wait, reason, now),
            Some((Reach::Origin, wait, reason)) => self.hold(path.origin, now + wait, reason, now),
            None => {}
        }
        if landing.offence
            && let Some(until) = self.scopes.open(path.origin).offences.add(now)
        {
            self.hold(path.origin, until, Reason::Banned, now);
        }
        if let Some(reach) = landing.throttled {
            let hint = landing.hold.map(|(_, wait, _)| wait);
            self.slow_down(reach, hint, ticket.place.seq, path, &flight, now);
        }
        self.track_health(landing.sign, ticket.place.seq, path, &flight, now);
        match landing.unauthorized {
            Some(refusal) if path.regime.rests => {
                Strikes::add(&mut self.scopes.open(path.account).strikes, refusal, now)
            }
            _ if landing.sign == Sign::Healthy => {
                self.scopes
                    .get_mut(path.account)
                    .into_iter()
                    .for_each(|account| account.strikes = None);
            }
            _ => {}
        }

        for key in [flight.lane, path.pool, path.origin] {
            let scope = self.scopes.open(key);
            scope.in_flight = scope.in_flight.saturating_sub(1);
            scope.stir(&mut self.wake);
            self.scopes.tidy(key, now);
        }
        // The lane may have changed under the attempt, and the account may have been opened.
        self.scopes.tidy(lane, now);
        self.scopes.tidy(path.account, now);
    }

    /// Pays for a retry, and returns how long the budget makes it wait. `None` if it is spent.
    pub fn pay_for_retry(&mut self, path: &Path, now: Millis) -> Option<Millis> {
        // In an outage, retries wait their turn as probes and add no load.
        if self.is_down(path, now) {
            return Some(0.0);
        }
        let wait = self.scopes.open(path.origin).budget.withdraw(now);
        self.scopes.tidy(path.origin, now);
        wait
    }

    fn is_down(&self, path: &Path, now: Millis) -> bool {
        let is_down = |scope: &Scope| scope.health.outage(now).is_some();
        [path.origin, path.lane].into_iter().any(|key| self.scopes.get(key).is_some_and(is_down))
    }

    fn hold(&mut self, key: Key, until: Millis, reason: Reason, now: Millis) {
        self.scopes.open(key).hold_until(until, reason, now);
        self.teach_hold(key, now);
    }

    fn hold_lane(&mut self, path: &Path, until: Millis, reason: Reason, now: Millis) {
        let lane = self.lane(path);
        self.hold(lane, until, reason, now);
        // Which routes share the lane must be remembered for as long as it is held.
        if let Some(account) = self.scopes.get_mut(path.account).filter(|_| path.bucket.is_some()) {
            account.keep_until = account.keep_until.max(until.min(now + DAY));
        }
    }

    fn slow_down(
        &mut self,
        reach: Reach,
        hint: Option<Millis>,
        call: u64,
        path: &Path,
        flight: &Flight,
        now: Millis,
    ) {
        let refusal = Refusal {
            sent_at: flight.sent_at,
            source: call,
            crowded: false,
            declared: None,
            saved: 0.0,
        };
        if reach == Reach::Lane {
            let lane = self.scopes.open(flight.lane);
            lane.ramp.cool();
            for quota in &mut lane.quotas {
                quota.refund(&path.cost);
                hint.into_iter().for_each(|hint| quota.reopen_by(now + hint));
            }
            if let Some(published) = path.regime.published {
                lane.pace.keep_to(published, hint, now);
            } else if !(flight.was_blind && flight.met_limit) {
                // Either no header explains the refusal, or keeping to the headers did not prevent it.
                let crowded = lane.in_flight > 1 || !lane.queue.is_empty();
                let declared = lane.quotas.iter().find_map(Quota::declared_rate);
                // Headers that show the refusal's cause can be trusted to bound the burst after it.
                let saved = hint.filter(|_| flight.met_limit).unwrap_or(0.0);
                lane.pace.find_from(Refusal { crowded, declared, saved, ..refusal }, now);
                self.teach_pace(flight.lane);
            }
        }
        let pool = self.scopes.open(path.pool);
        match (path.regime.pool, reach) {
            (Pool::Learnt, _) => {
                pool.pace.find_from(Refusal { source: flight.lane.0, ..refusal }, now)
            }
            (Pool::OnceThrottled { .. }, Reach::Pool) => {
                // Refused while keeping to the limit: others are using the token too.
                if flight.sent_at > pool.window_until - LIMIT_MEMORY && now < pool.window_until {
                    pool.pace.find_from(refusal, now);
                }
                pool.window_until = now + LIMIT_MEMORY;
            }
            _ => {}
        }
    }

    fn track_health(&mut self, sign: Sign, call: u64, path: &Path, flight: &Flight, now: Millis) {
        let (at_origin, in_lane) = match sign {
            Sign::Nothing => return,
            Sign::Healthy => (sign, sign),
            Sign::Failing if path.regime.lane_health => (Sign::Healthy, sign),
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
            [flight.lane, path.pool].into_iter().for_each(|key| self.scopes.open(key).ramp.cool());
        }
    }
}
