//! Sending the steps, with the journal always a step ahead.

use std::fmt::Display;
use std::time::{Duration, Instant};

use anyhow::Result;
use reprise_host::{Outcome, Reason, Resume, Value};
use serde_json::value::RawValue;

use super::history::{History, Record, Values};
use super::journal::Journal;
use super::steps::{Plan, Step};
use super::store::{self, StepRecord};
use crate::bounded::bounded;
use crate::caller::{self, Caller, Destination, Ended};
use crate::progress::Progress;
use crate::report::{Report, duration};
use crate::shutdown::Shutdown;
use crate::template::point;
use crate::{Common, keyed};

/// Values are taken from the start of a reply. The rest is read only to see that it is whole.
const KEPT_OF_REPLY: usize = 16 << 20;
const MAX_REPLY: usize = 1 << 30;
/// How often progress is written where there is no terminal.
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

/// Why a flow stopped before its end.
pub struct Stop {
    pub number: usize,
    pub place: String,
    pub outcome: Outcome,
    pub why: String,
    pub report: Option<Box<Report>>,
}

impl Stop {
    fn at(step: Step, outcome: Outcome, why: impl Display) -> Self {
        Self {
            number: step.number,
            place: step.place(),
            outcome,
            why: why.to_string(),
            report: None,
        }
    }
}

pub struct Runner {
    caller: Caller,
    journal: Journal,
    history: History,
    salt: u64,
    progress: Progress,
    shutdown: Shutdown,
    /// The longest wait that any provider's settings would sit out.
    max_wait_ms: f64,
}

impl Runner {
    pub fn new(common: &Common, journal: Journal, history: History) -> Result<Self> {
        let policy = store::policy(common, &journal, &history)?;
        let salt = history.salt.map_or_else(keyed::new_salt, Ok)?;
        if history.salt.is_none() {
            journal.write(&Record::Salt(salt))?;
        }
        let settings =
            if history.holds.is_empty() { Vec::new() } else { common.policy().settings()? };
        let caps = settings.into_iter().filter(|setting| setting.key == "maxWaitMs");
        let caps =
            caps.map(|cap| if let Value::Number(ms) = cap.value { ms } else { f64::INFINITY });
        let progress = Progress::new(common.format);
        Ok(Self {
            shutdown: Shutdown::on_signals(&policy, &progress),
            caller: Caller::new(policy, bounded(caller::network(), MAX_REPLY)),
            max_wait_ms: caps.fold(0.0, f64::max),
            journal,
            history,
            salt,
            progress,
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
        let (mut written_at, mut ended) = (Instant::now(), Ok(()));
        for step in steps {
            let status = || format!("step {} of {}  ", step.number, plan.count);
            if !self.progress.show(status) && written_at.elapsed() > PROGRESS_EVERY {
                self.progress.note(status().trim_end());
                written_at = Instant::now();
            }
            ended = self.send(step, plan).await;
            if ended.is_err() {
                break;
            }
        }
        self.caller.policy.drain().await;
        self.progress.finish();
        // If this fails and the machine does too, the last step is taken for doubtful, which is safe.
        let _ = self.journal.sync();
        ended
    }

    async fn send(&mut self, step: Step<'_>, plan: &Plan) -> Result<(), Stop> {
        self.sit_out_old_holds(step).await?;
        if self.shutdown.has_begun() {
            return Err(Stop::at(step, Outcome::Deferred, Reason::Shutdown));
        }
        let (number, hash) = (step.number, step.hash());
        let unfit = |error| Stop::at(step, Outcome::Rejected, format!("{error:#}"));
        let mut request = step.request(plan, &self.history.kept).map_err(unfit)?;
        keyed::label(&mut request, self.salt, &format!("step {number}"), hash).map_err(unfit)?;

        // A step that has been edited is a new operation.
        let begun = self.history.begun.take().filter(|begun| begun.hash == hash);
        let (state, intent) = begun.map_or((None, None), |begun| (begun.state, begun.intent));
        if let Some((at, nonce)) = intent {
            request.extensions_mut().insert(Resume { sent_at: at as f64, nonce });
        }
        let record = StepRecord::new(self.journal.clone(), number, hash, state);
        keyed::record_in(&mut request, record.clone());
        let progress = self.progress.clone();
        let call = self.caller.call(request, move |event| {
            progress.event(event);
            if let Some(outcome) = event.outcome {
                record.end(outcome, event.reason);
            }
        });

        let Ended { outcome, reason, report } =
            call.finish(Destination::Memory(KEPT_OF_REPLY), self.shutdown.forced()).await;
        if outcome != Outcome::Ok {
            let cause =
                self.journal.failure().map(|error| error.to_string()).or(report.error.clone());
            let why = cause.map_or(reason.to_string(), |cause| format!("{reason}: {cause}"));
            return Err(Stop { report: Some(report.into()), ..Stop::at(step, outcome, why) });
        }

        let reply =
            report.body.as_deref().and_then(|body| serde_json::from_str::<&RawValue>(body).ok());
        let values: Values = plan
            .wanted_of(number)
            .filter_map(|pointer| Some((pointer.clone(), point(reply?, pointer)?.to_owned())))
            .collect();
        let done = Record::Done { step: number, hash, why: reason.to_string(), values };
        let unrecorded = |error: &dyn Display| {
            Stop::at(step, Outcome::Unknown, format!("it took effect, but {error}"))
        };
        // The next step's intent syncs this record too, which halves the waits for the disk.
        self.journal.write(&done).map_err(|error| unrecorded(&error))?;
        self.history.apply(done).map_err(|error| unrecorded(&error))
    }

    /// Format 1 named a hold's scope in a way that the policy does not, so any hold stops any step.
    async fn sit_out_old_holds(&mut self, step: Step<'_>) -> Result<(), Stop> {
        let until = self.history.holds.drain().map(|(_, until)| until).max();
        let Some(wait_ms) = until.and_then(|until| until.checked_sub(keyed::now())) else {
            return Ok(());
        };
        let wait = duration(wait_ms as f64);
        if wait_ms as f64 > self.max_wait_ms {
            let why = format!("{}: come back in {wait}", Reason::CoolDown);
            return Err(Stop::at(step, Outcome::Deferred, why));
        }
        self.progress.note(format_args!("waiting {wait}: {}", Reason::CoolDown));
        let _ = tokio::time::timeout(Duration::from_millis(wait_ms), self.shutdown.begun()).await;
        Ok(())
    }
}
