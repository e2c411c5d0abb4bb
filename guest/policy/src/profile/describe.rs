//! From a request and its profile to an [`Operation`].
//!
//! Each key of a route is taken from the first matching route that gives it, and a profile's own
//! routes come before those that it inherits.

use std::cell::RefCell;
use std::sync::Arc;

use super::format::{Pattern, Route, Safety, Slot, Source, Template};
use super::operation::{Dedupe, Effect, Needs, Operation, Traits};
use super::request::{Preview, Request};
use super::route_name::RouteName;
use super::{Profile, credential, hooks, inference};
use crate::key::Key;
use crate::traffic::{Bucket, Demand, Rules};
use crate::wire::Encoding;
use crate::{MINUTE, Millis, SECOND, hint};

/// OpenAI's and Anthropic's SDKs put this on every request.
const SDK_HEADER: &str = "x-stainless-retry-count";

/// A server may cut a longer long poll short, but need not.
const LONGEST_POLL: Millis = 60.0 * MINUTE;
const LONGEST_MODEL: usize = 128;

pub fn describe(profile: &Arc<Profile>, request: Request, model: Option<&str>) -> Operation {
    let mut routes = Routes::new(profile, request);
    let is_unrouted = routes.request.take_missed();
    routes.name = routes.route_name();
    let is_inference = routes.flag(|route| route.inference);
    routes.model = routes.model(model);
    let request = &routes.request;

    let mut is_sure = !request.take_missed() && !is_unrouted;
    let order = routes.text(Slot::Order);
    let may_join_order = request.take_missed() || is_unrouted;
    let mut operation = routes.operation(is_inference);
    operation.order =
        order.filter(|_| !is_unrouted).map(|name| operation.demand.credential.join(name));
    operation.may_join_order = may_join_order && operation.order.is_none();
    let nonce = routes.pick(|route| route.nonce).flatten().map(|life| (life, request.whole()));
    is_sure &= !request.take_missed() && !may_join_order;

    operation.effect = routes.effect();
    operation.is_streaming = is_inference && routes.flag(|route| route.streams);
    if is_inference {
        inference::describe(&mut operation, request, routes.counts_tokens());
    }
    let is_effect_sure = !request.take_missed();
    if is_unrouted {
        operation.effect = Effect::Creates;
    }
    match nonce {
        Some((life, Some(body))) => hooks::read_nonce(&mut operation, body, life),
        Some((life, None)) => operation.dedupe = Some(Dedupe::Nonce { life }),
        None => read_idempotency_key(&mut operation, request),
    }
    operation.needs = match request.body {
        Preview::Nothing if is_inference => Needs::Ends,
        _ if !is_sure => Needs::Body,
        _ if !is_effect_sure => Needs::BodyIfInDoubt,
        _ => Needs::Nothing,
    };
    (operation.route, operation.model) = (routes.name.map(|name| name.shown), routes.model);
    operation
}

fn read_idempotency_key(operation: &mut Operation, request: &Request) {
    let Some(Some(key)) = operation.profile.specs().find_map(|spec| spec.idempotency.as_ref())
    else {
        return;
    };
    let own = request.head.headers.get(&key.header).filter(|own| !own.is_empty());
    operation.traits.is_keyed = own.is_some();
    if let (Effect::Creates, Some(own)) = (operation.effect, own) {
        operation.dedupe_id = Some(operation.demand.credential.child(own));
        operation.effect = Effect::Deduplicated { life: key.life };
    } else if operation.effect == Effect::Creates && key.add {
        operation.dedupe = Some(Dedupe::Header { name: key.header.clone(), life: key.life });
    }
}

/// The routes whose patterns a request matches.
struct Routes<'p, 'r, 'h> {
    profile: &'p Arc<Profile>,
    request: Request<'r, 'h>,
    base: Option<&'p Pattern>,
    matched: Vec<(&'p Route, &'p Pattern)>,
    ignores_case: bool,
    name: Option<RouteName>,
    model: Option<String>,
    /// The template that was filled last.
    filled: RefCell<String>,
}

