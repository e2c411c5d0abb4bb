//! The number of calls that a server takes at once, found from its refusals.
//!
//! Each reply frees a slot for the next call. Now and then a few more calls are tried. If they
//! get in, twice as many are tried at once, and if not, the next trial is four times as far off.

use crate::{MINUTE, Millis, SECOND};

/// A server is quiet if noise does not give it so many refusals in a row.
const QUIET_RUN: u32 = 4;
const FIRST_PAUSE: Millis = 0.1 * SECOND;
/// However long the pause, a trial is due after this many replies for each call that it risks.
const REPLIES_PER_TRIAL: u32 = 25;

/// A number in flight at which attempts have been refused, and that may be a limit.
#[derive(Default)]
pub struct Suspect {
    level: u32,
    /// The attempts at that level since the last refusal, and those that seem to have got in.
    attempts: u32,
    passed: u32,
    refusals: u32,
}

impl Suspect {
    pub fn count_attempt(&mut self, others: u32) {
        if others >= self.level {
            self.attempts = self.attempts.saturating_add(1);
        }
    }

    /// Returns how many refusals there have been at this level, starting again if many attempts get past it.
    pub fn count_refusal(&mut self, others: u32, accepted: u32) -> u32 {
        self.refusals += 1;
        self.passed += std::mem::take(&mut self.attempts).saturating_sub(1).min(accepted);
        // The network reorders requests, so the count is rough and a few get through by luck.
        if others.abs_diff(self.level) > 1 || 3 * self.passed > self.refusals {
            *self = Self { level: others, attempts: 0, passed: 0, refusals: 1 };
        }
        self.level = others;
        self.refusals
    }
}

pub struct Slots {
    pub limit: u32,
    /// How far the limit has risen through trials.
    gained: u32,
    /// How many trials have failed, and whether the last slot has been given up since.
    failed_trials: u32,
    has_yielded: bool,
    /// How many failures noise could not account for.
    pub improbable_run: u32,
    /// How many more a trial adds.
    step: u32,
    pause: Millis,
    longest_pause: Millis,
    pub trial_at: Millis,
    replies: u32,
    /// Replies bring no trial before this.
    earliest: Millis,
    /// How many of the trial's calls have been refused.
    refused: u32,
    /// How many trials in a row have been put down to noise.
    excused: u32,
    /// When calls above the limit first went, and the most that have been in flight since.
    trial: Option<(Millis, u32)>,
    bound_at: Millis,
}

impl Slots {
    pub fn new(limit: u32, longest_pause: Millis, now: Millis) -> Self {
        Self {
            limit,
            gained: 0,
            failed_trials: 0,
            has_yielded: false,
            improbable_run: 0,
            step: 1,
            pause: FIRST_PAUSE,
            longest_pause,
            trial_at: now + FIRST_PAUSE,
            replies: 0,
            earliest: now,
            refused: 0,
            excused: 0,
            // Calls above the limit are still out, and may yet get in.
            trial: Some((now, 0)),
            bound_at: now,
        }
    }

    /// When there may be `wanted` calls in flight, if no trial may begin before `earliest`.
    pub fn ready_at(&self, wanted: u32, earliest: Millis) -> Millis {
        match wanted.saturating_sub(self.limit) {
            0 => 0.0,
            over if over > self.step || earliest == f64::INFINITY => f64::INFINITY,
            _ if self.trial.is_some_and(|(_, most)| most > 0) => self.trial_at,
            _ => self.trial_at.max(earliest),
        }
    }

    /// Returns whether the call, which makes `in_flight` of them, is part of a trial.
    pub fn commit(&mut self, in_flight: u32, now: Millis) -> bool {
        if in_flight >= self.limit {
            self.bound_at = now;
        }
        if in_flight > self.limit {
            let (began, most) = self.trial.filter(|&(_, most)| most > 0).unwrap_or((now, 0));
            self.trial = Some((began, in_flight.max(most)));
        }
        in_flight > self.limit
    }

    pub fn trial_began(&self) -> Option<Millis> {
        self.trial.map(|(began, _)| began)
    }

    /// The trial's calls were not refused.
    pub fn pass(&mut self, in_flight: u32, now: Millis) {
        let Some((_, most)) = self.trial.take() else { return };
        let most = most.saturating_sub(std::mem::take(&mut self.refused));
        let gain = most.max(in_flight).saturating_sub(self.limit);
        if gain > 0 {
            (self.limit, self.excused) = (self.limit + gain, 0);
            self.failed_trials -= u32::from(most > 0 && !self.has_yielded).min(self.failed_trials);
            // Calls that were already out when the limit was set only correct it.
            self.gained += if most > 0 { gain } else { 0 };
            if std::mem::take(&mut self.has_yielded) && self.is_well_tried() {
                // The slot was there after all, and no more are to be expected.
                self.gained -= self.gained.min(1);
                return (self.pause, self.trial_at) =
                    (self.longest_pause, now + self.longest_pause);
            }
            (self.step, self.pause, self.trial_at) = (gain.saturating_mul(2), FIRST_PAUSE, now);
        }
    }

