//! A world's server: what it refuses, and what its headers say.

use std::collections::VecDeque;

use super::world::{Api, Counts, Hint, Job, Shape, World};
use crate::traffic::{Reading, Unit};

/// With no status, the connection was refused.
#[derive(Clone, Copy, Debug, Default)]
pub struct Answer {
    pub status: Option<u16>,
    pub hint: Option<f64>,
    pub reading: Option<Reading>,
}

pub struct Server<'a> {
    world: &'a World,
    pub at_work: f64,
    /// A bucket's level, and when that was.
    level: (f64, f64),
    /// When it accepted each request of the last minute.
    accepted: VecDeque<f64>,
    broken_until: f64,
}

impl<'a> Server<'a> {
    pub fn new(world: &'a World) -> Self {
        Self {
            world,
            at_work: 0.0,
            level: (f64::INFINITY, 0.0),
            accepted: VecDeque::new(),
            broken_until: 0.0,
        }
    }

    fn accepted_since(&self, time: f64) -> f64 {
        (self.accepted.len() - self.accepted.partition_point(|&at| at < time)) as f64
    }

    /// What is left of the limit, and how long until `charge` fits.
    fn room(&mut self, charge: f64, now: f64) -> (f64, f64) {
        let Some(limit) = &self.world.limit else { return (f64::INFINITY, 0.0) };
        let (left, wait) = match limit.shape {
            Shape::Bucket { per_second, depth } => {
                let change = limit.changes.iter().rfind(|&&(from, _)| from <= now);
                let rate = per_second / 1e3 * change.map_or(1.0, |&(_, factor)| factor);
                self.level = ((self.level.0 + rate * (now - self.level.1)).min(depth), now);
                (self.level.0, (charge - self.level.0) / rate)
            }
            Shape::Fixed { amount, span, phase } => {
                let age = (now + phase) % span;
                (amount - self.accepted_since(now - age - 1e-6), span - age)
            }
            Shape::Sliding { amount, span } => {
                let used = self.accepted_since(now - span + 1e-6);
                let oldest = self.accepted.get(self.accepted.len() - used as usize);
                (amount - used, oldest.map_or(0.0, |oldest| oldest + span - now))
            }
        };
        (left, if left + 1e-9 >= charge { 0.0 } else { wait })
    }

    pub fn reading(&mut self, now: f64) -> Option<Reading> {
        let limit = self.world.limit.as_ref()?;
        let unit = match limit.headers? {
            Counts::Requests => Unit::Requests,
            Counts::Tokens => Unit::Tokens,
            Counts::InputTokens => Unit::InputTokens,
            Counts::OutputTokens => Unit::OutputTokens,
        };
        let (left, _) = self.room(0.0, now);
        let to_the_second =
            |wait: f64| ((now + wait) / 1e3).ceil() * 1e3 - (now / 1e3).floor() * 1e3;
        match limit.shape {
            Shape::Bucket { per_second, depth } => {
                let (stated, full_in) =
                    (Some(per_second * 60.0), (depth - left) / per_second * 1e3);
                if self.world.api == Api::Anthropic {
                    let left = (left.max(0.0) / 1e3).round() * 1e3;
                    let reading =
                        Reading::per_minute(unit, stated, left, Some(to_the_second(full_in)))?;
                    return Some(Reading { rounding: 2e3, ..reading });
                }
                Reading::per_minute(unit, stated, left.max(0.0).floor(), Some(full_in))
            }
            Shape::Fixed { amount, span, phase } => Some(Reading::window(
                Some(amount),
                left,
                to_the_second(span - (now + phase) % span),
            )),
            Shape::Sliding { .. } => None,
        }
    }

    /// The refusal that a request would get. Asking charges nothing.
    pub fn refusal(&mut self, job: &Job, now: f64) -> Option<Answer> {
        let (world, plain) = (self.world, |status| Answer { status, ..Answer::default() });
        let whole_seconds = |wait: f64| (wait / 1e3).ceil() * 1e3;
        if let Some(outage) =
            world.outage.filter(|outage| (outage.from..outage.until).contains(&now))
        {
            let hint = (outage.status == Some(429)).then(|| whole_seconds(outage.until - now));
            return Some(Answer { hint, ..plain(outage.status) });
        }
        if now < self.broken_until || self.is_breaking(now) {
            return Some(plain(Some(503)));
        }
        if world.most_in_flight.is_some_and(|most| self.at_work >= most) {
            return Some(Answer { reading: self.reading(now), ..plain(Some(world.status)) });
        }
        let (_, wait) = self.room(job.charge, now);
        let hint = match world.limit.as_ref().filter(|_| wait > 0.0)?.hint {
            Hint::None => None,
            Hint::Seconds => Some(whole_seconds(wait)),
            Hint::Exact => Some(wait.ceil()),
        };
        Some(Answer { status: Some(world.status), hint, reading: self.reading(now) })
    }

    fn is_breaking(&self, now: f64) -> bool {
        self.world.breaks_at.is_some_and(|most| self.accepted_since(now - 1e3 + 1e-6) >= most)
    }

    pub fn refuse(&mut self, job: &Job, now: f64) {
        if now >= self.broken_until && self.is_breaking(now) {
            self.broken_until = now + 5e3;
        }
        if let Some(limit) = self.world.limit.as_ref().filter(|limit| limit.charges_refusals)
            && let Shape::Bucket { depth, .. } = limit.shape
        {
            self.level.0 = (self.level.0 - job.charge).max(-depth);
        }
    }

    pub fn accept(&mut self, job: &Job, now: f64) {
        self.level.0 -= job.charge;
        while self.accepted.pop_front_if(|at| *at < now - 61e3).is_some() {}
        self.accepted.push_back(now);
    }

    pub fn has_free_worker(&self) -> bool {
        self.world.queue.is_none_or(|(workers, _)| self.at_work < workers)
    }
}
