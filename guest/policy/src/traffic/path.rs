//! What a call competes with, and the rules under which it does.

use crate::Millis;
use crate::key::Key;

/// The scopes that a call passes through, from the widest to the narrowest.
#[derive(Clone, Copy, Debug)]
pub struct Path {
    /// The server.
    pub origin: Key,
    /// One credential at that server.
    pub account: Key,
    /// The calls that share a limit across the account.
    pub pool: Key,
    /// One chat's class of call, one bucket, one model or one path.
    pub lane: Key,
    /// The calls that must go one at a time, in order.
    pub line: Option<Key>,
    /// Set where replies may show that this lane is the same as another.
    pub bucket: Option<Bucket>,
    pub regime: &'static Regime,
    pub cost: Cost,
}

impl Path {
    pub fn new(origin: Key, credential: Key, regime: &'static Regime) -> Self {
        let account = origin.join(credential);
        let cost = Cost { requests: 1.0, input: 0.0, output: 0.0 };
        // Any other value than the account's own will do for a lane that nobody renames.
        Self {
            origin,
            account,
            pool: account,
            lane: Key(!account.0),
            line: None,
            bucket: None,
            regime,
            cost,
        }
    }
}

/// A Discord lane: a route, and the channel, guild or webhook that it is called on.
#[derive(Clone, Copy, Debug)]
pub struct Bucket {
    pub route: Key,
    pub major: Key,
}

impl Bucket {
    pub fn lane(self) -> Key {
        self.route.join(self.major)
    }
}

/// What requests take from a limit. Tokens are estimates.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub requests: f64,
    pub input: f64,
    pub output: f64,
}

/// Which calls a hint holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Lane,
    Pool,
    Origin,
}

/// How one kind of call is paced.
#[derive(Debug)]
pub struct Regime {
    pub lane_ramp: Option<Slope>,
    /// The rate to keep once the lane is throttled. Without one, it is found from the refusals.
    pub published: Option<Published>,
    pub pool: Pool,
    /// Whether server errors count against the lane alone, and not the origin.
    pub lane_health: bool,
    /// Whether a credential that keeps being refused is rested.
    pub rests: bool,
    pub haste: Haste,
}

impl Regime {
    pub const PLAIN: Self = Self {
        lane_ramp: None,
        published: None,
        pool: Pool::Ramped,
        lane_health: false,
        rests: false,
        haste: Haste::None,
    };
}

/// How a cold burst opens.
#[derive(Clone, Copy, Debug)]
pub struct Slope {
    /// How many calls go at once.
    pub opening: f64,
    pub doubling: Millis,
    /// Whether the first reply tells all that there is to know.
    pub ends_at_reply: bool,
}

impl Slope {
    /// 300 calls are out in 0.4 s, yet only a few more are on their way when a first 429 returns.
    pub const COLD: Self = Self { opening: 10.0, doubling: 100.0, ends_at_reply: false };
}

/// A rate from the provider's documentation.
#[derive(Clone, Copy, Debug)]
pub struct Published {
    pub interval: Millis,
    pub burst: f64,
}

/// What limits an account as a whole. All but `Free` open through a ramp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pool {
    Free,
    Ramped,
    /// A rate found from refusals that come from more than one lane.
    Learnt,
    Always {
        per_second: usize,
    },
    OnceThrottled {
        per_second: usize,
    },
}

/// What a call is too urgent to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Haste {
    None,
    /// It waits for its lane's hold, and nothing else.
    OwnHints,
    /// It waits for nothing, and is worthless after three seconds.
    Interaction,
}
