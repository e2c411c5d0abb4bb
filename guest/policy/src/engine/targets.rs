//! The places that a call may go, and the choice among them.
//!
//! A call waits at every target of the best priority that is fit to serve it, and goes to the
//! first that has room. So load is shared by the room that each really has, stated or not.

use super::detour::Detour;
use super::end::{End, Kept};
use super::request::Request;
use super::shared::Shared;
use crate::key::Key;
use crate::profile::Operation;
use crate::traffic::{Admission, Permit, Terms, Ticket};
use crate::{Millis, Outcome, Reason, SECOND};

/// How long a target that refused its key is passed over, between real tries.
const SIDELINED_FOR: Millis = 10.0 * SECOND;

#[derive(Default)]
struct Target {
    /// With none, it is the request as the caller wrote it.
    detour: Option<Box<Detour>>,
    ticket: Ticket,
    /// The end of this call's backoff from it, once an attempt there has failed.
    not_before: Option<Millis>,
    /// Whether this call is done with it.
    is_out: bool,
    failure: Option<Box<Failure>>,
}

/// How one target has failed a call.
pub struct Failure {
    pub end: End,
    pub response: Option<Kept>,
    /// Whether it was a limit that the server said nothing about.
    pub is_unstated_limit: bool,
}

pub enum Choice {
    Go(usize, Permit),
    Wait { until: Millis, reason: Option<Reason> },
    End(End),
}

pub struct Targets(Vec<Target>);

impl Targets {
    pub fn new(detours: Vec<Detour>) -> Self {
        let target = |detour| Target { detour: Some(Box::new(detour)), ..Target::default() };
        let targets: Vec<_> = detours.into_iter().map(target).collect();
        Self(if targets.is_empty() { vec![Target::default()] } else { targets })
    }

    pub fn len(&self) -> u32 {
        self.0.len() as u32
    }

    pub fn detour(&self, at: usize) -> Option<&Detour> {
        self.0.get(at)?.detour.as_deref()
    }

    pub fn operation<'a>(&'a self, at: usize, request: &'a Request) -> &'a Operation {
        self.detour(at).map_or(&request.operation, |detour| &detour.operation)
    }

    /// The target with this id, or with the caller's own origin and key.
    pub fn find(&self, id: Option<Key>, request: &Request) -> Option<usize> {
        let own = request.operation.demand.credential;
        let id_of = |target: &Target| target.detour.as_ref().map_or(own, |detour| detour.id);
        self.0.iter().position(|target| id_of(target) == id.unwrap_or(own))
    }

    /// Whether a target is left that has not failed this call.
    pub fn has_fresh(&self) -> bool {
        self.0.iter().any(|target| !target.is_out && target.failure.is_none())
    }

    pub fn has_any(&self) -> bool {
        self.0.iter().any(|target| !target.is_out)
    }

    /// How long the server that is soonest back has asked to be left alone.
    pub fn owed(&self, request: &Request, shared: &Shared) -> Millis {
        let owed = |at| shared.traffic.owed(&self.operation(at, request).demand, shared.now);
        (0..self.0.len()).map(owed).fold(f64::INFINITY, f64::min).max(0.0)
    }

    /// Leaves only this target, since the request may have taken effect there.
    pub fn pin(&mut self, at: usize) {
        for (_, target) in self.0.iter_mut().enumerate().filter(|&(other, _)| other != at) {
            (target.is_out, target.failure) = (true, None);
        }
    }

    /// Notes a failure, after which the target may be tried again from `not_before`, or never.
    pub fn fail(
        &mut self,
        at: usize,
        failure: Failure,
        not_before: Option<Millis>,
        shared: &mut Shared,
    ) {
        let is_alone = self.0.len() == 1;
        let Some(target) = self.0.get_mut(at) else { return };
        if let Some(detour) = target.detour.as_ref().filter(|_| is_of_key(failure.end.reason)) {
            shared.sidelined.insert(detour.id, shared.now + SIDELINED_FOR);
        }
        target.is_out |= not_before.is_none();
        target.not_before = not_before;
        target.failure = (!is_alone).then(|| Box::new(failure));
    }

    pub fn succeed(&self, at: usize, shared: &mut Shared) {
        self.detour(at).into_iter().for_each(|detour| _ = shared.sidelined.remove(&detour.id));
    }

