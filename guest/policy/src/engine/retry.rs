//! Whether a failed attempt is followed by another at the same target, and how soon.

use rand_core::Rng;

use super::end::End;
use super::request::Request;
use crate::hint::Hint;
use crate::profile::{Effect, Verdict};
use crate::{DelaySource, Ground, Millis, Reason, backoff};

/// What a call has left, after an attempt.
#[derive(Clone, Copy)]
pub struct Means {
    /// The attempts that it has spent.
    pub spent: u32,
    /// Whether it has an attempt left, and a body to send with it.
    pub can_resend: bool,
    /// Whether the SDK above does the retrying.
    pub sdk_retries: bool,
    pub doubt_since: Option<Millis>,
}

/// Why the request may be sent at the time `at`, if it may.
pub fn ground(request: &Request, doubt_since: Option<Millis>, at: Millis) -> Option<Ground> {
    match (doubt_since, &request.operation.effect) {
        (None, _) => Some(Ground::Unprocessed),
        (_, Effect::None | Effect::Idempotent) => Some(Ground::Repeatable),
        (Some(since), Effect::Deduplicated { life }) if at < since + life => {
            Some(Ground::Deduplicated)
        }
        _ => request.settings.resend_unknown.then_some(Ground::OnUnknown),
    }
}

/// The delay after a transient `verdict`, or else how the call ends.
pub fn delay(
    request: &Request,
    verdict: &Verdict,
    means: Means,
    rng: &mut impl Rng,
    now: Millis,
) -> Result<Millis, End> {
    let (reason, hint) = (verdict.reason, verdict.hint);
    let (mut settings, mut last_start) = (request.settings, request.deadline());
    if let Some(expiry) = &request.operation.expiry {
        (settings.min_delay, settings.max_delay) = (expiry.retry_delay, expiry.retry_delay);
        last_start = last_start.min(request.entered + expiry.last_start);
    }
    if verdict.vetoed {
        return Err(End::exhausted(reason));
    }
    // A ban's length is a guess, and it is more likely an hour.
    let is_too_long = |hint: &Hint| {
        hint.source == DelaySource::EdgeBan
            || hint.wait > settings.max_wait
            || now + hint.wait >= last_start
    };
    if let Some(hint) = hint.filter(is_too_long) {
        return Err(End { source: Some(hint.source), ..End::deferred(reason, hint.wait) });
    }
    if means.sdk_retries {
        return Err(End { sdk_may_retry: true, ..End::exhausted(reason) });
    }
    if !means.can_resend {
        return Err(End::exhausted(reason));
    }
    let delay = match hint {
        // Jitter gives way to the deadline. The hint itself is known to fit.
        Some(hint) => {
            backoff::hinted(&settings, hint.wait, rng).min(last_start - now - 1.0).max(hint.wait)
        }
        None => backoff::unhinted(&settings, means.spent, rng),
    };
    ground(request, means.doubt_since, now + delay).ok_or(End::exhausted(reason))?;
    if now + delay >= last_start { Err(End::exhausted(Reason::Deadline)) } else { Ok(delay) }
}
