//! From a response to a verdict, by the first of the profile's `errors` that it meets.

use super::evidence::Evidence;
use super::format::ErrorRule;
use super::operation::{Operation, Response, Treatment};
use super::verdict::{Kind, Rule, Verdict};
use crate::hint::Hint;
use crate::traffic::{Reach, Reading};
use crate::wire::{Json, cut, mentions, starts_with};
use crate::{DelaySource, Reason};

impl Operation {
    /// How much of a response must be seen, going by its head.
    pub fn treatment(&self, response: &Response) -> Treatment {
        let Response { status, headers, .. } = *response;
        if self.traits.is_head || matches!(status, ..200 | 204 | 205 | 304) {
            return Treatment::Pass;
        }
        let evidence = Evidence::of_head(self, response, &[]);
        // The limits are not read here, so a rule that asks about them may always matter.
        let may_matter = |ErrorRule { when, .. }: &ErrorRule| {
            when.has_status(status)
                && when.reads_body()
                && (when.spent.is_some() || evidence.head_meets(when))
        };
        let has_rule = || self.find_rule(&may_matter).is_some();
        if status >= 300 {
            // Any of these may name a wait, and a rested credential is answered with its refusal.
            let tells = matches!(status, 402 | 403 | 429 | 500..)
                || (status >= 400 && self.demand.rules.rest.is_some());
            return if tells || has_rule() { Treatment::Error } else { Treatment::Pass };
        }
        if !self.is_inference && !has_rule() {
            return Treatment::Pass;
        }
        let media = cut(headers.get("content-type").unwrap_or_default(), b';').0.trim_ascii();
        let is_json = media.eq_ignore_ascii_case("application/json") || mentions(media, "+json");
        let is_events = media.eq_ignore_ascii_case("text/event-stream");
        let is_text = || media.is_empty() || starts_with(media, "text/") || mentions(media, "xml");
        // Some servers stream JSON under the plain type, and content is never delayed.
        let may_stream = self.is_streaming && headers.get("content-length").is_none();
        match () {
            _ if self.is_inference && (is_events || (is_json && may_stream)) => Treatment::Stream,
            _ if is_json || (!is_events && !may_stream && is_text() && has_rule()) => {
                Treatment::Whole
            }
            _ => Treatment::Pass,
        }
    }

    /// What a response means, going by its head and as much of its body as it holds.
    pub fn judge(&self, response: &Response, limits: &[Reading]) -> Verdict {
        let mut evidence = Evidence::of_head(self, response, limits);
        if response.status >= 300 {
            evidence.read(self.error_in(response.body));
            return self.decide(&evidence, response);
        }
        // Looking for the word first saves parsing nearly every good answer.
        let may_be_error = self.is_inference
            && memchr::memmem::find(response.body.as_bytes(), b"\"error\"").is_some();
        let error = may_be_error.then(|| self.error_in(response.body)).flatten();
        // With no body, a rule about the body could only hold by what it lacks.
        let applies = |evidence: &Evidence, rule: &ErrorRule| {
            (!response.body.is_empty() || !rule.when.reads_body())
                && evidence.head_meets(&rule.when)
        };
        if self.find_rule(&|rule| applies(&evidence, rule)).is_some() {
            evidence.read(error.or_else(|| self.error_in(response.body)));
            if let Some(found) =
                self.find_rule(&|rule| applies(&evidence, rule) && evidence.body_meets(&rule.when))
            {
                return self.apply(found, &evidence, response);
            }
        }
        match error {
            Some(error) => self.judge_inner(response, limits, error, Reason::ServerError),
            None => Verdict::new(Kind::Success, Reason::Succeeded, "success"),
        }
    }

    /// What the data of a stream's error event means.
    #[inline(never)]
    pub fn judge_stream_error(&self, response: &Response) -> Verdict {
        let error = self.error_in(response.body).unwrap_or(Json::new(response.body, 0));
        let mut evidence = Evidence::of_head(self, response, &[]);
        evidence.read(Some(error));
        let applies = |rule: &ErrorRule| {
            rule.kind != Kind::Success
                && evidence.head_meets(&rule.when)
                && evidence.body_meets(&rule.when)
        };
        if let Some(found) = self.find_rule(&applies) {
            return self.apply(found, &evidence, response);
        }
        let verdict = self.judge_inner(response, &[], error, Reason::StreamError);
        match verdict.reason {
            Reason::ServerError | Reason::Unavailable => {
                Verdict { reason: Reason::StreamError, ..verdict }
            }
            _ => verdict,
        }
    }

