//! The rate that a server takes, found from its refusals.
//!
//! A rate limit has no room left at any refusal, so what got through between two
//! refusals is its rate. The pace starts a little below that, and rises until the next.

use crate::{MINUTE, Millis, SECOND};

/// Rates are calls a millisecond.
const SLOWEST: f64 = 1.0 / MINUTE;
const LOWEST_GUESS: f64 = 4.0 / SECOND;
/// A cut is to this share of the rate that was measured.
const MARGIN: f64 = 0.92;
const SHALLOW_MARGIN: f64 = 0.87;
/// A limit that has shown depth is taken to have it for this many cuts.
const DEEP_FOR: u32 = 12;
/// How much of the earlier measurements each new one leaves, and how many calls it takes to halve them.
const RETENTION: f64 = 0.75;
const MEMORY: f64 = 20.0;
/// So many calls after a cut show whether slowing down is a cure.
const EASY_CALLS: f64 = 6.0;
/// The rate rises by steps. A step is this many calls, and the time to hear how they fared.
const CALLS_PER_STEP: f64 = 10.0;
const SHORTEST_STEP: Millis = 0.8 * SECOND;
/// What a step adds to the logarithm of the rate, near a known limit and far from any.
const GENTLE_GAIN: f64 = 0.08;
const SEARCHING_GAIN: f64 = 0.7;
/// After this many steps with no refusal, the limit has probably risen.
const GENTLE_STEPS: f64 = 2.5;
/// A longer wait than this makes the search no more careful.
const LONGEST_SETBACK: Millis = 15.0 * SECOND;
/// A limit that stays shut this long is a window, and opens all at once.
pub const SHORTEST_WINDOW: Millis = 5.0 * SECOND;
/// What a window has saved up goes out over this long, so that few calls overshoot its end.
const LONGEST_BURST: Millis = 3.0 * SECOND;
/// Timers run late, and the lateness must not add up.
const LATENESS: Millis = 2.0;

/// A refusal: when its attempt was sent, and how many had been accepted before it.
#[derive(Clone, Copy)]
pub struct Mark {
    pub at: Millis,
    pub accepted: f64,
}

/// So many calls got through in so long.
#[derive(Clone, Copy, Default)]
struct Span {
    calls: f64,
    time: Millis,
}

impl Span {
    fn between(from: Mark, to: Mark) -> Self {
        Self { calls: (to.accepted - from.accepted).max(0.0), time: (to.at - from.at).max(0.0) }
    }

    fn rate(self) -> f64 {
        self.calls / self.time.max(1.0)
    }

    /// This span, and what is left of an earlier one.
    fn after(self, earlier: Self) -> Self {
        let kept = RETENTION * MEMORY / (MEMORY + self.calls);
        Self { calls: self.calls + kept * earlier.calls, time: self.time + kept * earlier.time }
    }
}

/// What the last cut was worked out from. Refusals that were still on their way refine it.
#[derive(Clone, Copy)]
struct Cut {
    /// All that was measured up to the last refusal of the cut before, and that refusal.
    earlier: Option<(Span, Mark)>,
    first: Mark,
    last: Mark,
    /// The rate at which the first was sent.
    from: f64,
    /// Whether the limit is known to be one, and not noise.
    is_certain: bool,
    /// Whether the limit may be taken to have no depth.
    may_be_shallow: bool,
}

pub struct Pace {
    rate: f64,
    /// The rate that got through, or zero while there is only a guess.
    proved: f64,
    /// The rate that headers state, which there is no point in passing.
    stated: f64,
    measured: Span,
    cut: Option<Cut>,
    /// The time since then in which no limit was at work.
    excused: Millis,
    /// How long a refusal takes to come back.
    delay: Millis,
    /// Whether the last cut took the limit to have no depth, and for how many cuts none will.
    pub is_shallow: bool,
    deep_for: u32,
    /// Whether the first guess was the lowest that there is.
    began_low: bool,
    charges_refusals: bool,
    /// How many more calls stay below that rate, whatever the noise.
    easy_calls: u32,
    next_at: Millis,
    steps: f64,
    /// How long the last refusal kept calls waiting. The dearer it was, the slower the rise.
    setback: Millis,
    /// The calls that a window has saved up, and the rate at which they go.
    saved: f64,
    burst_rate: f64,
    /// When it last held a call back.
    bound_at: Millis,
}