    /// One of a trial's calls was refused. A limit refuses all that pass it, and noise only a few.
    pub fn refuse_trial(&mut self, limit: u32, now: Millis) {
        self.refused += 1;
        if 2 * self.refused < self.step.min(16) {
            return;
        }
        if self.excused + QUIET_RUN < self.improbable_run {
            // At a noisy server one refusal proves little, so the trial is made again at once.
            (self.excused, self.refused, self.step, self.trial) =
                (self.excused + 1, 0, 1, Some((now, 0)));
        } else {
            self.fail(limit, now);
        }
    }

    /// A trial drew a hint, which holds every call. The next must be far enough off to be worth that.
    pub fn postpone(&mut self, hint: Millis, now: Millis) {
        self.earliest = now + 10.0 * hint;
        self.trial_at = self.trial_at.max(self.earliest);
    }

    /// Gives up the last slot for a moment, if it was refused.
    /// It may have been won by luck, since a server frees a slot before its reply arrives.
    pub fn yield_last(&mut self, others: u32, now: Millis) -> bool {
        let yields =
            others + 1 == self.limit && !self.has_yielded && self.improbable_run <= QUIET_RUN;
        if yields {
            (self.limit, self.step, self.has_yielded, self.trial) = (others, 1, true, None);
            (self.gained, self.pause, self.trial_at) = (
                self.gained.saturating_sub(1),
                if self.is_well_tried() { self.longest_pause / 16.0 } else { self.pause },
                now + FIRST_PAUSE,
            );
        }
        yields
    }

    /// A call was refused with `limit` others in flight.
    pub fn fail(&mut self, limit: u32, now: Millis) {
        if self.trial_at <= now {
            self.pause = (4.0 * self.pause).min(self.longest_pause);
            (self.failed_trials, self.has_yielded) = (self.failed_trials.saturating_add(1), false);
            (self.trial_at, self.replies, self.trial) = (now + self.pause, 0, Some((now, 0)));
        }
        self.gained = self.gained.saturating_sub(self.limit.saturating_sub(limit));
        self.limit = self.limit.min(limit);
        (self.step, self.refused, self.excused, self.bound_at) = (1 + self.limit / 32, 0, 0, now);
    }

    /// Whether so many more have got in that the refusals must have had another cause.
    pub fn is_refuted(&self) -> bool {
        !self.is_well_tried() && self.gained >= 2.max(self.limit / 8)
    }

    pub fn is_well_tried(&self) -> bool {
        self.failed_trials >= self.improbable_run.max(3)
    }

    pub fn count_reply(&mut self, now: Millis) {
        self.replies = self.replies.saturating_add(1);
        if self.replies >= REPLIES_PER_TRIAL.saturating_mul(self.step) {
            self.trial_at = self.trial_at.min(now.max(self.earliest));
        }
    }

    pub fn forget_at(&self) -> Millis {
        self.bound_at + MINUTE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEVER: Millis = f64::INFINITY;

    #[test]
    fn only_a_trial_goes_above_the_limit() {
        let slots = Slots::new(8, MINUTE, 1_000.0);
        let cases = [
            (8, NEVER, 0.0),
            (9, NEVER, NEVER),
            (9, 0.0, 1_100.0),
            (9, 2_000.0, 2_000.0),
            (10, 0.0, NEVER),
        ];
        for (wanted, earliest, expected) in cases {
            assert_eq!(slots.ready_at(wanted, earliest), expected, "{wanted} in flight");
        }
    }

    #[test]
    fn trials_that_pass_double_and_trials_that_fail_grow_rare() {
        let mut slots = Slots::new(8, 5_000.0, 0.0);
        let limits = [(); 4].map(|()| {
            slots.commit(slots.limit + slots.step, 100.0);
            slots.pass(0, 100.0);
            slots.limit
        });
        assert_eq!(limits, [9, 11, 15, 23]);
        let trials = [(); 4].map(|()| {
            slots.fail(23, slots.trial_at);
            slots.ready_at(24, 0.0)
        });
        assert_eq!(trials, [500.0, 2_100.0, 7_100.0, 12_100.0]);
        (0..REPLIES_PER_TRIAL).for_each(|_| slots.count_reply(8_000.0));
        assert_eq!(slots.ready_at(24, 0.0), 8_000.0);
    }
}
