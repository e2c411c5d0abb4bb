//! What each API's requests and responses mean.
//!
//! A provider is a [`Profile`]: data in the [`format`] that users write too, laid over the profile
//! that it extends. It answers three questions. Is this request safe to repeat, and what does it
//! compete with ([`Profiles::describe`])? What happened ([`Operation::judge`])? And how long is the
//! wait? What data cannot say is in [`hooks`], which profiles ask for by name.
//!
//! Many functions here are never inlined. That keeps the component small, and a host that compiles
//! functions as they are called then compiles only what a request uses.

mod catalog;
mod credential;
mod describe;
mod evidence;
mod format;
mod hooks;
mod inference;
mod judge;
mod limits;
mod loader;
mod operation;
mod print;
mod request;
mod route_name;
mod routes;
#[cfg(test)]
mod tests;
mod verdict;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

pub use catalog::Profiles;
use format::{ErrorRule, Outline, Pattern, Spec, read};
pub use hooks::Stream;
pub use operation::{Dedupe, Effect, Expiry, Needs, Operation, Response, Treatment};
pub use request::Preview;
pub use verdict::{Kind, Rule, Verdict, judge_failure};

use crate::Value;
use crate::wire::quote;
use crate::{Millis, SECOND};

/// One API's rules.
#[derive(Debug)]
pub struct Profile {
    name: String,
    parent: Option<Arc<Profile>>,
    lineage: Vec<String>,
    retry: Vec<(String, Value)>,
    outline: Outline,
    json: Cow<'static, str>,
    /// A built-in profile is read when its first request comes.
    spec: OnceLock<Spec>,
}

impl Profile {
    fn new(
        name: &str,
        json: Cow<'static, str>,
        mut outline: Outline,
        parent: Option<Arc<Self>>,
    ) -> Self {
        let (mut lineage, mut retry) = parent
            .as_ref()
            .map(|parent| (parent.lineage.clone(), parent.retry.clone()))
            .unwrap_or_default();
        if !outline.is_abstract {
            lineage.retain(|ancestor| ancestor != name);
            lineage.push(name.into());
        }
        retry.retain(|(key, _)| outline.retry.iter().all(|(own, _)| own != key));
        retry.append(&mut outline.retry);
        Self { name: name.into(), parent, lineage, retry, outline, json, spec: OnceLock::new() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The profiles whose settings reach this one, with the root first and itself last.
    pub fn lineage(&self) -> &[String] {
        &self.lineage
    }

    /// Its `retry` block, laid over its ancestors'.
    pub fn retry(&self) -> &[(String, Value)] {
        &self.retry
    }

    /// Where its block goes in a config: `channels` or `providers`.
    pub fn section(&self) -> &str {
        self.chain().find_map(|profile| profile.outline.section).unwrap_or("providers")
    }

    pub fn is_model(&self) -> bool {
        self.chain().find_map(|profile| profile.outline.is_model).unwrap_or(false)
    }

    /// How long a request body of no stated length may pause.
    pub fn body_patience(&self) -> Millis {
        self.specs().find_map(|spec| spec.body_patience).unwrap_or(SECOND)
    }

    /// Whether an `unknown` outcome becomes a 424, which no client library retries.
    pub fn words_unknown(&self) -> bool {
        self.specs().find_map(|spec| spec.replies.words_unknown).unwrap_or(false)
    }

    /// An error body that this API's client libraries understand.
    pub fn error_body(&self, status: u16, message: &str, wait: Option<Millis>) -> String {
        let template = self.specs().find_map(|spec| {
            wait.and(spec.replies.throttle.as_ref()).or(spec.replies.error.as_ref())
        });
        fill(template.map_or("{}", String::as_str), status, message, wait.unwrap_or(0.0))
    }

    /// An event that makes this API's client libraries raise an error in the middle of a stream.
    fn stream_error(&self, message: &str) -> String {
        let data = match self.specs().find_map(|spec| spec.replies.stream_error.as_ref()) {
            Some(template) => fill(template, 502, message, 0.0),
            None => self.error_body(502, message, None),
        };
        match self.specs().find_map(|spec| spec.replies.stream_event.as_ref()) {
            Some(Some(event)) => ["event: ", event, "\ndata: ", &data, "\n\n"].concat(),
            _ => ["data: ", &data, "\n\n"].concat(),
        }
    }

    /// Headers without which this API's client libraries misread a 429.
    pub fn throttle_headers(&self) -> &[(String, String)] {
        let mut lists = self.specs().map(|spec| spec.replies.throttle_headers.as_slice());
        lists.find(|list| !list.is_empty()).unwrap_or_default()
    }

    /// Every header that may carry a secret.
    pub fn credential_headers(&self) -> impl Iterator<Item = &str> {
        let credentials = self.specs().map(|spec| &spec.credential);
        credentials
            .flat_map(|own| own.headers.iter().chain(&own.session_headers))
            .map(String::as_str)
    }

    /// Every query parameter that may carry a secret.
    pub fn credential_parameters(&self) -> impl Iterator<Item = &str> {
        self.specs().flat_map(|spec| &spec.credential.parameters).map(String::as_str)
    }

    /// The header in which this API takes `key`.
    pub fn key_header(&self, key: &str) -> (String, String) {
        let mut credentials = self.specs().map(|spec| &spec.credential);
        let found = credentials
            .find_map(|own| Some((own.headers.first()?.as_str(), own.prefix.as_deref())));
        let (name, prefix) = found.unwrap_or(("authorization", None));
        let usual = if name == "authorization" { "Bearer " } else { "" };
        (name.into(), [prefix.unwrap_or(usual), key].concat())
    }

    /// Itself, and then each profile that it extends.
    fn chain(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::successors(Some(self), |profile| profile.parent.as_deref())
    }

    /// The patterns for what stands before the paths of its routes.
    fn bases(&self) -> &[Pattern] {
        self.specs()
            .map(|spec| spec.bases.as_slice())
            .find(|bases| !bases.is_empty())
            .unwrap_or_default()
    }

    /// The error rules that are about some requests only, in the order in which they are tried.
    fn routed_rules(&self) -> impl Iterator<Item = &ErrorRule> {
        self.specs().flat_map(|spec| &spec.errors).filter(|rule| !rule.patterns.is_empty())
    }

    fn specs(&self) -> impl Iterator<Item = &Spec> + Clone {
        self.chain().map(Self::spec)
    }

    #[inline(never)]
    fn spec(&self) -> &Spec {
        // A user's profile was read when it was loaded, and a test reads each built-in one.
        self.spec.get_or_init(|| self.read().unwrap_or_default())
    }

    #[inline(never)]
    fn read(&self) -> Result<Spec, String> {
        let inherited = self.parent.as_ref().map_or(&[][..], |parent| parent.bases());
        read::profile(&self.name, &self.json, |node| Spec::read(node, inherited))
    }
}

/// The message goes in last, so that nothing in it is taken for a placeholder.
fn fill(template: &str, status: u16, message: &str, wait: Millis) -> String {
    let seconds = (wait / SECOND).to_string();
    let values = [
        (r#""{status}""#, status.to_string()),
        (r#""{wholeSeconds}""#, (wait / SECOND).ceil().to_string()),
        ("{duration}", [&seconds, "s"].concat()),
        (r#""{seconds}""#, seconds),
        (r#""{message}""#, quote(message)),
    ];
    values.iter().fold(template.into(), |text: String, (name, value)| text.replace(name, value))
}
