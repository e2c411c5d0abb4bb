//! JSON5 as a tree, with errors that never quote the text: it may hold secrets.

use std::fmt;

use json5::ErrorCode;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use crate::Value;
use crate::wire::{list, object, quote};

const MAX_DEPTH: usize = 128;
const TOO_DEEP: &str = "too deep";

pub enum Node {
    Object(Vec<(String, Node)>),
    List(Vec<Node>),
    Boolean(bool),
    Leaf(Value),
}

impl Node {
    /// An object's members, and none for any other node.
    pub fn members(&self) -> &[(String, Node)] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    pub fn has(&self, key: &str) -> bool {
        self.members().iter().any(|(name, _)| name == key)
    }

    pub fn to_value(&self) -> Value {
        if let Self::Leaf(value) = self { value.clone() } else { Value::Other }
    }

    /// As strict JSON, in which a number that JSON cannot hold is a string.
    pub fn to_json(&self) -> String {
        match self {
            Self::Object(members) => {
                object(members.iter().map(|(key, node)| (key.as_str(), node.to_json())))
            }
            Self::List(items) => list(items.iter().map(Self::to_json)),
            Self::Boolean(truth) => truth.to_string(),
            Self::Leaf(value) => to_json(value),
        }
    }
}

pub fn to_json(value: &Value) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Number(number) if number.is_finite() => number.to_string(),
        Value::Number(number) => quote(&number.to_string()),
        Value::Text(text) => quote(text),
        Value::Other => "{}".into(),
    }
}

pub fn parse(text: &str) -> Result<Node, String> {
    let error: json5::Error = match json5::from_str(&without_lone_surrogates(text)) {
        Ok(node) => return Ok(node),
        Err(error) => error,
    };
    if error.to_string().starts_with(TOO_DEEP) {
        return Err(format!("is nested more than {MAX_DEPTH} levels deep"));
    }
    if error.code() == Some(ErrorCode::EofParsingValue) && is_blank(text) {
        return Ok(Node::Object(Vec::new()));
    }
    let what = error.code().map_or("a value cannot be read".into(), |code| code.to_string());
    let place = error.position().map_or("at its end".into(), |position| {
        format!("at line {}, column {}", position.line + 1, position.column + 1)
    });
    Err(format!("is not valid JSON5 {place}: {what}"))
}

/// JavaScript writes half an emoji as `\ud83d`, which is JSON5 but fits in no Rust string.
fn without_lone_surrogates(text: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::with_capacity(text.len()), text);
    while let Some((before, escape)) = rest.find('\\').and_then(|at| rest.split_at_checked(at)) {
        let (length, replacement) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, None),
            (Some(0xD800..=0xDFFF), _) => (6, Some("\\uFFFD")),
            _ => (escape.ceil_char_boundary(2), None),
        };
        let (written, after) = escape.split_at_checked(length).unwrap_or((escape, ""));
        mended.extend([before, replacement.unwrap_or(written)]);
        rest = after;
    }
    mended + rest
}

/// Whether `text` is only space and comments, so that anything after it is the document.
fn is_blank(text: &str) -> bool {
    json5::from_str::<()>(&format!("{text}\nnull")).is_ok()
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Nested { depth: 0 }.deserialize(deserializer)
    }
}

#[derive(Clone, Copy)]
struct Nested {
    depth: usize,
}

impl Nested {
    fn inner<E: Error>(self) -> Result<Self, E> {
        if self.depth < MAX_DEPTH {
            Ok(Self { depth: self.depth + 1 })
        } else {
            Err(E::custom(TOO_DEEP))
        }
    }
}

impl<'de> DeserializeSeed<'de> for Nested {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! leaves {
    ($($visit:ident($($name:tt: $type:ty)?) => $value:expr,)*) => {
        $(fn $visit<E>(self $(, $name: $type)?) -> Result<Node, E> { Ok(Node::Leaf($value)) })*
    };
}

impl<'de> Visitor<'de> for Nested {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    leaves! {
        visit_unit() => Value::Null,
        visit_i64(number: i64) => Value::Number(number as f64),
        visit_u64(number: u64) => Value::Number(number as f64),
        visit_i128(number: i128) => Value::Number(number as f64),
        visit_u128(number: u128) => Value::Number(number as f64),
        visit_f64(number: f64) => Value::Number(number),
        visit_str(text: &str) => Value::Text(text.into()),
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Node, E> {
        Ok(Node::Boolean(truth))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let (inner, mut items) = (self.inner()?, Vec::new());
        while let Some(item) = access.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let (inner, mut members) = (self.inner()?, Vec::new());
        while let Some(key) = access.next_key()? {
            members.push((key, access.next_value_seed(inner)?));
        }
        Ok(Node::Object(members))
    }
}
