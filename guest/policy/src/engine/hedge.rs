//! When a slow attempt is worth a second one beside it.
//!
//! Hedges cost money and add load, so they are paid for out of a share of all requests.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::key::Key;
use crate::settings::Hedge;
use crate::{MINUTE, Millis};

/// With the one hedge that a cold start is allowed, this keeps them within 10% of requests.
const EARNED_PER_CALL: f64 = 0.09;
const MOST_SAVED: f64 = 20.0;
/// The share of attempts that count as slow.
const TAIL: f64 = 0.05;
/// Without a margin, a server whose replies all take the same time would have every one hedged.
const MARGIN: f64 = 1.05;
const FEWEST_SAMPLES: usize = 20;
const MOST_SAMPLES: usize = 1_000;
const MOST_HISTORIES: usize = 1_000;
const MEMORY: Millis = 10.0 * MINUTE;

/// One kind of call's recent times to content, and its budget.
struct History {
    samples: VecDeque<u32>,
    /// The time past which an attempt is slow, and the samples since that was worked out.
    slow_after: Option<Millis>,
    unseen: usize,
    /// When each attempt that has no content yet was sent, the earliest first.
    pending: VecDeque<Millis>,
    saved: f64,
    used_at: Millis,
}

/// One call's entry in a history. It must be handed to [`Hedges::leave`].
#[derive(Clone, Copy)]
pub struct Race {
    kind: Key,
    sent_at: Millis,
}

#[derive(Default)]
pub struct Hedges(FxHashMap<Key, History>);

impl Hedges {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn enter(&mut self, kind: Key, now: Millis) -> Option<Race> {
        if self.0.len() >= MOST_HISTORIES && !self.0.contains_key(&kind) {
            return None;
        }
        let history = self.0.entry(kind).or_insert_with(|| History {
            samples: VecDeque::new(),
            slow_after: None,
            unseen: 0,
            pending: VecDeque::new(),
            saved: 1.0,
            used_at: now,
        });
        (history.saved, history.used_at) = ((history.saved + EARNED_PER_CALL).min(MOST_SAVED), now);
        history.pending.push_back(now);
        Some(Race { kind, sent_at: now })
    }

    /// When to hedge, or to look again. It is now or earlier only if the budget can pay.
    pub fn due(&self, race: Race, setting: Hedge, now: Millis) -> Millis {
        let Some(history) = self.0.get(&race.kind) else { return f64::INFINITY };
        let age = now - race.sent_at;
        let later = now + (age / 8.0).max(20.0);
        let due = match (setting, history.slow_after) {
            (Hedge::After(delay), _) => race.sent_at + delay,
            (Hedge::Auto, Some(delay)) => race.sent_at + delay,
            (Hedge::Auto, None) => return later,
            (Hedge::Never, _) => return f64::INFINITY,
        };
        // In a burst the quickest come back first, and make all the rest look slow.
        let stragglers = (history.samples.len() as f64 * TAIL) as usize + 1;
        let is_in_company = history
            .pending
            .get(stragglers)
            .is_some_and(|&sent_at| sent_at <= race.sent_at + age / 8.0);
        let is_usual = setting == Hedge::Auto && is_in_company;
        if due <= now && (is_usual || history.saved < 1.0) { later } else { due }
    }

    pub fn pay(&mut self, race: Race) {
        self.0.get_mut(&race.kind).into_iter().for_each(|history| history.saved -= 1.0);
    }

    pub fn leave(&mut self, race: Race, has_content: bool, now: Millis) {
        let Some(history) = self.0.get_mut(&race.kind) else { return };
        history.pending.remove(history.pending.partition_point(|&sent_at| sent_at < race.sent_at));
        if has_content {
            history.add((now - race.sent_at).ceil() as u32);
        }
    }

    pub fn sweep(&mut self, now: Millis) {
        self.0.retain(|_, history| !history.pending.is_empty() || now < history.used_at + MEMORY);
    }
}

impl History {
    fn add(&mut self, sample: u32) {
        if self.samples.len() == MOST_SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(sample);
        self.unseen += 1;
        if self.samples.len() >= FEWEST_SAMPLES && self.unseen > self.samples.len() / 32 {
            let (mut slowest, count) =
                (Vec::new(), (self.samples.len() as f64 * TAIL) as usize + 1);
            for &sample in &self.samples {
                slowest.insert(slowest.partition_point(|&slower| slower >= sample), sample);
                slowest.truncate(count);
            }
            self.slow_after = slowest.last().map(|&time| f64::from(time) * MARGIN + 1.0);
            self.unseen = 0;
        }
    }
}