    /// An error inside a 200 is that error, except that the request was accepted and may have run.
    #[inline(never)]
    fn judge_inner<'a>(
        &self,
        response: &Response<'a>,
        limits: &[Reading],
        error: Json<'a>,
        fallback: Reason,
    ) -> Verdict {
        let mut evidence = Evidence::of_head(self, response, limits);
        evidence.read(Some(error));
        let implied = evidence.implied_status();
        evidence.status = implied.unwrap_or(500);
        let verdict = self.decide(&evidence, response);
        match verdict.kind {
            Kind::Doubtful if implied.is_none() => {
                Verdict { reason: fallback, rule: "error-in-200".into(), ..verdict }
            }
            Kind::Unprocessed => Verdict { kind: Kind::Doubtful, ..verdict },
            _ => verdict,
        }
    }

    fn decide(&self, evidence: &Evidence, response: &Response) -> Verdict {
        match self
            .find_rule(&|rule| evidence.head_meets(&rule.when) && evidence.body_meets(&rule.when))
        {
            Some(found) => self.apply(found, evidence, response),
            None if evidence.status < 400 => {
                Verdict::new(Kind::Success, Reason::Succeeded, "success")
            }
            None => Verdict::new(Kind::Doubtful, Reason::ServerError, "unknown-status"),
        }
    }

    #[inline(never)]
    fn apply(
        &self,
        (rule, name): (&ErrorRule, Rule),
        evidence: &Evidence,
        response: &Response,
    ) -> Verdict {
        let mut verdict = Verdict { rule: name, ..Verdict::new(rule.kind, rule.reason, "") };
        let advice =
            self.profile.specs().find_map(|spec| response.headers.get(spec.retry_header.as_ref()?));
        let is_hopeless =
            matches!(rule.reason, Reason::QuotaSpent | Reason::TooLarge | Reason::Redirected);
        match advice.filter(|_| response.status >= 400) {
            Some("false") => verdict.vetoed = true,
            // The header says that a retry may work, not that this attempt did nothing.
            Some("true") if rule.kind == Kind::Permanent && !is_hopeless => {
                (verdict.kind, verdict.rule) = (Kind::Doubtful, "retry-header".into());
            }
            _ => {}
        }
        // A limit that happens to be spent says nothing about a server error.
        let is_throttle = rule.reason == Reason::Throttled;
        if verdict.is_transient() || verdict.kind == Kind::Spoilt {
            let guess = if rule.reason == Reason::Banned {
                DelaySource::EdgeBan
            } else {
                DelaySource::Message
            };
            verdict.hint = evidence
                .hint
                .or_else(|| evidence.time_to_afford().filter(|_| is_throttle))
                .or_else(|| Hint::new(rule.wait?, guess));
        }
        let spent = evidence.spent().filter(|_| is_throttle);
        verdict.reach = match rule.reach.or(spent.map(|limit| limit.reach)).unwrap_or_default() {
            Reach::Item if self.demand.item.is_none() => Reach::Resource,
            reach => reach,
        };
        let ban = self.profile.specs().find_map(|spec| spec.ban.as_ref());
        verdict.offence = matches!(ban, Some(Some((_, offence))) if evidence.head_meets(offence));
        verdict
    }

    /// The first rule about this request that passes `test`, and its name.
    #[inline(never)]
    fn find_rule(&self, test: &dyn Fn(&ErrorRule) -> bool) -> Option<(&ErrorRule, Rule)> {
        let mut bits = self.traits.rules;
        for profile in std::iter::successors(Some(&self.profile), |profile| profile.parent.as_ref())
        {
            for (index, rule) in profile.spec().errors.iter().enumerate() {
                let is_about = rule.patterns.is_empty() || bits & 1 == 1;
                bits >>= u32::from(!rule.patterns.is_empty());
                if is_about && test(rule) {
                    return Some((rule, Rule::listed(profile, index)));
                }
            }
        }
        None
    }

    /// The error in a body, wherever the profile says that one may lie.
    #[inline(never)]
    fn error_in<'a>(&self, body: &'a str) -> Option<Json<'a>> {
        let body = Json::new(body, 0);
        let pointers = self.profile.specs().flat_map(|spec| &spec.error_format.at);
        let found = pointers
            .flat_map(|pointer| pointer.find(body))
            .find(|&error| super::hooks::is_error(error));
        let is_itself = || ["object", "type"].iter().any(|name| body.get(name).raw == r#""error""#);
        found.or_else(|| is_itself().then_some(body))
    }
}
