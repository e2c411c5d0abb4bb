//! Plays a world's calls, doing for traffic control what the engine and a host do.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rand::SeedableRng;
use rand_pcg::Pcg64;

use super::server::{Answer, Server};
use super::world::{Api, Dice, Job, World};
use crate::key::Key;
use crate::settings::Retry;
use crate::traffic::{
    Admission, Cost, Demand, Feedback, GroupRate, Permit, Rate, Rules, Terms, Ticket, Traffic,
};
use crate::{Reason, backoff};

/// How long a stream takes over its first content.
const FIRST_CONTENT: f64 = 400.0;
/// How often the ideal client looks for room.
const GLANCE: f64 = 10.0;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Ask,
    Arrive,
    WorkDone,
    GatewayTimeout,
    Head,
    End,
    Glance,
}

/// Microseconds, a serial number, and the event with its call and epoch.
type Timer = (u64, u64, Event, usize, u32);

#[derive(Default)]
struct Call {
    ticket: Ticket,
    permit: Option<Permit>,
    attempts: u32,
    luck_spent: u32,
    not_before: f64,
    /// Timers that were set in an earlier epoch have been cancelled.
    epoch: u32,
    is_waiting: bool,
    is_at_work: bool,
    answer: Answer,
}

#[derive(Default)]
pub struct Played {
    /// For each call, when it was made, when it ended, and why.
    pub ends: Vec<(f64, f64, Reason)>,
    pub failed: usize,
    /// When each request reached the server, and whose it was.
    pub requests: Vec<(f64, usize)>,
    pub most_at_work: f64,
    /// How many times any call asked whether it may go.
    pub asks: usize,
}

impl Played {
    fn successes(&self) -> impl Iterator<Item = (f64, f64)> {
        self.ends.iter().filter(|end| end.2 == Reason::Succeeded).map(|&(from, to, _)| (from, to))
    }

    pub fn succeeded(&self) -> usize {
        self.successes().count()
    }

    pub fn finish(&self) -> f64 {
        self.successes().map(|(_, to)| to).fold(0.0, f64::max)
    }

    pub fn mean_time(&self) -> f64 {
        self.successes().map(|(from, to)| to - from).sum::<f64>() / self.succeeded() as f64
    }
}

pub fn demand(api: Api, job: &Job) -> Demand {
    let rules = match api {
        Api::OpenAi | Api::Anthropic => Rules { separate: true, ..Rules::default() },
        Api::Telegram => Rules {
            resource_rate: Some(Rate { interval: 1e3, burst: 1.0 }),
            group_rate: Some(GroupRate { per_second: 30, always: true }),
            ..Rules::default()
        },
        Api::Http => Rules::default(),
    };
    let demand = Demand::new(Key(1), Key(2), rules);
    if rules.separate {
        let cost = Cost { requests: 1.0, input: job.bytes / 4.0, output: job.max_tokens };
        return Demand { cost, ..demand };
    }
    Demand { resource: demand.credential.join(Key(job.resource)), ..demand }
}

pub struct Client<'a> {
    world: &'a World,
    server: Server<'a>,
    settings: Retry,
    /// The ideal client has none.
    traffic: Option<Traffic>,
    calls: Vec<Call>,
    timers: BinaryHeap<Reverse<Timer>>,
    serial: u64,
    now: f64,
    /// The ideal client's calls that wait for room, and the requests that wait for a worker.
    line: VecDeque<usize>,
    backlog: VecDeque<(usize, u32)>,
    dice: Dice,
    rng: Pcg64,
    played: Played,
}

impl<'a> Client<'a> {
    pub fn ideal(world: &'a World, settings: Retry) -> Self {
        Self {
            world,
            server: Server::new(world),
            settings,
            traffic: None,
            calls: world.jobs.iter().map(|_| Call::default()).collect(),
            timers: BinaryHeap::new(),
            serial: 0,
            now: 0.0,
            line: VecDeque::new(),
            backlog: VecDeque::new(),
            dice: Dice::new(0),
            rng: Pcg64::seed_from_u64(0),
            played: Played::default(),
        }
    }

