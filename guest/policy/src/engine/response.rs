//! A response, from its head to the end of its body.
//!
//! A status of 200 is a promise and not a result. The body may hold an error, break off,
//! or never come, so it is held until it has been judged, or watched as the caller reads it.

use super::end::Kept;
use crate::profile::{Kind, Operation, Response, Stream, Treatment, Verdict};
use crate::traffic::Reading;
use crate::wire::{Headers, Nesting, mentions, starts_with};
use crate::{Flow, Inspection, Millis, Reason, Reply, SECOND, hint};

/// How much of an error's body is read, and for how long.
const ERROR_BYTES: usize = 64 << 10;
const ERROR_TIME: Millis = 2.0 * SECOND;
/// How much is held back from the caller, of a whole reply and of a stream before its content.
const HELD_REPLY: usize = 32 << 20;
const HELD_PREAMBLE: usize = 4 << 20;
/// How much of a whole reply is searched for an error, and how much is kept for other calls.
const JUDGED_BYTES: usize = 256 << 10;
const KEPT_BYTES: usize = 1 << 20;
/// A body earns a second more for each of these, in either direction.
pub const BYTES_PER_SECOND: usize = 32 << 10;

const KEPT_HEADERS: [&str; 3] = ["content-type", "location", "etag"];

/// How far a body has got.
pub enum Progress<T> {
    More(Inspection),
    Done(T),
}

/// What a body can be padded with: an event stream with comments, and JSON with white space.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Filler {
    Comment,
    Space,
}

pub struct Incoming {
    pub status: u16,
    headers: String,
    limits: Vec<Reading>,
    pub treatment: Treatment,
    /// When its head came, and when it must have been judged.
    head_at: Millis,
    due: Millis,
    /// The start of the body, and whether all of it is wanted for other calls.
    text: String,
    is_kept: bool,
    size: usize,
    flow: Flow,
    nesting: Nesting,
    stream: Stream,
    has_content: bool,
    /// How long the host has waited on the server since the last content.
    idle: Millis,
    /// When the host was last asked for a chunk, and whether it has answered and not said how long that took.
    asked_at: Millis,
    is_untimed: bool,
}

impl Incoming {
    /// `due` is when a body that is held must have been judged, unless it is an error's.
    pub fn new(
        head: &Response,
        lines: &str,
        limits: Vec<Reading>,
        treatment: Treatment,
        is_kept: bool,
        due: Millis,
    ) -> Self {
        let is_unread = matches!(treatment, Treatment::Pass) && !is_kept;
        Self {
            status: head.status,
            headers: if is_unread { String::new() } else { lines.into() },
            limits,
            head_at: head.now,
            due: match treatment {
                Treatment::Error => head.now + ERROR_TIME,
                Treatment::Whole => due.max(head.now + ERROR_TIME),
                // A head that was read late, after a pause, may have its content right behind it.
                Treatment::Stream if due <= head.now => head.now + ERROR_TIME,
                Treatment::Stream | Treatment::Pass => due,
            },
            treatment,
            text: String::new(),
            is_kept,
            size: 0,
            flow: Flow::Open,
            nesting: Nesting::default(),
            stream: Stream::default(),
            has_content: false,
            idle: 0.0,
            asked_at: head.now,
            is_untimed: false,
        }
    }

    pub fn is_over(&self) -> bool {
        self.flow == Flow::Ended
    }

    pub fn is_stream(&self) -> bool {
        matches!(self.treatment, Treatment::Stream)
    }

    /// When its head came, and what can be put before its body without changing it, if the
    /// caller would by now have had signs of life that are being held back.
    pub fn filler(&self) -> Option<(Millis, Filler)> {
        let is_padded =
            self.size > 0 && self.nesting.is_blank() && matches!(self.treatment, Treatment::Whole);
        (self.is_stream() || is_padded).then_some(())?;
        let headers = Headers::parse(&self.headers);
        let is_plain =
            headers.get("content-encoding").is_none_or(|it| it.eq_ignore_ascii_case("identity"));
        let has_events = headers.says("content-type", "text/event-stream");
        is_plain.then_some((self.head_at, if has_events { Filler::Comment } else { Filler::Space }))
    }

