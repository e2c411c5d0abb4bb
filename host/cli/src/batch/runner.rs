//! Sending the lines, a window of them at a time.
//!
//! Lines enter the policy in the file's order, which is all that it needs to keep each chat's.

use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow};
use http::header::CONTENT_LENGTH;
use http::{HeaderValue, Request};
use reprise_host::{Body, Failure, Outcome, Policy, Reason, TransportError};
use serde_json::value::RawValue;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval};
use tower::ServiceExt;

use super::Job;
use super::requests::{Line, Requests};
use super::tally::{Meter, Tally};
use crate::bounded::{MAX_REPLY, bounded};
use crate::caller::{Caller, Destination, Ended, Transport};
use crate::keyed;
use crate::progress::Progress;
use crate::report::{Report, bare_conclusion};
use crate::shutdown::Shutdown;

/// The most that the bodies of the lines in the window may come to, beyond the last one.
const WINDOW_BYTES: usize = 16 << 20;
/// How many lines are started before those get a turn, and close the files that they upload.
const STARTED_TOGETHER: usize = 64;
const REDRAW_EVERY: Duration = Duration::from_millis(250);
/// How often progress is written where there is no terminal.
const PROGRESS_EVERY: Duration = Duration::from_secs(10);

/// What a run came to.
#[derive(Debug)]
pub struct Summary {
    /// Of every line, earlier runs' included.
    pub tally: Tally,
    /// How many lines earlier runs had finished.
    pub earlier: usize,
    /// What went wrong with a file, if that stopped the run.
    pub failure: Option<Error>,
}

/// A line's id, its body's size, and what it came to.
type Finished = (Box<RawValue>, usize, Ended);

pub struct Runner {
    job: Job,
    requests: Requests,
    caller: Caller,
    shutdown: Shutdown,
    progress: Progress,
    window: JoinSet<Finished>,
    window_bytes: usize,
    has_read_all: bool,
    can_write: bool,
    summary: Summary,
}

impl Runner {
    pub fn new(
        mut job: Job,
        policy: Policy,
        transport: Transport,
        shutdown: Shutdown,
        progress: Progress,
    ) -> Result<Self> {
        let mut tally = Tally::default();
        job.index.items().iter().filter_map(|item| item.result).for_each(|ended| tally.add(ended));
        Ok(Self {
            requests: Requests::open(&job.options.requests)?,
            caller: Caller::new(policy, gated(bounded(transport, MAX_REPLY), shutdown.clone())),
            summary: Summary { earlier: tally.total(), tally, failure: None },
            window: JoinSet::new(),
            window_bytes: 0,
            has_read_all: false,
            can_write: true,
            job,
            shutdown,
            progress,
        })
    }

    pub async fn run(mut self) -> Summary {
        let mut meter = Meter::new(self.job.index.items().len(), &self.summary.tally);
        let (mut redraw, mut written_at) = (interval(REDRAW_EVERY), Instant::now());
        redraw.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !self.has_read_all || !self.window.is_empty() {
            self.fill_window();
            tokio::select! {
                biased;
                _ = redraw.tick() => {
                    let is_due = written_at.elapsed() >= PROGRESS_EVERY;
                    let (tally, policy) = (&self.summary.tally, &self.caller.policy);
                    let is_full = !self.has_read_all && !self.has_room();
                    let mut line = || meter.line(tally, &policy.status(), is_full);
                    if !self.progress.show(&mut line) && is_due {
                        self.progress.note(line());
                        written_at = Instant::now();
                    }
                }
                Some(first) = self.window.join_next() => {
                    let mut next = Some(first);
                    while let Some(finished) = next {
                        self.collect(finished.expect("a call does not panic"));
                        next = self.window.try_join_next();
                    }
                    self.write(|job| job.results.flush());
                }
                () = tokio::task::yield_now(), if self.has_room() => {}
            }
        }
        self.write(|job| job.results.sync());
        self.caller.policy.drain().await;
        self.progress.finish();
        self.summary
    }

