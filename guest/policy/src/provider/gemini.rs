//! Google's Gemini API.

use super::Verdict;
use super::model::Vendor;
use super::openai::Openai;
use crate::hint::{self, Hint};
use crate::wire::{Head, Json, quote};
use crate::{DelaySource, Millis, SECOND};

const INFERENCE: [&str; 6] = [
    "generateContent",
    "streamGenerateContent",
    "countTokens",
    "embedContent",
    "batchEmbedContents",
    "predict",
];

pub struct Gemini;

impl Vendor for Gemini {
    fn hosts(&self, head: &Head) -> bool {
        head.is_at("generativelanguage.googleapis.com")
    }

    fn resembles(&self, head: &Head) -> bool {
        let from_sdk = ["x-goog-api-client", "x-goog-api-key"]
            .iter()
            .any(|name| head.headers.get(name).is_some());
        from_sdk && self.is_inference(head.path)
    }

    fn is_inference(&self, path: &str) -> bool {
        match path.rsplit_once(':') {
            Some((_, action)) => INFERENCE.contains(&action),
            None => path.contains("/openai/") && Openai.is_inference(path),
        }
    }

    fn model_in<'a>(&self, path: &'a str) -> Option<&'a str> {
        path.rsplit_once(':')?.0.rsplit('/').next()
    }

    /// A daily quota comes with a `retryDelay` of seconds, which will not help.
    fn permanent(&self, error: Json) -> Option<Verdict> {
        let mut violations = detail(error, "google.rpc.QuotaFailure").get("violations").items();
        let is_daily = violations.any(|violation| {
            let quota = violation.get("quotaId").text();
            quota.contains("PerDay") || quota.contains("Daily")
        });
        let message = error.get("message").text();
        let is_zero = message
            .split("limit: 0")
            .skip(1)
            .any(|rest| !rest.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit()));
        (is_daily || is_zero).then_some(Verdict::QUOTA_SPENT)
    }

    fn hint(&self, error: Json) -> Option<Hint> {
        let delay = detail(error, "google.rpc.RetryInfo").get("retryDelay");
        Hint::new(hint::duration(&delay.text())?, DelaySource::Body)
    }

    fn error_body(&self, status: u16, message: &str, wait: Option<Millis>) -> String {
        let rest = wait.map_or(r#""status":"UNKNOWN""#.into(), |wait| {
            let info = r#""@type":"type.googleapis.com/google.rpc.RetryInfo""#;
            format!(
                r#""status":"RESOURCE_EXHAUSTED","details":[{{{info},"retryDelay":"{}s"}}]"#,
                wait / SECOND
            )
        });
        format!(r#"{{"error":{{"code":{status},"message":{},{rest}}}}}"#, quote(message))
    }
}

fn detail<'a>(error: Json<'a>, kind: &str) -> Json<'a> {
    error
        .get("details")
        .items()
        .find(|detail| detail.get("@type").text().ends_with(kind))
        .unwrap_or_default()
}
