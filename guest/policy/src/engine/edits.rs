//! Edits to one message that are overtaken by later ones.
//!
//! A bot that streams text into a message edits it faster than the provider allows, and
//! every edit but the last is stale before its turn comes. So an edit at the front of its
//! line steps out, if the next sets all that it does. It then shares that one's success,
//! or gets its place back if that one fails.

use rustc_hash::FxHashMap;

use super::end::Kept;
use super::order::{Order, Place};
use crate::CallId;
use crate::key::Key;

/// What became of an edit, as the one that it overtook sees it.
#[derive(Clone)]
pub enum Fate {
    Applied(Kept),
    /// It may have been applied, so the older text must not follow it.
    InDoubt,
    NotApplied,
}

struct Edit {
    fields: Vec<Key>,
    /// Its rank among waiting calls, which is that of the oldest edit that it stands for.
    rank: u64,
    earlier: Option<Place>,
    later: Option<CallId>,
    later_fate: Option<Fate>,
}

#[derive(Default)]
pub struct Edits(FxHashMap<CallId, Edit>);

impl Edits {
    pub fn add(&mut self, place: &Place, fields: Vec<Key>) {
        let edit = Edit { fields, rank: place.seq, earlier: None, later: None, later_fate: None };
        self.0.insert(place.call, edit);
    }

    pub fn rank(&self, place: &Place) -> u64 {
        self.0.get(&place.call).map_or(place.seq, |edit| edit.rank)
    }

    /// Whether an earlier edit is waiting for this call's response.
    pub fn is_awaited(&self, call: CallId) -> bool {
        self.0.get(&call).is_some_and(|edit| edit.earlier.is_some())
    }

    /// Takes the call out of its line, if the next one there overtakes it.
    pub fn step_aside(
        &mut self,
        place: &mut Place,
        order: &mut Order,
        wake: &mut Vec<CallId>,
    ) -> Option<()> {
        self.0.get(&place.call)?;
        let next = order.next_after(place).filter(|&next| next != place.call)?;
        let [Some(this), Some(later)] = self.0.get_disjoint_mut([&place.call, &next]) else {
            return None;
        };
        let is_covered = this.fields.iter().all(|field| later.fields.contains(field));
        (is_covered && later.earlier.is_none()).then(|| {
            order.leave(place, wake);
            (this.later, later.earlier, later.rank) = (Some(next), Some(*place), this.rank);
        })
    }

    /// The fate of the edit that overtook this call, once it has one.
    pub fn take_fate(&mut self, call: CallId) -> Option<Fate> {
        self.0.get_mut(&call)?.later_fate.take()
    }

    /// Forgets a call that has ended, and passes its fate to the edit that it overtook.
    pub fn remove(&mut self, call: CallId, fate: Fate, order: &mut Order, wake: &mut Vec<CallId>) {
        let Some(gone) = self.0.remove(&call) else { return };
        // One that is cancelled in the middle of a chain leaves the rest of it linked.
        if let Some(later) = gone.later.and_then(|later| self.0.get_mut(&later)) {
            later.earlier = gone.earlier;
        }
        let Some(place) = gone.earlier else { return };
        let Some(earlier) = self.0.get_mut(&place.call) else { return };
        earlier.later = gone.later;
        if gone.later.is_none() {
            let fate = gone.later_fate.unwrap_or(fate);
            if let Fate::NotApplied = fate {
                order.join(&place, wake);
            }
            earlier.later_fate = Some(fate);
            wake.push(place.call);
        }
    }
}
