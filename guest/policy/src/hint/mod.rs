//! The ways in which a server says how long to wait.

use std::time::UNIX_EPOCH;

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::wire::Headers;
use crate::{DAY, DelaySource, MINUTE, Millis, SECOND};

mod prose;

/// The largest whole number that every host's numbers hold exactly.
const LONGEST: Millis = 9_007_199_254_740_991.0;
const YEAR: Millis = 366.0 * DAY;
/// No limit takes this long to reset, so such a time counts from the epoch.
const LONG_AGO: Millis = 10.0 * YEAR;
/// `Date` is cut to whole seconds, and a busy server reuses it for a while.
const DATE_LAG: Millis = 3.0 * SECOND;

/// A wait that the server asked for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hint {
    pub wait: Millis,
    pub source: DelaySource,
}

impl Hint {
    /// A wait that is zero or past is no hint, and a huge one saturates.
    pub fn new(wait: Millis, source: DelaySource) -> Option<Self> {
        // 1.1 × 1000 is a shade over 1100, which must not round up to 1101.
        let whole = (wait - 1e-6).ceil().max(1.0);
        (wait > 0.0).then(|| Self { wait: whole.min(LONGEST), source })
    }

    /// A number of `unit`s, a duration, a date or an epoch time. `now` is the server's time.
    #[inline(never)]
    pub fn read(text: &str, unit: TimeUnit, now: Millis, source: DelaySource) -> Option<Self> {
        let is_near = |instant: Millis| {
            (now - YEAR..now + 10.0 * YEAR).contains(&instant) && instant > LONG_AGO
        };
        let wait = |text: &str| match Time::read(text, unit, &is_near)? {
            Time::After(wait) => Some(wait),
            Time::At(instant) => Some(instant - now),
        };
        // Some clients join a repeated header with commas.
        let longest =
            || text.split(',').try_fold(0.0, |longest, item| Some(wait(item)?.max(longest)));
        // `1,200` could be two numbers or one, and one is the longer wait. `120,120` is a repeat.
        let is_repeat = text.split_once(',').is_some_and(|(first, second)| first == second);
        let grouped = prose::amount(text)
            .filter(|(_, rest)| rest.is_empty() && text.contains(',') && !is_repeat);
        let whole = wait(text).or_else(|| wait(&grouped?.0.to_string()));
        Self::new(whole.or_else(longest)?, source)
    }

    /// `retry-after-ms`, else `Retry-After`.
    #[inline(never)]
    pub fn from_headers(headers: &Headers, now: Millis) -> Option<Self> {
        let read = |name, unit, source| {
            let hints = headers.all(name).filter_map(|value| Self::read(value, unit, now, source));
            hints.max_by(|a, b| a.wait.total_cmp(&b.wait))
        };
        read("retry-after-ms", TimeUnit::Milliseconds, DelaySource::RetryAfterMs)
            .or_else(|| read("retry-after", TimeUnit::Seconds, DelaySource::RetryAfter))
    }

    /// A wait in prose, such as `try again in 6.5s` or `retry after 3`.
    pub fn from_message(message: &str, now: Millis) -> Option<Self> {
        Self::new(prose::wait(message, now), DelaySource::Message)
    }

    /// What `read` finds at the server's time. An instant seems later than it is by as much as
    /// `Date` lags, so it yields to a duration that is shorter by less than that.
    pub fn by_server_clock(
        headers: &Headers,
        now: Millis,
        read: impl Fn(Millis) -> Option<Self>,
    ) -> Option<Self> {
        let Some(date) = headers.get("date").and_then(http_date) else { return read(now) };
        let hint = read(date)?;
        let is_duration = |later: &Self| later.wait > hint.wait - DATE_LAG + 1.0;
        read(date + DATE_LAG).filter(is_duration).or(Some(hint))
    }

    /// The one to keep of several that a response states. Of equals, it is the first.
    pub fn longest(hints: &[Self]) -> Option<Self> {
        let longest = |keeps: &dyn Fn(&Self) -> bool| {
            hints
                .iter()
                .rev()
                .copied()
                .filter(|hint| keeps(hint))
                .max_by(|a, b| a.wait.total_cmp(&b.wait))
        };
        let most = longest(&|_| true)?.wait;
        // Whole seconds have been rounded up, if a finer figure lies just below them.
        let is_fine =
            |hint: &Self| hint.source == DelaySource::RetryAfterMs || hint.wait % SECOND != 0.0;
        longest(&|hint| is_fine(hint) && hint.wait > most - SECOND).or_else(|| longest(&|_| true))
    }
}

/// What a bare number counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    Milliseconds,
    Seconds,
    Minutes,
}

/// A time as a server states it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Time {
    After(Millis),
    At(Millis),
}

impl Time {
    /// When a limit resets.
    pub fn of_reset(text: &str, unit: TimeUnit) -> Option<Self> {
        Self::read(text, unit, &|instant| (LONG_AGO..LONG_AGO * SECOND).contains(&instant))
    }

    #[inline(never)]
    fn read(text: &str, unit: TimeUnit, is_epoch: &dyn Fn(Millis) -> bool) -> Option<Self> {
        let text = text.trim_ascii().trim_matches('"');
        let Some(amount) = number(text) else {
            // ISO 8601 writes a duration as `PT1M30S`.
            let duration = prose::duration(text.strip_prefix("PT").unwrap_or(text));
            let whole =
                duration.filter(|(_, rest)| rest.is_empty()).map(|(wait, _)| Self::After(wait));
            return whole.or_else(|| http_date(text).or_else(|| instant(text)).map(Self::At));
        };
        Some(match unit {
            _ if is_epoch(amount) => Self::At(amount),
            TimeUnit::Seconds if is_epoch(amount * SECOND) => Self::At(amount * SECOND),
            TimeUnit::Seconds => Self::After(amount * SECOND),
            TimeUnit::Milliseconds => Self::After(amount),
            TimeUnit::Minutes => Self::After(amount * MINUTE),
        })
    }
}

/// A finite or overflowing decimal that is not negative. `inf` and `NaN` are junk.
#[inline(never)]
pub fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    let numeric = text.starts_with(|c: char| c.is_ascii_digit() || c == '.');
    numeric.then(|| text.parse().ok())?.map(|number: f64| number.min(LONGEST))
}

/// The server's own clock, against which its dates are measured: ours may be off.
#[inline(never)]
pub fn server_time(headers: &Headers, now: Millis) -> Millis {
    headers.get("date").and_then(http_date).unwrap_or(now)
}

#[inline(never)]
fn http_date(text: &str) -> Option<Millis> {
    let since_epoch = httpdate::parse_http_date(text).ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(since_epoch.as_secs_f64() * SECOND)
}

/// An RFC 3339 instant.
fn instant(text: &str) -> Option<Millis> {
    let time = OffsetDateTime::parse(text, &Rfc3339).ok()?;
    Some(time.unix_timestamp() as f64 * SECOND + f64::from(time.millisecond()))
}

#[cfg(test)]
mod tests;
