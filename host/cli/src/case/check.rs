//! Comparing what came of a case with what it expects.

use std::fmt::Debug;

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use super::{Case, Expect, Seen};
use crate::report::Report;

/// The clock that a case was played on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    /// Times are exact.
    Virtual,
    /// A busy machine may add any delay, so only "never early" can be checked.
    Real,
}

impl Case {
    /// How the calls' `reports` and the requests `seen` differ from what the case expects.
    pub fn check(&self, reports: &[Report], seen: &[Seen], clock: Clock) -> Vec<String> {
        let mut checker = Checker { problems: Vec::new(), prefix: String::new(), clock };
        let calls = self.all_calls();
        checker.same("the number of results", Some(&calls.len()), Some(&reports.len()));
        for (index, (call, report)) in calls.iter().zip(reports).enumerate() {
            checker.prefix =
                if calls.len() > 1 { format!("call {}: ", index + 1) } else { String::new() };
            call.expect.iter().for_each(|expect| checker.call(expect, report));
        }
        checker.prefix.clear();
        self.expect.iter().for_each(|expect| checker.server(expect, seen));
        checker.problems
    }

    /// An expectation in the wrong place would pass without being checked.
    pub(super) fn validate_expectations(&self) -> Result<()> {
        let probe = |check: &dyn Fn(&mut Checker)| {
            let mut checker =
                Checker { problems: Vec::new(), prefix: String::new(), clock: Clock::Virtual };
            check(&mut checker);
            checker.problems.is_empty()
        };
        let is_of_server =
            |expect: &Expect| probe(&|checker| checker.call(expect, &Report::default()));
        let is_of_call = |expect: &Expect| {
            expect.requests.is_none() && probe(&|checker| checker.server(expect, &[]))
        };
        ensure!(
            self.calls.is_empty() || self.expect.iter().all(is_of_server),
            "with several calls, what each comes to belongs in that call's expect"
        );
        ensure!(
            self.calls.iter().flat_map(|call| &call.expect).all(is_of_call),
            "what the server sees belongs in the case's expect, not in a call's"
        );
        Ok(())
    }
}

struct Checker {
    problems: Vec<String>,
    prefix: String,
    clock: Clock,
}

impl Checker {
    fn call(&mut self, expect: &Expect, report: &Report) {
        self.same("outcome", expect.outcome.as_ref(), Some(&report.outcome));
        self.same("reason", expect.reason.as_ref(), report.reason.as_ref());
        self.same("attempts", expect.attempts.as_ref(), report.attempts.as_ref());
        self.same("status", expect.status.as_ref(), report.status.as_ref());
        self.fields("header", &expect.headers, |name| {
            report.headers.as_ref()?.get(&name.to_lowercase()).cloned()
        });
        if let Some(part) = expect
            .body_contains
            .as_ref()
            .filter(|&part| !report.body.as_ref().is_some_and(|body| body.contains(part)))
        {
            self.differ(
                "the body",
                &format_args!("one that contains {part:?}"),
                report.body.as_ref(),
            );
        }
        if let Some([low, high]) = expect.wait_ms {
            // On a real clock, some of a shared hold has passed by the time that a later call meets it.
            let low =
                if self.clock == Clock::Real && report.attempts == Some(0) { 0.0 } else { low };
            self.within("waitMs", [low, high], report.wait_ms.map(|wait| wait as f64));
        }
    }

    fn server(&mut self, expect: &Expect, seen: &[Seen]) {
        self.same("requests", expect.requests.as_ref(), Some(&seen.len()));
        for (index, &[low, high]) in expect.gaps_ms.iter().flatten().enumerate() {
            let gap =
                seen.get(index..index + 2).map(|pair| (pair[1].at_ms - pair[0].at_ms).round());
            let high = if self.clock == Clock::Real { f64::INFINITY } else { high };
            self.within(&format!("gap {}", index + 1), [low, high], gap);
        }
        for (index, start) in expect.sent_to.iter().enumerate() {
            let seen = seen.get(index);
            if !seen.is_some_and(|seen| format!("{}{}", seen.origin, seen.path).starts_with(start))
            {
                // A path can hold a token, so neither is shown.
                let what = format!("request {}'s URL", index + 1);
                let origin = seen.map(|seen| format!("another, at {}", seen.origin));
                self.differ(&what, &format_args!("the one in sentTo"), origin.as_ref());
            }
        }
        for (index, fields) in expect.sent.iter().enumerate() {
            self.fields(&format!("request {}'s", index + 1), fields, |name| {
                seen.get(index)?.fields.get(name).cloned()
            });
        }
        self.fields("the last request's", &expect.last_sent, |name| {
            seen.last()?.fields.get(name).cloned()
        });
        self.fields("the last request's header", &expect.last_headers, |name| {
            Some(seen.last()?.headers.get(name)?.to_str().ok()?.into())
        });

        let first = seen.first();
        let has_one_nonce = first.and_then(|first| first.text("nonce")).is_some_and(|nonce| {
            seen.iter().all(|seen| {
                seen.text("nonce").as_ref() == Some(&nonce)
                    && seen.text("enforce_nonce").as_deref() == Some("true")
            })
        });
        self.same("oneEnforcedNonce", expect.one_enforced_nonce.as_ref(), Some(&has_one_nonce));
        let has_one_body =
            first.is_some_and(|first| seen.iter().all(|seen| seen.body == first.body));
        self.same("sameBody", expect.same_body.as_ref(), Some(&has_one_body));
    }

    /// `null` expects absence. Outside JSON every value is text, so text matches the value that it spells.
    fn fields(
        &mut self,
        what: &str,
        expected: &Map<String, Value>,
        actual: impl Fn(&str) -> Option<Value>,
    ) {
        for (name, expected) in expected {
            let actual = actual(name).unwrap_or_default();
            let spelt = actual
                .as_str()
                .and_then(|text| serde_json::from_str::<Value>(text).ok())
                .filter(|spelt| !spelt.is_null());
            if actual != *expected && spelt.as_ref() != Some(expected) {
                self.differ(
                    &format!("{what} {name}"),
                    &format_args!("{expected}"),
                    Some(&format_args!("{actual}")),
                );
            }
        }
    }

    fn same<T: PartialEq + Debug>(&mut self, what: &str, expected: Option<&T>, actual: Option<&T>) {
        if let Some(expected) = expected.filter(|_| expected != actual) {
            self.differ(what, expected, actual);
        }
    }

    fn within(&mut self, what: &str, [low, high]: [f64; 2], actual: Option<f64>) {
        if !actual.is_some_and(|actual| (low..=high).contains(&actual)) {
            self.differ(what, &format_args!("{low} to {high}"), actual.as_ref());
        }
    }

    fn differ(&mut self, what: &str, expected: &dyn Debug, actual: Option<&impl Debug>) {
        let actual = actual.map_or("none".into(), |actual| format!("{actual:?}"));
        self.problems.push(format!("{}{what}: expected {expected:?}, got {actual}", self.prefix));
    }
}