impl<'p, 'r, 'h> Routes<'p, 'r, 'h> {
    fn new(profile: &'p Arc<Profile>, mut request: Request<'r, 'h>) -> Self {
        let base =
            profile.bases().iter().find_map(|base| Some((base, base.reach(&request.segments)?)));
        request.base = base.map_or(0, |(_, length)| length);
        if request.path().is_empty()
            && let Some(field) = profile.specs().find_map(|spec| spec.method_field.as_ref())
            && let Some(method) = request.text(field)
        {
            request.segments.push(method);
        }
        let mut matched = Vec::with_capacity(8);
        for spec in profile.specs() {
            for route in &spec.routes {
                matched.extend(request.matching(&route.when).map(|pattern| (route, pattern)));
            }
        }
        Self {
            profile,
            request,
            base: base.map(|(base, _)| base),
            matched,
            ignores_case: profile.specs().find_map(|spec| spec.ignores_case).unwrap_or(false),
            name: None,
            model: None,
            filled: RefCell::new(String::with_capacity(128)),
        }
    }

    /// All but the effect, the order and what is particular to inference.
    fn operation(&self, is_inference: bool) -> Operation {
        let (head, profile) = (self.request.head, self.profile);
        let demand = self.demand();
        let poll = self.pick(|route| route.long_poll.as_ref()).and_then(Option::as_ref);
        let seconds = poll.and_then(|field| hint::number(self.request.values(field).first()?));
        let mut rules = 0;
        for (bit, rule) in (0..u128::BITS).zip(profile.routed_rules()) {
            let is_about = rule
                .patterns
                .iter()
                .any(|pattern| pattern.matches(head.method, self.request.path()));
            rules |= u128::from(is_about) << bit;
        }
        let retry_count = profile.is_model().then(|| head.headers.get(SDK_HEADER)).flatten();
        Operation {
            profile: profile.clone(),
            route: None,
            model: None,
            effect: Effect::Creates,
            needs: Needs::Nothing,
            dedupe: None,
            order: None,
            may_join_order: false,
            subject: demand.credential.join(self.text(Slot::Subject).unwrap_or_default()),
            overwrites: self.flag(|route| route.overwrites).then(|| self.fields_set()).flatten(),
            demand,
            long_poll: (seconds.unwrap_or(0.0) * SECOND).min(LONGEST_POLL),
            expiry: self.pick(|route| route.expiry).flatten(),
            is_inference,
            sdk_retry_count: retry_count.map(|count| count.parse().unwrap_or(0)),
            names_state: self.flag(|route| route.names_state),
            affinity: None,
            traits: Traits { rules, is_keyed: false, is_head: head.is(&["HEAD"]) },
            is_streaming: false,
            dedupe_id: None,
        }
    }

    fn demand(&self) -> Demand {
        let major = self.text(Slot::Bucket);
        let rules = Rules {
            urgency: self.pick(|route| route.urgency).unwrap_or_default(),
            resource_rate: self.pick(|route| route.rate).flatten(),
            group_rate: self.pick(|route| route.group_rate).flatten(),
            separate: self.flag(|route| route.separate),
            opens_singly: major.is_some(),
            rest: self.pick(|route| route.rest).flatten(),
            ban: self
                .profile
                .specs()
                .find_map(|spec| spec.ban.as_ref())
                .and_then(|ban| Some(ban.as_ref()?.0)),
        };
        let caller = || credential::of(self.profile, &self.request);
        let secret =
            self.fill(Slot::Credential, None).then(|| Key::default().child(&*self.filled.borrow()));
        let mut demand =
            Demand::new(self.request.head.origin(), secret.unwrap_or_else(caller), rules);
        let credential = demand.credential;
        if self.flag(|route| route.groups_by_caller) {
            demand.group = demand.origin.join(caller());
        }
        // A group, a scope and an item of one name are still three things.
        if let Some(name) = self.text(Slot::Group) {
            demand.group = demand.group.join(Key(!name.0));
        }
        if let Some(major) = major {
            let bucket = Bucket { route: self.route_key(credential), major };
            (demand.resource, demand.bucket) = (bucket.resource(), Some(bucket));
        } else if let Some(name) = self.text(Slot::Scope) {
            demand.resource = credential.join(name);
        }
        demand.item = self.text(Slot::Item).map(|name| demand.resource.join(name));
        demand.model = self
            .model
            .as_ref()
            .filter(|_| self.counts_tokens())
            .map(|model| credential.child(model));
        demand
    }

