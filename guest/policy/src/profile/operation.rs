//! What a request does, and what it competes with.

use std::sync::Arc;

use super::{Profile, hooks};
use crate::key::Key;
use crate::traffic::Demand;
use crate::wire::{Body, Head, Headers};
use crate::{Flow, Millis, Reason, Splice};

/// What doing a request twice would do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// Nothing: a read, or stateless inference.
    None,
    /// No more than doing it once.
    Idempotent,
    /// No more than doing it once, for as long as the server remembers its key or nonce.
    Deduplicated { life: Millis },
    /// It would happen twice. So would every operation that we do not know.
    Creates,
}

/// How much more of the request's body would change its description.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    /// Its two ends may be enough.
    Ends,
    /// All of it, before it is sent.
    Body,
    /// All of it, but only to learn whether the effect is less than the cautious `Creates`.
    BodyIfInDoubt,
}

/// What we may add to a request, so that the server drops a repeat of it.
#[derive(Clone, Debug, PartialEq)]
pub enum Dedupe {
    Nonce {
        life: Millis,
    },
    /// Only for a call that has a key.
    Header {
        name: String,
        life: Millis,
    },
}

/// The timing of a call that is worthless after a few seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expiry {
    pub retry_delay: Millis,
    pub last_start: Millis,
}

#[derive(Clone)]
pub struct Operation {
    pub profile: Arc<Profile>,
    /// A template for events, with no id, secret or text from the request.
    pub route: Option<String>,
    pub model: Option<String>,
    pub effect: Effect,
    pub needs: Needs,
    pub dedupe: Option<Dedupe>,
    /// A hash of the caller's own idempotency key or nonce, if that is what deduplicates it.
    pub dedupe_id: Option<Key>,
    /// The line of calls that go one at a time.
    pub order: Option<Key>,
    /// Whether the part of the body that has not been shown may yet name one.
    pub may_join_order: bool,
    /// Calls with one `reprise-key` and one subject are one operation.
    pub subject: Key,
    /// For an edit, its route and each field that it sets. A later edit with all of them overtakes it.
    pub overwrites: Option<Vec<Key>>,
    pub demand: Demand,
    /// How long the server may rightly sit on the request.
    pub long_poll: Millis,
    pub expiry: Option<Expiry>,
    pub is_inference: bool,
    /// Whether it asks for its answer as a stream.
    pub is_streaming: bool,
    /// Set if it comes from a model SDK that retries by itself.
    pub sdk_retry_count: Option<u32>,
    /// Whether it may name something that only this account has. True until the body shows otherwise.
    pub names_state: bool,
    /// Calls with one of these find each other's prompts in a server's cache.
    pub affinity: Option<Key>,
    pub(super) traits: Traits,
}

/// What judging a response needs to know of its request.
#[derive(Clone, Copy)]
pub(super) struct Traits {
    /// A bit for each of the profile's routed rules, set if the rule is about this request.
    pub rules: u128,
    pub is_keyed: bool,
    pub is_head: bool,
}

/// A response, with as much of its body as was read.
pub struct Response<'a> {
    pub status: u16,
    pub headers: &'a Headers<'a>,
    pub body: &'a str,
    pub flow: Flow,
    pub now: Millis,
}

/// How much of a response must be seen to judge it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// Its head.
    Pass,
    /// The start of its body, which says what went wrong.
    Error,
    /// All of it, since it may hide an error.
    Whole,
    /// Each event, as it comes.
    Stream,
}

/// The edits that turn a request whose markup was refused into plain text.
#[derive(Debug)]
pub struct Rewrite {
    pub query: Option<String>,
    pub splices: Vec<Splice>,
    pub reason: Reason,
}

impl Operation {
    /// The edits that put `nonce` into the body, if this operation takes one.
    pub fn stamp(&self, body: &Body, nonce: &str) -> Option<Vec<Splice>> {
        matches!(self.dedupe, Some(Dedupe::Nonce { .. })).then(|| hooks::stamp(body, nonce))?
    }

    /// `None` if the request has no markup that we can take off.
    pub fn rewrite(&self, head: &Head, body: &Body) -> Option<Rewrite> {
        self.profile.specs().find_map(|spec| spec.markup)??;
        let plain = hooks::plain_text(head.query, body)?;
        let reason = if plain.links_dropped { Reason::MarkupLinksDropped } else { Reason::Markup };
        Some(Rewrite { query: plain.query, splices: plain.splices, reason })
    }

    /// An event that this API's SDKs raise an error on.
    pub fn stream_error(&self, message: &str) -> String {
        self.profile.stream_error(message)
    }
}
