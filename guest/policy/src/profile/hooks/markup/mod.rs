//! Rewriting a request whose markup Telegram refused, so that it arrives as plain text.

mod html;
mod markdown;

use crate::Splice;
use crate::wire::{Body, Field, Json, Syntax, apply, in_order, remove};

/// Fields that hold objects with parse modes of their own.
const CONTAINERS: [&str; 9] = [
    "media",
    "result",
    "results",
    "input_message_content",
    "checklist",
    "tasks",
    "options",
    "reply_parameters",
    "explanation_media",
];

/// `results[].input_message_content` is the deepest that Telegram goes.
const MAX_DEPTH: usize = 4;

/// The edits that turn a request into plain text.
#[derive(Debug, Default)]
pub struct PlainText {
    pub query: Option<String>,
    pub splices: Vec<Splice>,
    /// Whether link targets had to be left out, to stay within Telegram's limit.
    pub links_dropped: bool,
}

/// Returns `None` if the request has no parse mode to take off.
#[inline(never)]
pub fn plain_text(query: &str, body: &Body) -> Option<PlainText> {
    if !body.whole {
        return None;
    }
    let mut rewriter = Rewriter { links_dropped: false };
    let [in_query, splices] = rewriter.fields([&Field::parse_form(query), &body.fields], "", 0);
    let splices = in_order(splices);
    let query = (!in_query.is_empty()).then(|| apply(query, in_query));
    (query.is_some() || !splices.is_empty()).then_some(PlainText {
        query,
        splices,
        links_dropped: rewriter.links_dropped,
    })
}

struct Rewriter {
    links_dropped: bool,
}

impl Rewriter {
    /// The edits to each of several lists of fields that together are one object's, inside `parent`.
    fn fields<const N: usize>(
        &mut self,
        lists: [&[Field]; N],
        parent: &str,
        depth: usize,
    ) -> [Vec<Splice>; N] {
        let all = || lists.iter().copied().flatten();
        let modes: Vec<_> = MODE_FIELDS
            .iter()
            .filter_map(|&name| {
                Some((name, Mode::named(&all().find(|field| field.name == name)?.text())?))
            })
            .collect();
        let mode =
            |name: &str| modes.iter().find(|(field, _)| *field == name).map(|&(_, mode)| mode);
        let markup = |text: &str| {
            governance(text, parent).iter().find_map(|&(name, limit)| Some((mode(name)?, limit)))
        };

        lists.map(|fields| {
            // A mode overrides a list of entities, which must not come alive over the new text.
            let mut splices = remove(fields, |field| {
                mode(&field.name).is_some() || text_under(&field.name).and_then(markup).is_some()
            });
            for field in fields.iter().filter(|field| field.syntax != Syntax::Opaque) {
                if CONTAINERS.contains(&&*field.name) && depth < MAX_DEPTH {
                    splices.extend(self.container(field, depth + 1));
                } else if let Some((mode, limit)) = markup(&field.name) {
                    let text = field.text();
                    let plain = self.strip(&text, mode, limit);
                    splices.extend((plain != text).then(|| field.set(&plain)));
                }
            }
            splices
        })
    }

    /// Outside a JSON body, and sometimes inside one, a nested value is JSON in a string.
    fn container(&mut self, field: &Field, depth: usize) -> Vec<Splice> {
        if field.syntax == Syntax::Json && !field.raw.starts_with('"') {
            return self.value(field.json(), &field.name, depth);
        }
        let text = field.text();
        let inner = self.value(Json::new(&text, 0), &field.name, depth);
        if inner.is_empty() { inner } else { vec![field.set(&apply(&text, inner))] }
    }

    fn value(&mut self, json: Json, name: &str, depth: usize) -> Vec<Splice> {
        let objects = json.items().chain([json]).filter(|json| json.is_object());
        let edits = objects
            .flat_map(|object| self.fields([&object.members().collect::<Vec<_>>()], name, depth));
        edits.flatten().collect()
    }

    fn strip(&mut self, text: &str, mode: Mode, limit: usize) -> String {
        let strip = |links| match mode {
            Mode::Html => html::strip(text, links),
            Mode::Markdown(dialect) => markdown::strip(text, dialect, links),
        };
        let mut plain = strip(Links::Written);
        if plain.encode_utf16().count() > limit {
            let shorter = strip(Links::Dropped);
            self.links_dropped |= shorter != plain;
            plain = shorter;
        }
        // Text that is nothing but markup was meant to be read, and Telegram refuses blank text.
        if plain.trim().is_empty() { text.into() } else { plain }
    }
}

const MODE_FIELDS: [&str; 7] = [
    "parse_mode",
    "text_parse_mode",
    "question_parse_mode",
    "explanation_parse_mode",
    "description_parse_mode",
    "quote_parse_mode",
    "paid_media_caption_parse_mode",
];

/// Each mode field that may govern a text field, with the most UTF-16 units that it then may have.
fn governance(field: &str, parent: &str) -> &'static [(&'static str, usize)] {
    match (field, parent) {
        ("text", "options" | "tasks") => &[("text_parse_mode", 100), ("parse_mode", 100)],
        // The second is a gift's.
        ("text", _) => &[("parse_mode", 4096), ("text_parse_mode", 128)],
        ("message_text", _) => &[("parse_mode", 4096)],
        ("caption", _) => &[("parse_mode", 1024)],
        ("title", "checklist") => &[("parse_mode", 255)],
        ("question", _) => &[("question_parse_mode", 300)],
        ("explanation", _) => &[("explanation_parse_mode", 200)],
        ("description", _) => &[("description_parse_mode", 1024)],
        ("quote", _) => &[("quote_parse_mode", 1024)],
        ("paid_media_caption", _) => &[("paid_media_caption_parse_mode", 1024)],
        _ => &[],
    }
}

/// The text field that a list of entities marks up.
fn text_under(field: &str) -> Option<&str> {
    if field == "entities" { Some("text") } else { field.strip_suffix("_entities") }
}

#[derive(Clone, Copy)]
enum Mode {
    Html,
    Markdown(markdown::Dialect),
}

impl Mode {
    fn named(name: &str) -> Option<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "html" => Some(Self::Html),
            "markdown" => Some(Self::Markdown(markdown::Dialect::Legacy)),
            "markdownv2" => Some(Self::Markdown(markdown::Dialect::V2)),
            _ => None,
        }
    }
}

/// What becomes of a link's target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Written,
    Dropped,
}

impl Links {
    /// Ends a link whose text is `plain[start..]`.
    pub fn close(self, plain: &mut String, start: usize, target: &str) {
        let text = plain.get(start..).unwrap_or_default();
        if text.trim().is_empty() {
            plain.push_str(target);
        } else if self == Self::Written && !target.is_empty() && text != target {
            plain.extend([" (", target, ")"]);
        }
    }
}

/// How far a tag or a link's target is followed. It keeps the work linear on broken text.
pub const LOOKAHEAD: usize = 4096;

/// The first [`LOOKAHEAD`] bytes of `text`.
pub fn ahead(text: &str) -> &str {
    text.get(..text.floor_char_boundary(LOOKAHEAD)).unwrap_or_default()
}
