//! A cursor over JSON text that knows where each value lies.
//!
//! A parser that builds values would round 64-bit ids and reorder keys, and would
//! refuse a body of which only the start has arrived. This one only finds the
//! edges of values, with no recursion, and stops at what it cannot follow.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::Visitor;

use super::{Field, Syntax};
use crate::{Value, hint};

/// One JSON value, and its offset in the text that it came from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Json<'a> {
    pub raw: &'a str,
    pub at: usize,
}

impl<'a> Json<'a> {
    #[inline(never)]
    pub fn new(text: &'a str, at: usize) -> Self {
        let raw = text.trim_start_matches([' ', '\t', '\r', '\n', '\u{feff}']);
        Self { raw, at: at + text.len() - raw.len() }
    }

    pub fn is_object(self) -> bool {
        self.raw.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.raw.starts_with('[')
    }

    pub fn is_string(self) -> bool {
        self.raw.starts_with('"')
    }

    /// Whether this is missing, `null`, or an empty string, array or object.
    #[inline(never)]
    pub fn is_blank(self) -> bool {
        match self.raw.as_bytes() {
            b"" | b"null" | br#""""# => true,
            [b'[' | b'{', inside @ .., b']' | b'}'] => inside.iter().all(u8::is_ascii_whitespace),
            _ => false,
        }
    }

    /// Whether this is an object that is whole and has nothing after it.
    pub fn is_whole_object(self) -> bool {
        self.is_object() && Cursor { json: self, next: 1 }.closes_after_members()
    }

    /// An object's members, and nothing for any other value.
    pub fn members(self) -> impl Iterator<Item = Field<'a>> {
        let mut cursor = self.inside('{');
        std::iter::from_fn(move || cursor.as_mut()?.member())
    }

    /// An array's items, and nothing for any other value.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let mut cursor = self.inside('[');
        std::iter::from_fn(move || cursor.as_mut()?.value())
    }

    /// The member called `name`. A missing one reads as `null` does.
    #[inline(never)]
    pub fn get(self, name: &str) -> Self {
        self.members()
            .find(|member| member.name == name)
            .map(|member| member.json())
            .unwrap_or_default()
    }

    /// The top-level member called `name`, given only the end of an object's text.
    pub fn get_from_tail(tail: &'a str, name: &str) -> Self {
        let json = Self { raw: tail, at: 0 };
        let key = quote(name);
        let mut starts = memchr::memmem::rfind_iter(tail.as_bytes(), &key);
        // A nested member's object closes before the end of the text.
        let top = starts.find(|&next| Cursor { json, next }.closes_after_members());
        top.and_then(|next| Cursor { json, next }.member())
            .map(|member| member.json())
            .unwrap_or_default()
    }

    /// Where the object ends that has a member at `member`, if it does within `text`.
    pub fn end_of_object(text: &str, member: usize) -> Option<usize> {
        let mut cursor = Cursor { json: Json { raw: text, at: 0 }, next: member };
        while cursor.member().is_some() {}
        let rest = text.get(cursor.next..)?.trim_ascii_start().strip_prefix('}')?;
        Some(text.len() - rest.len())
    }

    /// Whether this is there, and is neither `null` nor `false`.
    pub fn is_set(self) -> bool {
        !matches!(self.raw, "" | "null" | "false")
    }

    /// A string's content, and any other value as it is written. `null` is empty.
    #[inline(never)]
    pub fn text(self) -> Cow<'a, str> {
        match self.raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            None if self.raw == "null" => Cow::Borrowed(""),
            None => Cow::Borrowed(self.raw),
            Some(plain) if !plain.contains('\\') => Cow::Borrowed(plain),
            // Read as bytes, a string may hold raw line breaks, which Telegram accepts.
            Some(plain) => serde_json::Deserializer::from_str(self.raw)
                .deserialize_bytes(LossyText)
                .map_or(Cow::Borrowed(plain), Cow::Owned),
        }
    }

    /// A number that is not negative, also when it is written as a string.
    pub fn number(self) -> Option<f64> {
        hint::number(&self.text())
    }

    fn inside(self, bracket: char) -> Option<Cursor<'a>> {
        self.raw.starts_with(bracket).then_some(Cursor { json: self, next: 1 })
    }
}

