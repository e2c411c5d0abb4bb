//! Patterns for a request's verb and path, such as `PUT|DELETE /v1/{account}/**`.

use std::borrow::Cow;

use super::filter::Filter;
use super::glob::{DIGIT, Glob};
use super::read::{self, Node, is_made_of, is_name};
use crate::wire::{cut, pieces};

/// A path, split at its slashes and decoded.
pub type Segments<'a> = [Cow<'a, str>];

#[derive(Debug)]
pub struct Pattern {
    pub text: String,
    /// A path that does not meet this cannot match.
    pub filter: Filter,
    /// Empty for any verb.
    verbs: Vec<String>,
    /// The segments before the first `**`, and after each.
    first: Vec<Segment>,
    rest: Vec<Vec<Segment>>,
}

#[derive(Debug)]
struct Segment {
    alternatives: Vec<Glob>,
    filter: Filter,
    /// The name of each `*` in order, which is empty unless it was written `{name}`.
    names: Vec<String>,
}

impl Pattern {
    pub fn read(node: &Node) -> Self {
        const ALLOWED: &str = "a verb and a path, such as \"POST /v1/orders/{id}\"";
        node.must_be(ALLOWED, node.json.is_string());
        let text = read::line(node);
        let (verbs, path) = cut(&text, b'/');
        let verbs = verbs.trim_ascii().trim_start_matches('*');
        node.must_be(ALLOWED, text.contains('/') && is_made_of(verbs, "|"));
        if path.bytes().any(|byte| b"? ".contains(&byte)) {
            node.fail(&[
                "must have no query and no space in its path. Test a parameter with `fields`",
            ]);
        }
        let (mut first, mut rest) = (Vec::new(), Vec::new());
        for segment in pieces(path, b'/') {
            match segment {
                "**" => rest.push(Vec::new()),
                _ => rest.last_mut().unwrap_or(&mut first).push(Segment::new(segment, node)),
            }
        }
        // The last segment that says anything tends to say the most.
        let filters =
            first.iter().chain(rest.iter().flatten()).map(|segment: &Segment| segment.filter);
        let filter = filters
            .fold(Filter::ANY, |best, next| if next.meets(Filter::ANY) { best } else { next });
        Self { verbs: pieces(verbs, b'|').map(String::from).collect(), filter, first, rest, text }
    }

    /// A pattern for the start of a path.
    pub fn read_prefix(node: &Node) -> Self {
        let mut pattern = Self::read(node);
        pattern.rest.push(Vec::new());
        pattern
    }

    /// Whether it matches every path, and so says nothing about which one this is.
    pub fn is_catch_all(&self) -> bool {
        self.first.is_empty() && !self.rest.is_empty() && self.rest.iter().all(Vec::is_empty)
    }

    #[inline(never)]
    pub fn matches(&self, verb: &str, path: &Segments) -> bool {
        (self.verbs.is_empty() || self.verbs.iter().any(|known| known.eq_ignore_ascii_case(verb)))
            && (self.is_catch_all() || self.align(path, &mut |_, _| {}).is_some())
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
    #[inline(never)]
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

    #[inline(never)]
    pub fn has_capture(&self, name: &str) -> bool {
        let mut segments = self.first.iter().chain(self.rest.iter().flatten());
        segments.any(|segment| segment.names.iter().any(|known| known == name))
    }

    /// Gives `place` each run of segments and where it lies. The earliest place is always good enough.
    #[inline(never)]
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
    fn new(text: &str, node: &Node) -> Self {
        let (mut glob, mut names, mut rest) = (Vec::new(), Vec::new(), text);
        // Many routers write a placeholder as `:name`, which here would match nothing.
        let mut is_fit = !text.starts_with(':');
        while let Some((first, after)) = rest.split_at_checked(1) {
            let name;
            (name, rest) = if first == "{" { cut(after, b'}') } else { ("", after) };
            is_fit &= first != "{" || (name != after && is_name(name) && !text.contains('|'));
            match first.as_bytes() {
                b"#" => glob.push(DIGIT),
                b"*" | b"{" => {
                    glob.push(b'*');
                    names.push(name.into());
                }
                literal => glob.extend_from_slice(literal),
            }
        }
        if !is_fit {
            node.fail(&["must write a placeholder as {name}, in a segment with no |"]);
        }
        let mut segment = Self { alternatives: Vec::new(), filter: Filter::default(), names };
        for alternative in glob.split(|&byte| byte == b'|') {
            segment.alternatives.push(Glob::new(alternative));
            segment.filter = segment.filter.or(Filter::of_glob(alternative));
        }
        segment
    }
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
            let compiled = read::profile("p", &crate::wire::quote(pattern), Pattern::read).unwrap();
            let (verb, path) = cut(request, b' ');
            let path: Vec<_> = path.split('/').filter(|s| !s.is_empty()).map(Cow::from).collect();
            let is_match =
                compiled.filter.meets(Filter::of_path(&path)) && compiled.matches(verb, &path);
            let found = is_match.then(|| {
                let mut found = String::new();
                compiled.captures(&path, &mut |name, _, text| found += &format!("{name}={text} "));
                found
            });
            assert_eq!(found.as_deref(), captures, "{pattern} on {request}");
        }
    }
}
