//! Anthropic's API.

use super::model::{SDK_HEADER, Vendor};
use super::{Response, Verdict};
use crate::traffic::{Reading, Unit};
use crate::wire::{Head, Json, mentions, quote};
use crate::{Millis, SECOND, hint};

const INFERENCE: [&str; 3] = ["/v1/messages", "/v1/messages/count_tokens", "/v1/complete"];

macro_rules! meter {
    ($unit:ident, $name:literal) => {
        (
            Unit::$unit,
            [
                concat!("anthropic-ratelimit-", $name, "-limit"),
                concat!("anthropic-ratelimit-", $name, "-remaining"),
                concat!("anthropic-ratelimit-", $name, "-reset"),
            ],
        )
    };
}

const METERS: [(Unit, [&str; 3]); 4] = [
    meter!(Requests, "requests"),
    meter!(Tokens, "tokens"),
    meter!(InputTokens, "input-tokens"),
    meter!(OutputTokens, "output-tokens"),
];

pub struct Anthropic;

impl Vendor for Anthropic {
    fn hosts(&self, head: &Head) -> bool {
        head.is_at("api.anthropic.com")
    }

    fn resembles(&self, head: &Head) -> bool {
        head.headers.get("anthropic-version").is_some()
            || (head.headers.get(SDK_HEADER).is_some() && self.is_inference(head.path))
    }

    fn is_inference(&self, path: &str) -> bool {
        INFERENCE.iter().any(|known| path.ends_with(known))
    }

    fn permanent(&self, error: Json) -> Option<Verdict> {
        let is_spent =
            error.get("details").get("error_code").text().ends_with("spend_limit_reached")
                || error.get("type").text() == "billing_error"
                || mentions(&error.get("message").text(), "credit balance is too low");
        is_spent.then_some(Verdict::QUOTA_SPENT)
    }

    fn limits(&self, response: &Response) -> Vec<Reading> {
        let read = |&(unit, [limit, remaining, reset]): &(Unit, [&str; 3])| {
            let remaining = response.number(remaining)?;
            // `Date` drops the fraction of a second. Where our clock agrees with it, ours is finer.
            let date = hint::server_time(response.headers, response.now);
            let now = if (date..date + 2.0 * SECOND).contains(&response.now) {
                response.now
            } else {
                date
            };
            let reset =
                response.headers.get(reset).and_then(hint::instant).map(|reset| reset - now);
            // The reset is in whole seconds too.
            let rounding = if now == response.now { SECOND } else { 2.0 * SECOND };
            Some(Reading {
                rounding,
                ..Reading::per_minute(unit, response.number(limit), remaining, reset)?
            })
        };
        METERS.iter().filter_map(read).collect()
    }

    fn error_body(&self, _: u16, message: &str, wait: Option<Millis>) -> String {
        let kind = if wait.is_some() { "rate_limit_error" } else { "api_error" };
        format!(r#"{{"type":"error","error":{{"type":"{kind}","message":{}}}}}"#, quote(message))
    }
}
