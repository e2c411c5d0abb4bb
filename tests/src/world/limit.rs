//! The limits that the fakes enforce.

use serde::Deserialize;

/// How much a server lets through.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Limit {
    /// A token bucket that starts full.
    Bucket {
        /// How fast it refills.
        per_second: f64,
        /// How much it holds.
        burst: f64,
    },
    /// A window that opens at its first request.
    Window {
        /// How many it lets through.
        count: f64,
        /// How long it lasts.
        ms: f64,
    },
}

impl Limit {
    /// The earliest start for the last of `n` requests that each cost `cost`, and follow one another by `spacing`.
    pub fn earliest(self, n: usize, cost: f64, spacing: f64) -> f64 {
        let before = (n - 1) as f64;
        let limited = match self {
            Self::Bucket { per_second, burst } => (n as f64 * cost - burst) / per_second * 1e3,
            Self::Window { count, ms } => (before / count).floor() * ms + before % count * spacing,
        };
        limited.max(before * spacing)
    }
}

/// One use of a limit.
pub struct Meter {
    pub limit: Limit,
    pub left: f64,
    /// When a bucket was last refilled, or a window opened.
    since: f64,
    now: f64,
}

impl Meter {
    pub fn new(limit: Limit, now: f64) -> Self {
        let (Limit::Bucket { burst: left, .. } | Limit::Window { count: left, .. }) = limit;
        Self { limit, left, since: now, now }
    }

    pub fn advance(&mut self, now: f64) -> &mut Self {
        match self.limit {
            Limit::Bucket { per_second, burst } => {
                (self.left, self.since) =
                    ((self.left + (now - self.since) * per_second / 1e3).min(burst), now);
            }
            Limit::Window { count, ms } if now >= self.since + ms => {
                (self.left, self.since) = (count, now)
            }
            Limit::Window { .. } => {}
        }
        self.now = now;
        self
    }

    /// How long until `cost` would be let through, if it would not be now.
    pub fn wait(&self, cost: f64) -> Option<f64> {
        (self.left + 1e-9 < cost).then(|| match self.limit {
            Limit::Bucket { per_second, .. } => (cost - self.left) / per_second * 1e3,
            Limit::Window { .. } => self.time_to_full(),
        })
    }

    pub fn time_to_full(&self) -> f64 {
        match self.limit {
            Limit::Bucket { per_second, burst } => (burst - self.left) / per_second * 1e3,
            Limit::Window { ms, .. } => self.since + ms - self.now,
        }
    }

    /// The limit as a provider states it: a window's count, or a bucket's refill in a minute.
    pub fn stated(&self) -> f64 {
        match self.limit {
            Limit::Bucket { per_second, .. } => per_second * 60.0,
            Limit::Window { count, .. } => count,
        }
    }
}
