//! Reading a model's event stream once, chunk by chunk, in bounded memory.

use super::event::{self, Event};
use crate::wire::{Json, cut};

/// How much of the start of an event is kept. Its type and any error come early.
const KEPT: usize = 64 << 10;
/// How much of the end of a longer one is kept, where a finish reason may follow a large image.
const TAIL: usize = 4 << 10;
const FIELDS: [&str; 5] = ["data:", "event:", "id:", "retry:", ":"];

#[derive(Default)]
pub struct Stream {
    /// The start of a line whose end has not come, and the end so far of one that is too long.
    line: String,
    tail: String,
    ended_on_return: bool,
    /// The event that is being put together.
    name: String,
    data: String,
    /// Whether `data` is one line that may be all of it. Each event is looked at once for that.
    may_be_whole: bool,
    dialect: Dialect,
    /// A bit for each choice that has begun, and for each that has finished.
    begun: u64,
    finished: u64,
    has_last_event: bool,
    has_new_content: bool,
    error: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Dialect {
    #[default]
    Unseen,
    Known,
    Unknown,
    /// No events at all, but a JSON body that is gathered in `data` while it may be an error.
    Bare,
}

impl Stream {
    /// Reads the next text, and says whether it brought content.
    #[inline(never)]
    pub fn push(&mut self, text: &str) -> bool {
        let mut rest = text;
        if self.dialect == Dialect::Unseen && self.line.is_empty() {
            rest = rest.trim_start_matches('\u{feff}');
        }
        while !rest.is_empty() && self.error.is_none() && self.dialect != Dialect::Unknown {
            rest = self.read_line_from(rest);
        }
        // A client may act on an event before its blank line, so that must not be waited for.
        if self.line.is_empty() && self.dialect != Dialect::Bare && self.is_data_whole() {
            self.dispatch();
        }
        std::mem::take(&mut self.has_new_content)
            || (self.dialect == Dialect::Unknown && !text.is_empty())
    }

    /// The body ended cleanly. Reads a last event that lacks its line ends, if it is whole.
    pub fn end(&mut self) -> bool {
        if self.dialect == Dialect::Bare {
            let data = std::mem::take(&mut self.data);
            let json = Json::new(&data, 0);
            let is_error = event::is_error(json.items().next().unwrap_or(json).get("error"));
            self.dialect = if is_error { Dialect::Known } else { Dialect::Unknown };
            self.error = is_error.then_some(data);
            return !is_error;
        }
        !self.line.is_empty() && self.push("\n")
    }

    /// False once it shows a dialect that we do not know, all of which counts as content.
    pub fn is_known(&self) -> bool {
        self.dialect != Dialect::Unknown
    }

    /// Whether its last event has come, or a finish reason for each of its choices.
    pub fn is_finished(&self) -> bool {
        self.has_last_event || (self.finished != 0 && self.begun & !self.finished == 0)
    }

    /// The data of its first error event. Nothing after that is read.
    pub fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }

