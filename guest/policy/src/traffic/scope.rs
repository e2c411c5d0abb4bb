//! All that is known about one origin, credential, group or resource.

use rustc_hash::FxHashMap;

use super::gate::{
    Ask, Ceiling, Delay, GroupLimit, Hold, Offences, Quota, Ramp, ResourceLimit, Shortage, Slope,
    Strikes,
};
use super::law::{Limiter, Stamp};
use super::spread::Spread;
use super::waiting::Waiting;
use super::{Cost, Rules};
use crate::key::Key;
use crate::{CallId, DAY, Millis, Reason};

/// What a scope is to a call. Calls queue at them in this order, so none can wait for another in a ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Resource,
    /// The calls that the user's ceilings count together.
    Ceiling,
    Group,
    /// Left out where it is the same scope as the group.
    Credential,
    Origin,
}

impl Level {
    pub const ALL: [Self; 5] =
        [Self::Resource, Self::Ceiling, Self::Group, Self::Credential, Self::Origin];
}

/// One value for each level that a call has.
pub type Levels<T> = [Option<T>; Level::ALL.len()];

/// A scope of which nothing is known is the same as a default one, and is not kept.
#[derive(Default)]
pub struct Scope {
    pub waiting: Waiting,
    pub in_flight: u32,
    /// Those of them whose head asked for a wait, and whose body has yet to say how long.
    pub unread_refusals: u32,
    /// All that it has sent.
    pub spent: Cost,
    pub succeeded_at: Option<Millis>,
    /// When the first failure since then came.
    pub failing_since: Option<Millis>,
    pub has_replied: bool,
    /// Whether a resource has shown that it fails by itself, and not with its group.
    pub fails_alone: bool,
    pub keep_until: Millis,

    pub hold: Hold,
    pub ramp: Ramp,
    pub limiter: Limiter,
    pub quotas: Vec<Quota>,
    pub resource_limit: Option<ResourceLimit>,
    pub strikes: Option<Box<Strikes>>,
    wide: Option<Box<Wide>>,
}

/// What only scopes above a resource have. There are few of those, and many resources.
#[derive(Default)]
pub struct Wide {
    pub ceiling: Option<Ceiling>,
    pub group_limit: GroupLimit,
    pub shortage: Option<Shortage>,
    pub offences: Offences,
    pub spread: Spread,
    /// The resource at which a group last failed, and how many of its failures in a row were there.
    pub streak: (Key, u32),
    /// For each bucket id, and each route that shares one, the route that names it.
    pub routes: FxHashMap<Key, Key>,
}

impl Scope {
    pub fn wide(&self) -> Option<&Wide> {
        self.wide.as_deref()
    }

    pub fn wide_mut(&mut self) -> &mut Wide {
        self.wide.get_or_insert_default()
    }

    pub fn shortage(&self) -> Option<&Shortage> {
        self.wide()?.shortage.as_ref()
    }

    /// Draws the conclusions that time alone brings.
    pub fn advance(&mut self, now: Millis) {
        self.limiter.advance(self.in_flight, self.waiting.len(), now);
        self.resource_limit.take_if(|limit| limit.forget_at() <= now);
        if let Some(wide) = &mut self.wide {
            wide.shortage.take_if(|shortage| shortage.forget_at() <= now && self.in_flight == 0);
            wide.shortage.iter_mut().for_each(|shortage| shortage.advance(self.in_flight, now));
        }
    }

    /// When `advance` will next have something to conclude.
    pub fn next_change(&self) -> Millis {
        self.limiter.next_change().min(self.shortage().map_or(f64::INFINITY, Shortage::next_change))
    }

    /// The server's hold on it, or the one that has widened to it.
    pub fn hold(&self, now: Millis) -> Hold {
        let until = self.wide().map_or(0.0, |wide| wide.spread.held_until(now));
        self.hold.later(Hold { until, reason: Reason::CoolDown })
    }

    /// Lengthens the hold, and never shortens it.
    pub fn hold_until(&mut self, until: Millis, reason: Reason, now: Millis) {
        self.hold = self.hold.later(Hold { until: until.min(now + DAY), reason });
    }

