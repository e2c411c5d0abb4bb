//! An entry of `routes`: which requests it is about, and what it says of them.

use super::pattern::Pattern;
use super::read::{self, Object, Problem, Read};
use super::template::Template;
use super::test::{Pointer, Test};
use crate::profile::Expiry;
use crate::traffic::{GroupRate, Rate, Rest, Urgency};
use crate::wire::Json;

/// What a request must be like.
#[derive(Debug)]
pub struct Conditions {
    pub patterns: Vec<Pattern>,
    pub headers: Vec<(String, Test)>,
    pub fields: Vec<(Pointer, Test)>,
    pub uploads: Option<bool>,
}

impl Conditions {
    pub fn read(object: &Object) -> Read<Self> {
        let conditions = Self {
            patterns: object.need("match", |json| read::list(json, Pattern::read))?,
            headers: object.map("headers", Test::of_header)?,
            fields: object.map("fields", Test::at_pointer)?,
            uploads: object.get("uploads", read::flag)?,
        };
        if conditions.fields.iter().any(|(pointer, _)| pointer.0.is_empty()) {
            return Err(
                Problem::new("must name a field in each key, such as \"/query\"").under("fields")
            );
        }
        Ok(conditions)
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

    pub fn read(json: Json) -> Read<Self> {
        let object = Object::new(json, Self::KEYS)?;
        let when = Conditions::read(&object)?;
        let mut templates = Vec::new();
        for key in SLOTS {
            templates.push(object.list(key, |json| {
                (json.raw != "null").then(|| Template::read(json)).transpose()
            })?);
        }
        Ok(Self {
            effect: object.choice("effect", Self::EFFECTS)?,
            overwrites: object.get("overwrites", read::flag)?,
            rate: object.nullable("rate", rate)?,
            group_rate: object.nullable("groupRate", group_rate)?,
            groups_by_caller: object.get("groupByCaller", read::flag)?,
            separate: object.get("separate", read::flag)?,
            rest: object.nullable("rest", rest)?,
            urgency: object.choice("urgency", Self::URGENCIES)?,
            expiry: object.nullable("expiry", expiry)?,
            nonce: object.nullable("nonce", nonce)?,
            inference: object.get("inference", read::flag)?,
            counts_tokens: object.get("countsTokens", read::flag)?,
            streams: object.get("streams", read::flag)?,
            names_state: object.get("namesState", read::flag)?,
            long_poll: object.nullable("longPoll", Pointer::read)?,
            name: object.get("name", read::line)?.map(|name| match name.as_str() {
                "{words}" => Name::Words,
                "{last}" => Name::Last,
                _ => Name::Text(name),
            }),
            when,
            templates,
        })
    }

    pub fn templates(&self, slot: Slot) -> &[Option<Template>] {
        self.templates.get(slot as usize).map_or(&[], Vec::as_slice)
    }

    /// Refuses a template that could never be filled.
    pub fn check(&self, bases: &[Pattern]) -> Read<()> {
        let is_captured = |name: &str| {
            self.when.patterns.iter().chain(bases).any(|pattern| pattern.has_capture(name))
        };
        for (key, templates) in SLOTS.iter().zip(&self.templates) {
            for template in templates.iter().flatten() {
                template.check(&is_captured).map_err(|problem| problem.under(key))?;
            }
        }
        Ok(())
    }
}

fn rate(json: Json) -> Read<Rate> {
    let object = Object::new(json, &["intervalMs", "burst"])?;
    let burst = object.get("burst", read::count)?.unwrap_or(1).into();
    Ok(Rate { interval: object.need("intervalMs", read::positive)?, burst })
}

fn group_rate(json: Json) -> Read<GroupRate> {
    let object = Object::new(json, &["perSecond", "always"])?;
    let always = object.get("always", read::flag)?.unwrap_or(false);
    Ok(GroupRate { per_second: object.need("perSecond", read::count)?, always })
}

fn rest(json: Json) -> Read<Rest> {
    let object = Object::new(json, &["after", "everyMs"])?;
    Ok(Rest {
        after: object.need("after", read::count)?,
        every: object.need("everyMs", read::positive)?,
    })
}

fn expiry(json: Json) -> Read<Expiry> {
    let object = Object::new(json, &["retryDelayMs", "lastStartMs"])?;
    Ok(Expiry {
        retry_delay: object.need("retryDelayMs", read::positive)?,
        last_start: object.need("lastStartMs", read::positive)?,
    })
}

/// How long the server remembers the nonce.
fn nonce(json: Json) -> Read<f64> {
    let object = Object::new(json, &["hook", "lifeMs"])?;
    object.need("hook", |json| read::choice(json, &[("discord-nonce", ())]))?;
    object.need("lifeMs", read::positive)
}
