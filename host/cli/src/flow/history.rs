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
    /// The step is about to be sent.
    Intent {
        step: usize,
        #[serde(with = "hex")]
        hash: u64,
        at: u64,
        nonce: Option<String>,
    },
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
    /// The server asked for a wait.
    Hold {
        #[serde(with = "hex")]
        scope: u64,
        until: u64,
    },
}

/// The first attempt at a step whose result was never learnt.
pub struct Doubt {
    pub hash: u64,
    pub at: u64,
    pub nonce: Option<String>,
}

/// How far a flow has come.
#[derive(Default)]
pub struct History {
    /// The hash of each finished step, in order.
    pub finished: Vec<u64>,
    pub kept: Kept,
    /// Set if the next step may have taken effect.
    pub doubt: Option<Doubt>,
    /// Until when each scope is held.
    pub holds: HashMap<u64, u64>,
}

impl History {
    pub fn apply(&mut self, record: Record) -> Result<()> {
        if let Record::Intent { step, .. }
        | Record::Clear { step, .. }
        | Record::Done { step, .. } = record
        {
            ensure!(step == self.finished.len() + 1, "the record is out of order");
        }
        match record {
            Record::Intent { hash, at, nonce, .. } => {
                _ = self.doubt.get_or_insert(Doubt { hash, at, nonce })
            }
            Record::Clear { .. } => self.doubt = None,
            Record::Done { step, hash, values, .. } => {
                self.finished.push(hash);
                self.kept
                    .extend(values.into_iter().map(|(pointer, value)| ((step, pointer), value)));
                self.doubt = None;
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
