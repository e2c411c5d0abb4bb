//! Which recent attempts failed, in the order in which they were sent.
//!
//! The order of replies would mislead: failures come back at once, and successes slowly.

/// Fewer sources than this may each have a fault of their own.
const SEVERAL: usize = 3;

#[derive(Default)]
pub struct Run {
    /// The number of the latest attempt that has failed.
    pub latest: u64,
    /// Bit `i` is set if attempt `latest - i` failed.
    failed: u128,
}

impl Run {
    /// Notes a failure, and returns the length of the unbroken run that it is in.
    pub fn add(&mut self, number: u64) -> u32 {
        let distance = u32::try_from(number.abs_diff(self.latest)).unwrap_or(u32::MAX);
        if number > self.latest {
            (self.latest, self.failed) = (number, self.failed.unbounded_shl(distance) | 1);
        } else {
            self.failed |= 1u128.unbounded_shl(distance);
        }
        let at = u32::try_from(self.latest - number).unwrap_or(u32::MAX);
        let earlier = self.failed.unbounded_shr(at).trailing_ones();
        let later = self.failed.unbounded_shl(u128::BITS.saturating_sub(at)).leading_ones();
        (earlier + later).max(1)
    }

    /// Notes that an attempt succeeded. If it was sent after the failures, their run is over.
    pub fn is_ended_by(&self, number: u64) -> bool {
        number > self.latest
    }
}

/// The last few distinct calls, resources or credentials that failed.
#[derive(Default)]
pub struct Sources([Option<u64>; SEVERAL]);

impl Sources {
    pub fn add(&mut self, source: u64) {
        if !self.0.contains(&Some(source)) {
            self.0.rotate_right(1);
            self.0[0] = Some(source);
        }
    }

    pub fn are_several(&self) -> bool {
        self.0.iter().all(Option::is_some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_counted_in_the_order_of_sending() {
        let cases: [(&str, &[u64], u32); 6] = [
            ("in order", &[4, 5, 6], 3),
            ("overtaken on the way back", &[6, 4, 5], 3),
            ("broken by an attempt that has not failed", &[3, 4, 6], 1),
            ("long after the last", &[1, 2, 500], 1),
            ("behind a gap", &[9, 3, 5, 4], 3),
            ("too late to matter", &[499, 500, 1], 1),
        ];
        for (case, numbers, expected) in cases {
            let mut run = Run::default();
            let lengths: Vec<_> = numbers.iter().map(|&number| run.add(number)).collect();
            assert_eq!(lengths.last(), Some(&expected), "{case}");
        }
    }

    #[test]
    fn one_source_that_fails_often_is_not_several() {
        for (failed, expected) in
            [(&[1, 1, 1, 1][..], false), (&[1, 2, 1, 2], false), (&[1, 2, 1, 3], true)]
        {
            let mut sources = Sources::default();
            failed.iter().for_each(|&source| sources.add(source));
            assert_eq!(sources.are_several(), expected, "{failed:?}");
        }
    }
}
