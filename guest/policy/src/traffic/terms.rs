//! What the engine and traffic control tell one another about a call.

use super::demand::Reach;
use super::permit::Permit;
use crate::key::Key;
use crate::settings::Retry;
use crate::{CallId, Millis, Reason, Reply, SECOND};

/// A call's own terms.
pub struct Terms<'a> {
    pub call: CallId,
    /// Its rank among waiting calls, which no other call has.
    pub seq: u64,
    pub is_bulk: bool,
    pub settings: &'a Retry,
    pub entered: Millis,
    pub deadline: Millis,
    /// The end of its own backoff.
    pub not_before: Millis,
    /// How many it has spent.
    pub attempts: u32,
    /// Whether a lost reply would leave no doubt.
    pub is_safe: bool,
}

impl Terms<'_> {
    /// A reset is rounded up, so a window that is as long as the longest wait can seem longer.
    pub(super) fn can_wait_for_reset(&self, until: Millis, now: Millis) -> bool {
        let rounding = (self.settings.max_wait / 20.0).min(2.0 * SECOND);
        until < self.deadline && self.can_wait(until - rounding, now)
    }

    pub(super) fn can_wait(&self, until: Millis, now: Millis) -> bool {
        until <= now || (until <= now + self.settings.max_wait && until < self.deadline)
    }
}

pub enum Admission {
    /// Send, and hand the permit back when the attempt is over.
    Go(Permit),
    /// Ask again at `until`, or when woken. With no reason, it is the call's own backoff.
    Wait { until: Millis, reason: Option<Reason> },
    /// The wait is too long to sit out.
    Defer { wait: Millis, reason: Reason },
    /// The credential is being rested, and this is what it was last told.
    Rested(Reply),
}

/// How an attempt was judged, as far as other calls are concerned.
#[derive(Default)]
pub struct Feedback {
    /// The verdict's reason, or none if the call was cancelled.
    pub reason: Option<Reason>,
    pub status: Option<u16>,
    pub hint: Option<Millis>,
    pub reach: Reach,
    /// The reply to give again while the credential rests.
    pub refusal: Option<Reply>,
    /// Whether it counts towards a ban of this machine's address.
    pub offence: bool,
    /// Whether the server never saw it.
    pub never_left: bool,
}

/// How things stand for a demand.
pub struct Standing {
    /// What is left of the server's holds, or of a limit that is spent for long.
    pub held_for: Millis,
    /// Whether it is in an outage or rested, with no probe due.
    pub is_down: bool,
    /// Calls in flight and waiting, over the room that is known. Lower is roomier.
    pub load: f64,
    /// What would hold a new call back now.
    pub bound: Option<Bound>,
}

pub struct Bound {
    pub scope: Key,
    pub reason: Reason,
    pub limit: Option<Limit>,
    /// How many calls get through.
    pub per_second: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    pub amount: f64,
    /// `in-flight`, `requests/s` or `tokens/s`.
    pub unit: &'static str,
    /// `setting`, `profile`, `headers` or `learnt`.
    pub source: &'static str,
}

impl Limit {
    pub(super) fn in_flight(amount: f64, source: &'static str) -> Self {
        Self { amount, unit: "in-flight", source }
    }

    pub(super) fn requests(per_second: f64, source: &'static str) -> Self {
        Self { amount: per_second, unit: "requests/s", source }
    }

    pub(super) fn tokens(per_second: f64, source: &'static str) -> Self {
        Self { amount: per_second, unit: "tokens/s", source }
    }
}
