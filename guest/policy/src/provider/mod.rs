//! What each provider's requests and responses mean.
//!
//! A provider answers three questions over the [`baseline`]: is this request
//! safe to repeat ([`Rules::operation`]), what happened ([`Rules::classify`]), and
//! how long to wait ([`Rules::body_hint`], [`Rules::limits`]).

mod anthropic;
mod baseline;
mod discord;
mod gemini;
mod http;
mod model;
mod openai;
mod slack;
mod stream;
mod telegram;

pub use baseline::{judge, judge_failure};
pub use model::SDK_HEADER;
pub use telegram::plain_text;

use crate::hint::Hint;
use crate::key::Key;
use crate::traffic::{Path, Reach, Reading, Regime};
use crate::wire::{Body, Head, Headers, Json};
use crate::{Flow, Millis, Provider, Reason, Splice};

/// One provider's departures from plain HTTP.
pub trait Rules {
    /// Whether a request is addressed to this provider's own servers.
    fn hosts(&self, head: &Head) -> bool;

    /// Whether a request to some other server speaks this provider's API.
    fn resembles(&self, _: &Head) -> bool {
        false
    }

    /// What the request does, as far as its head tells.
    fn operation(&self, head: &Head) -> Operation;

    /// Completes an operation that has `needs_body`. It may be called again, with more of the body.
    fn read_body(&self, _: &mut Operation, _: &Body) {}

    /// As `read_body`, from the two ends of a large body. False if they do not tell enough.
    fn read_ends(&self, _: &mut Operation, _start: &str, _end: &str) -> bool {
        false
    }

    /// The edits that let the provider recognise a repeat of a request that has `wants_nonce`.
    fn stamp(&self, _: &Body, _nonce: &str) -> Option<Vec<Splice>> {
        None
    }

    /// Whether the response cannot be judged by its head.
    fn inspects(&self, _: &Operation, response: &Response) -> bool {
        response.status >= 400
    }

    /// Whether a body that is still arriving has already told enough.
    fn has_seen_enough(&self, _: &Response) -> bool {
        false
    }

    /// What happened, or `None` where the baseline is right.
    fn classify(
        &self,
        operation: &Operation,
        response: &Response,
        hint: Option<Hint>,
    ) -> Option<Verdict>;

    /// The wait in a structured field of the body.
    fn body_hint(&self, _: &Response) -> Option<Hint> {
        None
    }

    /// The prose of an error.
    fn message<'a>(&self, _: &Response<'a>) -> Json<'a> {
        Json::default()
    }

    /// The limits that the response's headers describe.
    fn limits(&self, _: &Response) -> Vec<Reading> {
        Vec::new()
    }

    /// An error body that this provider's client libraries understand.
    fn error_body(&self, status: u16, message: &str, wait: Option<Millis>) -> String;

    /// Headers without which those libraries misread a 429.
    fn throttle_headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }
}

pub fn rules(provider: Provider) -> &'static dyn Rules {
    match provider {
        Provider::Telegram => &telegram::Telegram,
        Provider::Discord => &discord::Discord,
        Provider::Slack => &slack::Slack,
        Provider::Openai => &model::Model(openai::Openai),
        Provider::Anthropic => &model::Model(anthropic::Anthropic),
        Provider::Gemini => &model::Model(gemini::Gemini),
        Provider::Http => &http::Http,
    }
}

/// By host name; failing that by the look of the request; else plain HTTP.
pub fn recognise(head: &Head) -> Provider {
    let providers = || Provider::ALL.iter().copied();
    providers()
        .find(|&provider| rules(provider).hosts(head))
        .or_else(|| providers().find(|&provider| rules(provider).resembles(head)))
        .unwrap_or(Provider::Http)
}

/// What doing a request twice would do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing: a read, or stateless inference.
    None,
    /// No more than doing it once.
    Idempotent,
    /// No more than doing it once, while the provider remembers its nonce.
    Deduplicated,
    /// It would happen twice. So is every operation that we do not know.
    Creates,
}

