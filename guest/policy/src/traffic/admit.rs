//! Whether a call may make an attempt now.

use super::ramp::Slope;
use super::scope::{Hold, Scope};
use super::{
    Admission, Bound, Demand, GroupRate, Permit, Standing, Terms, Ticket, Traffic, Urgency,
};
use crate::key::Key;
use crate::queue::{Queue, Rank};
use crate::settings::Retry;
use crate::{Millis, Reason, SECOND};

/// When to suggest coming back to a server that is down and has named no time.
const OUTAGE_RETURN: Millis = 5.0 * SECOND;

/// How long an origin or a pool is remembered, to save making it anew for each call.
const WIDE_SCOPE_MEMORY: Millis = 10.0 * SECOND;

impl Traffic {
    pub fn admit(
        &mut self,
        ticket: &mut Ticket,
        path: &Demand,
        plea: &Terms,
        now: Millis,
    ) -> Admission {
        let lane = self.lane(path);
        let (admission, seats) = self.examine(path, lane, plea, now);
        let admission =
            admission.unwrap_or_else(|| Admission::Go(self.take_off(path, lane, plea, now)));
        self.seat(ticket, Ticket { call: plea.call, ..seats }, now);
        admission
    }

    pub fn withdraw(&mut self, ticket: &mut Ticket, now: Millis) {
        self.seat(ticket, Ticket::default(), now);
    }

    pub fn owed(&self, path: &Demand, now: Millis) -> Millis {
        (self.hold_over(path, self.lane(path)).until - now).max(0.0)
    }

    pub fn standing(&self, path: &Demand, _: &Retry, now: Millis) -> Standing {
        let (held_for, scope) = (self.owed(path, now), self.lane(path));
        let bound = Bound { scope, reason: Reason::CoolDown, limit: None, per_second: None };
        let load = self.scopes.get(scope).map_or(0.0, |scope| scope.in_flight.into());
        Standing {
            held_for,
            is_down: self.is_down(path, now),
            load,
            bound: (held_for > 0.0).then_some(bound),
        }
    }

    pub fn counts_in_flight(&self, _: &Permit) -> bool {
        false
    }

    fn hold_on(&self, key: Key) -> Hold {
        self.scopes.get(key).map(|scope| scope.hold).unwrap_or_default()
    }

    /// The latest of the holds that bind a call.
    fn hold_over(&self, path: &Demand, lane: Key) -> Hold {
        let scopes: &[Key] = match path.rules.urgency {
            Urgency::Normal => &[lane, path.resource, path.group, path.origin],
            Urgency::OwnHints => &[lane],
            Urgency::Immediate => &[],
        };
        scopes.iter().map(|&key| self.hold_on(key)).fold(Hold::default(), Hold::later)
    }

    fn examine(
        &mut self,
        path: &Demand,
        lane: Key,
        plea: &Terms,
        now: Millis,
    ) -> (Option<Admission>, Ticket) {
        let unseated = |admission| (Some(admission), Ticket::default());
        let wait = |until, reason| unseated(Admission::Wait { until, reason });
        if path.rules.urgency == Urgency::Immediate && plea.not_before <= now {
            return (None, Ticket::default());
        }
        let hold = self.hold_over(path, lane);
        if !plea.can_wait(hold.until, now) {
            return unseated(Admission::Defer { wait: hold.until - now, reason: hold.reason });
        }
        if plea.not_before > now {
            return wait(plea.not_before, None);
        }
        let is_hasty = path.rules.urgency != Urgency::Normal;
        if let Some(refusal) = self
            .scopes
            .get(path.credential)
            .and_then(|account| account.strikes.as_ref()?.resting(now))
        {
            return unseated(Admission::Rested(refusal.clone()));
        }
        if is_hasty {
            return if hold.until > now {
                wait(hold.until, Some(hold.reason))
            } else {
                (None, Ticket::default())
            };
        }
        // A hold from before the lane was known to be shared has no queue, and binds all the same.
        if lane != path.resource
            && self.hold_on(path.resource).until > self.hold_on(lane).until.max(now)
        {
            return wait(hold.until, Some(hold.reason));
        }
        [path.origin, lane]
            .into_iter()
            .find_map(|key| self.outage(key, hold, plea, now))
            .unwrap_or_else(|| self.gates(path, lane, hold, plea, now))
    }