impl Pace {
    /// A pace of which nothing is known but that `rate` worked for a while.
    pub fn guess(rate: f64, now: Millis) -> Self {
        let rate = rate.max(LOWEST_GUESS);
        Self {
            rate,
            proved: 0.0,
            stated: f64::INFINITY,
            measured: Span::default(),
            cut: None,
            excused: 0.0,
            delay: 0.0,
            is_shallow: false,
            deep_for: 0,
            charges_refusals: false,
            began_low: rate <= LOWEST_GUESS,
            easy_calls: 0,
            next_at: now,
            steps: 2.0 * GENTLE_STEPS,
            setback: 0.0,
            saved: 0.0,
            burst_rate: 0.0,
            bound_at: now,
        }
    }

    pub fn per_second(&self) -> f64 {
        self.rate * SECOND
    }

    pub fn interval(&self) -> Millis {
        1.0 / match () {
            () if self.saved >= 1.0 => self.rate.max(self.burst_rate),
            () if self.easy_calls > 0 => (MARGIN * self.proved).max(self.rate / 3.0).min(self.rate),
            () => self.rate,
        }
    }

    pub fn measured_rate(&self) -> f64 {
        self.measured.rate()
    }

    fn is_certain(&self) -> bool {
        self.cut.is_some_and(|cut| cut.is_certain)
    }

    pub fn is_measured(&self) -> bool {
        self.proved > 0.0
    }

    /// Whether it is below the rate that got through.
    pub fn is_proved(&self) -> bool {
        self.interval() * self.proved >= 1.0
    }

    /// Whether any one call is unlikely to meet the next refusal.
    pub fn is_calm(&self) -> bool {
        let is_resuming = !self.is_measured() && self.setback > SECOND;
        self.steps > 3.0 * GENTLE_STEPS || self.saved > CALLS_PER_STEP || is_resuming
    }

    /// When a call may go that needs `room` calls' worth of quiet before it.
    pub fn ready_at(&self, room: f64) -> Millis {
        self.next_at + (room - 1.0) * self.interval()
    }

    /// Notes a silence that no limit caused, and that therefore says nothing about its rate.
    pub fn excuse(&mut self, now: Millis) {
        let silence = now - self.next_at.max(self.bound_at);
        if silence > SECOND.max(5.0 * self.interval()) {
            self.excused += silence;
        }
    }

    /// `delay` is how long a refusal takes to come back. `has_slot` is whether another call could follow.
    pub fn commit(&mut self, delay: Millis, noise: f64, has_slot: bool, now: Millis) {
        self.delay = delay;
        let idle = (now - self.next_at - LATENESS) / self.interval();
        if idle < 1.0 {
            self.bound_at = now;
        }
        if self.saved >= 1.0 {
            self.saved -= 1.0;
        } else if idle < if has_slot { 3.0 } else { 0.1 } {
            // A rate that is far from being used is not tested by the lack of refusals.
            let step = 1.0 / self.calls_per_step();
            let boldness = 1.0 + 4.0 * (self.steps - GENTLE_STEPS).max(0.0);
            // Noise causes cuts that no limit called for, and the rise must outweigh them.
            let gain = (GENTLE_GAIN * boldness + noise * if self.is_certain() { 1.0 } else { 2.0 })
                .min(SEARCHING_GAIN);
            self.rate = (self.rate * (step * gain).exp()).min(self.stated);
            self.steps += step;
            if self.steps > GENTLE_STEPS {
                self.setback *= 1.0 - step;
            }
        }
        self.easy_calls = self.easy_calls.saturating_sub(1);
        self.next_at = self.next_at.max(now - LATENESS) + self.interval();
    }

    /// A step lasts long enough to hear how its calls fared, and to be worth what a refusal costs.
    fn calls_per_step(&self) -> f64 {
        // A first guess may be far too low.
        let haste = if self.is_certain() && !self.is_measured() { 0.5 } else { 1.0 };
        let calls = (self.rate * 2.0 * SECOND).clamp(0.6 * CALLS_PER_STEP, CALLS_PER_STEP);
        // A deep limit hides for a while that it has been passed, so a known one is not left behind fast.
        let least = if self.is_certain() { self.rate * SHORTEST_STEP } else { 0.0 };
        (haste * least).max(haste * calls + self.rate * (2.0 * self.delay + self.setback))
    }

