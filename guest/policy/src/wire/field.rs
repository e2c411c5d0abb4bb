//! Named values in JSON, forms and multipart, and edits that touch nothing else.

use std::borrow::Cow;
use std::ops::Range;

use super::{Json, cut, quote};
use crate::Splice;

/// How a field's value is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Form,
    /// A part of a multipart body.
    Part,
    /// A part whose content was not shown, such as a file.
    Opaque,
}

/// One named value, and where it lies.
#[derive(Clone, Debug)]
pub struct Field<'a> {
    pub name: Cow<'a, str>,
    /// The value as it is written, and its offset.
    pub raw: &'a str,
    pub at: usize,
    /// The name and the value, without the separators around them.
    pub span: Range<usize>,
    pub syntax: Syntax,
}

impl<'a> Field<'a> {
    /// The fields of a query string or a form body.
    pub fn parse_form(text: &'a str) -> Vec<Self> {
        let mut next = 0;
        let fields = text.split('&').filter_map(|pair| {
            let span = next..next + pair.len();
            next = span.end + 1;
            let (name, raw) = cut(pair, b'=');
            let (name, _) = form_urlencoded::parse(name.as_bytes()).next()?;
            Some(Self { name, raw, at: span.end - raw.len(), span, syntax: Syntax::Form })
        });
        fields.collect()
    }

    /// The value, decoded.
    pub fn text(&self) -> Cow<'a, str> {
        match self.syntax {
            Syntax::Json => self.json().text(),
            Syntax::Form if self.raw.contains(['%', '+']) => {
                let pair = format!("={}", self.raw);
                Cow::Owned(
                    form_urlencoded::parse(pair.as_bytes()).map(|(_, value)| value).collect(),
                )
            }
            Syntax::Form | Syntax::Part | Syntax::Opaque => Cow::Borrowed(self.raw),
        }
    }

    /// The value as it is written, read as JSON.
    pub fn json(&self) -> Json<'a> {
        Json::new(self.raw, self.at)
    }

    /// Whether the value is one of the usual spellings of true.
    pub fn is_true(&self) -> bool {
        let text = self.text();
        ["true", "yes", "1"].iter().any(|truth| text.trim().eq_ignore_ascii_case(truth))
    }

    /// The edit that gives this field another value.
    pub fn set(&self, text: &str) -> Splice {
        let encoded = match self.syntax {
            Syntax::Json => quote(text),
            Syntax::Form => form_urlencoded::byte_serialize(text.as_bytes()).collect(),
            Syntax::Part | Syntax::Opaque => text.to_owned(),
        };
        splice(self.at..self.at + self.raw.len(), encoded)
    }
}

pub fn splice(range: Range<usize>, text: String) -> Splice {
    Splice { start: range.start as u32, end: range.end as u32, text }
}

/// The edits that take the `doomed` fields out of a list, each with one separator.
pub fn remove(fields: &[Field], doomed: impl Fn(&Field) -> bool) -> Vec<Splice> {
    let mut splices = Vec::new();
    let mut kept_any = false;
    let mut previous_end = 0;
    let mut fields = fields.iter().peekable();
    while let Some(field) = fields.next() {
        let Range { start, end } = field.span;
        if !doomed(field) {
            kept_any = true;
        } else if matches!(field.syntax, Syntax::Part | Syntax::Opaque) {
            splices.push(splice(start..end, String::new()));
        } else if kept_any {
            splices.push(splice(previous_end..end, String::new()));
        } else {
            splices.push(splice(
                start..fields.peek().map_or(end, |next| next.span.start),
                String::new(),
            ));
        }
        previous_end = end;
    }
    splices
}

/// Splices that do not overlap, in the order of their places.
pub fn in_order(mut splices: Vec<Splice>) -> Vec<Splice> {
    splices.sort_unstable_by_key(|splice| (splice.start, splice.end));
    splices
}

/// `text` with `splices` made.
pub fn apply(text: &str, splices: Vec<Splice>) -> String {
    let mut edited = String::with_capacity(text.len());
    let mut next = 0;
    for splice in in_order(splices) {
        edited.push_str(text.get(next..splice.start as usize).unwrap_or_default());
        edited.push_str(&splice.text);
        next = splice.end as usize;
    }
    edited + text.get(next..).unwrap_or_default()
}
