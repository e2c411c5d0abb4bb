//! Stopping short of the bans that providers hand out for hopeless requests.

use std::collections::VecDeque;

use crate::{MINUTE, Millis, Reply};

const STRIKES: u32 = 5;
const REST: Millis = MINUTE;

/// A credential that keeps being refused.
pub struct Strikes {
    count: u32,
    last_tried: Millis,
    refusal: Reply,
}

impl Strikes {
    pub fn add(strikes: &mut Option<Self>, refusal: Reply, now: Millis) {
        let count = strikes.as_ref().map_or(0, |strikes| strikes.count).saturating_add(1);
        *strikes = Some(Self { count, last_tried: now, refusal });
    }

    /// The answer to give in place of a real try.
    pub fn resting(&self, now: Millis) -> Option<&Reply> {
        (self.count >= STRIKES && now < self.last_tried + REST).then_some(&self.refusal)
    }

    pub fn note_try(&mut self, now: Millis) {
        self.last_tried = now;
    }

    pub fn forget_at(&self) -> Millis {
        self.last_tried + 5.0 * REST
    }
}

/// Discord bans an address for 10,000 in ten minutes. The rest is for requests under way.
const MOST_OFFENCES: usize = 9_000;
const OFFENCE_SPAN: Millis = 10.0 * MINUTE;

/// The responses that count towards a ban of this machine's address.
#[derive(Default)]
pub struct Offences(VecDeque<Millis>);

impl Offences {
    /// Counts one, and returns until when nothing more may be sent, if it is one too many.
    pub fn add(&mut self, now: Millis) -> Option<Millis> {
        while self.0.front().is_some_and(|at| at + OFFENCE_SPAN <= now) {
            self.0.pop_front();
        }
        self.0.push_back(now);
        let over = self.0.len().checked_sub(MOST_OFFENCES)?;
        self.0.get(over).map(|at| at + OFFENCE_SPAN)
    }

    pub fn forget_at(&self) -> Millis {
        self.0.back().map_or(0.0, |at| at + OFFENCE_SPAN)
    }
}