/// What a request does, and what it competes with.
#[derive(Debug)]
pub struct Operation {
    /// A template for events, with nothing in it that a user wrote.
    pub route: Option<String>,
    pub effect: Effect,
    /// Whether "not found" on a repeat means that an earlier attempt worked.
    pub removes: bool,
    pub path: Path,
    pub needs_body: bool,
    /// Whether the body may yet put the call in a line.
    pub may_join_line: bool,
    pub wants_nonce: bool,
    /// Whether the caller sent an `Idempotency-Key`.
    pub keyed: bool,
    /// Whether the URL names the model, so that the body need not.
    pub names_model: bool,
    /// Whether the body is large with images or sound, which cost few tokens for their size.
    pub has_media: bool,
    /// How long the server may rightly sit on the request.
    pub long_poll: Millis,
    /// The query string, where it is part of the request's parameters.
    pub query: String,
}

impl Operation {
    /// An operation that is judged by its verb, and has the whole account as its lane.
    fn by_verb(head: &Head, credential: Key, regime: &'static Regime) -> Self {
        let effect = if head.is(&["GET", "HEAD", "OPTIONS", "TRACE"]) {
            Effect::None
        } else if head.is(&["PUT", "DELETE"]) {
            Effect::Idempotent
        } else {
            Effect::Creates
        };
        Self {
            route: None,
            effect,
            removes: head.is(&["DELETE"]),
            path: Path::new(head.origin(), credential, regime),
            needs_body: false,
            may_join_line: false,
            wants_nonce: false,
            keyed: false,
            names_model: false,
            has_media: false,
            long_poll: 0.0,
            query: String::new(),
        }
    }
}

/// A hash of whatever in a request says who is asking.
fn credential(head: &Head) -> Key {
    const HEADERS: [&str; 7] = [
        "authorization",
        "x-api-key",
        "api-key",
        "x-goog-api-key",
        "private-token",
        "openai-organization",
        "openai-project",
    ];
    const PARAMETERS: [&str; 5] = ["key", "api_key", "apikey", "token", "access_token"];
    let headers = HEADERS.iter().filter_map(|name| head.headers.get(name));
    // A token is the same one wherever it is carried.
    let headers = headers.map(|value| value.strip_prefix("Bearer ").unwrap_or(value));
    let parameters = head.query.split('&').filter_map(|pair| pair.split_once('='));
    let parameters =
        parameters.filter(|(name, _)| PARAMETERS.contains(name)).map(|(_, value)| value);
    let secrets =
        headers.chain(parameters).chain(Some(head.userinfo).filter(|user| !user.is_empty()));
    secrets.fold(Key::default(), Key::child)
}

/// A response, with as much of its body as was inspected.
pub struct Response<'a> {
    pub status: u16,
    pub headers: &'a Headers<'a>,
    pub body: &'a str,
    pub flow: Flow,
    pub now: Millis,
}

impl<'a> Response<'a> {
    fn json(&self) -> Json<'a> {
        Json::new(self.body, 0)
    }

    fn number(&self, header: &str) -> Option<f64> {
        self.headers.get(header).and_then(crate::hint::number)
    }
}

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

/// What an attempt came to.
#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    pub kind: Kind,
    pub reason: Reason,
    pub hint: Option<Hint>,
    /// Which calls the hint holds.
    pub reach: Reach,
    /// The server said not to retry, transient or not.
    pub vetoed: bool,
    /// The provider counts this response towards a ban.
    pub offence: bool,
}

impl Verdict {
    pub const fn new(kind: Kind, reason: Reason) -> Self {
        Self { kind, reason, hint: None, reach: Reach::Lane, vetoed: false, offence: false }
    }

    const REDUNDANT: Self = Self::new(Kind::Redundant, Reason::Refused);
    const THROTTLED: Self = Self::new(Kind::Unprocessed, Reason::Throttled);
    const QUOTA_SPENT: Self = Self::new(Kind::Permanent, Reason::QuotaSpent);

    pub fn is_transient(&self) -> bool {
        matches!(self.kind, Kind::Unprocessed | Kind::Doubtful)
    }
}
