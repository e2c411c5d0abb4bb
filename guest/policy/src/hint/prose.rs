//! Waits in words. One that cannot be read whole is not read in part, which would be too early.

use super::{LONG_AGO, YEAR, http_date, instant, number};
use crate::wire::{find_ignoring_case, split_while, starts_with};
use crate::{DAY, MINUTE, Millis, SECOND};

/// The words that announce a wait, and those that may stand between them and the time.
const LEADS: [&str; 5] = ["again", "retry", "reset", "wait", "available"];
const LINKS: [&str; 4] = ["in", "after", "at", "on"];
const FILLERS: [&str; 8] =
    ["for", "about", "approximately", "around", "least", "another", "roughly", "the"];

const UNITS: [(&str, Millis); 11] = [
    ("ns", 1e-6),
    ("us µs", 1e-3),
    ("ms msec msecs millis millisecond milliseconds", 1.0),
    ("s sec secs second seconds", SECOND),
    ("m min mins minute minutes", MINUTE),
    ("h hr hrs hour hours", 60.0 * MINUTE),
    ("d day days", DAY),
    ("w wk wks week weeks", 7.0 * DAY),
    ("fortnight fortnights", 14.0 * DAY),
    ("month months", 31.0 * DAY),
    ("y yr yrs year years", YEAR),
];
const COUNTS: [&str; 10] =
    ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];

/// The longest wait that `message` asks for, or zero. `now` is the server's time.
pub fn wait(message: &str, now: Millis) -> Millis {
    let mut longest = 0.0;
    for lead in LEADS {
        let mut rest = message;
        while let Some(at) = find_ignoring_case(rest, lead) {
            rest = rest.get(at + lead.len()..).unwrap_or_default();
            // No time takes longer than this to say, and a bound keeps a long message linear.
            let phrase = rest.get(..rest.floor_char_boundary(200)).unwrap_or_default();
            longest = after_lead(phrase, lead, now).unwrap_or(0.0).max(longest);
        }
    }
    longest
}

fn after_lead(text: &str, lead: &str, now: Millis) -> Option<Millis> {
    let mut rest = text.strip_prefix('s').unwrap_or(text);
    let mut link = "";
    loop {
        rest = rest.trim_start_matches([' ', ':', '-', '_', '=', '~']);
        let (word, after) = split_while(rest, |c| c.is_ascii_alphabetic());
        match LINKS.iter().find(|link| link.eq_ignore_ascii_case(word)) {
            Some(known) => link = known,
            None if FILLERS.iter().any(|filler| filler.eq_ignore_ascii_case(word)) => {}
            None => break,
        }
        rest = after;
    }
    // Taking a dash for a gap must not turn a negative number round.
    if (link.is_empty() && lead != "wait") || text.strip_suffix(rest)?.ends_with(" -") {
        return None;
    }
    if let Some(instant) = date(rest) {
        return Some(instant - now);
    }
    if let Some((wait, _)) = duration(rest) {
        return Some(wait);
    }
    // A bare number is seconds only if nothing follows that might be its unit.
    let (seconds, after) =
        amount(rest).filter(|_| rest.starts_with(|c: char| c.is_ascii_digit()))?;
    let goes_on =
        after.trim_start_matches([' ', ':', '-', '/', '–', '+']).starts_with(char::is_alphanumeric)
            || after
                .strip_prefix(',')
                .is_some_and(|after| after.starts_with(|c: char| c.is_ascii_digit()));
    let wait = seconds * SECOND;
    match link {
        _ if goes_on => None,
        "after" | "at" if wait > LONG_AGO && (wait - now).abs() < YEAR => Some(wait - now),
        "after" | "in" => Some(wait),
        // Telegram's `FLOOD_WAIT_17`.
        "" if text.starts_with('_') => Some(wait),
        _ => None,
    }
}

