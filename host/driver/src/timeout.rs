//! Waiting for something, but only so long.

use std::pin::pin;

use futures_util::future::{Either, select};
use reprise_policy::Millis;

use crate::Host;

/// A timer that fires later than this shows that the process was not running.
pub const LATE: Millis = 10.0;
/// The least and the most time in which to catch up with what came during a pause.
pub const CATCH_UP: (Millis, Millis) = (100.0, 1000.0);
/// A process that is always behind must still time out.
const MOST_PAUSES: usize = 5;

/// What `future` comes to, unless the clock reaches `time` first.
pub async fn until<T>(
    host: &impl Host,
    time: Millis,
    future: impl Future<Output = T>,
) -> Option<T> {
    if time == Millis::INFINITY {
        return Some(future.await);
    }
    // The timer is made only if the future has to wait.
    match select(pin!(future), pin!(async { host.sleep_until(time).await })).await {
        Either::Left((output, _)) => Some(output),
        Either::Right(_) => None,
    }
}

/// As [`until`], for something that a server or the caller sends. After a pause, timers fire
/// before sockets are read, so what came in time is given the chance to be seen.
pub async fn arrival_by<T>(
    host: &impl Host,
    mut time: Millis,
    future: impl Future<Output = T>,
) -> Option<T> {
    let mut future = pin!(future);
    for _ in 0..MOST_PAUSES {
        if let Some(output) = until(host, time, &mut future).await {
            return Some(output);
        }
        let now = host.now();
        if now - time < LATE {
            break;
        }
        time = now + (now - time).clamp(CATCH_UP.0, CATCH_UP.1);
    }
    None
}
