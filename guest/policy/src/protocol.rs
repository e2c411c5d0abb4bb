//! What passes between the engine and its driver.
//!
//! Each type mirrors the one of the same name in `wit/policy.wit`, which
//! documents its fields and cases.
#![allow(missing_docs)]

/// A duration, or a time since the Unix epoch, in milliseconds.
pub type Millis = f64;

/// The driver's name for a call.
pub type CallId = u32;

/// Declares an enum whose cases users see by name.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($case:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $type { $($case,)* }

        impl $type {
            /// Every case, in order.
            pub const ALL: &[Self] = &[$(Self::$case,)*];

            /// The name in headers, events and settings.
            pub fn name(self) -> &'static str {
                match self { $(Self::$case => $name,)* }
            }
        }
    };
}

named! {
    /// Whose rules a call follows.
    Provider {
        Telegram = "telegram",
        Discord = "discord",
        Slack = "slack",
        Openai = "openai",
        Anthropic = "anthropic",
        Gemini = "gemini",
        Http = "http",
    }
}

impl Provider {
    pub(crate) fn is_model(self) -> bool {
        matches!(self, Self::Openai | Self::Anthropic | Self::Gemini)
    }
}

named! {
    /// How a call ended.
    Outcome {
        Ok = "ok",
        Rejected = "rejected",
        Exhausted = "exhausted",
        Deferred = "deferred",
        Unknown = "unknown",
    }
}

named! {
    /// Why a call waits, or why it ended.
    Reason {
        Succeeded = "succeeded",
        AlreadyApplied = "already-applied",
        Dns = "dns",
        Connect = "connect",
        Handshake = "handshake",
        Unsent = "unsent",
        Certificate = "certificate",
        InvalidRequest = "invalid-request",
        Reset = "reset",
        Timeout = "timeout",
        InvalidResponse = "invalid-response",
        Throttled = "throttled",
        Unavailable = "unavailable",
        ServerError = "server-error",
        NotAccepted = "not-accepted",
        Conflict = "conflict",
        StreamError = "stream-error",
        NotReady = "not-ready",
        Banned = "banned",
        Refused = "refused",
        Unauthorized = "unauthorized",
        QuotaSpent = "quota-spent",
        TooLarge = "too-large",
        Unsupported = "unsupported",
        PartlyDone = "partly-done",
        Markup = "markup",
        MarkupLinksDropped = "markup-links-dropped",
        InLine = "in-line",
        CoolDown = "cool-down",
        Pacing = "pacing",
        Outage = "outage",
        Memory = "memory",
        Budget = "budget",
        QueueFull = "queue-full",
        CredentialRested = "credential-rested",
        Deadline = "deadline",
        Cancelled = "cancelled",
        Interrupted = "interrupted",
        Shutdown = "shutdown",
        PolicyFailed = "policy-failed",
    }
}

named! {
    /// What an event reports.
    EventKind {
        Retry = "retry",
        Wait = "wait",
        Fallback = "fallback",
        Outcome = "outcome",
    }
}

named! {
    /// Where a delay came from.
    DelaySource {
        Backoff = "backoff",
        Body = "body",
        RetryAfterMs = "retry-after-ms",
        RetryAfter = "retry-after",
        Message = "message",
        LimitReset = "limit-reset",
        EdgeBan = "edge-ban",
    }
}

named! {
    /// Why a request may be sent again.
    Ground {
        Unprocessed = "unprocessed",
        Repeatable = "repeatable",
        Deduplicated = "deduplicated",
        OnUnknown = "on-unknown",
    }
}

/// One decision, for logs and metrics.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub kind: EventKind,
    pub provider: Provider,
    pub route: Option<String>,
    pub attempt: u32,
    pub reason: Reason,
    pub status: Option<u16>,
    pub delay_ms: Option<Millis>,
    pub delay_source: Option<DelaySource>,
    pub ground: Option<Ground>,
    pub outcome: Option<Outcome>,
}

/// How far to buffer a request body.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Collection {
    pub max_bytes: u32,
    pub until: Millis,
}

/// Replaces the bytes `start..end` with `text`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Splice {
    pub start: u32,
    pub end: u32,
    pub text: String,
}

/// One request to make, and the edits to make to it first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attempt {
    pub timeout_ms: u32,
    pub query: Option<String>,
    pub drop_headers: Vec<String>,
    pub splices: Vec<Splice>,
    pub nonce: Option<String>,
}

/// How much more of a response body to read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Inspection {
    pub max_bytes: u32,
    pub until: Millis,
}

/// A response that the policy words itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    pub status: u16,
    pub body: String,
}

/// The end of a call.
#[derive(Clone, Debug, PartialEq)]
pub struct Conclusion {
    pub outcome: Outcome,
    pub reason: Reason,
    pub attempts: u32,
    pub wait_ms: Option<Millis>,
    pub headers: Vec<(String, String)>,
    pub reply: Option<Reply>,
}

/// What the driver does next for one call.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Collect(Collection),
    Read(u32),
    Wait(Option<Millis>),
    Send(Attempt),
    Inspect(Inspection),
    Done(Conclusion),
}

/// A limit that a provider's headers described.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Allowance {
    pub meter: u8,
    pub per_second: f64,
    pub capacity: f64,
    pub remaining: f64,
}

/// Something learnt about a scope.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fact {
    Hold(Reason),
    Allowance(Allowance),
    Pace(f64),
}

/// What one engine learnt, for others that use the same credential.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lesson {
    pub scope: u64,
    pub teacher: u32,
    pub topic: u8,
    pub ttl_ms: Millis,
    pub fact: Fact,
}

/// A step, and what else came of asking for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    pub step: Step,
    pub wake: Vec<CallId>,
    pub events: Vec<Event>,
    pub lessons: Vec<Lesson>,
}

/// A request body, or one part of a multipart one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub offset: u32,
    pub size: u32,
    pub text: String,
}

/// Why an attempt had no response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Dns,
    Connect,
    Handshake,
    Unsent,
    Certificate,
    InvalidRequest,
    Reset,
    Timeout,
    InvalidResponse,
}

/// Where a response body stands after a chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Open,
    Ended,
    Broken,
    Cut,
}

/// What an engine holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Population {
    pub calls: u32,
    pub waiting: u32,
    pub scopes: u32,
}
