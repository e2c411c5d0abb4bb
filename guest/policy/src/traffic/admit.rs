//! Whether a call may make an attempt now.

use super::path::{Haste, Path, Pool, Slope};
use super::queue::{Queue, Rank};
use super::scope::{Hold, Scope};
use super::{Flight, Seats, Ticket, Traffic};
use crate::key::Key;
use crate::settings::Retry;
use crate::{Millis, Reason, Reply, SECOND};

/// When to suggest coming back to a server that is down and has named no time.
const OUTAGE_RETURN: Millis = 5.0 * SECOND;

/// How long an origin or a pool is remembered, to save making it anew for each call.
const WIDE_SCOPE_MEMORY: Millis = 10.0 * SECOND;

/// A call's own terms.
pub struct Plea<'a> {
    pub settings: &'a Retry,
    pub entered: Millis,
    pub deadline: Millis,
    /// The end of its own backoff.
    pub not_before: Millis,
    pub attempts: u32,
    /// Whether a lost reply would leave no doubt.
    pub is_safe: bool,
}

impl Plea<'_> {
    fn can_wait(&self, until: Millis, now: Millis) -> bool {
        until <= now || (until <= now + self.settings.max_wait && until < self.deadline)
    }
}

pub enum Admission {
    /// Send. The attempt must be handed to [`Traffic::land`].
    Go,
    /// Ask again at `until`, or when woken. With no reason, it is the call's own backoff.
    Wait { until: Millis, reason: Option<Reason> },
    /// The wait is too long to sit out.
    Defer { wait: Millis, reason: Reason },
    /// The credential is being rested, and this is what it was last told.
    Rested(Reply),
}

impl Traffic {
    pub fn admit(
        &mut self,
        ticket: &mut Ticket,
        path: &Path,
        plea: &Plea,
        now: Millis,
    ) -> Admission {
        let lane = self.lane(path);
        let (admission, seats) = self.examine(ticket, path, lane, plea, now);
        if let Admission::Go = admission {
            self.take_off(ticket, path, lane, plea, now);
        }
        self.seat(ticket, seats, now);
        admission
    }

    /// How long the server has asked calls on this path to stay away.
    pub fn owed(&self, path: &Path, now: Millis) -> Millis {
        self.hold_over(path, self.lane(path)).until - now
    }

    fn hold_on(&self, key: Key) -> Hold {
        self.scopes.get(key).map(|scope| scope.hold).unwrap_or_default()
    }

    /// The latest of the holds that bind a call.
    fn hold_over(&self, path: &Path, lane: Key) -> Hold {
        let scopes: &[Key] = match path.regime.haste {
            Haste::None => &[lane, path.lane, path.pool, path.origin],
            Haste::OwnHints => &[lane],
            Haste::Interaction => &[],
        };
        scopes.iter().map(|&key| self.hold_on(key)).fold(Hold::default(), Hold::later)
    }

    fn examine(
        &mut self,
        ticket: &Ticket,
        path: &Path,
        lane: Key,
        plea: &Plea,
        now: Millis,
    ) -> (Admission, Seats) {
        let unseated = |admission| (admission, Seats::default());
        let wait = |until, reason| unseated(Admission::Wait { until, reason });
        if path.regime.haste == Haste::Interaction && plea.not_before <= now {
            return unseated(Admission::Go);
        }
        let hold = self.hold_over(path, lane);
        if !plea.can_wait(hold.until, now) {
            return unseated(Admission::Defer { wait: hold.until - now, reason: hold.reason });
        }
        if plea.not_before > now {
            return wait(plea.not_before, None);
        }
        let is_hasty = path.regime.haste != Haste::None;
        if !is_hasty && !self.order.is_first(&ticket.place) {
            return wait(f64::INFINITY, Some(Reason::InLine));
        }
        if let Some(refusal) =
            self.scopes.get(path.account).and_then(|account| account.strikes.as_ref()?.resting(now))
        {
            return unseated(Admission::Rested(refusal.clone()));
        }
        if is_hasty {
            return if hold.until > now {
                wait(hold.until, Some(hold.reason))
            } else {
                unseated(Admission::Go)
            };
        }
        // A hold from before the lane was known to be shared has no queue, and binds all the same.
        if lane != path.lane && self.hold_on(path.lane).until > self.hold_on(lane).until.max(now) {
            return wait(hold.until, Some(hold.reason));
        }
        [path.origin, lane]
            .into_iter()
            .find_map(|key| self.outage(key, ticket, hold, plea, now))
            .unwrap_or_else(|| self.gates(ticket, path, lane, hold, plea, now))
    }

    /// Holds the call if the scope is down, unless it is the best probe and one is due.
    fn outage(
        &self,
        key: Key,
        ticket: &Ticket,
        hold: Hold,
        plea: &Plea,
        now: Millis,
    ) -> Option<(Admission, Seats)> {
        let health = &self.scopes.get(key)?.health;
        let outage = health.outage(now)?;
        let class = plea.attempts.saturating_mul(2) | u32::from(!plea.is_safe);
        let rank = Rank { class, seq: ticket.place.seq };
        let probe_at =
            if health.held.ahead_of(rank) == 0 { outage.probe_at } else { f64::INFINITY };
        if probe_at <= now {
            return None;
        }
        let give_up_at = outage.since.max(plea.entered) + plea.settings.outage_wait;
        Some(if now >= give_up_at {
            let wait = OUTAGE_RETURN.max(hold.until - now);
            (Admission::Defer { wait, reason: Reason::Outage }, Seats::default())
        } else {
            let wait =
                Admission::Wait { until: probe_at.min(give_up_at), reason: Some(Reason::Outage) };
            (wait, Seats { outage: Some((key, rank)), ..Seats::default() })
        })
    }