    /// Slows down for the refusal of an attempt that went at `rate`.
    pub fn cut(&mut self, mark: Mark, rate: f64, noise: f64, is_certain: bool) {
        let earlier = self
            .cut
            .map(|cut| (self.measured, Mark { at: cut.last.at + self.excused, ..cut.last }));
        let from = rate.min(self.rate);
        self.saved = 0.0;
        // With nothing accepted since the last cut, there is nothing to measure.
        if earlier.is_none_or(|(_, last)| mark.accepted > last.accepted) {
            let is_early =
                earlier.is_some_and(|(_, last)| mark.accepted - last.accepted < EASY_CALLS);
            self.deep_for = if self.is_shallow && is_early {
                DEEP_FOR
            } else {
                self.deep_for.saturating_sub(1)
            };
            // The guess is only worth making if a wrong one is soon found out.
            let may_be_shallow = self.deep_for == 0 && is_certain && from * self.delay < 2.0;
            self.cut =
                Some(Cut { earlier, first: mark, last: mark, from, is_certain, may_be_shallow });
            (self.setback, self.excused) = (0.0, 0.0);
            self.measure(noise);
        }
    }

    /// Headers that mislead are usually right about the rate, and wrong about the burst.
    pub fn keep_to(&mut self, stated: f64) {
        self.stated = stated.max(SLOWEST);
        self.rate = if self.is_measured() { self.rate.min(self.stated) } else { self.stated };
    }

    pub fn confirm(&mut self) {
        self.cut.iter_mut().for_each(|cut| cut.is_certain = true);
    }

    /// Takes in the refusal of an attempt that was sent before the last cut.
    pub fn refine(&mut self, mark: Mark, noise: f64) {
        let Some(cut) = &mut self.cut else { return };
        cut.last = if mark.at >= cut.last.at {
            mark
        } else {
            Mark { accepted: cut.last.accepted - 1.0, ..cut.last }
        };
        self.measure(noise);
    }

    fn measure(&mut self, noise: f64) {
        let Some(Cut { earlier, first, last, from, is_certain, may_be_shallow }) = self.cut else {
            return;
        };
        let Some((measured, previous)) =
            earlier.filter(|(_, previous)| last.accepted > previous.accepted)
        else {
            return;
        };
        let (latest, saturated) = (Span::between(previous, last), Span::between(first, last));
        // After a long and steep rise the limit is a new one, somewhere above what it averaged.
        let has_risen = latest.calls >= MEMORY
            && from * (1.0 - noise) > 1.3 * latest.rate()
            && latest.rate() > 1.1 * measured.rate()
            && measured.calls > 0.0;
        self.measured = latest.after(measured);
        // What got through is never more than the limit, so a better figure replaces a worse one.
        if latest.calls >= CALLS_PER_STEP && latest.rate() > 1.1 * self.measured.rate() {
            self.measured = latest;
        }
        // While refusals keep coming, the limit never idles. If that lasts, it is the best measure.
        if saturated.calls >= 4.0 {
            self.measured = saturated;
        }
        let rate = self.measured.rate().min(from).max(SLOWEST);

        // One call says little about a rate.
        let least = from * if is_certain { 0.2 / (1.0 + self.measured.calls / 4.0) } else { 0.6 };
        self.rate = (MARGIN * (rate / (1.0 - noise)).min(from)).max(least);
        self.proved = latest.rate().max(saturated.rate()).min(rate).max(SLOWEST);
        (self.easy_calls, self.steps) = ((EASY_CALLS + 20.0 * noise) as u32, 0.0);
        if has_risen && saturated.calls < 4.0 {
            self.measured = Span { calls: 1.0, time: 1.0 / latest.rate() };
            (self.rate, self.proved) = (latest.rate(), latest.rate());
            (self.easy_calls, self.steps) = (0, GENTLE_STEPS + 1.0);
        }
        // A limit with no depth idles while the pace is below it, and refuses as soon as it is above.
        // So it takes nearly the rate that it refused. A deep one soon refuses that too.
        let shallow = SHALLOW_MARGIN * from;
        let is_clean = latest.calls >= EASY_CALLS && saturated.calls < 4.0 && noise < 0.05;
        self.is_shallow =
            may_be_shallow && is_clean && shallow > self.rate && from < 3.5 * latest.rate();
        if self.is_shallow {
            (self.rate, self.easy_calls, self.steps) = (shallow, 0, 0.0);
        } else if may_be_shallow && measured.calls == 0.0 && self.began_low {
            // Nearly all of the first burst was refused, so the search from there idled too.
            (self.rate, self.easy_calls, self.steps) =
                (self.rate.max(0.65 * from), 0, GENTLE_STEPS);
        }
    }