    /// What more to read of a plain success that other calls want, before its caller gets it.
    pub fn gather(&self, now: Millis) -> Option<Inspection> {
        let (until, room) = (self.head_at + ERROR_TIME, KEPT_BYTES.saturating_sub(self.size));
        let is_wanted =
            self.is_kept && matches!(self.treatment, Treatment::Pass) && self.flow == Flow::Open;
        (is_wanted && now < until && room > 0 && is_short_text(&Headers::parse(&self.headers)))
            .then_some(Inspection { max_bytes: room as u32, until })
    }

    /// Takes the next stretch of the body. `waited` is how long that took to come, if the host knows.
    pub fn push(&mut self, text: &str, flow: Flow, waited: Option<Millis>) {
        if self.flow != Flow::Open {
            return;
        }
        self.size = self.size.saturating_add(text.len());
        let most = match self.treatment {
            _ if self.is_kept => KEPT_BYTES,
            Treatment::Error => ERROR_BYTES,
            Treatment::Whole => JUDGED_BYTES,
            Treatment::Stream | Treatment::Pass => 0,
        };
        let room = text.floor_char_boundary(most.saturating_sub(self.text.len()));
        self.text.push_str(text.get(..room).unwrap_or_default());
        self.flow = flow;
        self.idle += waited.unwrap_or(0.0).max(0.0);
        self.is_untimed = waited.is_none();
        match self.treatment {
            Treatment::Whole => self.nesting.push(text),
            Treatment::Stream => {
                if self.stream.push(text) | (flow == Flow::Ended && self.stream.end()) {
                    (self.has_content, self.idle, self.is_untimed) = (true, 0.0, false);
                }
            }
            Treatment::Error | Treatment::Pass => {}
        }
    }

    /// The verdict on a body that is held back, once there is one. `deadline` is the call's.
    pub fn judge(&self, operation: &Operation, deadline: Millis, now: Millis) -> Progress<Verdict> {
        let (most, earned) = match self.treatment {
            Treatment::Error => (ERROR_BYTES, 0),
            Treatment::Stream => (HELD_PREAMBLE, 0),
            Treatment::Whole | Treatment::Pass => (HELD_REPLY, self.size / BYTES_PER_SECOND),
        };
        let until = (self.due + earned as f64 * SECOND).min(deadline);
        let is_decided = self.has_content || self.stream.error().is_some();
        if self.flow == Flow::Open && self.size < most && now < until && !is_decided {
            return Progress::More(Inspection { max_bytes: (most - self.size) as u32, until });
        }
        let is_late = now >= until && matches!(self.flow, Flow::Open | Flow::Cut);
        let failed = |reason, rule| Progress::Done(Verdict::new(Kind::Doubtful, reason, rule));
        let is_unfinished =
            self.nesting.is_open() || (self.nesting.is_blank() && operation.is_inference);
        let headers = &Headers::parse(&self.headers);
        let flow = if self.size > self.text.len() || is_late { Flow::Cut } else { self.flow };
        let response = Response { status: self.status, headers, body: &self.text, flow, now };
        Progress::Done(match (&self.treatment, self.stream.error(), self.flow) {
            (Treatment::Error, ..) => operation.judge(&response, &self.limits),
            _ if self.has_content => {
                Verdict::new(Kind::Success, Reason::Succeeded, "stream.content")
            }
            (_, Some(body), _) => {
                operation.judge_stream_error(&Response { body, flow: Flow::Ended, ..response })
            }
            (_, _, Flow::Broken) => return failed(Reason::Reset, "body.broken"),
            (Treatment::Stream, ..) if is_late => {
                return failed(Reason::Stalled, "stream.no-content");
            }
            (Treatment::Stream, _, Flow::Ended) => {
                return failed(Reason::Truncated, "stream.empty");
            }
            (Treatment::Stream, ..) => {
                Verdict::new(Kind::Success, Reason::Succeeded, "stream.unread")
            }
            _ if is_late => return failed(Reason::Timeout, "body.late"),
            (_, _, Flow::Ended) if is_unfinished => {
                return failed(Reason::Reset, "body.unfinished");
            }
            _ => operation.judge(&response, &self.limits),
        })
    }

