//! What HTTP itself says about a failure, before any provider has a word.

use super::{Kind, Operation, Response, Rules, Verdict};
use crate::hint::Hint;
use crate::traffic::Reading;
use crate::{DelaySource, Failure, Reason};

/// What a response means, and how long it asks to wait.
pub fn judge(
    rules: &dyn Rules,
    operation: &Operation,
    response: &Response,
    limits: &[Reading],
) -> Verdict {
    // A plain success has no hint to look for.
    let may_hint = response.status >= 400 || !response.body.is_empty();
    let hint = may_hint.then(|| hint(rules, operation, response, limits)).flatten();
    let verdict = rules
        .classify(operation, response, hint)
        .unwrap_or_else(|| classify(operation, response, hint));
    Verdict { hint: verdict.hint.or(hint).filter(|_| verdict.is_transient()), ..verdict }
}

fn hint(
    rules: &dyn Rules,
    operation: &Operation,
    response: &Response,
    limits: &[Reading],
) -> Option<Hint> {
    rules
        .body_hint(response)
        .or_else(|| Hint::from_headers(response.headers, response.now))
        .or_else(|| Hint::from_message(&rules.message(response).text()))
        .or_else(|| {
            // A limit that happens to be spent says nothing about a server error.
            let refusals = limits.iter().filter(|_| matches!(response.status, 403 | 429));
            let waits = refusals.map(|limit| limit.time_to_afford(&operation.path.cost));
            Hint::new(waits.fold(0.0, f64::max), DelaySource::LimitReset)
        })
}

pub(super) fn classify(operation: &Operation, response: &Response, hint: Option<Hint>) -> Verdict {
    let (kind, reason) = match response.status {
        ..400 => (Kind::Success, Reason::Succeeded),
        401 => (Kind::Permanent, Reason::Unauthorized),
        402 => return Verdict::QUOTA_SPENT,
        404 | 410 if operation.removes => return Verdict::REDUNDANT,
        408 | 421 | 425 => (Kind::Unprocessed, Reason::NotAccepted),
        413 => (Kind::Permanent, Reason::TooLarge),
        429 => return Verdict::THROTTLED,
        400..500 => (Kind::Permanent, Reason::Refused),
        501 | 505 => (Kind::Permanent, Reason::Unsupported),
        // A server that names a time has turned the request away on purpose. A
        // bare 503 may come from a proxy whose upstream died halfway through.
        503 if hint.is_some() => (Kind::Unprocessed, Reason::Unavailable),
        503 | 529 => (Kind::Doubtful, Reason::Unavailable),
        500.. => (Kind::Doubtful, Reason::ServerError),
    };
    Verdict::new(kind, reason)
}

/// What an attempt with no response means.
pub fn judge_failure(failure: Failure) -> Verdict {
    let (kind, reason) = match failure {
        Failure::Dns => (Kind::Unprocessed, Reason::Dns),
        Failure::Connect => (Kind::Unprocessed, Reason::Connect),
        Failure::Handshake => (Kind::Unprocessed, Reason::Handshake),
        Failure::Unsent => (Kind::Unprocessed, Reason::Unsent),
        Failure::Certificate => (Kind::Permanent, Reason::Certificate),
        Failure::InvalidRequest => (Kind::Permanent, Reason::InvalidRequest),
        Failure::Reset => (Kind::Doubtful, Reason::Reset),
        Failure::Timeout => (Kind::Doubtful, Reason::Timeout),
        Failure::InvalidResponse => (Kind::Spoilt, Reason::InvalidResponse),
    };
    Verdict::new(kind, reason)
}
