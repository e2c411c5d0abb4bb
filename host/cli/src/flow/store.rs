//! The journal as the policy's store.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use reprise_host::{BoxError, Entry, Policy, Swap, async_trait};

use super::history::{Begun, History, Record};
use super::journal::Journal;
use crate::Common;
use crate::keyed::{self, CallRecord, now};

/// The record of the step that is being sent. Clones are the same record.
#[derive(Clone)]
pub struct StepRecord {
    journal: Journal,
    step: usize,
    hash: u64,
    state: Arc<Mutex<State>>,
}

struct State {
    value: Option<String>,
    has_succeeded: bool,
}

impl StepRecord {
    pub fn new(journal: Journal, step: usize, hash: u64, value: Option<String>) -> Self {
        let state = Arc::new(Mutex::new(State { value, has_succeeded: false }));
        Self { journal, step, hash, state }
    }

    /// Keeps the result that follows out of the journal. It holds the whole reply, and the
    /// step's `done` record stands in for it.
    pub fn succeed(&self) {
        self.state().has_succeeded = true;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl CallRecord for StepRecord {
    /// It blocks while the disk syncs, since a flow has nothing else to do.
    async fn swap(&self, swap: Swap) -> Result<Option<String>, BoxError> {
        let (step, hash, mut state) = (self.step, self.hash, self.state());
        let was = state.value.clone();
        if let Some(value) = swap.value.filter(|_| swap.expected == was && !state.has_succeeded) {
            state.value = Some(value).filter(|_| swap.ttl_ms > 0.0);
            self.journal.write_durably(&match state.value.clone() {
                Some(value) => Record::State { step, hash, value },
                None => Record::Clear { step, why: "unprocessed".into() },
            })?;
        }
        Ok(was)
    }
}

/// A policy that knows the holds in `history`, and writes new ones to the journal.
pub fn policy(common: &Common, journal: &Journal, history: &History) -> Result<Policy> {
    let journal = journal.clone();
    // A write that fails here fails the next intent too, and so stops the flow.
    let builder = common.policy().on_entries(move |entries| {
        for Entry { key, value, ttl_ms } in entries {
            let until = (now() as f64 + 1.0 + ttl_ms).ceil() as u64;
            let _ = journal.write(&Record::Entry { key, value, until });
        }
    });
    let policy = match keyed::store_name(common) {
        Some(_) => builder.build()?,
        // The journal's lock shows that no other process is at work, so it needs no heartbeats.
        None => builder.call_stores().build()?,
    };
    let in_force = history.entries.iter().filter_map(|(key, (value, until))| {
        Some(Entry {
            key: key.clone(),
            value: value.clone(),
            ttl_ms: until.checked_sub(now())? as f64,
        })
    });
    policy.merge(&in_force.collect::<Vec<_>>());
    Ok(policy)
}

/// Whether a step that an earlier process began may have taken effect.
pub fn is_in_doubt(begun: &Begun, common: &Common) -> Result<bool> {
    let Some(state) = &begun.state else { return Ok(begun.intent.is_some()) };
    Ok(keyed::reader(common)?.doubt_in(state).is_some())
}
