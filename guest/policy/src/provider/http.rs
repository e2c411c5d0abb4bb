//! Any HTTP API that we know nothing else about.

use super::{Effect, Kind, Operation, Response, Rules, Verdict, credential};
use crate::hint::{self, Hint};
use crate::traffic::{Pool, Reading, Regime};
use crate::wire::{Head, cut, quote};
use crate::{Millis, Reason, SECOND};

const REGIME: Regime = Regime { pool: Pool::Learnt, ..Regime::PLAIN };

/// A reset of more seconds than this is a time since the epoch, as GitHub's is.
const EPOCH_SECONDS_FROM: f64 = 1e9;

pub struct Http;

impl Rules for Http {
    fn hosts(&self, _: &Head) -> bool {
        false
    }

    fn operation(&self, head: &Head) -> Operation {
        let mut operation = Operation::by_verb(head, credential(head), &REGIME);
        operation.keyed = head.headers.get("idempotency-key").is_some_and(|key| !key.is_empty());
        if operation.keyed && operation.effect == Effect::Creates {
            operation.effect = Effect::Idempotent;
        }
        operation.path.lane = operation.path.account.child(head.path);
        operation
    }

    /// No body is understood here. Reading a short one frees its connection for the retry.
    fn inspects(&self, _: &Operation, response: &Response) -> bool {
        matches!(response.status, 429 | 500..) && response.headers.get("content-length").is_some()
    }

    fn classify(
        &self,
        operation: &Operation,
        response: &Response,
        hint: Option<Hint>,
    ) -> Option<Verdict> {
        match response.status {
            403 if hint.is_some() => Some(Verdict::THROTTLED),
            // An earlier request under this key is still running.
            409 if operation.keyed => Some(Verdict::new(Kind::Unprocessed, Reason::Conflict)),
            _ => None,
        }
    }

    fn limits(&self, response: &Response) -> Vec<Reading> {
        structured(response).or_else(|| separate(response)).into_iter().collect()
    }

    fn error_body(&self, _: u16, message: &str, _: Option<Millis>) -> String {
        format!(r#"{{"error":{}}}"#, quote(message))
    }
}

/// The tightest limit in `RateLimit: "name";r=5;t=30`, with its quota from `RateLimit-Policy`.
fn structured(response: &Response) -> Option<Reading> {
    let items = |header| {
        response.headers.all(header).flat_map(|list| list.split(',')).map(|item| cut(item, b';'))
    };
    let parameter = |parameters: &str, wanted: &str| {
        let mut pairs = parameters.split(';').map(|pair| cut(pair.trim(), b'='));
        pairs.find(|(name, _)| *name == wanted).and_then(|(_, value)| hint::number(value))
    };
    let readings = items("ratelimit").filter_map(|(name, state)| {
        let policy = items("ratelimit-policy").find(|(other, _)| other.trim() == name.trim());
        let policy = policy.map_or("", |(_, parameters)| parameters);
        let reset = parameter(state, "t").or_else(|| parameter(policy, "w"))?;
        Some(Reading::window(parameter(policy, "q"), parameter(state, "r")?, reset * SECOND))
    });
    readings.min_by(|a, b| a.remaining.total_cmp(&b.remaining).then(b.reset.total_cmp(&a.reset)))
}

/// The older spelling, with a header for each number.
fn separate(response: &Response) -> Option<Reading> {
    const SPELLINGS: [[&str; 3]; 2] = [
        ["x-ratelimit-limit", "x-ratelimit-remaining", "x-ratelimit-reset"],
        ["ratelimit-limit", "ratelimit-remaining", "ratelimit-reset"],
    ];
    SPELLINGS.iter().find_map(|[limit, remaining, reset]| {
        let remaining = response.number(remaining)?;
        let since = |instant| instant - hint::server_time(response.headers, response.now);
        let reset = match response.number(reset)? {
            ms if ms > EPOCH_SECONDS_FROM * SECOND => since(ms),
            seconds if seconds > EPOCH_SECONDS_FROM => since(seconds * SECOND),
            seconds => seconds * SECOND,
        };
        Some(Reading::window(response.number(limit), remaining, reset))
    })
}
