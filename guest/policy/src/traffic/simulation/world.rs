//! A workload and its server, as data. Times are milliseconds.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use serde::Serialize;

pub struct Dice(Pcg64);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Pcg64::seed_from_u64(seed))
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.random::<f64>()
    }

    pub fn whole(&mut self, low: u32, high: u32) -> f64 {
        self.0.random_range(low..=high).into()
    }

    /// As likely to fall in any one doubling as in another.
    pub fn scale(&mut self, low: f64, high: f64) -> f64 {
        self.between(low.ln(), high.ln()).exp()
    }

    pub fn chance(&mut self, chance: f64) -> bool {
        self.0.random_bool(chance)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(0..choices.len())]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub enum Api {
    #[default]
    OpenAi,
    /// Its limit headers are rounded, and describe the end of the reply.
    Anthropic,
    Telegram,
    Http,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Job {
    pub due: f64,
    /// How long the server works on it.
    pub work: f64,
    /// Its chat or path.
    pub resource: u64,
    pub bytes: f64,
    pub max_tokens: f64,
    /// What it takes from the limit.
    pub charge: f64,
    /// How many of its attempts fail whatever the load.
    pub bad_luck: u32,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub enum Shape {
    Bucket {
        per_second: f64,
        depth: f64,
    },
    /// Windows that follow the clock, and began `phase` before the start.
    Fixed {
        amount: f64,
        span: f64,
        phase: f64,
    },
    Sliding {
        amount: f64,
        span: f64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Hint {
    None,
    Seconds,
    Exact,
}

/// What the limit's headers say that it counts.
#[derive(Clone, Copy, Debug, Serialize)]
pub enum Counts {
    Requests,
    Tokens,
    InputTokens,
    OutputTokens,
}

#[derive(Clone, Debug, Serialize)]
pub struct Limit {
    pub shape: Shape,
    pub hint: Hint,
    pub headers: Option<Counts>,
    pub charges_refusals: bool,
    /// From each of these times, a bucket refills this many times as fast as it states.
    pub changes: Vec<(f64, f64)>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Outage {
    pub from: f64,
    pub until: f64,
    /// With none, connections are refused. A 429 names the outage's end.
    pub status: Option<u16>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Bounds {
    pub done: f64,
    pub time: f64,
    pub waste: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct World {
    pub api: Api,
    pub jobs: Vec<Job>,
    pub limit: Option<Limit>,
    pub most_in_flight: Option<f64>,
    /// The status with which those two refuse, and how long any refusal takes.
    pub status: u16,
    pub refusal_time: f64,
    /// It works on so many calls, and queues the rest until a gateway gives up on them.
    pub queue: Option<(f64, f64)>,
    pub luck_status: u16,
    pub outage: Option<Outage>,
    /// It falls over for five seconds whenever one second brings more calls than this.
    pub breaks_at: Option<f64>,
    /// Whether a reply starts before its work is done.
    pub streams: bool,
    /// The most that the network adds to each direction.
    pub jitter: f64,
    pub bounds: Bounds,
}

impl World {
    /// Calls that are all made at once, to a server that takes a second or two over each.
    pub fn batch(count: f64, dice: &mut Dice) -> Self {
        let job = |resource| Job {
            work: dice.between(800.0, 2_200.0),
            resource,
            bytes: 240.0,
            max_tokens: 300.0,
            charge: 1.0,
            ..Job::default()
        };
        Self {
            api: Api::OpenAi,
            jobs: (0..count.round() as u64).map(job).collect(),
            limit: None,
            most_in_flight: None,
            status: 429,
            refusal_time: 40.0,
            queue: None,
            luck_status: 429,
            outage: None,
            breaks_at: None,
            streams: false,
            jitter: 0.0,
            bounds: Bounds { done: 0.998, time: 1.1, waste: 0.15 },
        }
    }

    pub fn each(mut self, change: impl FnMut(&mut Job)) -> Self {
        self.jobs.iter_mut().for_each(change);
        self
    }

    pub fn spaced(self, gap: f64) -> Self {
        self.each(|job| job.due = job.resource as f64 * gap)
    }

    pub fn taking(self, low: f64, high: f64, dice: &mut Dice) -> Self {
        self.each(|job| job.work = dice.between(low, high))
    }

    /// With each attempt failing by this chance.
    pub fn unlucky(self, chance: f64, luck_status: u16, dice: &mut Dice) -> Self {
        let world = self
            .each(|job| job.bad_luck = (0..).take_while(|_| dice.chance(chance)).count() as u32);
        Self { luck_status, ..world }
    }

    pub fn limited(self, shape: Shape, hint: Hint, headers: Option<Counts>) -> Self {
        Self {
            limit: Some(Limit {
                shape,
                hint,
                headers,
                charges_refusals: false,
                changes: Vec::new(),
            }),
            ..self
        }
    }

    pub fn with_limit(mut self, change: impl FnOnce(&mut Limit)) -> Self {
        change(self.limit.as_mut().unwrap());
        self
    }

    pub fn down(self, from: f64, until: f64, status: Option<u16>) -> Self {
        Self { outage: Some(Outage { from, until, status }), ..self }
    }

    pub fn at(self, api: Api) -> Self {
        Self { api, ..self }
    }

    pub fn within(self, time: f64, waste: f64) -> Self {
        Self { bounds: Bounds { time, waste, ..self.bounds }, ..self }
    }

    pub fn losing(self, share: f64) -> Self {
        Self { bounds: Bounds { done: 1.0 - share, ..self.bounds }, ..self }
    }

    pub fn is_flow(&self) -> bool {
        self.jobs.last().is_some_and(|job| job.due > 0.0)
    }

    pub fn describe(&self) -> String {
        let Self {
            api,
            limit,
            most_in_flight,
            status,
            refusal_time,
            luck_status,
            outage,
            jitter,
            jobs,
            ..
        } = self;
        let unlucky = jobs.iter().filter(|job| job.bad_luck > 0).count();
        let (count, work, limit) = (
            jobs.len(),
            jobs[0].work,
            limit.as_ref().map(|limit| (limit.shape, limit.hint, limit.headers)),
        );
        format!(
            "{api:?}, {count} calls of about {work:.0} ms, {limit:.1?}, {most_in_flight:?} in flight, {status} in {refusal_time:.0} ms, {unlucky} meet {luck_status}, {outage:.0?}, jitter {jitter}"
        )
    }
}
