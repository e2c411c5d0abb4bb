//! All that one profile says, apart from what it inherits.

use super::errors::{ErrorFormat, ErrorRule, REACHES, When};
use super::glob::Words;
use super::pattern::Pattern;
use super::read::{self, Node};
use super::route::Route;
use super::test::Pointer;
use crate::Millis;
use crate::hint::TimeUnit;
use crate::traffic::{Ban, Reach, Unit};

#[derive(Debug, Default)]
pub struct Spec {
    pub bases: Vec<Pattern>,
    pub method_field: Option<String>,
    pub ignores_case: Option<bool>,
    pub words: Words,
    pub credential: Credential,
    pub idempotency: Option<Option<Idempotency>>,
    pub routes: Vec<Route>,
    pub errors: Vec<ErrorRule>,
    pub error_format: ErrorFormat,
    pub hints: Vec<HintSource>,
    pub limits: Vec<LimitHeaders>,
    pub retry_header: Option<String>,
    pub ban: Option<Option<(Ban, When)>>,
    pub inference: Option<Inference>,
    pub markup: Option<Option<()>>,
    pub body_patience: Option<Millis>,
    pub replies: Replies,
}

impl Spec {
    pub const KEYS: &[&str] = &[
        "extends",
        "hosts",
        "recognise",
        "retry",
        "routes",
        "errors",
        "errorFormat",
        "hints",
        "limits",
        "credential",
        "idempotency",
        "retryHeader",
        "base",
        "methodField",
        "ignoreCase",
        "words",
        "ban",
        "inference",
        "markup",
        "bodyPatienceMs",
        "replies",
        "section",
        "servesModels",
        "abstract",
    ];

    /// `inherited` is the base that applies unless it has one of its own.
    pub fn read(node: &Node, inherited: &[Pattern]) -> Self {
        let object = node.object(Self::KEYS);
        let bases = object.list("base", &Pattern::read_prefix);
        let routes = object.list("routes", &|route| {
            Route::read(route, if bases.is_empty() { inherited } else { &bases })
        });
        Self {
            ignores_case: object.get("ignoreCase", read::flag),
            markup: object
                .nullable("markup", |node| node.choice(&[("telegram-markup", ())]).unwrap_or(())),
            body_patience: object.get("bodyPatienceMs", read::positive),
            bases,
            method_field: object.get("methodField", read::text),
            words: object.get("words", Words::read).unwrap_or_default(),
            credential: object.get("credential", Credential::read).unwrap_or_default(),
            idempotency: object.nullable("idempotency", Idempotency::read),
            routes,
            errors: object.list("errors", &ErrorRule::read),
            error_format: object.get("errorFormat", ErrorFormat::read).unwrap_or_default(),
            hints: object.list("hints", &HintSource::read),
            limits: object.list("limits", &LimitHeaders::read),
            retry_header: object.get("retryHeader", read::header),
            ban: object.nullable("ban", ban),
            inference: object.get("inference", Inference::read),
            replies: object.get("replies", Replies::read).unwrap_or_default(),
        }
    }
}

/// Where a request says who is asking.
#[derive(Debug, Default)]
pub struct Credential {
    pub headers: Vec<String>,
    pub parameters: Vec<String>,
    /// Headers that are secret too, but change while the caller stays the same.
    pub session_headers: Vec<String>,
    /// What stands before a key in the first of `headers`.
    pub prefix: Option<String>,
}

impl Credential {
    fn read(node: &Node) -> Self {
        let object = node.object(&["headers", "parameters", "sessionHeaders", "prefix"]);
        Self {
            headers: object.list("headers", &read::header),
            parameters: object.list("parameters", &read::text),
            session_headers: object.list("sessionHeaders", &read::header),
            prefix: object.get("prefix", read::line),
        }
    }
}

#[derive(Debug)]
pub struct Idempotency {
    pub header: String,
    pub life: Millis,
    /// Whether the server is known to honour it, so that we may add it ourselves.
    pub add: bool,
}

impl Idempotency {
    fn read(node: &Node) -> Self {
        let object = node.object(&["header", "lifeMs", "add"]);
        Self {
            add: object.get("add", read::flag).unwrap_or(true),
            life: read::positive(&object.need("lifeMs")),
            header: read::header(&object.need("header")),
        }
    }
}

const TIME_UNITS: &[(&str, TimeUnit)] = &[
    ("seconds", TimeUnit::Seconds),
    ("milliseconds", TimeUnit::Milliseconds),
    ("minutes", TimeUnit::Minutes),
];

#[derive(Debug)]
pub struct HintSource {
    pub place: Place,
    pub unit: TimeUnit,
}

#[derive(Debug)]
pub enum Place {
    Header(String),
    Body(Pointer),
    /// In the error, wherever in the body that lies.
    Error(Pointer),
    ShopifyCost,
}

