//! Counting outcomes, and saying how far a batch has come.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use reprise_host::Outcome;
use serde_json::{Map, Value};
use tokio::time::Instant;

/// Every outcome, from the best to the one that most needs the user's attention.
pub const OUTCOMES: [Outcome; 5] =
    [Outcome::Ok, Outcome::Rejected, Outcome::Deferred, Outcome::Exhausted, Outcome::Unknown];

/// The rate is measured over this much of the past.
const RATE_SPAN: Duration = Duration::from_secs(30);

/// How many lines have each outcome.
#[derive(Clone, Debug, Default)]
pub struct Tally([usize; OUTCOMES.len()]);

impl Tally {
    pub(super) fn add(&mut self, outcome: Outcome) {
        let counts = OUTCOMES.iter().zip(&mut self.0);
        counts.for_each(|(counted, count)| *count += usize::from(*counted == outcome));
    }

    /// How many lines have this outcome.
    pub fn of(&self, outcome: Outcome) -> usize {
        self.counts().find(|&(counted, _)| counted == outcome).map_or(0, |(_, count)| count)
    }

    pub(super) fn total(&self) -> usize {
        self.0.iter().sum()
    }

    /// The outcome that stands for the whole batch.
    pub(super) fn worst(&self) -> Outcome {
        OUTCOMES.into_iter().rfind(|&outcome| self.of(outcome) > 0).unwrap_or(Outcome::Ok)
    }

    pub(super) fn to_json(&self) -> Map<String, Value> {
        self.counts().map(|(outcome, count)| (outcome.to_string(), count.into())).collect()
    }

    fn counts(&self) -> impl Iterator<Item = (Outcome, usize)> {
        OUTCOMES.into_iter().zip(self.0)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let shown = self.counts().filter(|&(outcome, count)| count > 0 || outcome == Outcome::Ok);
        let shown: Vec<_> = shown.map(|(outcome, count)| format!("{count} {outcome}")).collect();
        formatter.write_str(&shown.join(", "))
    }
}

/// Works out the line of progress.
pub struct Meter {
    lines: usize,
    /// How many lines were over at each recent reading.
    readings: VecDeque<(Instant, usize)>,
}

impl Meter {
    pub fn new(lines: usize, tally: &Tally) -> Self {
        Self { lines, readings: [(Instant::now(), tally.total())].into() }
    }

    /// `status` is the policy's. `is_window_full` says that no further line can be started.
    pub fn line(&mut self, tally: &Tally, status: &Value, is_window_full: bool) -> String {
        let (now, done) = (Instant::now(), tally.total());
        while self.readings.get(1).is_some_and(|&(time, _)| now - time > RATE_SPAN) {
            self.readings.pop_front();
        }
        self.readings.push_back((now, done));
        let (since, done_then) = self.readings[0];
        let rate = (done - done_then) as f64 / (now - since).as_secs_f64().max(1e-3);

        let mut line = format!("{done} of {} ({tally}), {rate:.1}/s", self.lines);
        if rate > 0.0 {
            line += &format!(", {} left", clock((self.lines - done) as f64 / rate));
        }
        let fallback = if is_window_full { "--window" } else { "the time that replies take" };
        line + ", limited by " + &binding_limit(status).unwrap_or(fallback.into())
    }
}

/// What holds back the busiest scope that has calls waiting.
fn binding_limit(status: &Value) -> Option<String> {
    let mut scopes = status["scopes"].as_array()?.iter();
    let scope = scopes.find(|scope| scope["waiting"] != 0 && scope["boundBy"].is_string())?;
    let (reason, limit) = (scope["boundBy"].as_str()?, &scope["limit"]);
    Some(match (limit["amount"].as_f64(), limit["unit"].as_str(), limit["source"].as_str()) {
        (Some(amount), Some(unit), Some(source)) => {
            format!("{reason} ({} {unit}, {source})", (amount * 10.0).round() / 10.0)
        }
        _ => reason.into(),
    })
}

/// Seconds as `H:MM:SS`.
fn clock(seconds: f64) -> String {
    let seconds = seconds.ceil() as u64;
    format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
