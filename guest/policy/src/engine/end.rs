//! How a call ends, worded so that the client library above does not undo it.
//!
//! Those libraries drop our headers, and resend whatever looks transient.

use crate::profile::Profile;
use crate::{Conclusion, DelaySource, Millis, Outcome, Reason, Reply, SECOND};

/// Failed Dependency: no client library takes it for transient.
const UNKNOWN_STATUS: u16 = 424;

/// A response that was kept, to be given again or to another call.
#[derive(Clone, Debug, Default)]
pub struct Kept {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl From<Reply> for Kept {
    fn from(Reply { status, body }: Reply) -> Self {
        Self { status, headers: vec![("content-type".into(), "application/json".into())], body }
    }
}

/// What the host has to give the caller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum InHand {
    #[default]
    Nothing,
    TransportError,
    Response(u16),
    /// A response that would pass for a success, or whose body would never end.
    Misleading(u16),
}

impl InHand {
    pub fn status(self) -> Option<u16> {
        match self {
            Self::Response(status) | Self::Misleading(status) => Some(status),
            Self::Nothing | Self::TransportError => None,
        }
    }
}

/// How a call ends.
#[derive(Clone, Debug)]
pub struct End {
    pub outcome: Outcome,
    pub reason: Reason,
    pub wait: Option<Millis>,
    pub source: Option<DelaySource>,
    /// The response to give in place of what the host has.
    pub reply: Option<Kept>,
    /// The target that it is about, if that need not be the last that was tried.
    pub target: Option<usize>,
    /// Whether what the host has is another target's failure than this one.
    pub is_from_elsewhere: bool,
    /// Whether the SDK above is left to try again.
    pub sdk_may_retry: bool,
    /// Whether the request was refused because things are already as it would make them.
    pub is_redundant: bool,
}

/// What the wording of an end depends on.
pub struct Circumstances<'a> {
    pub profile: &'a Profile,
    pub in_hand: InHand,
    pub attempts: u32,
    /// How long the server has asked to be left alone.
    pub owed: Millis,
    /// Whether an SDK made the request, and whether it was left to do the retrying.
    pub under_sdk: bool,
    pub sdk_retries: bool,
}

impl End {
    pub fn new(outcome: Outcome, reason: Reason) -> Self {
        Self {
            outcome,
            reason,
            wait: None,
            source: None,
            reply: None,
            target: None,
            is_from_elsewhere: false,
            sdk_may_retry: false,
            is_redundant: false,
        }
    }

    pub fn exhausted(reason: Reason) -> Self {
        Self::new(Outcome::Exhausted, reason)
    }

    pub fn deferred(reason: Reason, wait: Millis) -> Self {
        Self { wait: Some(wait.ceil()), ..Self::new(Outcome::Deferred, reason) }
    }

    pub fn with(self, reply: impl Into<Kept>) -> Self {
        Self { reply: Some(reply.into()), ..self }
    }

    /// With an error of our own as its response, in the provider's shape.
    pub fn saying(self, profile: &Profile, status: u16, message: &str) -> Self {
        let body = profile.error_body(status, &format!("reprise: {message}"), self.wait);
        self.with(Reply { status, body })
    }

    /// The headers that tell the caller of this end.
    pub fn headers(&self, attempts: u32) -> Vec<(String, String)> {
        let wait = self.wait.map(|wait| ("reprise-wait-ms", whole(wait)));
        let headers = [
            ("reprise-outcome", self.outcome.name().into()),
            ("reprise-reason", self.reason.name().into()),
            ("reprise-attempts", attempts.to_string()),
        ];
        headers.into_iter().chain(wait).map(|(name, value)| (name.into(), value)).collect()
    }

    /// The conclusion of a call that has no more to tell than its outcome.
    pub fn bare(&self, attempts: u32) -> Conclusion {
        Conclusion {
            outcome: self.outcome,
            reason: self.reason,
            attempts,
            wait_ms: self.wait,
            headers: Vec::new(),
            reply: None,
            last_words: None,
            swap: None,
        }
    }

    /// The conclusion, with its headers and with a reply where what the host has would mislead.
    pub fn word(mut self, about: &Circumstances) -> Conclusion {
        let mut headers = self.headers(about.attempts);
        let mut set = |name: &str, value: &str| headers.push((name.into(), value.into()));
        if self.reply.is_none() {
            self = self.choose_reply(about, &mut set);
        }
        let status = self.reply.as_ref().map(|reply| reply.status);
        if let Some(own) = about.in_hand.status().filter(|&own| status.is_some_and(|it| it != own))
        {
            set("reprise-status", &own.to_string());
        }
        // Three attempts must not become nine, and a long wait must surface as an error on
        // which the caller can fail over.
        let sdk_would_retry =
            status.is_some() || matches!(about.in_hand, InHand::Response(408 | 409 | 429 | 500..));
        if about.profile.is_model()
            && self.outcome != Outcome::Ok
            && (!about.sdk_retries || (sdk_would_retry && !self.sdk_may_retry))
        {
            set("x-should-retry", "false");
        }
        let bare = self.bare(about.attempts);
        let reply = self.reply.map(|kept| {
            headers.extend(kept.headers);
            Reply { status: kept.status, body: kept.body }
        });
        Conclusion { headers, reply, ..bare }
    }

    fn choose_reply(self, about: &Circumstances, set: &mut impl FnMut(&str, &str)) -> Self {
        let Circumstances { profile, owed, .. } = *about;
        let in_hand = if self.is_from_elsewhere { InHand::Nothing } else { about.in_hand };
        let (reason, has_answer) =
            (self.reason, matches!(in_hand, InHand::Response(_) | InHand::TransportError));
        let seconds = |wait: Millis| whole((wait / SECOND).ceil());
        match (self.outcome, in_hand) {
            (Outcome::Ok, _) => self,
            (Outcome::Unknown, _)
                if !self.sdk_may_retry && (profile.words_unknown() || !has_answer) =>
            {
                // Our reply takes the place of the one that had the hint.
                if owed > 0.0 {
                    set("retry-after", &seconds(owed));
                }
                let advice = "The request may have taken effect, so check before sending it again";
                self.saying(
                    profile,
                    UNKNOWN_STATUS,
                    &format!("outcome unknown ({reason}). {advice}."),
                )
            }
            (_, InHand::Response(_)) => self,
            (Outcome::Deferred | Outcome::Exhausted, _)
                if self.wait.is_some() || (about.attempts == 0 && !has_answer) =>
            {
                let wait = self.wait.unwrap_or(SECOND);
                set("retry-after", &seconds(wait));
                profile.throttle_headers().iter().for_each(|(name, value)| set(name, value));
                let message =
                    format!("reprise: not sent ({reason}), retry after {}", seconds(wait));
                self.with(Reply {
                    status: 429,
                    body: profile.error_body(429, &message, Some(wait)),
                })
            }
            (_, InHand::TransportError) if !about.under_sdk || about.sdk_retries => self,
            (_, InHand::Misleading(_)) => {
                self.saying(profile, 502, &format!("no whole response ({reason})"))
            }
            _ => self.saying(profile, 502, &format!("no response ({reason})")),
        }
    }
}

fn whole(number: f64) -> String {
    (number as u64).to_string()
}
