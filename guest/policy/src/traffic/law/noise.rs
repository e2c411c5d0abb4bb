//! Telling a limit from bad luck.
//!
//! A limit lets through what it has let through before. So the refusals among attempts
//! that stay within what has been proved are noise, which slowing down does not cure.
//! Only refusals in excess of the noise are a reason to slow down.

/// The share of refusals that is assumed at first, and how many attempts that guess is worth.
const PRIOR: f64 = 0.15;
const PRIOR_WEIGHT: f64 = 4.0;
/// About how many attempts the estimate looks back over.
const MEMORY: f64 = 64.0;
const LEAST: f64 = 0.002;
/// A server that refuses more than this is as good as down, and is treated so.
const MOST: f64 = 0.7;
/// A run of refusals that noise gives less often than this is not noise.
const IMPROBABLE: f64 = 0.003;

pub struct Noise {
    attempts: f64,
    refusals: f64,
    /// Page's cumulative sum: the log of the odds that the latest refusals are more than noise.
    excess: f64,
    /// How many refusals have passed for noise since the last cut.
    tolerated: u32,
    /// How many attempts have lately been accepted between runs of refusals, whatever their cause.
    gap: f64,
}

impl Default for Noise {
    fn default() -> Self {
        Self {
            attempts: PRIOR_WEIGHT,
            refusals: PRIOR * PRIOR_WEIGHT,
            excess: 0.0,
            tolerated: 0,
            gap: 1.0 / PRIOR,
        }
    }
}

impl Noise {
    /// The share of attempts that are refused at any rate.
    pub fn share(&self) -> f64 {
        (self.refusals / self.attempts).clamp(LEAST, MOST)
    }

    pub fn is_loud(&self) -> bool {
        self.share() >= 0.2
    }

    /// Counts an attempt that no limit should refuse.
    pub fn count_attempt(&mut self) {
        let kept = 1.0 - 1.0 / MEMORY;
        (self.attempts, self.refusals) = (self.attempts * kept + 1.0, self.refusals * kept);
    }

    /// Counts the refusal of such an attempt. One that follows another refusal may have met the
    /// same shut window, so it is no sample at all.
    pub fn count_refusal(&mut self, follows_success: bool) {
        if follows_success {
            self.refusals += 1.0;
        } else {
            self.attempts = (self.attempts - 1.0).max(PRIOR_WEIGHT);
        }
    }

    /// Counts refusals that have been shown to be noise. Unless they are `additional`, they replace the rest.
    pub fn count_many(&mut self, refusals: f64, attempts: f64, additional: bool) {
        if additional {
            return (self.attempts, self.refusals) =
                (self.attempts + attempts, self.refusals + refusals / 2.0);
        }
        (self.attempts, self.excess) = (MEMORY / 4.0, 0.0);
        self.refusals = self.attempts * refusals / (attempts + PRIOR_WEIGHT);
    }

    /// A limit has shown itself, which explains the refusals better than the guess of noise did.
    pub fn discard_prior(&mut self) {
        if self.attempts < MEMORY / 5.0 {
            (self.attempts, self.refusals) = (MEMORY / 5.0, 0.02 * MEMORY / 5.0);
        }
    }

    pub fn count_gap(&mut self, accepted: f64) {
        self.gap += (accepted.min(20.0) - self.gap) / 4.0;
    }

    /// The shortest run of refusals that noise does not explain.
    pub fn improbable_run(&self) -> u32 {
        (IMPROBABLE.ln() / self.share().max((1.0 / self.gap).min(0.5)).ln()).ceil() as u32
    }

    /// Weighs a refusal that came `accepted` attempts after the one before, and says whether
    /// refusals now exceed the noise.
    pub fn is_exceeded(&mut self, accepted: f64) -> bool {
        let noise = self.share();
        let limited = noise + (1.0 - noise) * (0.08 + 2.0 * noise).min(0.5);
        let relief = ((1.0 - noise) / (1.0 - limited)).ln();
        self.excess = (self.excess - accepted * relief).max(0.0) + (limited / noise).ln();
        // The noisier the server, the more chances it has to raise a false alarm.
        self.tolerated += 1;
        self.excess > 2.0 + (10.0 * noise).min(3.5)
    }

    /// Whether the last refusal began a new cluster of them.
    pub fn is_quiet_after(&self, accepted: f64) -> bool {
        accepted * self.share().max(0.1) > self.excess
    }

    /// Whether so many refusals have passed for noise that it should be measured again.
    pub fn is_stale(&self) -> bool {
        self.tolerated >= 12
    }

    pub fn reset_excess(&mut self) {
        (self.excess, self.tolerated) = (0.0, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_share(share: f64) -> Noise {
        let mut noise = Noise::default();
        for _ in 0..500 {
            noise.count_attempt();
            noise.refusals += share;
            noise.count_gap(1.0 / share);
        }
        noise
    }

    #[test]
    fn only_refusals_beyond_the_noise_raise_the_alarm() {
        let cases = [
            // The noise, the attempts accepted between refusals, and the refusal that raises it.
            (0.0, 30.0, Some(1)),
            (0.1, 9.0, None),
            (0.1, 1.0, Some(3)),
            (0.5, 1.0, None),
            (0.5, 0.0, Some(14)),
        ];
        for (share, accepted, expected) in cases {
            let mut noise = with_share(share);
            let alarm = (1..200).find(|_| noise.is_exceeded(accepted));
            assert_eq!(alarm, expected, "{share} of noise, one refusal in {}", accepted + 1.0);
        }
    }

    #[test]
    fn a_noisy_server_needs_a_longer_run_to_be_down() {
        let runs = [0.0, 0.1, 0.3, 0.5].map(|share| with_share(share).improbable_run());
        assert_eq!(runs, [2, 3, 5, 9]);
    }
}
