//! Telling other engines what was learnt, and taking in what they learnt.

use super::Traffic;
use super::quota::Quota;
use super::reading::Unit;
use crate::key::Key;
use crate::{DAY, Fact, Lesson, Millis, SECOND};

/// How often a busy limit is reported, and how long each report counts its engine as a user.
const QUOTA_INTERVAL: Millis = 500.0;
const QUOTA_TTL: Millis = 2.0 * SECOND;
const PACE_TTL: Millis = 10.0 * SECOND;

impl Traffic {
    pub(super) fn teach_hold(&mut self, key: Key, now: Millis) {
        if let Some(hold) = self.scopes.get(key).map(|scope| scope.hold) {
            self.teach(key, hold.until - now, Fact::Hold(hold.reason));
        }
    }

    pub(super) fn teach_pace(&mut self, key: Key) {
        if let Some(rate) = self.scopes.get(key).and_then(|scope| scope.pace.found_rate()) {
            self.teach(key, PACE_TTL, Fact::Pace(rate));
        }
    }

    pub(super) fn teach_quotas(&mut self, key: Key, now: Millis) {
        let scope = self.scopes.open(key);
        if self.teacher.is_none() || now < scope.taught_at + QUOTA_INTERVAL {
            return;
        }
        let allowances: Vec<_> =
            scope.quotas.iter().filter_map(|quota| quota.lesson(now)).collect();
        if !allowances.is_empty() {
            scope.taught_at = now;
        }
        allowances
            .into_iter()
            .for_each(|allowance| self.teach(key, QUOTA_TTL, Fact::Allowance(allowance)));
    }

    fn teach(&mut self, key: Key, ttl_ms: Millis, fact: Fact) {
        let topic = match fact {
            Fact::Hold(_) => 0,
            Fact::Pace(_) => 1,
            Fact::Allowance(allowance) => 2 + allowance.meter,
        };
        self.lessons.extend(self.teacher.map(|teacher| Lesson {
            scope: key.0,
            teacher,
            topic,
            ttl_ms,
            fact,
        }));
    }

    /// Takes in one lesson. It has been through storage, so none of its numbers is trusted.
    pub fn merge(&mut self, lesson: &Lesson, now: Millis) {
        let is_sane = |number: f64| number.is_finite() && number > 0.0;
        if self.teacher == Some(lesson.teacher) || !is_sane(lesson.ttl_ms) {
            return;
        }
        self.scopes.sweep(now, 2);
        let (key, until) = (Key(lesson.scope), now + lesson.ttl_ms.min(DAY));
        let scope = self.scopes.open(key);
        match lesson.fact {
            Fact::Hold(reason) => scope.hold_until(until, reason, now),
            Fact::Pace(rate) if is_sane(rate) => scope.pace.adopt(rate, now),
            Fact::Allowance(allowance) => {
                let numbers =
                    [allowance.per_second, allowance.capacity, allowance.remaining.abs() + 1.0];
                if let Some(&unit) = Unit::ALL
                    .get(usize::from(allowance.meter))
                    .filter(|_| numbers.into_iter().all(is_sane))
                {
                    if scope.quotas.iter().all(|quota| quota.unit != unit) {
                        scope.quotas.push(Quota::taught(unit, &allowance, now));
                    }
                    let shared = scope.quotas.iter_mut().filter(|quota| quota.unit == unit);
                    shared.for_each(|quota| quota.share_with(lesson.teacher, until, now));
                }
            }
            Fact::Pace(_) => {}
        }
        scope.stir(&mut self.wake);
        self.scopes.tidy(key, now);
    }
}