    /// `last` is the target whose result the host has.
    pub fn admit(
        &mut self,
        request: &Request,
        terms: &Terms,
        last: Option<usize>,
        shared: &mut Shared,
    ) -> Choice {
        if self.0.len() == 1 {
            return self.try_all(&[0], request, terms, shared).unwrap_or_else(Choice::End);
        }
        let fit = self.fit(request, terms, shared);
        let priority = |at: usize| self.detour(at).map(|detour| detour.priority);
        let tiers: Vec<_> = fit.chunk_by(|&a, &b| priority(a) == priority(b)).collect();
        for tier in tiers {
            // A target that the call only overflowed may have room again sooner than its equals.
            let equals = tier.iter().take(1).flat_map(|&at| self.overflowed_beside(at));
            let tier: Vec<_> = tier.iter().copied().chain(equals).collect();
            match self.try_all(&tier, request, terms, shared) {
                Ok(Choice::Wait { reason: Some(Reason::Outage), .. }) | Err(_) => {}
                Ok(choice) => return choice,
            }
        }
        let mut rest: Vec<_> = self.remaining().collect();
        if rest.iter().any(|&at| !self.is_sidelined(at, shared)) {
            rest.retain(|&at| !self.is_sidelined(at, shared));
        }
        (self.try_all(&rest, request, terms, shared))
            .unwrap_or_else(|_| Choice::End(self.best_failure(request, last, shared)))
    }

    /// Takes room for a hedge, at another target than `busy` if one is fit, while no limit binds.
    pub fn admit_hedge(
        &mut self,
        busy: usize,
        request: &Request,
        terms: &Terms,
        shared: &mut Shared,
    ) -> Option<(usize, Permit)> {
        let other = self.fit(request, terms, shared).into_iter().find(|&at| at != busy);
        let at = other.unwrap_or(busy);
        let is_free = |at| {
            let demand = &self.operation(at, request).demand;
            shared.traffic.standing(demand, terms.settings, shared.now).bound.is_none()
        };
        (is_free(at) && is_free(busy)).then_some(())?;
        let choice = self.try_all(&[at], request, terms, shared);
        self.withdraw(&[], shared);
        if let Ok(Choice::Go(at, permit)) = choice { Some((at, permit)) } else { None }
    }

    /// Leaves the queues of all targets but `kept`.
    pub fn withdraw(&mut self, kept: &[usize], shared: &mut Shared) {
        for (_, target) in self.0.iter_mut().enumerate().filter(|(at, _)| !kept.contains(at)) {
            shared.traffic.withdraw(&mut target.ticket, shared.now);
        }
    }

    /// The failure that tells the caller most: when to come back, else what may pass, else a refusal.
    pub fn best_failure(&self, request: &Request, last: Option<usize>, shared: &Shared) -> End {
        let candidates = self.0.iter().enumerate().filter_map(|(at, target)| {
            let demand = &self.operation(at, request).demand;
            let held = shared.traffic.standing(demand, &request.settings, shared.now).held_for;
            let failure = target.failure.as_deref();
            let end = match failure.map(|failure| &failure.end) {
                Some(end) if end.outcome == Outcome::Rejected || held <= 0.0 => end.clone(),
                Some(end) => End { source: end.source, ..End::deferred(end.reason, held) },
                None if held > 0.0 && !target.is_out => End::deferred(Reason::CoolDown, held),
                None => return None,
            };
            let class = match end.outcome {
                Outcome::Deferred => 0,
                Outcome::Rejected => 2,
                _ => 1,
            };
            Some(((class, end.wait.unwrap_or(0.0) as u64), at, end, failure))
        });
        let Some((_, at, mut end, failure)) = candidates.min_by_key(|&(rank, ..)| rank) else {
            return End::exhausted(Reason::Unavailable);
        };
        end.is_from_elsewhere = Some(at) != last;
        if end.is_from_elsewhere && end.wait.is_none() && end.reply.is_none() {
            end.reply = failure.and_then(|failure| failure.response.clone());
        }
        End { target: Some(at), ..end }
    }

    fn is_sidelined(&self, at: usize, shared: &Shared) -> bool {
        let until = self.detour(at).and_then(|detour| shared.sidelined.get(&detour.id));
        until.is_some_and(|&until| shared.now < until)
    }

    fn remaining(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().filter(|(_, target)| !target.is_out).map(|(at, _)| at)
    }

