//! The routes that a request matches, and the values that they give it.
//!
//! Each key is taken from the first matching route that gives it, and a profile's own routes come
//! before those that it inherits.

use std::cell::RefCell;
use std::sync::Arc;

use super::Profile;
use super::format::{Pattern, Route, Slot, Source, Template};
use super::request::Request;
use super::route_name::RouteName;
use crate::key::Key;

const LONGEST_MODEL: usize = 128;

/// The routes whose patterns a request matches.
pub struct Routes<'p, 'r, 'h> {
    pub profile: &'p Arc<Profile>,
    pub request: Request<'r, 'h>,
    base: Option<&'p Pattern>,
    matched: Vec<(&'p Route, &'p Pattern)>,
    ignores_case: bool,
    pub name: Option<RouteName>,
    pub model: Option<String>,
    /// The template that was filled last.
    filled: RefCell<String>,
}

impl<'p, 'r, 'h> Routes<'p, 'r, 'h> {
    pub fn new(profile: &'p Arc<Profile>, mut request: Request<'r, 'h>) -> Self {
        let base = request.take_base(profile.bases());
        if request.path().is_empty()
            && let Some(field) = profile.specs().find_map(|spec| spec.method_field.as_ref())
            && let Some(method) = request.text(field)
        {
            request.push(method);
        }
        let mut matched = Vec::with_capacity(8);
        for spec in profile.specs() {
            for route in &spec.routes {
                matched
                    .extend(request.matching(&route.when.patterns).map(|pattern| (route, pattern)));
            }
        }
        Self {
            profile,
            request,
            base,
            matched,
            ignores_case: profile.specs().find_map(|spec| spec.ignores_case).unwrap_or(false),
            name: None,
            model: None,
            filled: RefCell::new(String::with_capacity(128)),
        }
    }

    pub fn route_name(&self) -> Option<RouteName> {
        for (route, pattern) in &self.matched {
            if let Some(name) = route.name.as_ref().filter(|_| self.applies(route)) {
                return Some(RouteName::new(name, pattern, self.profile, &self.request));
            }
        }
        let (_, pattern) = self.matched.iter().find(|(_, pattern)| !pattern.is_catch_all())?;
        Some(pattern.text.as_str().into())
    }

    #[inline(never)]
    pub fn route_key(&self, parent: Key) -> Key {
        let Some(name) = &self.name else { return parent };
        let key = if self.ignores_case {
            parent.child(name.shown.to_ascii_lowercase())
        } else {
            parent.child(&name.shown)
        };
        if name.unlisted.is_empty() { key } else { key.child(&name.unlisted) }
    }

    pub fn model(&self, replacement: Option<&str>) -> Option<String> {
        self.fill(Slot::Model, replacement).then(|| {
            let model = self.filled.borrow();
            model.get(..model.floor_char_boundary(LONGEST_MODEL)).unwrap_or_default().into()
        })
    }

    /// The value that the first route to give `key` has for it.
    #[inline]
    pub fn pick<T>(&self, key: impl Fn(&'p Route) -> Option<T>) -> Option<T> {
        self.matched.iter().find_map(|(route, _)| key(route).filter(|_| self.applies(route)))
    }

    #[inline]
    fn applies(&self, route: &Route) -> bool {
        route.when.is_plain || self.request.meets(&route.when)
    }

    #[inline(never)]
    pub fn flag(&self, key: fn(&Route) -> Option<bool>) -> bool {
        self.pick(key).unwrap_or(false)
    }

    /// A hash of the name that the routes give this request in `slot`.
    #[inline(never)]
    pub fn text(&self, slot: Slot) -> Option<Key> {
        self.fill(slot, None).then(|| {
            let mut text = self.filled.borrow_mut();
            if self.ignores_case {
                text.make_ascii_lowercase();
            }
            Key::default().child(&*text)
        })
    }

    /// A hash of the credential, if the routes give one. Its letter case always counts.
    pub fn credential(&self) -> Option<Key> {
        self.fill(Slot::Credential, None).then(|| Key::default().child(&*self.filled.borrow()))
    }

    /// Fills the first template in `slot` that the request has the parts for.
    #[inline(never)]
    fn fill(&self, slot: Slot, model: Option<&str>) -> bool {
        for (route, pattern) in &self.matched {
            let templates = route.templates(slot);
            if templates.is_empty() || !self.applies(route) {
                continue;
            }
            for template in templates {
                let Some(template) = template else { return false };
                if self.write(&mut self.filled.borrow_mut(), template, pattern, model) {
                    return true;
                }
            }
        }
        false
    }

    fn write(
        &self,
        text: &mut String,
        template: &Template,
        pattern: &Pattern,
        model: Option<&str>,
    ) -> bool {
        text.clear();
        template.parts.iter().all(|part| {
            text.push_str(&part.text);
            let length = text.len();
            let is_found = part.sources.iter().any(|source| {
                self.write_source(text, source, pattern, model);
                text.len() > length
            });
            is_found || part.is_optional
        })
    }

    fn write_source(
        &self,
        text: &mut String,
        source: &Source,
        pattern: &Pattern,
        model: Option<&str>,
    ) {
        let request = &self.request;
        let value = match source {
            Source::Named(name) => return self.write_named(text, name, pattern),
            Source::Header(name) => request.head.headers.get(name).map(Into::into),
            Source::Query(name) => {
                request.query().iter().find(|field| field.name == *name).map(|field| field.text())
            }
            Source::Field(pointer) => match pointer.0.as_slice() {
                [name] if name == "model" && model.is_some() => model.map(Into::into),
                [name] => request.text(name),
                _ => request.values(pointer).into_iter().next(),
            },
        };
        text.push_str(value.unwrap_or_default().trim_ascii());
    }

    #[inline(never)]
    fn write_named(&self, text: &mut String, wanted: &str, pattern: &Pattern) {
        let request = &self.request;
        for (pattern, path) in [(Some(pattern), request.path()), (self.base, request.segments())] {
            if let Some(pattern) = pattern.filter(|pattern| pattern.has_capture(wanted)) {
                return pattern.captures(path, &mut |name, _, value| {
                    text.push_str(if name == wanted { value } else { "" })
                });
            }
        }
        match wanted {
            "method" => text.extend(request.head.method.chars().map(|c| c.to_ascii_uppercase())),
            "model" => text.push_str(self.model.as_deref().unwrap_or_default()),
            "route" => {
                text.extend(self.name.iter().flat_map(|name| [name.shown.as_str(), &name.unlisted]))
            }
            "path" | "url" => {
                for segment in request.path() {
                    text.push('/');
                    // A slash that was encoded is no separator.
                    if segment.contains('/') {
                        text.push_str(&segment.replace('/', "%2F"));
                    } else {
                        text.push_str(segment);
                    }
                }
                text.push_str(if request.path().is_empty() { "/" } else { "" });
                for field in request.query().iter().filter(|_| wanted == "url") {
                    if !self
                        .profile
                        .credential_parameters()
                        .any(|name| name.eq_ignore_ascii_case(&field.name))
                    {
                        text.extend(["?", &field.name, "=", field.raw]);
                    }
                }
            }
            _ => {}
        }
    }
}
