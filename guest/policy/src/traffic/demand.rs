//! What a request competes for, and what its profile knows of the limits.

use crate::Millis;
use crate::key::Key;

/// What a request draws on, from the widest scope to the narrowest.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    /// The server.
    pub origin: Key,
    /// One credential at that server.
    pub credential: Key,
    /// The calls that share one limit across the credential. It is often the credential itself.
    pub group: Key,
    /// One chat's class of call, one bucket, one model or one path.
    pub resource: Key,
    /// Narrower still, such as one message. It is only ever held, never paced.
    pub item: Option<Key>,
    /// Set where replies may show that this resource is the same as another.
    pub bucket: Option<Bucket>,
    /// The user's ceilings are for each credential and, where there is one, model.
    pub model: Option<Key>,
    pub cost: Cost,
    pub rules: Rules,
}

impl Demand {
    /// One request, to a resource that stands for all of the credential's calls.
    pub fn new(origin: Key, credential: Key, rules: Rules) -> Self {
        let credential = origin.join(credential);
        Self {
            origin,
            credential,
            group: credential,
            // Any other value than the credential's own will do.
            resource: Key(!credential.0),
            item: None,
            bucket: None,
            model: None,
            cost: Cost { requests: 1.0, input: 0.0, output: 0.0 },
            rules,
        }
    }
}

/// A resource that is a route, and the thing that the route is called on.
#[derive(Clone, Copy, Debug)]
pub struct Bucket {
    pub route: Key,
    pub major: Key,
}

impl Bucket {
    pub fn resource(self) -> Key {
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

/// Which calls a hint or a limit header binds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    Item,
    #[default]
    Resource,
    Group,
    Credential,
    Origin,
}

/// What a profile knows of the limits. The default is that nothing is known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    pub urgency: Urgency,
    /// A published rate, which is kept once the resource has been throttled.
    pub resource_rate: Option<Rate>,
    pub group_rate: Option<GroupRate>,
    /// Whether resources are known to have limits and health of their own.
    pub separate: bool,
    /// Whether a resource takes one call at a time until its first reply.
    pub opens_singly: bool,
    pub rest: Option<Rest>,
    pub ban: Option<Ban>,
}

/// What a call is too urgent to wait for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Urgency {
    #[default]
    Normal,
    /// It waits for its resource's hold, and nothing else.
    OwnHints,
    /// It waits for nothing.
    Immediate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub interval: Millis,
    pub burst: f64,
}

/// A published limit on a group's calls in any one second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupRate {
    pub per_second: u32,
    /// If not, it binds only once the group has been throttled.
    pub always: bool,
}

/// A credential that is refused `after` times in a row gets one real try in `every`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rest {
    pub after: u32,
    pub every: Millis,
}

/// Nothing is sent while there have been `most` offences within `span`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ban {
    pub most: u32,
    pub span: Millis,
}
