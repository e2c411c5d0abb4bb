//! From what an attempt came to, to what the call does next.

use super::Shared;
use super::call::{Call, Phase};
use super::conclude::End;
use super::intake::{Intake, Known};
use crate::hint::Hint;
use crate::provider::{self, Kind, Response, Verdict};
use crate::traffic::{Haste, Landing, Reading, Sign};
use crate::wire::{Body, Headers};
use crate::{
    DelaySource, Event, EventKind, Failure, Flow, Inspection, Millis, Outcome, Reason, Reply,
    SECOND, Step, backoff,
};

/// How much of a response body is inspected, and for how long.
const INSPECTED_BYTES: usize = 64 << 10;
const INSPECTED_TIME: Millis = 2.0 * SECOND;
/// An interaction dies after three seconds.
const INTERACTION_DELAY: Millis = 100.0;
const INTERACTION_LAST_START: Millis = 2_500.0;
/// A refusal that is kept to be given again is no larger than this.
const KEPT_REFUSAL: usize = 1 << 10;

/// A response whose body is being read.
pub(super) struct Inspected {
    status: u16,
    headers: String,
    limits: Vec<Reading>,
    body: String,
    flow: Flow,
    until: Millis,
}

impl Call {
    pub fn observe(&mut self, shared: &mut Shared, status: u16, lines: &str) {
        if !matches!(self.phase, Phase::Sent) {
            return;
        }
        self.status = Some(status);
        let (rules, now) = (self.rules(), shared.now);
        let response =
            Response { status, headers: &Headers::parse(lines), body: "", flow: Flow::Cut, now };
        let limits = rules.limits(&response);
        shared.traffic.read_limits(&mut self.ticket, &self.operation.path, &limits, now);
        let verdict = provider::judge(rules, &self.operation, &response, &limits);
        if rules.inspects(&self.operation, &response) {
            if verdict.hint.is_some() || verdict.reason == Reason::Throttled {
                shared.traffic.expect_hold(&mut self.ticket);
            }
            let until = (now + INSPECTED_TIME).min(self.deadline());
            let (headers, body) = (lines.into(), String::new());
            self.phase = Phase::Inspecting(Inspected {
                status,
                headers,
                limits,
                body,
                flow: Flow::Open,
                until,
            });
        } else {
            self.land(shared, verdict, None);
        }
    }

    pub fn inspect(&mut self, text: &str, flow: Flow) {
        if let Phase::Inspecting(inspected) = &mut self.phase {
            let room = INSPECTED_BYTES.saturating_sub(inspected.body.len());
            inspected.body.push_str(text.get(..text.floor_char_boundary(room)).unwrap_or_default());
            inspected.flow = if text.len() > room || (text.len() == room && flow == Flow::Open) {
                Flow::Cut
            } else {
                flow
            };
        }
    }

    pub fn fail(&mut self, failure: Failure) {
        if let Phase::Sent = self.phase {
            self.phase = Phase::Failed(failure);
        }
    }

    /// Ends a first-try success, if the driver needs to be told nothing more than that.
    pub fn ends_quietly(&mut self, shared: &mut Shared) -> bool {
        let is_success = matches!(self.phase, Phase::Judged(Verdict { kind: Kind::Success, .. }));
        if !is_success || !self.is_first_try() || !self.events.is_empty() {
            return false;
        }
        shared.traffic.leave(&mut self.ticket, &self.operation.path, shared.now);
        !shared.has_news()
    }

    pub fn judge_failure(&mut self, shared: &mut Shared, failure: Failure) -> Option<Step> {
        self.land(shared, provider::judge_failure(failure), None);
        None
    }

    pub fn judge_response(&mut self, shared: &mut Shared) -> Option<Step> {
        let Phase::Inspecting(inspected) = &self.phase else { return None };
        let (rules, now) = (self.rules(), shared.now);
        let Inspected { status, ref body, flow, until, .. } = *inspected;
        let response =
            Response { status, headers: &Headers::parse(&inspected.headers), body, flow, now };
        if flow == Flow::Open && now < until && !rules.has_seen_enough(&response) {
            let max_bytes = INSPECTED_BYTES.saturating_sub(body.len()) as u32;
            return Some(Step::Inspect(Inspection { max_bytes, until }));
        }
        let verdict = provider::judge(rules, &self.operation, &response, &inspected.limits);
        let refusal = (verdict.reason == Reason::Unauthorized).then(|| {
            let is_fit = flow == Flow::Ended && body.len() <= KEPT_REFUSAL && body.starts_with('{');
            Reply {
                status,
                body: if is_fit {
                    body.clone()
                } else {
                    rules.error_body(status, "Unauthorized", None)
                },
            }
        });
        self.land(shared, verdict, refusal);
        None
    }

