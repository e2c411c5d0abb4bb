//! The end of a call, worded so that the client library above does not undo it.
//!
//! Those libraries drop our headers, and resend whatever looks transient.

use super::Shared;
use super::call::Call;
use crate::provider::Effect;
use crate::{
    Conclusion, DelaySource, Event, EventKind, Millis, Outcome, Provider, Reason, Reply, SECOND,
    Step,
};

/// Failed Dependency: no client library takes it for transient.
const UNKNOWN_STATUS: u16 = 424;

/// How a call would end if none of its attempts were in doubt.
pub(super) struct End {
    pub outcome: Outcome,
    pub reason: Reason,
    pub wait: Option<Millis>,
    pub source: Option<DelaySource>,
    pub reply: Option<Reply>,
    /// Whether the model SDK above is left to try again.
    pub sdk_may_retry: bool,
}

impl End {
    pub fn new(outcome: Outcome, reason: Reason) -> Self {
        Self { outcome, reason, wait: None, source: None, reply: None, sdk_may_retry: false }
    }

    pub fn deferred(reason: Reason, wait: Millis) -> Self {
        Self { wait: Some(wait.ceil()), ..Self::new(Outcome::Deferred, reason) }
    }
}

impl Call {
    pub fn is_first_try(&self) -> bool {
        self.attempts == 1 && !self.fell_back && self.doubt_since.is_none()
    }

    pub fn end(&mut self, shared: &mut Shared, mut end: End) -> Step {
        shared.traffic.leave(&mut self.ticket, &self.operation.path, shared.now);
        let asked = end.wait.unwrap_or(0.0);
        if end.outcome != Outcome::Ok
            && self.doubt_since.is_some()
            && self.operation.effect != Effect::None
        {
            // An SDK may repeat only what we would have repeated ourselves.
            let sdk_may_retry = end.sdk_may_retry && self.ground(shared.now).is_some();
            end = End { sdk_may_retry, ..End::new(Outcome::Unknown, end.reason) };
        }
        self.events.push(Event {
            delay_ms: end.wait,
            delay_source: end.source,
            outcome: Some(end.outcome),
            ..self.event(EventKind::Outcome, end.reason)
        });

        let mut headers = Vec::new();
        let mut reply = None;
        if end.outcome != Outcome::Ok || !self.is_first_try() {
            let mut set = |name: &str, value: &str| headers.push((name.into(), value.into()));
            set("reprise-outcome", end.outcome.name());
            set("reprise-reason", end.reason.name());
            set("reprise-attempts", &self.attempts.to_string());
            if let Some(wait) = end.wait {
                set("reprise-wait-ms", &whole(wait));
            }
            reply = end.reply.take().or_else(|| self.word(&end, &mut set));
            if reply.is_some() {
                set("content-type", "application/json");
                // Our reply takes the place of the one that had the hint.
                let owed = asked.max(shared.traffic.owed(&self.operation.path, shared.now));
                if end.outcome == Outcome::Unknown && owed > 0.0 {
                    set("retry-after", &whole((owed / SECOND).ceil()));
                }
            }
            if self.stops_sdk(&end, reply.is_some()) {
                set("x-should-retry", "false");
            }
        }
        let End { outcome, reason, wait, .. } = end;
        Step::Done(Conclusion {
            outcome,
            reason,
            attempts: self.attempts,
            wait_ms: wait,
            headers,
            reply,
        })
    }

    /// The response to give in place of the last attempt's result, where that would mislead.
    fn word(&self, end: &End, set: &mut impl FnMut(&str, &str)) -> Option<Reply> {
        let (rules, reason) = (self.rules(), end.reason.name());
        let never_sent = self.attempts == 0;
        let (status, message, wait) = match (end.outcome, self.status) {
            (Outcome::Ok, _) => return None,
            (Outcome::Unknown, status)
                if !end.sdk_may_retry && (self.provider != Provider::Http || never_sent) =>
            {
                if let Some(status) = status {
                    set("reprise-status", &status.to_string());
                }
                let advice = "The request may have taken effect, so check before sending it again";
                (UNKNOWN_STATUS, format!("reprise: outcome unknown ({reason}). {advice}."), None)
            }
            (Outcome::Deferred | Outcome::Exhausted, _)
                if never_sent || (end.wait.is_some() && self.status.is_none()) =>
            {
                let wait = end.wait.unwrap_or(SECOND);
                let seconds = whole((wait / SECOND).ceil());
                set("retry-after", &seconds);
                rules.throttle_headers().iter().for_each(|(name, value)| set(name, value));
                (429, format!("reprise: not sent ({reason}), retry after {seconds}"), Some(wait))
            }
            (_, None) if self.under_sdk && !self.sdk_retries => {
                (502, format!("reprise: no response ({reason})"), None)
            }
            _ => return None,
        };
        Some(Reply { status, body: rules.error_body(status, &message, wait) })
    }

    /// Whether to tell a model SDK not to retry, so that three attempts do not become nine,
    /// and so that a long wait surfaces as an error on which the caller can fail over.
    fn stops_sdk(&self, end: &End, is_worded: bool) -> bool {
        let sdk_would_retry = is_worded || matches!(self.status, Some(408 | 409 | 429 | 500..));
        self.provider.is_model()
            && end.outcome != Outcome::Ok
            && (!self.sdk_retries || (sdk_would_retry && !end.sdk_may_retry))
    }
}

fn whole(number: f64) -> String {
    (number as u64).to_string()
}
