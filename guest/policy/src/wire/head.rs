//! A request's line and headers.

use std::cell::OnceCell;

use super::{cut, starts_with};
use crate::key::Key;

/// Headers, from the `name: value` lines that hosts pass.
pub struct Headers<'a> {
    text: &'a str,
    /// Many a success is judged with no look at them.
    lines: OnceCell<Vec<&'a str>>,
}

impl<'a> Headers<'a> {
    pub fn parse(text: &'a str) -> Self {
        Self { text, lines: OnceCell::new() }
    }

    pub fn all(&self, wanted: &str) -> impl Iterator<Item = &'a str> {
        let lines = self.lines.get_or_init(|| {
            let (mut lines, mut rest) = (Vec::with_capacity(16), self.text);
            while !rest.is_empty() {
                let line;
                (line, rest) = cut(rest, b'\n');
                lines.push(line);
            }
            lines
        });
        let is_wanted = move |line: &&&str| {
            line.as_bytes().get(wanted.len()) == Some(&b':') && starts_with(line, wanted)
        };
        lines
            .iter()
            .filter(is_wanted)
            .filter_map(move |line| Some(line.get(wanted.len() + 1..)?.trim_ascii()))
    }

    #[inline(never)]
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.all(name).next()
    }

    /// Whether the header is there, with a value that starts with `value`.
    pub fn says(&self, name: &str, value: &str) -> bool {
        self.get(name).is_some_and(|actual| starts_with(actual, value))
    }
}

/// A request without its body.
pub struct Head<'a> {
    pub method: &'a str,
    scheme: &'a str,
    pub userinfo: &'a str,
    /// The host and port.
    authority: &'a str,
    pub host: &'a str,
    /// The scheme's own, if the URL names none.
    pub port: &'a str,
    pub path: &'a str,
    pub query: &'a str,
    pub headers: Headers<'a>,
}

impl<'a> Head<'a> {
    pub fn parse(method: &'a str, url: &'a str, headers: &'a str) -> Self {
        let (url, query) = cut(cut(url, b'#').0, b'?');
        let (scheme, rest) = cut(url, b':');
        let rest = rest.trim_start_matches('/');
        let authority = cut(rest, b'/').0;
        let path = rest.get(authority.len()..).unwrap_or_default();
        let (userinfo, authority) = authority.rsplit_once('@').unwrap_or(("", authority));
        let usual_port = if scheme.eq_ignore_ascii_case("https") { ":443" } else { ":80" };
        let authority = authority.strip_suffix(usual_port).unwrap_or(authority);
        let (host, port) = split_port(authority);
        let (host, port) = (host.trim_end_matches('.'), port.unwrap_or(cut(usual_port, b':').1));
        let headers = Headers::parse(headers);
        Self { method, scheme, userinfo, authority, host, port, path, query, headers }
    }

    pub fn origin(&self) -> Key {
        Key(self.scheme.len() as u64).child(self.authority.to_ascii_lowercase())
    }

    pub fn segments(&self) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        self.path.split('/').filter(|segment| !segment.is_empty())
    }

    /// Whether the method is one of `methods`.
    pub fn is(&self, methods: &[&str]) -> bool {
        methods.iter().any(|method| method.eq_ignore_ascii_case(self.method))
    }
}

/// A host, and its port if it has one. The colons of an IPv6 address are inside its brackets.
pub fn split_port(authority: &str) -> (&str, Option<&str>) {
    let split = authority.rsplit_once(':').filter(|_| !authority.ends_with(']'));
    split.map_or((authority, None), |(host, port)| (host, Some(port)))
}
