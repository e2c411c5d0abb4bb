//! Conversions between the policy's types and their generated twins.
//!
//! Every field and case is named once here, so the compiler finds any that drift apart.

use reprise_policy as policy;

use crate::wit;

pub trait Mirror<T> {
    fn mirror(self) -> T;
}

impl<A: Mirror<B>, B> Mirror<Option<B>> for Option<A> {
    fn mirror(self) -> Option<B> {
        self.map(A::mirror)
    }
}

impl<A: Mirror<B>, B> Mirror<Vec<B>> for Vec<A> {
    fn mirror(self) -> Vec<B> {
        self.into_iter().map(A::mirror).collect()
    }
}

impl<A: Mirror<B>, B> Mirror<(String, B)> for (String, A) {
    fn mirror(self) -> (String, B) {
        (self.0, self.1.mirror())
    }
}

macro_rules! plain {
    ($($type:ty),*) => {
        $(impl Mirror<$type> for $type {
            fn mirror(self) -> Self {
                self
            }
        })*
    };
}

macro_rules! records {
    ($($type:ident { $($field:ident),* })*) => {
        $(records!(@ policy => wit, $type { $($field),* }); records!(@ wit => policy, $type { $($field),* });)*
    };
    (@ $from:ident => $to:ident, $type:ident { $($field:ident),* }) => {
        impl Mirror<$to::$type> for $from::$type {
            fn mirror(self) -> $to::$type {
                $to::$type { $($field: self.$field.mirror()),* }
            }
        }
    };
}

macro_rules! variants {
    ($($type:ident $cases:tt)*) => {
        $(variants!(@ policy => wit, $type $cases); variants!(@ wit => policy, $type $cases);)*
    };
    (@ $from:ident => $to:ident, $type:ident { $($case:ident $(($inner:ident))?),* }) => {
        impl Mirror<$to::$type> for $from::$type {
            fn mirror(self) -> $to::$type {
                match self {
                    $(Self::$case $(($inner))? => $to::$type::$case $(($inner.mirror()))?),*
                }
            }
        }
    };
}

plain!(u8, u16, u32, u64, f64, String);

records! {
    Document { text, real_path, real_folder }
    Sources { variables, config_path, config_text, provider, options, files }
    Setting { provider, key, value, source }
    Settings { provider, overrides }
    FileRequest { path, max_bytes }
    Event { kind, provider, route, attempt, reason, status, delay_ms, delay_source, ground, outcome }
    Collection { max_bytes, until }
    Splice { start, end, text }
    Attempt { timeout_ms, query, drop_headers, splices, nonce }
    Inspection { max_bytes, until }
    Reply { status, body }
    Conclusion { outcome, reason, attempts, wait_ms, headers, reply }
    Allowance { meter, per_second, capacity, remaining }
    Lesson { scope, teacher, topic, ttl_ms, fact }
    Turn { step, wake, events, lessons }
    Part { offset, size, text }
    Population { calls, waiting, scopes }
}

variants! {
    Provider { Telegram, Discord, Slack, Openai, Anthropic, Gemini, Http }
    Value { Null, Number(number), Text(text), Other }
    Content { Found(document), Missing, TooLarge, Unreadable(why) }
    Unresolved { NeedFile(request), Invalid(message) }
    Outcome { Ok, Rejected, Exhausted, Deferred, Unknown }
    Reason {
        Succeeded, AlreadyApplied, Dns, Connect, Handshake, Unsent, Certificate, InvalidRequest,
        Reset, Timeout, InvalidResponse, Throttled, Unavailable, ServerError, NotAccepted, Conflict,
        StreamError, NotReady, Banned, Refused, Unauthorized, QuotaSpent, TooLarge, Unsupported,
        PartlyDone, Markup, MarkupLinksDropped, InLine, CoolDown, Pacing, Outage, Memory, Budget,
        QueueFull, CredentialRested, Deadline, Cancelled, Interrupted, Shutdown, PolicyFailed
    }
    EventKind { Retry, Wait, Fallback, Outcome }
    DelaySource { Backoff, Body, RetryAfterMs, RetryAfter, Message, LimitReset, EdgeBan }
    Ground { Unprocessed, Repeatable, Deduplicated, OnUnknown }
    Step { Collect(how), Read(most), Wait(until), Send(attempt), Inspect(how), Done(end) }
    Fact { Hold(reason), Allowance(allowance), Pace(rate) }
    Failure { Dns, Connect, Handshake, Unsent, Certificate, InvalidRequest, Reset, Timeout, InvalidResponse }
    Flow { Open, Ended, Broken, Cut }
}
