//! Why calls are slow: each live scope, and what binds it.

use rustc_hash::FxHashMap;

use super::call::Call;
use super::shared::Shared;
use crate::key::Key;
use crate::settings::Retry;
use crate::traffic::{Demand, Standing};
use crate::wire::{cut, list, nullable, numeral, object, quote};
use crate::{Millis, Reason, SECOND};

const MOST_SHOWN: usize = 100;
const MOST_REMEMBERED: usize = 64;

/// What a user would know a scope by. It holds no token, path or text.
#[derive(Clone)]
struct Label {
    provider: String,
    host: String,
    route: Option<String>,
    model: Option<String>,
    target: Option<String>,
    demand: Demand,
    settings: Retry,
}

impl Label {
    fn of(call: &Call) -> Self {
        let at = call.exchange.slot(call.exchange.lead).target.unwrap_or(0);
        let operation = call.exchange.targets.operation(at, &call.request);
        let detour = call.exchange.targets.detour(at);
        let url = detour.map_or(call.request.url(), |detour| &detour.address);
        let authority = url.split(['/', '?', '#']).nth(2).unwrap_or_default();
        Self {
            provider: operation.profile.name().into(),
            host: cut(authority.rsplit('@').next().unwrap_or_default(), b'\\').0.into(),
            route: operation.route.clone(),
            model: operation.model.clone(),
            target: detour.map(|detour| detour.name.clone()),
            demand: operation.demand,
            settings: call.request.settings,
        }
    }

    fn standing(&self, shared: &Shared) -> Standing {
        shared.traffic.standing(&self.demand, &self.settings, shared.now)
    }
}

struct Row {
    label: Label,
    standing: Standing,
    /// What its oldest waiting call is waiting for.
    reason: Option<Reason>,
    in_flight: u32,
    waiting: u32,
    oldest: Option<(Millis, Option<String>)>,
}

/// The scopes that calls have lately failed in, which may be held though none is live.
#[derive(Default)]
pub struct Troubled(Vec<Label>);

impl Troubled {
    pub fn note(&mut self, call: &Call, shared: &Shared) {
        let label = Label::of(call);
        if is_troubled(&label.standing(shared)) {
            self.0.retain(|earlier| earlier.demand.resource != label.demand.resource);
            self.0.drain(..self.0.len().saturating_sub(MOST_REMEMBERED));
            self.0.push(label);
        }
    }

    pub fn report<'a>(&mut self, calls: impl Iterator<Item = &'a Call>, shared: &Shared) -> String {
        self.0.retain(|label| is_troubled(&label.standing(shared)));
        let mut rows = FxHashMap::default();
        self.0.iter().for_each(|label| _ = row_for(&mut rows, label.clone(), shared));
        let mut count = 0;
        for call in calls {
            count += 1;
            let row = row_for(&mut rows, Label::of(call), shared);
            row.in_flight += call.exchange.attempts().count() as u32;
            row.waiting += u32::from(call.is_waiting);
            let is_oldest = row.oldest.as_ref().is_none_or(|(at, _)| call.request.entered < *at);
            if is_oldest {
                row.oldest = Some((call.request.entered, call.request.options.tag.clone()));
            }
            if is_oldest || row.reason.is_none() {
                row.reason = call.log.waiting_for().or(row.reason);
            }
        }
        let mut busiest: Vec<(Key, &Row)> = Vec::new();
        for (&key, row) in &rows {
            let at = busiest
                .partition_point(|&(other, ahead)| (ahead.load(), other) > (row.load(), key));
            busiest.insert(at, (key, row));
            busiest.truncate(MOST_SHOWN);
        }
        let shown = busiest.iter().map(|&(key, row)| row.to_json(key, shared.now));
        object([
            ("calls", count.to_string()),
            ("waiting", shared.waiting().to_string()),
            ("scopes", list(shown)),
        ])
    }
}

fn is_troubled(standing: &Standing) -> bool {
    standing.held_for > 0.0 || standing.is_down
}

/// Calls that one limit binds share a row. So do the free ones of one credential, route and model.
fn row_for<'a>(rows: &'a mut FxHashMap<Key, Row>, label: Label, shared: &Shared) -> &'a mut Row {
    let standing = label.standing(shared);
    let names = [&label.route, &label.model].into_iter().flatten();
    let free = names.fold(label.demand.credential, |key, name| key.child(name));
    let key = standing.bound.as_ref().map_or(free, |bound| bound.scope);
    let row = || Row { label, standing, reason: None, in_flight: 0, waiting: 0, oldest: None };
    rows.entry(key).or_insert_with(row)
}

impl Row {
    fn load(&self) -> u32 {
        self.waiting + self.in_flight
    }

    fn to_json(&self, key: Key, now: Millis) -> String {
        let (label, bound) = (&self.label, self.standing.bound.as_ref());
        let limit = bound.and_then(|bound| bound.limit.as_ref()).map(|limit| {
            object([
                ("amount", numeral(Some((limit.amount * 100.0).round() / 100.0))),
                ("unit", quote(limit.unit)),
                ("source", quote(limit.source)),
            ])
        });
        let rate = bound.and_then(|bound| bound.per_second).filter(|&rate| rate > 0.0);
        let backlog = rate.map(|rate| f64::from(self.waiting) / rate * SECOND);
        let held = Some(self.standing.held_for).filter(|&held| held > 0.0 || self.waiting == 0);
        let drain = backlog.map(|backlog| backlog + self.standing.held_for).or(held);
        object([
            ("scope", quote(&format!("{}#{:06x}", label.host, key.0 >> 40))),
            ("provider", quote(&label.provider)),
            ("route", nullable(label.route.as_deref())),
            ("model", nullable(label.model.as_deref())),
            ("target", nullable(label.target.as_deref())),
            (
                "boundBy",
                nullable(bound.map(|bound| bound.reason).or(self.reason).map(Reason::name)),
            ),
            ("limit", limit.unwrap_or("null".into())),
            ("inFlight", self.in_flight.to_string()),
            ("waiting", self.waiting.to_string()),
            ("oldestMs", numeral(self.oldest.as_ref().map(|(at, _)| (now - at).round()))),
            ("oldestTag", nullable(self.oldest.as_ref().and_then(|(_, tag)| tag.as_deref()))),
            ("drainMs", numeral(drain.map(f64::ceil))),
        ])
    }
}
