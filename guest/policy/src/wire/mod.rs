//! Reading requests and responses in place, without changing a byte of them.

mod body;
mod compose;
mod field;
mod head;
mod json;
mod nesting;

pub use body::{Body, Encoding, Part};
pub use compose::{list, nullable, numeral, object};
pub use field::{Field, Syntax, apply, in_order, remove, splice};
pub use head::{Head, Headers, split_port};
pub use json::{Json, quote};
pub use nesting::Nesting;

/// Where `needle`, which is ASCII, first stands in `text`.
pub fn find_ignoring_case(text: &str, needle: &str) -> Option<usize> {
    let mut windows = text.as_bytes().windows(needle.len().max(1));
    windows.position(|window| window.eq_ignore_ascii_case(needle.as_bytes()))
}

/// Whether `text` holds `phrase`, in any letter case.
pub fn mentions(text: &str, phrase: &str) -> bool {
    find_ignoring_case(text, phrase).is_some()
}

/// Whether `text` starts with `prefix`, in any letter case.
pub fn starts_with(text: &str, prefix: &str) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

/// Whether `text` is one or more decimal digits.
pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `text` before and after its first `separator`, which is ASCII; or all of it, and nothing.
pub fn cut(text: &str, separator: u8) -> (&str, &str) {
    memchr::memchr(separator, text.as_bytes())
        .and_then(|at| text.get(..at).zip(text.get(at + 1..)))
        .unwrap_or((text, ""))
}

/// The parts of `text` between its `separator`s, which are ASCII, but for the empty ones.
pub fn pieces(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        while !rest.is_empty() {
            let piece;
            (piece, rest) = cut(rest, separator);
            if !piece.is_empty() {
                return Some(piece);
            }
        }
        None
    })
}

/// The longest start of `text` whose characters all pass `keep`, and the rest.
pub fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    let end = text.find(|c| !keep(c)).unwrap_or(text.len());
    text.split_at_checked(end).unwrap_or((text, ""))
}