    fn slope(&self, level: Level, rules: &Rules) -> Option<Slope> {
        match level {
            Level::Resource if rules.opens_singly => (!self.has_replied).then_some(Slope::SINGLE),
            Level::Resource if rules.separate => Some(Slope::COLD),
            Level::Group if !rules.separate || rules.opens_singly => Some(Slope::COLD),
            _ => None,
        }
    }

    /// The longest delay that any of its gates asks for. `in_quotas` is whether its quotas count the call.
    pub fn delay(&self, level: Level, ask: &Ask, in_quotas: bool) -> Option<Delay> {
        let ask = &Ask { in_flight: self.in_flight, ..*ask };
        let unread = Delay { until: f64::INFINITY, reason: Reason::CoolDown, limit: None };
        let ramp = self.slope(level, &ask.demand.rules).map(|slope| Delay {
            until: self.ramp.ready_at(slope, ask.count, ask.in_flight, ask.now),
            reason: Reason::Pacing,
            limit: None,
        });
        let wide = self.wide();
        ask.longest([
            (self.unread_refusals > 0).then_some(unread),
            Some(self.hold(ask.now).delay()),
            wide.and_then(|wide| wide.ceiling.as_ref()?.delay(ask)),
            wide.filter(|_| level == Level::Group).and_then(|wide| wide.group_limit.delay(ask)),
            self.resource_limit.as_ref().and_then(|limit| limit.delay(ask)),
            self.quota_delay(ask).filter(|_| in_quotas),
            self.limiter.delay(ask),
            self.shortage().and_then(|shortage| shortage.delay(ask)),
            ramp,
        ])
    }

    pub fn quota_delay(&self, ask: &Ask) -> Option<Delay> {
        let ask = &Ask { is_crowded: self.in_flight > 0 || self.waiting.len() > 1, ..*ask };
        ask.longest(self.quotas.iter().map(|quota| Some(quota.delay(ask))))
    }

    /// Charges an attempt to each of its gates.
    pub fn commit(&mut self, level: Level, ask: &Ask, in_quotas: bool) -> Stamp {
        let (ask, now) = (&Ask { in_flight: self.in_flight, ..*ask }, ask.now);
        if let Some(slope) = self.slope(level, &ask.demand.rules) {
            self.ramp.commit(slope, ask.in_flight, now);
        }
        if level == Level::Group && ask.demand.rules.group_rate.is_some() {
            self.wide_mut().group_limit.commit(ask);
        }
        if let Some(wide) = &mut self.wide {
            wide.ceiling.iter_mut().for_each(|ceiling| ceiling.commit(ask));
            wide.shortage.iter_mut().for_each(|shortage| shortage.commit(ask));
        }
        self.resource_limit.iter_mut().for_each(|limit| limit.commit(now));
        self.strikes.iter_mut().for_each(|strikes| strikes.commit(now));
        if in_quotas {
            let cost = &ask.demand.cost;
            self.quotas.iter_mut().for_each(|quota| quota.commit(cost, now));
            self.spent.requests += cost.requests;
            self.spent.input += cost.input;
            self.spent.output += cost.output;
        }
        self.in_flight += 1;
        self.limiter.commit(ask)
    }

    /// The first waiting call, if it has yet to be told that it is, or if there is `news` for it.
    pub fn alert(&mut self, news: bool) -> Option<CallId> {
        self.waiting.alert(self.limiter.order(self.in_flight), news)
    }

    pub fn is_busy(&self) -> bool {
        self.in_flight > 0 || self.waiting.len() > 0
    }

    pub fn forget_at(&self) -> Millis {
        let wide = self.wide().map(|wide| {
            let ceiling = wide.ceiling.as_ref().map_or(0.0, Ceiling::forget_at);
            let shortage = wide.shortage.as_ref().map_or(0.0, Shortage::forget_at);
            let limits = wide.group_limit.forget_at().max(wide.offences.forget_at());
            ceiling.max(shortage).max(limits).max(wide.spread.forget_at())
        });
        let parts = [
            wide,
            self.resource_limit.as_ref().map(ResourceLimit::forget_at),
            self.strikes.as_deref().map(Strikes::forget_at),
        ];
        let own = self.hold.until.max(self.keep_until).max(self.limiter.forget_at());
        parts
            .into_iter()
            .flatten()
            .chain(self.quotas.iter().map(Quota::forget_at))
            .fold(own, f64::max)
    }
}
