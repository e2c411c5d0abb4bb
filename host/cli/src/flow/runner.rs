//! Sending the steps, with the journal always a step ahead.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use http::StatusCode;
use http_body_util::Limited;
use reprise_host::wit::{Fact, Ground};
use reprise_host::{Body, Client, Lesson, Outcome, Reason, Resume, Retry};
use serde_json::value::RawValue;
use tower::Service;

use super::history::{Doubt, History, Record, Values};
use super::journal::Journal;
use super::steps::{Plan, Step};
use super::template::point;
use crate::progress::Progress;
use crate::report::{self, Report};
use crate::{Common, Format, signal};

/// How much of a reply is read, and for how long.
const MAX_REPLY: usize = 16 << 20;
const REPLY_TIMEOUT: Duration = Duration::from_secs(600);
/// How often progress is written where there is no terminal.
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

/// A flow follows no redirect, and these say that the step has yet to be done, somewhere else.
const SEND_ELSEWHERE: [StatusCode; 3] =
    [StatusCode::MOVED_PERMANENTLY, StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT];
const MOVED: &str = "the server redirects it; write the new URL into the step";

/// Why a flow stopped before its end.
pub struct Stop {
    pub number: usize,
    pub place: String,
    pub outcome: Outcome,
    pub why: String,
    pub report: Option<Box<Report>>,
}

impl Stop {
    fn at(step: Step, outcome: Outcome, why: String) -> Self {
        Self { number: step.number, place: step.place(), outcome, why, report: None }
    }
}

pub struct Runner {
    service: Retry<Client>,
    journal: Journal,
    history: History,
    progress: Progress,
    format: Format,
    /// The step that the event hook is hearing about.
    current: Arc<AtomicUsize>,
}

impl Runner {
    pub fn new(common: &Common, journal: Journal, history: History) -> Result<Self> {
        let (progress, current) = (Progress::new(common.format), Arc::new(AtomicUsize::new(0)));
        let (shown, step, for_events, for_lessons) =
            (progress.clone(), current.clone(), journal.clone(), journal.clone());
        // A write that fails in these hooks fails the next intent too, and so stops the flow.
        let policy = common.policy().on_event(move |event| {
            shown.event(event);
            // A crash in the wait that follows then leaves no doubt.
            if event.ground == Some(Ground::Unprocessed) {
                let _ = for_events.write_durably(&Record::Clear {
                    step: step.load(Relaxed),
                    why: event.reason.to_string(),
                });
            }
        });
        let policy = policy.on_lessons(move |lessons| {
            for hold in lessons.iter().filter(|lesson| matches!(lesson.fact, Fact::Hold(_))) {
                let _ = for_lessons.write_durably(&Record::Hold {
                    scope: hold.scope,
                    until: now() + 1 + hold.ttl_ms.ceil() as u64,
                });
            }
        });
        let policy = policy.build()?;
        let lesson = |(&scope, &until): (&u64, &u64)| Lesson {
            scope,
            teacher: 0,
            topic: 0,
            ttl_ms: until.saturating_sub(now()) as f64,
            fact: Fact::Hold(Reason::CoolDown),
        };
        policy.merge(&history.holds.iter().map(lesson).collect::<Vec<_>>());
        Ok(Self {
            service: policy.service(),
            journal,
            history,
            progress,
            format: common.format,
            current,
        })
    }

    pub fn finished(&self) -> usize {
        self.history.finished.len()
    }

    pub async fn run(
        &mut self,
        steps: impl Iterator<Item = Step<'_>>,
        plan: &Plan,
    ) -> Result<(), Stop> {
        let mut written_at = Instant::now();
        let (mut ended, mut interrupt) = (Ok(()), pin!(signal::stop()));
        for step in steps {
            let status = || format!("step {} of {}  ", step.number, plan.count);
            if !self.progress.show(status)
                && self.format == Format::Text
                && written_at.elapsed() > PROGRESS_EVERY
            {
                self.progress.line(status().trim_end());
                written_at = Instant::now();
            }
            ended = tokio::select! {
                biased;
                () = &mut interrupt => Err(Stop::at(step, Outcome::Unknown, "interrupted".into())),
                ended = self.send(step, plan) => ended,
            };
            if ended.is_err() {
                break;
            }
        }
        self.progress.finish();
        ended
    }

    async fn send(&mut self, step: Step<'_>, plan: &Plan) -> Result<(), Stop> {
        let (number, hash) = (step.number, step.hash());
        let stop = |outcome, why| Stop::at(step, outcome, why);
        let mut request = step
            .request(plan, &self.history.kept)
            .map_err(|error| stop(Outcome::Rejected, format!("{error:#}")))?;
        let journal = self.journal.clone();
        request.extensions_mut().insert(reprise_host::Journal::new(move |nonce| {
            journal.write_durably(&Record::Intent {
                step: number,
                hash,
                at: now(),
                nonce: nonce.map(Into::into),
            })
        }));
        if let Some(Doubt { at, nonce, .. }) = self.history.doubt.take() {
            request.extensions_mut().insert(Resume { sent_at: at as f64, nonce });
        }
        self.current.store(number, Relaxed);

        let result = self.service.call(request).await;
        let end = report::conclusion(&result);
        let is_moved =
            result.as_ref().is_ok_and(|response| SEND_ELSEWHERE.contains(&response.status()));
        let unread = Report { error: Some("its body did not come".into()), ..Report::from(&end) };
        let reading = Report::of(
            result.map(|response| response.map(|body| Body::new(Limited::new(body, MAX_REPLY)))),
        );
        let report = tokio::time::timeout(REPLY_TIMEOUT, reading).await.unwrap_or(unread);

        let (outcome, why) = match end.outcome {
            Outcome::Ok if is_moved => (Outcome::Rejected, MOVED.into()),
            outcome => (outcome, end.reason.to_string()),
        };
        if outcome != Outcome::Ok {
            // If this is not recorded, the step is taken for doubtful, which is safe.
            if outcome != Outcome::Unknown {
                let _ =
                    self.journal.write_durably(&Record::Clear { step: number, why: why.clone() });
            }
            let why = report.error.as_ref().map_or(why.clone(), |error| format!("{why}: {error}"));
            return Err(Stop { report: Some(report.into()), ..stop(outcome, why) });
        }

        if let Some(error) = report.error.as_ref().filter(|_| self.format == Format::Text) {
            self.progress
                .line(format!("step {number} is done, but its reply is not whole: {error}"));
        }
        let reply =
            report.body.as_deref().and_then(|body| serde_json::from_str::<&RawValue>(body).ok());
        let values: Values = plan
            .wanted_of(number)
            .filter_map(|pointer| Some((pointer.clone(), point(reply?, pointer)?.to_owned())))
            .collect();
        let done = Record::Done { step: number, hash, why, values };
        // The next step's intent syncs this record too, which halves the waits for the disk.
        let written = self
            .journal
            .write(&done)
            .and_then(|()| if number == plan.count { self.journal.sync() } else { Ok(()) });
        let unrecorded = |error: &dyn std::fmt::Display| {
            stop(Outcome::Unknown, format!("it took effect, but {error}"))
        };
        written.map_err(|error| unrecorded(&error))?;
        self.history.apply(done).map_err(|error| unrecorded(&error))
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