/// The instant at the start of `text`. One with no time zone could be any of 24.
fn date(text: &str) -> Option<Millis> {
    if let Some(instant) = text.get(..29).and_then(http_date) {
        return Some(instant);
    }
    let (day, rest) = text.split_at_checked(10)?;
    let rest = rest.strip_prefix(" at ").or_else(|| rest.strip_prefix(['T', ' ']))?;
    let (time, rest) = split_while(rest, |c| c.is_ascii_digit() || c == ':' || c == '.');
    let seconds = if time.len() == 5 { ":00" } else { "" };
    let rest = rest.trim_ascii_start();
    let named = ["Z", "UTC", "GMT"].iter().find_map(|name| rest.strip_prefix(name));
    let (offset, _) =
        split_while(named.unwrap_or(rest), |c| c.is_ascii_digit() || matches!(c, '+' | '-' | ':'));
    let zone = match offset.split_at_checked(3) {
        None if named.is_some() && offset.is_empty() => "Z".into(),
        split => {
            split.map(|(hours, minutes)| [hours, ":", minutes.trim_start_matches(':')].concat())?
        }
    };
    instant(&[day, "T", time, seconds, &zone].concat())
}

/// The duration at the start of `text`, such as `6m0s` or `1 hour and 2 minutes`, and what follows.
pub fn duration(text: &str) -> Option<(Millis, &str)> {
    let (mut total, mut rest) = term(text)?;
    loop {
        let after_comma = rest.trim_start_matches(',').trim_ascii_start();
        let next = after_comma.strip_prefix("and ").unwrap_or(after_comma);
        let is_joined = next.len() < after_comma.len();
        let is_number = next.starts_with(|c: char| c.is_ascii_digit());
        match term(next).filter(|_| is_number || is_joined) {
            Some((wait, after)) => (total, rest) = (total + wait, after),
            // After a comma, a number may begin a new clause. Anywhere else it is part of this one.
            None if is_joined && amount(next).is_some() => return None,
            None if is_number && !rest.starts_with(',') => return None,
            None => return Some((total, rest)),
        }
    }
}

/// An amount and its unit. Of a range, it is the upper end.
fn term(text: &str) -> Option<(Millis, &str)> {
    let (mut count, mut rest) = amount(text)?;
    let upper =
        ["-", "–", "to ", "or "].iter().find_map(|link| rest.trim_ascii_start().strip_prefix(link));
    if let Some((upper, after)) = upper.and_then(|upper| amount(upper.trim_ascii_start())) {
        (count, rest) = (upper.max(count), after);
    }
    let rest = rest.trim_ascii_start();
    let (word, rest) = split_while(rest.strip_prefix("more ").unwrap_or(rest), char::is_alphabetic);
    let (_, unit) = UNITS
        .iter()
        .find(|(names, _)| names.split(' ').any(|name| name.eq_ignore_ascii_case(word)))?;
    Some((count * unit, rest.strip_prefix("(s)").unwrap_or(rest)))
}

/// The number at the start of `text`, such as `6.5`, `1,200`, `two` or `an`, and what follows.
pub fn amount(text: &str) -> Option<(f64, &str)> {
    let (word, after) = split_while(text, |c| c.is_ascii_alphabetic());
    if !word.is_empty() {
        let is_article = word.len() <= 2 && starts_with("an", word);
        let index = COUNTS.iter().position(|count| count.eq_ignore_ascii_case(word));
        return Some((index.or(is_article.then_some(0))? as f64 + 1.0, after));
    }
    let is_digit = |c: char| c.is_ascii_digit();
    let (mut digits, mut rest) = (String::new(), text);
    loop {
        let (run, after) = split_while(rest, is_digit);
        digits.push_str(run);
        let (next, _) = split_while(after.get(1..).unwrap_or_default(), is_digit);
        match after.as_bytes().first() {
            Some(b',') if next.len() == 3 && !digits.contains('.') && !digits.starts_with('0') => {}
            Some(b'.') if !next.is_empty() => digits.push('.'),
            _ => return Some((number(&digits)?, after)),
        }
        rest = after.get(1..)?;
    }
}