    pub fn new(world: &'a World, settings: Retry) -> Self {
        Self { traffic: Some(Traffic::new(1)), ..Self::ideal(world, settings) }
    }

    pub fn play(mut self) -> Played {
        for (call, job) in self.world.jobs.iter().enumerate() {
            self.after(job.due, Event::Ask, call);
        }
        while let Some(Reverse((micros, _, event, call, epoch))) = self.timers.pop() {
            if event != Event::Glance && epoch != self.calls[call].epoch {
                continue;
            }
            self.now = micros as f64 / 1e3;
            assert!(self.now < 1e8, "the calls never end");
            match event {
                Event::Ask => self.ask(call),
                Event::Arrive => self.arrive(call),
                Event::WorkDone => self.finish_work(call, 200),
                Event::GatewayTimeout => self.finish_work(call, 504),
                Event::Head => _ = self.judge(call),
                Event::End => self.end_attempt(call),
                Event::Glance => self.glance(),
            }
            while let Some(woken) = self.traffic.as_mut().and_then(|traffic| traffic.wake.pop()) {
                if self.calls[woken as usize].is_waiting {
                    self.ask(woken as usize);
                }
            }
        }
        assert_eq!(self.played.ends.len(), self.calls.len(), "a call was never woken");
        if let Some(traffic) = &mut self.traffic {
            assert_eq!(traffic.count_scopes(self.now + 1e8), 0, "a scope is never forgotten");
        }
        self.played
    }

    fn after(&mut self, delay: f64, event: Event, call: usize) {
        self.serial += 1;
        let micros = ((self.now + delay) * 1e3 - 1e-3).ceil() as u64;
        self.timers.push(Reverse((micros, self.serial, event, call, self.calls[call].epoch)));
    }

    fn jitter(&mut self) -> f64 {
        self.dice.between(0.0, self.world.jitter)
    }

    fn glance(&mut self) {
        while let Some(&call) = self.line.front() {
            if !self.server.has_free_worker()
                || self.server.refusal(&self.world.jobs[call], self.now).is_some()
            {
                return self.after(GLANCE, Event::Glance, call);
            }
            self.line.pop_front();
            self.calls[call].attempts += 1;
            self.arrive(call);
        }
    }

    fn ask(&mut self, id: usize) {
        let (call, job, now) = (&mut self.calls[id], &self.world.jobs[id], self.now);
        (call.epoch, call.is_waiting) = (call.epoch + 1, false);
        let Some(traffic) = &mut self.traffic else {
            self.line.push_back(id);
            return if self.line.len() == 1 {
                self.glance()
            };
        };
        self.played.asks += 1;
        traffic.sweep(now);
        let terms = Terms {
            call: id as u32,
            seq: id as u64,
            is_bulk: false,
            settings: &self.settings,
            entered: job.due,
            deadline: f64::INFINITY,
            not_before: call.not_before,
            attempts: call.attempts,
            is_safe: true,
        };
        match traffic.admit(&mut call.ticket, &demand(self.world.api, job), &terms, now) {
            Admission::Go(permit) => {
                assert!(now >= call.not_before, "a retry is early");
                (call.permit, call.attempts) = (Some(permit), call.attempts + 1);
                let delay = self.jitter();
                self.after(delay, Event::Arrive, id);
            }
            Admission::Wait { until, .. } => {
                assert!(until > now, "a call is told to wait for the past");
                call.is_waiting = true;
                if until.is_finite() {
                    // As in a host, timers count whole milliseconds.
                    self.after((until - now).ceil(), Event::Ask, id);
                }
            }
            Admission::Defer { reason, .. } => self.played.ends.push((job.due, now, reason)),
            Admission::Rested(_) => unreachable!("no world refuses a credential"),
        }
    }

