//! The record of a keyed operation, as a store holds it. `docs/keys.md` gives the format.

use super::end::Kept;
use crate::key::Key;
use crate::wire::{Json, nullable, numeral, object, quote};
use crate::{Millis, Outcome, Reason};

const VERSION: &str = "1";

#[derive(Clone, Debug)]
pub struct Record {
    pub key: String,
    pub tag: Option<String>,
    pub provider: String,
    pub route: Option<String>,
    /// When it was written.
    pub at: Millis,
    /// When the first attempt that may have taken effect was sent.
    pub doubt_since: Option<Millis>,
    /// What the provider would know a repeat by: a nonce of ours, or a hash of the caller's own.
    pub nonce: Option<String>,
    /// The failover target of the last attempt: a hash of its origin and key.
    pub target: Option<Key>,
    pub state: State,
}

#[derive(Clone, Debug)]
pub enum State {
    /// A call in the engine `owner` has it in hand, until `lease` at the latest.
    Open {
        owner: u64,
        lease: Millis,
    },
    Ended {
        outcome: Outcome,
        reason: Reason,
        wait: Option<Millis>,
        response: Option<Kept>,
    },
}

impl Record {
    pub fn to_json(&self) -> String {
        let mut members = vec![
            ("version", VERSION.into()),
            ("key", quote(&self.key)),
            ("tag", nullable(self.tag.as_deref())),
            ("provider", quote(&self.provider)),
            ("route", nullable(self.route.as_deref())),
            ("at", numeral(Some(self.at))),
            ("doubtSince", numeral(self.doubt_since.map(|since| since.max(0.0)))),
            ("nonce", nullable(self.nonce.as_deref())),
            ("target", self.target.map_or("null".into(), |target| hex(target.0))),
        ];
        match &self.state {
            State::Open { owner, lease } => {
                members.extend([("owner", hex(*owner)), ("lease", numeral(Some(*lease)))])
            }
            State::Ended { outcome, reason, wait, response } => {
                members.extend([
                    ("outcome", quote(outcome.name())),
                    ("reason", quote(reason.name())),
                    ("waitMs", numeral(*wait)),
                ]);
                members.extend(response.iter().flat_map(|Kept { status, headers, body }| {
                    let headers = headers.iter().map(|(name, value)| (name.as_str(), quote(value)));
                    [
                        ("status", status.to_string()),
                        ("headers", object(headers)),
                        ("body", quote(body)),
                    ]
                }));
            }
        }
        members.retain(|(_, json)| json != "null");
        object(members)
    }

    /// The error says why it cannot be read.
    pub fn from_json(text: &str) -> Result<Self, &'static str> {
        const DAMAGED: &str = "a record is damaged";
        let json = Json::new(text, 0);
        match json.get("version").raw {
            VERSION if json.is_whole_object() => {}
            "" | VERSION => return Err(DAMAGED),
            _ => return Err("a record has a version that this reprise does not know"),
        }
        let text =
            |name| Some(json.get(name)).filter(|it| it.is_set()).map(|it| it.text().into_owned());
        let number = |name| json.get(name).number();
        let hash = |name| u64::from_str_radix(&json.get(name).text(), 16).ok();
        let state = match text("outcome") {
            None => State::Open {
                owner: hash("owner").ok_or(DAMAGED)?,
                lease: number("lease").unwrap_or(f64::INFINITY),
            },
            Some(outcome) => State::Ended {
                outcome: Outcome::named(&outcome).ok_or(DAMAGED)?,
                // A later version may know more reasons.
                reason: Reason::named(&json.get("reason").text()).unwrap_or(Reason::Interrupted),
                wait: number("waitMs"),
                response: number("status").map(|status| Kept {
                    status: status as u16,
                    headers: (json.get("headers").members())
                        .map(|header| (header.name.to_string(), header.text().into()))
                        .collect(),
                    body: text("body").unwrap_or_default(),
                }),
            },
        };
        Ok(Self {
            key: text("key").unwrap_or_default(),
            tag: text("tag"),
            provider: text("provider").unwrap_or_default(),
            route: text("route"),
            at: number("at").ok_or(DAMAGED)?,
            doubt_since: number("doubtSince"),
            nonce: text("nonce"),
            target: hash("target").map(Key),
            state,
        })
    }
}

fn hex(number: u64) -> String {
    format!("\"{number:016x}\"")
}
