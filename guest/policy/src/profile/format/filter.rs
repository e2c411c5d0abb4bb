//! A test of one instruction that rules out most patterns before any is matched.

use super::glob::DIGIT;
use super::pattern::Segments;

/// A set of marks that path segments have: a hash of their first two bytes, and whether they have
/// a colon. A path has the marks of all its segments, and a pattern those of which it needs one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Filter(u64);

impl Filter {
    /// Every path has this mark.
    pub const ANY: Self = Self(1);
    const COLON: Self = Self(2);

    pub fn of_path(path: &Segments) -> Self {
        path.iter().fold(Self::ANY, |filter, segment| {
            let colon =
                if segment.bytes().any(|byte| byte == b':') { Self::COLON } else { Self::ANY };
            filter.or(colon).or(Self::of_start(segment.as_bytes()).unwrap_or(Self::ANY))
        })
    }

    /// A mark that every segment has which matches `glob`.
    pub fn of_glob(glob: &[u8]) -> Self {
        let other = if glob.contains(&b':') { Self::COLON } else { Self::ANY };
        let is_literal = !glob.iter().take(2).any(|byte| matches!(*byte, b'*' | DIGIT));
        Self::of_start(glob).filter(|_| is_literal).unwrap_or(other)
    }

    fn of_start(text: &[u8]) -> Option<Self> {
        let [first, second] = text.first_chunk()?.map(|byte| u32::from(byte.to_ascii_lowercase()));
        Some(Self(4 << ((first * 7 + second) % 62)))
    }

    pub fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}
