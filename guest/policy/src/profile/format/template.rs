//! Names that are made from a request, such as `{field.chat_id} {field.message_id}`.

use super::read::{self, Node, is_name};
use super::test::Pointer;
use crate::wire::{cut, pieces};

/// The names that every request has.
const GIVEN: [&str; 5] = ["method", "path", "url", "route", "model"];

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
    /// A placeholder of the route's pattern or of the base. Failing that, one of [`GIVEN`].
    Named(String),
    /// In the query, or else in the body.
    Field(Pointer),
    Query(String),
    Header(String),
}

impl Template {
    /// `is_captured` says which placeholders the route's patterns and the base have.
    pub fn read(node: &Node, is_captured: &dyn Fn(&str) -> bool) -> Self {
        let text = read::text(node);
        let (mut parts, mut rest) = (Vec::new(), text.as_str());
        while !rest.is_empty() {
            let (literal, opened) = cut(rest, b'{');
            let (inside, after) = cut(opened, b'}');
            if literal.len() < rest.len() && (inside.len() == opened.len() || inside.is_empty()) {
                node.fail(&["has a { with no }, or with nothing before it"]);
            }
            let names = inside.strip_suffix('?');
            let sources = pieces(names.unwrap_or(inside), b'|')
                .map(|name| Source::new(name, node, is_captured));
            let is_optional = names.is_some() || inside.is_empty();
            parts.push(Part { text: literal.into(), sources: sources.collect(), is_optional });
            rest = after;
        }
        Self { parts }
    }
}

impl Source {
    fn new(text: &str, node: &Node, is_captured: &dyn Fn(&str) -> bool) -> Self {
        match cut(text, b'.') {
            ("field", name) if !name.is_empty() => {
                Self::Field(Pointer::new(&["/", name].concat(), node))
            }
            ("query", name) if !name.is_empty() => Self::Query(name.into()),
            ("header", name) if !name.is_empty() => Self::Header(node.header_name(name)),
            _ => {
                if !(is_name(text) && (GIVEN.contains(&text) || is_captured(text))) {
                    let allowed = "}, but may use only a placeholder of `match` or `base`, {field.NAME}, \
                        {query.NAME}, {header.NAME}, {method}, {path}, {url}, {route} and {model}";
                    node.fail(&["uses {", text, allowed]);
                }
                Self::Named(text.into())
            }
        }
    }
}
