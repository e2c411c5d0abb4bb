//! The journal as the policy's store.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use reprise_host::{BoxError, Entry, Outcome, Policy, Reason, Swap, async_trait};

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
    end: Option<(Outcome, Reason)>,
}

impl StepRecord {
    pub fn new(journal: Journal, step: usize, hash: u64, value: Option<String>) -> Self {
        let state = Arc::new(Mutex::new(State { value, end: None }));
        Self { journal, step, hash, state }
    }

    /// Says that the next swap is the result. That holds the reply, so it is not written as it is.
    pub fn end(&self, outcome: Outcome, reason: Reason) {
        self.state().end = Some((outcome, reason));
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
        let Some(value) = swap.value.filter(|_| swap.expected == was) else { return Ok(was) };
        state.value = Some(value.clone());
        self.journal.write_durably(&match state.end {
            None => Record::State { step, hash, value },
            // The runner writes `done` for the one, and the intent stands for the other.
            Some((Outcome::Ok | Outcome::Unknown, _)) => return Ok(was),
            Some((_, reason)) => Record::Clear { step, why: reason.to_string() },
        })?;
        Ok(was)
    }
}

/// A policy that knows the holds in `history`, and writes new ones to the journal.
pub fn policy(common: &Common, journal: &Journal, history: &History) -> Result<Policy> {
    let journal = journal.clone();
    // A write that fails here fails the next intent too, and so stops the flow.
    let builder = common.policy().on_entries(move |entries| {
        // One with no value is a heartbeat, which the next run would have to outwait.
        for Entry { key, value, ttl_ms } in entries.into_iter().filter(|it| !it.value.is_empty()) {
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
