//! Stopping short of the bans that providers hand out for hopeless requests.

use std::collections::VecDeque;

use crate::traffic::{Ban, Rest};
use crate::{Millis, Reply};

/// A credential that keeps being refused.
pub struct Strikes {
    count: u32,
    rest: Rest,
    tried_at: Millis,
    refusal: Reply,
}

impl Strikes {
    pub fn after(earlier: Option<&Self>, rest: Rest, refusal: Reply, now: Millis) -> Self {
        let count = earlier.map_or(0, |earlier| earlier.count).saturating_add(1);
        // The time between tries counts from when each was sent.
        let resting = earlier.filter(|earlier| earlier.count >= rest.after);
        Self { count, rest, tried_at: resting.map_or(now, |earlier| earlier.tried_at), refusal }
    }

    /// The answer to give in place of a real try.
    pub fn resting(&self, now: Millis) -> Option<&Reply> {
        (self.count >= self.rest.after && now < self.tried_at + self.rest.every)
            .then_some(&self.refusal)
    }

    pub fn commit(&mut self, now: Millis) {
        self.tried_at = now;
    }

    pub fn forget_at(&self) -> Millis {
        self.tried_at + 5.0 * self.rest.every
    }
}

/// When each of the responses that count towards a ban stops counting.
#[derive(Default)]
pub struct Offences(VecDeque<Millis>);

impl Offences {
    /// Counts one, and returns until when nothing more may be sent, if it is one too many.
    pub fn add(&mut self, ban: Ban, now: Millis) -> Option<Millis> {
        while self.0.pop_front_if(|until| *until <= now).is_some() {}
        self.0.push_back(now + ban.span);
        self.0.get(self.0.len().checked_sub(ban.most as usize)?).copied()
    }

    pub fn forget_at(&self) -> Millis {
        self.0.back().copied().unwrap_or(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_rests_after_enough_refusals_until_its_next_try() {
        let rest = Rest { after: 3, every: 1_000.0 };
        for (refusals, now, expected) in [(2, 0.0, false), (3, 999.0, true), (3, 1_000.0, false)] {
            let strikes = (0..refusals).fold(None, |earlier: Option<Strikes>, _| {
                Some(Strikes::after(
                    earlier.as_ref(),
                    rest,
                    Reply { status: 401, body: String::new() },
                    0.0,
                ))
            });
            assert_eq!(strikes.unwrap().resting(now).is_some(), expected, "{refusals} at {now}");
        }
    }

    #[test]
    fn calls_are_held_until_the_oldest_offence_lapses() {
        let (mut offences, ban) = (Offences::default(), Ban { most: 3, span: 100.0 });
        let holds = [0.0, 10.0, 20.0, 30.0, 200.0].map(|now| offences.add(ban, now));
        assert_eq!(holds, [None, None, Some(100.0), Some(110.0), None]);
    }
}