    /// Holds the call if the scope is down, unless it is the best probe and one is due.
    fn outage(
        &self,
        key: Key,
        hold: Hold,
        plea: &Terms,
        now: Millis,
    ) -> Option<(Option<Admission>, Ticket)> {
        let health = &self.scopes.get(key)?.health;
        let outage = health.outage(now)?;
        let class = plea.attempts.saturating_mul(2) | u32::from(!plea.is_safe);
        let rank = Rank { class, seq: plea.seq };
        let probe_at =
            if health.held.ahead_of(rank) == 0 { outage.probe_at } else { f64::INFINITY };
        if probe_at <= now {
            return None;
        }
        let give_up_at = outage.since.max(plea.entered) + plea.settings.outage_wait;
        Some(if now >= give_up_at {
            let wait = OUTAGE_RETURN.max(hold.until - now);
            (Some(Admission::Defer { wait, reason: Reason::Outage }), Ticket::default())
        } else {
            let wait =
                Admission::Wait { until: probe_at.min(give_up_at), reason: Some(Reason::Outage) };
            (Some(wait), Ticket { outage: Some((key, rank)), ..Ticket::default() })
        })
    }

    /// A call passes a gate if it is first and there is room, or if there is room for all.
    fn gates(
        &mut self,
        path: &Demand,
        lane: Key,
        hold: Hold,
        plea: &Terms,
        now: Millis,
    ) -> (Option<Admission>, Ticket) {
        let yields = plea.is_bulk;
        let rank = Rank { class: u32::from(yields), seq: plea.seq };
        let wait = |ready: Millis, ahead: usize| Admission::Wait {
            until: if ahead == 0 { ready } else { f64::INFINITY },
            reason: Some(if hold.until > now { hold.reason } else { Reason::Pacing }),
        };
        let mut seats = Ticket { lane: Some((lane, rank)), ..Ticket::default() };

        if let Some(scope) = self.scopes.get_mut(lane) {
            if scope.unread_refusals > 0 {
                let until = f64::INFINITY;
                return (Some(Admission::Wait { until, reason: Some(Reason::CoolDown) }), seats);
            }
            let ahead = scope.queue.ahead_of(rank);
            let count = ahead + 1;
            let quota = scope
                .quotas
                .iter()
                .map(|quota| quota.ready_at(now, &path.cost, count as f64))
                .fold(now, f64::max);
            // A limit that is spent for long is a hold in all but name.
            if ahead == 0 && quota > now + SECOND && !plea.can_wait(quota, now) {
                return (
                    Some(Admission::Defer { wait: quota - now, reason: Reason::Pacing }),
                    Ticket::default(),
                );
            }
            let ready =
                scope.ready_at(lane_ramp(path), now, count).max(quota).max(scope.hold.until);
            if ready > now {
                return (Some(wait(ready, ahead)), seats);
            }
        }

        let (mut ready, mut ahead) = (hold.until, 0);
        if let Some(scope) = self.scopes.get_mut(path.group) {
            ahead = scope.queue.ahead_of(rank);
            ready = ready.max(scope.ready_at(pool_ramp(path), now, ahead + 1));
            if let Some(limit) = scope.binding_limit(path.rules.group_rate, now) {
                ready = ready.max(scope.window.ready_at(limit, now, ahead + 1, yields));
            }
        }
        seats.pool = Some((path.group, rank));
        if ready > now { (Some(wait(ready, ahead)), seats) } else { (None, Ticket::default()) }
    }

