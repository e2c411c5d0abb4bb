//! Text with `*` in it. It is matched in one pass, in any letter case, with no backtracking.

use std::ops::Range;

use super::read::{self, Node};

/// Stands for any one digit. UTF-8 has no such byte.
pub const DIGIT: u8 = 0xff;

#[derive(Debug)]
pub struct Glob {
    /// What comes before the first `*`, and after each.
    first: Vec<u8>,
    rest: Vec<Vec<u8>>,
    /// One byte that a match has, and where: at the start, or else this far from the end.
    probe: Option<(u8, Option<usize>)>,
}

impl Glob {
    #[inline(never)]
    pub fn new(text: &[u8]) -> Self {
        let mut parts = text.split(|&byte| byte == b'*').map(<[u8]>::to_ascii_lowercase);
        let (first, rest): (_, Vec<_>) = (parts.next().unwrap_or_default(), parts.collect());
        let from_end = || rest.last().and_then(|last| Some((*last.first()?, Some(last.len()))));
        let probe = first.first().map(|&byte| (byte, None)).or_else(from_end);
        Self { first, rest, probe }
    }

    pub fn read(node: &Node) -> Self {
        Self::new(read::text(node).as_bytes())
    }

    #[inline]
    pub fn matches(&self, text: &str) -> bool {
        // Nearly every text that does not match is told by one byte.
        let may_match = self.probe.is_none_or(|(wanted, from_end)| {
            let at = from_end.map_or(0, |length| text.len().wrapping_sub(length));
            text.as_bytes().get(at).is_some_and(|&byte| is_same(wanted, byte))
        });
        may_match && self.star(text, 0).is_some()
    }

    /// If `text` matches, the part of it that `*` number `wanted` stands for.
    #[inline(never)]
    pub fn star(&self, text: &str, wanted: usize) -> Option<Range<usize>> {
        let (text, mut at) = (text.as_bytes(), self.first.len());
        let Some((last, middle)) = self.rest.split_last() else {
            return is_equal(&self.first, text).then_some(0..0);
        };
        let end = text.len().checked_sub(last.len()).filter(|&end| end >= at)?;
        if !is_equal(&self.first, text.get(..at)?) || !is_equal(last, text.get(end..)?) {
            return None;
        }
        let mut found = None;
        for (index, part) in middle.iter().enumerate().filter(|(_, part)| !part.is_empty()) {
            let mut windows = text.get(at..end)?.windows(part.len());
            let start = at + windows.position(|window| is_equal(part, window))?;
            if index == wanted {
                found = Some(at..start);
            }
            at = start + part.len();
        }
        found.or(Some(at..end))
    }
}

#[inline]
fn is_same(wanted: u8, byte: u8) -> bool {
    wanted == byte.to_ascii_lowercase() || (wanted == DIGIT && byte.is_ascii_digit())
}

#[inline]
fn is_equal(part: &[u8], text: &[u8]) -> bool {
    part.len() == text.len() && part.iter().zip(text).all(|(&wanted, &byte)| is_same(wanted, byte))
}

/// A long list of names, a few of which have a `*`.
#[derive(Debug, Default)]
pub struct Words {
    /// In order.
    exact: Vec<String>,
    globs: Vec<Glob>,
}

impl Words {
    /// Each string holds one name, or several with spaces between them.
    pub fn read(node: &Node) -> Self {
        let mut words = Self::default();
        node.each(&mut |item| {
            item.must_be("a string of names", item.json.is_string());
            for word in item.json.text().split_ascii_whitespace() {
                if item.short(word).contains('*') {
                    words.globs.push(Glob::new(word.as_bytes()));
                } else if let Err(place) = words.place(word) {
                    words.exact.insert(place, word.into());
                }
            }
        });
        words
    }

    pub fn has(&self, word: &str) -> bool {
        self.lists(word) || self.globs.iter().any(|glob| glob.matches(word))
    }

    /// Whether `word` is there as it is spelt, so that showing it gives nothing away.
    pub fn lists(&self, word: &str) -> bool {
        self.place(word).is_ok()
    }

    /// Lengths are compared first, since that is cheap and settles most steps.
    #[inline(never)]
    fn place(&self, word: &str) -> Result<usize, usize> {
        self.exact.binary_search_by(|known| {
            known.len().cmp(&word.len()).then_with(|| known.bytes().cmp(word.bytes()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        let cases = [
            ("send*", "sendMessage", Some("Message")),
            ("send*", "SEND", Some("")),
            ("send*", "sen", None),
            ("*photo", "setChatPhoto", Some("setChat")),
            ("a*a", "a", None),
            ("*:*", "model:predict", Some("model")),
            ("*quota*exceeded*", "Quota was exceeded.", Some("")),
            ("*quota*exceeded*", "exceeded quota", None),
            ("get", "getMe", None),
            ("get", "", None),
            ("é*", "état", Some("tat")),
        ];
        for (glob, text, star) in cases {
            let compiled = Glob::new(glob.as_bytes());
            assert_eq!(compiled.star(text, 0).map(|range| &text[range]), star, "{glob} {text}");
            assert_eq!(compiled.matches(text), star.is_some(), "{glob} {text}");
        }
    }
}