    /// The targets that are not held, down or refused, and have not failed this call, best first.
    fn fit(&self, request: &Request, terms: &Terms, shared: &Shared) -> Vec<usize> {
        let mut ranked: Vec<([f64; 3], usize)> = Vec::new();
        for (at, target) in self.0.iter().enumerate() {
            let Some(detour) = target.detour.as_ref().filter(|_| !target.is_out) else { continue };
            let standing =
                shared.traffic.standing(&detour.operation.demand, terms.settings, shared.now);
            let is_sidelined = self.is_sidelined(at, shared);
            let is_held = standing.held_for > terms.settings.failover_after;
            if target.not_before.is_some() || standing.is_down || is_held || is_sidelined {
                continue;
            }
            // Calls that share a prompt rank the targets alike, and so meet its cache. Others take turns.
            let affinity = request.operation.affinity;
            let draw = affinity.unwrap_or(Key(terms.seq)).child(&detour.name).0 as f64;
            let rank =
                [detour.priority, if affinity.is_some() { 0.0 } else { standing.load }, draw];
            ranked.insert(ranked.partition_point(|(other, _)| *other <= rank), (rank, at));
        }
        ranked.into_iter().map(|(_, at)| at).collect()
    }

    /// Calls that overflow one target would overflow its equal together, before its limit is known.
    /// So a last attempt sits out the backoff from an unstated limit, wherever among them it goes.
    fn not_before(&self, at: usize, terms: &Terms) -> Millis {
        let own = |at: usize| self.0.get(at)?.not_before;
        let is_last = terms.attempts > 1 && terms.attempts + 1 >= terms.settings.attempts;
        let shared = || self.overflowed_beside(at).filter_map(own).fold(0.0, f64::max);
        own(at).or_else(|| is_last.then(shared)).unwrap_or(0.0)
    }

    /// The targets with the priority of `at` that have refused this call for an unstated limit.
    fn overflowed_beside(&self, at: usize) -> impl Iterator<Item = usize> {
        let priority = |at| self.detour(at).map(|detour| detour.priority);
        self.remaining().filter(move |&other| {
            let failure = self.0.get(other).and_then(|target| target.failure.as_ref());
            priority(other) == priority(at) && failure.is_some_and(|it| it.is_unstated_limit)
        })
    }

    /// Asks each of `chosen` in turn, and waits at all that have no room. The error is the last refusal.
    fn try_all(
        &mut self,
        chosen: &[usize],
        request: &Request,
        terms: &Terms,
        shared: &mut Shared,
    ) -> Result<Choice, End> {
        let mut soonest: Result<(Millis, Option<Reason>), End> =
            Err(End::exhausted(Reason::Unavailable));
        for &at in chosen {
            let demand = self.operation(at, request).demand;
            let terms = Terms { not_before: self.not_before(at, terms), ..*terms };
            let Some(target) = self.0.get_mut(at) else { continue };
            let end = match shared.traffic.admit(&mut target.ticket, &demand, &terms, shared.now) {
                Admission::Go(permit) => {
                    let id = target.detour.as_ref().map(|detour| detour.id);
                    if let Some(until) = id.and_then(|id| shared.sidelined.get_mut(&id)) {
                        *until = shared.now + SIDELINED_FOR;
                    }
                    self.withdraw(&[at], shared);
                    return Ok(Choice::Go(at, permit));
                }
                Admission::Wait { until, reason } => {
                    if !matches!(soonest, Ok((earlier, _)) if earlier <= until) {
                        soonest = Ok((until, reason));
                    }
                    continue;
                }
                Admission::Defer { wait, reason } => End::deferred(reason, wait),
                Admission::Rested(reply) => {
                    End::new(Outcome::Rejected, Reason::CredentialRested).with(reply)
                }
            };
            shared.traffic.withdraw(&mut target.ticket, shared.now);
            target.failure = Some(Box::new(Failure {
                end: end.clone(),
                response: None,
                is_unstated_limit: false,
            }));
            soonest = soonest.or(Err(end));
        }
        let (until, reason) = soonest?;
        self.withdraw(chosen, shared);
        Ok(Choice::Wait { until, reason })
    }
}

/// Whether a refusal is about the key, and not the request.
pub fn is_of_key(reason: Reason) -> bool {
    matches!(reason, Reason::Unauthorized | Reason::QuotaSpent)
}