    /// Charges an attempt to every scope on its path.
    fn take_off(&mut self, path: &Demand, lane_key: Key, plea: &Terms, now: Millis) -> Permit {
        let is_paced = path.rules.urgency == Urgency::Normal;
        if let Some(strikes) =
            self.scopes.get_mut(path.credential).and_then(|account| account.strikes.as_mut())
        {
            strikes.note_try(now);
        }

        let origin = self.scopes.open(path.origin);
        let origin_attempt = origin.depart(is_paced, now);
        origin.keep_until = now + WIDE_SCOPE_MEMORY;
        let pool = self.scopes.open(path.group);
        if is_paced {
            pool.spend(pool_ramp(path), now);
            pool.keep_until = pool.keep_until.max(now + WIDE_SCOPE_MEMORY);
        }
        if let Some(rate) = path.rules.group_rate {
            pool.window.spend(rate.per_second as usize, now);
        }
        pool.depart(false, now);

        let lane = self.scopes.open(lane_key);
        let started_alone = lane.in_flight == 0;
        lane.spend(lane_ramp(path), now);
        lane.quotas.iter_mut().for_each(|quota| quota.spend(now, &path.cost));
        lane.spent.requests += path.cost.requests;
        lane.spent.input += path.cost.input;
        lane.spent.output += path.cost.output;
        let lane_attempt = lane.depart(is_paced, now);

        let (spent, was_blind) = (lane.spent, lane.quotas.is_empty());
        Permit {
            demand: *path,
            seq: plea.seq,
            sent_at: now,
            lane: lane_key,
            origin_attempt,
            lane_attempt,
            spent,
            started_alone,
            was_blind,
            met_limit: false,
            is_refused: false,
        }
    }

    /// Moves a call to exactly these queues.
    pub(super) fn seat(&mut self, ticket: &mut Ticket, seats: Ticket, now: Millis) {
        type Choose = fn(&mut Scope) -> &mut Queue;
        let old = std::mem::replace(ticket, seats);
        let moves: [(_, _, Choose); 3] = [
            (old.outage, seats.outage, |scope| &mut scope.health.held),
            (old.lane, seats.lane, |scope| &mut scope.queue),
            (old.pool, seats.pool, |scope| &mut scope.queue),
        ];
        for (from, to, queue) in moves.into_iter().filter(|(from, to, _)| from != to) {
            if let Some((key, rank)) = to {
                queue(self.scopes.open(key)).join(rank, seats.call);
            }
            if let Some((key, rank)) = from {
                queue(self.scopes.open(key)).leave(rank, &mut self.wake);
                self.scopes.tidy(key, now);
            }
        }
    }
}

fn pool_ramp(path: &Demand) -> Option<Slope> {
    (!path.rules.separate).then_some(Slope::COLD)
}

fn lane_ramp(path: &Demand) -> Option<Slope> {
    let single = Slope { opening: 1.0, doubling: 250.0, ends_at_reply: true };
    if path.rules.opens_singly { Some(single) } else { path.rules.separate.then_some(Slope::COLD) }
}

impl Scope {
    /// When its pace and its ramp let `count` more calls have gone.
    fn ready_at(&mut self, slope: Option<Slope>, now: Millis, count: usize) -> Millis {
        let paced = self.pace.ready_at(now, count);
        // A ramp starts to widen when it is first in the way, so it is not asked before then.
        match slope {
            Some(slope) if paced <= now && self.hold.until <= now => {
                self.ramp.ready_at(slope, now, count as f64, self.in_flight.into())
            }
            _ => paced,
        }
    }

    fn binding_limit(&mut self, rate: Option<GroupRate>, now: Millis) -> Option<usize> {
        rate.filter(|rate| rate.always || now < self.window_until)
            .map(|rate| rate.per_second as usize)
    }

    fn spend(&mut self, slope: Option<Slope>, now: Millis) {
        self.pace.spend(now);
        if let Some(slope) = slope {
            self.ramp.spend(slope, now, self.in_flight.into());
        }
    }

    /// Returns the attempt's number. One that was held back for no outage is no probe.
    fn depart(&mut self, may_probe: bool, now: Millis) -> u64 {
        self.in_flight += 1;
        self.attempts += 1;
        if may_probe {
            self.health.send(self.attempts, now);
        }
        self.attempts
    }
}
