//! The journal's records, and what they add up to.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// Values from one reply, by JSON pointer.
pub type Values = BTreeMap<String, Box<RawValue>>;
/// The same for every step, by its number and the pointer.
pub type Kept = BTreeMap<(usize, String), Box<RawValue>>;

/// One line of a journal. `docs/flows.md` describes the format, and users' journals depend on it.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Record {
    /// What makes this journal's keys its own.
    Salt(#[serde(with = "hex")] u64),
    /// The policy's record of the step, which says whether it may have taken effect.
    State {
        step: usize,
        #[serde(with = "hex")]
        hash: u64,
        value: String,
    },
    /// Something that the policy must know after a restart, such as a wait that a server asked for.
    Entry { key: String, value: String, until: u64 },
    /// Nothing that was sent for the step has taken effect.
    Clear { step: usize, why: String },
    /// The step is over, and is never sent again.
    Done {
        step: usize,
        #[serde(with = "hex")]
        hash: u64,
        why: String,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        values: Values,
    },
    /// From format 1: the step is about to be sent.
    Intent {
        step: usize,
        #[serde(with = "hex")]
        hash: u64,
        at: u64,
        nonce: Option<String>,
    },
    /// From format 1: the server asked for a wait.
    Hold {
        #[serde(with = "hex")]
        scope: u64,
        until: u64,
    },
}

/// What is known of a step that has been begun.
pub struct Begun {
    pub hash: u64,
    /// The policy's last record of it.
    pub state: Option<String>,
    /// From format 1: the time and the nonce of the first attempt whose result was never learnt.
    pub intent: Option<(u64, Option<String>)>,
}

/// How far a flow has come.
#[derive(Default)]
pub struct History {
    pub salt: Option<u64>,
    /// The hash of each finished step, in order.
    pub finished: Vec<u64>,
    pub kept: Kept,
    /// The step after those.
    pub begun: Option<Begun>,
    /// The value of each entry, and until when it holds.
    pub entries: HashMap<String, (String, u64)>,
    /// From format 1: until when each scope is held.
    pub holds: HashMap<u64, u64>,
}

impl History {
    pub fn apply(&mut self, record: Record) -> Result<()> {
        if let Record::State { step, .. }
        | Record::Intent { step, .. }
        | Record::Clear { step, .. }
        | Record::Done { step, .. } = record
        {
            ensure!(step == self.finished.len() + 1, "the record is out of order");
        }
        match record {
            Record::Salt(salt) => self.salt = Some(salt),
            Record::State { hash, value, .. } => {
                self.begun = Some(Begun { hash, state: Some(value), intent: None });
            }
            Record::Entry { key, value, until } => _ = self.entries.insert(key, (value, until)),
            Record::Clear { .. } => self.begun = None,
            Record::Done { step, hash, values, .. } => {
                self.finished.push(hash);
                self.kept
                    .extend(values.into_iter().map(|(pointer, value)| ((step, pointer), value)));
                self.begun = None;
            }
            Record::Intent { hash, at, nonce, .. } => {
                self.begun.get_or_insert(Begun { hash, state: None, intent: Some((at, nonce)) });
            }
            Record::Hold { scope, until } => _ = self.holds.insert(scope, until),
        }
        Ok(())
    }
}

/// As text, since other JSON readers would round the number.
mod hex {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(number: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{number:016x}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        u64::from_str_radix(&String::deserialize(deserializer)?, 16).map_err(de::Error::custom)
    }
}
