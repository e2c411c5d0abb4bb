//! From a request and its profile to an [`Operation`].

use std::sync::Arc;

use super::format::{Safety, Slot};
use super::operation::{Dedupe, Effect, Needs, Operation, Traits};
use super::request::{Preview, Request};
use super::routes::Routes;
use super::{Profile, credential, hooks, inference};
use crate::key::Key;
use crate::traffic::{Bucket, Demand, Rules};
use crate::wire::Encoding;
use crate::{MINUTE, Millis, SECOND, hint};

/// OpenAI's and Anthropic's SDKs put this on every request.
const SDK_HEADER: &str = "x-stainless-retry-count";

/// A server may cut a longer long poll short, but need not.
const LONGEST_POLL: Millis = 60.0 * MINUTE;

/// The steps ask the request for fields. After each, it says whether one that it lacked may be in the
/// part of its body that was not shown, and that decides what more the operation needs.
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

impl Routes<'_, '_, '_> {
    /// All but the effect, the order and what is particular to inference.
    fn operation(&self, is_inference: bool) -> Operation {
        let (head, profile) = (self.request.head, self.profile);
        let demand = self.demand();
        let poll = self.pick(|route| route.long_poll.as_ref()).and_then(Option::as_ref);
        let seconds = poll.and_then(|field| hint::number(self.request.values(field).first()?));
        let mut rules = 0;
        let mut bit = 1_u128;
        for spec in profile.specs() {
            for rule in spec.errors.iter().filter(|rule| !rule.patterns.is_empty()) {
                rules |= self.request.matching(&rule.patterns).map_or(0, |_| bit);
                bit <<= 1;
            }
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
        let mut demand = Demand::new(
            self.request.head.origin(),
            self.credential().unwrap_or_else(caller),
            rules,
        );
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

    /// What an edit sets. One with uploads may add them to what is there, and so is always sent.
    #[inline(never)]
    fn fields_set(&self) -> Option<Vec<Key>> {
        if Encoding::of(&self.request.head.headers) == Encoding::Multipart {
            return None;
        }
        let route = self.route_key(Key::default());
        let fields = self.request.query().iter().chain(&self.request.whole()?.fields);
        Some(fields.map(|field| route.child(&*field.name)).chain([route]).collect())
    }
}