    fn arrive(&mut self, id: usize) {
        let (call, job, now) = (&mut self.calls[id], &self.world.jobs[id], self.now);
        self.played.requests.push((now, id));
        let refusal = self.server.refusal(job, now).or_else(|| {
            call.luck_spent += 1;
            let status =
                Some(self.world.luck_status).filter(|_| call.luck_spent <= job.bad_luck)?;
            Some(Answer { status: Some(status), hint: None, reading: self.server.reading(now) })
        });
        if let Some(refusal) = refusal {
            self.server.refuse(job, now);
            call.answer = refusal;
            let delay = self.world.refusal_time + self.jitter();
            return self.after(delay, Event::End, id);
        }
        self.server.accept(job, now);
        call.answer = Answer { status: Some(200), hint: None, reading: self.server.reading(now) };
        self.backlog.push_back((id, call.epoch));
        if let Some((_, gateway)) = self.world.queue {
            self.after(gateway, Event::GatewayTimeout, id);
        }
        if self.world.streams {
            self.after(FIRST_CONTENT, Event::Head, id);
        }
        self.start_work();
    }

    fn start_work(&mut self) {
        while let Some((id, epoch)) = self.backlog.pop_front_if(|_| self.server.has_free_worker()) {
            if epoch == self.calls[id].epoch {
                self.calls[id].is_at_work = true;
                self.server.at_work += 1.0;
                self.played.most_at_work = self.played.most_at_work.max(self.server.at_work);
                self.after(self.world.jobs[id].work, Event::WorkDone, id);
            }
        }
    }

    fn finish_work(&mut self, id: usize, status: u16) {
        let call = &mut self.calls[id];
        self.server.at_work -= f64::from(u8::from(std::mem::take(&mut call.is_at_work)));
        (call.epoch, call.answer.status) = (call.epoch + 1, Some(status));
        if self.world.api == Api::Anthropic {
            call.answer.reading = self.server.reading(self.now);
        }
        // The ideal client's requests take no time to get there, so its replies take both ways.
        let delay = self.jitter() + if self.traffic.is_none() { self.jitter() } else { 0.0 };
        self.after(delay, Event::End, id);
        self.start_work();
    }

    fn judge(&mut self, id: usize) -> Reason {
        let call = &mut self.calls[id];
        let Answer { status, hint, reading } = call.answer;
        let reason = match status {
            Some(200) => Reason::Succeeded,
            Some(429) => Reason::Throttled,
            Some(503) => Reason::Unavailable,
            Some(_) => Reason::ServerError,
            None => Reason::Connect,
        };
        if let Some((traffic, permit)) = self.traffic.as_mut().zip(call.permit.as_mut()) {
            traffic.observe(permit, reading.as_slice(), false, self.now);
            let feedback = Feedback {
                reason: Some(reason),
                status,
                hint,
                never_left: status.is_none(),
                ..Feedback::default()
            };
            call.attempts -= u32::from(!traffic.report(permit, feedback, self.now));
        }
        reason
    }

    fn end_attempt(&mut self, id: usize) {
        let was_judged = self.world.streams && self.calls[id].answer.status == Some(200);
        let reason = if was_judged { Reason::Succeeded } else { self.judge(id) };
        let call = &mut self.calls[id];
        if let Some((traffic, permit)) = self.traffic.as_mut().zip(call.permit.take()) {
            traffic.release(permit, self.now);
        }
        self.played.failed += usize::from(reason != Reason::Succeeded);
        if reason == Reason::Succeeded || call.attempts >= self.settings.attempts {
            return self.played.ends.push((self.world.jobs[id].due, self.now, reason));
        }
        let delay = match call.answer.hint {
            Some(hint) => backoff::hinted(&self.settings, hint, &mut self.rng),
            None => backoff::unhinted(&self.settings, call.attempts, &mut self.rng),
        };
        call.not_before = self.now + delay - 1e-6;
        self.after(if self.traffic.is_some() { 0.0 } else { delay }, Event::Ask, id);
    }
}
