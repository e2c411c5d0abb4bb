//! What passes between the engine and its driver.
//!
//! Each type mirrors the one of the same name in `wit/policy.wit`, which
//! documents its fields and cases.
#![allow(missing_docs)]

/// A duration, or a time since the Unix epoch, in milliseconds.
pub type Millis = f64;

/// The driver's name for a call.
pub type CallId = u32;

/// The engine's name for a client.
pub type ClientId = u32;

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

            /// The case that has this name.
            pub fn named(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|case| case.name() == name)
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.pad(self.name())
            }
        }
    };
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
        Superseded = "superseded",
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
        Truncated = "truncated",
        Stalled = "stalled",
        NotReady = "not-ready",
        Banned = "banned",
        Refused = "refused",
        Unauthorized = "unauthorized",
        QuotaSpent = "quota-spent",
        TooLarge = "too-large",
        Unsupported = "unsupported",
        Redirected = "redirected",
        PartlyDone = "partly-done",
        Markup = "markup",
        MarkupLinksDropped = "markup-links-dropped",
        ChatBlocked = "chat-blocked",
        ChatMigrated = "chat-migrated",
        InLine = "in-line",
        CoolDown = "cool-down",
        Pacing = "pacing",
        Outage = "outage",
        Memory = "memory",
        QueueFull = "queue-full",
        CredentialRested = "credential-rested",
        Deadline = "deadline",
        Cancelled = "cancelled",
        Interrupted = "interrupted",
        Shortage = "shortage",
        StoreFailed = "store-failed",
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
        Hedge = "hedge",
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
    pub provider: String,
    pub route: Option<String>,
    pub attempt: u32,
    pub reason: Reason,
    pub status: Option<u16>,
    pub delay_ms: Option<Millis>,
    pub delay_source: Option<DelaySource>,
    pub ground: Option<Ground>,
    pub outcome: Option<Outcome>,
    pub call: CallId,
    pub tag: Option<String>,
    pub target: Option<String>,
    pub model: Option<String>,
    pub rule: Option<String>,
    pub waited_ms: Vec<(Reason, Millis)>,
}

/// How far to buffer a request body.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Collection {
    pub max_bytes: u32,
    pub until: Millis,
}

/// What to look for in a request body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Search {
    pub text: String,
    pub most: u32,
}

/// The bytes `start..end` of a request body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

/// Replaces the bytes `start..end` with `text`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Splice {
    pub start: u32,
    pub end: u32,
    pub text: String,
}

/// One request to make: the caller's own, with these edits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attempt {
    pub timeout_ms: u32,
    pub url: Option<String>,
    pub drop_headers: Vec<String>,
    pub set_headers: Vec<(String, String)>,
    pub splices: Vec<Splice>,
}

/// How much more of a response body to read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Inspection {
    pub max_bytes: u32,
    pub until: Millis,
}

/// How to keep a caller waiting for a stream that has no content yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeepAlive {
    pub text: String,
    pub every_ms: u32,
}

/// A compare-and-swap on one record of a store.
#[derive(Clone, Debug, PartialEq)]
pub struct Swap {
    pub key: String,
    pub expected: Option<String>,
    pub value: Option<String>,
    pub ttl_ms: Millis,
}

/// What came of a swap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Swapped {
    Was(Option<String>),
    Failed(String),
}

/// A response that the policy words, or has kept.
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
    pub last_words: Option<String>,
    pub swap: Option<Swap>,
}

/// What the driver does next for one call.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Collect(Collection),
    Search(Search),
    Read(Vec<Span>),
    Wait(Option<Millis>),
    Store(Swap),
    Fork,
    Send(Attempt),
    Inspect(Inspection),
    KeepAlive(KeepAlive),
    Deliver(Vec<(String, String)>),
    Done(Conclusion),
}

/// Something that engines tell one another, such as a hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub key: String,
    pub value: String,
    pub ttl_ms: Millis,
}

/// A step, and what else came of asking for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    pub step: Step,
    pub wake: Vec<CallId>,
    pub events: Vec<Event>,
    pub entries: Vec<Entry>,
}

/// An operation that ended `unknown`, or whose process died in flight.
#[derive(Clone, Debug, PartialEq)]
pub struct Doubt {
    pub key: String,
    pub tag: Option<String>,
    pub provider: String,
    pub route: Option<String>,
    pub sent_at: Millis,
    pub if_done: String,
    pub if_free: String,
}

named! {
    /// Why an attempt had no response.
    Failure {
        Dns = "dns",
        Connect = "connect",
        Handshake = "handshake",
        Unsent = "unsent",
        Certificate = "certificate",
        InvalidRequest = "invalid-request",
        Reset = "reset",
        Timeout = "timeout",
        InvalidResponse = "invalid-response",
        Shortage = "shortage",
    }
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

/// The value of a setting.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Number(f64),
    Text(String),
    Other,
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<i32> for Value {
    fn from(number: i32) -> Self {
        Self::Number(number.into())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

/// A file that could be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    pub text: String,
    pub real_path: String,
    pub real_folder: String,
}

/// What came of reading a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Found(Document),
    Missing,
    TooLarge,
    Unreadable(String),
}

/// Everything that settings can come from.
#[derive(Clone, Default)]
pub struct Sources {
    pub variables: Vec<(String, String)>,
    pub config_path: Option<String>,
    pub config_text: Option<String>,
    pub provider: Option<String>,
    pub account: Option<String>,
    pub store: Option<String>,
    pub caller_token: Option<String>,
    pub options: Vec<(String, Value)>,
    pub files: Vec<(String, Content)>,
}

/// What a client runs with. The default is every default.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Settings {
    pub opaque: String,
    pub store: Option<String>,
}

/// It can hold API keys.
impl std::fmt::Debug for Settings {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Settings").finish_non_exhaustive()
    }
}

/// One key of one `retry` block.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub provider: String,
    pub key: String,
    pub value: Value,
    pub source: String,
}

/// What settings come to, for showing to the user.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overview {
    pub settings: Vec<Setting>,
    pub unused: Vec<String>,
    pub targets: Vec<String>,
}

/// A file to read, and how much of it at most.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileRequest {
    pub path: String,
    pub max_bytes: u32,
}

/// Why there are no settings yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unresolved {
    NeedFile(FileRequest),
    NeedVariable(String),
    Invalid(String),
}