    fn has_room(&self) -> bool {
        !self.has_read_all
            && self.window.len() < self.job.options.window.get()
            && self.window_bytes < WINDOW_BYTES
    }

    fn fill_window(&mut self) {
        for _ in 0..STARTED_TOGETHER {
            if self.has_room()
                && let Err(error) = self.take_next_line()
            {
                self.has_read_all = true;
                self.fail(error);
            }
        }
    }

    fn take_next_line(&mut self) -> Result<()> {
        let Some(line) = self.requests.read()? else {
            self.has_read_all = true;
            return Ok(());
        };
        let item = self.job.index.find(&line.name).filter(|item| item.hash == line.hash);
        let changed =
            || format!("{}: the file has changed since it was checked", self.requests.place());
        let item = item.with_context(changed)?;
        if item.result.is_some() {
            return Ok(());
        }
        // A line that an earlier run began may be done or in doubt, which only the policy can say.
        if self.shutdown.has_begun() && !item.is_recorded {
            self.collect((line.id, 0, unsent(Outcome::Deferred, Reason::Shutdown)));
            return Ok(());
        }
        let request = self.request(&line)?;
        let length = request.headers().get(CONTENT_LENGTH);
        let size = length.and_then(|length| length.to_str().ok()?.parse().ok()).unwrap_or(0);
        let progress = self.progress.clone();
        let call = self.caller.call(request, move |event| progress.event_for_programs(event));
        let ending = call.finish(Destination::Memory(MAX_REPLY), self.shutdown.forced());
        self.window_bytes += size;
        self.window.spawn(async move { (line.id, size, ending.await) });
        Ok(())
    }

    fn request(&self, line: &Line) -> Result<Request<Body>> {
        let Job { options, records, salt, .. } = &self.job;
        let mut request = self.requests.build(line, &options.endpoint)?;
        let has_own_key = request.headers().contains_key(keyed::KEY);
        keyed::label(&mut request, *salt, &line.name, line.hash)?;
        request.headers_mut().entry("reprise-priority").or_insert(HeaderValue::from_static("bulk"));
        if !has_own_key {
            keyed::record_in(&mut request, records.of_line(&line.name, line.hash));
        }
        Ok(request)
    }

    fn collect(&mut self, (id, size, Ended { outcome, reason, report }): Finished) {
        self.window_bytes -= size;
        self.summary.tally.add(outcome);
        self.write(|job| job.results.append(&id, &report));
        // Nothing more could be sent, or recorded.
        let failure = self.job.records.failure().map(|why| anyhow!("{why}"));
        let is_refused = reason == Reason::StoreFailed;
        if let Some(error) = failure.or_else(|| is_refused.then(|| anyhow!("the store has failed")))
        {
            self.fail(error);
        }
    }

    /// After a failed write the file may end in half a result, so nothing may follow it.
    fn write(&mut self, act: impl FnOnce(&mut Job) -> std::io::Result<()>) {
        if self.can_write
            && let Err(error) = act(&mut self.job)
        {
            (self.can_write, self.has_read_all) = (false, true);
            self.fail(anyhow!("{} cannot be written: {error}", self.job.options.out.display()));
        }
    }

    fn fail(&mut self, error: Error) {
        if self.summary.failure.is_none() {
            self.summary.failure = Some(error);
            self.shutdown.begin();
        }
    }
}

/// Lets no attempt start once the shutdown has begun. Otherwise a message could leave as soon as
/// the one before it in its chat was deferred, and the next run would send that one second.
fn gated(transport: Transport, shutdown: Shutdown) -> Transport {
    Transport::new(tower::service_fn(move |request| {
        let sending = (!shutdown.has_begun()).then(|| transport.clone().oneshot(request));
        async {
            let stopping = || TransportError::new(Failure::Shortage, "the batch is stopping");
            sending.ok_or_else(stopping)?.await
        }
    }))
}

fn unsent(outcome: Outcome, reason: Reason) -> Ended {
    Ended { outcome, reason, report: Report::from(&bare_conclusion(outcome, reason, 0)) }
}
