//! One call, from entry to its next attempt.

use super::Shared;
use super::conclude::End;
use super::intake::Intake;
use super::judge::Inspected;
use crate::provider::{self, Effect, Kind, Operation, Rules, Verdict};
use crate::settings::{Mode, Retry};
use crate::traffic::{Admission, Plea, Ticket};
use crate::wire::Head;
use crate::{
    Attempt, CallId, DAY, Event, EventKind, Failure, Flow, Ground, MINUTE, Millis, Outcome,
    Provider, Reason, SECOND, Step,
};

const PRIORITY_HEADER: &str = "reprise-priority";
/// Past this many waiting calls, one more that would wait is deferred.
const MOST_WAITING: u32 = 100_000;
/// Discord remembers a nonce for "a few minutes".
const NONCE_LIFE: Millis = 2.0 * MINUTE;
/// An attempt gets a second more for each of these in its body.
const UPLOAD_BYTES_PER_SECOND: u32 = 32 << 10;

pub(super) enum Phase {
    /// The request body is on its way, or has yet to be read.
    Intake,
    /// The next thing is an attempt.
    Queued,
    Sent,
    Failed(Failure),
    Inspecting(Inspected),
    /// The attempt has been judged, and the call has yet to act on it.
    Judged(Verdict),
    /// The request body has been asked for, to take its markup off.
    Rewriting,
}

pub(super) struct Call {
    pub provider: Provider,
    pub settings: Retry,
    pub operation: Operation,
    pub ticket: Ticket,
    pub intake: Intake,
    pub phase: Phase,
    pub entered: Millis,
    /// Whether a model SDK made the request, and whether it is left to do the retrying.
    pub under_sdk: bool,
    pub sdk_retries: bool,
    pub attempts: u32,
    pub sent_at: Millis,
    pub not_before: Millis,
    /// When the first attempt that may have been processed was sent.
    pub doubt_since: Option<Millis>,
    pub redirected: bool,
    pub fell_back: bool,
    /// The status of the last attempt's response, if it had one.
    pub status: Option<u16>,
    /// The edits for the next attempt.
    pub edits: Attempt,
    pub events: Vec<Event>,
    /// A step that a shortcut took and could not report.
    pub untold: Option<Step>,
    pub is_waiting: bool,
    /// What the call last said that it was waiting for.
    pub announced: Option<Reason>,
}

impl Call {
    pub fn new(
        shared: &mut Shared,
        id: CallId,
        provider: Provider,
        settings: Retry,
        head: &Head,
    ) -> Self {
        let operation = provider::rules(provider).operation(head);
        let priority = head.headers.get(PRIORITY_HEADER);
        let bulk = priority.is_some_and(|priority| priority.eq_ignore_ascii_case("bulk"));
        let under_sdk = provider.is_model() && head.headers.get(provider::SDK_HEADER).is_some();
        Self {
            provider,
            settings,
            ticket: shared.traffic.enter(id, &operation.path, bulk, shared.now),
            operation,
            intake: Intake::new(&head.headers, shared.now),
            phase: Phase::Intake,
            entered: shared.now,
            under_sdk,
            sdk_retries: match settings.mode {
                Mode::Auto => under_sdk,
                Mode::Sdk => provider.is_model(),
                Mode::Own => false,
            },
            attempts: 0,
            sent_at: 0.0,
            not_before: 0.0,
            doubt_since: None,
            redirected: false,
            fell_back: false,
            status: None,
            edits: Attempt {
                drop_headers: priority.map(|_| PRIORITY_HEADER.into()).into_iter().collect(),
                ..Attempt::default()
            },
            events: Vec::new(),
            untold: None,
            is_waiting: false,
            announced: None,
        }
    }