    fn counts_tokens(&self) -> bool {
        self.pick(|route| route.counts_tokens).unwrap_or(true)
    }

    fn effect(&self) -> Effect {
        let safety = self.pick(|route| route.effect);
        // A route that could not be ruled out may be the one that applies.
        if self.request.take_missed() {
            self.request.whole();
            return Effect::Creates;
        }
        let is_stateless =
            || self.request.whole().is_some_and(|body| inference::is_stateless(self.profile, body));
        match safety {
            Some(Safety::None) => Effect::None,
            Some(Safety::Stateless) if is_stateless() => Effect::None,
            Some(Safety::Idempotent) => Effect::Idempotent,
            _ => Effect::Creates,
        }
    }

    fn route_name(&self) -> Option<RouteName> {
        for (route, pattern) in &self.matched {
            if let Some(name) = route.name.as_ref().filter(|_| self.request.meets(&route.when)) {
                return Some(RouteName::new(name, pattern, self.profile, &self.request));
            }
        }
        let (_, pattern) = self.matched.iter().find(|(_, pattern)| !pattern.is_catch_all())?;
        Some(pattern.text.as_str().into())
    }

    fn route_key(&self, parent: Key) -> Key {
        let Some(name) = &self.name else { return parent };
        let key = if self.ignores_case {
            parent.child(name.shown.to_ascii_lowercase())
        } else {
            parent.child(&name.shown)
        };
        if name.unlisted.is_empty() { key } else { key.child(&name.unlisted) }
    }

    fn model(&self, replacement: Option<&str>) -> Option<String> {
        self.fill(Slot::Model, replacement).then(|| {
            let model = self.filled.borrow();
            model.get(..model.floor_char_boundary(LONGEST_MODEL)).unwrap_or_default().into()
        })
    }

    /// What an edit sets. One with uploads may add them to what is there, and so is always sent.
    fn fields_set(&self) -> Option<Vec<Key>> {
        if Encoding::of(&self.request.head.headers) == Encoding::Multipart {
            return None;
        }
        let route = self.route_key(Key::default());
        let fields = self.request.query().iter().chain(&self.request.whole()?.fields);
        Some(fields.map(|field| route.child(&*field.name)).chain([route]).collect())
    }

    #[inline]
    fn pick<T>(&self, key: impl Fn(&'p Route) -> Option<T>) -> Option<T> {
        self.matched
            .iter()
            .find_map(|(route, _)| key(route).filter(|_| self.request.meets(&route.when)))
    }

    fn flag(&self, key: fn(&Route) -> Option<bool>) -> bool {
        self.pick(key).unwrap_or(false)
    }

    /// A hash of the name that the routes give this request in `slot`.
    fn text(&self, slot: Slot) -> Option<Key> {
        self.fill(slot, None).then(|| {
            let mut text = self.filled.borrow_mut();
            if self.ignores_case {
                text.make_ascii_lowercase();
            }
            Key::default().child(&*text)
        })
    }

    /// Fills the first template in `slot` that the request has the parts for.
    fn fill(&self, slot: Slot, model: Option<&str>) -> bool {
        for (route, pattern) in &self.matched {
            let templates = route.templates(slot);
            if templates.is_empty() || !self.request.meets(&route.when) {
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

    fn write_named(&self, text: &mut String, wanted: &str, pattern: &Pattern) {
        let request = &self.request;
        for (pattern, path) in [(Some(pattern), request.path()), (self.base, &request.segments)] {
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