impl HintSource {
    fn read(node: &Node) -> Self {
        let object = node.object(&["header", "body", "error", "hook", "unit"]);
        let hook = object.choice("hook", &[("shopify-cost", ())]);
        let place = match (
            object.get("header", read::header),
            object.get("body", Pointer::read),
            object.get("error", Pointer::read),
            hook,
        ) {
            (Some(name), None, None, None) => Place::Header(name),
            (None, Some(pointer), None, None) => Place::Body(pointer),
            (None, None, Some(pointer), None) => Place::Error(pointer),
            (None, None, None, Some(())) => Place::ShopifyCost,
            _ => {
                node.fail(&["must have one of header, body, error and hook"]);
                Place::ShopifyCost
            }
        };
        Self { place, unit: object.choice("unit", TIME_UNITS).unwrap_or(TimeUnit::Seconds) }
    }
}

/// The headers that describe one limit.
#[derive(Debug)]
pub struct LimitHeaders {
    /// `None` for the `RateLimit` header, which holds all of the numbers.
    pub remaining: Option<String>,
    pub limit: Option<String>,
    /// The first that is there is used.
    pub reset: Vec<String>,
    pub bucket: Option<String>,
    pub unit: TimeUnit,
    pub counts: Unit,
    pub is_steady: bool,
    pub reach: Reach,
}

impl LimitHeaders {
    const COUNTS: &[(&str, Unit)] = &[
        ("requests", Unit::Requests),
        ("tokens", Unit::Tokens),
        ("project-tokens", Unit::ProjectTokens),
        ("input-tokens", Unit::InputTokens),
        ("output-tokens", Unit::OutputTokens),
    ];

    fn read(node: &Node) -> Self {
        let keys =
            &["remaining", "limit", "reset", "bucket", "unit", "counts", "refill", "holds", "hook"];
        let object = node.object(keys);
        let is_hook = object.choice("hook", &[("ratelimit-header", ())]).is_some();
        let headers = Self {
            unit: object.choice("unit", TIME_UNITS).unwrap_or(TimeUnit::Seconds),
            counts: object.choice("counts", Self::COUNTS).unwrap_or(Unit::Requests),
            is_steady: object
                .choice("refill", &[("at-reset", false), ("steady", true)])
                .unwrap_or(false),
            reach: object.choice("holds", REACHES).unwrap_or_default(),
            remaining: if is_hook { None } else { Some(read::header(&object.need("remaining"))) },
            limit: object.get("limit", read::header),
            reset: object.list("reset", &read::header),
            bucket: object.get("bucket", read::header),
        };
        if !is_hook && headers.reset.is_empty() && !(headers.is_steady && headers.limit.is_some()) {
            node.fail(&["must have reset, or else limit and a steady refill"]);
        }
        headers
    }
}

fn ban(node: &Node) -> (Ban, When) {
    let object = node.object(&["most", "spanMs", "status", "headers"]);
    let ban = Ban {
        most: read::count(&object.need("most")),
        span: read::positive(&object.need("spanMs")),
    };
    (ban, When::read(&object))
}

/// What inference may hold and still be stateless. A profile adds to what it inherits.
#[derive(Debug)]
pub struct Inference {
    pub fields: Words,
    pub tools: Words,
    pub items: Words,
    /// Fields that name something that one account holds: at the top level, and at any depth.
    pub state: Words,
    pub references: Words,
    /// The field that ends a part of the prompt whose tokens count only the first time.
    pub cache_mark: Option<String>,
}

impl Inference {
    fn read(node: &Node) -> Self {
        let object = node.object(&["fields", "tools", "items", "state", "references", "cacheMark"]);
        let words = |key| object.get(key, Words::read).unwrap_or_default();
        Self {
            fields: words("fields"),
            tools: words("tools"),
            items: words("items"),
            state: words("state"),
            references: words("references"),
            cache_mark: object.get("cacheMark", read::text),
        }
    }
}

/// How our own replies are worded, so that the API's client libraries understand them.
#[derive(Debug, Default)]
pub struct Replies {
    pub error: Option<String>,
    pub throttle: Option<String>,
    pub stream_error: Option<String>,
    pub stream_event: Option<Option<String>>,
    pub throttle_headers: Vec<(String, String)>,
    pub words_unknown: Option<bool>,
}

impl Replies {
    fn read(node: &Node) -> Self {
        let keys =
            &["error", "throttle", "throttleHeaders", "streamError", "streamEvent", "unknownIs424"];
        let object = node.object(keys);
        let body = |node: &Node| {
            node.must_be("an object", node.json.is_object());
            crate::profile::print::compact(node.json)
        };
        Self {
            words_unknown: object.get("unknownIs424", read::flag),
            error: object.get("error", body),
            throttle: object.get("throttle", body),
            stream_error: object.get("streamError", body),
            stream_event: object.nullable("streamEvent", read::line),
            throttle_headers: object
                .map("throttleHeaders", |name, node| (node.header_name(name), read::line(node))),
        }
    }
}
