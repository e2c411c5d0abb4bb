//! What an attempt came to, and the rule that says so.

use std::fmt;
use std::sync::Arc;

use super::Profile;
use crate::hint::Hint;
use crate::traffic::Reach;
use crate::{Failure, Reason};

/// The kinds of thing that an attempt can come to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Success,
    /// Transient, and not processed.
    Unprocessed,
    /// Transient, and maybe processed.
    Doubtful,
    /// Refused for good.
    Permanent,
    /// Maybe processed, and no retry would settle it.
    Spoilt,
    /// Refused as already done, which is a success if an earlier attempt may have done it.
    Redundant,
    /// Refused for its markup.
    Markup,
}

#[derive(Clone, Debug)]
pub struct Verdict {
    pub kind: Kind,
    pub reason: Reason,
    /// A spoilt attempt can have one too: it holds other calls, though this one is over.
    pub hint: Option<Hint>,
    /// Which calls the hint holds.
    pub reach: Reach,
    /// The server said not to retry, transient or not.
    pub vetoed: bool,
    /// The provider counts this response towards a ban.
    pub offence: bool,
    pub rule: Rule,
}

impl Verdict {
    pub const fn new(kind: Kind, reason: Reason, rule: &'static str) -> Self {
        let rule = Rule(Source::Fixed(rule));
        Self {
            kind,
            reason,
            hint: None,
            reach: Reach::Resource,
            vetoed: false,
            offence: false,
            rule,
        }
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.kind, Kind::Unprocessed | Kind::Doubtful)
    }
}

/// The name of the rule behind a verdict. It holds nothing from the request or the response.
#[derive(Clone)]
pub struct Rule(Source);

#[derive(Clone)]
enum Source {
    Fixed(&'static str),
    /// An index into the profile's own `errors`.
    Listed(Arc<Profile>, usize),
}

impl Rule {
    pub(super) fn listed(profile: &Arc<Profile>, index: usize) -> Self {
        Self(Source::Listed(profile.clone(), index))
    }
}

impl From<&'static str> for Rule {
    fn from(name: &'static str) -> Self {
        Self(Source::Fixed(name))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Source::Fixed(name) => formatter.write_str(name),
            Source::Listed(profile, index) => {
                match profile.spec().errors.get(*index).and_then(|rule| rule.name.as_ref()) {
                    Some(name) => write!(formatter, "{}.{name}", profile.name),
                    None => write!(formatter, "{}.errors[{index}]", profile.name),
                }
            }
        }
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// What an attempt with no response means.
pub fn judge_failure(failure: Failure) -> Verdict {
    let (kind, reason) = match failure {
        Failure::Dns => (Kind::Unprocessed, Reason::Dns),
        Failure::Connect => (Kind::Unprocessed, Reason::Connect),
        Failure::Handshake => (Kind::Unprocessed, Reason::Handshake),
        Failure::Unsent => (Kind::Unprocessed, Reason::Unsent),
        Failure::Shortage => (Kind::Unprocessed, Reason::Shortage),
        Failure::Certificate => (Kind::Permanent, Reason::Certificate),
        Failure::InvalidRequest => (Kind::Permanent, Reason::InvalidRequest),
        Failure::Reset => (Kind::Doubtful, Reason::Reset),
        Failure::Timeout => (Kind::Doubtful, Reason::Timeout),
        Failure::InvalidResponse => (Kind::Spoilt, Reason::InvalidResponse),
    };
    let was_sent = matches!(kind, Kind::Doubtful | Kind::Spoilt);
    Verdict::new(kind, reason, if was_sent { "no-response" } else { "not-sent" })
}
