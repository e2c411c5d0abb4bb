//! An entry of `errors`, and where in a body an API puts its errors.

use std::ops::RangeInclusive;

use super::pattern::Pattern;
use super::read::{self, Node, Object};
use super::test::{Pointer, Test};
use crate::profile::Kind;
use crate::traffic::Reach;
use crate::{Millis, Reason};

/// What a response, and the request that it answers, must be like.
#[derive(Debug)]
pub struct When {
    statuses: Vec<RangeInclusive<u16>>,
    pub headers: Vec<(String, Test)>,
    pub body: Vec<(Pointer, Test)>,
    pub message: Option<Test>,
    pub code: Option<Test>,
    /// Whether the response names a wait.
    pub hinted: Option<bool>,
    /// Whether its headers show a limit with nothing left.
    pub spent: Option<bool>,
    /// Whether its body was read to the end.
    pub complete: Option<bool>,
    /// Whether the request has an idempotency key.
    pub keyed: Option<bool>,
    /// The effects that the request may have, by name. Empty for any.
    pub effects: Vec<&'static str>,
}

impl When {
    pub fn read(object: &Object) -> Self {
        const EFFECTS: &[(&str, &str)] =
            &[("none", "none"), ("idempotent", "idempotent"), ("creates", "creates")];
        let mut statuses = object.list("status", &status);
        if statuses.is_empty() {
            statuses.push(400..=u16::MAX);
        }
        Self {
            hinted: object.get("hinted", read::flag),
            spent: object.get("spent", read::flag),
            complete: object.get("complete", read::flag),
            keyed: object.get("keyed", read::flag),
            statuses,
            headers: object.map("headers", Test::of_header),
            body: object.map("body", Test::at_pointer),
            message: object.get("message", Test::read),
            code: object.get("code", Test::read),
            effects: object.list("effect", &|node| node.choice(EFFECTS).unwrap_or_default()),
        }
    }

    #[inline]
    pub fn has_status(&self, status: u16) -> bool {
        self.statuses.iter().any(|range| range.contains(&status))
    }

    pub fn reads_body(&self) -> bool {
        !self.body.is_empty() || self.message.is_some() || self.code.is_some()
    }
}

fn status(node: &Node) -> RangeInclusive<u16> {
    if let &[b'"', class @ b'2'..=b'5', b'x', b'x', b'"'] = node.json.raw.as_bytes() {
        let first = u16::from(class - b'0') * 100;
        return first..=first + 99;
    }
    let status = read::number(node);
    let is_fit = (200.0..1000.0).contains(&status) && status.fract() == 0.0;
    node.must_be("a status from 200 to 999, or a class such as \"5xx\"", is_fit);
    status as u16..=status as u16
}

#[derive(Debug)]
pub struct ErrorRule {
    pub name: Option<String>,
    /// The requests that it is about. Empty for all.
    pub patterns: Vec<Pattern>,
    pub when: When,
    pub kind: Kind,
    pub reason: Reason,
    pub reach: Option<Reach>,
    /// The wait where the response names none.
    pub wait: Option<Millis>,
}

pub const REACHES: &[(&str, Reach)] = &[
    ("item", Reach::Item),
    ("scope", Reach::Resource),
    ("group", Reach::Group),
    ("credential", Reach::Credential),
    ("origin", Reach::Origin),
];

impl ErrorRule {
    pub const KEYS: &[&str] = &[
        "name", "match", "status", "headers", "body", "message", "code", "hinted", "spent",
        "complete", "keyed", "effect", "is", "reason", "holds", "waitMs",
    ];
    const VERDICTS: &[(&str, (Kind, Reason))] = &[
        ("success", (Kind::Success, Reason::Succeeded)),
        ("throttled", (Kind::Unprocessed, Reason::Throttled)),
        ("unprocessed", (Kind::Unprocessed, Reason::Unavailable)),
        ("transient", (Kind::Doubtful, Reason::ServerError)),
        ("permanent", (Kind::Permanent, Reason::Refused)),
        ("unauthorized", (Kind::Permanent, Reason::Unauthorized)),
        ("quota-spent", (Kind::Permanent, Reason::QuotaSpent)),
        ("already-done", (Kind::Redundant, Reason::Refused)),
        ("partly-done", (Kind::Spoilt, Reason::PartlyDone)),
        ("markup", (Kind::Markup, Reason::Markup)),
    ];

    pub fn read(node: &Node) -> Self {
        let object = node.object(Self::KEYS);
        let verdict = object.need("is").choice(Self::VERDICTS);
        let (kind, usual) = verdict.unwrap_or((Kind::Permanent, Reason::Refused));
        let others = reasons(kind).iter().filter(|&&reason| reason != usual);
        let reasons: Vec<_> =
            [&usual].into_iter().chain(others).map(|&reason| (reason.name(), reason)).collect();
        let reason = object.choice("reason", &reasons).unwrap_or(usual);
        Self {
            kind,
            reason,
            reach: object.choice("holds", REACHES),
            wait: object.get("waitMs", read::positive),
            name: object.get("name", read::line),
            patterns: object.list("match", &Pattern::read),
            when: When::read(&object),
        }
    }
}

/// The reasons that a rule may give for a kind of verdict.
fn reasons(kind: Kind) -> &'static [Reason] {
    use Reason::*;
    match kind {
        Kind::Unprocessed | Kind::Doubtful => {
            &[Throttled, Unavailable, ServerError, Timeout, NotAccepted, Conflict, NotReady, Banned]
        }
        Kind::Permanent => &[
            Refused,
            Unauthorized,
            QuotaSpent,
            TooLarge,
            Unsupported,
            Redirected,
            ChatBlocked,
            ChatMigrated,
        ],
        Kind::Success | Kind::Spoilt | Kind::Redundant | Kind::Markup => &[],
    }
}

/// Where an error's parts lie. Each list is tried before the inherited one.
#[derive(Debug, Default)]
pub struct ErrorFormat {
    /// The error itself, in the body.
    pub at: Vec<Pointer>,
    /// Its prose and its codes, in the error.
    pub message: Vec<Pointer>,
    pub code: Vec<Pointer>,
    /// The status that a code stands for, where the error came inside a 200.
    pub statuses: Vec<(u16, Test)>,
}

impl ErrorFormat {
    pub const KEYS: &[&str] = &["at", "message", "code", "statuses"];

    pub fn read(node: &Node) -> Self {
        let object = node.object(Self::KEYS);
        Self {
            at: object.list("at", &Pointer::read),
            message: object.list("message", &Pointer::read),
            code: object.list("code", &Pointer::read),
            statuses: object.map("statuses", |status, codes| {
                let status = crate::hint::number(status).unwrap_or(0.0) as u16;
                codes.must_be("under a status from 400 to 599", (400..600).contains(&status));
                (status, Test::read(codes))
            }),
        }
    }
}