    /// Takes `text` up to the end of a line, and returns the rest.
    fn read_line_from<'a>(&mut self, text: &'a str) -> &'a str {
        if self.dialect == Dialect::Bare {
            self.read_bare(text);
            return "";
        }
        if std::mem::take(&mut self.ended_on_return)
            && let Some(rest) = text.strip_prefix('\n')
        {
            return rest;
        }
        let end = memchr::memchr2(b'\n', b'\r', text.as_bytes());
        let (part, rest) = text.split_at_checked(end.unwrap_or(text.len())).unwrap_or_default();
        let part = if self.line.is_empty() { part.trim_ascii_start() } else { part };
        let overflow = append(&mut self.line, part);
        if !overflow.is_empty() {
            self.tail.push_str(overflow);
            self.tail.drain(..self.tail.floor_char_boundary(self.tail.len().saturating_sub(TAIL)));
        }
        let may_be_field =
            |field: &&str| self.line.starts_with(field) || field.starts_with(&self.line);
        if self.dialect == Dialect::Unseen && !FIELDS.iter().any(may_be_field) {
            self.dialect = Dialect::Bare;
            self.data = std::mem::take(&mut self.line);
            self.read_bare(rest);
            return "";
        }
        if end.is_some() {
            self.ended_on_return = rest.starts_with('\r');
            let line = std::mem::take(&mut self.line);
            self.read_line(&line);
            self.line = line;
            self.line.clear();
        }
        rest.get(1..).unwrap_or_default()
    }

    fn read_bare(&mut self, text: &str) {
        let is_too_long = !append(&mut self.data, text).is_empty();
        let start =
            self.data.trim_start_matches('[').bytes().filter(|byte| !byte.is_ascii_whitespace());
        if is_too_long || !start.zip(br#"{"error""#).all(|(byte, wanted)| byte == *wanted) {
            self.dialect = Dialect::Unknown;
        }
    }

    fn read_line(&mut self, line: &str) {
        let (field, value) = cut(line, b':');
        // Some servers leave out the blank line between events.
        let begins_event = field == "data" || (field == "event" && !self.name.is_empty());
        if line.is_empty() || (begins_event && self.is_data_whole()) {
            self.dispatch();
        }
        match field {
            "event" => value.trim_ascii().clone_into(&mut self.name),
            "data" => {
                self.may_be_whole = self.data.is_empty();
                append(&mut self.data, value);
                if !self.tail.is_empty() {
                    self.dispatch();
                }
            }
            // Gemini ends a stream that fails with a JSON body, outside any event.
            "error" | "{\"error\"" | "\"error\"" if self.error.is_none() => {
                self.error = Some(if field == "error" {
                    value.into()
                } else {
                    ["{\"error\":", value].concat()
                });
            }
            _ => self.tail.clear(),
        }
    }

    fn is_data_whole(&mut self) -> bool {
        let data = self.data.trim_ascii();
        std::mem::take(&mut self.may_be_whole)
            && (data == "[DONE]" || Json::new(data, 0).is_whole_object())
    }

    fn dispatch(&mut self) {
        let event = event::read(&self.name, &self.data);
        let is_cut = !self.tail.is_empty();
        match event {
            _ if self.error.is_some() || self.dialect == Dialect::Unknown => {}
            Event::Ping => {}
            Event::Foreign if self.dialect == Dialect::Unseen => self.dialect = Dialect::Unknown,
            Event::Error => self.error = Some(self.data.trim_ascii().into()),
            Event::End => self.has_last_event = true,
            Event::Empty => {}
            Event::Content | Event::Foreign => self.has_new_content = true,
            Event::Last => (self.has_new_content, self.has_last_event) = (true, true),
            Event::Choices { has_content, open, finished } => {
                let finishes = is_cut && has_finish_reason(&self.tail);
                self.has_new_content |= has_content || is_cut;
                self.begun |= open;
                self.finished |= if finishes { open | finished } else { finished };
            }
        }
        if self.dialect == Dialect::Unseen && event != Event::Ping {
            self.dialect = Dialect::Known;
        }
        self.name.clear();
        self.data.clear();
        self.tail.clear();
    }
}

/// Adds as much of `text` as may be kept, and returns what is left over.
fn append<'a>(kept: &mut String, text: &'a str) -> &'a str {
    // A character that did not fit must not leave room for a later one.
    let room = KEPT.saturating_sub(kept.len());
    let (fits, rest) = text.split_at_checked(text.ceil_char_boundary(room)).unwrap_or_default();
    kept.push_str(fits);
    rest
}

fn has_finish_reason(tail: &str) -> bool {
    [r#""finishReason":"#, r#""finish_reason":"#]
        .iter()
        .any(|key| tail.split(key).skip(1).any(|value| value.trim_ascii_start().starts_with('"')))
}