impl From<Json<'_>> for Value {
    fn from(json: Json) -> Self {
        match json.raw {
            "null" => Self::Null,
            _ if json.is_string() => Self::Text(json.text().into()),
            raw => raw.parse().map_or(Self::Other, Self::Number),
        }
    }
}

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    serde_json::to_string(text).unwrap_or_default()
}

struct Cursor<'a> {
    json: Json<'a>,
    next: usize,
}

impl<'a> Cursor<'a> {
    #[inline(never)]
    fn member(&mut self) -> Option<Field<'a>> {
        let name = self.value().filter(|name| name.raw.starts_with('"'))?;
        let value = self.value()?;
        Some(Field {
            name: name.text(),
            raw: value.raw,
            at: value.at,
            span: name.at..value.at + value.raw.len(),
            syntax: Syntax::Json,
        })
    }

    fn closes_after_members(mut self) -> bool {
        while self.member().is_some() {}
        self.json.raw.get(self.next..).is_some_and(|rest| rest.trim_ascii() == "}")
    }

    #[inline(never)]
    fn value(&mut self) -> Option<Json<'a>> {
        let bytes = self.json.raw.as_bytes();
        let is_gap = |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, b',' | b':');
        let start = self.next + bytes.get(self.next..)?.iter().position(|byte| !is_gap(byte))?;
        let rest = bytes.get(start..)?;
        let length = match rest.first()? {
            b'}' | b']' => return None,
            b'"' => string_length(rest)?,
            // What lies in an unfinished container is still worth finding.
            b'{' | b'[' => container_length(rest).unwrap_or(rest.len()),
            _ => rest.iter().position(|byte| is_gap(byte) || matches!(byte, b'}' | b']'))?,
        };
        self.next = start + length;
        Some(Json { raw: self.json.raw.get(start..self.next)?, at: self.json.at + start })
    }
}

fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut end = 1;
    loop {
        end += memchr::memchr2(b'"', b'\\', bytes.get(end..)?)?;
        if bytes.get(end) == Some(&b'"') {
            return Some(end + 1);
        }
        end += 2;
    }
}

fn container_length(bytes: &[u8]) -> Option<usize> {
    let (mut end, mut depth) = (0, 0_usize);
    loop {
        match bytes.get(end)? {
            b'"' => end += string_length(bytes.get(end..)?)? - 1,
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth <= 1 => return Some(end + 1),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        end += 1;
    }
}

struct LossyText;

impl Visitor<'_> for LossyText {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_is_found_only_at_its_own_level() {
        let json = Json::new(
            r#" {"a":{"id":1,"s":"}\""},"text":"\"id\":2","i\u0064":9007199254740993}"#,
            0,
        );
        assert_eq!(json.get("id").raw, "9007199254740993");
        assert_eq!(json.get("a").get("s").text(), "}\"");
        assert!(json.is_whole_object());
    }

    #[test]
    fn a_value_that_may_be_cut_short_is_not_offered() {
        assert_eq!(Json::new(r#"{"a":1,"chat_id":12"#, 0).get("chat_id").raw, "");
        assert_eq!(Json::new(r#"{"chat_id":12,"text":"he"#, 0).get("chat_id").raw, "12");
        assert!(!Json::new(r#"{"a":{"b":1}"#, 0).is_whole_object());
    }

    #[test]
    fn a_tail_gives_top_level_members_only() {
        let tail = r#"ext"}],"model":"big","metadata":{"model":"nested"},"n":1}"#;
        assert_eq!(Json::get_from_tail(tail, "model").text(), "big");
        assert_eq!(Json::get_from_tail(r#"x","metadata":{"model":"nested"}}"#, "model").raw, "");
    }
}
