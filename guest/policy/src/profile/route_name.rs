//! How a request's route is shown in events, with none of its ids or secrets.

use super::Profile;
use super::format::{Name, Pattern};
use super::request::Request;
use crate::wire::{cut, is_digits};

const VERBS: [&str; 9] =
    ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "TRACE", "QUERY"];

#[derive(Default)]
pub struct RouteName {
    pub shown: String,
    /// Segments that look like part of the API, but that the profile does not list. They are not
    /// shown, yet they tell one route from another.
    pub unlisted: String,
}

impl RouteName {
    pub fn new(name: &Name, pattern: &Pattern, profile: &Profile, request: &Request) -> Self {
        match name {
            Name::Text(text) => Self::from(text.as_str()),
            Name::Words => Self::of_words(pattern, profile, request),
            Name::Last => {
                let is_allowed = |byte: u8| byte.is_ascii_alphabetic() || byte == b'.';
                let is_name = |last: &&str| {
                    // The only digits in such names are versions, as in `oauth.v2.access`.
                    let mut parts = last.split('.').filter(|part| !is_version(part));
                    last.len() <= 64 && parts.all(|part| part.bytes().all(is_allowed))
                };
                Self::from(
                    request.path().last().map(|last| &**last).filter(is_name).unwrap_or("{method}"),
                )
            }
        }
    }

    #[inline(never)]
    fn of_words(pattern: &Pattern, profile: &Profile, request: &Request) -> Self {
        let path = request.path();
        let mut placeholders = Vec::new();
        pattern
            .captures(path, &mut |name, at, _| placeholders.push((at, ["{", name, "}"].concat())));
        let is_listed = |word: &str| profile.specs().any(|spec| spec.words.lists(word));
        let verb = VERBS.iter().find(|verb| verb.eq_ignore_ascii_case(request.head.method));

        let mut name = Self { shown: String::with_capacity(64), unlisted: String::new() };
        name.shown.extend([verb.unwrap_or(&"{method}"), " "]);
        // What comes before the version is a gateway's business.
        let start = path.iter().position(|segment| is_version(segment)).unwrap_or(0);
        for (at, segment) in path.iter().enumerate().skip(start) {
            let (word, action) = cut(segment, b':');
            name.shown.push('/');
            if let Some((_, placeholder)) = placeholders.iter().find(|(place, _)| *place == at) {
                name.shown.push_str(placeholder);
                continue;
            }
            let is_shown = !is_digits(word) && (is_version(word) || is_listed(word));
            name.shown.push_str(if is_shown { word } else { "{id}" });
            if !is_shown && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'-' | b'_')) {
                name.unlisted.push_str(word);
            }
            if !action.is_empty() && is_listed(action) {
                name.shown.extend([":", action]);
            }
        }
        name
    }
}

impl From<&str> for RouteName {
    fn from(text: &str) -> Self {
        Self { shown: text.into(), unlisted: String::new() }
    }
}

/// Such as `v1`, `v10` and `v1beta1`.
fn is_version(text: &str) -> bool {
    let Some(rest) = text.strip_prefix('v') else { return false };
    let stage = rest.trim_matches(|c: char| c.is_ascii_digit());
    text.len() <= 9
        && rest.starts_with(|c: char| c.is_ascii_digit())
        && matches!(stage, "" | "alpha" | "beta")
}
