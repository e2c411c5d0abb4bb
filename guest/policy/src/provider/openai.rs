//! OpenAI, and the servers that copy its API.

use super::model::{SDK_HEADER, Vendor};
use super::{Kind, Response, Verdict};
use crate::traffic::{Reading, Unit};
use crate::wire::{Head, Json, quote, starts_with};
use crate::{Millis, Reason, hint};

const INFERENCE: [&str; 12] = [
    "/completions",
    "/responses",
    "/responses/compact",
    "/responses/input_tokens",
    "/embeddings",
    "/moderations",
    "/images/generations",
    "/images/edits",
    "/images/variations",
    "/audio/speech",
    "/audio/transcriptions",
    "/audio/translations",
];

/// An empty account shares its status with a throttle, but no wait refills it.
const SPENT: [&str; 6] = [
    "insufficient_quota",
    "billing_hard_limit_reached",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "project_spend_limit_exceeded",
];

macro_rules! meter {
    ($unit:ident, $name:literal) => {
        (
            Unit::$unit,
            [
                concat!("x-ratelimit-limit-", $name),
                concat!("x-ratelimit-remaining-", $name),
                concat!("x-ratelimit-reset-", $name),
            ],
        )
    };
}

const METERS: [(Unit, [&str; 3]); 3] = [
    meter!(Requests, "requests"),
    meter!(Tokens, "tokens"),
    meter!(ProjectTokens, "project-tokens"),
];

pub struct Openai;

impl Vendor for Openai {
    fn hosts(&self, head: &Head) -> bool {
        head.is_at("api.openai.com") || head.is_at("openai.azure.com")
    }

    fn resembles(&self, head: &Head) -> bool {
        head.headers.get(SDK_HEADER).is_some() && self.is_inference(head.path)
    }

    fn is_inference(&self, path: &str) -> bool {
        INFERENCE.iter().any(|known| path.ends_with(known))
    }

    /// Azure's limits belong to the deployment.
    fn model_in<'a>(&self, path: &'a str) -> Option<&'a str> {
        path.strip_prefix("/openai/deployments/")?.split('/').next()
    }

    fn permanent(&self, error: Json) -> Option<Verdict> {
        if ["type", "code"].iter().any(|field| SPENT.contains(&&*error.get(field).text())) {
            return Some(Verdict::QUOTA_SPENT);
        }
        // It would not fit even into a full bucket.
        starts_with(&error.get("message").text(), "Request too large")
            .then_some(Verdict::new(Kind::Permanent, Reason::TooLarge))
    }

    fn limits(&self, response: &Response) -> Vec<Reading> {
        let read = |&(unit, [limit, remaining, reset]): &(Unit, [&str; 3])| {
            let remaining = response.number(remaining)?;
            let reset = response.headers.get(reset).and_then(hint::duration);
            Reading::per_minute(unit, response.number(limit), remaining, reset)
        };
        METERS.iter().filter_map(read).collect()
    }

    fn error_body(&self, _: u16, message: &str, wait: Option<Millis>) -> String {
        let code = if wait.is_some() { "rate_limit_exceeded" } else { "reprise_error" };
        format!(
            r#"{{"error":{{"message":{},"type":"{code}","param":null,"code":"{code}"}}}}"#,
            quote(message)
        )
    }
}
