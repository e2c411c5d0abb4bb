//! One request, from when it is sent until its body ends.

use super::end::Kept;
use super::response::{Incoming, Progress, is_short_text};
use crate::profile::{self, Kind, Operation, Response, Treatment, Verdict};
use crate::traffic::{Feedback, Permit, Traffic};
use crate::wire::Headers;
use crate::{Failure, Flow, Millis, Reason, Reply, hint};

/// A refusal that is kept to be given again is no larger than this.
const KEPT_REFUSAL: usize = 1 << 10;

/// What an attempt is sent under.
#[derive(Clone, Copy)]
pub struct Terms {
    /// Which of the call's targets it goes to.
    pub target: usize,
    pub sent_at: Millis,
    /// When a whole reply is due, and when a stream's first content is.
    pub reply_due: Millis,
    pub content_due: Millis,
    /// Whether other calls want its response.
    pub is_kept: bool,
    /// Whether the request is one whose response has no body.
    pub is_head: bool,
    /// Whether a refusal of its credential speaks for all that share its limits.
    pub speaks_for_account: bool,
}

/// Its [`Permit`] goes back through [`Attempt::close`].
pub struct Attempt {
    pub terms: Terms,
    permit: Permit,
    pub is_redirected: bool,
    pub incoming: Option<Incoming>,
    /// Why it had no response. It is judged at the next step, which has the time.
    failure: Option<Failure>,
    /// What it came to, once that is known, and whether that counts as one of the call's attempts.
    verdict: Option<(Verdict, bool)>,
}

impl Attempt {
    pub fn new(terms: Terms, permit: Permit) -> Self {
        Self { terms, permit, is_redirected: false, incoming: None, failure: None, verdict: None }
    }

    pub fn status(&self) -> Option<u16> {
        self.incoming.as_ref().map(|incoming| incoming.status)
    }

    pub fn verdict(&self) -> Option<&Verdict> {
        self.verdict.as_ref().map(|(verdict, _)| verdict)
    }

    pub fn is_success(&self) -> bool {
        self.verdict().is_some_and(|verdict| verdict.kind == Kind::Success)
    }

    pub fn is_counted(&self) -> bool {
        self.verdict.as_ref().is_none_or(|&(_, is_counted)| is_counted)
    }

    /// Whether the server may have acted on it, for all that is known so far.
    pub fn may_have_worked(&self) -> bool {
        let is_doubtful = |verdict: &Verdict| {
            matches!(verdict.kind, Kind::Success | Kind::Doubtful | Kind::Spoilt)
        };
        self.is_redirected || self.verdict().is_none_or(is_doubtful)
    }

    /// Whether anything is left of its body.
    pub fn is_open(&self) -> bool {
        self.incoming.as_ref().is_some_and(|incoming| !incoming.is_over())
    }

    /// Whether the rest of its body matters to nobody but a listener for its outcome.
    pub fn can_go_unwatched(&self, traffic: &Traffic) -> bool {
        let is_plain = |incoming: &Incoming| matches!(incoming.treatment, Treatment::Pass);
        self.incoming.as_ref().is_some_and(is_plain)
            && !self.terms.is_kept
            && !traffic.counts_in_flight(&self.permit)
    }

    pub fn kept(&self) -> Option<Kept> {
        self.incoming.as_ref().map(Incoming::kept)
    }

    pub fn observe(
        &mut self,
        operation: &Operation,
        (status, lines): (u16, &str),
        traffic: &mut Traffic,
        now: Millis,
    ) {
        if self.incoming.is_some() || self.failure.is_some() {
            return;
        }
        let headers = &Headers::parse(lines);
        let head = Response { status, headers, body: "", flow: Flow::Cut, now };
        let length = headers.get("content-length").and_then(hint::number);
        let has_body = !self.terms.is_head && !matches!(status, ..200 | 204 | 205 | 304);
        let limits = operation.limits(&head);
        let verdict = operation.judge(&head, &limits);
        let treatment = match operation.treatment(&head) {
            _ if !has_body => Treatment::Pass,
            Treatment::Pass
                if self.terms.is_kept
                    && verdict.kind != Kind::Success
                    && is_short_text(headers) =>
            {
                Treatment::Error
            }
            treatment => treatment,
        };
        let is_judged = matches!(treatment, Treatment::Pass);
        let may_hold = verdict.hint.is_some() || verdict.reason == Reason::Throttled;
        traffic.observe(&mut self.permit, &limits, may_hold && !is_judged, now);

        let is_stream = matches!(treatment, Treatment::Stream);
        let due = if is_stream { self.terms.content_due } else { self.terms.reply_due };
        let mut incoming = Incoming::new(&head, lines, limits, treatment, self.terms.is_kept, due);
        if length == Some(0.0) || !has_body {
            incoming.push("", Flow::Ended, None);
        }
        self.incoming = Some(incoming);
        if is_judged {
            self.report(operation, verdict, traffic, now);
        }
    }

    pub fn fail(&mut self, failure: Failure) {
        if self.incoming.is_none() {
            self.failure.get_or_insert(failure);
        }
    }

    /// Judges a failure, or a held body that has shown enough. `None` if nothing has come yet.
    pub fn judge(
        &mut self,
        operation: &Operation,
        deadline: Millis,
        traffic: &mut Traffic,
        now: Millis,
    ) -> Option<Progress<()>> {
        if let (None, Some(failure)) = (&self.verdict, self.failure) {
            self.report(operation, profile::judge_failure(failure), traffic, now);
        } else if self.verdict.is_none() {
            match self.incoming.as_ref()?.judge(operation, deadline, now) {
                Progress::More(inspection) => return Some(Progress::More(inspection)),
                Progress::Done(verdict) => self.report(operation, verdict, traffic, now),
            }
        }
        Some(Progress::Done(()))
    }

    /// Frees its place in flight.
    pub fn close(self, traffic: &mut Traffic, now: Millis) {
        traffic.release(self.permit, now);
    }

    /// Tells the other calls what it came to.
    fn report(
        &mut self,
        operation: &Operation,
        verdict: Verdict,
        traffic: &mut Traffic,
        now: Millis,
    ) {
        let is_refused = matches!(verdict.reason, Reason::Unauthorized | Reason::QuotaSpent);
        let refusal = (is_refused && self.terms.speaks_for_account).then(|| self.kept()).flatten();
        let feedback = Feedback {
            reason: Some(verdict.reason),
            status: self.status(),
            hint: verdict.hint.map(|hint| hint.wait),
            reach: verdict.reach,
            refusal: refusal.map(|Kept { status, body, .. }| {
                let is_fit = body.len() <= KEPT_REFUSAL && body.starts_with('{');
                let worded = || operation.profile.error_body(status, verdict.reason.name(), None);
                Reply { status, body: if is_fit { body } else { worded() } }
            }),
            offence: verdict.offence,
            never_left: self.incoming.is_none()
                && verdict.kind == Kind::Unprocessed
                && !self.is_redirected,
        };
        // After a redirect the first server has seen the request, whatever came of the second.
        let is_counted = traffic.report(&mut self.permit, feedback, now) || self.is_redirected;
        self.verdict = Some((verdict, is_counted));
    }
}