    /// Tells the other calls what the attempt came to.
    fn land(&mut self, shared: &mut Shared, verdict: Verdict, unauthorized: Option<Reply>) {
        let never_left = self.status.is_none() && verdict.kind == Kind::Unprocessed;
        let sign = match verdict.reason {
            _ if never_left => Sign::Unreachable,
            Reason::Reset => Sign::Unreachable,
            Reason::Timeout | Reason::Unavailable | Reason::ServerError | Reason::StreamError => {
                Sign::Failing
            }
            _ if self.status.is_some() => Sign::Healthy,
            _ => Sign::Nothing,
        };
        let held_for =
            if verdict.reason == Reason::Banned { Reason::Banned } else { Reason::CoolDown };
        let landing = Landing {
            sign,
            throttled: (verdict.reason == Reason::Throttled).then_some(verdict.reach),
            hold: verdict.hint.map(|hint| (verdict.reach, hint.wait, held_for)),
            unauthorized,
            offence: verdict.offence,
            never_left: never_left && !self.redirected,
        };
        shared.traffic.land(&mut self.ticket, &self.operation.path, landing, shared.now);
        self.phase = Phase::Judged(verdict);
    }

    pub fn act_on(&mut self, shared: &mut Shared, verdict: Verdict) -> Option<Step> {
        let had_doubt = self.doubt_since.is_some();
        let may_have_worked =
            self.redirected || matches!(verdict.kind, Kind::Doubtful | Kind::Spoilt);
        if may_have_worked && verdict.kind != Kind::Success {
            if self.intake.known == Known::Ends {
                return Some(Intake::READ);
            }
            self.doubt();
        }
        let end = match verdict.kind {
            Kind::Success => End::new(Outcome::Ok, Reason::Succeeded),
            Kind::Redundant if had_doubt => End::new(Outcome::Ok, Reason::AlreadyApplied),
            Kind::Markup if !self.fell_back && self.intake.is_complete => {
                self.phase = Phase::Rewriting;
                return None;
            }
            Kind::Unprocessed | Kind::Doubtful => self.schedule_retry(shared, verdict).err()?,
            Kind::Permanent | Kind::Spoilt | Kind::Redundant | Kind::Markup => {
                End::new(Outcome::Rejected, verdict.reason)
            }
        };
        Some(self.end(shared, end))
    }

    /// Queues the next attempt, or says why there is none.
    fn schedule_retry(&mut self, shared: &mut Shared, verdict: Verdict) -> Result<(), End> {
        let Verdict { reason, hint, .. } = verdict;
        let now = shared.now;
        let (mut settings, mut last_start) = (self.settings, self.deadline());
        let is_interaction = self.operation.path.regime.haste == Haste::Interaction;
        if is_interaction {
            (settings.min_delay, settings.max_delay) = (INTERACTION_DELAY, INTERACTION_DELAY);
            last_start = last_start.min(self.entered + INTERACTION_LAST_START);
        }
        let exhausted = |reason| End::new(Outcome::Exhausted, reason);

        if verdict.vetoed {
            return Err(exhausted(reason));
        }
        // An edge ban's length is a guess, and it is more likely an hour.
        let is_too_long = |hint: &Hint| {
            hint.source == DelaySource::EdgeBan
                || hint.wait > settings.max_wait
                || now + hint.wait >= last_start
        };
        if let Some(hint) = hint.filter(is_too_long) {
            return Err(End { source: Some(hint.source), ..End::deferred(reason, hint.wait) });
        }
        if self.sdk_retries {
            return Err(End { sdk_may_retry: true, ..exhausted(reason) });
        }
        if self.attempts >= settings.attempts || !self.intake.is_complete {
            return Err(exhausted(reason));
        }
        let mut delay = match hint {
            // Jitter gives way to the deadline. The hint itself is known to fit.
            Some(hint) => backoff::hinted(&settings, hint.wait, &mut shared.rng)
                .min(last_start - now - 1.0)
                .max(hint.wait),
            None => backoff::unhinted(&settings, self.attempts, &mut shared.rng),
        };
        let ground = self.ground(now + delay).ok_or(exhausted(reason))?;
        if !is_interaction && (hint.is_none() || reason != Reason::Throttled) {
            let covered_in = shared.traffic.pay_for_retry(&self.operation.path, now);
            delay = delay.max(covered_in.ok_or(exhausted(Reason::Budget))?.ceil());
        }
        if now + delay >= last_start {
            return Err(exhausted(Reason::Deadline));
        }

        (self.phase, self.not_before, self.announced) = (Phase::Queued, now + delay, Some(reason));
        self.events.push(Event {
            delay_ms: Some(delay),
            delay_source: Some(hint.map_or(DelaySource::Backoff, |hint| hint.source)),
            ground: Some(ground),
            ..self.event(EventKind::Retry, reason)
        });
        Ok(())
    }

    /// Queues the request again as plain text, spending no attempt.
    pub fn fall_back(&mut self, body: &Body) {
        self.fell_back = true;
        let Some(plain) = provider::plain_text(&self.operation.query, body) else {
            self.phase = Phase::Judged(Verdict::new(Kind::Permanent, Reason::Markup));
            return;
        };
        let reason = if plain.links_dropped { Reason::MarkupLinksDropped } else { Reason::Markup };
        self.events.push(Event { delay_ms: Some(0.0), ..self.event(EventKind::Fallback, reason) });
        (self.edits.query, self.edits.splices) = (plain.query, plain.splices);
        self.attempts = self.attempts.saturating_sub(1);
        self.phase = Phase::Queued;
    }
}
