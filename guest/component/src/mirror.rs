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

impl<A: Mirror<C>, B: Mirror<D>, C, D> Mirror<(C, D)> for (A, B) {
    fn mirror(self) -> (C, D) {
        (self.0.mirror(), self.1.mirror())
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

plain!(u16, u32, f64, String);

records! {
    Document { text, real_path, real_folder }
    Sources {
        variables, config_path, config_text, provider, account, store, caller_token, options, files
    }
    Settings { opaque, store }
    Setting { provider, key, value, source }
    Overview { settings, unused, targets }
    FileRequest { path, max_bytes }
    Event {
        kind, provider, route, attempt, reason, status, delay_ms, delay_source, ground, outcome,
        call, tag, target, model, rule, waited_ms
    }
    Collection { max_bytes, until }
    Search { text, most }
    Span { start, end }
    Splice { start, end, text }
    Attempt { timeout_ms, url, drop_headers, set_headers, splices }
    Inspection { max_bytes, until }
    KeepAlive { text, every_ms }
    Swap { key, expected, value, ttl_ms }
    Reply { status, body }
    Conclusion { outcome, reason, attempts, wait_ms, headers, reply, last_words, swap }
    Entry { key, value, ttl_ms }
    Turn { step, wake, events, entries }
    Population { calls, waiting, scopes }
    Doubt { key, tag, provider, route, sent_at, if_done, if_free }
}

variants! {
    Value { Null, Number(number), Text(text), Other }
    Content { Found(document), Missing, TooLarge, Unreadable(why) }
    Unresolved { NeedFile(request), NeedVariable(name), Invalid(message) }
    Outcome { Ok, Rejected, Exhausted, Deferred, Unknown }
    Reason {
        Succeeded, AlreadyApplied, Superseded, Dns, Connect, Handshake, Unsent, Certificate,
        InvalidRequest, Reset, Timeout, InvalidResponse, Throttled, Unavailable, ServerError,
        NotAccepted, Conflict, StreamError, Truncated, Stalled, NotReady, Banned, Refused,
        Unauthorized, QuotaSpent, TooLarge, Unsupported, Redirected, PartlyDone, Markup,
        MarkupLinksDropped, ChatBlocked, ChatMigrated, InLine, CoolDown, Pacing, Outage, Memory,
        QueueFull, CredentialRested, Deadline, Cancelled, Interrupted, Shortage, StoreFailed,
        Shutdown, PolicyFailed
    }
    EventKind { Retry, Wait, Fallback, Hedge, Outcome }
    DelaySource { Backoff, Body, RetryAfterMs, RetryAfter, Message, LimitReset, EdgeBan }
    Ground { Unprocessed, Repeatable, Deduplicated, OnUnknown }
    Step {
        Collect(how), Search(what), Read(spans), Wait(until), Store(swap), Fork, Send(attempt),
        Inspect(how), KeepAlive(how), Deliver(headers), Done(end)
    }
    Failure {
        Dns, Connect, Handshake, Unsent, Certificate, InvalidRequest, Reset, Timeout,
        InvalidResponse, Shortage
    }
    Flow { Open, Ended, Broken, Cut }
    Swapped { Was(value), Failed(why) }
}
