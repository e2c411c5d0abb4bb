//! A request body, as far as the host has shown it.

use std::borrow::Cow;

use super::{Field, Headers, Json, Syntax, cut, starts_with};

/// A request body, or one part of a multipart one, as far as it has been shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub offset: u32,
    pub size: u32,
    pub text: String,
}

/// How a request body is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Multipart,
    /// JSON if it looks like it, else a form. `curl -d` labels both as forms.
    Text,
}

impl Encoding {
    pub fn of(headers: &Headers) -> Self {
        if headers.says("content-type", "multipart/") { Self::Multipart } else { Self::Text }
    }
}

/// The top-level fields of a request body.
#[derive(Default)]
pub struct Body<'a> {
    pub fields: Vec<Field<'a>>,
    /// Whether no field is missing, and offsets are exact. Only then may it be edited.
    pub whole: bool,
    /// The body itself, if it is a JSON object.
    pub object: Option<Json<'a>>,
    /// A multipart body's first delimiter line, and its offset.
    pub delimiter: Option<(&'a str, usize)>,
}

impl<'a> Body<'a> {
    /// Reads `text`, which is `whole` or only the start of a body.
    pub fn from_text(text: &'a str, whole: bool) -> Self {
        let json = Json::new(text, 0);
        if json.is_object() {
            return Self {
                fields: json.members().collect(),
                whole,
                object: Some(json),
                delimiter: None,
            };
        }
        let mut fields = Field::parse_form(text);
        if !whole {
            fields.pop();
        }
        Self { fields, whole, ..Self::default() }
    }

    /// Reads the parts of a body, which is `complete` or still arriving.
    pub fn from_parts(encoding: Encoding, parts: &'a [Part], complete: bool) -> Self {
        match (encoding, parts.first()) {
            (Encoding::Multipart, Some(first)) => Self {
                fields: parts.iter().filter_map(form_data).collect(),
                whole: complete,
                object: None,
                delimiter: Some((cut(&first.text, b'\r').0, first.offset as usize)),
            },
            (Encoding::Text, Some(all)) => Self::from_text(&all.text, complete && is_exact(all)),
            (_, None) => Self::default(),
        }
    }

    pub fn field(&self, name: &str) -> Option<&Field<'a>> {
        self.fields.iter().find(|field| field.name == name)
    }
}

fn is_exact(part: &Part) -> bool {
    part.text.len() == part.size as usize
}

fn form_data(part: &Part) -> Option<Field<'_>> {
    let (head, content) = part.text.split_once("\r\n\r\n").unwrap_or((&part.text, ""));
    let disposition = Headers::parse(head).get("content-disposition")?;
    let name =
        disposition.split(';').map(str::trim).find(|parameter| starts_with(parameter, "name="))?;
    let start = part.offset as usize;
    let (raw, syntax) = match content.strip_suffix("\r\n") {
        Some(raw) if is_exact(part) => (raw, Syntax::Part),
        _ => ("", Syntax::Opaque),
    };
    Some(Field {
        name: Cow::Borrowed(cut(name, b'=').1.trim_matches('"')),
        raw,
        at: start.checked_add(part.text.len() - content.len())?,
        span: start..start.checked_add(part.size as usize)?,
        syntax,
    })
}