    pub fn rules(&self) -> &'static dyn Rules {
        provider::rules(self.provider)
    }

    pub fn deadline(&self) -> Millis {
        self.entered + self.settings.deadline
    }

    pub fn step(&mut self, shared: &mut Shared) -> Step {
        // A wait is asked about afresh, since its wake may have come and gone.
        if let Some(step) = self.untold.take().filter(|step| !matches!(step, Step::Wait(_))) {
            return step;
        }
        let step = loop {
            let step = match self.phase {
                Phase::Intake => self.take_in(shared),
                Phase::Queued => Some(self.queue(shared)),
                Phase::Sent => Some(Step::Wait(None)),
                Phase::Failed(failure) => self.judge_failure(shared, failure),
                Phase::Inspecting(_) => self.judge_response(shared),
                Phase::Judged(verdict) => self.act_on(shared, verdict),
                Phase::Rewriting => Some(Intake::READ),
            };
            if let Some(step) = step {
                break step;
            }
        };
        self.set_waiting(shared, matches!(step, Step::Wait(_)));
        step
    }

    pub fn cancel(&mut self, shared: &mut Shared) -> Step {
        // A hint holds the other calls, whether or not this one stays to hear it all.
        self.inspect("", Flow::Cut);
        self.judge_response(shared);
        match (self.untold.take(), &self.phase) {
            (Some(done @ Step::Done(_)), _) => return done,
            // The driver never heard of this attempt.
            (Some(Step::Send(_)), _) => self.attempts = self.attempts.saturating_sub(1),
            (_, &Phase::Failed(failure))
                if !self.redirected
                    && provider::judge_failure(failure).kind == Kind::Unprocessed => {}
            (_, Phase::Sent | Phase::Failed(_) | Phase::Inspecting(_) | Phase::Judged(_)) => {
                self.doubt()
            }
            (_, Phase::Intake | Phase::Queued | Phase::Rewriting) => {}
        }
        self.set_waiting(shared, false);
        self.end(shared, End::new(Outcome::Exhausted, Reason::Cancelled))
    }

    /// Notes that the current attempt may have been processed.
    pub fn doubt(&mut self) {
        self.doubt_since.get_or_insert(self.sent_at);
    }

    /// Why the request may be sent at the time `at`, if it may.
    pub fn ground(&self, at: Millis) -> Option<Ground> {
        match (self.doubt_since, self.operation.effect) {
            (None, _) => Some(Ground::Unprocessed),
            (_, Effect::None | Effect::Idempotent) => Some(Ground::Repeatable),
            (Some(since), Effect::Deduplicated) if at < since + NONCE_LIFE => {
                Some(Ground::Deduplicated)
            }
            _ => self.settings.resend_unknown.then_some(Ground::OnUnknown),
        }
    }

    pub fn event(&self, kind: EventKind, reason: Reason) -> Event {
        Event {
            kind,
            provider: self.provider,
            route: self.operation.route.clone(),
            attempt: self.attempts,
            reason,
            status: self.status,
            delay_ms: None,
            delay_source: None,
            ground: None,
            outcome: None,
        }
    }

    fn queue(&mut self, shared: &mut Shared) -> Step {
        let now = shared.now;
        if self.ground(now).is_none() {
            let reason = self.announced.unwrap_or(Reason::Interrupted);
            return self.end(shared, End::new(Outcome::Unknown, reason));
        }
        if now >= self.deadline() {
            return self.end(shared, End::new(Outcome::Exhausted, Reason::Deadline));
        }
        let plea = Plea {
            settings: &self.settings,
            entered: self.entered,
            deadline: self.deadline(),
            not_before: self.not_before,
            attempts: self.attempts,
            is_safe: self.operation.effect != Effect::Creates,
        };
        match shared.traffic.admit(&mut self.ticket, &self.operation.path, &plea, now) {
            Admission::Go => Step::Send(self.start_attempt(now)),
            Admission::Wait { until, reason } => self.wait(shared, until, reason),
            Admission::Defer { wait, reason } => self.end(shared, End::deferred(reason, wait)),
            Admission::Rested(reply) => self.end(
                shared,
                End { reply: Some(reply), ..End::new(Outcome::Rejected, Reason::CredentialRested) },
            ),
        }
    }

    /// Waits until `until`, which is infinity to wait for a wake. A new `reason` is announced.
    pub fn wait(&mut self, shared: &mut Shared, until: Millis, reason: Option<Reason>) -> Step {
        let now = shared.now;
        let known = until.is_finite().then(|| (until - now).ceil());
        let is_full = shared.waiting >= MOST_WAITING && !self.is_waiting && self.attempts == 0;
        if shared.is_closing || is_full {
            let reason = if shared.is_closing { Reason::Shutdown } else { Reason::QueueFull };
            // A call that is not first in line knows no time of its own, but the hold is its too.
            let wait = shared.traffic.owed(&self.operation.path, now).max(known.unwrap_or(0.0));
            return self.end(shared, End::deferred(reason, wait.max(SECOND)));
        }
        if let Some(reason) = reason.filter(|&reason| self.announced != Some(reason)) {
            self.announced = Some(reason);
            self.events.push(Event { delay_ms: known, ..self.event(EventKind::Wait, reason) });
        }
        let until = until.min(self.deadline());
        Step::Wait(until.is_finite().then(|| until.min(now + DAY)))
    }

    fn start_attempt(&mut self, now: Millis) -> Attempt {
        self.attempts += 1;
        (self.phase, self.sent_at) = (Phase::Sent, now);
        (self.status, self.announced, self.redirected) = (None, None, false);
        let upload = f64::from(self.intake.expected_size() / UPLOAD_BYTES_PER_SECOND) * SECOND;
        let timeout = (self.settings.attempt_timeout + upload + self.operation.long_poll)
            .min(self.deadline() - now);
        let nonce = self.edits.nonce.clone();
        let edits = std::mem::replace(&mut self.edits, Attempt { nonce, ..Attempt::default() });
        // The longest that every host's timer can count.
        Attempt { timeout_ms: timeout.ceil().min(i32::MAX.into()).max(1.0) as u32, ..edits }
    }

    fn set_waiting(&mut self, shared: &mut Shared, is_waiting: bool) {
        shared.waiting = shared.waiting + u32::from(is_waiting) - u32::from(self.is_waiting);
        self.is_waiting = is_waiting;
    }
}
