//! What a call came to, for people and for programs.

use std::process::ExitCode;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Response;
use http_body_util::Limited;
use reprise_host::{
    Body, Conclusion, DelaySource, Error, Event, EventKind, Ground, Outcome, Reason,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::bounded::{MAX_REPLY, Room};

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
    /// Its body's exact bytes, if they are not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
    /// How long to stay away, if the call was deferred.
    pub wait_ms: Option<u64>,
    /// Why there is no response, or why its body stops short.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Report {
    /// Reads a call's result to its end, and reports the outcome that it has by then.
    pub async fn of(result: Result<Response<Body>, Error>) -> Self {
        let mut end = conclusion(&result);
        let (mut report, body) = Self::from_head(result);
        if let Some(body) = body {
            let mut bytes = Vec::new();
            let body = Body::new(Limited::new(body, MAX_REPLY));
            if let Err(error) = Room::default().collect(body, &mut bytes, MAX_REPLY).await {
                report.error = Some(causes(&*error));
                end = Error::find(&*error).map_or(end, |error| error.conclusion().clone());
            }
            report.set_body(bytes);
        }
        report.concluded(&end)
    }

    /// What a call's result says before its body is read, and that body.
    pub(crate) fn from_head(result: Result<Response<Body>, Error>) -> (Self, Option<Body>) {
        let (head, body) = match result {
            Ok(response) => response.into_parts(),
            Err(error) => {
                return (
                    Self { error: Some(causes(&*error.into_cause())), ..Self::default() },
                    None,
                );
            }
        };
        let joined = |name| {
            let values = head.headers.get_all(name).iter();
            let values = values.map(|value| String::from_utf8_lossy(value.as_bytes()));
            Value::from(values.collect::<Vec<_>>().join(", "))
        };
        let headers = head.headers.keys().map(|name| (name.to_string(), joined(name))).collect();
        let status = Some(head.status.as_u16());
        (Self { status, headers: Some(headers), ..Self::default() }, Some(body))
    }

    pub(crate) fn set_body(&mut self, bytes: Vec<u8>) {
        self.body = Some(String::from_utf8(bytes).unwrap_or_else(|error| {
            self.body_base64 = Some(BASE64_STANDARD.encode(error.as_bytes()));
            String::from_utf8_lossy(error.as_bytes()).into_owned()
        }));
    }

    pub(crate) fn concluded(self, end: &Conclusion) -> Self {
        Self {
            outcome: end.outcome.to_string(),
            reason: Some(end.reason.to_string()),
            attempts: Some(end.attempts),
            headers: self.headers.or_else(|| Some(Map::new())),
            wait_ms: end.wait_ms.map(|wait| wait as u64),
            ..self
        }
    }
}

impl From<&Conclusion> for Report {
    fn from(end: &Conclusion) -> Self {
        Self::default().concluded(end)
    }
}

/// How a call stood when the caller got its result. Reading the body may yet change that.
pub fn conclusion(result: &Result<Response<Body>, Error>) -> Conclusion {
    match result {
        Err(error) => error.conclusion().clone(),
        Ok(response) => response.extensions().get().cloned().unwrap_or_else(|| {
            let attempts = response.headers().get("reprise-attempts");
            let attempts = attempts.and_then(|attempts| attempts.to_str().ok()?.parse().ok());
            bare_conclusion(Outcome::Ok, Reason::Succeeded, attempts.unwrap_or(1))
        }),
    }
}

pub(crate) fn bare_conclusion(outcome: Outcome, reason: Reason, attempts: u32) -> Conclusion {
    Conclusion {
        outcome,
        reason,
        attempts,
        wait_ms: None,
        headers: Vec::new(),
        reply: None,
        last_words: None,
        swap: None,
    }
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
    let waited = event.waited_ms.iter().map(|(reason, ms)| (reason.to_string(), number(*ms)));
    json!({
        "kind": event.kind.to_string(),
        "provider": event.provider,
        "route": event.route,
        "attempt": event.attempt,
        "reason": event.reason.to_string(),
        "status": event.status,
        "delayMs": event.delay_ms.map(number),
        "delaySource": event.delay_source.map(|source| source.to_string()),
        "ground": event.ground.map(|ground| ground.to_string()),
        "outcome": event.outcome.map(|outcome| outcome.to_string()),
        "call": event.call,
        "tag": event.tag,
        "target": event.target,
        "model": event.model,
        "rule": event.rule,
        "waitedMs": waited.collect::<Map<_, _>>(),
    })
}

/// A number with no `.0` on it if it is whole.
pub fn number(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < 1e18 { json!(number as i64) } else { json!(number) }
}

/// An event as a sentence, with the call that it is about.
pub fn event_line(event: &Event) -> String {
    let route = event.route.as_ref().map(|route| format!(" {route}")).unwrap_or_default();
    let tag = event.tag.as_ref().map(|tag| format!(" [{tag}]")).unwrap_or_default();
    let target = event.target.as_ref().map(|target| format!(" at {target}")).unwrap_or_default();
    format!("{}{route}{tag}{target}: {}", event.provider, decision(event))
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
                Some(Ground::Deduplicated) => "safe under its key or nonce",
                Some(Ground::OnUnknown) => "may be sent twice, by onUnknown",
            };
            format!("attempt {attempt} {cause}, {ground}; retry in {delay}{source}")
        }
        (EventKind::Wait, _) if delay.is_empty() => format!("waiting: {reason}"),
        (EventKind::Wait, _) => format!("waiting {delay}: {reason}"),
        (EventKind::Fallback, _) => format!("{cause}; sending it as plain text"),
        (EventKind::Hedge, _) => "no content yet; starting a second attempt beside it".into(),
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
