//! Names that are made from a request, such as `{field.chat_id} {field.message_id}`.

use super::pattern::is_name;
use super::read::{self, Problem, Read};
use super::test::Pointer;
use crate::wire::{Json, cut};

#[derive(Debug)]
pub struct Template {
    pub parts: Vec<Part>,
}

/// Literal text, and then the first of `sources` that the request has.
#[derive(Debug)]
pub struct Part {
    pub text: String,
    pub sources: Vec<Source>,
    pub is_optional: bool,
}

#[derive(Debug)]
pub enum Source {
    /// A placeholder of the route's pattern or of the base. Failing that, one of [`Source::GIVEN`].
    Named(String),
    /// In the query, or else in the body.
    Field(Pointer),
    Query(String),
    Header(String),
}

impl Template {
    pub fn read(json: Json) -> Read<Self> {
        let text = read::text(json)?;
        let (mut parts, mut rest) = (Vec::new(), text.as_str());
        while !rest.is_empty() {
            let (literal, opened) = cut(rest, b'{');
            let (inside, after) = cut(opened, b'}');
            let mut part = Part { text: literal.into(), sources: Vec::new(), is_optional: true };
            if literal.len() < rest.len() {
                if inside.len() == opened.len() {
                    return Err(Problem::new("has a { with no }"));
                }
                part.is_optional = inside.ends_with('?');
                for source in inside.trim_end_matches('?').split('|') {
                    part.sources.push(Source::new(source)?);
                }
            }
            parts.push(part);
            rest = after;
        }
        Ok(Self { parts })
    }

    /// Refuses a `{name}` that is neither given for every request nor `is_captured`.
    pub fn check(&self, is_captured: &dyn Fn(&str) -> bool) -> Read<()> {
        for source in self.parts.iter().flat_map(|part| &part.sources) {
            if let Source::Named(name) = source
                && !Source::GIVEN.contains(&name.as_str())
                && !is_captured(name)
            {
                return Err(Source::unknown(name));
            }
        }
        Ok(())
    }
}

impl Source {
    const GIVEN: [&str; 5] = ["method", "path", "url", "route", "model"];

    fn new(text: &str) -> Read<Self> {
        Ok(match cut(text, b'.') {
            _ if is_name(text) => Self::Named(text.into()),
            (_, "") => return Err(Self::unknown(text)),
            ("field", name) => Self::Field(Pointer::new(&["/", name].concat())?),
            ("query", name) => Self::Query(name.into()),
            ("header", name) => Self::Header(read::header_name(name)?),
            _ => return Err(Self::unknown(text)),
        })
    }

    fn unknown(name: &str) -> Problem {
        let allowed = "}, but may use only a placeholder of `match` or `base`, {field.NAME}, \
            {query.NAME}, {header.NAME}, {method}, {path}, {url}, {route} and {model}";
        Problem::new(&["uses {", name, allowed].concat())
    }
}
