//! The ways in which a server says how long to wait.

use std::time::UNIX_EPOCH;

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::wire::{Headers, find_ignoring_case, split_while};
use crate::{DAY, DelaySource, MINUTE, Millis, SECOND};

/// The largest whole number that every host's numbers hold exactly.
const LONGEST: Millis = 9_007_199_254_740_991.0;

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

    /// `retry-after-ms`, else `Retry-After`.
    pub fn from_headers(headers: &Headers, now: Millis) -> Option<Self> {
        let longest = |name, source, parse: &dyn Fn(&str) -> Option<Millis>| {
            Self::new(headers.all(name).filter_map(parse).fold(0.0, f64::max), source)
        };
        longest("retry-after-ms", DelaySource::RetryAfterMs, &largest_number).or_else(|| {
            longest("retry-after", DelaySource::RetryAfter, &|value| {
                let seconds = largest_number(value).map(|seconds| seconds * SECOND);
                seconds.or_else(|| Some(http_date(value)? - server_time(headers, now)))
            })
        })
    }

    /// A wait in prose, such as `try again in 6.5s` or `retry after 3`.
    pub fn from_message(message: &str) -> Option<Self> {
        ["try again in ", "retry in ", "retry after "].into_iter().find_map(|lead| {
            let rest = message.get(find_ignoring_case(message, lead)? + lead.len()..)?;
            Self::new(duration(rest)?, DelaySource::Message)
        })
    }
}

/// A finite or overflowing decimal that is not negative. `inf` and `NaN` are junk.
pub fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    let numeric = text.starts_with(|c: char| c.is_ascii_digit() || c == '.');
    text.parse().ok().filter(|_| numeric).map(|number: f64| number.min(LONGEST))
}

/// Some clients join a repeated header with commas.
fn largest_number(list: &str) -> Option<f64> {
    list.split(',').try_fold(0.0, |largest, item| Some(number(item)?.max(largest)))
}

/// The duration at the start of `text`: `120ms`, `6m0s`, `2 minutes`, or bare seconds.
pub fn duration(text: &str) -> Option<Millis> {
    let mut rest = text.trim_start();
    let mut total = None;
    loop {
        let (digits, tail) = split_while(rest, |c| c.is_ascii_digit() || c == '.');
        let Some(amount) = number(digits.trim_end_matches('.')) else {
            return total;
        };
        let (word, tail) = split_while(tail.trim_start(), char::is_alphabetic);
        let unit = match word.to_ascii_lowercase().as_str() {
            "ns" => 1e-6,
            "us" | "µs" => 1e-3,
            "ms" | "millisecond" | "milliseconds" => 1.0,
            "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
            "m" | "min" | "mins" | "minute" | "minutes" => MINUTE,
            "h" | "hr" | "hrs" | "hour" | "hours" => 60.0 * MINUTE,
            "d" | "day" | "days" => DAY,
            _ => return total.or(Some(amount * SECOND)),
        };
        total = Some(total.unwrap_or(0.0) + amount * unit);
        rest = tail.trim_start_matches([',', ' ']).trim_start_matches("and ");
    }
}

/// The server's own clock, against which its dates are measured: ours may be off.
pub fn server_time(headers: &Headers, now: Millis) -> Millis {
    headers.get("date").and_then(http_date).unwrap_or(now)
}

fn http_date(text: &str) -> Option<Millis> {
    let since_epoch = httpdate::parse_http_date(text).ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(since_epoch.as_secs_f64() * SECOND)
}

/// An RFC 3339 instant.
pub fn instant(text: &str) -> Option<Millis> {
    let time = OffsetDateTime::parse(text, &Rfc3339).ok()?;
    Some(time.unix_timestamp() as f64 * SECOND + f64::from(time.millisecond()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_give_the_wait_that_the_server_meant() {
        const NOW: Millis = 784_111_717_000.0; // A minute before the dates below.
        let cases = [
            ("retry-after: 2", Some(2_000.0)),
            ("Retry-After: 1.1", Some(1_100.0)),
            ("retry-after: 0.0001", Some(1.0)),
            ("retry-after: 2, 5", Some(5_000.0)),
            ("retry-after: 5\nretry-after: 2", Some(5_000.0)),
            ("retry-after-ms: 20.5\nretry-after: 9", Some(21.0)),
            ("retry-after-ms: soon\nretry-after: 9", Some(9_000.0)),
            ("retry-after: Sun, 06 Nov 1994 08:49:37 GMT", Some(60_000.0)),
            ("retry-after: Sunday, 06-Nov-94 08:49:37 GMT", Some(60_000.0)),
            ("retry-after: Sun Nov  6 08:49:37 1994", Some(60_000.0)),
            ("retry-after: Sun, 06 Nov 1994 08:00:00 GMT", None),
            ("retry-after: 1e999", Some(LONGEST)),
            ("retry-after: 0", None),
            ("retry-after: -3", None),
            ("retry-after: NaN", None),
            ("retry-after: inf", None),
            ("retry-after:", None),
        ];
        for (headers, wait) in cases {
            let hint = Hint::from_headers(&Headers::parse(headers), NOW);
            assert_eq!(hint.map(|hint| hint.wait), wait, "{headers}");
        }
    }

    #[test]
    fn prose_gives_the_wait_that_the_server_meant() {
        let cases = [
            ("Please try again in 120ms. Visit the docs", Some(120.0)),
            ("Please try again in 6.5s.", Some(6_500.0)),
            ("Please try again in 7m12s", Some(432_000.0)),
            ("Please retry in 45.5s", Some(45_500.0)),
            ("Try again in 2 minutes", Some(120_000.0)),
            ("Try again in 1 hr, 2 minutes and 30 seconds", Some(3_750_000.0)),
            ("Try again in 2s, 5 of 5 used", Some(2_000.0)),
            ("Too Many Requests: retry after 7", Some(7_000.0)),
            ("Please retry after 7. Thanks", Some(7_000.0)),
            ("Please try again in a while", None),
        ];
        for (message, wait) in cases {
            assert_eq!(Hint::from_message(message).map(|hint| hint.wait), wait, "{message}");
        }
    }
}
