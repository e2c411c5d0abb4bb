//! How long to wait before a retry.
//!
//! Clients that failed together come back together unless their delays are
//! spread. Clamping a jittered delay would pile half of them on the bound, so
//! the range is cut to the bounds first, and drawn from after.

use rand_core::Rng;

use crate::settings::Retry;
use crate::{Millis, SECOND};

/// Jitter on a hint is a share of at most this much of it. More would spread
/// nobody better, and only delay the line behind the call.
const LONGEST_JITTERED_HINT: Millis = 10.0 * SECOND;

/// The delay before retry number `retry`, counted from 1, when the server gave no hint.
pub fn unhinted(settings: &Retry, retry: u32, rng: &mut impl Rng) -> Millis {
    let floor = settings.min_delay;
    let ceiling = settings.max_delay.max(floor);
    let doublings = retry.saturating_sub(1).min(64);
    let base = (floor * f64::from(doublings).exp2()).min(ceiling);
    let low = (base * (1.0 - settings.jitter)).max(floor);
    let high = (base * (1.0 + settings.jitter)).min(ceiling);
    between(low, high, rng)
}

/// The delay when the server asked for `hint`. It is never shorter than that.
pub fn hinted(settings: &Retry, hint: Millis, rng: &mut impl Rng) -> Millis {
    let low = hint.max(settings.min_delay);
    between(low, low + settings.jitter * low.min(LONGEST_JITTERED_HINT), rng)
}

/// Whole milliseconds where the range has any, since timers count no finer.
fn between(low: Millis, high: Millis, rng: &mut impl Rng) -> Millis {
    let share = f64::from(rng.next_u32()) / f64::from(u32::MAX);
    (low + (high - low) * share).round().min(high).max(low)
}
