//! Patterns for a request's verb and path, such as `PUT|DELETE /v1/{account}/**`.

use std::borrow::Cow;

use super::glob::{DIGIT, Glob};
use super::read::{self, Problem, Read};
use crate::wire::{Json, cut};

/// A path, split at its slashes and decoded.
pub type Segments<'a> = [Cow<'a, str>];

#[derive(Debug)]
pub struct Pattern {
    pub text: String,
    /// Empty for any verb.
    verbs: Vec<String>,
    /// The segments before the first `**`, and after each.
    first: Vec<Segment>,
    rest: Vec<Vec<Segment>>,
}

#[derive(Debug)]
struct Segment {
    alternatives: Vec<Glob>,
    /// The name of each `*` in order, which is empty unless it was written `{name}`.
    names: Vec<String>,
}

impl Pattern {
    pub fn read(json: Json) -> Read<Self> {
        let malformed = || Problem::must_be("a verb and a path, such as \"POST /v1/orders/{id}\"");
        let text = read::line(json)
            .map_err(|problem| if json.is_string() { problem } else { malformed() })?;
        let (verbs, path) =
            text.split_at_checked(text.find('/').ok_or_else(malformed)?).ok_or_else(malformed)?;
        let verbs = match verbs.trim_ascii() {
            "" | "*" => Vec::new(),
            verbs => verbs.split('|').map(String::from).collect(),
        };
        let is_verb =
            |verb: &String| !verb.is_empty() && verb.bytes().all(|byte| byte.is_ascii_alphabetic());
        if !verbs.iter().all(is_verb) {
            return Err(malformed());
        }
        if path.contains(['?', ' ']) {
            return Err(Problem::new(
                "must have no query and no space in its path. Test a parameter with `fields`",
            ));
        }
        let (mut first, mut rest) = (Vec::new(), Vec::new());
        for segment in path.split('/').filter(|segment| !segment.is_empty()) {
            match segment {
                "**" => rest.push(Vec::new()),
                _ => rest.last_mut().unwrap_or(&mut first).push(Segment::new(segment)?),
            }
        }
        Ok(Self { text, verbs, first, rest })
    }

    /// A pattern for the start of a path.
    pub fn read_prefix(json: Json) -> Read<Self> {
        let mut pattern = Self::read(json)?;
        pattern.rest.push(Vec::new());
        Ok(pattern)
    }

    /// Whether it matches every path, and so says nothing about which one this is.
    pub fn is_catch_all(&self) -> bool {
        self.first.is_empty() && !self.rest.is_empty() && self.rest.iter().all(Vec::is_empty)
    }

    pub fn matches(&self, verb: &str, path: &Segments) -> bool {
        (self.verbs.is_empty() || self.verbs.iter().any(|known| known.eq_ignore_ascii_case(verb)))
            && self.align(path, &mut |_, _| {}).is_some()
    }

    /// If the path matches, how many of its segments the pattern spells out or skips to get there.
    pub fn reach(&self, path: &Segments) -> Option<usize> {
        let mut end = 0;
        self.align(path, &mut |run, at| {
            if !run.is_empty() {
                end = end.max(at + run.len());
            }
        })?;
        Some(end)
    }

    /// Gives `visit` the name, the segment's index and the text of each `{name}` in a matching path.
    pub fn captures(&self, path: &Segments, visit: &mut dyn FnMut(&str, usize, &str)) {
        self.align(path, &mut |run, start| {
            for ((at, segment), text) in (start..).zip(run).zip(path.iter().skip(start)) {
                for (star, name) in
                    segment.names.iter().enumerate().filter(|(_, name)| !name.is_empty())
                {
                    let range = segment.alternatives.first().and_then(|glob| glob.star(text, star));
                    visit(name, at, range.and_then(|range| text.get(range)).unwrap_or_default());
                }
            }
        });
    }