    /// A call passes a gate if it is first and there is room, or if there is room for all.
    fn gates(
        &mut self,
        ticket: &Ticket,
        path: &Path,
        lane: Key,
        hold: Hold,
        plea: &Plea,
        now: Millis,
    ) -> (Admission, Seats) {
        let yields = self.order.yields(&ticket.place);
        let rank = Rank { class: u32::from(yields), seq: ticket.place.seq };
        let wait = |ready: Millis, ahead: usize| Admission::Wait {
            until: if ahead == 0 { ready } else { f64::INFINITY },
            reason: Some(if hold.until > now { hold.reason } else { Reason::Pacing }),
        };
        let mut seats = Seats { lane: Some((lane, rank)), ..Seats::default() };

        if let Some(scope) = self.scopes.get_mut(lane) {
            if scope.unread_refusals > 0 {
                let until = f64::INFINITY;
                return (Admission::Wait { until, reason: Some(Reason::CoolDown) }, seats);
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
                    Admission::Defer { wait: quota - now, reason: Reason::Pacing },
                    Seats::default(),
                );
            }
            let ready =
                scope.ready_at(path.regime.lane_ramp, now, count).max(quota).max(scope.hold.until);
            if ready > now {
                return (wait(ready, ahead), seats);
            }
        }

        let (mut ready, mut ahead) = (hold.until, 0);
        if let Some(scope) = self.scopes.get_mut(path.pool) {
            ahead = scope.queue.ahead_of(rank);
            ready = ready.max(scope.ready_at(pool_ramp(path), now, ahead + 1));
            if let Some(limit) = scope.binding_limit(path.regime.pool, now) {
                ready = ready.max(scope.window.ready_at(limit, now, ahead + 1, yields));
            }
        }
        seats.pool = Some((path.pool, rank));
        if ready > now { (wait(ready, ahead), seats) } else { (Admission::Go, Seats::default()) }
    }

    /// Charges an attempt to every scope on its path.
    fn take_off(
        &mut self,
        ticket: &mut Ticket,
        path: &Path,
        lane_key: Key,
        plea: &Plea,
        now: Millis,
    ) {
        let is_paced = path.regime.haste == Haste::None;
        if let Some(strikes) =
            self.scopes.get_mut(path.account).and_then(|account| account.strikes.as_mut())
        {
            strikes.note_try(now);
        }

        let origin = self.scopes.open(path.origin);
        let origin_attempt = origin.depart(is_paced, now);
        origin.keep_until = now + WIDE_SCOPE_MEMORY;
        if plea.attempts == 0 {
            origin.budget.deposit(now);
        }

        let pool = self.scopes.open(path.pool);
        if is_paced {
            pool.spend(pool_ramp(path), now);
            pool.keep_until = pool.keep_until.max(now + WIDE_SCOPE_MEMORY);
        }
        if let Pool::Always { per_second } | Pool::OnceThrottled { per_second } = path.regime.pool {
            pool.window.spend(per_second, now);
        }
        pool.depart(false, now);

        let lane = self.scopes.open(lane_key);
        let started_alone = lane.in_flight == 0;
        lane.spend(path.regime.lane_ramp, now);
        lane.quotas.iter_mut().for_each(|quota| quota.spend(now, &path.cost));
        lane.spent.requests += path.cost.requests;
        lane.spent.input += path.cost.input;
        lane.spent.output += path.cost.output;
        let lane_attempt = lane.depart(is_paced, now);

        let (spent, was_blind) = (lane.spent, lane.quotas.is_empty());
        ticket.flight = Some(Flight {
            sent_at: now,
            lane: lane_key,
            origin_attempt,
            lane_attempt,
            spent,
            started_alone,
            was_blind,
            met_limit: false,
            is_refused: false,
        });
    }

    /// Moves a call to exactly these queues.
    pub(super) fn seat(&mut self, ticket: &mut Ticket, seats: Seats, now: Millis) {
        type Choose = fn(&mut Scope) -> &mut Queue;
        let old = std::mem::replace(&mut ticket.seats, seats);
        let moves: [(_, _, Choose); 3] = [
            (old.outage, seats.outage, |scope| &mut scope.health.held),
            (old.lane, seats.lane, |scope| &mut scope.queue),
            (old.pool, seats.pool, |scope| &mut scope.queue),
        ];
        for (from, to, queue) in moves.into_iter().filter(|(from, to, _)| from != to) {
            if let Some((key, rank)) = to {
                queue(self.scopes.open(key)).join(rank, ticket.place.call);
            }
            if let Some((key, rank)) = from {
                queue(self.scopes.open(key)).leave(rank, &mut self.wake);
                self.scopes.tidy(key, now);
            }
        }
    }
}

fn pool_ramp(path: &Path) -> Option<Slope> {
    (path.regime.pool != Pool::Free).then_some(Slope::COLD)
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

    fn binding_limit(&mut self, pool: Pool, now: Millis) -> Option<usize> {
        match pool {
            Pool::Always { per_second } => Some(per_second),
            Pool::OnceThrottled { per_second } if now < self.window_until => Some(per_second),
            _ => None,
        }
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
