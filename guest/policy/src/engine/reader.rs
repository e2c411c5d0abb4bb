//! Getting to see a request body that the host holds, a few stretches at a time.
//!
//! The host only searches and slices. A multipart body is split here, and of a file in it
//! no more crosses than what shares a stretch with its headers.

use crate::wire::{Encoding, Headers, Part, cut, starts_with};
use crate::{Search, Span, Step};

/// More text than this would stay in the component's memory for good.
pub const MOST_TEXT: u32 = 32 << 20;
/// How much of each end of a large body is enough to send it by.
pub const END_SIZE: u32 = 2 << 10;
const MOST_PARTS: u32 = 1_000;
/// Room for a part's headers, and for the whole of most fields.
const PART_START: u32 = 1 << 10;

/// What was seen.
pub enum View {
    Ends([String; 2]),
    /// The parts, and whether none is missing.
    Parts(Vec<Part>, bool),
}

/// A reading that is under way.
pub struct Reader {
    /// How much more text it may ask for.
    room: u32,
    stage: Stage,
}

enum Stage {
    Ends { size: u32 },
    Text { size: u32 },
    Delimiters { delimiter: String },
    PartStarts { delimiter: String, spans: Vec<Span>, is_all: bool },
    LongFields { parts: Vec<Part>, wanted: Vec<usize>, is_all: bool },
    Done(View),
}

impl Reader {
    /// Reads the two ends of a body that is not multipart.
    pub fn ends(size: u32) -> Self {
        Self { room: 0, stage: Stage::Ends { size } }
    }

    /// Reads the fields in the `size` bytes that are held, as far as `room` bytes of text go.
    pub fn fields(headers: &Headers, size: u32, room: u32) -> Self {
        let stage = match (Encoding::of(headers), boundary(headers)) {
            _ if size == 0 => Stage::Done(View::Parts(vec![whole(0, String::new())], true)),
            (Encoding::Text, _) => Stage::Text { size },
            (_, Some(boundary)) => Stage::Delimiters { delimiter: format!("\r\n--{boundary}") },
            (_, None) => Stage::Done(View::Parts(Vec::new(), false)),
        };
        Self { room, stage }
    }

    /// What to ask of the host, or `None` once the [`view`](Self::into_view) is ready.
    pub fn step(&self) -> Option<Step> {
        let first = |span: &Span, most: u32| Span {
            start: span.start,
            end: span.end.min(span.start.saturating_add(most)),
        };
        Some(Step::Read(match &self.stage {
            &Stage::Ends { size } => vec![
                Span { start: 0, end: END_SIZE.min(size) },
                Span { start: size.saturating_sub(END_SIZE), end: size },
            ],
            &Stage::Text { size } => vec![Span { start: 0, end: size.min(self.room) }],
            Stage::Delimiters { delimiter } => {
                return Some(Step::Search(Search { text: delimiter.clone(), most: MOST_PARTS }));
            }
            Stage::PartStarts { spans, .. } => {
                spans.iter().map(|span| first(span, PART_START)).collect()
            }
            Stage::LongFields { parts, wanted, .. } => (wanted.iter())
                .filter_map(|&at| parts.get(at))
                .map(|part| Span { start: part.offset, end: part.offset + part.size })
                .collect(),
            Stage::Done(_) => return None,
        }))
    }

    pub fn found(&mut self, offsets: &[u32]) {
        let Stage::Delimiters { delimiter } = &mut self.stage else { return };
        // A part runs from the dashes of its delimiter to those of the next.
        let mut spans = Vec::new();
        let mut start = 0;
        for end in offsets.iter().take(MOST_PARTS as usize).map(|at| at.saturating_add(2)) {
            if end > start {
                spans.push(Span { start, end });
                start = end;
            }
        }
        let is_all = offsets.len() < MOST_PARTS as usize;
        self.stage = if spans.is_empty() {
            Stage::Done(View::Parts(Vec::new(), false))
        } else {
            Stage::PartStarts { delimiter: std::mem::take(delimiter), spans, is_all }
        };
    }