    pub fn embolden(&mut self) {
        (self.easy_calls, self.steps) = (0, self.steps.max(GENTLE_STEPS + 1.0));
    }

    /// The refusals were noise, so what they measured was no limit.
    pub fn search(&mut self) {
        *self = Self {
            next_at: self.next_at,
            ..Self::guess(2.0 * self.rate.max(self.cut.map_or(0.0, |cut| cut.from)), self.bound_at)
        };
    }

    /// Leaves some quiet after the attempt that was sent at `at`. A limit that has refused
    /// the very next call too may charge for refusals, and gets more.
    pub fn pause(&mut self, at: Millis, is_in_run: bool) {
        self.charges_refusals |= is_in_run && self.is_measured() && !self.began_low;
        self.next_at =
            self.next_at.max(at + self.interval() * if self.charges_refusals { 2.0 } else { 1.0 });
    }

    /// A limit has kept calls waiting for `wait`, until `until`.
    pub fn wait_out(&mut self, wait: Millis, until: Millis) {
        if wait >= SHORTEST_WINDOW && self.is_measured() {
            (self.saved, self.easy_calls) = (1.2 * wait * self.measured.rate(), 0);
            self.burst_rate = self.saved / (wait / 5.0).min(LONGEST_BURST);
        } else {
            self.setback = self.setback.max(wait.min(LONGEST_SETBACK));
        }
        self.bound_at = self.bound_at.max(until);
    }

    /// Comes out of an outage at `rate` or more, and rises slowly for about as long as it lasted.
    pub fn resume(&mut self, rate: Option<f64>, length: Millis, now: Millis) {
        if let Some(rate) = rate {
            (self.rate, self.steps) = (rate.max(self.rate), 0.0);
        }
        self.excused += length;
        self.easy_calls = 0;
        (self.setback, self.bound_at) = (length.min(LONGEST_SETBACK), now);
    }

    pub fn forget_at(&self) -> Millis {
        self.bound_at.max(self.next_at) + MINUTE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A pace that was refused at time zero, and again after `accepted` calls in `seconds`.
    fn cut_twice(from: f64, accepted: f64, seconds: f64, noise: f64, is_certain: bool) -> Pace {
        let mut pace = Pace::guess(from / SECOND, 0.0);
        pace.cut(Mark { at: 0.0, accepted: 0.0 }, from / SECOND, noise, is_certain);
        pace.cut(Mark { at: seconds * SECOND, accepted }, from / SECOND, noise, is_certain);
        pace
    }

    #[test]
    fn a_cut_is_to_a_little_below_what_got_through() {
        let cases = [
            ("a limit", cut_twice(10.5, 50.0, 5.0, 0.0, true), 9.2),
            ("one with no depth", cut_twice(12.0, 50.0, 5.0, 0.0, true), 10.44),
            ("far above it", cut_twice(40.0, 10.0, 2.0, 0.0, true), 4.6),
            ("noise takes its share of any rate", cut_twice(14.0, 40.0, 5.0, 0.2, true), 9.2),
            ("it may be noise alone", cut_twice(40.0, 10.0, 2.0, 0.0, false), 24.0),
            ("nothing got through", cut_twice(40.0, 0.0, 2.0, 0.0, true), 40.0),
        ];
        for (case, pace, expected) in cases {
            assert!((pace.per_second() - expected).abs() < 0.01, "{case}: {}", pace.per_second());
        }
    }

    #[test]
    fn the_rate_rises_gently_and_then_steeply_but_only_while_it_is_used() {
        for (calls, idle, expected) in
            [(20, 0.0, 10.0..11.0), (70, 0.0, 30.0..80.0), (70, 900.0, 9.1..9.3)]
        {
            let mut pace = cut_twice(10.5, 50.0, 5.0, 0.0, true);
            (0..calls).for_each(|_| pace.commit(40.0, 0.0, true, pace.ready_at(1.0) + idle));
            assert!(expected.contains(&pace.per_second()), "{calls} calls: {}", pace.per_second());
        }
    }

    #[test]
    fn a_window_that_was_shut_for_long_gets_its_calls_at_once() {
        for (wait, expected) in [(1e3, 217.0), (50e3, 10.0)] {
            let mut pace = cut_twice(100.0, 300.0, 60.0, 0.0, true);
            pace.wait_out(wait, 60e3 + wait);
            assert_eq!(pace.interval().round(), expected, "after {wait}");
        }
    }
}