    /// Whether a verdict of failure rests on a body that does not show it to the caller.
    pub fn would_mislead(&self, verdict: &Verdict) -> bool {
        let is_cut_short = [Reason::Reset, Reason::Timeout, Reason::Stalled, Reason::Truncated];
        self.status < 400 && self.stream.error().is_none() && is_cut_short.contains(&verdict.reason)
    }

    /// How a body that the caller is reading has ended, once it has: well, or for this reason and rule.
    pub fn watch(
        &mut self,
        idle_timeout: Millis,
        now: Millis,
    ) -> Progress<Option<(Reason, &'static str)>> {
        if std::mem::take(&mut self.is_untimed) {
            self.idle += now - self.asked_at;
        }
        let is_read = self.is_known_stream();
        let is_stalled = is_read && self.idle >= idle_timeout;
        Progress::Done(match self.flow {
            _ if self.stream.error().is_some() => Some((Reason::StreamError, "stream.error")),
            Flow::Open if !is_stalled => {
                let is_shown = is_read || (self.is_kept && self.size == self.text.len());
                self.asked_at = now;
                return Progress::More(Inspection {
                    max_bytes: if is_shown { u32::MAX } else { 0 },
                    until: if is_read { now + idle_timeout - self.idle } else { f64::INFINITY },
                });
            }
            _ if self.stream.is_finished() => None,
            Flow::Open | Flow::Cut if is_stalled => Some((Reason::Stalled, "stream.idle")),
            Flow::Broken => Some((Reason::Truncated, "body.broken")),
            Flow::Ended if is_read => Some((Reason::Truncated, "stream.unfinished")),
            Flow::Ended | Flow::Cut | Flow::Open => None,
        })
    }

    /// Whether a caller that drops it now goes without its end.
    pub fn is_unfinished_stream(&self) -> bool {
        self.is_known_stream() && !self.stream.is_finished()
    }

    /// The response, with its body if all of that was seen and is text.
    pub fn kept(&self) -> Kept {
        let headers = Headers::parse(&self.headers);
        let is_whole = (self.is_over() || self.stream.is_finished())
            && self.size == self.text.len()
            && (is_text(&headers) || !self.text.contains('\u{fffd}'));
        Kept {
            status: self.status,
            headers: (KEPT_HEADERS.iter())
                .filter_map(|&name| Some((name.into(), headers.get(name)?.into())))
                .collect(),
            body: if is_whole { self.text.clone() } else { String::new() },
        }
    }

    /// An error that came inside a success, as a response with the status that it usually has.
    pub fn restated(&self, reason: Reason) -> Kept {
        let body = self.stream.error().unwrap_or(&self.text).into();
        Reply { status: status_of(reason), body }.into()
    }

    fn is_known_stream(&self) -> bool {
        self.is_stream() && self.stream.is_known()
    }
}

/// The status that an error which came inside a success would have had by itself.
fn status_of(reason: Reason) -> u16 {
    match reason {
        Reason::Unauthorized => 401,
        Reason::Throttled | Reason::QuotaSpent => 429,
        Reason::TooLarge => 413,
        Reason::Refused => 400,
        Reason::Unavailable => 503,
        _ => 502,
    }
}

/// Whether a body is one that can be waited for and kept: JSON, or other text of a known size.
pub fn is_short_text(headers: &Headers) -> bool {
    let kind = headers.get("content-type").unwrap_or_default();
    match headers.get("content-length").and_then(hint::number) {
        Some(length) => length <= KEPT_BYTES as f64 && (is_text(headers) || kind.is_empty()),
        None => starts_with(kind, "application/json") && !starts_with(kind, "application/jsonl"),
    }
}

fn is_text(headers: &Headers) -> bool {
    let kind = headers.get("content-type").unwrap_or_default();
    ["text/", "xml", "json", "urlencoded"].iter().any(|word| mentions(kind, word))
}