    pub fn supply(&mut self, texts: Vec<String>) {
        let mut texts = texts.into_iter();
        let mut next = || texts.next().unwrap_or_default();
        let idle = Stage::Ends { size: 0 };
        self.stage = match std::mem::replace(&mut self.stage, idle) {
            Stage::Ends { .. } => Stage::Done(View::Ends([next(), next()])),
            Stage::Text { size } => Stage::Done(View::Parts(vec![whole(size, next())], true)),
            Stage::PartStarts { delimiter, spans, is_all } => {
                let parts = spans.iter().map(|&Span { start, end }| Part {
                    offset: start,
                    size: end - start,
                    text: next(),
                });
                // What comes before the first delimiter is a preamble.
                let dashes = delimiter.trim_start();
                self.choose_long(parts.filter(|it| it.text.starts_with(dashes)).collect(), is_all)
            }
            Stage::LongFields { mut parts, wanted, is_all } => {
                wanted.iter().for_each(|&at| _ = parts.get_mut(at).map(|part| part.text = next()));
                Stage::Done(View::Parts(parts, is_all))
            }
            unasked => unasked,
        };
    }

    /// Answers its own questions, from the text of the whole body.
    pub fn answer_from(&mut self, body: &str) {
        while let Some(step) = self.step() {
            match step {
                Step::Search(Search { text, .. }) => {
                    let offsets = memchr::memmem::find_iter(body.as_bytes(), &text);
                    self.found(&offsets.map(|at| at as u32).collect::<Vec<_>>());
                }
                Step::Read(spans) => {
                    let slice = |Span { start, end }| {
                        let end = body.floor_char_boundary(end as usize);
                        body.get(start as usize..end).unwrap_or_default().to_owned()
                    };
                    self.supply(spans.into_iter().map(slice).collect());
                }
                _ => return,
            }
        }
    }

    pub fn into_view(self) -> View {
        if let Stage::Done(view) = self.stage { view } else { View::Parts(Vec::new(), false) }
    }

    /// Cuts each file off at its headers, and picks the fields that are still to be read whole.
    fn choose_long(&mut self, mut parts: Vec<Part>, is_all: bool) -> Stage {
        let mut wanted = Vec::new();
        for (at, part) in parts.iter_mut().enumerate() {
            let head = part.text.find("\r\n\r\n").map_or(part.text.len(), |end| end + 4);
            if names_a_file(part.text.get(..head).unwrap_or_default()) {
                part.text.truncate(head);
            } else if part.size > PART_START && part.size <= self.room {
                self.room -= part.size;
                wanted.push(at);
            }
        }
        if wanted.is_empty() {
            Stage::Done(View::Parts(parts, is_all))
        } else {
            Stage::LongFields { parts, wanted, is_all }
        }
    }
}

fn whole(size: u32, text: String) -> Part {
    Part { offset: 0, size, text }
}

fn boundary<'a>(headers: &Headers<'a>) -> Option<&'a str> {
    let mut parameters = headers.get("content-type")?.split(';').map(str::trim);
    let parameter = parameters.find(|parameter| starts_with(parameter, "boundary="))?;
    Some(cut(parameter, b'=').1.trim_matches('"')).filter(|boundary| !boundary.is_empty())
}

fn names_a_file(head: &str) -> bool {
    head.split(';').skip(1).any(|parameter| starts_with(parameter.trim_start(), "filename"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(body: &str) -> Vec<Part> {
        let headers = Headers::parse("content-type: multipart/form-data; Boundary=\"b\"");
        let mut reader = Reader::fields(&headers, body.len() as u32, MOST_TEXT);
        reader.answer_from(body);
        let View::Parts(parts, true) = reader.into_view() else { panic!("a part is missing") };
        parts
    }

    #[test]
    fn fields_are_read_whole_and_files_only_as_far_as_their_headers() {
        let field = |value: &str| {
            format!("--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n{value}\r\n")
        };
        let (short, long) = (field("1"), field(&"é".repeat(5_000)));
        let file = "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"x\"\r\n\r\n";
        for preamble in ["", "\r\n", "Ignore this.\r\n"] {
            let body = format!("{preamble}{short}{file}{}\r\n{long}--b--\r\n", "x".repeat(9_000));
            let parts = parts(&body);
            let texts: Vec<_> = parts.iter().map(|part| part.text.as_str()).collect();
            assert_eq!(texts, [&short, file, &long]);
            assert!(parts.iter().all(|part| body[part.offset as usize..].starts_with(&part.text)));
            assert_eq!(parts[1].size as usize, file.len() + 9_002);
        }
    }
}
