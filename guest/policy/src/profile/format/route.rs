//! An entry of `routes`: which requests it is about, and what it says of them.

use super::pattern::Pattern;
use super::read::{self, Node, Object};
use super::template::Template;
use super::test::{Pointer, Test};
use crate::profile::Expiry;
use crate::traffic::{GroupRate, Rate, Rest, Urgency};

/// What a request must be like.
#[derive(Debug)]
pub struct Conditions {
    pub patterns: Vec<Pattern>,
    pub headers: Vec<(String, Test)>,
    pub fields: Vec<(Pointer, Test)>,
    pub uploads: Option<bool>,
    /// Whether it has nothing but patterns.
    pub is_plain: bool,
}

impl Conditions {
    pub fn read(object: &Object) -> Self {
        Self {
            patterns: object.need("match").list(&Pattern::read),
            headers: object.map("headers", Test::of_header),
            fields: object.map("fields", |pointer, node| {
                node.must_be("the pointer of a field, such as \"/query\"", !pointer.is_empty());
                Test::at_pointer(pointer, node)
            }),
            uploads: object.get("uploads", read::flag),
            is_plain: ["headers", "fields", "uploads"]
                .iter()
                .all(|key| object.given(key).is_none()),
        }
    }
}

/// A route's `effect`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Safety {
    None,
    Idempotent,
    Creates,
    /// None if the body has only what the profile's `inference` allows.
    Stateless,
}

/// How a request's route is shown.
#[derive(Debug)]
pub enum Name {
    Text(String),
    /// The verb and the path, with all but the profile's `words` hidden.
    Words,
    /// The path's last segment, in an API where that names the operation.
    Last,
}

/// The keys of a route whose values are templates.
#[derive(Clone, Copy)]
pub enum Slot {
    Credential,
    Model,
    Order,
    Scope,
    Item,
    Bucket,
    Group,
    Subject,
}

const SLOTS: [&str; 8] =
    ["credential", "model", "order", "scope", "item", "bucket", "group", "subject"];

/// `None` leaves a key to the routes that follow.
#[derive(Debug)]
pub struct Route {
    pub when: Conditions,
    pub name: Option<Name>,
    pub effect: Option<Safety>,
    /// By [`Slot`]. The first that can be filled is used, and `None` stands for no name at all.
    templates: Vec<Vec<Option<Template>>>,
    pub overwrites: Option<bool>,
    pub rate: Option<Option<Rate>>,
    pub group_rate: Option<Option<GroupRate>>,
    pub groups_by_caller: Option<bool>,
    pub separate: Option<bool>,
    pub rest: Option<Option<Rest>>,
    pub urgency: Option<Urgency>,
    pub expiry: Option<Option<Expiry>>,
    pub long_poll: Option<Option<Pointer>>,
    pub nonce: Option<Option<f64>>,
    pub inference: Option<bool>,
    pub counts_tokens: Option<bool>,
    pub streams: Option<bool>,
    pub names_state: Option<bool>,
}

impl Route {
    pub const KEYS: &[&str] = &[
        "match",
        "headers",
        "fields",
        "uploads",
        "name",
        "effect",
        "order",
        "overwrites",
        "scope",
        "item",
        "bucket",
        "group",
        "groupByCaller",
        "rate",
        "groupRate",
        "separate",
        "rest",
        "urgency",
        "expiry",
        "longPoll",
        "credential",
        "subject",
        "nonce",
        "inference",
        "model",
        "countsTokens",
        "streams",
        "namesState",
    ];
    const EFFECTS: &[(&str, Safety)] = &[
        ("none", Safety::None),
        ("idempotent", Safety::Idempotent),
        ("creates", Safety::Creates),
        ("stateless", Safety::Stateless),
    ];
    const URGENCIES: &[(&str, Urgency)] = &[
        ("normal", Urgency::Normal),
        ("own-hints", Urgency::OwnHints),
        ("immediate", Urgency::Immediate),
    ];

    /// A template may use the placeholders of the profile's `bases` too.
    pub fn read(node: &Node, bases: &[Pattern]) -> Self {
        let object = node.object(Self::KEYS);
        let when = Conditions::read(&object);
        let is_captured =
            |name: &str| when.patterns.iter().chain(bases).any(|pattern| pattern.has_capture(name));
        let template =
            |node: &Node| (node.json.raw != "null").then(|| Template::read(node, &is_captured));
        let templates = SLOTS.iter().map(|key| object.list(key, &template)).collect();
        Self {
            effect: object.choice("effect", Self::EFFECTS),
            overwrites: object.get("overwrites", read::flag),
            rate: object.nullable("rate", rate),
            group_rate: object.nullable("groupRate", group_rate),
            groups_by_caller: object.get("groupByCaller", read::flag),
            separate: object.get("separate", read::flag),
            rest: object.nullable("rest", rest),
            urgency: object.choice("urgency", Self::URGENCIES),
            expiry: object.nullable("expiry", expiry),
            nonce: object.nullable("nonce", nonce),
            inference: object.get("inference", read::flag),
            counts_tokens: object.get("countsTokens", read::flag),
            streams: object.get("streams", read::flag),
            names_state: object.get("namesState", read::flag),
            long_poll: object.nullable("longPoll", Pointer::read),
            name: object.get("name", read::line).map(|name| match name.as_str() {
                "{words}" => Name::Words,
                "{last}" => Name::Last,
                _ => Name::Text(name),
            }),
            when,
            templates,
        }
    }

    pub fn templates(&self, slot: Slot) -> &[Option<Template>] {
        self.templates.get(slot as usize).map_or(&[], Vec::as_slice)
    }
}

fn rate(node: &Node) -> Rate {
    let object = node.object(&["intervalMs", "burst"]);
    let burst = object.get("burst", read::count).unwrap_or(1).into();
    Rate { interval: read::positive(&object.need("intervalMs")), burst }
}

fn group_rate(node: &Node) -> GroupRate {
    let object = node.object(&["perSecond", "always"]);
    let always = object.get("always", read::flag).unwrap_or(false);
    GroupRate { per_second: read::count(&object.need("perSecond")), always }
}

fn rest(node: &Node) -> Rest {
    let object = node.object(&["after", "everyMs"]);
    Rest {
        after: read::count(&object.need("after")),
        every: read::positive(&object.need("everyMs")),
    }
}

fn expiry(node: &Node) -> Expiry {
    let object = node.object(&["retryDelayMs", "lastStartMs"]);
    Expiry {
        retry_delay: read::positive(&object.need("retryDelayMs")),
        last_start: read::positive(&object.need("lastStartMs")),
    }
}

/// How long the server remembers the nonce.
fn nonce(node: &Node) -> f64 {
    let object = node.object(&["hook", "lifeMs"]);
    object.need("hook").choice(&[("discord-nonce", ())]);
    read::positive(&object.need("lifeMs"))
}