    pub fn has_capture(&self, name: &str) -> bool {
        let mut segments = self.first.iter().chain(self.rest.iter().flatten());
        segments.any(|segment| segment.names.iter().any(|known| known == name))
    }

    /// Gives `place` each run of segments and where it lies. The earliest place is always good enough.
    fn align(&self, path: &Segments, place: &mut dyn FnMut(&[Segment], usize)) -> Option<()> {
        let (last, middle) = match self.rest.split_last() {
            Some((last, middle)) => (last.as_slice(), middle),
            None if path.len() == self.first.len() => (&[][..], &[][..]),
            None => return None,
        };
        let mut at = self.first.len();
        let end = path.len().checked_sub(last.len()).filter(|&end| end >= at)?;
        if !fits(last, path.get(end..)?) || !fits(&self.first, path) {
            return None;
        }
        place(&self.first, 0);
        place(last, end);
        for run in middle.iter().filter(|run| !run.is_empty()) {
            at += path.get(at..end)?.windows(run.len()).position(|window| fits(run, window))?;
            place(run, at);
            at += run.len();
        }
        Some(())
    }
}

#[inline]
fn fits(run: &[Segment], path: &Segments) -> bool {
    run.iter()
        .zip(path)
        .all(|(segment, text)| segment.alternatives.iter().any(|glob| glob.matches(text)))
}

impl Segment {
    fn new(text: &str) -> Read<Self> {
        // Many routers write a placeholder so, and here it would match nothing.
        if text.starts_with(':') {
            return Err(Problem::new("must write a placeholder as {name}, not :name"));
        }
        let (mut glob, mut names, mut rest) = (Vec::new(), Vec::new(), text);
        // The text is ASCII.
        while let Some((first, after)) = rest.split_at_checked(1) {
            rest = after;
            match first {
                "#" => glob.push(DIGIT),
                "*" => {
                    glob.push(b'*');
                    names.push(String::new());
                }
                "{" => {
                    let name;
                    (name, rest) = cut(after, b'}');
                    if name == after || !is_name(name) || text.contains('|') {
                        return Err(Problem::new(
                            "must write a placeholder as {name}, in a segment with no |",
                        ));
                    }
                    glob.push(b'*');
                    names.push(name.into());
                }
                _ => glob.extend(first.bytes()),
            }
        }
        if !text.contains('{') {
            names.clear();
        }
        Ok(Self { alternatives: glob.split(|&byte| byte == b'|').map(Glob::new).collect(), names })
    }
}

pub fn is_name(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_segments() {
        let cases = [
            ("POST /v1/search", "post /v1/search/", Some("")),
            ("POST /v1/search", "GET /v1/search", None),
            ("POST /v1/search", "POST /v1/search/saved", None),
            ("POST /v1/search", "POST /x/v1/search", None),
            ("PUT|DELETE /d/{id}", "DELETE /d/7", Some("id=7 ")),
            ("* /d/{id}", "GET /d", None),
            ("/d/**", "GET /d", Some("")),
            ("/", "GET /", Some("")),
            ("/", "GET /d", None),
            ("/**/bot{id}:{secret}/**", "GET /bots/bot1:a:b/getMe", Some("id=1 secret=a:b ")),
            ("/**/v#*/a|b", "GET /x/v10/b", Some("")),
            ("/**/v#*/a|b", "GET /x/video/b", None),
            ("/a/**/a", "GET /a", None),
        ];
        for (pattern, request, captures) in cases {
            let compiled = Pattern::read(Json::new(&crate::wire::quote(pattern), 0)).unwrap();
            let (verb, path) = cut(request, b' ');
            let path: Vec<_> = path.split('/').filter(|s| !s.is_empty()).map(Cow::from).collect();
            let found = compiled.matches(verb, &path).then(|| {
                let mut found = String::new();
                compiled.captures(&path, &mut |name, _, text| found += &format!("{name}={text} "));
                found
            });
            assert_eq!(found.as_deref(), captures, "{pattern} on {request}");
        }
    }
}
