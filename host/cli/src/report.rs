//! What a call came to, for people and for programs.

use std::process::ExitCode;

use http::Response;
use http_body_util::BodyExt;
use reprise_host::wit::{DelaySource, Ground};
use reprise_host::{Body, Conclusion, Error, Event, EventKind, Outcome, Reason};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// The object that `send --format json` prints.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    /// One of the five outcomes.
    pub outcome: String,
    /// Why the call ended.
    pub reason: Option<String>,
    /// How many attempts were made.
    pub attempts: Option<u32>,
    /// The response's status, if there was a response.
    pub status: Option<u16>,
    /// Its headers, by lower-case name.
    pub headers: Option<Map<String, Value>>,
    /// Its body, as text.
    pub body: Option<String>,
    /// How long to stay away, if the call was deferred.
    pub wait_ms: Option<u64>,
    /// Why there is no response, or why its body stops short.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Report {
    /// Reads a call's result to its end.
    pub async fn of(result: Result<Response<Body>, Error>) -> Self {
        let mut report = Self::from(&conclusion(&result));
        let (head, mut body) = match result {
            Ok(response) => response.into_parts(),
            Err(error) => return Self { error: Some(causes(&*error.into_cause())), ..report },
        };
        let joined = |name| {
            let values = head
                .headers
                .get_all(name)
                .iter()
                .map(|value| String::from_utf8_lossy(value.as_bytes()));
            Value::from(values.collect::<Vec<_>>().join(", "))
        };
        report.status = Some(head.status.as_u16());
        report.headers =
            Some(head.headers.keys().map(|name| (name.to_string(), joined(name))).collect());
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            match frame {
                Ok(frame) => bytes.extend(frame.into_data().unwrap_or_default()),
                Err(error) => report.error = Some(causes(&*error)),
            }
        }
        Self { body: Some(String::from_utf8_lossy(&bytes).into_owned()), ..report }
    }
}

impl From<&Conclusion> for Report {
    fn from(end: &Conclusion) -> Self {
        Self {
            outcome: end.outcome.to_string(),
            reason: Some(end.reason.to_string()),
            attempts: Some(end.attempts),
            headers: Some(Map::new()),
            wait_ms: end.wait_ms.map(|wait| wait as u64),
            ..Self::default()
        }
    }
}

/// How a call ended. A response with no conclusion is a first-try success.
pub fn conclusion(result: &Result<Response<Body>, Error>) -> Conclusion {
    let stated = result
        .as_ref()
        .map_or_else(|error| Some(error.conclusion()), |response| response.extensions().get());
    stated.cloned().unwrap_or_else(|| bare_conclusion(Outcome::Ok, Reason::Succeeded, 1))
}

pub(crate) fn bare_conclusion(outcome: Outcome, reason: Reason, attempts: u32) -> Conclusion {
    Conclusion { outcome, reason, attempts, wait_ms: None, headers: Vec::new(), reply: None }
}

/// An error and all that caused it, on one line.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// The exit code for a usage or config error.
pub const USAGE: u8 = 2;

/// The exit code that stands for an outcome.
pub fn exit_code(outcome: Outcome) -> ExitCode {
    ExitCode::from(match outcome {
        Outcome::Ok => 0,
        Outcome::Rejected => 1,
        Outcome::Exhausted => 3,
        Outcome::Deferred => 4,
        Outcome::Unknown => 5,
    })
}

/// An event in the shape that every host gives it.
pub fn event_json(event: &Event) -> Value {
    json!({
        "kind": event.kind.to_string(),
        "provider": event.provider.to_string(),
        "route": event.route,
        "attempt": event.attempt,
        "reason": event.reason.to_string(),
        "status": event.status,
        "delayMs": event.delay_ms.map(number),
        "delaySource": event.delay_source.map(|source| source.to_string()),
        "ground": event.ground.map(|ground| ground.to_string()),
        "outcome": event.outcome.map(|outcome| outcome.to_string()),
    })
}

/// A number with no `.0` on it if it is whole.
pub fn number(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < 1e18 { json!(number as i64) } else { json!(number) }
}

/// An event as a sentence, with the call that it is about.
pub fn event_line(event: &Event) -> String {
    let route = event.route.as_ref().map(|route| format!(" {route}")).unwrap_or_default();
    format!("{}{route}: {}", event.provider, decision(event))
}

/// What the policy decided, and why.
pub fn decision(event: &Event) -> String {
    let Event { attempt, reason, .. } = *event;
    let cause = event.status.map_or(reason.to_string(), |status| format!("{reason} ({status})"));
    let delay = event.delay_ms.map(duration).unwrap_or_default();
    let source = event.delay_source.map_or("", |source| match source {
        DelaySource::Backoff => " (backoff)",
        DelaySource::Body => " (asked for in the body)",
        DelaySource::RetryAfterMs => " (asked for by retry-after-ms)",
        DelaySource::RetryAfter => " (asked for by Retry-After)",
        DelaySource::Message => " (asked for in the message)",
        DelaySource::LimitReset => " (until the limit has room)",
        DelaySource::EdgeBan => " (a ban that names no time)",
    });
    match (event.kind, event.outcome) {
        (EventKind::Retry, _) => {
            let ground = match event.ground {
                Some(Ground::Unprocessed) | None => "not processed",
                Some(Ground::Repeatable) => "safe to repeat",
                Some(Ground::Deduplicated) => "safe under its nonce",
                Some(Ground::OnUnknown) => "may be sent twice, by onUnknown",
            };
            format!("attempt {attempt} {cause}, {ground}; retry in {delay}{source}")
        }
        (EventKind::Wait, _) if delay.is_empty() => format!("waiting: {reason}"),
        (EventKind::Wait, _) => format!("waiting {delay}: {reason}"),
        (EventKind::Fallback, _) => format!("{cause}; sending it as plain text"),
        (EventKind::Outcome, outcome) => {
            let attempts =
                if attempt == 1 { "1 attempt".into() } else { format!("{attempt} attempts") };
            let advice = match outcome {
                Some(Outcome::Unknown) => {
                    ". It may have taken effect: check before sending it again".into()
                }
                Some(Outcome::Deferred) => format!(". Come back in {delay}{source}"),
                Some(Outcome::Exhausted) => ". Sending it again is harmless".into(),
                _ => String::new(),
            };
            format!("{} after {attempts}: {cause}{advice}", outcome.unwrap_or(Outcome::Unknown))
        }
    }
}

/// Milliseconds, as a person would say them.
pub fn duration(ms: f64) -> String {
    match ms {
        ..10_000.0 => format!("{ms:.0} ms"),
        ..600_000.0 => format!("{:.1} s", ms / 1e3),
        _ => format!("{:.0} s", (ms / 1e3).ceil()),
    }
}
