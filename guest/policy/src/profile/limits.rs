//! The limits that a response's headers describe.

use super::format::LimitHeaders;
use super::hooks;
use super::operation::{Operation, Response};
use crate::key::Key;
use crate::traffic::Reading;
use crate::{SECOND, hint};

impl Operation {
    /// For each thing that is counted, the first of the profile's `limits` that the response has.
    pub fn limits(&self, response: &Response) -> Vec<Reading> {
        let mut readings = Vec::<Reading>::new();
        for spec in self.profile.specs() {
            for headers in &spec.limits {
                if readings.iter().all(|reading| reading.unit != headers.counts)
                    && let Some(reading) = read(headers, response)
                {
                    readings.push(Reading {
                        unit: headers.counts,
                        reach: headers.reach,
                        ..reading
                    });
                }
            }
        }
        readings
    }
}

fn read(names: &LimitHeaders, response: &Response) -> Option<Reading> {
    let Response { headers, now, .. } = *response;
    let Some(remaining) = &names.remaining else { return hooks::read_ratelimit(headers) };
    let remaining = match headers.get(remaining) {
        Some(remaining) => hint::number(remaining)?,
        // Some servers give only the reset, and only when they refuse.
        None if response.status == 429 && !names.is_steady => 0.0,
        None => return None,
    };
    let limit = names.limit.as_ref().and_then(|name| hint::number(headers.get(name)?));
    let reset =
        names.reset.iter().find_map(|name| hint::Time::of_reset(headers.get(name)?, names.unit));
    let (reset, rounding) = match reset {
        None => (None, 0.0),
        Some(hint::Time::After(wait)) => (Some(wait), 0.0),
        Some(hint::Time::At(instant)) => {
            // `Date` drops the fraction of a second, and so may the reset. Where our clock agrees
            // with `Date`, ours is the finer, and a steady refill has no edge that it could miss.
            let date = hint::server_time(headers, now);
            match names.is_steady {
                true if (date..date + 2.0 * SECOND).contains(&now) => (Some(instant - now), SECOND),
                true => (Some(instant - date), 2.0 * SECOND),
                false => (Some(instant - date), 0.0),
            }
        }
    };
    let reading = if names.is_steady {
        Reading::per_minute(names.counts, limit, remaining, reset)?
    } else {
        Reading::window(limit, remaining, reset?)
    };
    let bucket =
        names.bucket.as_ref().and_then(|name| Some(Key::default().child(headers.get(name)?)));
    Some(Reading { rounding, bucket, ..reading })
}
